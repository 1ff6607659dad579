"""Checks what nvcc made of the CUDA module: no function spills registers, every kernel fits its
launch, and the kernels of half-precision attention multiply on tensor cores.

Usage: check_machine_code.py SOURCES REPORTS PTX...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

REGISTERS_OF_A_BLOCK = 65536
# As in launch.cuh and teams.cuh.
USUAL_THREADS = 256
MOST_THREADS = 1024
FIRST_WITH_TENSOR_CORES = 80

FUNCTION = re.compile(r"Function properties for (\S+)\n.* (\d+) bytes spill stores")
KERNEL = re.compile(r"Compiling entry function '(\S+)'.*?Used (\d+) registers([^\n]*)", re.DOTALL)
LARGE_KERNEL = re.compile(r"__launch_bounds__\(kLargestBlock(?:, 1)?\)\s+(\w+)")


def report_faults(source: str, report: str) -> Iterator[str]:
    """CUB sizes and tunes its own kernels, so only Tendril's count."""
    kernels = [found for found in KERNEL.findall(report) if "tendril" in found[0]]
    if "__global__" in source and not kernels:
        yield "the report names no kernel"
    for name, spilled in FUNCTION.findall(report):
        if "tendril" in name and int(spilled) > 0:
            yield f"{name} spills {spilled} bytes"
    large = [f"{len(name)}{name}" for name in LARGE_KERNEL.findall(source)]
    for name, registers, rest in kernels:
        threads = MOST_THREADS if any(part in name for part in large) else USUAL_THREADS
        if int(registers) * threads > REGISTERS_OF_A_BLOCK:
            yield f"{name} has {registers} registers, too many for {threads} threads"
        # A launch may ask for all the shared memory that the GPU has, which the emulation checks.
        if "bytes smem" in rest:
            yield f"{name} has shared memory that its launch does not count"


def listing_faults(ptx: str) -> Iterator[str]:
    target = re.search(r"\.target sm_(\d+)", ptx)
    if target and int(target[1]) < FIRST_WITH_TENSOR_CORES:
        return
    kernels = ptx.split(".entry ")[1:]
    if not kernels:
        yield "it has no kernel"
    for kernel in kernels:
        for instruction in ("ldmatrix.sync", "mma.sync"):
            if instruction not in kernel:
                yield f"{kernel.split('(')[0]} has no {instruction}"


def main() -> None:
    sources, reports, *listings = map(Path, sys.argv[1:])
    faults = [
        f"{source.name}: {fault}"
        for source in sorted(sources.glob("*.cu"))
        for fault in report_faults(
            source.read_text(), (reports / f"{source.name}.o.report").read_text()
        )
    ]
    faults += [
        f"{ptx.name}: {fault}" for ptx in listings for fault in listing_faults(ptx.read_text())
    ]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
