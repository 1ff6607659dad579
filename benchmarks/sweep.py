"""Looks for cliffs: times many single ops beside libtorch, in each setting that the machine has."""

import argparse
import os
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from report import format_time, print_heading, print_row, verdict
from sides import Server, median_of_turns
from sweep_cases import GROUPS, Case

MEAN_TARGET = 1.5
LEAST_TARGET = 0.8

# What holds each side's libraries to AVX2 on a machine that has AVX-512.
AVX2_ONLY = {
    "TENDRIL_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "DNNL_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


@dataclass(frozen=True)
class Result:
    group: str
    case: Case
    setting: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def settings(instruction_set: str, threads: int) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and the environment of each."""
    sets = {instruction_set: {}, **({"avx2": AVX2_ONLY} if instruction_set == "avx512" else {})}
    for name, environment in sets.items():
        for count in sorted({1, threads}):
            variables = ("TENDRIL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
            limits = dict.fromkeys(variables, str(count))
            yield f"{name}, {count} thread{'s' * (count > 1)}", environment | limits


def time_case(case: Case, sides: dict[str, Server], arguments: argparse.Namespace) -> list[float]:
    result_bytes = set()

    def turn(name: str) -> float:
        seconds, size = sides[name].ask(f"{arguments.seconds} {case.request()}").split()
        result_bytes.add(size)
        return float(seconds)

    times = median_of_turns(list(sides), turn, arguments.rounds)
    if len(result_bytes) > 1:
        sys.exit(f"{case}: the results differ in size, so the sides compute different things")
    return list(times.values())


def print_summary(results: list[Result]) -> None:
    names = list(dict.fromkeys(result.setting for result in results))
    print_heading("\nThe geometric mean of the ratios, and the least.", "ops", "cases", *names)
    for group in (*dict.fromkeys(result.group for result in results), "all"):
        chosen = [result for result in results if group in (result.group, "all")]
        columns = [[result.ratio for result in chosen if result.setting == name] for name in names]
        cells = (f"{statistics.geometric_mean(each):.2f}x, {min(each):.2f}x" for each in columns)
        print_row([group, str(len(columns[0])), *cells])
    mean = statistics.geometric_mean(result.ratio for result in results)
    least = min(result.ratio for result in results)
    print(
        f"\nOver all, the mean is {mean:.2f}x ({verdict(f'{MEAN_TARGET}x', mean >= MEAN_TARGET)})"
    )
    print(f"and the least {least:.2f}x ({verdict(f'{LEAST_TARGET}x', least >= LEAST_TARGET)}).")


def sweep(arguments: argparse.Namespace, instruction_set: str, libtorch: Path, setup: str) -> None:
    programs = {
        "Tendril": arguments.build / "benchmarks/tendril_sweep",
        "libtorch": libtorch,
    }
    cases = [
        (group, case)
        for group, make in GROUPS.items()
        for case in make()
        if arguments.filter.search(str(case))
    ]
    if not cases:
        sys.exit("No case matches the filter. They read like: sum(512x512 float64; axis 0)")
    print_heading(setup, "case", "setting", "Tendril", "libtorch", "ratio")
    results = []
    for setting, environment in settings(instruction_set, arguments.threads):
        sides = {
            name: Server(name, [path], os.environ | environment) for name, path in programs.items()
        }
        for group, case in cases:
            result = Result(group, case, setting, *time_case(case, sides, arguments))
            results.append(result)
            times = map(format_time, (result.ours, result.theirs))
            print_row([f"`{case}`", setting, *times, f"{result.ratio:.2f}x"])
        for side in sides.values():
            side.close()
    print_summary(results)
