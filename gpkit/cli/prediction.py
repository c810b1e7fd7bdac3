"""`gpkit predict`: the input's rows and columns, with the model's columns after them."""

import os
from typing import Any

import numpy as np
import pandas as pd

from gpkit.cli.groups import describe_missing_labels, describe_unseen_labels, read_group_codes
from gpkit.cli.paths import output_path, writing
from gpkit.cli.reading import read_new_table
from gpkit.cli.saved import get_encoding, open_models, used_features
from gpkit.cli.terminal import UsageError, say_notes
from gpkit.estimators.display import is_ode_model
from gpkit.estimators.mixture import compute_model_interval, select_components
from gpkit.estimators.ranges import find_rows_outside
from gpkit.estimators.storage import load
from gpkit.files.features import encode, plain_encoding, source_columns
from gpkit.files.measurement_columns import read_trial_column
from gpkit.files.messages import check_readable, counted, distinct, name_all, name_lines, quoted
from gpkit.files.provenance import Provenance
from gpkit.files.spreadsheet import write_csv
from gpkit.files.tables import ParsedTable
from gpkit.trees.nodes import Floats
lazy from gpkit.cli.simulation import list_required_features, simulate_table

_UNDEFINED = "No prediction for {} where the formula is undefined: {}."
_EXTRAPOLATED = "The formula is extrapolated on {} outside the range that it was fitted to: {}."
_OMITTED_RIVALS = "The intervals omit the alternatives that need a missing or unusable column: {}."
_INTERVAL_OPTIONS = ("errors", "trials")
_RATIO_UNITS = {"%", "‰", "percent"}  # a bare number may be the ratio itself


def predict_file(given: dict[str, Any]) -> None:
    inputs = {"the input file": given["file"], "the model": given["model"]}
    kind = None if given["force"] else "table of predictions"
    out = output_path("--out", given["out"], inputs, kind) if "out" in given else None
    models = open_models(given)
    for model in models:
        _check_interval(model, given)
    provenance, is_ode = models[0].provenance_, is_ode_model(models[0])
    list_features = list_required_features if is_ode else used_features
    features = [feature for model in models for feature in list_features(model)]
    needed = source_columns(features)
    numeric_inputs = source_columns([f for f in features if f["kind"] == "number"])
    parsed = read_new_table(given, provenance, features)
    table = parsed.frame
    check_readable(table.attrs["refusals"], needed)
    _check_unnamed(table, needed, models)
    if not given["ignore_units"]:
        _check_units(table, [*needed, *getattr(models[0], "state_names_", ())], provenance)
    if is_ode:
        models = [load(os.path.expanduser(given["model"]))]  # only the estimator integrates
    predict = simulate_table if is_ode else _predicted
    added, outsides, notes = zip(*(predict(model, parsed, given) for model in models), strict=True)
    columns = {name: values for own in added for name, values in own.items()}
    outside = np.any(outsides, axis=0)
    if not np.isnan(models[0].ranges_).any():
        columns["outside_range"] = outside
    names = distinct(columns, map(str, table.columns))
    result = pd.DataFrame(dict(zip(names, columns.values(), strict=True)), table.index)
    # Numbers that the formula uses are shown as they were read, unless that loses a unit or a word.
    numeric = {
        name: table[name]
        for name in numeric_inputs
        if name not in table.attrs["cell_units"]
        and table[name].isna().sum() == parsed.cells[name].null_count
    }
    with writing(out) as stream:
        write_csv(parsed.cells | numeric | dict(result.items()), stream)
    notes += (_row_notes(_EXTRAPOLATED, table.index, outside),)
    say_notes(dict.fromkeys(note for own in notes for note in own))


def _predicted(
    model: Any, parsed: ParsedTable, given: dict[str, Any]
) -> tuple[dict[str, Any], Any, list[str]]:
    """One target's columns, which rows lie outside its range, and notes."""
    table, member = parsed.frame, model.front_.pick()
    encoded, formula = encode(table, used_features(model)), member.expression
    # The formula ignores the other inputs, so the file need not have them.
    X = encoded.X.reindex(columns=list(formula.names), fill_value=0.0).to_numpy(dtype=float)
    is_usable, codes, notes = encoded.usable, None, list(encoded.notes)
    if member.groups:
        labels, codes = read_group_codes(model.group_labels_, parsed, model.group_column_)
        is_usable = is_usable & labels.notna().to_numpy()
        notes += [*describe_missing_labels(labels), *describe_unseen_labels(labels, codes)]
    values = member.expanded_expression.interpret(
        X if codes is None else member.groups.expand_rows(X, codes)
    )
    predicted = np.where(is_usable, values, np.nan)
    notes += _row_notes(_UNDEFINED, table.index, is_usable & np.isnan(predicted))
    target = model.provenance_.target
    added = {f"{target}_predicted": predicted}
    if "interval" in given:
        inputs, rival_notes = _encode_rival_inputs(model, X, table, given)
        notes += rival_notes
        low, high = _interval(model, inputs, codes, ~np.isnan(predicted), table, given)
        added |= {f"{target}_low": low, f"{target}_high": high}
    return added, find_rows_outside(X, model.ranges_, formula), notes


