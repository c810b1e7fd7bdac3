"""Every export is run by the real thing, and compared with `evaluate`."""

import ctypes
import math
import pickle
import shutil
import subprocess

import numpy as np
import pytest
import sympy

from gpkit.expression import Expression
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import constant, fixed, function, tree_of, variable

AWKWARD = ["E", "I", "N", "lambda", "T (K)", "rain_%", "1", "Δp", "<b>x</b>", "pi", "exp", "T_K"]
AWKWARD += [
    "double",
    "M_PI",
    "np",
    "_y",
    "*/ x\n\\",
    "'\"`",
    "µ",
    "μ",
    "",
    "$\\input{a}^~#&",
    "é°²",
]
HARD = [
    "sqrt(abs(a))",
    "min(max(a, 0.5), min(b, max(c, -1.5), 2))",
    "(a < b) + (b >= c) - (a == a) + 2.5*c",
    "-a**2 - (b - c) - 2**(-a) + (-b)**3",
    "if_else(a, sqrt(a), log(-a)) + if_else(1, b, 1/0)",
    "pdiv(a, b - b) + plog(pdiv(a, pdiv(b, c))) + ppow(a, psqrt(b))",
    "a/(4*pi*b) + abs(c)**(3/2)/sqrt(2*pi) + log10(abs(a))",
    "0.12345678901234567*a + 6.674e-11*b*1e23",
    "abs(exp(a)) + abs(sqrt(b)) + abs(a**c)",
]
NESTED_PROTECTION = [
    "pinv(erf(c) < cosh(a)) + pdiv(-2.5, plog(c))**2 + ppow(a - a, 1) + min(-1/0, c)**(-2)",
    "plog(max(max(abs(pinv(a)), b), c)) + (c < a)**3",
    "pdiv(a, pdiv(b, pdiv(c, plog(pinv(a + ppow(b, c))))))",
]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def random_tree(rng, operators):
    nodes, depth = [], 0
    while operators or depth != 1:
        operator = OPERATORS[rng.integers(len(OPERATORS))] if operators else OPERATORS[0]
        if operator.arity <= depth and (rng.random() < 0.7 or not operators):
            nodes.append(function(operator.name))
            depth, operators = depth + 1 - operator.arity, max(operators - 1, 0)
        else:
            exact = rng.choice([0, 1, -1, 2, 1.5, -1 / 3, math.pi, 1 / (4 * math.pi), 2**0.5])
            leaves = [variable(rng.integers(3)), constant(rng.normal() * 3), fixed(exact)]
            nodes.append(leaves[rng.choice(3, p=[0.7, 0.15, 0.15])])
            depth += 1
    return tree_of(nodes)


def formulas(count, seed=0):
    rng = np.random.default_rng(seed)
    trees = [tree_of([*map(variable, range(o.arity)), function(o.name)]) for o in OPERATORS]
    trees += [random_tree(rng, rng.integers(2, 8)) for _ in range(count)]
    parsed = [Expression.parse(text, ["a", "b", "c"]) for text in HARD]
    return parsed + [Expression(tree, ["a", "b", "c"]) for tree in trees]


def rows(count=24):
    X = np.random.default_rng(1).normal(size=(count, 3))
    return X * np.resize([0.5, 3, 1, 30], count)[:, None]


def used(expression, X):
    return [X[:, expression.names.index(name)] for name in expression.variables]


def by_text(expression, X, tmp_path=None):
    return Expression.parse(str(expression), expression.names).evaluate(X)


def lambdified(formula, expression, X):
    symbols = [sympy.Symbol(name) for name in expression.variables]
    clash = {"µ", "μ"} <= set(expression.variables)  # one identifier to Python
    assert formula.free_symbols <= set(symbols)
    with np.errstate(all="ignore"):
        return sympy.lambdify(symbols, formula, dummify=clash)(*used(expression, X))


def by_sympy(expression, X, tmp_path=None):
    return lambdified(expression.sympy(), expression, X)


def by_rebuilt_sympy(expression, X, tmp_path=None):
    """Names that are not identifiers make `lambdify` rebuild the expression, evaluating it."""
    return by_sympy(Expression(expression.tree, [f"{name} (m)" for name in expression.names]), X)


def by_sympy_text(expression, X, tmp_path=None):
    return lambdified(sympy.sympify(expression.export("sympy")), expression, X)


def by_python(expression, X, tmp_path=None):
    namespace = {}
    exec(expression.export("python"), namespace)
    return namespace["formula"](*used(expression, X))


def by_c(expression, X, tmp_path):
    library = tmp_path / f"{len(list(tmp_path.iterdir()))}.so"
    command = [
        "gcc",
        "-Wall",
        "-Werror",
        "-pipe",
        "-nostartfiles",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-lm",
        "-o",
        library,
    ]
    subprocess.run(command, input=expression.export("c"), text=True, check=True)
    formula = ctypes.CDLL(str(library)).formula
    formula.restype, columns = ctypes.c_double, used(expression, X)
    return [formula(*(ctypes.c_double(column[k]) for column in columns)) for k in range(len(X))]


