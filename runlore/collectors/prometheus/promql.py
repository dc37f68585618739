"""Rewrites PromQL that others wrote: an alerting rule's, and a model's.

A rule's expression loses its threshold, so that it can be graphed. A model's query is confined to
the allowed namespaces. Both work on tokens, so nothing in a string or a comment is taken for
syntax.

Tokens are used rather than the promql-parser library, which refuses VictoriaMetrics' functions,
takes seconds to rewrite a long query, and cannot give back part of an expression as it was written.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from runlore.alerts.model import CLUSTER_LABELS
from runlore.collectors.namespaces import Namespaces
from runlore.collectors.querying import LABEL_NAME, literal, pod_pattern, quoted
from runlore.evidence.model import Origin, RelatedObject, Scope
from runlore.util.errors import InputError

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`)"""
_TOKEN = re.compile(
    rf"(?P<skip>\s+|#[^\r\n]*)|{_STRING}|\[[\w:. ]*\]|[A-Za-z_:][\w:]*"
    r"|\.?\d(?:[eE][+-]\d|[\w.])*|[=!]~|[=!<>]=|[-+*/%^<>=(){},@]",
    re.ASCII,
)
_COMPARISONS = frozenset(("==", "!=", "<", "<=", ">", ">="))
_GROUPINGS = frozenset(("by", "without", "on", "ignoring", "group_left", "group_right"))
_KEYWORDS = _GROUPINGS | {"and", "or", "unless", "atan2", "bool", "offset", "inf", "nan"}
# With one of these, a rule's series need not come from its first operand.
_ALTERNATIVES = frozenset(("or", "default", "if", "ifnot"))
_NOT_A_FILTER = frozenset(("bool", "group_right"))

_NAMESPACE_LABELS = (
    "namespace",
    "exported_namespace",
    "kubernetes_namespace",
    "k8s_namespace_name",
)
# node-exporter's series carry the namespace that it runs in, and say nothing about it.
_ABOUT_A_MACHINE = re.compile(r"node_(?!namespace)\w+")
MACHINE_METRICS = '{__name__=~"node_[^:]+"}'


def pod_matchers(related: RelatedObject) -> list[str]:
    """Return matchers for the series of a workload's pods."""
    return [f"namespace={quoted(related.ref.namespace)}", f"pod=~{quoted(pod_pattern(related))}"]


def cluster_matchers(scope: Scope) -> list[str]:
    """Return matchers for the series of the alert's cluster.

    A server that holds one cluster adds that label to alerts only, so a series without it is ours.
    """
    if not scope.cluster:
        return []
    labels = scope.alerts[0].labels if scope.alerts else {}
    keys = [key for key in CLUSTER_LABELS if labels.get(key) == scope.cluster] or ["cluster"]
    if scope.origin is Origin.FOREIGN:
        return [f"{keys[0]}={quoted(scope.cluster)}"]
    return [_one_of_or_absent(key, [scope.cluster]) for key in keys]


def underlying(expression: str) -> str:
    """Return what a rule measures: `a / b` for `a / b > 0.9 and c`.

    The rule itself has no points until it fires. An expression that cannot safely be reduced is
    returned whole.
    """
    try:
        tokens = _tokens(expression)
    except InputError:
        return expression
    while (inner := _without_one_layer(tokens)) and inner != tokens:
        tokens = inner
    return expression[tokens[0].start() : tokens[-1].end()] if tokens else expression


def narrowed(expression: str, labels: Mapping[str, str]) -> str:
    """Return a query for only those series that contradict none of these labels.

    It filters the result. A matcher inside would change what a total or a join is taken over.
    """
    if not labels:
        return expression
    names = ", ".join(map(quoted, labels))
    pattern = quoted(";".join(f"(?:{literal(value)})?" for value in labels.values()))
    joined = f'label_join(({expression}\n), "runlore_key", ";", {names})'
    marked = f'label_replace({joined}, "runlore_own", "1", "runlore_key", {pattern})'
    mark = 'label_replace(vector(1), "runlore_own", "1", "runlore_own", "")'
    return f"{marked} and on (runlore_own) {mark}"


