"""The integrator against SciPy and finite differences."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from gpkit.dynamics.equations import parse_system
from gpkit.dynamics.flow import SCHEMES, Integrator
from gpkit.dynamics.mesh import create_mesh
from gpkit.dynamics.shooting import TrajectoryEvaluator, create_initial_noise


@pytest.fixture(scope="module")
def mesh():
    t = np.cumsum(np.random.default_rng(0).uniform(0.08, 0.11, 20))
    return create_mesh(np.ones((20, 2)), t, np.arange(20) // 12, t[:, None] ** 2)[0]


@pytest.mark.parametrize(("scheme_index", "tolerance"), [(0, 1e-4), (1, 1e-6), (3, 1e-8)])
def test_flow_matches_scipy_and_its_differences(mesh, scheme_index, tolerance):
    system = parse_system(["y", "u - a*sin(x) - b*x*y*a"], ["x", "y", "u"], 1).system
    parameters, states = np.array([1.7, 0.4]), np.random.default_rng(1).normal(size=(20, 2))
    flow = Integrator(mesh).compute_flow(
        system.with_parameters(parameters), states, SCHEMES[scheme_index]
    )

    def integrate(node, values):
        a, b = values[2:]

        def compute_rates(t, s):
            return [s[1], t**2 - a * np.sin(s[0]) - b * s[0] * s[1] * a]

        span = mesh.times[node - 1 : node + 1]
        return solve_ivp(compute_rates, span, values[:2], "DOP853", rtol=1e-13, atol=1e-14).y[:, -1]

    for node in (1, 11, 13, 19):
        values = np.append(states[node - 1], parameters)
        steps = 1e-5 * np.eye(4)
        slopes = [(integrate(node, values + h) - integrate(node, values - h)) / 2e-5 for h in steps]
        expected = np.array([*slopes[:2], integrate(node, values) - states[node], *slopes[2:]]).T
        actual = np.hstack([flow.transitions[node], flow.forcing[node]])
        assert actual == pytest.approx(expected, abs=tolerance)
    assert not flow.transitions[[0, 12]].any()
    assert not flow.forcing[[0, 12]].any()


@np.errstate(all="ignore")
def test_stiff_and_diverging_systems_cost_no_more_than_the_iteration_limit(mesh):
    states = np.ones((20, 2))
    noise, work = create_initial_noise(mesh, states, states), []
    for rate in (-1.0, -1e9, 1e300):
        system = parse_system(["k*x**3", "x"], ["x", "y", "u"], 1).system
        evaluator = TrajectoryEvaluator(mesh)
        evaluator.fit(system.with_parameters(np.array([rate])), states, noise, 0, 1)
        work.append(evaluator.work)
    assert max(work[1:]) <= work[0]
