"""The lattice at every size: speed and accuracy against MuJoCo's, steadiness, and scale."""

import time
from collections.abc import Iterator

import numpy as np
from measure import (
    HARDLOOP,
    Row,
    best_of,
    columns_of,
    ratio_under,
    report_of,
    step_us,
    times_faster,
    under,
)
from peers import lattice_exact, mujoco_models

from suites.memory import peak_mb

# nx, ny, the starting angle, and how many times faster than MuJoCo it must be.
CASES = (
    (1, 1, 30, 4),
    (2, 2, 30, 4),
    (4, 4, 30, 4),
    (8, 8, 30, 8),
    (16, 16, 30, 20),
    (32, 32, 30, 40),
    (32, 8, 30, 20),
    (8, 32, 30, 20),
    (8, 8, 45, 8),
)
SAMPLE_STEPS = 10
SIZE_32X32 = ("--set=nx=32", "--set=ny=32")


def compare(nx: int, ny: int, angle: int, factor: int) -> Iterator[Row]:
    name = f"`lattice` {nx}×{ny}" + (f" from {angle}°" if angle != 30 else "")
    settings = (f"nx={nx}", f"ny={ny}", f"angle={angle}")
    peer = mujoco_models.lattice(nx, ny, angle)
    steps = min(5000, 20_000 // (nx * ny))
    ours, theirs = best_of(
        7,
        lambda: step_us("lattice", f"{max(steps, 500)}ms", *settings),
        lambda: peer.step_us(steps),
    )
    yield Row(f"{name}, whole step", ours, "MuJoCo, Euler", theirs, "µs", times_faster(factor))

    run = columns_of("lattice", "5s", *(f"--set={setting}" for setting in settings))[::SAMPLE_STEPS]
    exact = lattice_exact.corner(nx, ny, angle, run["t"])
    our_error = np.hypot(*(np.column_stack([run["x"], run["y"]]) - exact).T).max()
    # MuJoCo would take minutes over the whole 5 s of a large lattice.
    samples = min(len(exact), 1 + 2 * steps)
    path = [
        peer.data.site(f"side{nx}_{ny - 1}").xpos[:2].copy()
        for _ in peer.poses(samples, SAMPLE_STEPS)
    ]
    their_error = np.hypot(*(np.array(path) - exact[:samples]).T).max()
    span = f"MuJoCo, over {run['t'][samples - 1]:g} s"
    case = f"{name}, corner error over 5 s"
    yield Row(case, our_error * 1e6, span, their_error * 1e6, "µm", under(100, "µm"))


def stability() -> Iterator[Row]:
    energy = columns_of("lattice", "20s", *SIZE_32X32)["energy"]
    drift = np.abs(energy / energy[0] - 1).max() * 1e6
    yield Row("`lattice` 32×32, energy drift over 20 s", drift, "", 0, "ppm", under(10, "ppm"))

    for size in (1, 8, 32):
        options = (f"--set=nx={size}", f"--set=ny={size}", "--clock=free", "--for=1s")
        runs = [report_of("lattice", *options)["step_time_ns"] for _ in range(5)]
        p99, p50 = min((run["p99"] / 1e3, run["p50"] / 1e3) for run in runs)
        case = f"`lattice` {size}×{size}, 99th percentile"
        yield Row(case, p99, "its median", p50, "µs", ratio_under(2))

    p99 = report_of("lattice", *SIZE_32X32, "--for=3s")["step_time_ns"]["p99"] / 1e3
    case = "`lattice` 32×32 in real time, 99th percentile"
    yield Row(case, p99, "the period", 1000, "µs", ratio_under(1))


def scale() -> Iterator[Row]:
    start = time.monotonic()
    megabytes = peak_mb(HARDLOOP, "check", "lattice", "--set=nx=100", "--set=ny=100")
    yield Row("`lattice` 100×100, loading", time.monotonic() - start, "", 0, "s", under(10, "s"))
    yield Row("`lattice` 100×100, peak memory", megabytes, "", 0, "MB", under(1000, "MB"))


def rows() -> Iterator[Row]:
    for case in CASES:
        yield from compare(*case)
    yield from stability()
    yield from scale()
