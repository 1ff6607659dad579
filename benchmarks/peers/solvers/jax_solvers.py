"""The workloads of benchmarks/solvers/tendril.cpp in Diffrax, Optimistix and Optax.

`PROGRAM NAME` prints the seconds of the fastest method, timed as in timing.hpp there.
"""

import math
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median_high

import diffrax
import jax
import jax.numpy as jnp
import optax
import optimistix
from jax import Array

ACCURACY = 1e-6
TIGHTEST = 1e-12


def measure(solver: Callable[[Array, float], Array], given: Array, exact: Array = None) -> float:
    # The tolerance is an argument, so that trying many takes one compilation.
    jitted = jax.jit(solver)
    if exact is None:
        exact = jitted(given, TIGHTEST)
    for halves in range(4, 33):
        tolerance = 10 ** (-halves / 2)
        if jnp.max(abs(jitted(given, tolerance) / exact - 1)) <= ACCURACY:
            break
    else:
        return math.inf
    fixed = jax.jit(lambda x: solver(x, tolerance))
    fixed(given).block_until_ready()
    times: list[float] = []
    total = 0.0
    while total < 0.5 or len(times) < 3:
        start = time.perf_counter()
        fixed(given).block_until_ready()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return median_high(times)


def integrate(
    change: Callable[[Array], Array], method: object, y: Array, end: float, rtol: float, atol: float
) -> Array:
    term = diffrax.ODETerm(lambda t, y, args: change(y))
    control = diffrax.PIDController(rtol=rtol, atol=atol)
    path = diffrax.diffeqsolve(
        term, method, 0, end, None, y, stepsize_controller=control, throw=False
    )
    return path.ys[0]


def predators(rates: Array, tolerance: float) -> Array:
    def change(y: Array) -> Array:
        return jnp.stack([y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[2] * y[0] - rates[3])])

    return integrate(change, diffrax.Tsit5(), jnp.ones(2), 10, tolerance, tolerance)


def robertson(start: Array, tolerance: float) -> Array:
    def change(y: Array) -> Array:
        slow, fast = 0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] * y[1]
        return jnp.stack([-slow, slow - fast, fast])

    return integrate(change, diffrax.Kvaerno5(), start, 1e5, tolerance, 1e-4 * tolerance)


def height(x: Array) -> Array:
    a, b = jnp.split(x, 2)
    return jnp.sum(100 * (b - a * a) ** 2 + (1 - a) ** 2)


def by_optimistix(start: Array, tolerance: float) -> Array:
    method = optimistix.LBFGS(rtol=tolerance, atol=tolerance)
    return optimistix.minimise(
        lambda x, _: height(x), method, start, max_steps=2000, throw=False
    ).value


def by_optax(start: Array, tolerance: float) -> Array:
    method = optax.lbfgs()

    def step(carry: tuple[Array, object]) -> tuple[Array, object]:
        x, state = carry
        value, slope = optax.value_and_grad_from_state(height)(x, state=state)
        update, state = method.update(slope, state, x, value=value, grad=slope, value_fn=height)
        return x + update, state

    def goes_on(carry: tuple[Array, object]) -> Array:
        count, slope = (optax.tree.get(carry[1], name) for name in ("count", "grad"))
        return (count == 0) | ((count < 2000) & (jnp.max(abs(slope)) > tolerance))

    return jax.lax.while_loop(goes_on, step, (start, method.init(start)))[0]


def measure_valleys(size: int) -> float:
    start = 0.1 * jnp.sin(jnp.arange(1.0, size + 1))
    return min(measure(solver, start, jnp.ones(size)) for solver in (by_optimistix, by_optax))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    rates = jnp.array([1.5, 1, 1, 3])
    many_rates = jnp.outer(jnp.linspace(0.5, 1.5, 10_000), rates)
    gradient = jax.grad(lambda x, tolerance: predators(x, tolerance).sum())
    workloads = {
        "ode": partial(measure, predators, rates),
        "ode_grad": partial(measure, gradient, rates),
        "ode_stiff": partial(measure, robertson, jnp.array([1.0, 0, 0])),
        "ode_ensemble": partial(measure, jax.vmap(predators, (0, None)), many_rates),
        "lbfgs_10": partial(measure_valleys, 10),
        "lbfgs_100k": partial(measure_valleys, 100_000),
    }
    print(workloads[sys.argv[1]]())


if __name__ == "__main__":
    main()
