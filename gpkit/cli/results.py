"""Print the results of `gpkit fit` and `gpkit show`, for people or as JSON."""

from typing import Any

from gpkit.cli.inference import check_inference_options, compute_answers
from gpkit.cli.json_summary import export_summary, print_json
from gpkit.cli.saved import open_models, select_only_model
from gpkit.cli.summary import print_summary
from gpkit.cli.terminal import flag, say


def show_model(options: dict[str, Any]) -> None:
    check_inference_options(options)
    models = open_models(options)
    for name in filter(options.__contains__, ("quantity", "inverse")):
        select_only_model(models, flag(name))
    print_results([(model, compute_answers(model, options)) for model in models], options)


def print_results(results: list[tuple[Any, dict[str, Any]]], options: dict[str, Any]) -> None:
    """`results` has a model for each target, with the facts that only the run itself knows."""
    if options["as_json"]:
        objects = [export_summary(model, facts, options) for model, facts in results]
        print_json(objects[0] if len(objects) == 1 else {"targets": objects})
        return
    for index, (model, facts) in enumerate(results):
        if index:
            say()
        print_summary(model, facts, options)
