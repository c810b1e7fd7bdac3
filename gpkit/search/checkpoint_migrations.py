"""Convert the stored state of a search from earlier layouts to the current one."""

from typing import Any

State = dict[str, Any]

STATE_VERSION = 3

# Version 1 refers to the local proposers by their index here.
_VERSION_1_PROPOSERS = (
    "insertion",
    "relaxed insertion",
    "replacement",
    "relaxation",
    "wrappers",
    "sinusoids",
)
_ENGINE_KEYS = {
    "work": "evaluations",
    "records": "best_losses",
    "idle": "stagnant_epochs",
    "sent": "sent_losses",
}
_ISLAND_KEYS = {
    "work": "ticks",
    "favoured": "favoured_columns",
    "inbox": "immigrants",
    "reported": "emigrated_losses",
    "seen": "shape_hashes",
}
_SOLVER_KEYS = {
    "scout": "subsolver",
    "unbilled": "pending_work",
    "has_dictionary": "has_library",
    "inbox": "immigrants",
    "by_size": "best_by_size",
}
_SCHEDULE_KEYS = {
    "credit": "granted_work",
    "spent": "used_work",
    "direct_turn": "generator_turn",
    "polishes": "polish_count",
    "next_review": "next_review_at",
    "band_times": "work_by_band",
    "move_times": "work_by_proposer",
    "direct_time": "generator_work",
    "variables": "columns",
    "favoured": "favoured_columns",
}


def migrate_state(state: State) -> State:
    """Return a state of an unknown layout as it is."""
    match state.get("terms"):
        case [1, functions, _, _, *settings]:
            state = _rename_keys(state, _ENGINE_KEYS) | {
                "version": 2,
                "next_migration": state["work"][1],
                "split": [1, 1],
                "annealer": None,
                "settings": [functions, *settings, None][:7],  # the digest was optional
                "solver": _migrate_solver(state["solver"]),
                "islands": [_rename_keys(island, _ISLAND_KEYS) for island in state["islands"]],
            }
    if state.get("version") == 2:
        exploration = (annealer := state["annealer"]) and {
            "annealer": annealer,
            "scanner": None,
            "snapshot": [annealer["solver_trees"], annealer["columns"]],
        }
        state = state | {"version": 3, "split": [*state["split"], 0], "exploration": exploration}
    return state


def _rename_keys(state: State, new_names: dict[str, str]) -> State:
    return {new_names.get(key, key): value for key, value in state.items()}


def _migrate_solver(old: State) -> State:
    schedule = _rename_keys(old["schedule"], _SCHEDULE_KEYS)
    schedule["work_by_proposer"] = dict(
        zip(_VERSION_1_PROPOSERS, schedule["work_by_proposer"], strict=True)
    )
    schedule |= {"enumeration_work": 0, "may_enumerate": False, "is_enumerated": False}
    schedule |= {"evaluations": 0, "evidence_rose_at": 0, "reference_score": 0}
    entries = [
        [
            candidate,
            [name for k, name in enumerate(_VERSION_1_PROPOSERS) if bits >> k & 1],
            is_polished,
        ]
        for candidate, bits, is_polished in old["entries"]
    ]
    subsolver = _migrate_solver(old["scout"]) if "scout" in old else None
    return _rename_keys(old, _SOLVER_KEYS) | {
        "schedule": schedule,
        "entries": entries,
        "subsolver": subsolver,
        "has_stale_scores": True,
    }
