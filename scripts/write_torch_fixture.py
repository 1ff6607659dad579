"""Has PyTorch write tests/io/fixtures/torch_*.safetensors: a module's weights, and its output.

It needs torch and safetensors. tests/io/layers_test.cpp has the same model in Tendril's layers.
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

FOLDER = Path(__file__).resolve().parent.parent / "tests/io/fixtures"


class Classifier(nn.Module):  # type: ignore[misc]
    """One of each layer whose weights Tendril converts."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(5, 2)
        self.line = nn.Conv1d(2, 2, 2)
        self.image = nn.Conv2d(2, 4, (2, 3), groups=2)
        self.batch_norm = nn.BatchNorm2d(4)
        self.layer_norm = nn.LayerNorm(4)
        self.rms_norm = nn.RMSNorm(4, eps=1e-6)
        last = nn.Sequential(nn.Linear(4, 3, bias=False))
        self.head = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Dropout(0.5), last)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """From ids [height, width] to logits whose channels come last."""
        rows = self.line(self.embedding(ids).permute(0, 2, 1))
        image = self.batch_norm(self.image(rows.permute(1, 0, 2)[None]))
        return self.head(self.rms_norm(self.layer_norm(image[0].permute(1, 2, 0))))


def main() -> None:
    """Gives every weight and statistic a value of its own, so that no mix-up goes unseen."""
    torch.manual_seed(0)
    model = Classifier().eval()
    for name, value in model.state_dict().items():
        if value.is_floating_point():
            value.uniform_(0.5 if name.endswith("running_var") else -1, 1)
    save_file(model.state_dict(), FOLDER / "torch_classifier.safetensors", {"format": "pt"})
    ids = torch.randint(5, (3, 5))
    save_file({"ids": ids, "logits": model(ids).detach()}, FOLDER / "torch_example.safetensors")


if __name__ == "__main__":
    main()
