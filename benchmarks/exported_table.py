"""Times the C of `export_c` beside the C that CasADi writes for the same cart-pole, both at -O2.

Its arguments are Tendril's program and the number of rounds. A ratio is CasADi's time over
Tendril's.
"""

import ctypes
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import casadi
from sides import median_of_turns

TICK = 0.02
STEPS = 50
CALLS = 20_000

REPEAT = """
void repeat(int calls, const double* forces, const double* start, double* result) {{
  {setup}
  while (calls--) {call};
}}
"""


def casadi_functions() -> list[casadi.Function]:
    forces, start = casadi.SX.sym("forces", STEPS), casadi.SX.sym("start", 4)
    state = start
    for force in casadi.vertsplit(forces):
        sine, cosine = casadi.sin(state[1]), casadi.cos(state[1])
        push = (force + 0.05 * state[3] * state[3] * sine) / 1.1
        turn = (9.81 * sine - cosine * push) / (0.5 * (4 / 3 - cosine * cosine / 11))
        state = state + TICK * casadi.vertcat(state[2], state[3], push - turn * cosine / 22, turn)
    results = {
        "rollout": state,
        # CasADi stores a matrix by columns.
        "jacobian": casadi.densify(casadi.jacobian(state, forces).T),
        "gradient": casadi.gradient(casadi.sumsqr(state), forces),
    }
    return [
        casadi.Function(f"peer_{name}", [forces, start], [result])
        for name, result in results.items()
    ]


def load(source: Path, setup: str, call: str) -> Callable[..., None]:
    """The function is compiled apart from its caller, so that no call can be left out."""
    caller, library = source.with_suffix(".repeat.c"), source.with_suffix(".so")
    caller.write_text(f'#include "{source.stem}.h"' + REPEAT.format(setup=setup, call=call))
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", "-o", library, source, caller, "-lm"], check=True
    )
    return ctypes.CDLL(str(library)).repeat


def compare(function: casadi.Function, folder: Path, rounds: int) -> tuple[float, float]:
    """The seconds of one call of Tendril's C and of CasADi's, whose results must agree."""
    peer, name = function.name(), function.name().removeprefix("peer_")
    generator = casadi.CodeGenerator(peer, {"with_header": True})
    generator.add(function)
    generator.generate(f"{folder}/")
    sides = {
        "Tendril": load(
            folder / f"{name}.c",
            f"static double work[{name.upper()}_WORK_BYTES / 8 + 1];",
            f"{name}(forces, start, result, work)",
        ),
        "CasADi": load(
            folder / f"{peer}.c",
            f"static double work[{function.sz_w()} + 1]; const double* in[] = {{forces, start}};",
            f"{peer}(in, &result, 0, work, 0)",
        ),
    }
    forces = (ctypes.c_double * STEPS)(*map(math.sin, range(STEPS)))
    start = (ctypes.c_double * 4)(0, 0.3, 0, 0)
    results = {side: (ctypes.c_double * function.numel_out(0))() for side in sides}

    def turn(side: str) -> float:
        begin = time.perf_counter()
        sides[side](CALLS, forces, start, results[side])
        return (time.perf_counter() - begin) / CALLS

    times = median_of_turns(list(sides), turn, rounds)
    if not all(math.isclose(a, b, abs_tol=1e-12) for a, b in zip(*results.values(), strict=True)):
        sys.exit(f"the results of {name} differ")
    return times["Tendril"], times["CasADi"]


def main() -> None:
    program, rounds = sys.argv[1:]
    print("| function | Tendril | CasADi | ratio |\n" + "| --- " * 4 + "|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, folder], check=True)
        for function in casadi_functions():
            ours, theirs = compare(function, Path(folder), int(rounds))
            cells = f"{ours * 1e6:.2f} µs | {theirs * 1e6:.2f} µs | {theirs / ours:.2f}x"
            print(f"| {function.name().removeprefix('peer_')} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
