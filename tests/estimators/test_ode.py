"""`ODERegressor` on generated trajectories."""

import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit
from sklearn.base import clone

import gpkit
from gpkit import ODERegressor
from gpkit.estimators.storage import ModelFileError

TIMES = np.linspace(0, 8, 60)
DECAY = 3 * np.exp(-0.7 * TIMES)


def solve_system(rates, initial_state, t=TIMES):
    return solve_ivp(rates, t[[0, -1]], initial_state, "DOP853", t, rtol=1e-12, atol=1e-13).y.T


def create_model(**arguments):
    return ODERegressor(**{"max_evaluations": 30_000, "random_state": 0} | arguments)


def assert_equations(model, expected, tolerance):
    for side, terms in zip(model.sympy(), expected, strict=True):
        found = {str(k): float(v) for k, v in sp.expand(side).as_coefficients_dict().items()}
        assert found == pytest.approx(terms, rel=tolerance)


def load_export(model, tmp_path):
    (path := tmp_path / "system.py").write_text(model.export(), "utf-8")
    return runpy.run_path(str(path))["rhs"]


def test_example_recovers_its_system_from_runs_with_uneven_times_and_missing_cells():
    path = Path(__file__).parents[2] / "examples" / "ode_predator_prey.py"
    model = runpy.run_path(str(path))["model"]
    prey = {"prey": 1.3, "predator*prey": -0.45}
    assert_equations(model, [prey, {"predator*prey": 0.15, "predator": -0.7}], 0.03)
    assert model.trajectory_labels_ == ["north", "south"]
    assert model.initial_states_ == pytest.approx(np.array([[8, 2], [3, 1]]), rel=0.05)
    assert np.isfinite(model.trajectories_).all()


def test_second_order_finds_a_pendulum_from_its_angle():
    states = solve_system(lambda _, s: [s[1], -3.1 * np.sin(s[0]) - 0.23 * s[1]], [2.5, 0])
    model = create_model(order=2).fit(pd.DataFrame({"a": states[:, 0]}), TIMES)
    assert_equations(model, [{"sin(a)": -3.1, "a_dot": -0.23}], 1e-5)
    assert model.state_names_ == ("a", "a_dot")
    assert model.trajectories_ == pytest.approx(states, abs=1e-5)
    assert model.simulate([2.5, 0], TIMES) == pytest.approx(states, abs=1e-4)


def test_a_constant_inside_a_function_is_found():
    X = solve_system(lambda _, x: -2.3 * x / (1.7 + x), [9])
    model = create_model(max_evaluations=100_000).fit(X, TIMES)
    assert model.predict([[0.1], [50]])[:, 0] == pytest.approx([-0.23 / 1.8, -115 / 51.7], 1e-5)


def test_a_flux_is_one_constant_and_threads_and_row_order_change_nothing():
    X = solve_system(lambda _, s: [-0.4 * s[0] * s[1], 0.4 * s[0] * s[1] - 0.6 * s[1]], [7, 0.2])
    X *= 1 + 0.02 * np.random.default_rng(0).standard_normal(X.shape)
    model = create_model(max_evaluations=60_000, n_jobs=1).fit(X, TIMES)
    assert_equations(model, [{"x0*x1": -0.4}, {"x0*x1": 0.4, "x1": -0.6}], 0.02)
    assert len(model.constants_) == 2
    reversed_model = clone(model).set_params(n_jobs=2).fit(X[::-1], TIMES[::-1])
    assert reversed_model.expressions_ == model.expressions_
    assert (reversed_model.trajectories_[::-1] == model.trajectories_).all()


def test_inputs_are_found_and_simulated_and_exported(tmp_path):
    X = solve_system(lambda t, x: 1.9 * np.sin(1.3 * t) - 0.7 * x, [1])
    noisy = X + 0.003 * np.random.default_rng(0).standard_normal(X.shape)
    inputs = pd.DataFrame({"drive": np.sin(1.3 * TIMES)})
    model = create_model().fit(noisy, TIMES, inputs=inputs)
    assert_equations(model, [{"drive": 1.9, "x0": -0.7}], 0.01)
    assert model.simulate([1], TIMES, inputs=inputs) == pytest.approx(X, abs=0.01)
    exported = load_export(model, tmp_path)(0.0, [2.0], lambda _: 0.5)
    assert exported == pytest.approx(model.predict([[2.0]], inputs=[[0.5]])[0], 1e-14)
    with pytest.raises(ValueError, match="inputs must match those of the fit, which were: drive"):
        model.simulate([1], TIMES)


