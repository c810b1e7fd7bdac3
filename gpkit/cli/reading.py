"""From the command's arguments to a table, and to the problem that it poses."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import fields, replace
from inspect import signature
from typing import Any

import pandas as pd

from gpkit.cli.terminal import UsageError, flag
from gpkit.expression.formula import ColumnFinder
from gpkit.expression.parser import parse
from gpkit.files.cells import tidy_name
from gpkit.files.features import Feature, kind_of
from gpkit.files.measurement_columns import parse_input_errors
from gpkit.files.messages import TableError, quoted
from gpkit.files.options import ReadOptions
from gpkit.files.problems import Problem, find_default_target, make_problem
from gpkit.files.provenance import Provenance
from gpkit.files.sources import read_content
from gpkit.files.tables import ParsedTable, parse_table
from gpkit.fitting.standard_models import STANDARD_MODELS
from gpkit.trees.nodes import variable

READER_OPTIONS = tuple(field.name for field in fields(ReadOptions))
_LAYOUT_OPTIONS = ("delimiter", "header_line", "sheet")
_LISTS = ("target", "features", "ignore")
COLUMN_OPTIONS = tuple(signature(make_problem).parameters)[1:]


def _select_options(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in READER_OPTIONS if name in given}


def read_new_table(
    given: dict[str, Any], provenance: Provenance, features: list[Feature]
) -> ParsedTable:
    """Every row of the table to predict for, read with the options of the fit where they apply.

    The fit's layout options apply if they find the columns of `features`, as the file may come from
    another program.
    """
    content, options = read_content(given["file"]), _select_options(given)
    stored = _select_options(provenance.options)
    try:
        defaults = ReadOptions(**stored, missing=provenance.missing)
    except TypeError:
        raise ValueError("The model's reader options are damaged.") from None
    # With decimal commas, a single column such as 1,5 must not be split in two.
    layout: dict[str, Any] = {"delimiter": ";"} if defaults.decimal == "," else {}
    layout |= {name: stored[name] for name in _LAYOUT_OPTIONS if name in stored}
    if layout:
        with suppress(TableError):
            table = parse_table(
                content, ReadOptions(**layout | options), defaults, keeps_all_rows=True
            )
            if all(_has_column(table.frame, feature) for feature in features):
                return table
    return parse_table(content, ReadOptions(**options), defaults, keeps_all_rows=True)


def _has_column(table: pd.DataFrame, feature: Feature) -> bool:
    name = feature["column"]
    may_be_text = feature["kind"] == "indicator" or name in table.attrs["refusals"]
    return name in table and (may_be_text or kind_of(table[name]) != "text")


def split_lists(values: Iterable[str], whole: Collection[str] = ()) -> list[str]:
    """Repeated options and commas both make a list, but a name in `whole` keeps its commas."""
    items: list[str] = []
    for value in values:
        is_one = value in whole or tidy_name(value) in whole
        items += [value] if is_one else filter(None, map(str.strip, value.split(",")))
    return items


def parse_named_numbers(parameter: str, arguments: list[str]) -> dict[str, float]:
    numbers = {}
    for item in split_lists(arguments):
        name, _, value = item.rpartition("=")
        try:
            numbers[name.strip()] = float(value if name else "")
        except ValueError:
            message = f"{flag(parameter)} takes values such as a=1.5, not {quoted(item)}."
            raise UsageError(message) from None
    return numbers


def read_fitted_table(given: dict[str, Any]) -> pd.DataFrame:
    options = ReadOptions(**_select_options(given))
    return parse_table(read_content(given["file"]), options).frame


def create_provenance(
    given: dict[str, Any],
    table: pd.DataFrame,
    target: str,
    encoding: list[Feature],
    units: dict[str, str],
    notes: list[str],
) -> Provenance:
    # `last_line` would drop rows from another table, and `missing` has its own field.
    options = {k: v for k, v in _select_options(given).items() if k not in ("last_line", "missing")}
    columns, missing = [str(name) for name in table.columns], list(given.get("missing", []))
    cell_units = table.attrs["cell_units"]
    return Provenance(target, encoding, columns, units, missing, notes, options, cell_units)


def problem_of(given: dict[str, Any]) -> Problem:
    """The target carries what the model is to remember of the file."""
    table = read_fitted_table(given)
    columns = [str(name) for name in table.columns]
    roles = {name: given[name] for name in COLUMN_OPTIONS if name in given}
    roles |= {k: split_lists(roles[k], columns) for k in _LISTS if k in roles}
    if "x_errors" in roles:  # a single pair keeps the commas in its names
        pairs = [item for item in roles["x_errors"] if item.count("=") == 1]
        roles["x_errors"] = split_lists(roles["x_errors"], [*columns, *pairs])
    if len(set(roles.get("target", ()))) > 1:
        for name in ("formula", "errors", "index", "report", "plot", "quantity", "inverse"):
            if name in given:
                raise UsageError(f"{flag(name)} applies to one --target at a time.")
        if given.get("method") == "classic":
            raise UsageError("--method classic takes one --target at a time.")
    if "formula" in given:
        texts = given["formula"]
        problem = _for_formula(table, roles, [texts] if isinstance(texts, str) else texts)
    else:
        problem = make_problem(table, **roles)
    provenance = create_provenance(
        given, table, problem.target, problem.encoding, problem.units, problem.notes
    )
    return replace(problem, y=provenance.attached_to(problem.y))


def _for_formula(table: pd.DataFrame, roles: dict[str, Any], texts: list[str]) -> Problem:
    """Read only the formula's columns, so that gaps in the others cost no rows."""
    words: dict[tuple[str, bool], int] = {}
    formulas = [text for text in texts if re.sub("[ -]", "_", text.lower()) not in STANDARD_MODELS]
    for text in formulas:
        parse(text, lambda *word: variable(words.setdefault(word, 0)))
    columns = [str(name) for name in table.columns]
    find = ColumnFinder(columns)
    named = {columns[index] for word in words if (index := find(*word)) is not None}
    taken = {roles.get(name) for name in ("weights", "errors", "trials", "group")}
    sources = parse_input_errors(roles.get("x_errors", ()), columns)
    taken |= {*roles.get("ignore", []), *(source for _, source in sources)}
    free = [name for name in columns if name not in taken]
    candidates = [name for name in free if name not in roles.get("features", [])]
    target = (
        roles["target"][0] if roles.get("target") else find_default_target(table, candidates, [])
    )
    # Text and dates appear in a formula as, say, catalyst_Pt and date_days.
    needed = [
        name
        for name in free
        if name != target and (name in named or any(w.startswith(f"{name}_") for w, _ in words))
    ]
    if needed and "features" not in roles:
        problem = make_problem(table, **roles, features=needed)
        notes = [n.replace("not named in --features", "not in the formula") for n in problem.notes]
        problem = replace(problem, notes=notes)
    else:
        problem = make_problem(table, **roles)
    # Any other name is taken for a parameter, which a column's name is hardly meant to be.
    for name in sorted(named - set(problem.X.columns)):
        made = [quoted(f["name"]) for f in problem.encoding if f["column"] == name]
        why = "the target" if name == problem.target else "not among the inputs"
        advice = f"Write {' or '.join(made)}." if made else "Check --target, or rename a parameter."
        raise UsageError(f"The formula uses the column {quoted(name)}, which is {why}. {advice}")
    return problem
