#!/usr/bin/env python3
"""What units gain: recovery of the Feynman laws that have five or more inputs, at equal work."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import sympy as sp
from judge import columns, evaluate, recovers
from scoreboard import sample

from gpkit import SymbolicRegressor

# Model-labelled from the meaning of each symbol. Inputs that are not listed are pure numbers.
UNITS = {
    "III_14_14": "I_0=A q=C Volt=V kb=J/K T=K out=A",
    "II_11_20": "n_rho=1/m**3 p_d=C*m Ef=V/m kb=J/K T=K out=C/m**2",
    "II_11_3": "q=C Ef=V/m m=kg omega_0=1/s omega=1/s out=m",
    "II_21_32": "q=C epsilon=F/m r=m v=m/s c=m/s out=V",
    "II_34_29b": "mom=J/T B=T Jz=J*s h=J*s out=J",
    "II_35_21": "n_rho=1/m**3 mom=J/T B=T kb=J/K T=K out=A/m",
    "II_36_38": "mom=J/T H=T kb=J/K T=K epsilon=F/m c=m/s M=A/m out=",
    "I_11_19": "x1=m x2=m x3=m y1=m y2=m y3=m out=m**2",
    "I_12_11": "q=C Ef=V/m B=T v=m/s out=N",
    "I_13_12": "G=N*m**2/kg**2 m1=kg m2=kg r1=m r2=m out=J",
    "I_40_1": "n_0=1/m**3 m=kg g=m/s**2 x=m kb=J/K T=K out=1/m**3",
    "I_44_4": "kb=J/K T=K V1=m**3 V2=m**3 out=J",
    "test_1": "hbar=J*s c=m/s E_n=J out=m**2",
    "test_12": "q=C epsilon=F/m y=m Volt=V d=m out=N",
    "test_13": "q=C epsilon=F/m r=m d=m out=V",
    "test_16": "p=kg*m/s q=C A_vec=T*m c=m/s m=kg Volt=V out=J",
    "test_18": "G=N*m**2/kg**2 c=m/s r=m H_G=1/s out=kg/m**3",
    "test_19": "G=N*m**2/kg**2 c=m/s r=m H_G=1/s out=Pa",
    "test_20": "h=J*s m=kg c=m/s omega_0=1/s omega=1/s out=m**2",
    "test_6": "E_n=J L=J*s m=kg q=(J*m)**0.5 out=",
    "test_9": "G=N*m**2/kg**2 c=m/s m1=kg m2=kg r=m out=W",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=100_000)
    parser.add_argument("--noise", type=float, default=0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    laws = json.loads((Path(__file__).parent / "laws" / "feynman.json").read_text())
    SymbolicRegressor(max_evaluations=1, units={"x0": "m", "y": "m"}).fit([[1], [2]], [1, 2])
    results: dict[str, list[tuple[bool, float]]] = {"none": [], "units": [], "strict": []}
    for problem in (law for law in laws if len(law["variables"]) >= 5):
        rng, names = np.random.default_rng(options.seed), [v["name"] for v in problem["variables"]]
        symbols = dict(zip(names, columns(len(names)), strict=True))
        law = sp.parse_expr(problem["formula"], local_dict=symbols)
        X, test = np.split(np.column_stack([sample(v, 2000, rng) for v in problem["variables"]]), 2)
        y = evaluate(law, X)
        y += options.noise * np.sqrt(np.mean(y**2)) * rng.standard_normal(len(y))
        known = dict(pair.split("=") for pair in UNITS[problem["name"][8:]].split())
        units = {f"x{k}": known.get(name, "") for k, name in enumerate(names)} | {"y": known["out"]}
        for mode, outcomes in results.items():
            model = SymbolicRegressor(
                max_evaluations=options.evaluations,
                units=None if mode == "none" else units,
                strict_units=mode == "strict",
                n_jobs=1,
                random_state=options.seed,
            )
            started = time.process_time()
            model.fit(X, y)
            seconds = time.process_time() - started
            outcomes.append((recovers(model.sympy(), law, test), seconds))
        latest = (f"{mode} {o[-1][0]:d} in {o[-1][1]:.2f} s" for mode, o in results.items())
        print(f"{problem['name']:20}", *latest, sep="   ", flush=True)
    for mode, outcomes in results.items():
        found, seconds = np.sum(outcomes, axis=0)
        print(f"{mode}: {found:.0f} of {len(outcomes)} recovered, {seconds:.1f} s of CPU")


if __name__ == "__main__":
    main()