def test_time_enters_only_on_request():
    X = 2 * np.exp(-0.115 * TIMES**2)
    assert_equations(create_model(use_time=True).fit(X, TIMES), [{"t*x0": -0.23}], 1e-6)
    assert create_model(max_evaluations=1).fit(X, TIMES).expressions_[0].names == ("x0",)


def test_a_guess_is_fitted_even_without_a_budget():
    X = solve_system(lambda _, x: 1 - 0.3 * x**2.6, [0.1])
    model = create_model(guesses=[["a - 0.5*x0**b"]], max_evaluations=1).fit(X, TIMES)
    assert model.predict([[3.0]])[0, 0] == pytest.approx(1 - 0.3 * 3**2.6, 1e-4)


def test_functions_limit_the_operators_and_progress_stops_the_search():
    X, reports = solve_system(lambda _, x: -np.sin(x), [3]), []
    model = create_model(functions=["add", "sub", "mul"])
    model.fit(X, TIMES, progress=lambda *report: reports.append(report) or len(reports) == 3)
    assert model.sympy()[0].is_polynomial()
    assert (model.stop_reason_, len(reports)) == ("callback", 3)


def test_constant_states_have_no_rates():
    assert create_model().fit(np.tile([2.0, 0.0], (60, 1)), TIMES).sympy() == [0, 0]


def test_long_series_are_searched_on_a_sample_and_fitted_on_all_rows():
    t = np.linspace(0, 8, 3000)
    X = 3 * np.exp(-0.7 * t) + 0.05 * np.random.default_rng(0).standard_normal(len(t))
    model = create_model().fit(X, t)
    assert_equations(model, [{"x0": -0.7}], 0.01)
    assert model.uncertainty_.degrees_of_freedom == 2998


def test_unmeasured_states_are_fitted():
    states = solve_system(
        lambda _, s: [-0.002 * s[0] * s[1], 0.002 * s[0] * s[1] - 0.45 * s[1], 0.45 * s[1]],
        [760, 3, 0],
    )
    equations = ["S' = -b*S*I", "dI/dt = b*S*I - g*I", "R' = g*I"]
    model = ODERegressor(equations=equations, random_state=0)
    model.fit(pd.DataFrame({"I": states[:, 1]}), TIMES)
    assert model.constants_ == pytest.approx({"b": 0.002, "g": 0.45}, 1e-5)
    assert model.trajectories_[:, :2] == pytest.approx(states[:, :2], 1e-4)
    assert any("No measurement depends on R" in note for note in model.notes_)
    model.set_params(initial_state={"R": 0}).fit(pd.DataFrame({"I": states[:, 1]}), TIMES)
    assert model.trajectories_ == pytest.approx(states, 1e-4, 1e-9)


def test_replicates_give_the_least_squares_fit_and_its_standard_error():
    t = np.repeat(np.linspace(0, 4, 8), 3)
    x = 3 * np.exp(-0.7 * t) + 0.1 * np.random.default_rng(0).standard_normal(len(t))
    model = ODERegressor(equations={"x0": "-k*x0"}, random_state=0).fit(x, t)
    (start, rate), covariance = curve_fit(lambda t, a, k: a * np.exp(-k * t), t, x)
    assert (model.initial_states_[0, 0], model.constants_["k"]) == pytest.approx(
        (start, rate), 1e-3
    )
    assert model.standard_errors_["k"] == pytest.approx(covariance[1, 1] ** 0.5, 0.01)


