"""Times Tendril beside PyTorch on one GPU, and prints a Markdown table with the targets.

The sides take turns, and each time is the median of the rounds. A ratio is PyTorch's time divided
by Tendril's. Bandwidth counts the bytes that an op must read and write, as a share of what a plain
copy on the device reaches.
"""

import argparse
import itertools
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional

Step = Callable[[], object]

BANDWIDTH_TARGET = 0.8


@dataclass(frozen=True)
class Workload:
    """PyTorch's side of a workload of workloads.cpp, and what is asked of Tendril's."""

    setup: Callable[[], Step]
    # For each element of the large array. Such a workload may have the bandwidth target.
    bytes_moved: int = 0
    has_bandwidth_target: bool = False
    ratio_target: float = 0


def on_inputs(
    op: Callable[..., object], *shapes: tuple[int, ...], dtype: torch.dtype = torch.float32
) -> Callable[[], Step]:
    def setup() -> Step:
        inputs = [torch.randn(shape, dtype=dtype) for shape in shapes]
        return lambda: op(*inputs)

    return setup


def mlp_step() -> Step:
    widths = (784, 256, 256, 10)
    layers = [torch.nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    model = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    x, labels = torch.randn(128, widths[0]), torch.arange(128) % 10

    def step() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    return step


def workloads(side: int) -> dict[str, Workload]:
    large, row, half = (side, side), (side,), torch.bfloat16

    def streaming(setup: Callable[[], Step], bytes_moved: int) -> Workload:
        return Workload(setup, bytes_moved, has_bandwidth_target=True)

    return {
        "add_large": streaming(on_inputs(torch.add, large, large), 12),
        "add_large_bfloat16": streaming(on_inputs(torch.add, large, large, dtype=half), 6),
        "add_bias_large": streaming(on_inputs(torch.add, large, row), 8),
        "exp_large": streaming(on_inputs(torch.exp, large), 8),
        "gelu_large": streaming(on_inputs(functional.gelu, large), 8),
        "cast_large": streaming(on_inputs(lambda x: x.to(half), large), 6),
        "sum_large": streaming(on_inputs(torch.sum, large), 4),
        "sum_axis0_large": streaming(on_inputs(lambda x: x.sum(0), large), 4),
        "sum_axis1_large": streaming(on_inputs(lambda x: x.sum(1), large), 4),
        "max_axis1_large": streaming(on_inputs(lambda x: x.amax(1), large), 4),
        "transpose_large": Workload(on_inputs(lambda x: x.T.contiguous(), large), 8),
        "softmax_large": Workload(on_inputs(lambda x: x.softmax(-1), large), 8),
        "layer_norm_large": Workload(
            on_inputs(lambda x, w: functional.layer_norm(x, row, w, w), large, row), 8
        ),
        "matmul_large": Workload(on_inputs(torch.mm, large, large), ratio_target=0.95),
        "matmul_large_bfloat16": Workload(
            on_inputs(torch.mm, large, large, dtype=half), ratio_target=0.95
        ),
        "add_8": Workload(on_inputs(torch.add, (8,), (8,)), ratio_target=2),
        "exp_8": Workload(on_inputs(torch.exp, (8,)), ratio_target=2),
        "sum_1024": Workload(on_inputs(torch.sum, (1024,)), ratio_target=2),
        "matmul_32": Workload(on_inputs(torch.mm, (32, 32), (32, 32)), ratio_target=2),
        "mlp_step": Workload(mlp_step, ratio_target=1),
    }


def time_pytorch(setup: Callable[[], Step], device: str, duration: float) -> float:
    """Doubles the number of calls until they take long enough, as workloads.cpp does."""
    # A default device would slow every call, so it serves the setup alone.
    with torch.device(device):
        step = setup()
    wait = getattr(torch, device).synchronize
    calls = 1
    while True:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        wait()
        elapsed = time.perf_counter() - start
        if calls > 1 and elapsed >= duration:
            return elapsed / calls
        calls *= 2


class Tendril:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.workloads = self.answer().split()

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit("Tendril stopped without an answer")

    def time(self, workload: str, duration: float) -> float:
        print(workload, duration, file=self.process.stdin, flush=True)
        return float(self.answer())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run benchmarks", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", help="a regular expression for the workloads to run")
    add("--rounds", type=int, default=5, help="turns that each side takes (default: 5)")
    add("--seconds", type=float, default=0.1, help="least length of a turn (default: 0.1)")
    add("--side", type=int, default=8192, help="of the large square arrays (default: 8192)")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the script")
    add("--launcher", required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.side < 1 or not arguments.seconds > 0:
        parser.error("--rounds, --seconds and --side must be positive")
    try:
        arguments.filter = re.compile(arguments.filter)
    except re.error as error:
        parser.error(f"the filter is not a regular expression: {error}")
    return arguments


def verdict(workload: Workload, ratio: float, share: float) -> str:
    if workload.has_bandwidth_target:
        return f"{BANDWIDTH_TARGET:.0%} of copy: {'met' if share >= BANDWIDTH_TARGET else 'missed'}"
    if workload.ratio_target:
        return f"{workload.ratio_target}x: {'met' if ratio >= workload.ratio_target else 'missed'}"
    return ""


def main() -> None:
    arguments = parse_arguments()
    device, side, seconds = arguments.device, arguments.side, arguments.seconds
    tendril = Tendril([arguments.launcher, "workloads", device, str(side)])
    table = workloads(side)
    if set(table) != set(tendril.workloads):
        sys.exit(f"Only one side has: {' '.join(set(table) ^ set(tendril.workloads))}")
    names = list(filter(arguments.filter.search, table))
    if not names:
        sys.exit(f"No workload matches the filter. There are: {' '.join(table)}")

    # Tendril adds half types in float32 throughout. Neither side uses TF32.
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    rounds = range(arguments.rounds)
    copy = on_inputs(lambda to, source: to.copy_(source), (side, side), (side, side))
    copy_rate = 8 * side**2 / statistics.median(time_pytorch(copy, device, seconds) for _ in rounds)
    machine = torch.cuda.get_device_name() if device == "cuda" else "The CPU, not a GPU"
    print(f"{machine}; torch {torch.__version__}; a copy moves {copy_rate / 1e9:.0f} GB/s.")
    print(f"Large arrays are {side} x {side}. Medians of {arguments.rounds} rounds.\n")
    print("| workload | Tendril, µs | PyTorch, µs | ratio | share of copy | target |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in names:
        workload = table[name]
        turns = [
            (tendril.time(name, seconds), time_pytorch(workload.setup, device, seconds))
            for _ in rounds
        ]
        ours, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
        share = workload.bytes_moved * side**2 / ours / copy_rate
        cells = [f"`{name}`", f"{ours * 1e6:.2f}", f"{theirs * 1e6:.2f}", f"{theirs / ours:.2f}x"]
        cells += [f"{share:.0%}" if share else "", verdict(workload, theirs / ours, share)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
