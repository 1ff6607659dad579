"""The libraries that are compared, each behind one question: how long does a workload take?"""

import functools
import json
import subprocess
import sys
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

    @functools.cached_property
    def workloads(self) -> list[str]:
        return output_of(self.program, "--benchmark_list_tests").split()

    def report(self, workload: str, duration: float) -> dict[str, Any]:
        options = (f"--benchmark_filter=^{workload}$", f"--benchmark_min_time={duration}")
        return dict(json.loads(output_of(self.program, "--benchmark_format=json", *options)))

    def time(self, workload: str, duration: float) -> float:
        return float(self.report(workload, duration)["benchmarks"][0]["real_time"]) * 1e-9


class Jax:
    def __init__(self, python: str) -> None:
        self.process = subprocess.Popen(
            [python, PEERS / "jax_workloads.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.workloads = self.answer().split()

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit("JAX stopped without an answer")

    def time(self, workload: str, duration: float) -> float:
        print(workload, duration, file=self.process.stdin, flush=True)
        return float(self.answer())


def package_version(python: str, package: str) -> str:
    code = f"import importlib.metadata as m; print(m.version('{package}'))"
    return output_of(python, "-c", code).strip()


def torch_folder(python: str) -> Path:
    code = "import importlib.metadata as m; print(m.distribution('torch').locate_file('torch'))"
    return Path(output_of(python, "-c", code).strip())


def cmake_setting(build: Path, name: str) -> str:
    lines = (build / "CMakeCache.txt").read_text().splitlines()
    return next(line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))


def build_libtorch(python: str, tendril_build: Path) -> GoogleBenchmark:
    """Builds libtorch's workloads beside Tendril's build, with the same compiler."""
    build = tendril_build / "libtorch"
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_COMPILER": cmake_setting(tendril_build, "CMAKE_CXX_COMPILER"),
        "TORCH_DIR": torch_folder(python),
    }
    options = (f"-D{name}={value}" for name, value in settings.items())
    output_of("cmake", "-S", PEERS / "libtorch", "-B", build, "-G", "Ninja", *options)
    output_of("cmake", "--build", build)
    return GoogleBenchmark(build / "libtorch_benchmarks")
