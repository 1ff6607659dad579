"""Has PyTorch write tests/io/fixtures/torch_*.safetensors: modules' weights, and their outputs.

It needs torch and safetensors. The tests in tests/io have the same models in Tendril's layers.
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


class Reader(nn.Module):  # type: ignore[misc]
    """The layers whose tensors are packed, doubled or tied."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(5, 4)
        self.stem = nn.Sequential(
            nn.Conv1d(4, 4, 2), nn.GroupNorm(2, 4), nn.BatchNorm1d(4), nn.Dropout(0.5)
        )
        self.attention = nn.MultiheadAttention(4, 2, dropout=0.1, batch_first=True)
        self.cross = nn.MultiheadAttention(4, 2, kdim=3, vdim=3, batch_first=True)
        self.gru = nn.GRUCell(4, 4)
        self.lstm = nn.LSTMCell(4, 4)
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, ids: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        """From ids [batch, length] to the logits after the last."""
        x = self.stem(self.embedding(ids).mT).mT
        x = self.cross(self.attention(x, x, x)[0], context, context)[0]
        hidden = state = None
        for step in x.unbind(1):
            hidden = self.gru(step, hidden)
            state = self.lstm(hidden, state)
        assert state is not None
        return self.head(state[0])


def scramble(model: nn.Module) -> nn.Module:
    """Gives every weight and statistic a value of its own, so that no mix-up goes unseen."""
    for name, value in model.state_dict().items():
        if value.is_floating_point():
            value.uniform_(0.5 if name.endswith("running_var") else -1, 1)
    return model.eval().requires_grad_(False)


def write_sequence_models() -> None:
    torch.manual_seed(0)
    reader = scramble(Reader())
    stacks = scramble(nn.ModuleDict({"lstm": nn.LSTM(3, 2, 2), "gru": nn.GRU(2, 2, bias=False)}))
    for name, model in (("reader", reader), ("stacks", stacks)):
        weights = {key: value.clone() for key, value in model.state_dict().items()}
        save_file(weights, FOLDER / f"torch_{name}.safetensors")
    ids = torch.randint(5, (2, 6))
    context = torch.randn(2, 3, 3)
    stacked = stacks["gru"](stacks["lstm"](context)[0])[0]
    example = {"ids": ids, "context": context, "logits": reader(ids, context), "stacked": stacked}
    save_file(example, FOLDER / "torch_reader_example.safetensors")


def write_classifier() -> None:
    torch.manual_seed(0)
    model = scramble(Classifier())
    save_file(model.state_dict(), FOLDER / "torch_classifier.safetensors", {"format": "pt"})
    ids = torch.randint(5, (3, 5))
    save_file({"ids": ids, "logits": model(ids)}, FOLDER / "torch_example.safetensors")


if __name__ == "__main__":
    write_classifier()
    write_sequence_models()
