"""What the suites share: rows, targets, and ways to run hardloop and a peer."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

BENCHES = Path(__file__).parent
HARDLOOP = os.environ["HARDLOOP"]


@dataclass(frozen=True)
class Target:
    """A claim about our figure and the peer's."""

    text: str
    holds: Callable[[float, float], bool]


def ratio_under(limit: float) -> Target:
    return Target(f"ratio under {limit:g}", lambda ours, theirs: ours < limit * theirs)


def times_faster(factor: float) -> Target:
    return Target(f"{factor:g}× faster", lambda ours, theirs: ours * factor <= theirs)


def under(limit: float, unit: str) -> Target:
    return Target(f"under {limit:g} {unit}", lambda ours, _: ours < limit)


@dataclass(frozen=True)
class Row:
    """One figure beside a peer's, in the same unit. Less is better."""

    case: str
    ours: float
    peer: str
    theirs: float
    unit: str
    target: Target | None = None

    @property
    def missed(self) -> bool:
        return self.target is not None and not self.target.holds(self.ours, self.theirs)


def public_data(name: str) -> Path:
    """A file or folder under `HARDLOOP_TEST_DATA`."""
    root = os.environ.get("HARDLOOP_TEST_DATA")
    if root is None or not Path(root, name).exists():
        sys.exit(f"this suite needs {name} in HARDLOOP_TEST_DATA: see docs/testing.md")
    return Path(root, name).absolute()


def output_of(*command: str | Path) -> str:
    """A command's standard output. Its standard error is shown only if it fails."""
    result = subprocess.run(command, capture_output=True, text=True, cwd=BENCHES)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))}: status {result.returncode}\n{result.stderr}")
    return result.stdout


def report_of(rig: str | Path, *options: str | Path) -> Any:
    """The JSON report of `hardloop run`."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        output_of(HARDLOOP, "run", rig, *options, "--report", report)
        return json.loads(report.read_text())


def columns_of(rig: str | Path, duration: str, *options: str) -> Any:
    """The CSV columns of a run on the free clock, as a NumPy array with named fields."""
    with tempfile.TemporaryDirectory() as folder:
        csv = Path(folder) / "run.csv"
        output_of(HARDLOOP, "run", rig, "--clock=free", f"--for={duration}", *options, "--csv", csv)
        return np.genfromtxt(csv, delimiter=",", names=True, deletechars="")


def step_us(rig: str | Path, duration: str, *settings: str) -> float:
    """The mean cost of a whole step on the free clock, with these `KEY=VALUE` settings."""
    options = (f"--set={setting}" for setting in settings)
    report = report_of(rig, "--clock=free", f"--for={duration}", *options)
    return float(report["step_time_ns"]["mean"]) / 1e3


def interleaved(rounds: int, *sides: Callable[[], T]) -> list[list[T]]:
    """Each side's results. The sides take turns, so that a noisy minute hits them alike."""
    turns = [[side() for side in sides] for _ in range(rounds)]
    return [list(results) for results in zip(*turns, strict=True)]


def best_of(rounds: int, *sides: Callable[[], float]) -> list[float]:
    """Each side's least result: noise only ever adds to a cost."""
    return [min(results) for results in interleaved(rounds, *sides)]
