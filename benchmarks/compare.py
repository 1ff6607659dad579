"""Times Tendril beside libtorch and JAX, and prints a Markdown table.

A machine's speed drifts, so the sides take turns at each workload, and each time is the median of
the rounds. A ratio is the peer's time divided by Tendril's.
"""

import argparse
import os
import re
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from costs import measure_costs, verdict
from sides import (
    GoogleBenchmark,
    Jax,
    Side,
    build_libtorch,
    cmake_setting,
    output_of,
    package_version,
)

TARGETS = {
    ("add_8", "libtorch"): 10,
    ("pendulum_grad", "libtorch"): 25,
    ("tiny_mlp_step", "libtorch"): 6,
    ("per_example", "JAX"): 1.5,
    ("mlp_step", "libtorch"): 1.1,
    ("exp_64k", "libtorch"): 1,
    ("tanh_64k", "libtorch"): 1,
    ("gelu_64k", "libtorch"): 1,
    ("add_16m", "libtorch"): 2,
    ("sum_axis0", "libtorch"): 1,
    ("sum_axis1", "libtorch"): 1,
    ("softmax", "libtorch"): 1.2,
    ("layer_norm", "libtorch"): 1,
    ("transpose_copy", "libtorch"): 3,
    ("matmul_32", "libtorch"): 2,
    ("matmul_1024", "libtorch"): 0.9,
    ("evoformer_forward", "libtorch"): 2,
    ("evoformer_grad", "libtorch"): 2.5,
    ("fused_chain", "JAX"): 0.9,
    ("pendulum_jit", "JAX"): 10,
    ("pendulum_jit_first", "JAX"): 100,
    ("evoformer_block", "libtorch"): 1.3,
    ("evoformer_block_jit", "libtorch"): 1.3,
    ("tree_roundtrip", "JAX"): 8,
    ("gpt2_step", "libtorch"): 1,
    ("gpt2_generate", "libtorch"): 1,
}

TENFOLD = {
    "A tape": ("tape_100k", "tape_1m"),
    "The first call of a jitted function": ("jit_first_10k", "jit_first_100k"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    processors = len(os.sched_getaffinity(0))
    add = parser.add_argument
    add("filter", nargs="?", default="", help="a regular expression for the workloads to run")
    add("--rounds", type=int, default=5, help="turns that each side takes (default: 5)")
    add("--seconds", type=float, default=0.2, help="length of a turn (default: 0.2)")
    add("--threads", type=int, default=processors, help="processors for each side (default: all)")
    add("--no-peers", action="store_true", help="time Tendril alone, and install no peer")
    add("--costs", action="store_true", help="measure compile time, size and a cold build instead")
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add("--peer-python", default="", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    if not 1 <= arguments.threads <= processors:
        parser.error(f"--threads must be from 1 to {processors}")
    try:
        arguments.filter = re.compile(arguments.filter)
    except re.error as error:
        parser.error(f"the filter is not a regular expression: {error}")
    if arguments.no_peers:
        arguments.peer_python = ""
    return arguments


def limit_processors(count: int) -> None:
    """Gives every side the same processors; JAX has no setting but the affinity."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])
    for name in ("TENDRIL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(count)
    os.environ["JAX_PLATFORMS"] = "cpu"


def describe_setup(arguments: argparse.Namespace, tendril: GoogleBenchmark) -> str:
    model = re.search(r"Model name:\s*(.+)", output_of("env", "LC_ALL=C", "lscpu"))
    compiler = cmake_setting(arguments.build, "CMAKE_CXX_COMPILER")
    parts = [
        model[1] if model else os.uname().machine,
        f"threads: {arguments.threads}",
        f"kernels: {tendril.report('add_8', 0.001)['context']['instruction_set']}",
        output_of(compiler, "--version").splitlines()[0],
        cmake_setting(arguments.build, "CMAKE_BUILD_TYPE"),
    ]
    if python := arguments.peer_python:
        parts += (f"{package} {package_version(python, package)}" for package in ("torch", "jax"))
    return f"{'; '.join(parts)}. Medians of {arguments.rounds} rounds."


def format_time(seconds: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((each for each in units if seconds >= each[1]), ("ns", 1e-9))
    value = seconds / size
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def median_times(
    workload: str, sides: dict[str, Side], rounds: int, seconds: float
) -> dict[str, float]:
    samples: dict[str, list[float]] = {
        name: [] for name, side in sides.items() if workload in side.workloads
    }
    order = list(samples)
    for _ in range(rounds):
        for name in order:
            samples[name].append(sides[name].time(workload, seconds))
        order.reverse()
    return {name: statistics.median(times) for name, times in samples.items()}


def rows(workload: str, times: dict[str, float]) -> Iterator[list[str]]:
    ours = [f"`{workload}`", format_time(times["Tendril"])]
    peers = [name for name in times if name != "Tendril"]
    if not peers:
        yield [*ours, "", "", "", ""]
    for peer in peers:
        ratio = times[peer] / times["Tendril"]
        target = TARGETS.get((workload, peer))
        outcome = verdict(f"{target}x", ratio >= target) if target else ""
        yield [*ours, peer, format_time(times[peer]), f"{ratio:.2f}x", outcome]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(setup: str, *titles: str) -> None:
    print(setup, end="\n\n")
    print_row(list(titles))
    print_row(["---"] * len(titles))


def compare(arguments: argparse.Namespace, tendril: GoogleBenchmark) -> None:
    workloads = list(filter(arguments.filter.search, tendril.workloads))
    if not workloads:
        sys.exit(f"No workload matches the filter. There are: {' '.join(tendril.workloads)}")
    sides: dict[str, Side] = {"Tendril": tendril}
    if arguments.peer_python:
        print("Preparing the peers...", file=sys.stderr)
        sides["libtorch"] = build_libtorch(arguments.peer_python, arguments.build)
        sides["JAX"] = Jax(arguments.peer_python)

    setup = describe_setup(arguments, tendril)
    print_heading(setup, "workload", "Tendril", "peer", "peer's time", "ratio", "target")
    ours = {}
    for workload in workloads:
        times = median_times(workload, sides, arguments.rounds, arguments.seconds)
        ours[workload] = times["Tendril"]
        for row in rows(workload, times):
            print_row(row)
    for subject, (short, long) in TENFOLD.items():
        if {short, long} <= ours.keys():
            growth = ours[long] / ours[short]
            print(f"\n{subject} ten times as long takes {growth:.1f} times the time.")
    for workload in filter(re.compile("^deep_chain").match, workloads):
        peak = tendril.report(workload, 0.001)["benchmarks"][0]["peak_bytes"]
        print(f"\n`{workload}` holds {peak / 1e6:.1f} MB at its peak.")


def main() -> None:
    arguments = parse_arguments()
    limit_processors(arguments.threads)
    tendril = GoogleBenchmark(arguments.build / "benchmarks/tendril_benchmarks")
    if not arguments.costs:
        compare(arguments, tendril)
        return
    print_heading(describe_setup(arguments, tendril), "cost", "Tendril", "libtorch", "target")
    python = arguments.peer_python
    for row in measure_costs(arguments.build, python, arguments.rounds, arguments.threads):
        print_row(row)


if __name__ == "__main__":
    main()
