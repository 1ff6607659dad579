"""The workloads of attention on JAX, through `jax.nn.dot_product_attention` under jit."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

Arrays = list[jax.Array]
Step = Callable[[], object]


def normals(shapes: list[tuple[int, ...]], dtype: DTypeLike = jnp.float32) -> Arrays:
    return [jax.random.normal(jax.random.key(i), shape, dtype) for i, shape in enumerate(shapes)]


def step_of(
    attend: Callable[[Arrays, jax.Array | None], jax.Array],
    x: Arrays,
    mask: jax.Array | None,
    *,
    gradient: bool,
) -> Step:
    function = jax.grad(lambda y, seen: attend(y, seen).sum()) if gradient else attend
    compiled = jax.jit(function)
    return lambda: jax.block_until_ready(compiled(x, mask))


def evoformer(
    shape: tuple[int, int, int, int], dtype: DTypeLike = jnp.float32, *, gradient: bool = False
) -> Step:
    rows, residues, heads, _ = shape
    x = normals([shape, shape, shape, (1, heads, residues, residues)], dtype)
    mask = jax.random.uniform(jax.random.key(4), (rows, 1, 1, residues)) < 0.9

    def attend(y: Arrays, seen: jax.Array | None) -> jax.Array:
        return jax.nn.dot_product_attention(y[0], y[1], y[2], bias=y[3], mask=seen)

    return step_of(attend, x, mask, gradient=gradient)


def causal(shape: tuple[int, ...], *, gradient: bool = False) -> Step:
    def attend(y: Arrays, _: jax.Array | None) -> jax.Array:
        return jax.nn.dot_product_attention(y[0], y[1], y[2], is_causal=True)

    return step_of(attend, normals([shape] * 3), None, gradient=gradient)


def decode(filled: int) -> Step:
    def attend(y: Arrays, seen: jax.Array | None) -> jax.Array:
        return jax.nn.dot_product_attention(y[0], y[1], y[2], mask=seen)

    x = normals([(1, 1, 12, 64), (1, 1024, 12, 64), (1, 1024, 12, 64)])
    return step_of(attend, x, jnp.arange(1024).reshape(1, 1, 1, -1) < filled, gradient=False)


ATTENTION_WORKLOADS: dict[str, Callable[[], Step]] = {
    "evoformer_forward": partial(evoformer, (32, 256, 4, 32)),
    "evoformer_grad": partial(evoformer, (32, 256, 4, 32), gradient=True),
    "evoformer_forward_bf16": partial(evoformer, (32, 256, 4, 32), jnp.bfloat16),
    "evoformer_grad_bf16": partial(evoformer, (32, 256, 4, 32), jnp.bfloat16, gradient=True),
    "evoformer_forward_odd": partial(evoformer, (19, 203, 3, 27)),
    "evoformer_grad_odd": partial(evoformer, (19, 203, 3, 27), gradient=True),
    "attention_causal": partial(causal, (1, 1024, 12, 64)),
    "attention_causal_grad": partial(causal, (1, 1024, 12, 64), gradient=True),
    "attention_decode": partial(decode, 1024),
    "attention_decode_early": partial(decode, 100),
}
