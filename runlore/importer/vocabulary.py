"""Says what a heading, a label or a column means, in whichever team's words.

The whole label must be one of these wordings. "Proposed fix" and "Root cause category" are not, so
they mark nothing.
"""

import re
import unicodedata
from functools import lru_cache

from runlore.catalog.markdown import (
    CAUSE,
    DECISION,
    FAILED,
    INVESTIGATE,
    PREVENTION,
    RESOLUTION,
    SYMPTOM,
    UNRESOLVED,
)

# Sections that a document may have beside those of an entry. WHYS leads to the cause, and STEPS and
# POSSIBLE_CAUSES are taken only from a runbook. An ASIDE is known to be none of the others.
WHYS, POSSIBLE_CAUSES, THEORIES, STEPS = "Five whys", "Possible causes", "Theories", "Steps"
TIMELINE, LESSONS, DISCUSSION = "Timeline", "Lessons", "Discussion"
OTHER_INCIDENTS, ASIDE = "Other incidents", "Aside"

# The roles of short facts.
TITLE, ID, LINK, KIND, STATUS, OTHER = "title", "id", "link", "kind", "status", "other"
STARTED, DETECTED, DATED, CLOCK, ENDED = "started", "detected", "dated", "clock", "ended"
SERVICE, NAMESPACE, RESOURCE, TAGS, ZONE = "service", "namespace", "resource", "tags", "zone"
TIMES = (STARTED, DETECTED, DATED, ENDED)

