"""Fits a pendulum's stiffness and damping with PyTorch, through the simulation in pendulum.cpp."""

import pendulum
import torch
from torch.autograd.function import FunctionCtx, once_differentiable

STEPS = 300


class Simulate(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: FunctionCtx, parameters: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(parameters, start)
        return torch.from_dlpack(pendulum.simulate(parameters.detach(), start.detach(), STEPS))

    @staticmethod
    @once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: FunctionCtx, d_angles: torch.Tensor) -> tuple[torch.Tensor, ...]:
        parameters, start = ctx.saved_tensors
        gradients = pendulum.pull_back(parameters.detach(), start.detach(), d_angles)
        return tuple(torch.from_dlpack(gradient) for gradient in gradients)


def fit(start: torch.Tensor, observed: torch.Tensor) -> torch.Tensor:
    parameters = torch.tensor([8.0, 1.0], dtype=start.dtype, requires_grad=True)
    optimizer = torch.optim.Adam([parameters], lr=0.05)
    for _ in range(400):
        optimizer.zero_grad()
        loss = torch.mean((Simulate.apply(parameters, start) - observed) ** 2)
        loss.backward()
        optimizer.step()
    return parameters.detach()


def main() -> None:
    start = torch.tensor(1.0, dtype=torch.float64)
    observed = Simulate.apply(torch.tensor([9.81, 0.3], dtype=torch.float64), start)
    stiffness, damping = fit(start, observed)
    print(f"stiffness {stiffness:.2f}, damping {damping:.2f}")


if __name__ == "__main__":
    main()