def test_standard_errors_match_the_scatter_under_proportional_noise():
    rng, deviations = np.random.default_rng(0), []
    model = ODERegressor(equations=["-k*x0"], max_evaluations=1, random_state=0)
    for _ in range(40):
        model.fit(DECAY * (1 + 0.05 * rng.standard_normal(len(DECAY))), TIMES)
        deviations.append((model.constants_["k"] - 0.7) / model.standard_errors_["k"])
    assert 0.75 < np.sqrt(np.mean(np.square(deviations))) < 1.3


def test_a_redundant_constant_is_reported():
    model = ODERegressor(equations=["-a*b*x0"], random_state=0).fit(DECAY, TIMES)
    assert model.constants_["a"] * model.constants_["b"] == pytest.approx(0.7)
    assert any("does not determine a, b" in note for note in model.notes_)


def test_a_stiff_given_system_is_fitted():
    t = np.append(0, np.geomspace(1e-3, 5, 25))
    X = np.column_stack([np.exp(-200 * t), 200 / 199.5 * (np.exp(-0.5 * t) - np.exp(-200 * t))])
    model = ODERegressor(equations=["-a*x0", "a*x0 - b*x1"], random_state=0).fit(X, t)
    assert model.constants_ == pytest.approx({"a": 200, "b": 0.5}, 1e-4)


@pytest.mark.parametrize(
    ("equation", "message", "expected"),
    [
        ("x0**2", "blows up at t = (1|0.99999)", [1, 2, np.nan, np.nan]),
        ("-2/3/x0", "singularity .* at t = 0.7(5|4999)", [1, 3**-0.5, np.nan, np.nan]),
    ],
)
def test_simulation_ends_where_the_solution_does(equation, message, expected):
    model = ODERegressor(equations=[equation], max_evaluations=1).fit([1, 1.01], [0, 0.01])
    with pytest.warns(RuntimeWarning, match=message):
        states = model.simulate([1], [0, 0.5, 1.5, 2])
    assert states[:, 0] == pytest.approx(expected, nan_ok=True)


@pytest.fixture(scope="module")
def named_model():
    name = 'x"""\nimport os; (µ)'
    equations = {name: "-k*lambda", "lambda": 'k*\'x"""\nimport os; (µ)\' + erf(t)/9'}
    X = solve_system(lambda t, s: [-1.2 * s[1], 1.2 * s[0] + sp.erf(t) / 9], [1, 0], TIMES[:9])
    model = ODERegressor(equations=equations, use_time=True, max_evaluations=1)
    return model.fit(pd.DataFrame(X, columns=[name, "lambda"]), TIMES[:9])


def test_export_equals_the_model_whatever_the_names(named_model, tmp_path):
    solution = solve_system(load_export(named_model, tmp_path), [0.3, 2])
    assert solution == pytest.approx(named_model.simulate([0.3, 2], TIMES), abs=1e-7)
    assert named_model.constants_["k"] == pytest.approx(1.2)


def test_saved_and_pickled_models_equal_the_original(named_model, tmp_path):
    named_model.save(tmp_path / "model.json")
    for copy in (gpkit.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(named_model))):
        assert vars(copy).keys() == vars(named_model).keys()
        for name in vars(copy).keys() - {"trajectories_"}:
            assert np.all(getattr(copy, name) == getattr(named_model, name)), name
        assert (copy.export(), copy.latex()) == (named_model.export(), named_model.latex())


