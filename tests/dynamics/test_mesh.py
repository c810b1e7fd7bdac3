"""Rows become nodes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpkit.dynamics.mesh import create_mesh, interpolate_driver, sample_mesh


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-9, 40)), max_size=30))
def test_each_row_maps_to_a_node_of_its_run_and_time(rows):
    runs, t = np.array([(0, 0), (0, 1), *rows]).T
    X = np.random.default_rng(0).normal(size=(len(t), 1))
    mesh, nodes = create_mesh(X, 1.0 * t, runs, np.empty((len(t), 0)))
    assert (mesh.times[nodes] == t).all()
    assert (mesh.runs[nodes] == runs).all()
    assert (mesh.steps[~mesh.is_start] > 0).all()
    assert mesh.counts.sum() == len(t)
    squares = mesh.scatter.sum() + np.nansum(mesh.counts * mesh.values**2)
    assert squares == pytest.approx((X**2).sum())


def test_smooth_inputs_are_splined_and_steps_do_not_overshoot():
    t, dense = np.linspace(0, 6, 40), np.linspace(0, 6, 500)
    assert interpolate_driver(t, np.sin(t))(dense) == pytest.approx(np.sin(dense), abs=1e-4)
    step = interpolate_driver(t, 1.0 * (t > 3))(dense)
    assert (step.min(), step.max()) == (0, 1)


@pytest.mark.parametrize(("frequency", "run_count"), [(1e-3, 1), (1.0, 8)])
def test_samples_are_thinned_only_as_far_as_the_dynamics_allow(frequency, run_count):
    t = np.arange(4000.0)
    mesh, _ = create_mesh(np.sin(frequency * t)[:, None], t, np.zeros(4000, int), t[:, None][:, :0])
    sample = sample_mesh(mesh, 400)
    assert len(sample) == 400
    assert sample.is_start.sum() == run_count
    assert sample.typical_step * frequency <= 1
