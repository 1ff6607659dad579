"""Checks the ResNet example against timm, on the published resnet18.a1_in1k.

With --write-fixture it instead writes tests/fixtures/resnet: a narrow model with random weights,
an image, and PyTorch's logits. It needs torch and timm.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch.nn import functional

ROOT = Path(__file__).resolve().parent.parent
MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
DEVIATION = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def write_example(model: torch.nn.Module, height: int, width: int, folder: Path) -> None:
    """Writes an image of noisy waves that is wider than high, and the model's logits for it."""
    rows, columns, channels = np.indices((height, width, 3))
    waves = np.sin(rows * (channels + 1) / 9) * np.cos(columns * (3 - channels) / 14)
    image = (127 + 100 * waves + np.random.default_rng(0).uniform(-25, 25, waves.shape)).round()
    square = torch.tensor(image, dtype=torch.float32).narrow(1, (width - height) // 2, height)
    pixels = functional.interpolate(
        square.permute(2, 0, 1)[None], (224, 224), mode="bicubic", antialias=True
    )
    with torch.no_grad():
        logits = model.eval()((pixels / 255 - MEAN) / DEVIATION)[0]
    np.save(folder / "image.npy", image.astype(np.uint8))
    np.save(folder / "logits.npy", logits.numpy())


def write_fixture() -> None:
    torch.manual_seed(0)
    model = timm.create_model("resnet18", channels=(2, 4, 8, 16), num_classes=10)
    for name, value in model.state_dict().items():
        if value.ndim == 1:
            value.normal_(1 if name.endswith(("weight", "running_var")) else 0, 0.2)
        elif value.ndim > 1:
            value.normal_(0, value[0].numel() ** -0.5)
    folder = ROOT / "tests/fixtures/resnet"
    save_file(model.bfloat16().state_dict(), folder / "model.safetensors")
    write_example(model.float(), 40, 50, folder)


def compare(program: Path) -> int:
    checkpoint = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    model = timm.create_model("resnet18")
    model.load_state_dict(load_file(checkpoint))
    with tempfile.TemporaryDirectory() as folder:
        write_example(model, 375, 500, Path(folder))
        files = [f"--image={folder}/image.npy", f"--expected={folder}/logits.npy"]
        return subprocess.run([program, f"--model={checkpoint}", *files]).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("program", nargs="?", type=Path, help="build/release/examples/resnet")
    choice.add_argument("--write-fixture", action="store_true")
    arguments = parser.parse_args()
    if arguments.write_fixture:
        write_fixture()
    else:
        sys.exit(compare(arguments.program))


if __name__ == "__main__":
    main()
