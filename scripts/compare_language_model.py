"""Checks the GPT-2 or the Llama example against transformers, on a published model in a folder."""

import argparse
import copy
import random
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

TOLERANCE = 1e-3
LICENCE_FILE = Path(__file__).resolve().parent.parent / "LICENSE"
LICENCE = LICENCE_FILE.read_text()
PROMPTS = (
    "The meaning of life is",
    "  It's 25 °C in Zürich;\r\n\t Привет, 世界! 🌱 <|endoftext|>x = [1, 2]",
)


def mixed_text(length: int) -> str:
    """Any character that Python knows, among the signs at which words are cut."""
    characters = [chr(code) for code in range(1, sys.maxunicode + 1)]
    known = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
    spaces = [c for c in known if c.isspace()]
    joints = [" ", " ", "  ", "\n", "'s", "'ll", "'T", "the", "42", ".", "\u180e", "<|endoftext|>"]
    generator = random.Random(0)
    pools = generator.choices((known, known[:2000], spaces, joints), (3, 2, 1, 5), k=length)
    return "".join(map(generator.choice, pools))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/release/examples/gpt2")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()

    def run(prompt: str, *options: str) -> str:
        dtype = ["--dtype=float32"] if is_llama else []
        given = (f"--model={arguments.folder}", f"--prompt={prompt}", *dtype, *options)
        command = [arguments.program, *given]
        result = subprocess.run(command, capture_output=True)
        if result.returncode != 0:
            sys.exit(result.stderr.decode())
        return result.stdout.decode()

    model = AutoModelForCausalLM.from_pretrained(arguments.folder, dtype=torch.float32)
    model.eval().requires_grad_(False)
    is_llama = model.config.model_type != "gpt2"
    # AutoTokenizer would put its own stages in place of some that a tokenizer.json names.
    kind = PreTrainedTokenizerFast if is_llama else AutoTokenizer
    tokenizer = kind.from_pretrained(arguments.folder)
    passed = []

    def report(ok: bool, text: str) -> None:
        print("ok    " if ok else "FAILED", text, flush=True)
        passed.append(ok)

    # The example refuses a byte that the vocabulary lacks, where transformers drops it.
    mixed = mixed_text(30_000)
    lost = {c for c in set(mixed) if c not in tokenizer.decode(tokenizer.encode("a" + c))}
    text = LICENCE + "".join(c for c in mixed if c not in lost)
    expected = tokenizer.encode(text, verbose=False)
    same = [int(word) for word in run(text, "--ids").split()] == expected
    report(same, f"the {len(expected)} token ids of {len(text)} characters")

    # The licence as prose, and with its runs of spaces.
    long_prompts = (
        tokenizer.decode(tokenizer.encode(whole, verbose=False)[:1023])
        for whole in (" ".join(LICENCE.split()), LICENCE)
    )
    for prompt in (*PROMPTS, *long_prompts):
        with tempfile.TemporaryDirectory() as folder:
            run(prompt, f"--logits={folder}/logits.npy")
            ours = np.load(f"{folder}/logits.npy")
        ids = torch.tensor([tokenizer.encode(prompt)])
        theirs = model(ids).logits[0].numpy()
        errors = np.abs(ours - theirs).max(axis=-1)
        summary = f"logits of {len(errors)} tokens: largest difference {errors.max():.1e}"
        if errors.max() <= TOLERANCE:
            report(True, summary)
            continue
        # Where the model magnifies rounding, transformers misses the tolerance against itself.
        exact = copy.deepcopy(model).double()(ids).logits[0].numpy()
        our_error, their_error = (np.abs(logits - exact).max() for logits in (ours, theirs))
        report(
            our_error <= their_error,
            f"{summary}, over {TOLERANCE} at {(errors > TOLERANCE).sum()} positions; from float64, "
            f"the example is {our_error:.1e} away and transformers {their_error:.1e}",
        )

    inputs = tokenizer(PROMPTS[0], return_tensors="pt")
    greedy = model.generate(**inputs, do_sample=False, max_new_tokens=40)[0]
    written = run(PROMPTS[0], "--temperature=0", "--tokens=40")
    report(written == tokenizer.decode(greedy, skip_special_tokens=True) + "\n", "40 greedy tokens")

    def perplexity(dtype: str) -> float:
        options = (f"--perplexity={LICENCE_FILE}", "--length=512", f"--dtype={dtype}", "--ids")
        return float(run("", *options).split()[1])

    if is_llama:
        usual = perplexity("float32")
        for dtype, tolerance in (("bfloat16", 0.01), ("float16", 0.01), ("int8", 0.02)):
            change = perplexity(dtype) / usual - 1
            report(abs(change) <= tolerance, f"{dtype} changes perplexity {usual} by {change:+.2%}")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
