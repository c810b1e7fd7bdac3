"""A table is one block of rows of one shape."""

import io

import pytest

from gpkit import read_table
from gpkit.files.problems import make_problem
from gpkit.files.tables import TableError

SAMPLES = "name,x,y / " + " / ".join(f"s{i},{i},{2 * i}" for i in range(1, 9))
KINETICS = "Plate 1 /  / t,T,A1,A2 / 0,25,0.1,0.2 / 60,25,0.2,0.3 / 120,26,0.3,0.5 /  / "
LVM_PREAMBLE = (
    "LabVIEW Measurement, / Writer_Version,2 / Separator,Tab / Operator,ann / Date,2024/01/15 / "
    "Time,10:30:00.5 / ***End_of_Header***, / , / Channels,2,, / Samples,3,3, / "
    "Date,2024/01/15,2024/01/15, / Time,10:30:00.5,10:30:00.5, / X_Dimension,Time,Time, / "
    "X0,0.0E+0,0.0E+0, / Delta_X,0.1,0.1, / ***End_of_Header***,,, / X_Value,U,I,Comment / "
)


def read_lines(text, **options):
    return read_table(io.StringIO(text.replace(" / ", "\n") + "\n"), **options)


@pytest.mark.parametrize("row", ["blank,ND,ND", "blank,n.d.,<LOD", "blank,low,low", "blank,-,-"])
@pytest.mark.parametrize("options", [{}, {"header_line": 1}])
def test_first_row_without_numbers_is_not_the_header(row, options):
    table = read_lines(f"sample,conc,signal / {row} / s1,1,2 / s2,2,4", **options)
    assert list(table) == ["sample", "conc", "signal"]
    assert (table.index.tolist(), table.attrs["units"]) == ([2, 3, 4], {})


@pytest.mark.parametrize(
    "footer",
    [
        "Mean,4.5,9 / SD,2.4,4.9 / N,8,8 / Total 2024,36,72",
        "Total 2024,36,72",
        "N,8,8",
        " / Mean (n=8),4.5,9 / Std. error,0.87,1.7",
        " / Results / Well,V / A1,3 / A2,4",
        ",, / Results,, / Well,V, / A1,3, / A2,4,",
    ],
)
def test_rows_below_the_table_are_skipped_with_a_note(footer):
    table = read_lines(f"{SAMPLES} / {footer}")
    assert table["x"].tolist() == list(range(1, 9))
    assert "below the data" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    "footer", ["Yhteensä,36,72", ",36,72", "Mean,4.5,9 / Slope,1,2", "Total phosphorus,3,7"]
)
def test_possible_summary_needs_last_line(footer):
    with pytest.raises(TableError, match=r"Line 10 .*--last-line 9"):
        read_lines(f"{SAMPLES} / {footer}")
    assert len(read_lines(f"{SAMPLES} / {footer}", last_line=9)) == 8
    assert len(read_lines(f"{SAMPLES} / {footer}", last_line=10)) == 9


def test_subtotals_are_skipped_but_categories_and_elements_are_data():
    grouped = "g,x,y / a,1,2 / a,2,5 / Subtotal,3,7 / b,3,4 / b,5,6 / Subtotal,8,10 / Total,11,17"
    assert read_lines(grouped)["x"].tolist() == [1, 2, 3, 5]
    assert len(read_lines("g,x,y / low,1,2 / average,2,5 / low,3,4 / average,5,6")) == 4
    assert len(read_lines(f"{SAMPLES} / N,14,7")) == 9


@pytest.mark.parametrize(
    "block",
    [
        "Results / Well,Max V / A1,0.5 / A2,0.6",
        "Results / 1,0.5 / 2,0.6",
        "Results,,, / ,1,2, / A,0.5,0.6,",
        "1,0.5 / 2,0.6",
        "Results" + " / 1,0.5,0.6" * 40,
    ],
)
def test_narrower_block_is_not_appended(block):
    table = read_lines(KINETICS + block)
    assert table["t"].tolist() == [0, 60, 120]
    assert "below the data, on lines 8-" in table.attrs["notes"][1]


@pytest.mark.parametrize(
    "text, message",
    [
        ("x,y / 3,900 / 4,1,200 / 5,1,500", "Line 3 has 3 fields"),
        ("x,y / 1,1,200 / 2,1,500 / 3,1,800", "Line 2 has 3 fields"),
        ("n,x,y / a,3,900 / b,4,1,200 / c,5,1,500", "Line 3 has 4 fields"),
        ("n,y / Smith, J,5 / Lee,6 / Wu,7", "Line 2 has 3 fields"),
        ("x,y, / 3,900, / 4,1,200 / 5,1,500", "Line 3 .*--target"),
        ("n,x,y / blank,low,dry / a,1,2 / b,2,4", "--header-line 1 or --header-line 2"),
        (KINETICS + "t,T,B1,B2 / 0,25,0.1,0.2", "Line 8 starts a second table.*--last-line 6"),
        (KINETICS + "Well,V,R" + " / A1,0.5,0.6" * 40, "--header-line 3 or --header-line 8"),
    ],
)
def test_rows_of_two_shapes_are_refused(text, message):
    with pytest.raises(TableError, match=message):
        make_problem(read_lines(text))


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("ending", ["", ",", ",ok"])
def test_labview_table_is_under_the_last_header(delimiter, ending):
    text = f"{LVM_PREAMBLE},1.5,2.5{ending} / ,1.6,2.7{ending} / ,1.7,2.9{ending}"
    problem = make_problem(read_lines(text.replace(",", delimiter)))
    assert problem.X.to_dict("list") == {"U": [1.5, 1.6, 1.7]}
    assert (problem.target, problem.y.tolist()) == ("I", [2.5, 2.7, 2.9])


@pytest.mark.parametrize("names", [",Unnamed: 0", "Unnamed: 0.1,Unnamed: 0", ",...1"])
def test_saved_indexes_are_not_inputs(names):
    problem = make_problem(read_lines(f"{names},x,y / 0,7,1.5,2 / 1,3,2.5,3 / 2,4,3,5"))
    assert list(problem.X) == ["x"]


def test_sparse_labels_between_blank_lines_are_data():
    assert len(read_lines("n,y / ,1 /  / zinc,2 /  / ,3 /  / ,4 /  / iron,5")) == 5


def test_default_target_does_not_pass_over_unread_numbers():
    with pytest.raises(TableError, match="'m', holds text"):
        make_problem(read_lines("x,y,m / 1,2,3kg / 2,3,4kg"))
