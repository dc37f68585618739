"""Drives every regular expression in the package with long repetitive text made from itself.

`python -m tests.faults.patterns [MODULE]...` lists those whose time grows faster than the text.
A pattern counts as searched for unless the source only ever matches it at one place.
"""

import ast
import dataclasses
import importlib
import pkgutil
import re
import signal
import sys
import time
from pathlib import Path
from re import _parser

import runlore

SHORT, LONG = 1500, 12_000
# Linear time grows 8 times from one to the other, and quadratic time 64 times.
_GROWTH = 24
_NOTICEABLE_SECONDS = 0.0005
_PATIENCE_SECONDS = 0.5
_ALPHABET = "a1 A-_./:\n\t=\"'*<[(\\é"
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}
_ANCHORED = {"match", "fullmatch"}
_FUNCTIONS = _ANCHORED | {"search", "sub", "subn", "split", "findall", "finditer"}


def every_pattern():
    """Each with its place, and how it is used."""
    found = {}
    for info in pkgutil.walk_packages(runlore.__path__, "runlore."):
        if info.name.endswith(("__main__", ".env")):
            continue
        module = importlib.import_module(info.name)
        source = Path(module.__file__).read_text()
        for name, value in vars(module).items():
            if re.search(rf"(?m)^{name}\b", source):
                uses = {*re.findall(rf"\b{name}\b(?! =)\.?(\w*)", source)}
                is_anchored = name[0] == "_" and uses <= _ANCHORED
                for pattern in _patterns_in(value):
                    found[pattern] = f"{info.name}.{name}", min(uses) if is_anchored else "findall"
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(ast.Attribute(ast.Name("re"), use), [first, *_]) if use in _FUNCTIONS:
                    try:
                        text = eval(ast.unparse(first), vars(module))
                    except (NameError, SyntaxError):  # made at run time
                        continue
                    how = use if use in _ANCHORED else "findall"
                    found[re.compile(text)] = f"{info.name}:{node.lineno}", how
    return found


def _patterns_in(value):
    if isinstance(value, re.Pattern):
        yield re.compile(value.pattern.decode()) if isinstance(value.pattern, bytes) else value
    elif isinstance(value, dict):
        yield from _patterns_in([*value.items()])
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _patterns_in(item)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from _patterns_in([getattr(value, f.name) for f in dataclasses.fields(value)])


def pumps(pattern):
    """Pairs of a lead and a unit to repeat after it."""
    found = {("", unit) for unit in (*_ALPHABET, "a ", "a.", "a-", "aA", "1.")}

    def walk(nodes, lead):
        text = ""
        for operation, argument in nodes:
            match str(operation), argument:
                case "LITERAL", code:
                    text += chr(code)
                case "IN" | "ANY" | "NOT_LITERAL", _:
                    text += _members(operation, argument)[0]
                case "SUBPATTERN", (*_, inner):
                    text += walk(inner, lead + text)
                case "ATOMIC_GROUP", inner:
                    text += walk(inner, lead + text)
                case "ASSERT" | "ASSERT_NOT", (_, inner):
                    walk(inner, lead + text)
                case "BRANCH", (_, branches):
                    text += [walk(branch, lead + text) for branch in branches][0]  # noqa: RUF015
                case name, (least, most, inner) if name.endswith("REPEAT"):
                    unit, before = walk(inner, lead + text), lead + text
                    units = _members(*inner[0]) if len(inner) == 1 else []
                    for each in {unit, *units} if most > 1 else ():
                        found.update({(before, each), ("", before + each), ("", before)})
                    text += unit * least
        return text

    walk(_parser.parse(pattern.pattern, pattern.flags), "")
    return sorted(pair for pair in found if pair[1])


def _members(operation, argument):
    if str(operation) in ("ANY", "NOT_LITERAL"):
        return [c for c in "a \n" if ord(c) != argument]
    if str(operation) != "IN":
        return []
    parts = ""
    for kind, value in argument:
        if str(kind) == "CATEGORY":
            short = _CATEGORIES[str(value).rpartition("_")[2]]
            parts += short.upper() if "NOT" in str(value) else short
        elif str(kind) == "NEGATE":
            parts += "^"
        else:
            codes = value if str(kind) == "RANGE" else [value]
            parts += "-".join(re.escape(chr(code)) for code in codes)
    return re.findall(f"[{parts}]", _ALPHABET + parts)[:6] or ["a"]


def pumped(lead, unit, size):
    return f"{lead}{unit * (size // len(unit))}\x7f!"


def seconds_of(work, text, patience=_PATIENCE_SECONDS):
    """Of this process's own time, so that a busy machine does not count."""

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, patience)
    began = time.perf_counter()
    try:
        work(text)
    except TimeoutError:
        return patience
    finally:
        left, _ = signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return min(time.perf_counter() - began, patience - left + 0.004)


def superlinear(pattern, how="findall"):
    """The worst lead and unit, and the seconds that they take at length, or None."""
    work = getattr(pattern, how)
    timed = [(seconds_of(work, pumped(*pump, SHORT)), pump) for pump in pumps(pattern)]
    for _, pump in sorted(timed, reverse=True)[:3]:
        short = min(seconds_of(work, pumped(*pump, SHORT)) for _ in range(3))
        long = seconds_of(work, pumped(*pump, LONG))
        if short > _NOTICEABLE_SECONDS and (long > _GROWTH * short or long >= _PATIENCE_SECONDS):
            return pump, long
    return None


if __name__ == "__main__":
    patterns = every_pattern()
    print(f"{len(patterns)} patterns")
    for pattern, (place, how) in patterns.items():
        is_chosen = re.search("|".join(sys.argv[1:]), place)
        if is_chosen and (worst := superlinear(pattern, how)):
            print(
                f"{place}: {worst[1]:.2f} s on {worst[0]!r}: {pattern.pattern[:150]!r}", flush=True
            )
