"""Build a model from its name and options."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpkit.evolve.stopping import whole_number
from gpkit.ga.models.adaptive import Adaptive
from gpkit.ga.models.auto import MAX_AUTO_LENGTH, Auto
from gpkit.ga.models.chc import CHC
from gpkit.ga.models.cmaes import CMAES
from gpkit.ga.models.differential import DifferentialEvolution
from gpkit.ga.models.generational import Canonical, Simple
from gpkit.ga.models.genitor import Genitor
from gpkit.ga.models.islands import Islands
from gpkit.ga.models.nsga2 import NSGA2
from gpkit.ga.models.population import Model, Population, Setting
from gpkit.ga.spaces import Reals
from gpkit.ga.suitability import NUMBERS

_MODEL_CLASSES: dict[str, Callable[..., Any]] = {
    "adaptive": Adaptive,
    "canonical": Canonical,
    "chc": CHC,
    "genitor": Genitor,
    "simple": Simple,
    "differential": DifferentialEvolution,
    "cmaes": CMAES,
    "auto": Auto,
    "nsga2": NSGA2,
}
# For one objective: models that suit every space, and models that need numbers.
MODELS = ("adaptive", "canonical", "chc", "genitor", "simple", "hybrid", "island")
NUMERIC_MODELS = ("auto", "cmaes", "differential")
_ISLAND_MODELS = ("adaptive", "canonical", "chc", "genitor", "simple", "differential")


def choose_model(setting: Setting, is_plain: bool) -> str:
    """Name the default model. `is_plain` says that there is no model option and no repair."""
    if setting.objectives.count > 1:
        return "nsga2"
    if not (is_plain and isinstance(setting.space, Reals)) or setting.is_dynamic:
        return "adaptive"
    if setting.objectives.is_constrained:
        return "differential"
    return "auto" if setting.space.length <= MAX_AUTO_LENGTH else "adaptive"


def build_model(name: str, setting: Setting, options: Mapping[str, Any]) -> Model:
    if name == "hybrid":
        raise ValueError(
            "the local method of 'hybrid' calls the fitness itself, "
            "so it runs only as the model of minimize or maximize"
        )
    if name not in (names := (*MODELS, *NUMERIC_MODELS, "nsga2")):
        raise ValueError(f"model must be one of {', '.join(names)}; not {name!r}")
    if (name == "nsga2") != (setting.objectives.count > 1):
        raise ValueError(
            f"model {name!r} does not take n_objectives={setting.objectives.count}: "
            "'nsga2' is for several objectives, and every other model for one"
        )
    return (
        _islands(setting, **options) if name == "island" else _create_model(name, setting, options)
    )


def _create_model(name: str, setting: Setting, options: Mapping[str, Any]) -> Any:
    if name in NUMERIC_MODELS and not isinstance(setting.space, NUMBERS):
        raise ValueError(
            f"model {name!r} does not suit {type(setting.space).__name__}; "
            f"it is for {', '.join(kind.__name__ for kind in NUMBERS)}"
        )
    for option in options:
        if option not in _options(name):
            others = [other for other in _MODEL_CLASSES if option in _options(other)]
            raise TypeError(
                f"model {name!r} has no option {option!r}; "
                f"it takes {', '.join(_options(name)) or 'none'}"
                + (f". Models that take it: {', '.join(others)}" if others else "")
            )
    return _MODEL_CLASSES[name](setting, **options)


def _options(name: str) -> list[str]:
    return list(inspect.signature(_MODEL_CLASSES[name]).parameters)[1:]


def _islands(
    setting: Setting,
    islands: int | Sequence[str | Mapping[str, Any]] = 4,
    migrate_every: int = 20,
    migrants: int = 1,
    topology: str = "ring",
    **shared: Any,
) -> Islands:
    if isinstance(islands, str) or not isinstance(islands, Sequence):
        islands = ["simple"] * whole_number("islands", islands)
    count = whole_number("the number of islands", len(islands))
    populations: list[Population] = []
    for index, (given, rng) in enumerate(zip(islands, setting.rng.spawn(count), strict=True)):
        options = {**shared, **({"model": given} if isinstance(given, str) else given)}
        own = replace(
            setting, rng=rng, budget=setting.budget // count, initial=setting.initial[index::count]
        )
        if (name := options.pop("model", "simple")) not in _ISLAND_MODELS:
            raise ValueError(
                f"an island's model must be one of {', '.join(_ISLAND_MODELS)}; not {name!r}"
            )
        populations.append(_create_model(name, own, options))
    return Islands(populations, setting.rng, migrate_every, migrants, topology)
