import numpy as np
import pandas as pd
import pytest

import gpkit
from gpkit import SymbolicRegressor

X = np.repeat([0, 0.1, 0.3, 0.6, 1, 2, 3, 6, 10, 30], 3)


def fit_model(y, noise=0.0, column="dose", **arguments):
    model = SymbolicRegressor(max_evaluations=20_000, random_state=0, **arguments)
    return model.fit(
        pd.DataFrame({column: X}), y + np.random.default_rng(0).normal(0, noise, len(X))
    )


def get_parameters(model):
    return dict(
        zip(model.front_.pick().name_constants(), model.expression().constants, strict=True)
    )


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_standard_model_is_named_and_has_its_usual_parameters(noise, tmp_path):
    fit_model(7.3 * X**1.7 / (2.1**1.7 + X**1.7), noise).save(tmp_path / "model.json")
    model = gpkit.load(tmp_path / "model.json")
    assert model.model_name_ == "hill"
    assert get_parameters(model) == pytest.approx({"Vmax": 7.3, "n": 1.7, "K": 2.1}, rel=0.03)
    assert np.isfinite(model.uncertainty().standard_errors).all()


def test_a_parameter_never_takes_the_name_of_a_column():
    assert set(get_parameters(fit_model(7.3 * X / (2.1 + X), 0.03, "Km"))) == {"Vmax", "Km_"}


def test_without_the_library_a_result_is_still_named():
    model = fit_model(7.3 * X / (2.1 + X), 0.03, standard_models=False)
    assert (model.model_name_, set(get_parameters(model))) == ("michaelis_menten", {"c1", "c2"})


def test_another_form_has_no_name():
    assert fit_model(1.3 * np.sqrt(X) * np.cos(0.21 * X)).model_name_ is None


def test_only_the_allowed_functions_are_used():
    model = fit_model(7.3 * np.exp(-0.4 * X), 0.03, functions=["add", "mul", "div"])
    assert "exp" not in str(model.expression())
