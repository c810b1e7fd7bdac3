"""`gpkit models`: list the standard models, or describe one."""

from itertools import groupby

from gpkit.cli.terminal import format_table, say
from gpkit.fitting.standard_models import STANDARD_MODELS
lazy from gpkit.cli.json_summary import print_json
lazy from gpkit.files.messages import no_such


def print_standard_models(name: str | None, as_json: bool) -> None:
    if name is not None and name not in STANDARD_MODELS:
        raise no_such("standard model", name, list(STANDARD_MODELS))
    models = [model for model in STANDARD_MODELS.values() if name in (None, model.name)]
    if as_json:
        keys = ("name", "category", "formula", "parameters")
        print_json({"models": [{key: getattr(model, key) for key in keys} for model in models]})
    elif name is not None:
        say(f"{name}: y = {models[0].formula}", bold=True)
        for line in format_table(list(models[0].parameters.items())):
            say(line)
    else:
        for category, members in groupby(models, lambda model: model.category):
            say(f"{category}:", bold=True)
            for line in format_table([(model.name, model.formula) for model in members]):
                say(line)
        say()
        say("gpkit models NAME explains the parameters. gpkit fit FILE --formula NAME fits them.")
