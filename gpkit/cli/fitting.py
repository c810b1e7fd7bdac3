"""`gpkit fit`: check the outputs, fit, and deliver the result whatever else fails."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gpkit.cli.inference import check_inference_options, compute_answers
from gpkit.cli.methods import create_ode_estimator, estimator_of
from gpkit.cli.paths import output_path, same_file
from gpkit.cli.progress import Watch
from gpkit.cli.reading import problem_of
from gpkit.cli.results import print_results
from gpkit.cli.saved import with_member
from gpkit.cli.terminal import INTERRUPTED, UsageError, complain, flag, say
from gpkit.estimators.targets import singles_of
from gpkit.evolve.interrupts import WorkerCrashError
from gpkit.files.messages import counted, name_lines
from gpkit.files.problems import Problem
from gpkit.files.time_series import TimeSeries
lazy from gpkit.cli.given_forms import fit_given_form, read_formula_arguments
lazy from gpkit.cli.ode import read_time_series
lazy from gpkit.report.figure import write_figure
lazy from gpkit.report.page import write_report

_FIGURE_SUFFIXES = (".pdf", ".svg", ".png")


def fit_file(given: dict[str, Any], arguments: list[str]) -> int:
    if given.get("resume") == "" and "checkpoint" not in given:
        raise UsageError("--resume needs a file, or a --checkpoint to carry on from.")
    is_ode = given.get("method", "ode" if "time" in given else None) == "ode"
    model: Any = create_ode_estimator(given) if is_ode else None
    form = read_formula_arguments(given) if "formula" in given else None
    check_inference_options(given)
    given = _with_outputs(given)
    if not is_ode and form is None:
        model = estimator_of(given)
    problem = read_time_series(given) if is_ode else problem_of(given)
    failures: list[object] = []
    fit = None
    with Watch(is_shown=not given["as_json"]) as watch:
        if isinstance(problem, TimeSeries):
            with _name_options(model):
                model.fit(problem.X, problem.times, progress=watch, **problem.run_arguments)
        elif form is not None:
            fit, model = fit_given_form(given["formula"], problem, form)
        else:
            failures += _search(model, problem, watch)
        watch.has_result = True
        watch.clear()
        _deliver(model, fit, problem, given, arguments, failures)
    for failure in failures:
        complain(failure)
    was_interrupted = any(
        getattr(m, "stop_reason_", "") == "interrupted" for m in singles_of(model)
    )
    return 1 if failures else INTERRUPTED if was_interrupted else 0


def _with_outputs(given: dict[str, Any]) -> dict[str, Any]:
    given, kept = dict(given), {"the input file": given["file"]}
    if "resume" in given:
        given["resume"] = given["resume"] or given["checkpoint"]
        if not os.path.exists(os.path.expanduser(given["resume"])):
            raise ValueError(f"There is no checkpoint {given['resume']!r} to resume.")
    if "checkpoint" in given:
        path = given["checkpoint"] = output_path("--checkpoint", given["checkpoint"], kept)
        resumed = "resume" in given and same_file(path, os.path.expanduser(given["resume"]))
        if os.path.isfile(path) and os.path.getsize(path) and not resumed:
            raise UsageError(
                f"{path!r} exists. Carry on with --resume, or give a new --checkpoint."
            )
    elif "resume" in given and "formula" not in given and given.get("method") != "classic":
        given["checkpoint"] = output_path("--resume", given["resume"], kept)
    if "out" in given:
        checkpoint = given.get("checkpoint")
        is_own = checkpoint and same_file(os.path.expanduser(given["out"]), checkpoint)
        kind = "resumable model" if checkpoint else "model"
        given["out"] = output_path(
            "--out", given["out"], kept, None if given["force"] or is_own else kind
        )
    if not given.get("plot", ".pdf").lower().endswith(_FIGURE_SUFFIXES):
        raise UsageError(f"--plot needs a name that ends in one of {', '.join(_FIGURE_SUFFIXES)}.")
    kept |= {f"the {name} file": given.get(name) for name in ("checkpoint", "resume")}
    kept["the model"] = given.get("out")
    for name in filter(given.__contains__, ("report", "plot")):
        given[name] = output_path(flag(name), given[name], kept, None if given["force"] else name)
        kept[f"the {name}"] = given[name]
    return given


@contextmanager
def _name_options(model: Any) -> Iterator[None]:
    """A message about a setting starts with the parameter's name, which here is an option."""
    try:
        yield
    except ValueError as error:
        name, _, rest = str(error).partition(" ")
        if name in model.get_params() and rest.startswith(("must", "can", "names")):
            raise UsageError(f"{flag(name)} {rest}") from None
        message = str(error).replace("Omit group_column", "Omit --group")
        error.args = (message.replace("Set use_time=True", "Give --use-time"),)
        raise