# Patterns for the whole of a label, as `words_of` spells it. English comes first in each.
_SECTIONS = {
    CAUSE: r"((what )?root ?|underlying |direct )?causes?( analysis| identification)?|rca"
    r"|why( did)?( happen(ed|s)?| broke| break| failed| fail)?|underlying (issue|problem)"
    r"|what caused|(根本|直接|故障|问题|障害)?原因(分析)?|根因(分析)?"
    r"|(grund|haupt|fehler)?ursachen?(analyse)?|causes? (racines?|principale|première)"
    r"|causas?( ra[ií]z| principal| radice)?|(hoofd)?oorzaak|(корневая )?причина",
    WHYS: r"(five )?whys( analysis)?",
    POSSIBLE_CAUSES: r"(common|likely|probable|possible) (root )?causes?",
    THEORIES: r"suspected (root )?causes?|theor(y|ies)|hypothes[ie]s|ruled out",
    RESOLUTION: r"resolution|fix(es)?|mitigations?|remediation|solution|recovery|work ?arounds?"
    r"|(corrective )?(actions?|steps?) taken|(fixed|resolved|mitigated) by|close notes"
    r"|(how|what)( did| to)? (fix|resolve|mitigate|solve|recover)(e?d)?"
    r"|lösung|behebung|résolution|correctif|soluci[oó]n|resolución|solução|resolução|soluzione"
    r"|risoluzione|oplossing|решение|解決策|復旧(方法|対応)|(解决|修复)(方案|方法|办法)",
    STEPS: r"steps|procedure|instructions|what to do",
    FAILED: r"(failed|unsuccessful) (attempts?|fix(es)?|steps|mitigations?)|dead ends?|do not try"
    r"|((what|things) )?(tried )?(that |but )?(did not|didnt|does not) (work|help)"
    r"|what not to (try|do)",
    PREVENTION: r"prevent\w*( \w+)?|(follow ?up|corrective|future|long term)s?( \w+)?|actions"
    r"|(action|remediation|repair) (items?|tasks?|plan)|next steps?|recommendations?|to ?dos"
    r"|improvements?|ma(ß|ss)nahmen|nächste schritte|actions correctives|acciones|再発防止策?",
    UNRESOLVED: r"unresolved|(open|outstanding|unanswered) (questions?|issues?)|unknowns",
    DECISION: r"decision|verdict",
    INVESTIGATE: r"investigat(e|ion)|diagnos(is|tics)|troubleshooting|triage|debugging|checks",
    SYMPTOM: r"symptoms?|overview|desc(ription)?|impact|what (happened|broke|you see)|tl ?dr"
    r"|summary|meaning|(problem|issue)( statement)?|when to use|details|body|text"
    r"|errors?( messages?)?|zusammenfassung|beschreibung|auswirkung(en)?|résumé|resumen|resumo"
    r"|descripción|impacto|sommario|samenvatting|описание|概要|影響|概述"
    r"|(事件)?摘要|(故障)?现象|症状|symptômes?|síntomas?",
    TIMELINE: r"time ?line( events)?|chronolog\w+|(chain|sequence) events|zeitlicher ablauf"
    r"|cronolog[ií]a|хронология|タイムライン|时间线",
    LESSONS: r"lessons?( learn\w+)?|learnings?|takeaways?|retrospective"
    r"|where (did )?g[oe]t lucky|what (went|worked) (well|badly|poorly)",
    DISCUSSION: r"(work )?(comments?|notes?|updates|discussion)( body)?",
    OTHER_INCIDENTS: r"(related|previous|similar|past)( incidents| outages| issues)?|recurrence",
    ASIDE: r"contribut\w+ \w+( analysis)?|triggers?|background|context|detection|response|lead ?up"
    r"|what went wrong|appendix|references|supporting \w+"
    r"|(detailed )?analysis|(key )?findings|conclusions?|information",
}
_WHEN = r"(at|on|date|time|timestamp|ts|datetime|date time|utc)"
_ROLES = {
    STARTED: rf"((date|time) )?(impact )?(start(ed|s)?|beg[ai]n|occurr?(ed|ence)|onset)( {_WHEN})*",
    DETECTED: rf"((date|time) )?(detected|opened|reported|declared|triggered|fired|raised)"
    rf"( {_WHEN})*|(detection|open)( {_WHEN})+",
    ENDED: rf"((date|time) )?(impact )?(end(ed|s)?|resolved|closed|recovered|restored|finished)"
    rf"( {_WHEN})*|(resolution|recovery|resolve|fixed|close) ?{_WHEN}( {_WHEN})*",
    DATED: rf"(date|day|when|datetime|timestamp|at|ts|created|date created)( {_WHEN})*"
    r"|datum|fecha|дата|日付|日期",
    CLOCK: r"time( utc)?",
    ZONE: r"time ?zone|tz",
    TITLE: r"title|name|subject|headline|short description|titel|titre|título",
    ID: r"((issue|ticket|case) )?(id|key|number|no|ref|reference)|ticket",
    LINK: r"((html|web|source|ticket) )?(url|link|permalink)",
    NAMESPACE: r"((k8s|kubernetes) )?(namespace|ns)",
    RESOURCE: r"resource",
    SERVICE: r"((affected|impacted|primary) )?((micro)?services?|svc|components?|systems?|apps?"
    r"|applications?|workloads?|deployment|cmdb ci|configuration item)"
    r"( (affected|impacted|names?))?",
    TAGS: r"tags?|labels?|keywords?|categor(y|ies)|alerts?( ?names?)?",
    KIND: r"(issue ?|doc(ument)? )?(type|kind)|layout",
    STATUS: r"(report )?(status|state)",
    OTHER: r"(\w+ )?(severity|priority|sev|authors?|owners?|by|commander|lead|duration|teams?"
    r"|reporter|assignee|attendees|participants|names|environment|cluster|modified|updated"
    r"|reviewe\w+)|time to \w+|(post ?mortem|report|review) date",
}
_FILLER = re.compile(
    r"\b(the|an?|of|our|we|it|its|this|was|were|is|are|for|incident|outage|custom ?fields?)\b"
)
# A word that may stand before or after a section's name without changing its meaning.
_QUALIFIER = re.compile(
    r"^(immediate|final|actual|permanent|temporary|short term|executive|customer|user|business"
    r"|issue|problem|technical|main|primary|summary) "
    r"| (steps|applied|implemented|implementation|notes?|details?|summary|description|text"
    r"|issue|problem)$"
)
# In a heading that is not known, these announce a guess, a failed attempt, a check, a plan or
# another incident. The first group counts only at the start or in brackets, since "Fix the wrong
# port" is a step.
_SET_ASIDE = re.compile(
    r"(^[\W\d]*|\()(initial|earl(y|ier)|first|original|draft|wrong|false|incorrect|not|failed"
    r"|misleading|investigation|verification|validation|current status|planned|future|pending"
    r"|remaining|examples?|sample|template|previous|prior|past"
    r"|last|(un)?related|similar|other|options?|long(er)?.term|next steps?|follow.?ups?)\b"
    r"|\b(guess|th?[eé]or[iíy]|h[iy]p[oó]t|susp[ei]c|assum|thought|believ|possib|potential"
    r"|red herring|ruled out|rejected|dismiss|discard|disprov|supersed|retract|did ?n.?t"
    r"|attempt|tried|unsuccess|propos|suggest|recommend|considered|alternativ|preventi|improvement"
    r"|vermut|versuch|geplant|tentativ|intento|гипотез|попытк)|假设|尝试|改进|长期|仮説|今後"
)


