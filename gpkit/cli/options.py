"""The command's arguments and their help. An option that is not given is None."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option


class Method(StrEnum):
    search = "search"
    classic = "classic"
    ode = "ode"


class Language(StrEnum):
    sympy = "sympy"
    latex = "latex"
    latex_table = "latex-table"
    python = "python"
    c = "c"
    excel = "excel"
    dot = "dot"


def option(kind: Any, metavar: str | None, text: str, *names: str, **limits: Any) -> Any:
    declared = Option(*names, metavar=metavar, help=text, show_default=False, **limits)
    return Annotated[kind | None, declared]


def switch(name: str, text: str) -> Any:
    return Annotated[bool, Option(name, help=text)]


_FILES = "CSV, TSV, aligned text, xlsx, xls, ods or Parquet; - is standard input."
File: Any = Annotated[str, Argument(metavar="FILE", help=_FILES)]
Model: Any = Annotated[str, Argument(metavar="MODEL", help="A file from gpkit fit --out.")]
Index = option(int, "N", "Use this member of the front instead of the chosen one.")
Version = switch("--version", "Print the version.")
Json = switch("--json", "Print only a JSON object.")
Out = option(str, "PATH", "Write to this file instead of standard output.", "--out", "-o")
Force = switch("--force", "Replace a file that is not an earlier output of the same kind.")

# Columns
Targets = option(
    list[str],
    "COLUMN",
    "A column to explain. May be repeated. Default: the last with numbers.",
    "--target",
    "-t",
)
Target = option(str, "COLUMN", "Use only this one of the model's targets.", "--target", "-t")
Features = option(list[str], "A,B", "Use only these columns as inputs.")
Ignore = option(list[str], "A,B", "Leave these columns out.")
Weights = option(str, "COLUMN", "The column of row weights.")
Errors = option(str, "COLUMN", "The column of one-sigma error bars on the target.")
XErrors = option(
    list[str],
    "x=dx,T=0.5",
    "One-sigma errors of inputs, each a column or a number. With one input, x= may be left out.",
)
Trials = option(str, "COLUMN", "The column of trials, of which the target counts the successes.")
Group = option(str, "COLUMN", "The column of labels, such as subjects or runs. One form fits all.")

# Results
Front = switch("--front", "Also list the best formula of each size, and every group and rival.")
Suggest = option(
    int, "N", "List the N measurements that best tell the forms apart.", min=1, max=1000
)
ModelOut = option(str, "PATH", "Save the model as JSON.", "--out", "-o")
Report = option(str, "PATH", "Write a self-contained HTML report.")
Plot = option(str, "PATH", "Draw the fit and its residuals, as .pdf, .svg or .png.")
Quantity = option(list[str], "TEXT", "Estimate a function of the constants, such as 'log(2)/k'.")
Inverse = option(list[str], "Y1,Y2", "Find the input at which the curve takes each value.")
At = option(list[str], "T=300", "The values of the other inputs, for --inverse.")
Profile = option(bool, None, "With --formula, add profile-likelihood intervals.", "--profile")
Level = option(float, "LEVEL", "The confidence level of intervals. Default: 0.95.")
Checkpoint = option(str, "PATH", "Save the search to this new file every few seconds.")
Resume = option(str, "[PATH]", "Carry on the search in this file. Default: the --checkpoint.")

# Methods
MethodName = option(Method, None, "The default search, classic tree GP, or differential equations.")
_FORM = "such as 'a*x/(b+x)' or a name from gpkit models"
Formula = option(str, "TEXT", f"Fit this form, {_FORM}, instead of searching.")
Formulas = option(list[str], "TEXT", f"A form to rank, {_FORM}. Give at least two.")
Fixed = option(list[str], "top=100", "Hold parameters of --formula at these values.")
PerGroup = option(
    list[str], "V,K", "The parameters of --formula that differ by --group. Default: all."
)
Start = option(list[str], "a=1,b=2", "Starting values for parameters of --formula or --equation.")
Seed = option(int, "N", "The random seed. Default: 0.", "--seed", min=0)
MaxTime = option(float, "SECONDS", "Stop after this long, instead of after a fixed amount of work.")
MaxEvaluations = option(float, "N", "Stop after this much work; 1e6 is about 10 s.", min=1)
Functions = option(list[str], "add,mul", "The operators that formulas may use.")
MaxSize = option(int, "N", "The most operators, columns and constants in a formula.", min=1)
Loss = option(
    str,
    "NAME",
    "auto (default), squared, absolute, huber, relative, log, quantile or poisson. "
    "Classic: squared (default) or absolute.",
)
Quantile = option(float, "LEVEL", "Fit this quantile, between 0 and 1, instead of the mean.")
Jobs = option(int, "N", "Threads; -1 is every core.", "--jobs", "-j")
Islands = option(int, "N", "Evolving islands; more suit a cluster. Default: 4.", "--islands")
Scheduler = option(str, "ADDRESS", "Evolve the islands on this Dask cluster.", "--scheduler")
StandardModels = option(
    bool,
    None,
    "Whether the search starts from the curves of gpkit models. By default it does.",
    "--standard-models/--no-standard-models",
)
ModelName: Any = Annotated[str | None, Argument(metavar="[NAME]", help="A model to describe.")]

# Differential equations
Time = option(str, "COLUMN", "ODE: the column of times. It implies --method ode.")
Order = option(int, "N", "ODE: 2 finds second derivatives from positions alone.", min=1, max=2)
Equations = option(
    list[str], "TEXT", """ODE: fit this, such as "x' = -k*x". One for each state.""", "--equation"
)
Inputs = option(list[str], "A,B", "ODE: columns of measured forcing, which are not states.")
InitialState = option(list[str], "x=1,v=0", "ODE: initial values known exactly.", "--initial")
UseTime = option(bool, None, "ODE: let the equations depend on time, as t.", "--use-time")

# What the user knows
Guesses = option(list[str], "TEXT", "A formula to start from. May be repeated.", "--guess")
Template = option(str, "TEXT", "A form with holes to fill, such as 'a*exp(f(T))*g(p, V)'.")
Define = option(list[str], "TEXT", "One more operator, such as 'soft(x) = log(1 + exp(x))'.")
Units = option(
    list[str], "T=K,y=m/s", "The columns' units, or 'header' to read them from the file."
)
StrictUnits = option(bool, None, "Allow only dimensionless constants.", "--strict-units")
Costs = option(list[str], "sin=3", "Count an operator as this many nodes.")
Forbid = option(list[str], "exp:log", "Never put the second operator inside the first.")
Require = option(list[str], "COLUMN", "Every formula must use this column. May be repeated.")
MaxConstants = option(int, "N", "The most fitted constants in a formula.", min=0)
Sign = option(str, "SIGN", "positive or negative, over the range of the data.")
Bounds = option(
    list[str],
    "[NAME=]LOW,HIGH",
    "Keep the curve within these, over the range of the data. "
    "With --formula, keep a parameter within them, as in K=0,inf; may be repeated.",
)
Increasing = option(list[str], "COLUMN", "Never fall as this column rises. May be repeated.")
Decreasing = option(list[str], "COLUMN", "Never rise as this column rises. May be repeated.")

# Classic tree GP
Population = option(int, "N", "Classic: trees in a generation.", "--population", min=1)
Generations = option(int, "N", "Classic: generations, counting the first.", min=1)
Stagnation = option(int, "N", "Classic: stop after this many generations with no gain.", min=1)
InitMethod = option(str, "NAME", "Classic: ramped, grow or full.")
InitDepth = option(int, "N", "Classic: the depth limit of the first generation.")
MaxDepth = option(int, "N", "Classic: the depth limit of the run.")
Selection = option(str, "NAME", "Classic: tournament, roulette or lexicase.")
TournamentSize = option(int, "N", "Classic: trees in a tournament.")
Elitism = option(int, "N", "Classic: best trees that survive unchanged.")
Parsimony = option(float, "X", "Classic: the cost of each node.")
CrossoverRate = option(float, "X", "Classic: the share of children made by crossover.")
MutationRate = option(float, "X", "Classic: the chance that a child mutates.")

# The reader
Delimiter = option(str, "CHAR", "What separates cells: a character, tab or whitespace.")
Decimal = option(str, "CHAR", "The decimal mark: a point or a comma.")
Encoding = option(str, "NAME", "The text encoding, such as cp1251.")
HeaderLine = option(int, "N", "The line of column names, or 0 for none.")
LastLine = option(int, "N", "The last line of data.")
Sheet = option(str, "NAME", "A workbook's sheet, by name or number.")
DayFirst = option(bool, None, "The order in dates such as 01/02/2024.", "--day-first/--month-first")
YearFirst = option(bool, None, "Dates such as 24-01-02 start with the year.", "--year-first")
FirstYear = option(int, "YEAR", "The earliest year that two digits stand for, such as 1950.")
TimeFormat = option(str, "FORMAT", "What a time such as 1:30 is: h:mm or mm:ss.")
Missing = option(list[str], "TEXT", "Another spelling of a missing value. May be repeated.")

# Prediction and export
Interval = option(float, "LEVEL", "Add a prediction interval at this level, such as 0.95.")
IgnoreUnits = switch("--ignore-units", "Accept units that are not those of the fitted table.")
To: Any = Annotated[
    Language, Option(help="The language. With --out FILE.xlsx, excel is a workbook.")
]
GroupLabel = option(str, "LABEL", "Use the curve of this group.")
Digits = option(str, "N", "LaTeX: significant digits, or all. Default: those that matter.")
Cell = option(list[str], "COLUMN=B2", "Excel: where an input is. May be repeated.")
