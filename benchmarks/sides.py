"""The libraries that are compared, each behind one question: how long does a workload take?"""

import functools
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benchmarks/peers"


class Side(Protocol):
    @property
    def workloads(self) -> list[str]: ...

    def time(self, workload: str, duration: float) -> float:
        """Runs the workload for about `duration`, and returns the seconds per call."""


def output_of(*command: str | Path) -> str:
    """What the command prints. If it fails, this program ends with all that it said."""
    try:
        result = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


class GoogleBenchmark:
    def __init__(self, program: Path) -> None:
        self.program = program
        # By workload, the figures of its latest run.
        self.latest: dict[str, dict[str, float]] = {}

    @functools.cached_property
    def workloads(self) -> list[str]:
        return output_of(self.program, "--benchmark_list_tests").split()

    def report(self, workload: str, duration: float) -> dict[str, Any]:
        options = (f"--benchmark_filter=^{workload}$", f"--benchmark_min_time={duration}")
        return dict(json.loads(output_of(self.program, "--benchmark_format=json", *options)))

    def time(self, workload: str, duration: float) -> float:
        self.latest[workload] = self.report(workload, duration)["benchmarks"][0]
        return self.latest[workload]["real_time"] * 1e-9


class Server:
    """A program that answers each line of its input with one line."""

    def __init__(
        self, name: str, command: list[str | Path], environment: dict[str, str] | None = None
    ) -> None:
        self.name = name
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit(f"{self.name} stopped without an answer")

    def ask(self, request: str) -> str:
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def close(self) -> None:
        self.process.communicate()


class Jax:
    """Each workload has a process of its own, since JAX's time depends on what it ran before."""

    def __init__(self, python: str) -> None:
        self.command: list[str | Path] = [python, PEERS / "jax_workloads.py"]
        self.server = Server("JAX", self.command)
        self.workloads = self.server.answer().split()
        self.latest = ""

    def time(self, workload: str, duration: float) -> float:
        if self.latest not in ("", workload):
            self.server.close()
            self.server = Server("JAX", self.command)
            self.server.answer()
        self.latest = workload
        return float(self.server.ask(f"{workload} {duration}"))


def median_of_turns(
    names: list[str], turn: Callable[[str], float], rounds: int
) -> dict[str, float]:
    """A machine's speed drifts, so the sides take turns, and who goes first alternates."""
    samples: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        for name in reversed(names) if number % 2 else names:
            samples[name].append(turn(name))
    return {name: statistics.median(times) for name, times in samples.items()}


def package_version(python: str, package: str) -> str:
    code = f"import importlib.metadata as m; print(m.version('{package}'))"
    return output_of(python, "-c", code).strip()


def torch_folder(python: str) -> Path:
    code = "import importlib.metadata as m; print(m.distribution('torch').locate_file('torch'))"
    return Path(output_of(python, "-c", code).strip())


def cmake_setting(build: Path, name: str) -> str:
    lines = (build / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


def build_peer(folder: str, tendril_build: Path, program: str, *options: str) -> Path:
    """Builds a program of `peers/folder` beside Tendril's build, with the same compiler."""
    build = tendril_build / folder
    compiler = cmake_setting(tendril_build, "CMAKE_CXX_COMPILER")
    options += ("-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_CXX_COMPILER={compiler}")
    output_of("cmake", "-S", PEERS / folder, "-B", build, "-G", "Ninja", *options)
    output_of("cmake", "--build", build, "--target", program)
    return build / program


def build_libtorch(python: str, tendril_build: Path, program: str) -> Path:
    return build_peer("libtorch", tendril_build, program, f"-DTORCH_DIR={torch_folder(python)}")
