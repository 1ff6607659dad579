"""Times Fourier transforms beside SciPy, and special functions beside PyTorch and JAX.

Its arguments are Tendril's program, the number of rounds and a filter. A ratio is the time of the
fastest peer over Tendril's.
"""

import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean, median
from typing import Any, TypeAlias

import jax
import numpy as np
import scipy.fft
import torch
from numpy.typing import NDArray

Calls = list[Callable[[], object]]
Array: TypeAlias = NDArray[np.inexact[Any]]
Case = tuple[str, Array, Calls]

LINES = [
    (1024,),
    (65536,),
    (1 << 20,),
    (1000,),
    (100_000,),
    (1009,),
    (65537,),
    (256, 1024),
    (1000, 360),
    (64, 257),
]
ANYWHERE, POSITIVE, SHARE = (-6, 6), (0.1, 20), (0, 1)
SPECIAL = {
    **dict.fromkeys(("erfc", "erfcx", "ndtr", "log_ndtr", "log_sigmoid"), (ANYWHERE,)),
    **dict.fromkeys(("i0", "i1", "i0e", "i1e", "sinc", "cbrt"), (ANYWHERE,)),
    **dict.fromkeys(("digamma", "polygamma", "rsqrt"), (POSITIVE,)),
    **dict.fromkeys(("ndtri", "logit"), (SHARE,)),
    **dict.fromkeys(("xlogy", "xlog1py", "betaln", "gammainc", "gammaincc"), (POSITIVE, POSITIVE)),
    "betainc": (POSITIVE, POSITIVE, SHARE),
}


def transforms(dtype: str) -> Iterator[Case]:
    generator = np.random.default_rng(0)
    lines = [(name, shape) for name in ("fft", "rfft") for shape in LINES]
    others = [
        ("irfft", (32769,)),
        ("irfft", (256, 513)),
        ("fft2", (512, 512)),
        ("rfft2", (1000, 1000)),
    ]
    for name, shape in lines + others:
        x = generator.normal(size=shape).astype(dtype)
        x = x if name.startswith("r") else x + 1j * x[..., ::-1]
        threads = {1, len(os.sched_getaffinity(0))}
        yield name, x[None], [partial(getattr(scipy.fft, name), x, workers=n) for n in threads]


def peer_calls(name: str, x: Array) -> Calls:
    calls: Calls = []
    order = (2,) if name == "polygamma" else ()
    torch_name = name.replace("log_sigmoid", "logsigmoid")
    if home := next(
        (m for m in (torch.special, torch, torch.nn.functional) if hasattr(m, torch_name)), None
    ):
        calls.append(partial(getattr(home, torch_name), *order, *torch.from_numpy(x)))
    if home := next(
        (m for m in (jax.scipy.special, jax.nn, jax.numpy, jax.lax) if hasattr(m, name)), None
    ):
        jitted, given = jax.jit(partial(getattr(home, name), *order)), list(jax.numpy.asarray(x))
        calls.append(lambda: jitted(*given).block_until_ready())
    return calls


def special_functions(dtype: str) -> Iterator[Case]:
    generator = np.random.default_rng(0)
    for name, ranges in SPECIAL.items():
        x = np.array([generator.uniform(*each, 65536) for each in ranges], dtype)
        yield name, x, peer_calls(name, x)


def seconds_of(call: Callable[[], object]) -> float:
    times: list[float] = []
    while math.fsum(times) < 0.05 or len(times) < 3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def ratio_of(program: str, name: str, x: Array, calls: Calls, rounds: int) -> tuple[float, float]:
    """Tendril's time, and the ratio."""
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, x)
        ours, ratios = [], []
        for _ in range(rounds):
            # Until the peers' threads have stopped spinning.
            time.sleep(0.02)
            ours.append(
                float(subprocess.check_output(program, input=f"{name} {file.name}", text=True))
            )
            ratios.append(min(map(seconds_of, calls)) / ours[-1])
    return median(ours), median(ratios)


def main() -> None:
    program, rounds, pattern = sys.argv[1:]
    jax.config.update("jax_enable_x64", True)
    for cases, least in ((transforms, 0.9), (special_functions, 0.8)):
        ratios = []
        print("\n| function | shape | float32 | ratio | float64 | ratio |\n" + "| --- " * 6 + "|")
        for both in zip(cases("float32"), cases("float64"), strict=True):
            name, x, _ = both[0]
            if re.search(pattern, name):
                found = [ratio_of(program, *case, int(rounds)) for case in both]
                ratios += [ratio for _, ratio in found]
                cells = " | ".join(f"{ours * 1e6:.1f} µs | {ratio:.2f}x" for ours, ratio in found)
                print(f"| `{name}` | {' x '.join(map(str, x.shape[1:]))} | {cells} |", flush=True)
        if ratios:
            print(f"\nMean: {geometric_mean(ratios):.2f}x, for a target of 1.5x.", end=" ")
            print(f"Least: {min(ratios):.2f}x, for a target of {least}x.")


if __name__ == "__main__":
    main()
