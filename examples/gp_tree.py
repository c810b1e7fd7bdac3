"""Build the tree x*ln(a) + sin(z)/e^(-x) - 3.4, then print, draw, export and run it.

Give a file name to save the drawing, and render that with Graphviz: dot -Tsvg tree.dot
"""

import sys
from pathlib import Path

from gpkit import gp


def main(drawing: Path | None = None) -> gp.Program:
    functions = ["add", "sub", "mul", "div", "neg", "sin", "exp", "log"]
    primitives = gp.PrimitiveSet(functions, ["x", "a", "z"])
    product = ("mul", "x", ("log", "a"))
    quotient = ("div", ("sin", "z"), ("exp", ("neg", "x")))
    program = primitives.program(("sub", ("add", product, quotient), 3.4))
    print("infix:       ", program)
    print("S-expression:", program.sexpr())
    print("LaTeX:       ", program.latex())
    print("sympy:       ", program.sympy())
    print("at (1, 2, 3):", program(1, 2, 3))
    print(program.dot())
    if drawing:
        drawing.write_text(program.dot(), encoding="utf-8")
    return program


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
