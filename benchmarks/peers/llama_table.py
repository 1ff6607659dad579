"""Times the Llama example beside transformers and llama.cpp, and prints a Markdown table.

Each side reads a prompt of 128 tokens and then writes 64 greedily. The sides take turns, and each
rate is the median of the rounds.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

PROMPT_TOKENS = 128
NEW_TOKENS = 64
LICENCE = " ".join((Path(__file__).resolve().parents[2] / "LICENSE").read_text().split())


class Run(NamedTuple):
    """The rates are in tokens a second."""

    prompt: float
    decoding: float
    peak_megabytes: float = 0


def run_tendril(program: Path, folder: Path, prompt: str, dtype: str) -> Run:
    options = (f"--model={folder}", f"--prompt={prompt}", f"--dtype={dtype}", "--temperature=0")
    # A child of this process would start with this one's peak of memory.
    command = ["/usr/bin/time", "--format=%M", str(program), *options, f"--tokens={NEW_TOKENS}"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    decoding, count, seconds, kilobytes = map(float, re.findall(r"[\d.]*\d", report)[1:])
    return Run(count / seconds, decoding, kilobytes * 1024 / 1e6)


def run_transformers(model: PreTrainedModel, ids: list[int]) -> Run:
    unseen, cache, times = torch.tensor([ids]), None, [time.perf_counter()]
    for _ in range(NEW_TOKENS):
        output = model(unseen, past_key_values=cache, logits_to_keep=1)
        unseen, cache = output.logits.argmax(-1), output.past_key_values
        times.append(time.perf_counter())
    return Run(len(ids) / (times[1] - times[0]), (NEW_TOKENS - 1) / (times[-1] - times[1]))


def run_llama_cpp(gguf: Path) -> Run:
    def rate(prompt: int, new: int, depth: int) -> float:
        sizes = f"-p {prompt} -n {new} -d {depth} -t {len(os.sched_getaffinity(0))} -r 1 -o json"
        command = ["llama-bench", "-m", str(gguf), *sizes.split()]
        output = subprocess.run(command, capture_output=True, check=True).stdout
        return float(json.loads(output)[0]["avg_ts"])

    return Run(rate(PROMPT_TOKENS, 0, 0), rate(0, NEW_TOKENS, PROMPT_TOKENS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/release/examples/llama")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gguf", type=Path, help="the same model for llama-bench, in Q8_0")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    torch.set_grad_enabled(False)
    tokenizer = AutoTokenizer.from_pretrained(arguments.folder)
    ids = tokenizer.encode(LICENCE, verbose=False)[:PROMPT_TOKENS]
    ours = partial(run_tendril, arguments.program, arguments.folder, tokenizer.decode(ids))
    sides: dict[str, Callable[[], Run]] = {}
    for dtype in ("float32", "bfloat16"):
        model = AutoModelForCausalLM.from_pretrained(arguments.folder, dtype=dtype)
        sides[f"Tendril, {dtype}"] = partial(ours, dtype)
        sides[f"transformers, {dtype}"] = partial(run_transformers, model, ids)
    sides["Tendril, int8"] = partial(ours, "int8")
    if arguments.gguf:
        sides["llama.cpp, Q8_0"] = partial(run_llama_cpp, arguments.gguf)

    rounds = [[side() for side in sides.values()] for _ in range(arguments.rounds)]
    print("| | prompt, tokens/s | decoding, tokens/s | peak memory |\n| --- | --- | --- | --- |")
    for name, runs in zip(sides, zip(*rounds, strict=True), strict=True):
        prompt, decoding, peak = map(statistics.median, zip(*runs, strict=True))
        print(f"| {name} | {prompt:.0f} | {decoding:.1f} | {f'{peak:.0f} MB' if peak else ''} |")


if __name__ == "__main__":
    main()
