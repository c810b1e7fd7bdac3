"""Forms that show a tree node for node: S-expressions and Graphviz."""

from collections.abc import Iterator, Sequence

from gpkit.expression.infix import SATURATING, Digits, decimal, digit_counts, infix, operator_name
from gpkit.expression.names import printable, quoted
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Node, Tree, fold, tree_of


def _labels(
    tree: Tree, names: Sequence[str], primitives: Sequence[str], digits: Digits
) -> Iterator[str]:
    counts = digit_counts(tree, digits)
    for node in tree.tolist():
        op, _, index, value = node
        if op == VARIABLE:
            yield names[index]
        elif op == CONSTANT:
            yield decimal(value, next(counts))
        elif op == FIXED:
            yield infix(tree_of([node]), ())
        else:
            name = operator_name(op, primitives)
            yield SATURATING.get(name, name)


def sexpr(
    tree: Tree, names: Sequence[str], primitives: Sequence[str] = (), digits: Digits = None
) -> str:
    """The tree as Lisp writes it: `(add x (mul 2.5 y))`."""
    labels = _labels(tree, [quoted(name) for name in names], primitives, digits)

    def visit(node: Node, arguments: list[str]) -> str:
        label = next(labels)
        if node[0] == FIXED and "(" in label:  # brackets would read as a list
            return repr(node[3])
        return f"({label} {' '.join(arguments)})" if arguments else label

    return fold(tree, visit)


def dot(
    tree: Tree, names: Sequence[str], primitives: Sequence[str] = (), digits: Digits = None
) -> str:
    """The tree in the DOT language of Graphviz."""
    labels = enumerate(_labels(tree, names, primitives, digits))
    lines = ["digraph formula {", "  ordering=out;"]

    def visit(node: Node, children: list[int]) -> int:
        position, label = next(labels)
        text = printable(label).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        lines.append(f'  n{position} [label="{text}", shape={"ellipse" if children else "box"}];')
        lines.extend(f"  n{position} -> n{child};" for child in children)
        return position

    fold(tree, visit)
    return "\n".join([*lines, "}"])
