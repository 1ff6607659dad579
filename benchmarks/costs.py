"""What Tendril costs a project: compile time, size on disk and the time of a first build."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from report import verdict
from sides import PEERS, ROOT, cmake_setting, output_of, torch_folder

COMPILE_SPEEDUP_TARGET = 6
MEGABYTES_TARGET = 15
COLD_BUILD_SECONDS_TARGET = 300
FIRST_RUN_SECONDS_TARGET = 180


def seconds_for(*command: str | Path) -> float:
    start = time.monotonic()
    output_of(*command)
    return time.monotonic() - start


def compile_seconds(compiler: str, source: Path, includes: list[Path], work: Path) -> float:
    folders = (f"-I{folder}" for folder in includes)
    return seconds_for(compiler, "-std=c++20", "-O2", *folders, "-c", source, "-o", work / "a.o")


def stripped_megabytes(library: Path, work: Path) -> float:
    output_of("strip", "-o", work / "stripped", library)
    return (work / "stripped").stat().st_size / 1e6


def cold_build_seconds(compiler: str, jobs: int, work: Path) -> float:
    options = ("-DTENDRIL_BUILD_TESTS=OFF", "-DTENDRIL_BUILD_EXAMPLES=OFF", "-G", "Ninja")
    configure = seconds_for(
        "cmake", "-S", ROOT, "-B", work, f"-DCMAKE_CXX_COMPILER={compiler}", *options
    )
    return configure + seconds_for("cmake", "--build", work, "-j", str(jobs), "-t", "tendril")


def first_run_seconds(jobs: int, clone: Path) -> float:
    output_of("git", "clone", "--quiet", ROOT, clone)
    return seconds_for("env", f"CMAKE_BUILD_PARALLEL_LEVEL={jobs}", clone / "dev", "run")


def measure_costs(build: Path, peer_python: str, rounds: int, jobs: int) -> list[list[str]]:
    """The rows of a table: cost, Tendril, libtorch, target. `peer_python` may be empty."""
    os.environ["CCACHE_DISABLE"] = "1"
    compiler = cmake_setting(build, "CMAKE_CXX_COMPILER")
    includes = [ROOT / layer / "include" for layer in ("tree", ".", "autodiff", "nn")]
    programs = [(ROOT / "benchmarks/costs/short_gradient.cpp", includes)]
    torch = torch_folder(peer_python) if peer_python else None
    if torch:
        includes = [torch / "include", torch / "include/torch/csrc/api/include"]
        programs.append((PEERS / "libtorch/short_gradient.cpp", includes))

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        samples = [
            [compile_seconds(compiler, *program, work) for program in programs]
            for _ in range(rounds)
        ]
        ours, *theirs = map(statistics.median, zip(*samples, strict=True))
        cold = cold_build_seconds(compiler, jobs, work / "build")
        first_run = first_run_seconds(jobs, work / "clone")
        size = stripped_megabytes(work / "build/libtendril.so", work)
        peer_size = stripped_megabytes(torch / "lib/libtorch_cpu.so", work) if torch else None

    faster = f"{COMPILE_SPEEDUP_TARGET}x faster"
    return [
        [
            "compile a short program that takes a gradient, -O2",
            f"{ours:.2f} s",
            f"{theirs[0]:.1f} s ({theirs[0] / ours:.1f}x)" if theirs else "",
            verdict(faster, theirs[0] / ours >= COMPILE_SPEEDUP_TARGET) if theirs else faster,
        ],
        [
            "the stripped CPU library",
            f"{size:.1f} MB",
            f"{peer_size:.0f} MB" if peer_size else "",
            verdict(f"at most {MEGABYTES_TARGET} MB", size <= MEGABYTES_TARGET),
        ],
        [
            f"cold build of the library, {jobs} jobs",
            f"{cold:.0f} s",
            "",
            verdict(f"at most {COLD_BUILD_SECONDS_TARGET} s", cold <= COLD_BUILD_SECONDS_TARGET),
        ],
        [
            f"`./dev run` in a clean clone, {jobs} jobs",
            f"{first_run:.0f} s",
            "",
            verdict(f"at most {FIRST_RUN_SECONDS_TARGET} s", first_run <= FIRST_RUN_SECONDS_TARGET),
        ],
    ]
