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
FULL_SIDE = 8192
LEAST_SIDE = 64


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


def make_block(features: int, hidden: int) -> torch.nn.ModuleList:
    """The layers before attention, the one after it, and the perceptron."""
    nn = torch.nn
    project = nn.Sequential(nn.LayerNorm(features), nn.Linear(features, 3 * features))
    out = nn.Sequential(nn.Linear(features, features), nn.Dropout(0.1))
    widen = (nn.LayerNorm(features), nn.Linear(features, hidden), nn.GELU("tanh"))
    perceptron = nn.Sequential(*widen, nn.Linear(hidden, features), nn.Dropout(0.1))
    return nn.ModuleList((project, out, perceptron))


def gpt2_step(side: int) -> Step:
    is_full, length = side >= FULL_SIDE, side // 64
    vocabulary, layers, heads, features = (50257, 12, 12, 768) if is_full else (64, 1, 2, 16)
    hidden = 3072 if is_full else 32
    tokens = torch.nn.Parameter(0.02 * torch.randn(vocabulary, features))
    places = torch.nn.Parameter(0.02 * torch.randn(1024, features))
    blocks = [make_block(features, hidden) for _ in range(layers)]
    norm = torch.nn.LayerNorm(features)
    parameters = [tokens, places, *torch.nn.ModuleList((*blocks, norm)).parameters()]
    optimizer = torch.optim.AdamW(parameters, lr=1e-4, fused=True)
    ids = torch.randint(vocabulary, (2, length + 1))

    def step() -> None:
        optimizer.zero_grad()
        x = functional.dropout(functional.embedding(ids[:, :-1], tokens) + places[:length], 0.1)
        for project, out, perceptron in blocks:
            q, k, v = project(x).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + out(attended.transpose(1, 2).flatten(-2))
            x = x + perceptron(x)
        logits = norm(x) @ tokens.T
        functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten()).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()

    return step


def evoformer_grad(rows: int, residues: int) -> Step:
    """PyTorch's fused attention takes one bias, so the mask is added to it."""
    shape, half = (rows, 8, residues, 32), torch.bfloat16
    q, k, v = (torch.randn(shape, dtype=half, requires_grad=True) for _ in range(3))
    bias = torch.randn(1, 8, residues, residues, dtype=half, requires_grad=True)
    mask = torch.where(torch.randn(rows, 1, 1, residues) < 1.3, 0, -1e9).to(half)
    cotangent = torch.randn(shape, dtype=half)
    return lambda: torch.autograd.grad(
        functional.scaled_dot_product_attention(q, k, v, bias + mask), (q, k, v, bias), cotangent
    )


def rk4_runs(start: torch.Tensor) -> torch.Tensor:
    def slope(y: torch.Tensor) -> torch.Tensor:
        return torch.stack((y[0] * (1.1 - 0.4 * y[1]), y[1] * (0.1 * y[0] - 0.4)))

    y, h = start.abs(), 0.01
    for _ in range(100):
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        k4 = slope(y + h * k3)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return y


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
        "add_strided_large": Workload(on_inputs(lambda x: x[:, ::2] + 1, large), 6),
        "chain_large_jit": streaming(on_inputs(lambda x: (x * 0.5 + 1).tanh() * x, large), 8),
        "topk_large": Workload(on_inputs(lambda x: x.topk(8), large), 4),
        "mlp_step": Workload(mlp_step, ratio_target=1),
        "mlp_step_jit": Workload(mlp_step),
        "gpt2_step": Workload(lambda: gpt2_step(side)),
        "gpt2_step_jit": Workload(lambda: gpt2_step(side), ratio_target=1),
        "evoformer_grad_bfloat16": Workload(
            lambda: evoformer_grad(side // 64, side // 32), ratio_target=1
        ),
        "rk4_vmap_jit": Workload(on_inputs(rk4_runs, (2, side**2 // 64)), ratio_target=20),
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
        self.counts: list[str] = []

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit("Tendril stopped without an answer")

    def time(self, workload: str, duration: float) -> float:
        """It also notes the kernels and the launches of a call."""
        print(workload, duration, file=self.process.stdin, flush=True)
        seconds, *self.counts = self.answer().split()
        return float(seconds)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run benchmarks", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", help="a regular expression for the workloads to run")
    add("--rounds", type=int, default=5, help="turns that each side takes (default: 5)")
    add("--seconds", type=float, default=0.1, help="least length of a turn (default: 0.1)")
    add("--side", type=int, default=FULL_SIDE, help="of the large square arrays (default: 8192)")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the script")
    add("--launcher", required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.side < LEAST_SIDE or not arguments.seconds > 0:
        parser.error(f"--rounds and --seconds must be positive, and --side at least {LEAST_SIDE}")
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
    headings = "workload | Tendril, µs | PyTorch, µs | ratio | share of copy | target"
    print(f"| {headings} | kernels | launches |")
    print("| --- " * 8 + "|")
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
        cells += tendril.counts
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
