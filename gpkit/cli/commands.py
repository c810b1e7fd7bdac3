"""The commands. Their work is imported lazily, so that `--help` is quick."""

import os
import traceback
from collections.abc import Sequence
from copy import copy
from itertools import zip_longest
from typing import Any
lazy from importlib import metadata

import typer

from gpkit.cli import options as o
from gpkit.cli.terminal import UsageError, complain, say
lazy from gpkit.cli.comparison import compare_file
lazy from gpkit.cli.exporting import export_model
lazy from gpkit.cli.fitting import fit_file
lazy from gpkit.cli.prediction import predict_file
lazy from gpkit.cli.results import show_model
lazy from gpkit.cli.standard_models import print_standard_models

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,  # Rich would double the time that help takes
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True, no_args_is_help=False)
def gpkit(context: typer.Context, version: o.Version = False) -> None:
    """Find a short formula for a table of measurements."""
    if version:
        installed = [found.version for found in metadata.distributions(name="gpkit-sr")]
        say(f"gpkit {installed[0] if installed else '(a checkout, not installed)'}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


# Parameters carry the names that the reader and the estimators give them.
@app.command("fit")
def fit(
    context: typer.Context,
    file: o.File,
    target: o.Targets = None,
    features: o.Features = None,
    ignore: o.Ignore = None,
    weights: o.Weights = None,
    errors: o.Errors = None,
    x_errors: o.XErrors = None,
    trials: o.Trials = None,
    group: o.Group = None,
    front: o.Front = False,
    suggest: o.Suggest = None,
    quantity: o.Quantity = None,
    inverse: o.Inverse = None,
    at: o.At = None,
    profile: o.Profile = None,
    level: o.Level = None,
    out: o.ModelOut = None,
    report: o.Report = None,
    plot: o.Plot = None,
    force: o.Force = False,
    as_json: o.Json = False,
    index: o.Index = None,
    method: o.MethodName = None,
    formula: o.Formula = None,
    start: o.Start = None,
    fixed: o.Fixed = None,
    per_group: o.PerGroup = None,
    time: o.Time = None,
    order: o.Order = None,
    equations: o.Equations = None,
    inputs: o.Inputs = None,
    initial_state: o.InitialState = None,
    use_time: o.UseTime = None,
    random_state: o.Seed = None,
    max_time: o.MaxTime = None,
    max_evaluations: o.MaxEvaluations = None,
    functions: o.Functions = None,
    max_size: o.MaxSize = None,
    loss: o.Loss = None,
    quantile: o.Quantile = None,
    n_jobs: o.Jobs = None,
    n_islands: o.Islands = None,
    client: o.Scheduler = None,
    checkpoint: o.Checkpoint = None,
    resume: o.Resume = None,
    standard_models: o.StandardModels = None,
    guesses: o.Guesses = None,
    template: o.Template = None,
    define: o.Define = None,
    units: o.Units = None,
    strict_units: o.StrictUnits = None,
    costs: o.Costs = None,
    forbid: o.Forbid = None,
    require: o.Require = None,
    max_constants: o.MaxConstants = None,
    sign: o.Sign = None,
    bounds: o.Bounds = None,
    increasing: o.Increasing = None,
    decreasing: o.Decreasing = None,
    population_size: o.Population = None,
    generations: o.Generations = None,
    stagnation: o.Stagnation = None,
    init_method: o.InitMethod = None,
    init_depth: o.InitDepth = None,
    max_depth: o.MaxDepth = None,
    selection: o.Selection = None,
    tournament_size: o.TournamentSize = None,
    elitism: o.Elitism = None,
    parsimony: o.Parsimony = None,
    crossover_rate: o.CrossoverRate = None,
    mutation_rate: o.MutationRate = None,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header_line: o.HeaderLine = None,
    last_line: o.LastLine = None,
    sheet: o.Sheet = None,
    day_first: o.DayFirst = None,
    year_first: o.YearFirst = None,
    first_year: o.FirstYear = None,
    time_format: o.TimeFormat = None,
    missing: o.Missing = None,
) -> int:
    """Find a formula for a column of a table.

    Ctrl-C ends the search and keeps the best formula so far.
    """
    return fit_file(_given(locals()), context.obj)


@app.command("compare")
def compare(
    file: o.File,
    formula: o.Formulas = None,
    target: o.Targets = None,
    features: o.Features = None,
    ignore: o.Ignore = None,
    weights: o.Weights = None,
    errors: o.Errors = None,
    x_errors: o.XErrors = None,
    trials: o.Trials = None,
    group: o.Group = None,
    per_group: o.PerGroup = None,
    start: o.Start = None,
    fixed: o.Fixed = None,
    bounds: o.Bounds = None,
    loss: o.Loss = None,
    quantile: o.Quantile = None,
    random_state: o.Seed = None,
    n_jobs: o.Jobs = None,
    out: o.ModelOut = None,
    force: o.Force = False,
    as_json: o.Json = False,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header_line: o.HeaderLine = None,
    last_line: o.LastLine = None,
    sheet: o.Sheet = None,
    day_first: o.DayFirst = None,
    year_first: o.YearFirst = None,
    first_year: o.FirstYear = None,
    time_format: o.TimeFormat = None,
    missing: o.Missing = None,
) -> None:
    """Fit several forms to a table, and rank them.

    --out saves the best.
    """
    compare_file(_given(locals()))


@app.command("predict")
def predict(
    model: o.Model,
    file: o.File,
    out: o.Out = None,
    force: o.Force = False,
    target: o.Target = None,
    index: o.Index = None,
    interval: o.Interval = None,
    errors: o.Errors = None,
    trials: o.Trials = None,
    initial_state: o.InitialState = None,
    ignore_units: o.IgnoreUnits = False,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header_line: o.HeaderLine = None,
    last_line: o.LastLine = None,
    sheet: o.Sheet = None,
    day_first: o.DayFirst = None,
    year_first: o.YearFirst = None,
    first_year: o.FirstYear = None,
    time_format: o.TimeFormat = None,
    missing: o.Missing = None,
) -> None:
    """Add a model's predictions to a table, as CSV.

    Columns are matched by name, and every row is kept.
    """
    predict_file(_given(locals()))


@app.command("show")
def show(
    model: o.Model,
    target: o.Target = None,
    index: o.Index = None,
    front: o.Front = False,
    suggest: o.Suggest = None,
    quantity: o.Quantity = None,
    inverse: o.Inverse = None,
    at: o.At = None,
    level: o.Level = None,
    as_json: o.Json = False,
) -> None:
    """Print a model's formula, constants and notes."""
    show_model(_given(locals()))


@app.command("export")
def export(
    model: o.Model,
    to: o.To,
    target: o.Target = None,
    index: o.Index = None,
    out: o.Out = None,
    force: o.Force = False,
    group: o.GroupLabel = None,
    digits: o.Digits = None,
    cell: o.Cell = None,
) -> None:
    """Write a model's formula in another language."""
    export_model(_given(locals()))


@app.command("models")
def list_models(name: o.ModelName = None, as_json: o.Json = False) -> None:
    """List the standard models, which --formula takes by name."""
    print_standard_models(name, as_json)


def _given(parameters: dict[str, object]) -> dict[str, object]:
    return {k: v for k, v in parameters.items() if v is not None and k != "context"}


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status: 2 for wrong arguments, 1 for other failures."""
    words = _with_bare_resume(arguments)
    try:
        status = _build_command(words).main(words, "gpkit", standalone_mode=False, obj=words)
    except Exception as error:
        if os.environ.get("GPKIT_DEBUG"):
            traceback.print_exc()
        is_usage = isinstance(error, UsageError) or hasattr(error, "format_message")
        if isinstance(error, MemoryError):
            complain("There is not enough memory. Use a smaller table or population.")
        elif is_usage or isinstance(error, ValueError | OSError | ModuleNotFoundError):
            complain(error)
        else:
            complain(f"gpkit failed: {error!r}. Set GPKIT_DEBUG=1 to see where.")
        return 2 if is_usage else 1
    return status or 0


def _build_command(words: Sequence[str]) -> Any:
    """Declaring the options of the other commands would be a tenth of a short run."""
    selected = copy(app)
    selected.registered_commands = [
        command for command in app.registered_commands if command.name in words[:1]
    ] or app.registered_commands
    return typer.main.get_command(selected)


def _with_bare_resume(arguments: Sequence[str]) -> list[str]:
    """Typer has no option whose value may be left out."""
    return [
        "--resume=" if word == "--resume" and following.startswith("-") else word
        for word, following in zip_longest(arguments, arguments[1:], fillvalue="-")
    ]
