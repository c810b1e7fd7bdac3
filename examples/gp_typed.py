"""A diagnostic rule by strongly typed GP: comparisons of numbers, joined by logic.

Size is a second objective, so the result is a front of rules from the shortest to the best.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from gpkit import gp


def main(population_size: int = 1000, random_state: int = 0) -> tuple[float, gp.Program]:
    data = load_breast_cancer()
    X, X_test, y, y_test = train_test_split(data.data, data.target, random_state=0)
    primitives = gp.PrimitiveSet(
        ["add", "sub", "mul", "div", "lt", "and", "or", "not", "if_else"],
        data.feature_names,
        random_constants=(0, 100),
        returns=bool,
    )
    result = gp.evolve(
        primitives,
        gp.Cases(X, y, "hits"),
        population_size=population_size,
        minimize_size=True,
        random_state=random_state,
    )
    for member in result.front:
        accuracy = float((member.program.evaluate(X_test) == y_test).mean())
        print(f"{accuracy:.1%} of held-out rows: benign if {member.program.format()}")
    return accuracy, result.best.program


if __name__ == "__main__":
    main()
