"""JMESPath, with three more functions for the shapes that webhooks have."""

from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError

from runlore.util.errors import InputError
from runlore.util.parsing import as_text, load_json
from runlore.util.redaction import redact

_REASON_CHARS = 200


class _Functions(functions.Functions):
    """The library offers each `_func_NAME` as the function NAME."""

    def __init__(self, root: Any) -> None:
        self._root = root

    @functions.signature()
    def _func_root(self) -> Any:
        """Return the whole document, which JMESPath cannot reach from within a part of it."""
        return self._root

    @functions.signature({"types": []})
    def _func_from_json(self, text: Any) -> Any:
        """Parse JSON that was sent inside a string. Anything else is returned as it is."""
        try:
            return load_json(text) if isinstance(text, str) else text
        except InputError:
            return text

    @functions.signature({"types": []})
    def _func_to_map(self, tags: Any) -> dict[str, Any]:
        """Make a mapping of `"a:1,b:2"`, `["a:1", "b:2"]` or `[["a", 1], ["b", 2]]`."""
        if isinstance(tags, dict):
            return tags
        pairs = {}
        for tag in tags if isinstance(tags, list) else as_text(tags).split(","):
            match tag.strip().split(":", 1) if isinstance(tag, str) else tag:
                case [str(key), value]:
                    pairs[key] = value
        return pairs


class Document:
    """Parsed JSON, on whose parts expressions are evaluated."""

    def __init__(self, root: Any) -> None:
        self._options = jmespath.Options(custom_functions=_Functions(root))

    def evaluate(self, expression: str, part: Any) -> Any:
        """Return an expression's value. Raises InputError if the data is of the wrong type."""
        try:
            return jmespath.search(expression, part, self._options)
        # The library lets Python's own errors through, as from comparing text with a number.
        except (JMESPathError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(redact(str(error), _REASON_CHARS)) from None


def checked(expression: str) -> str:
    """Return an expression, or raise ValueError with what is wrong with it."""
    try:
        tree = jmespath.compile(expression).parsed
    except JMESPathError as error:
        reason = str(error).partition("\n")[0].removesuffix(":").removesuffix(", for expression")
        raise ValueError(f"{expression[:80]!r} is not JMESPath ({reason})") from None
    _check_calls(tree)
    return expression


def _check_calls(node: Any) -> None:
    """Refuse a wrong call of a function, which the library would find only at the first alert."""
    if not isinstance(node, dict):
        return
    if node["type"] == "function_expression":
        name, known = node["value"], _Functions.FUNCTION_TABLE
        if name not in known:
            raise ValueError(f"{name}() is not a function; those are: {', '.join(sorted(known))}")
        wanted, given = known[name]["signature"], len(node["children"])
        takes_more = any(argument.get("variadic") for argument in wanted)
        if given < len(wanted) or (given > len(wanted) and not takes_more):
            raise ValueError(f"{name}() is given {given} arguments, and takes {len(wanted)}")
    for child in node["children"]:
        _check_calls(child)