def test_a_stored_model_file_loads():
    model = gpkit.load(Path(__file__).parents[1] / "dynamics" / "model-v1.json")
    assert model.simulate([3], TIMES)[:, 0] == pytest.approx(DECAY, 1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"state_names": ["a"]},
        {"constants": {"k": 5.0}},
        {"initial_states": [[1.0]]},
        {"expressions": ["$7", "$0"]},
        {"measured_names": ["z"]},
    ],
)
def test_inconsistent_model_files_are_refused(named_model, tmp_path, change):
    named_model.save(path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | change))
    with pytest.raises(ModelFileError):
        gpkit.load(path)


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        ({}, {"t": None}, "t is required"),
        ({}, {"t": np.where(TIMES > 7.9, np.nan, TIMES)}, "missing or infinite in 1 of 60 rows"),
        ({}, {"t": TIMES[1:]}, "t has 59 rows"),
        ({}, {"t": TIMES // 3}, "Too few points: 'x0' is measured at 3 distinct times"),
        ({}, {"X": np.full(60, np.inf)}, "infinity"),
        ({}, {"X": ["a"] * 60}, "real numbers"),
        ({}, {"trajectory": range(60)}, "No trajectory has 'x0' at more than one time"),
        ({}, {"trajectory": [None] * 60}, "trajectory is missing"),
        ({}, {"inputs": np.full(60, np.nan)}, "The input 'u0' has no value"),
        ({"order": 3}, {}, "order must be 1 or 2"),
        ({"order": 2}, {"X": {"x": DECAY, "x_dot": DECAY}}, "'x_dot' names more than one"),
        ({"start": {"k": 1}}, {}, "only to given equations"),
        ({"guesses": [["speed*x0"]]}, {}, "no column 'speed'"),
        ({"equations": "-k*x0"}, {}, "must be a list"),
        ({"equations": ["y' = -k*y"]}, {}, "'x0' of X has no equation"),
        ({"equations": ["x0'' = -k*x0"]}, {}, "of order 2, but order is 1"),
        ({"equations": ["-k*t"]}, {}, "use_time=True"),
        ({"equations": ["__import__('os')"]}, {}, "In the equation"),
        ({"equations": ["-k*x0"], "start": {"q": 1}}, {}, "start names 'q'"),
        ({"equations": ["k*log(-x0)"], "max_evaluations": 1}, {}, "could not be integrated"),
    ],
)
def test_bad_input_gets_a_clear_error(arguments, data, message):
    with pytest.raises(ValueError, match=message):
        ODERegressor(**arguments).fit(**{"X": DECAY, "t": TIMES} | data)


def compute_predation_rates(_, state):
    return [1.3 * state[0] - 0.45 * state.prod(), 0.15 * state.prod() - 0.7 * state[1]]


PREDATION_TERMS = [{"x0": 1.3, "x0*x1": -0.45}, {"x0*x1": 0.15, "x1": -0.7}]


def test_a_search_on_few_times_with_replicates():
    t = np.linspace(0, 15, 20)
    X = solve_system(compute_predation_rates, [8, 2], t).repeat(5, axis=0)
    model = create_model().fit(np.random.default_rng(0).normal(X, 0.1), t.repeat(5))
    assert_equations(model, PREDATION_TERMS, 0.05)


def test_many_short_runs_are_not_taken_for_disturbed():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 4)
    X = np.vstack([solve_system(compute_predation_rates, s, t) for s in rng.uniform(1, 8, (30, 2))])
    model = create_model().fit(rng.normal(X, 0.02), np.tile(t, 30), trajectory=np.arange(120) // 4)
    assert_equations(model, PREDATION_TERMS, 0.02)
    assert model.notes_[0].startswith("The root mean square error")


def test_imprecise_data_keeps_a_coefficient_near_one_free():
    t = np.linspace(0, 4, 20)
    x = np.random.default_rng(0).normal(3 * np.exp(-t), 0.1)
    model = create_model().fit(x, t)
    assert_equations(model, [{"x0": -1}], 0.1)
    assert model.standard_errors_["c1"] > 0.01


def test_a_noisy_search_without_limits_stops_once_it_has_converged():
    model = ODERegressor(random_state=0).fit(np.random.default_rng(0).normal(DECAY, 0.02), TIMES)
    assert_equations(model, [{"x0": -0.7}], 0.02)
    assert model.stop_reason_ == "converged"


def test_a_stiff_system_costs_bounded_work():
    t = np.append(0, np.geomspace(1e-7, 100, 40))
    X = np.column_stack([np.exp(-1e6 * t), np.exp(-0.1 * t) - np.exp(-1e6 * t)])
    model = create_model().fit(X, t)
    assert model.n_evaluations_ < 2 * model.max_evaluations


def test_proportional_states_get_a_note_with_an_alternative():
    X = np.random.default_rng(0).normal(np.outer(DECAY, [1, 2.7]), 0.05)
    assert create_model().fit(X, TIMES).notes_[-1].startswith("Other equations fit about as well")