def by_excel(expression, X, tmp_path=None):
    sheet = pytest.importorskip("ironcalc").create("test", "en", "UTC", "en")
    sheet.update_cell_with_formula(0, 1, 1, expression.export("excel"))
    values = []
    for row in X:
        for column, value in enumerate(row, 1):
            sheet.update_cell_with_number(0, 2, column, value)
        sheet.evaluate()
        value = sheet.get_cell_value(0, 1, 1)
        values.append(math.nan if isinstance(value, str) else value)
    return values


RUNNERS = [by_text, by_sympy, by_rebuilt_sympy, by_sympy_text, by_python, by_excel]
RUNNERS.append(pytest.param(by_c, marks=needs("gcc")))


def assert_agrees(run, expression, X, tmp_path=None):
    expected = expression.evaluate(X)
    found = np.broadcast_to(run(expression, X, tmp_path), expected.shape)
    finite = np.isfinite(expected)
    np.testing.assert_allclose(
        found[finite], expected[finite], 1e-9, 1e-13, err_msg=str(expression)
    )
    if run in (by_python, by_c):  # and no value is made up
        assert np.isnan(found[~finite]).all(), str(expression)


@pytest.mark.parametrize("run", RUNNERS)
def test_every_operator_and_hard_formula(run, tmp_path):
    for expression in formulas(0):
        assert_agrees(run, expression, rows(), tmp_path)


@pytest.mark.parametrize("run", [by_text, by_sympy, by_rebuilt_sympy, by_python])
@pytest.mark.parametrize("text", NESTED_PROTECTION)
def test_nested_protection(run, text):
    expression = Expression.parse(text, ["a", "b", "c"])
    assert_agrees(run, expression, np.vstack([rows(), np.eye(3), np.zeros(3)]))
    assert "cases" in sympy.latex(expression.sympy())


@pytest.mark.parametrize("run", [by_text, by_sympy, by_python])
def test_random_trees(run):
    for expression in formulas(100)[-100:]:
        # Where the last bits of the input decide the result, as in cos(1e12), libraries differ.
        nudged, X = expression.evaluate(rows() * (1 + 2**-50)), rows()
        steady = np.isclose(nudged, expression.evaluate(X), 1e-10, 1e-14, equal_nan=True)
        assert steady.mean() > 0.5
        assert_agrees(run, expression, X[steady])


@pytest.mark.parametrize("run", RUNNERS)
def test_awkward_names(run, tmp_path):
    # lambdify cannot call a function whose name a symbol has.
    nodes = [fixed(math.pi), function("sqrt" if run in (by_sympy, by_sympy_text) else "exp")]
    for k in range(len(AWKWARD)):
        nodes += [constant(k + 1.5), variable(k), function("mul"), function("add")]
    X = np.random.default_rng(0).normal(size=(3, len(AWKWARD)))
    assert_agrees(run, Expression(tree_of(nodes), AWKWARD), X, tmp_path)


@pytest.mark.parametrize("run", RUNNERS)
@pytest.mark.parametrize("name", ["t", "time (s)"])
def test_decay_from_a_time_stamp(run, name, tmp_path):
    expression = Expression.parse(f"3.5*exp(-0.0009765625*('{name}' - 1.7e9))")
    assert_agrees(run, expression, 1.7e9 + np.arange(5.0)[:, None] * 500, tmp_path)


def deep(levels, names=("sin", "add", "tanh", "mul")):
    nodes = [variable(0)]
    for level in range(levels):
        node = function(names[level % len(names)])
        nodes = [variable(1)] * (node[1] - 1) + [*nodes, node]
    return Expression(tree_of(nodes), ["a", "b", "c"])


@pytest.mark.parametrize("run", [by_text, by_python, pytest.param(by_c, marks=needs("gcc"))])
def test_deep_trees_run(run, tmp_path):
    assert_agrees(run, deep(1500), rows(), tmp_path)


@pytest.mark.parametrize("names", [("sin", "add", "mul"), ("min", "max", "pexp"), ("pdiv", "plog")])
def test_deep_trees_reach_sympy(names):
    formula, depth = deep(300, names).sympy(), 0
    level = {formula}
    while level:
        level, depth = {child for parent in level for child in parent.args}, depth + 1
    assert depth >= 300


def make_long_formula(operators, term_count, nests_right):
    terms = [
        f"${k % 2} {1 + k / 64} mul cos 1.5 add {0.6 + k / 4096} mul" for k in range(term_count)
    ]
    joins = [operators[k % len(operators)] for k in range(term_count - 1)]
    words = (
        terms + joins
        if nests_right
        else [terms[0], *map("{} {}".format, terms[1:], joins, strict=True)]
    )
    return Expression.from_postfix(" ".join(words), ["a", "b"])


