"""The loops of benchmarks/loops in Tendril, JAX and plain C++, beside their targets."""

import argparse
import math
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from report import format_time, print_heading, print_row, verdict
from sides import ROOT, output_of


class Target(NamedTuple):
    """The least of JAX's time over Tendril's, and the most of Tendril's over that of plain C++."""

    jax: float
    plain: float | None


TARGETS = {
    "rk4": Target(1.2, 1.5),
    "rk4_grad": Target(80, 4),
    "adaptive": Target(1, 1.5),
    "kalman_grad": Target(15, 1.5),
    "hmc_chains": Target(2, 1.3),
    "quadrotor_jacobians": Target(2.5, 1.5),
    "reprojection": Target(4, 1),
    "kmeans": Target(12, 2),
    "lstm_grad": Target(3, None),
    "stencil": Target(2, 1.3),
    "carry_row": Target(5, 2),
    "carry_row_10x": Target(5, 2),
    "escape_times": Target(1, 1.5),
    "nbody": Target(1, 1.5),
    "hmm_forward": Target(1, 1.5),
}
MOST_OF_FIRST_CALL = 0.1
MOST_MEGABYTES = 60


class Run(NamedTuple):
    seconds: float
    first_call: float
    megabytes: float
    checksum: float


def run(command: list[str | Path], name: str) -> Run:
    return Run(*map(float, output_of(*command, name).split()[1:]))


def rounds_of(name: str, sides: dict[str, list[str | Path]], count: int) -> list[dict[str, Run]]:
    rounds = [{side: run(command, name) for side, command in sides.items()} for _ in range(count)]
    ours = rounds[0]["Tendril"].checksum
    for side, found in rounds[0].items():
        if not math.isclose(found.checksum, ours, rel_tol=1e-5 if name == "lstm_grad" else 1e-8):
            sys.exit(f"{name}: Tendril's checksum is {ours}, but {side} has {found.checksum}")
    return rounds


def row_of(name: str, rounds: list[dict[str, Run]]) -> list[str]:
    target = TARGETS[name]
    ours = [each["Tendril"] for each in rounds]
    by_jax = by_plain = ""
    first_call = format_time(median(each.first_call for each in ours))
    if "JAX" in rounds[0]:
        ratio = median(each["JAX"].seconds / each["Tendril"].seconds for each in rounds)
        by_jax = f"{ratio:.3g}x ({verdict(f'{target.jax}x', ratio >= target.jax)})"
        share = median(each["Tendril"].first_call / each["JAX"].first_call for each in rounds)
        first_call += f", {share:.1%}{'' if share <= MOST_OF_FIRST_CALL else ' (**missed**)'}"
    if target.plain:
        ratio = median(each["Tendril"].seconds / each["plain C++"].seconds for each in rounds)
        by_plain = f"{ratio:.2f} ({verdict(f'{target.plain}', ratio <= target.plain)})"
    megabytes = median(each.megabytes for each in ours)
    memory = f"{megabytes:.0f} MB{'' if megabytes <= MOST_MEGABYTES else ' (**missed**)'}"
    time = format_time(median(each.seconds for each in ours))
    return [f"`{name}`", time, by_jax, by_plain, first_call, memory]


def compare_loops(arguments: argparse.Namespace, setup: str) -> None:
    names = list(filter(arguments.filter.search, TARGETS))
    if not names:
        sys.exit(f"No loop matches the filter. There are: {' '.join(TARGETS)}")
    titles = "loop", "Tendril", "faster than JAX", "time over plain C++", "first call", "memory"
    print_heading(setup, *titles)
    programs = arguments.build / "benchmarks"
    for name in names:
        sides: dict[str, list[str | Path]] = {"Tendril": [programs / "tendril_loops"]}
        if arguments.peer_python:
            sides["JAX"] = [arguments.peer_python, ROOT / "benchmarks/loops/jax_loops.py"]
        if TARGETS[name].plain:
            sides["plain C++"] = [programs / "plain_loops"]
        print_row(row_of(name, rounds_of(name, sides, arguments.rounds)))
