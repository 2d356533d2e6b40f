"""A whole step with a C program in lockstep, against the socket's own round trip."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import BENCHES, Row, best_of, output_of, ratio_under, report_of

TICKS = 50_000
# A head and one frame.
BYTES = 96
RIG = """
format = 1
output = {}
lockstep.echo = { command = "", bus = "chassis" }

[bus.chassis]
dbc = "builtin:suspension.dbc"
send.CornerEstimates = { every = "1ms" }
receive.DamperCommand = {}
"""


def rows() -> Iterator[Row]:
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rig.toml").write_text(RIG)
        for source, program in [("suites/lockstep.c", "echo"), ("peers/round_trip.c", "bare")]:
            output_of("cc", "-O2", "-I", BENCHES.parent / "include", source, "-o", folder / program)
        yield row(folder, "one core", cores[0], cores[0])
        if len(cores) > 1:
            yield row(folder, "two cores", cores[0], cores[-1])


def row(folder: Path, where: str, own: int, other: int) -> Row:
    def step_us() -> float:
        report = report_of(
            folder / "rig.toml",
            "--clock=free",
            f"--for={TICKS}ms",
            f"--set=realtime.cpu={own}",
            f"--set=lockstep.echo.command=exec taskset -c {other} '{folder}/echo'",
        )
        if report["frames"]["received"] != TICKS - 2:
            sys.exit("the program's frames did not all arrive")
        return float(report["wall_s"]) * 1e6 / TICKS

    def bare_us() -> float:
        return float(output_of(folder / "bare", *map(str, (TICKS, BYTES, own, other))))

    ours, theirs = best_of(5, step_us, bare_us)
    case = f"a step with a C program in lockstep, a frame each way, on {where}"
    return Row(case, ours, "a bare round trip on a Unix socket", theirs, "µs", ratio_under(2))