@pytest.mark.parametrize("nests_right", [False, True])
@pytest.mark.parametrize("operators", [("add", "sub", "psub neg"), ("mul", "div", "pmul neg")])
def test_long_sums_and_products_reach_sympy_in_linear_work(operators, nests_right, monkeypatch):
    operand_counts = []
    for kind in (sympy.Add, sympy.Mul):

        def flatten(operands, original=kind.flatten):
            operand_counts.append(sum(len(operand.args) + 1 for operand in operands))
            return original(operands)

        monkeypatch.setattr(kind, "flatten", staticmethod(flatten))

    def count_operands(term_count):
        sympy.core.cache.clear_cache()
        operand_counts.clear()
        make_long_formula(operators, term_count, nests_right).sympy()
        return sum(operand_counts)

    assert 0 < count_operands(160) < 5 * count_operands(40)
    expression = make_long_formula(operators, 40, nests_right)
    X = np.random.default_rng(0).uniform(1, 2, (8, 2))
    np.testing.assert_allclose(by_sympy(expression, X), expression.evaluate(X), rtol=1e-9)


def test_exports_past_their_limits_are_refused():
    with pytest.raises(ValueError, match="64 levels"):
        deep(200).export("excel")
    with pytest.raises(ValueError, match="8,192 characters"):
        deep(60, ["pdiv"]).export("excel")
    with pytest.raises(ValueError, match="Export it to Python"):
        deep(60, ["pdiv"]).export("sympy")
    with pytest.raises(ValueError, match="Choose from: sympy"):
        deep(1).export("fortran")


def test_sympy_is_natural_and_exact():
    q, r, E = sympy.symbols("q r E")
    found = Expression.parse("q/(4*pi*r**2) + E**(3/2)*exp(-q)*sin(q + r)").sympy()
    expected = q / (4 * sympy.pi * r**2) + E ** sympy.Rational(3, 2) * sympy.exp(-q) * sympy.sin(
        q + r
    )
    assert found == expected == pickle.loads(pickle.dumps(found))


@pytest.mark.parametrize("value", [0.1, 1 / 3, 0.1 + 0.2, 6.02214076e23, -2.2250738585072014e-308])
@pytest.mark.parametrize("run", [by_text, by_sympy, by_sympy_text, by_python])
def test_constants_keep_every_digit(run, value):
    expression = Expression(tree_of([constant(value), variable(0), function("mul")]), ["x"])
    assert run(expression, np.ones((1, 1)))[0] == value


@pytest.mark.parametrize("run", [by_sympy, by_sympy_text])
def test_a_column_named_pi_is_not_the_number(run):
    assert_agrees(run, Expression.parse("2*pi*'pi'"), rows()[:, :1])


def test_saturation_is_kept_in_programs():
    expression = Expression.parse("psub(pmul(a, a), pmul(b, b))")
    X = np.full((1, 2), 1e200)
    assert by_python(expression, X) == expression.evaluate(X) == 0


def test_excel_cells():
    expression = Expression.parse("x27 - x1")
    assert expression.export("excel") == "=AB2 - B2"
    assert expression.export("excel", {"x1": "$C$7", "x27": "D9"}) == "=D9 - $C$7"
    with pytest.raises(ValueError, match="for 'x27'"):
        expression.export("excel", {"x1": "A1", "x27": "SUM(A:A)"})


UNICODE_NAMES = ["cm⁻¹", "Ca²⁺", "vₘₐₓ", "x̄", "ŷ", "δ¹⁸O (‰)", "T (℃)", "∆H", "Α_ο", "ά", "a#b"]
UNICODE_NAMES += ["prędkość", "nhiệt", "Größe", "x ≤ 5", "√t", "f′", "J·mol⁻¹", "㎏", "þ", "🙂"]


def named():
    tree = tree_of([variable(0), function("square")])
    return [Expression(tree, [name]) for name in AWKWARD + UNICODE_NAMES]


def test_a_run_of_superscripts_is_one_exponent():
    assert Expression.parse('"cm⁻¹"').latex() == r"\mathrm{cm{{}^{{-}1}}}"


@needs("pdflatex")
def test_latex_compiles(tmp_path):
    body = "\n\n".join(f"${expression.export('latex')}$" for expression in formulas(40) + named())
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout.decode(errors="replace")[-1500:]


def test_matplotlib_typesets_the_latex():
    from matplotlib.mathtext import MathTextParser

    for expression in formulas(0)[: len(HARD)] + named():
        assert MathTextParser("path").parse(f"${expression.latex(4)}$").width > 0


@needs("dot")
def test_graphviz_shows_names_as_text():
    source = Expression.parse("""'<b>x</b>' + 'a"];\\N&lt;'""").export("dot")
    svg = subprocess.run(["dot", "-Tsvg"], input=source, text=True, capture_output=True).stdout
    assert "&lt;b&gt;x&lt;/b&gt;" in svg
    assert "a&quot;];\\N&amp;lt;" in svg
    assert svg.count('class="node"') == 3
