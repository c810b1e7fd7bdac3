"""Write docs/api.md from the docstrings of the public names: python docs/generate_api.py"""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

MODULES = ("gpkit", "gpkit.report", "gpkit.ga", "gpkit.gp")
# Users receive these, but need not import them.
RESULT_CLASSES = (
    "gpkit.fitting.given_form:FormulaFit",
    "gpkit.fitting.given_form:GroupedFormulaFit",
    "gpkit.fitting.front:Front",
    "gpkit.fitting.front:Member",
    "gpkit.fitting.inference:InversePrediction",
    "gpkit.fitting.inference:Quantity",
    "gpkit.fitting.uncertainty:Uncertainty",
)
HEADER = """# API reference

`python docs/generate_api.py` writes this page from the docstrings.
"""
_SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
# Names, which may continue after a comma; any text after " : "; and the indented lines.
_ENTRY = re.compile(r"^([\w*]+(?:,\s[\w*]+)*)(?: : (.*))?(?:\n|\Z)((?: .*\n?)*)", re.MULTILINE)


def format_signature(name: str, function: Callable[..., Any]) -> str:
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return name + re.sub(r"<[^<>]* at 0x\w+>", "...", text)


def format_docstring(text: str) -> Iterator[str]:
    """Turn each numpydoc section into a table, followed by any of its text that is no entry."""
    summary, *sections = _SECTION.split(text)
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        rows = [(names, lines or inline) for names, inline, lines in _ENTRY.findall(body)]
        yield _format_table(title.lower(), rows) or f"{title}:"
        yield _ENTRY.sub("", body).strip()


def _format_table(title: str, rows: list[tuple[str, str]]) -> str:
    lines = [f"| `{_format_cell(name)}` | {_format_cell(meaning)} |" for name, meaning in rows]
    return "\n".join([f"| {title} | |", "|---|---|", *lines]) if rows else ""


def _format_cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def list_members(owner: type) -> Iterator[tuple[str, str]]:
    """Yield the methods and properties that gpkit defines, each with its docstring.

    An override without a docstring has that of its base class.
    """
    scopes = [vars(base) for base in owner.__mro__ if base.__module__.startswith("gpkit")]
    for name in sorted({name for scope in scopes for name in scope if not name.startswith("_")}):
        members = [inspect.unwrap(scope[name]) for scope in scopes if name in scope]
        member, text = members[0], next(filter(None, (m.__doc__ for m in members)), "")
        if isinstance(member, property | cached_property):
            yield name, text
        elif inspect.isfunction(member) and member.__module__.startswith("gpkit"):
            yield format_signature(name, member), text


def describe_object(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    is_exception = isinstance(value, type) and issubclass(value, BaseException)
    if not is_exception:
        yield f"```text\n{format_signature(name, value)}\n```"
    yield from format_docstring(get_docstring(name, value))
    if isinstance(value, type):
        yield _format_table("members", [*list_members(value)])


def get_docstring(name: str, value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    return "" if text.startswith(f"{name}(") else text  # a dataclass's default is its signature


def list_sections() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each title with its objects by name. An object is listed once."""
    seen = set[int]()
    for module in map(import_module, MODULES):
        values = {name: getattr(module, name) for name in module.__all__}
        yield (
            module.__name__,
            {
                name: value
                for name, value in values.items()
                if callable(value) and id(value) not in seen
            },
        )
        seen.update(map(id, values.values()))
    yield "Results", {name.partition(":")[2]: resolve_name(name) for name in RESULT_CLASSES}


def generate_reference() -> str:
    blocks = [HEADER.strip()]
    for title, objects in list_sections():
        blocks.append(f"## {title}")
        blocks += [block for item in objects.items() for block in describe_object(*item)]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(generate_reference(), "utf-8")
