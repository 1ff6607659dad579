"""The solvers beside Diffrax, Optimistix, Optax, Boost.Odeint and Ceres, at equal accuracy."""

import argparse
import math
from pathlib import Path
from statistics import geometric_mean, mean

from report import format_time, print_heading, print_row, verdict
from sides import PEERS, build_peer, median_of_turns, output_of

# The least of the peer's time over Tendril's.
TARGETS: dict[str, dict[str, float]] = {
    "ode": {"Diffrax": 2, "Boost.Odeint": 0.67},
    "ode_grad": {"Diffrax": 10},
    "ode_stiff": {"Diffrax": 2},
    "ode_ensemble": {"Diffrax": 3},
    "lbfgs_10": {"Optimistix or Optax": 2},
    "lbfgs_100k": {"Optimistix or Optax": 1},
}


def print_times(name: str, times: dict[str, float], targets: dict[str, float]) -> None:
    ours = [f"`{name}`", format_time(times["Tendril"])]
    if len(times) == 1:
        print_row([*ours, "", "", "", ""])
    for peer in filter(times.__contains__, targets):
        ratio = times[peer] / times["Tendril"]
        outcome = verdict(f"{targets[peer]}x", ratio >= targets[peer])
        print_row([*ours, peer, format_time(times[peer]), f"{ratio:.3g}x", outcome])


def compare_workload(name: str, arguments: argparse.Namespace) -> None:
    sides: dict[str, list[str | Path]] = {
        "Tendril": [arguments.build / "benchmarks/tendril_solvers"]
    }
    for peer in TARGETS[name] if arguments.peer_python else ():
        sides[peer] = (
            [build_peer("solvers", arguments.build, "odeint")]
            if peer == "Boost.Odeint"
            else [arguments.peer_python, PEERS / "solvers/jax_solvers.py"]
        )
    times = median_of_turns(
        list(sides), lambda side: float(output_of(*sides[side], name)), arguments.rounds
    )
    print_times(name, times, TARGETS[name])


def compare_nist(arguments: argparse.Namespace) -> None:
    """The time is the geometric mean over the starts from which every side finds the solution."""
    programs = {"Tendril": arguments.build / "benchmarks/tendril_nist"}
    if arguments.peer_python:
        programs["Ceres"] = build_peer("solvers", arguments.build, "ceres_nist")
    rows = {
        side: [
            [*map(float, line.split()[1:])]
            for line in output_of(program, arguments.nist).splitlines()
        ]
        for side, program in programs.items()
    }
    solved = [
        i
        for i in range(len(rows["Tendril"]))
        if all(math.isfinite(own[i][0]) for own in rows.values())
    ]
    times = {side: geometric_mean(own[i][0] for i in solved) for side, own in rows.items()}
    print_times("nist", times, {"Ceres": 2})
    _, digits, deviations = zip(*rows["Tendril"], strict=True)
    print(
        f"\nThe time is for the {len(solved)} of NIST's {len(digits)} starting points from which "
        "every side finds the solution. With the default options, Tendril's parameters match at "
        f"least 4 certified digits from {sum(each >= 4 for each in digits)} starts, and "
        f"{mean(digits):.1f} on average. Their standard deviations match at least 4 from "
        f"{sum(each >= 4 for each in deviations)} starts, and {mean(deviations):.1f} on average."
    )


def compare_solvers(arguments: argparse.Namespace, setup: str) -> None:
    print_heading(setup, "solve", "Tendril", "peer", "peer's time", "ratio", "target")
    for name in filter(arguments.filter.search, TARGETS):
        compare_workload(name, arguments)
    if arguments.nist:
        compare_nist(arguments)
