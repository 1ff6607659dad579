"""Times Tendril beside libtorch and JAX, and prints a Markdown table.

A machine's speed drifts, so the sides take turns at each workload, and each time is the median of
the rounds. A ratio is the peer's time divided by Tendril's.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from chart import Bar, chart
from costs import measure_costs
from loop_table import compare_loops
from report import format_time, print_heading, print_row, verdict
from sides import (
    PEERS,
    GoogleBenchmark,
    Jax,
    Side,
    build_libtorch,
    cmake_setting,
    median_of_turns,
    output_of,
    package_version,
)
from solver_table import compare_solvers
from sweep import sweep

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
    add("--seconds", type=float, help="length of a turn (default: 0.2, or 0.02 in the sweep)")
    add("--threads", type=int, default=processors, help="processors for each side (default: all)")
    add("--no-peers", action="store_true", help="time Tendril alone, and install no peer")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios that have targets")
    mode("--sweep", action="store_true", help="time hundreds of single ops beside libtorch instead")
    mode("--loops", action="store_true", help="time loops beside JAX and plain C++ instead")
    mode("--solvers", action="store_true", help="time solvers beside their peers instead")
    mode("--functions", action="store_true", help="time FFTs and special functions instead")
    mode("--narrow", action="store_true", help="time half-precision and 8-bit weights instead")
    mode("--exported", action="store_true", help="time exported C beside CasADi's instead")
    mode("--costs", action="store_true", help="measure the size and the times to build instead")
    add("--nist", type=Path, metavar="FOLDER", help="with --solvers, also fit NIST's .dat files")
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add("--peer-python", default="", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.seconds is None:
        arguments.seconds = 0.02 if arguments.sweep else 0.2
    needs_peers = arguments.sweep or arguments.functions or arguments.exported or arguments.chart
    if arguments.no_peers and needs_peers:
        parser.error("--sweep, --functions, --exported and --chart need the peers")
    if arguments.chart and not arguments.chart.parent.is_dir():
        parser.error(f"there is no folder {arguments.chart.parent} for the chart")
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
    # Two spinning threads that the scheduler leaves on one processor take turns by the millisecond.
    os.environ["OMP_PROC_BIND"] = "true"
    os.environ["JAX_PLATFORMS"] = "cpu"


def instruction_set(tendril: GoogleBenchmark) -> str:
    return str(tendril.report("add_8", 0.001)["context"]["instruction_set"])


def describe_setup(arguments: argparse.Namespace, tendril: GoogleBenchmark) -> str:
    model = re.search(r"Model name:\s*(.+)", output_of("env", "LC_ALL=C", "lscpu"))
    compiler = cmake_setting(arguments.build, "CMAKE_CXX_COMPILER")
    parts = [
        model[1] if model else os.uname().machine,
        f"threads: {arguments.threads}",
        f"kernels: {instruction_set(tendril)}",
        output_of(compiler, "--version").splitlines()[0],
        cmake_setting(arguments.build, "CMAKE_BUILD_TYPE"),
    ]
    if python := arguments.peer_python:
        parts += (f"{package} {package_version(python, package)}" for package in ("torch", "jax"))
    return f"{'; '.join(parts)}. Medians of {arguments.rounds} rounds."


def share_of_limit(build: Path, work: dict[str, float], seconds: float) -> str:
    """Of the FMA peak, or of the bandwidth of whichever memory holds the data, if that is more."""
    flops, size = work.get("flops", 0), work.get("bytes", 0)
    if not flops and not size:
        return ""
    limits = output_of(build / "benchmarks/machine_limits", str(int(size)))
    peak, bandwidth = map(float, limits.split())
    share, limit = max(
        (flops / peak / seconds, f"{peak / 1e9:.0f} GFLOP/s"),
        (size * work["passes"] / bandwidth / seconds, f"{bandwidth / 1e9:.0f} GB/s"),
    )
    return f"{share:.{1 if share < 0.1 else 0}%} of {limit}"


def rows(workload: str, times: dict[str, float], share: str) -> Iterator[list[str]]:
    ours = [f"`{workload}`", format_time(times["Tendril"]), share]
    peers = [name for name in times if name != "Tendril"]
    if not peers:
        yield [*ours, "", "", "", ""]
    for peer in peers:
        ratio = times[peer] / times["Tendril"]
        target = TARGETS.get((workload, peer))
        outcome = verdict(f"{target}x", ratio >= target) if target else ""
        yield [*ours, peer, format_time(times[peer]), f"{ratio:.2f}x", outcome]
        ours = [""] * len(ours)


def time_workload(
    workload: str, sides: dict[str, Side], arguments: argparse.Namespace
) -> dict[str, float]:
    return median_of_turns(
        [name for name, side in sides.items() if workload in side.workloads],
        lambda name: sides[name].time(workload, arguments.seconds),
        arguments.rounds,
    )


def compare(arguments: argparse.Namespace, tendril: GoogleBenchmark) -> None:
    workloads = list(filter(arguments.filter.search, tendril.workloads))
    if not workloads:
        sys.exit(f"No workload matches the filter. There are: {' '.join(tendril.workloads)}")
    sides: dict[str, Side] = {"Tendril": tendril}
    if arguments.peer_python:
        print("Preparing the peers...", file=sys.stderr)
        program = build_libtorch(arguments.peer_python, arguments.build, "libtorch_benchmarks")
        sides["libtorch"] = GoogleBenchmark(program)
        sides["JAX"] = Jax(arguments.peer_python)

    setup = describe_setup(arguments, tendril)
    titles = ("workload", "Tendril", "share of the limit", "peer", "peer's time", "ratio", "target")
    print_heading(setup, *titles)
    times = {}
    for workload in workloads:
        found = times[workload] = time_workload(workload, sides, arguments)
        share = share_of_limit(arguments.build, tendril.latest[workload], found["Tendril"])
        for row in rows(workload, found, share):
            print_row(row)
    for subject, (short, long) in TENFOLD.items():
        if {short, long} <= times.keys():
            growth = times[long]["Tendril"] / times[short]["Tendril"]
            print(f"\n{subject} ten times as long takes {growth:.1f} times the time.")
    for workload, figures in tendril.latest.items():
        if "peak_bytes" in figures:
            print(f"\n`{workload}` holds {figures['peak_bytes'] / 1e6:.1f} MB at its peak.")
    if arguments.chart:
        bars = [
            Bar(workload, peer, times[workload][peer] / times[workload]["Tendril"], target)
            for (workload, peer), target in TARGETS.items()
            if peer in times.get(workload, {})
        ]
        arguments.chart.write_text(chart(bars, setup))


def main() -> None:
    arguments = parse_arguments()
    limit_processors(arguments.threads)
    tendril = GoogleBenchmark(arguments.build / "benchmarks/tendril_benchmarks")
    python = arguments.peer_python
    if arguments.costs:
        print_heading(describe_setup(arguments, tendril), "cost", "Tendril", "libtorch", "target")
        for row in measure_costs(arguments.build, python, arguments.rounds, arguments.threads):
            print_row(row)
    elif arguments.loops:
        compare_loops(arguments, describe_setup(arguments, tendril))
    elif arguments.functions:
        print(describe_setup(arguments, tendril), flush=True)
        program = arguments.build / "benchmarks/tendril_functions"
        table = [
            PEERS / "function_table.py",
            program,
            str(arguments.rounds),
            arguments.filter.pattern,
        ]
        # PyTorch would bind its process to one core, and so the programs that it starts.
        del os.environ["OMP_PROC_BIND"]
        os.execv(python, [python, *table])
    elif arguments.exported:
        print(describe_setup(arguments, tendril), end="\n\n")
        program = arguments.build / "benchmarks/tendril_exported"
        script = Path(__file__).with_name("exported_table.py")
        print(output_of(python, script, program, str(arguments.rounds)))
    elif arguments.narrow:
        print(describe_setup(arguments, tendril), end="\n\n")
        print(output_of(arguments.build / "benchmarks/tendril_narrow"))
    elif arguments.solvers:
        compare_solvers(arguments, describe_setup(arguments, tendril))
    elif arguments.sweep:
        libtorch = build_libtorch(python, arguments.build, "libtorch_sweep")
        sweep(arguments, instruction_set(tendril), libtorch, describe_setup(arguments, tendril))
    else:
        compare(arguments, tendril)


if __name__ == "__main__":
    main()
