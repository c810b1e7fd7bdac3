"""Maximise x² on five bits with the canonical GA, and watch the schema 11*** spread."""

from gpkit import ga


def main(generations=10):
    result = ga.maximize(
        lambda x: x[0] ** 2,
        ga.Coded(ga.Integers([(0, 31)]), "binary"),
        model="canonical",
        population_size=4,
        initial=[[13], [24], [8], [19]],
        max_generations=generations,
        keep_populations=True,
        random_state=0,
    )
    counts = ga.Schema("11***").counts(result)
    for generation, count in zip(result.history, counts, strict=True):
        print(ga.from_bits(generation.genomes), f"mean {generation.mean:6.1f}  11***: {count}")
    print(f"best: {result.x[0]}² = {result.fun:.0f}")
    return result


if __name__ == "__main__":
    main()
