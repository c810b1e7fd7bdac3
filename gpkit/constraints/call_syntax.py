"""Find calls such as `f(p, V)` to functions that the user names, in a formula's text."""

import re

from gpkit.expression.parser import is_function

_QUOTED = r""""(?:[^"]|"")*+"|'(?:[^']|'')*+'|`(?:[^`]|``)*+`"""
# Quoted names match too, so that a call is never seen inside one.
CALL = re.compile(rf"""{_QUOTED}|\b(?P<name>\w++)\s*+\((?P<arguments>(?:{_QUOTED}|[^()"'`])*+)\)""")
_ARGUMENT = re.compile(rf"\s*(?:({_QUOTED})|(\w+))\s*(?:,|$)")


def is_new_call(match: re.Match[str] | None) -> bool:
    return bool(match and match["name"] and not is_function(match["name"]))


def parse_arguments(call: re.Match[str]) -> list[tuple[str, bool]]:
    """Each name, and whether it was in quotes."""
    text = call["arguments"]
    if not text.strip() or _ARGUMENT.sub("", text):
        raise ValueError(f"The arguments of {call['name']} must be plain names, as in f(a, b)")
    return [
        (word, False) if word else (quoted[1:-1].replace(2 * quoted[0], quoted[0]), True)
        for quoted, word in _ARGUMENT.findall(text)
    ]