def words_of(label: str) -> str:
    """Reduce a label to its plain words.

    `2. 🔥 Root-Cause(s)`, `rootCause` and `Custom field (Root cause)` all give `root cause`.
    """
    label = unicodedata.normalize("NFC", label[:120].strip())
    label = re.sub(r"(?i)^custom ?field\W*\((.*)\)$", r"\1", label)
    label = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{3})(?=[A-Z])", " ", label).lower()
    label = re.sub(r"\(.*?\)|['\u2019]|/s\b|(?<!\w):\w+:|^\W*[ivx]{1,4}[.)] ", "", label)
    return " ".join(_FILLER.sub(" ", " ".join(re.findall(r"[^\W\d_]+", label))).split())


@lru_cache(maxsize=4096)
def role_of(label: str) -> str | None:
    """Return the kind of short fact that a label names, such as a date or a service, or None."""
    words = words_of(label)
    if not words and re.fullmatch(r"(?i)\W*(incident|outage)\W*", label):
        return ID if "#" in label else TITLE
    if re.match(r"(?i)\W*how\b", label):
        return None
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), None)


@lru_cache(maxsize=4096)
def section_of(label: str) -> str | None:
    """Return the section that a label names, or None.

    A label may name several, as "Root cause and mitigation" does. That counts as the cause, since
    nothing says where the fix starts. "Fix (proposed)" and "Fix and prevention" are not the fix.
    """
    label = re.sub(r"(?i)^custom ?field\W*\((.*)\)$|\(s\)|/s\b", r"\1", label[:120].strip())
    names = filter(None, map(words_of, re.split(r"(?i) and |[&/(),]", label)))
    first, *others = [_section_named(name) for name in names] or [None]
    if first == CAUSE or (first == ASIDE and CAUSE in others):  # "What went wrong, and why?"
        return CAUSE if {CAUSE, WHYS, RESOLUTION, SYMPTOM, ASIDE}.issuperset(others) else ASIDE
    if first == RESOLUTION and set(others) - {RESOLUTION}:
        return ASIDE
    return PREVENTION if first is None and PREVENTION in others and "(" not in label else first


def is_known(label: str) -> bool:
    """Return whether a label, a column or a key has a meaning here."""
    return bool(role_of(label) or section_of(label))


def sets_aside(heading: str) -> bool:
    """Return whether what stands under a heading is not this incident's cause or its fix."""
    if is_known(heading):
        return section_of(heading) == POSSIBLE_CAUSES
    return bool(_SET_ASIDE.search(heading.lower()))


def _section_named(words: str) -> str | None:
    for name in (words, _QUALIFIER.sub("", words)):
        for meaning, pattern in _SECTIONS.items():
            if re.fullmatch(pattern, name):
                return meaning
    return None
