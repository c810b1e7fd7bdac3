"""`gpkit compare`: fit several forms to one table, and rank them."""

from typing import Any

from gpkit.cli.given_forms import (
    collect_notes,
    convert_problem_fit,
    list_table_arguments,
    read_formula_arguments,
)
from gpkit.cli.json_summary import export_summary, print_json
from gpkit.cli.paths import output_path
from gpkit.cli.reading import problem_of
from gpkit.cli.summary import print_summary
from gpkit.cli.terminal import UsageError, format_table, say
from gpkit.fitting.comparison import RankedFormula, compare_formulas
from gpkit.fitting.notes import format_probability


def compare_file(given: dict[str, Any]) -> None:
    texts = list(dict.fromkeys(given.get("formula", ())))
    if len(texts) < 2:
        raise UsageError("Give --formula for each of at least two different forms.")
    arguments, out = read_formula_arguments(given), given.get("out")
    if out is not None:
        kind = None if given["force"] else "model"
        out = output_path("--out", out, {"the input file": given["file"]}, kind)
    problem = problem_of(given)
    with collect_notes() as notes:
        ranking = compare_formulas(texts, **list_table_arguments(problem), **arguments)
    models = [convert_problem_fit(e.fit, problem, _select_notes(notes, e)) for e in ranking]
    facts = {"rows": len(problem.y)}
    if given["as_json"]:
        fits = (export_summary(model, facts, given) for model in models)
        pairs = zip(map(_export_scores, ranking), fits, strict=True)
        print_json({"formulas": [scores | {"fit": fit} for scores, fit in pairs]})
    else:
        _print_ranking(ranking, [note for note in notes if not _select_notes([note], ranking[0])])
        print_summary(models[0], facts, given)
    if out is not None:
        models[0].save(out)
        if not given["as_json"]:
            say(f"The best model is in {out}.", aside=True)


def _select_notes(notes: list[str], entry: RankedFormula) -> list[str]:
    prefix = f"{entry.label}: "
    return [note.removeprefix(prefix) for note in notes if note.startswith(prefix)]


def _export_scores(entry: RankedFormula) -> dict[str, Any]:
    scores = {key: getattr(entry, key) for key in ("formula", "probability", "aicc", "bic")}
    return scores | {"parameter_count": entry.fit.details.parameter_count}


def _print_ranking(ranking: list[RankedFormula], notes: list[str]) -> None:
    rows = [
        [
            format_probability(entry.probability),
            f"{entry.aicc:.2f}",
            f"{entry.bic:.2f}",
            str(entry.fit.details.parameter_count),
            entry.formula,
        ]
        for entry in ranking
    ]
    table = format_table([["probability", "AICc", "BIC", "parameters", "formula"], *rows])
    say("The forms, best first. Their probabilities are Akaike weights among these forms alone.")
    for line in (*table, *(f"- {note}" for note in notes), ""):
        say(line)
