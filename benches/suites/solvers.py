"""One factorisation and one solve of the lattice's tangent, against SuiteSparse on that matrix."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import HARDLOOP, Row, interleaved, output_of, times_faster

# Microseconds, the largest error of a solution of ones, and the solver.
Result = tuple[float, float, str]


def compare(size: int, folder: Path) -> Iterator[Row]:
    matrix, report = folder / "tangent.mtx", folder / "report.json"

    def ours() -> Result:
        settings = (f"--set={key}" for key in (f"nx={size}", f"ny={size}", "formulation=penalty"))
        only_auto = ("--solver=auto", "--ordering=auto")
        output_of(
            HARDLOOP,
            "bench",
            "lattice",
            *settings,
            *only_auto,
            "--matrix",
            matrix,
            "--report",
            report,
        )
        system = json.loads(report.read_text())["cases"][0]["as_written"]["system"]
        return system["factor_and_solve_ns"] / 1e3, system["solution_error"], system["solver"]

    def theirs() -> Result:
        lines = (line.split(" ", 2) for line in output_of(folder / "peer", matrix).splitlines())
        return min((float(micros), float(error), name) for micros, error, name in lines)

    (time, error, _), (peer_time, peer_error, peer) = map(min, interleaved(3, ours, theirs))
    case = f"tangent of {size}×{size}"
    yield Row(f"{case}, factor and solve", time, peer, peer_time, "µs", times_faster(3))
    yield Row(f"{case}, error of the solution", error * 1e9, peer, peer_error * 1e9, "ppb")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        libraries = ("-I/usr/include/suitesparse", "-lklu", "-lumfpack", "-lcholmod", "-lm")
        output_of("cc", "-O2", "peers/suitesparse.c", *libraries, "-o", folder / "peer")
        for size in (4, 8, 16, 32):
            yield from compare(size, folder)
