"""CPU time and peak memory of a job of ten times the usual size, against the usual size."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measure import HARDLOOP, Row, interleaved, ratio_under

# Ten would be proportional, and a hundred quadratic. Larger tables miss the caches more often.
ALLOWED_GROWTH = 15

# Writes a job of some size into a folder, and returns the arguments that do it there.
Job = Callable[[Path, int], list[str]]


def lines(count: int, line: Callable[[int], str]) -> str:
    return "".join(f"{line(k)}\n" for k in range(count))


def rig(folder: Path, body: str) -> list[str]:
    (folder / "rig.toml").write_text(f"format = 1\n{body}")
    return ["run", "rig.toml", "--clock=free", "--for=20ms"]


def write_dbc(folder: Path, messages: int) -> None:
    def message(k: int) -> str:
        signals = lines(8, lambda s: f' SG_ S{k}_{s} : {8 * s}|8@1+ (0.5,0) [0|100] "m" Ecu')
        return f"BO_ {2**31 + k} M{k}: 8 Node{k % 20}\n{signals}"

    def details(k: int) -> str:
        return f'CM_ BO_ {2**31 + k} "A message";\nBA_ "GenMsgCycleTime" BO_ {2**31 + k} 10000;'

    (folder / "bus.dbc").write_text(
        f"BU_: Ecu\n{lines(messages, message)}{lines(messages, details)}"
    )


def expressions(folder: Path, count: int) -> list[str]:
    chain = lines(count, lambda k: f"e{k} = 'e{k + 1} * 0.5 + sin(t)'")
    return rig(folder, f"[expression]\n{chain}e{count} = 't'")


def blocks(folder: Path, count: int) -> list[str]:
    def pair(k: int) -> str:
        source = f"d{k - 1}" if k else "t"
        return f"filter.f{k} = {{ input = '{source}', frequency = 5 }}\ndelay.d{k}.input = 'f{k}'"

    columns = lines(count // 2, lambda k: f"output.c{k} = 'd{k}'")
    return rig(folder, lines(count // 2, pair) + columns)


def parameters(folder: Path, count: int) -> list[str]:
    chain = lines(count, lambda k: f"p{k + 1} = 'p{k} + 1'")
    return rig(folder, f"[params]\np0 = 0\n{chain}")


def bodies(_: Path, count: int) -> list[str]:
    return ["run", "lattice", "--clock=free", "--for=20ms", "--set=nx=2", f"--set=ny={count // 5}"]


def links(folder: Path, count: int) -> list[str]:
    def link(k: int) -> str:
        return (
            f'<link name="l{k + 1}"><inertial><origin xyz="0.1 0 0"/><mass value="1"/>'
            '<inertia ixx="1" iyy="1" izz="1"/></inertial></link>'
            f'<joint name="j{k}" type="continuous"><parent link="l{k if k % 5 else 0}"/>'
            f'<child link="l{k + 1}"/><origin xyz="0.2 0 0"/><axis xyz="0 1 0"/></joint>'
        )

    (folder / "a.urdf").write_text(f'<robot><link name="l0"/>{lines(count, link)}</robot>')
    return rig(folder, "plant.robot.model = 'a.urdf'\noutput.energy = 'robot.energy'")


def rest_bus(folder: Path, count: int) -> list[str]:
    write_dbc(folder, count)
    return rig(folder, "[bus.car]\ndbc = 'bus.dbc'\nrest_bus.ecu = 'Ecu'")


def received(folder: Path, count: int) -> list[str]:
    write_dbc(folder, count // 8)
    return rig(folder, "[bus.car]\ndbc = 'bus.dbc'\nreceive.'*' = {}")


def log_lines(folder: Path, count: int) -> list[str]:
    write_dbc(folder, 100)
    log = lines(count, lambda k: f"({k / 1000:.6f}) can0 {k % 100:08X}#0102030405060708")
    (folder / "bus.log").write_text(log)
    return ["dbc", "decode", "bus.dbc", "bus.log"]


def csv_rows(folder: Path, count: int) -> list[str]:
    header = ";".join(f"c{k}" for k in range(8))
    (folder / "drive.csv").write_text(f"t;{header}\n" + lines(count, lambda k: f"{k}{';12,5' * 8}"))
    return rig(folder, "measurements.drive.file = 'drive.csv'\noutput.first = 'drive.c0'")


def daveml_tables(folder: Path, count: int) -> list[str]:
    def function(k: int) -> str:
        return (
            f'<variableDef varID="v{k + 1}"/>'
            f'<breakpointDef bpID="b{k}"><bpVals>0 1 {k + 2}</bpVals></breakpointDef>'
            f'<griddedTableDef gtID="g{k}"><breakpointRefs><bpRef bpID="b{k}"/></breakpointRefs>'
            "<dataTable>0 1 2</dataTable></griddedTableDef>"
            f'<function><independentVarRef varID="v{k}"/><dependentVarRef varID="v{k + 1}"/>'
            f'<functionDefn><griddedTableRef gtID="g{k}"/></functionDefn></function>'
        )

    text = f'<DAVEfunc><variableDef varID="v0"/>{lines(count, function)}</DAVEfunc>'
    (folder / "aero.dml").write_text(text)
    return ["daveml", "check", "aero.dml"]


JOBS: list[tuple[str, int, Job]] = [
    ("expressions", 2_000, expressions),
    ("blocks, with a column for every other", 1_000, blocks),
    ("parameters", 500, parameters),
    ("received signals", 4_000, received),
    ("bodies", 1_000, bodies),
    ("URDF links", 200, links),
    ("DBC messages in a rest-bus", 500, rest_bus),
    ("log lines", 50_000, log_lines),
    ("CSV rows", 50_000, csv_rows),
    ("DAVE-ML tables", 500, daveml_tables),
]


def cost(folder: Path, arguments: list[str]) -> tuple[float, float]:
    """The CPU time in milliseconds, and the peak resident memory in megabytes."""
    # Through GNU time, because a child of this process would start with this process's peak.
    command = ["time", "--format=%M", "--output=peak", os.path.abspath(HARDLOOP), *arguments]
    with (folder / "errors").open("w") as errors:
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"hardloop {' '.join(arguments)}:\n{(folder / 'errors').read_text()}")
    return (usage.ru_utime + usage.ru_stime) * 1e3, int((folder / "peak").read_text()) * 1024 / 1e6


def rows() -> Iterator[Row]:
    for name, usual, job in JOBS:
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            sizes = [(Path(one), 10 * usual), (Path(other), usual)]
            sides = [partial(cost, folder, job(folder, size)) for folder, size in sizes]
            large, small = interleaved(3, *sides)
        for index, (what, unit) in enumerate([("CPU time", "ms"), ("peak memory", "MB")]):
            ours, theirs = (min(costs[index] for costs in side) for side in (large, small))
            case = f"{10 * usual:,} {name}, {what}"
            yield Row(case, ours, f"{usual:,} of them", theirs, unit, ratio_under(ALLOWED_GROWTH))
