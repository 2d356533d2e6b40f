"""Rigs whose every solve is done by the core's RTL, against the same rigs in software."""

import json
import os
import subprocess
from contextlib import closing

import numpy as np
import pytest
from harness.fabric import SimulatedCore

# Each case's rig, options, bodies, and a time by which the bump is behind it.
CASES = {
    "quarter-car": ([], ["body", "hub"], "2s"),
    "full-car": (["--set=formulation=semi-recursive"], ["chassis"], "3s"),
    "car-rig": ([], ["origin"], "2s"),
}


@pytest.fixture
def core(tmp_path):
    with closing(SimulatedCore(tmp_path / "core")) as core:
        yield core


@pytest.mark.parametrize("rig", CASES)
def test_a_car_solved_by_the_rtl_stays_within_a_micrometre_of_software(hardloop, core, rig):
    options, bodies, past_the_bump = CASES[rig]
    names = [f"car.{body}.position.{axis}" for body in bodies for axis in "xyz"]
    folder = core.file.parent

    def run(*settings):
        arguments = [f"--set={it}" for it in settings] + [f"--signal={it}" for it in names]
        files = ["--csv=run.csv", "--report=run.json"]
        command = [hardloop, "run", rig, "--clock=free", *options, *arguments, *files]
        subprocess.run(command, check=True, cwd=folder)
        table = np.genfromtxt(folder / "run.csv", delimiter=",", names=True, deletechars="")
        return table, json.loads((folder / "run.json").read_text())

    shorter = [] if "HARDLOOP_WHOLE_RUNS" in os.environ else [f"duration={past_the_bump}"]
    on_core, report = run("solver=fpga", "fpga.device=core", "fpga.timeout=60s", *shorter)
    fpga = report["fpga"]
    assert (fpga["fallbacks"], fpga["notice"]) == (0, None)
    assert min(fpga["factorisations"], fpga["solves"]) >= report["steps"]
    # The core's own count has the two requests with which it was opened, too.
    assert core.stop() == fpga["factorisations"] + fpga["solves"] + 2

    # The software model is bit-exact, and fast enough to run to the end.
    on_model, _ = run("solver=fpga", "fpga.device=model")
    assert np.array_equal(on_core, on_model[: len(on_core)])
    in_software, _ = run()
    error = max(np.abs(on_model[name] - in_software[name]).max() for name in names)
    print(f"{rig}: within {error:.1e} m, with {report['steps']} steps on the RTL")
    assert error < 1e-6
    assert np.ptp(on_core[names[2]]) > 0.01


def test_the_rtl_passes_the_self_test(hardloop, core):
    command = [hardloop, "fpga", "test", f"--device={core.file}", "--timeout=60s", "--json"]
    outcome = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert outcome["passed"] and len(outcome["trials"]) == 4 * 64
