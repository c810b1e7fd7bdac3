"""Hillis's experiment: sorting networks evolve against inputs that evolve to defeat them.

A network that sorts every input of zeros and ones sorts anything, so those are the tests.
"""

import numpy as np

from gpkit import ga

WIRE_COUNT, COMPARATOR_COUNT = 12, 80
NETWORK_OPTIONS = {"population_size": 15, "crossover": "two_point", "mutation": "random_reset"}


def check_sorted(networks, inputs):
    """Return whether each network (a row) sorts each input (a column)."""
    rows = np.arange(len(networks))
    wires = np.tile(np.packbits(inputs.T.astype(bool), axis=1), (len(networks), 1, 1))
    comparators = np.sort(networks.reshape(len(networks), -1, 2), axis=2)
    for low, high in comparators.transpose(1, 2, 0):
        first, second = wires[rows, low], wires[rows, high]
        wires[rows, low], wires[rows, high] = first & second, first | second
    inversions = np.bitwise_or.reduce(wires[:, :-1] & ~wires[:, 1:], axis=1)
    return np.unpackbits(~inversions, axis=1, count=len(inputs))


def count_failures(network):
    all_inputs = ga.to_bits(np.arange(2**WIRE_COUNT), WIRE_COUNT)
    return int((check_sorted(network[None], all_inputs) == 0).sum())


def create_network_space():
    return ga.Integers([(0, WIRE_COUNT - 1)] * 2 * COMPARATOR_COUNT)


def evolve_against_evolving_tests(encounters, seed):
    return ga.coevolve(
        check_sorted,
        create_network_space(),
        ga.Bits(WIRE_COUNT),
        first_options=NETWORK_OPTIONS,
        second_options={"population_size": 50},
        max_evaluations=encounters,
        vectorized=True,
        random_state=seed,
    ).first.x


def evolve_against_fixed_tests(encounters, seed, test_count=1_000):
    inputs = np.random.default_rng(seed).integers(2, size=(test_count, WIRE_COUNT))
    return ga.maximize(
        lambda networks: check_sorted(networks, inputs).mean(axis=1),
        create_network_space(),
        max_evaluations=encounters // test_count,
        vectorized=True,
        random_state=seed,
        **NETWORK_OPTIONS,
    ).x


def main(encounters=2_000_000, seed=0):
    failures = {
        "evolving": count_failures(evolve_against_evolving_tests(encounters, seed)),
        "fixed": count_failures(evolve_against_fixed_tests(encounters, seed)),
    }
    for name, count in failures.items():
        print(f"{name} tests: the network fails on {count} of {2**WIRE_COUNT} inputs")
    return failures


if __name__ == "__main__":
    main()
