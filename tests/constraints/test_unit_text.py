import numpy as np
import pytest

from gpkit.constraints.units.system import Units, read_units


def create_units(text, target_text="", name="x"):
    texts = read_units({name: text, "y": target_text}, [name], "y", {})
    return Units(texts, [name], "y")


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("degC", ["deg C", "deg. C", "degrees C", "degree Celsius", "° C", "°C", "ºC", "℃"]),
        ("degF", ["deg F", "Deg F", "°F", "℉"]),
        ("K", ["deg K", "°K"]),
        ("J/mol/K", ["J/mol K", "J/mol·K", "J per mol K", "J/(mol K)", "J mol-1 K-1"]),
        ("W/m**2/K", ["W/m2 K", "W/m^2 K", "W/m² K", "W / m**2 K"]),
        ("J/g/delta_degC", ["J/g deg C", "J/g °C"]),
        ("kg*m/s**2", ["kg m/s^2", "N"]),
        ("", ["pH", "dBm", "dB", "dBA", "dBµV", "pKa"]),
        ("mV", ["mV/pH"]),
        ("1/km", ["dB/km"]),
        ("percent", ["mol%", "wt %", "at%"]),
        ("hour", ["h", "hrs", "hours"]),
        ("kilometer", ["km", "kilometers"]),
        ("millisecond", ["ms", "msec"]),
        ("degree/second", ["deg/s", "°/s"]),
    ],
)
def test_units_are_read_as_a_scientist_means_them(expected, spellings):
    for text in spellings:
        units = create_units(text, expected)
        assert units.are_equal(units.columns[0], units.target), text


@pytest.mark.parametrize(
    "text",
    [
        "AU",
        "AU/min",
        "% RH",
        "ppt",
        "bp",
        "mb",
        "mPas",
        "PU",
        "J/mol*K",
        "ms-1",
        "ms⁻²",
        "mV/decade",
    ],
)
def test_ambiguous_units_are_refused(text):
    with pytest.raises(ValueError, match="ambiguous"):
        create_units(text)
    with pytest.raises(ValueError, match="ambiguous"):
        read_units("header", [f"x ({text})"], "y", {})
    with pytest.raises(ValueError, match="ambiguous"):
        read_units("header", ["x"], "y", {"x": text})


@pytest.mark.parametrize(
    "text",
    [
        "astronomical_unit",
        "picohenry",
        "mH",
        "µM",
        "kPa",
        "hPa",
        "cm",
        "dL",
        "mmHg",
        "keV",
        "kcal",
        "mAh",
        "Pa*s",
        "min",
        "ft",
        "cd",
        "mS",
        "Myr",
    ],
)
def test_unambiguous_units_keep_their_dimension(text):
    units = create_units(text)
    assert units.has_dimension(units.columns[0])


def test_a_temperature_in_c_is_not_a_charge():
    with pytest.raises(ValueError, match="'degC' or 'coulomb'"):
        create_units("C", name="Temp")
    units = create_units("C", "A*s", name="q")
    assert units.are_equal(units.columns[0], units.target)


def test_the_units_of_a_saved_model_are_not_refused():
    assert np.any(Units({"x": "au"}, ["x"], "y").dimensions)
