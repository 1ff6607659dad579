"""Tendril's workloads on JAX, under jit wherever there is something to compile.

Prints the workloads' names. Then reads lines of `<workload> <seconds to run for>`, and answers
each with the seconds per call. One process serves every round, so a workload is compiled once.
"""

import functools
import itertools
import sys
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax_attention import ATTENTION_WORKLOADS

Mlp = list[dict[str, jax.Array]]
Step = Callable[[], object]
Gradient = Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array]]


def normal(seed: int, *shape: int) -> jax.Array:
    return jax.random.normal(jax.random.key(seed), shape)


def make_mlp(*widths: int) -> Mlp:
    return [
        {"w": normal(seed, inputs, outputs) / inputs**0.5, "b": jnp.zeros(outputs)}
        for seed, (inputs, outputs) in enumerate(itertools.pairwise(widths), start=2)
    ]


def predict(mlp: Mlp, x: jax.Array, activation: Callable[[jax.Array], jax.Array]) -> jax.Array:
    for layer in mlp[:-1]:
        x = activation(x @ layer["w"] + layer["b"])
    return x @ mlp[-1]["w"] + mlp[-1]["b"]


def squared_error(mlp: Mlp, x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.mean(jnp.square(predict(mlp, x, jnp.tanh) - y))


def cross_entropy(mlp: Mlp, x: jax.Array, labels: jax.Array) -> jax.Array:
    log_probabilities = jax.nn.log_softmax(predict(mlp, x, jax.nn.relu))
    return -jnp.mean(jnp.take_along_axis(log_probabilities, labels[:, None], axis=1))


def training_step(
    loss: Callable[[Mlp, jax.Array, jax.Array], jax.Array], mlp: Mlp, x: jax.Array, y: jax.Array
) -> Step:
    def descend(mlp: Mlp, x: jax.Array, y: jax.Array) -> tuple[jax.Array, Mlp]:
        value, grads = jax.value_and_grad(loss)(mlp, x, y)
        return value, jax.tree.map(lambda p, g: p - 0.01 * g, mlp, grads)

    compiled = jax.jit(descend, donate_argnums=0)

    def step() -> object:
        nonlocal mlp
        value, mlp = compiled(mlp, x, y)
        return value.block_until_ready()

    return step


def jitted_pendulum() -> Gradient:
    def swing(q: jax.Array, p: jax.Array) -> jax.Array:
        for _ in range(100):
            p -= 0.01 * jnp.sin(q)
            q += 0.01 * p
        return jnp.sum(q * q)

    gradient: Gradient = jax.jit(jax.grad(swing, argnums=(0, 1)))
    return gradient


def pendulum_grad() -> Step:
    gradient = jitted_pendulum()
    q, p = normal(0, 8), normal(1, 8)
    return lambda: gradient(q, p)[0].block_until_ready()


def pendulum_jit_first() -> Step:
    q, p = normal(0, 8), normal(1, 8)
    return lambda: jitted_pendulum()(q, p)[0].block_until_ready()


def chain(shape: tuple[int, ...], dtype: str) -> Step:
    compiled = jax.jit(lambda u, v: jnp.tanh(u * v + 1) * u - 0.5 * jnp.exp(-v * v))
    with jax.enable_x64(dtype == "float64"):
        u, v = normal(0, *shape), normal(1, *shape)

    def step() -> object:
        with jax.enable_x64(dtype == "float64"):
            return compiled(u, v).block_until_ready()

    return step


def tiny_mlp_step() -> Step:
    mlp = make_mlp(16, 32, 32, 1)
    return training_step(squared_error, mlp, normal(0, 32, 16), normal(1, 32, 1))


def mlp_step() -> Step:
    mlp = make_mlp(784, 256, 256, 10)
    labels = jnp.argmax(normal(1, 128, 10), axis=1)
    return training_step(cross_entropy, mlp, normal(0, 128, 784), labels)


def per_example() -> Step:
    gradients = jax.jit(jax.vmap(jax.grad(squared_error), in_axes=(None, 0, 0)))
    mlp, x, y = make_mlp(16, 32, 32, 1), normal(0, 32, 16), normal(1, 32, 1)
    # The results of one compiled call become ready together, so waiting for one is enough.
    return lambda: gradients(mlp, x, y)[0]["w"].block_until_ready()


def tree_roundtrip() -> Step:
    layers = [{"w": jnp.ones((4, 4)), "b": jnp.ones(4)} for _ in range(500)]

    def step() -> object:
        leaves, definition = jax.tree.flatten(layers)
        return jax.tree.unflatten(definition, leaves)

    return step


WORKLOADS: dict[str, Callable[[], Step]] = {
    make.__name__: make
    for make in (pendulum_grad, tiny_mlp_step, mlp_step, per_example, tree_roundtrip)
} | ATTENTION_WORKLOADS
WORKLOADS |= {
    "fused_chain": functools.partial(chain, (1 << 22,), "float32"),
    "fused_chain_odd": functools.partial(chain, (1009, 997), "float32"),
    "fused_chain_f64": functools.partial(chain, (1 << 22,), "float64"),
    "pendulum_jit": pendulum_grad,
    "pendulum_jit_first": pendulum_jit_first,
    "tiny_mlp_step_jit": tiny_mlp_step,
    "mlp_step_jit": mlp_step,
}


@functools.cache
def warmed_up(name: str) -> Step:
    step = WORKLOADS[name]()
    step()
    return step


def seconds_per_call(step: Step, duration: float) -> float:
    calls = 0
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < duration or calls == 0:
        # The first call goes alone, since one that compiles may outlast the whole turn.
        count = 10 if calls > 0 else 1
        for _ in range(count):
            step()
        calls += count
    return elapsed / calls


if __name__ == "__main__":
    print(*WORKLOADS, flush=True)
    for request in sys.stdin:
        workload, seconds = request.split()
        print(seconds_per_call(warmed_up(workload), float(seconds)), flush=True)
