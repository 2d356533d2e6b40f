"""The battery pack's step against OpenModelica and SciPy at equal accuracy, and its growth."""

import math
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from measure import Row, best_of, columns_of, interleaved, ratio_under, step_us, times_faster
from peers.pack_fmu import PackFmu
from peers.pack_scipy import INPUTS, OUTPUTS, Array, Pack

from suites.growth import ALLOWED_GROWTH, cost

STEP, STEPS = 1e-3, 1000
DURATION = f"{STEPS}ms"
# A precharge, and then a load that changes in every step.
RIG = """format = 1
params.cells = 96
plant.pack.model = "builtin:battery-pack.model.toml"
plant.pack.params.cells = "cells"
plant.pack.inputs = { INPUTS }

[expression]
load = "if(t < 0.3, 0, 110 * sin(9 * (t - 0.3)) + 30 * sin(31 * (t - 0.3)))"
coolant = "25 - 5 * t"
negative = "1"
precharge = "t < 0.25"
positive = "t >= 0.25"

[output]
""".replace("INPUTS", ", ".join(f'{name} = "{name}"' for name in INPUTS))
# In the units of OUTPUTS. A larger error would mean that the equations differ.
SAME_EQUATIONS = [5, 0.5, 1e-5, 1e-3]
# Euler's method is unstable with fewer.
FEWEST_SUBSTEPS = 11


def write_rig(path: Path, columns: dict[str, str]) -> Path:
    path.write_text(RIG + "".join(f'{name} = "{signal}"\n' for name, signal in columns.items()))
    return path


def current_error(side: str, outputs: Array, reference: Array) -> float:
    errors = abs(outputs - reference).max(axis=0)
    if not (errors < SAME_EQUATIONS).all():
        sys.exit(f"{side} differs from the reference by {errors} in {OUTPUTS}")
    return float(errors[0])


def scipy_run(
    method: str, tolerance: float, inputs: Array, reference: Array, allowed: float, best_us: float
) -> tuple[float, float]:
    """A step's cost and the largest error. It stops early if either cannot be good enough."""
    start, error = time.thread_time(), 0.0
    steps = Pack().drive(inputs, STEP, method=method, rtol=tolerance, atol=tolerance)
    for outputs, expected in zip(steps, reference, strict=True):
        error = max(error, abs(outputs[0] - expected[0]))
        spent_us = (time.thread_time() - start) / STEPS * 1e6
        if error > allowed or spent_us > best_us:
            break
    return spent_us, error


def fastest_scipy(
    methods: list[str], inputs: Array, reference: Array, allowed: float
) -> tuple[str, float, float]:
    """The method, tolerance and error of the fastest run that is within `allowed`."""
    best_us, best = math.inf, ("", math.nan, math.nan)
    for method in methods:
        for tolerance in 10 ** np.arange(-3, -11, -0.5):
            spent_us, error = scipy_run(method, tolerance, inputs, reference, allowed, best_us)
            if error <= allowed:
                if spent_us <= best_us:
                    best_us, best = spent_us, (method, tolerance, error)
                break
    return best


def against_peers(folder: Path, rig: Path, columns: dict[str, str]) -> Iterator[Row]:
    logged = write_rig(folder / "logged.toml", columns | {name: name for name in INPUTS})
    run = columns_of(logged, DURATION)
    inputs = np.column_stack([run[name][:-1] for name in INPUTS])
    reference = np.array([*Pack().drive(inputs, STEP, method="DOP853", rtol=1e-11, atol=1e-11)])
    allowed = current_error("hardloop", np.column_stack([run[it][1:] for it in OUTPUTS]), reference)

    fmu = PackFmu(folder)

    def fmu_error(solver: str, substeps: int) -> float:
        return current_error(solver, fmu.drive(solver, substeps, inputs, STEP)[1], reference)

    def fmu_us(solver: str, substeps: int) -> float:
        return fmu.drive(solver, substeps, inputs, STEP)[0] / STEPS * 1e6

    counts = range(FEWEST_SUBSTEPS, 100)
    substeps = next((n for n in counts if fmu_error("exchange", n) <= allowed), counts[-1])
    fmus = {
        f"OpenModelica, model exchange, {substeps} Euler steps": ("exchange", substeps),
        f"OpenModelica, co-simulation, {substeps} Euler steps": ("euler", substeps),
        "OpenModelica, co-simulation, CVODE": ("cvode", 1),
    }
    # Radau is the reference of the tests. The other row is SciPy's best.
    choices = [["Radau"], ["RK23", "RK45", "LSODA", "BDF"]]
    scipys = [fastest_scipy(methods, inputs, reference, allowed) for methods in choices]

    def scipy_us(method: str, tolerance: float) -> float:
        return scipy_run(method, tolerance, inputs, reference, math.inf, math.inf)[0]

    ours, *theirs = best_of(
        3,
        lambda: min(step_us(rig, DURATION) for _ in range(3)),
        *(partial(fmu_us, *setting) for setting in fmus.values()),
        *(partial(scipy_us, method, tolerance) for method, tolerance, _ in scipys),
    )
    peers = [(name, fmu_error(*setting), 1) for name, setting in fmus.items()]
    peers += [(f"SciPy, {it} at {tolerance:.0e}", error, 50) for it, tolerance, error in scipys]
    for (peer, error, factor), peer_us in zip(peers, theirs, strict=True):
        yield Row("pack of 96 cells, whole step", ours, peer, peer_us, "µs", times_faster(factor))
        yield Row("its largest error in the current", allowed * 1e3, peer, error * 1e3, "mA")


def growth(folder: Path, rig: Path) -> Iterator[Row]:
    sizes = ["cells=960", "cells=96"]
    steps = best_of(5, *(partial(step_us, rig, DURATION, size) for size in sizes))
    start = ["run", str(rig), "--clock=free", "--for=1ms", "--set"]
    starts = interleaved(3, *(partial(cost, folder, [*start, size]) for size in sizes))
    loads, peaks = ([min(costs[index] for costs in side) for side in starts] for index in (0, 1))
    figures = [("step", steps, "µs"), ("loading", loads, "ms"), ("peak memory", peaks, "MB")]
    for what, (large, small), unit in figures:
        case = f"pack of 960 cells, {what}"
        yield Row(case, large, "96 cells", small, unit, ratio_under(ALLOWED_GROWTH))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, columns = Path(name), {output: f"pack.{output}" for output in OUTPUTS}
        rig = write_rig(folder / "pack.toml", columns)
        yield from against_peers(folder, rig, columns)
        yield from growth(folder, rig)