def _check_interval(model: Any, given: dict[str, Any]) -> None:
    if "interval" not in given:
        for option in filter(given.__contains__, _INTERVAL_OPTIONS):
            raise UsageError(f"--{option} applies only with --interval.")
    elif not 0 < given["interval"] < 1:
        raise UsageError("--interval takes a level between 0 and 1, such as 0.95.")
    elif not select_components(model):
        raise UsageError("--interval needs a least-squares fit by the default search or --formula.")
    elif (loss := model.front_.loss).name == "quantile" and loss.parameter != 0.5:
        raise UsageError(f"--interval does not apply to a fit by the {loss}.")


def _check_unnamed(table: pd.DataFrame, needed: list[str], models: list[Any]) -> None:
    """Names such as column2 go by position, which holds only in a table of the same shape."""
    fitted, columns = models[0].provenance_.columns, [str(name) for name in table.columns]
    targets = {model.provenance_.target for model in models}
    without_target = fitted[: -len(targets)] if set(fitted[-len(targets) :]) == targets else fitted
    if set(needed) & set(table.attrs["unnamed"]) and len(columns) not in (
        len(fitted) or len(columns),
        len(without_target),
    ):
        raise ValueError(
            f"The file has {counted(len(columns), 'column')} and the fitted one had {len(fitted)}, "
            "so columns without names cannot be matched. Add a line of names."
        )


def _check_units(table: pd.DataFrame, needed: list[str], provenance: Provenance) -> None:
    """A row of units may be left out, but a unit in the cells is part of the numbers."""
    cell_units = {*table.attrs["cell_units"], *provenance.cell_units}
    for name in needed:
        if name not in table or not table[name].count():
            continue
        unit, fitted_unit = table.attrs["units"].get(name), provenance.units.get(name)
        has_both = unit and fitted_unit
        is_required = name in cell_units and provenance.columns
        if unit != fitted_unit and (has_both or is_required or {unit, fitted_unit} & _RATIO_UNITS):
            now = f"is in {quoted(unit)}" if unit else "has no unit"
            then = f"in {quoted(fitted_unit)}" if fitted_unit else "without a unit"
            raise ValueError(
                f"Column {quoted(name)} {now}, but was fitted {then}. "
                "Convert it, or give --ignore-units if they are the same."
            )


def _encode_rival_inputs(
    model: Any, X: Floats, table: pd.DataFrame, given: dict[str, Any]
) -> tuple[Floats, list[str]]:
    """Add to `X` the inputs that only other forms use. Those that the table lacks are NaN."""
    names = {name for c in select_components(model) for name in c.expression.variables}
    names -= set(model.front_.pick().expression.variables)
    X, unusable = X.copy(), []
    for index, feature in enumerate(get_encoding(model)):
        if feature["name"] in names:
            try:
                _check_unnamed(table, [feature["column"]], [model])
                if not given["ignore_units"]:
                    _check_units(table, [feature["column"]], model.provenance_)
                X[:, index] = encode(table, [feature]).X.to_numpy()[:, 0]
            except ValueError:
                X[:, index] = np.nan
                unusable.append(feature["column"])
    return X, [_OMITTED_RIVALS.format(name_all(dict.fromkeys(unusable)))] if unusable else []


def _interval(
    model: Any, X: Floats, codes: Any, known: Any, table: pd.DataFrame, given: dict[str, Any]
) -> Floats:
    columns = {
        option: encode(table, plain_encoding([given[option]])).X.iloc[:, 0]
        for option in _INTERVAL_OPTIONS
        if option in given
    }
    if "errors" in columns and (is_invalid := columns["errors"].to_numpy() <= 0).any():
        where = name_lines(table.index[is_invalid].to_numpy(), table.index.name)
        raise ValueError(f"Error bars must be positive, and are not on {where}.")
    if "trials" in columns:
        read_trial_column(columns["trials"])  # names the line of an invalid count
    for column in columns.values():
        known = known & column.notna().to_numpy()
    errors, trials = (columns[o][known] if o in columns else None for o in _INTERVAL_OPTIONS)
    ends = np.full((2, len(X)), np.nan)
    if known.any():
        own_codes = None if codes is None else codes[known]
        ends[:, known] = compute_model_interval(
            model, X[known], given["interval"], None, errors, trials, own_codes
        )
    return ends


def _row_notes(sentence: str, index: pd.Index, rows: Any) -> list[str]:
    if not rows.any():
        return []
    lines = index[rows].to_numpy()
    return [sentence.format(counted(len(lines), "row"), name_lines(lines, index.name))]