def _search(model: Any, problem: Problem, watch: Watch) -> list[object]:
    """Fit the estimator, and return what went wrong without costing the result."""
    knows_errors = hasattr(model, "predict_interval")
    noise = problem.noise_arguments if knows_errors else {"sample_weight": problem.weights}
    before = _fronts(model)
    failures: list[object] = []
    if before and list(problem.X.columns) != list(before[0].pick().expression.names):
        raise ValueError("This search was started on other data, with other columns.")
    if problem.labels is not None:
        model.set_params(group_column=problem.labels.name)
    elif getattr(model, "group_column", None) is not None:
        raise UsageError(f"This search was started with --group {model.group_column!r}.")
    try:
        with _name_options(model):
            model.fit(problem.labelled_inputs, problem.y, progress=watch, **noise)
    except OSError as error:
        has_no_result = [*map(id, _fronts(model))] == [*map(id, before)]
        if isinstance(error, ConnectionError) or has_no_result:
            raise
        is_crash = isinstance(error, WorkerCrashError)
        cause = " early" if is_crash else ", as its checkpoint could not be saved"
        failures.append(f"The search ended{cause}: {error}")
    for single in singles_of(model):
        _name_outliers_by_line(single, problem)
    return failures


def _fronts(model: Any) -> list[Any]:
    return [single.front_ for single in singles_of(model) if hasattr(single, "front_")]


def _name_outliers_by_line(model: Any, problem: Problem) -> None:
    if len(outliers := getattr(model, "outliers_", ())):
        where = name_lines(problem.lines[outliers], problem.y.index.name)
        count = counted(len(outliers), "gross outlier")
        by_line = f"Left {count} out of the fit and its scores: {where}."
        model.notes_ = [by_line if n.startswith("Gross outliers") else n for n in model.notes_]


def _deliver(
    model: Any,
    fit: Any,
    problem: Problem | TimeSeries,
    given: dict[str, Any],
    arguments: list[str],
    failures: list[object],
) -> None:
    """Do every step, even if an earlier one fails, and add to the `failures`.

    `fit` is the result of `fit_formula`, if `model` was made from one.
    """

    def attempt(failure: str, step: Callable[[], object]) -> bool:
        try:
            step()
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        except Exception as error:
            failures.append(f"{failure}: {getattr(error, 'strerror', None) or error}")
            return False
        return True

    attempt("Kept the chosen formula", lambda: with_member(model, given.get("index")))
    out = given.get("out")
    is_saved = out and attempt(f"Cannot save {out!r}", lambda: model.save(out))
    results = [(single, _collect_facts(single, problem)) for single in singles_of(model)]
    facts = results[0][1]
    attempt("Cannot compute an interval", lambda: facts.update(compute_answers(model, given, fit)))
    attempt("Cannot print the result", lambda: print_results(results, given))
    written = [f"The model is in {out}."] if is_saved else []
    notes, command = (
        [*getattr(model, "notes_", []), *problem.notes],
        shlex.join(["gpkit", *arguments]),
    )
    data = _select_plot_data(problem)
    writers = {
        "report": lambda: write_report(
            given["report"], model, **data, notes=notes, command=command
        ),
        "plot": lambda: write_figure(given["plot"], model, **data),
    }
    for name in filter(given.__contains__, writers):
        if attempt(f"Cannot write {given[name]!r}", writers[name]):
            written.append(f"The {name} is in {given[name]}.")
    if failures and not is_saved:
        with suppress(OSError, ValueError):
            rescue = os.path.join(tempfile.mkdtemp(prefix="gpkit-"), "model.json")
            model.save(rescue)
            failures[-1] = f"{str(failures[-1]).rstrip('.')}. The model is safe in {rescue}"
    if written and not given["as_json"]:
        say(" ".join(written), aside=True)


def _collect_facts(model: Any, problem: Problem | TimeSeries) -> dict[str, Any]:
    if isinstance(problem, TimeSeries):
        return {"rows": len(problem.X)}
    lines = problem.lines[getattr(model, "outliers_", [])].tolist()
    return {"rows": len(problem.y), "outlier_lines": lines}


def _select_plot_data(problem: Problem | TimeSeries) -> dict[str, Any]:
    """The arguments that the report and the figure share."""
    if isinstance(problem, TimeSeries):
        return {"X": problem.X, "y": problem.times, **problem.run_arguments}
    y, weights = problem.compute_proportions()
    noise = problem.noise_arguments
    if noise.pop("trials", None) is not None:
        noise["sample_weight"] = weights
    return {"X": problem.labelled_inputs, "y": y, "target": problem.target, **noise}
