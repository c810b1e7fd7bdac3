"""Solve a + 2b + 3c + 4d = 30 in whole numbers, selecting in proportion to 1/error."""

from functools import partial

from gpkit import ga


def main():
    result = ga.minimize(
        lambda x: abs(x @ [1, 2, 3, 4] - 30),
        ga.Integers([(1, 30)] * 4),
        model="canonical",
        selection=partial(ga.selection.roulette, weigh=ga.selection.inverse_weights),
        target=0,
        random_state=0,
    )
    print("{} + 2·{} + 3·{} + 4·{} = 30".format(*result.x), f"after {result.nfev} evaluations")
    return result


if __name__ == "__main__":
    main()