def confined(query: str, namespaces: Namespaces, more: Sequence[str] = ()) -> str:
    """Return the query with each selector held to these namespaces, and to `more` matchers.

    Raises InputError for syntax that is not known, since that might get round the matchers.
    """
    namespace_matchers = [
        *(f"{label}=~{quoted(namespaces.pattern + '|')}" for label in _NAMESPACE_LABELS),
        *more,
    ]
    words = [_requoted(token[0]) for token in _tokens(query)]
    written: list[str] = []
    while words:
        word = words.pop(0)
        following = words[0].lower() if words else ""
        if word == "{":
            written.append(_selector("", _take_until("}", words), namespace_matchers, namespaces))
        elif word.lower() in _GROUPINGS and following == "(":
            labels = _take_until(")", words)[1:]
            if not all(label == "," or LABEL_NAME.fullmatch(label) for label in labels):
                raise InputError(f"{word} takes a list of label names")
            written.append(f"{word} ({' '.join(labels)})")
        elif word in ("=", "=~", "!~", "}"):
            raise InputError(f"the query has {word} outside a selector")
        elif _is_metric(word, following):
            matchers = _take_until("}", words)[1:] if following == "{" else []
            added = more if _ABOUT_A_MACHINE.fullmatch(word) else namespace_matchers
            written.append(_selector(word, matchers, added, namespaces))
        else:
            written.append(word)
    return " ".join(written)


def _tokens(text: str) -> list[re.Match[str]]:
    tokens, position = [], 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token:
            raise InputError(f"the query is not plain PromQL at character {position + 1}")
        if not token["skip"]:
            tokens.append(token)
        position = token.end()
    return tokens


def _outermost(tokens: Sequence[re.Match[str]]) -> Iterator[tuple[int, str]]:
    """Yield the tokens outside any bracket, and the brackets that open there, by position."""
    depth = 0
    for position, token in enumerate(tokens):
        if not depth:
            yield position, token[0].lower()
        if token[0] in ("(", "{"):
            depth += 1
        elif token[0] in (")", "}"):
            depth -= 1


def _without_one_layer(tokens: list[re.Match[str]]) -> list[re.Match[str]]:
    """Remove the outer brackets, the further conditions or the comparison, if that is safe."""
    outer = dict(_outermost(tokens))
    words = list(outer.values())
    if words == ["("]:
        return tokens[1:-1]
    if not _ALTERNATIVES.isdisjoint(words):
        return tokens
    at = next((at for at, word in outer.items() if word in ("and", "unless")), 0)
    if at:
        return tokens[:at]
    at = next((at for at, word in outer.items() if word in _COMPARISONS), 0)
    if not at or not _NOT_A_FILTER.isdisjoint(words):
        return tokens
    left, right = tokens[:at], tokens[at + 1 :]
    if _names(left) <= {"time"}:  # the threshold is on the left
        return right
    return tokens if "scalar" in _names(left) and _names(right) else left


def _names(tokens: Sequence[re.Match[str]]) -> set[str]:
    return {token[0] for token in tokens if re.match("[A-Za-z_:{]", token[0])}


def _is_metric(word: str, following: str) -> bool:
    is_call = following in ("(", "by", "without")
    return bool(re.match("[A-Za-z_:]", word)) and word.lower() not in _KEYWORDS and not is_call


def _take_until(closing: str, words: list[str]) -> list[str]:
    """Remove the words up to and including `closing`, and return those before it."""
    if closing not in words:
        raise InputError(f"the query lacks a closing {closing}")
    end = words.index(closing)
    taken = words[:end]
    del words[: end + 1]
    return taken


def _selector(name: str, words: list[str], added: Sequence[str], allowed: Namespaces) -> str:
    """Write a selector anew from its parts, with the added matchers.

    Copying it would let MetricsQL's `or` inside a selector get round them.
    """
    matchers = []
    for start in range(0, len(words), 4):
        label, operator, value = _matcher(words[start : start + 4])
        matchers.append(f"{label}{operator}{value}")
        if (label, operator) == ("namespace", "=") and value[1:-1]:
            allowed.checked(value[1:-1])
    return f"{name}{{{','.join((*matchers, *added))}}}"


def _requoted(word: str) -> str:
    """Rewrite a raw string, since Prometheus and VictoriaMetrics disagree on where one ends."""
    return quoted(word[1:-1]) if word.startswith("`") else word


def _one_of_or_absent(label: str, values: Sequence[str]) -> str:
    return f"{label}=~{quoted('|'.join((*map(literal, values), '')))}"


def _matcher(words: list[str]) -> tuple[str, str, str]:
    """Return the label, operator and value of one matcher, which a comma may follow."""
    match words:
        case [label, operator, value] | [label, operator, value, ","]:
            is_string = value.startswith(('"', "'"))
            if LABEL_NAME.fullmatch(label) and operator in ("=", "!=", "=~", "!~") and is_string:
                return label, operator, value
    raise InputError('a selector takes only matchers such as label="value", with commas')
