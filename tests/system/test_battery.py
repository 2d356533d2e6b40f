"""The built-in battery pack against SciPy, and its BMS against the pack."""

import importlib
import re
import subprocess

import numpy as np
import pytest
from harness import REPOSITORY
from harness.manual import blocks
from scipy.integrate import solve_ivp

STEP = 0.01
# Seconds, and then the load, the coolant and the three contactors.
PHASES = [
    (0.05, [0, 25, 0, 0, 0]),
    (0.25, [0, 25, 1, 1, 0]),
    (8, [250, 40, 1, 0, 1]),
    (2, [-120, -5, 1, 0, 1]),
    (0.5, [80, -5, 1, 0, 0]),
]


@pytest.fixture
def command(hardloop, tmp_path):
    def output_of(*arguments, status=0):
        result = subprocess.run(
            [hardloop, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    return output_of


@pytest.fixture
def run(command, tmp_path):
    def columns_of(rig, *options, **settings):
        options += tuple(f"--set={key}={value}" for key, value in settings.items())
        command("run", rig, "--clock=free", "--csv=run.csv", *options)
        return np.genfromtxt(tmp_path / "run.csv", delimiter=",", names=True)

    return columns_of


def test_the_pack_agrees_with_radau(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benches")
    peer = importlib.import_module("peers.pack_scipy")
    # Some charges and all temperatures cross a breakpoint of the resistance.
    pack = peer.Pack(charge=0.305, temperature=19.7)
    state, expected = pack.initial, []
    for seconds, inputs in PHASES:
        times = STEP * np.arange(1, round(seconds / STEP) + 1)
        options = {"t_eval": times, "args": (inputs,), "rtol": 1e-7, "atol": 1e-7}
        states = solve_ivp(pack.rates, (0, times[-1]), state, "Radau", **options).y.T
        expected += [[*pack.outputs(it, inputs), *it] for it in states]
        state = states[-1]

    ends = np.cumsum([seconds for seconds, _ in PHASES])
    rig = f'format = 1\nstep = "{STEP}s"\nduration = "{ends[-1]:g}s"\n[plant.pack]\n'
    rig += 'model = "builtin:battery-pack.model.toml"\n'
    rig += "params = { initial_charge = 0.305, initial_temperature = 19.7 }\n"
    for index, name in enumerate(peer.INPUTS):
        formula = "0"
        for end, (_, inputs) in reversed([*zip(ends, PHASES, strict=True)]):
            formula = f"if(t < {end - STEP / 2}, {inputs[index]}, {formula})"
        rig += f'inputs.{name} = "{formula}"\n'
    kinds = ["charge", "polarisation", "temperature"]
    names = [*peer.OUTPUTS, *(f"{kind}{i + 1}" for kind in kinds for i in range(96)), "link"]
    compared = [it for it in names if re.fullmatch(r"\D+(1|2|50|96)?", it)]
    rig += "[output]\n" + "".join(f'{name} = "pack.{name}"\n' for name in compared)
    (tmp_path / "rig.toml").write_text(rig)

    columns, expected = run("rig.toml"), dict(zip(names, np.transpose(expected), strict=True))
    allowed = {
        "current": 0.05,
        "voltage": 0.005,
        "link": 0.05,
        "charge": 1e-9,
        "polarisation": 1e-7,
    }
    for name in compared:
        error = abs(columns[name][1:] - expected[name]).max()
        assert error < allowed.get(name.rstrip("0123456789"), 1e-5), name


def test_a_recording_replays_bit_for_bit(command, run, tmp_path):
    assert run("battery-pack", "--for=2500ms", "--record=run.mcap")["current"].max() > 100
    command("replay", "run.mcap", "--csv=replayed.csv")
    assert (tmp_path / "replayed.csv").read_bytes() == (tmp_path / "run.csv").read_bytes()


@pytest.mark.parametrize(
    ("charge", "ambient", "seed"), [(0.7, 25, 1), (0.15, 10, 2), (0.95, 40, 3), (0.35, -5, 4)]
)
def test_the_estimate_converges_within_three_sigma(run, charge, ambient, seed):
    columns = run("battery-pack", step="10ms", initial_charge=charge, ambient=ambient, seed=seed)
    settled = columns[columns["t"] > 2]
    error = abs(settled["charge_est"] - settled["charge"])
    assert abs(columns["charge"][0] - 50) > 10, "the first guess is not wrong"
    assert settled["valid"].all()
    assert (error < 3 * settled["charge_sigma"]).all()
    assert error.max() < 1 and settled["charge_sigma"].max() < 1


def test_halving_the_step_barely_changes_the_final_charge(run):
    charges = (run("battery-pack", step=step)["charge"] for step in ["10ms", "5ms"])
    coarse, fine = (charge[0] - charge[-1] for charge in charges)
    assert fine > 0.4
    assert coarse == pytest.approx(fine, rel=0.005)


def test_the_rig_passes_its_checks(command):
    assert "1 passed, 0 failed" in command("test", "battery-pack")


@pytest.mark.parametrize(
    ("right", "wrong", "checks"),
    [
        ("precharged = 0.98", "precharged = 0.5", {"precharges_first"}),
        ("trip_current = 350", "trip_current = 500", {"opens_on_overcurrent", "stays_open"}),
        ("trip_current = 350", "trip_current = 150", {"stays_closed", "opens_on_overcurrent"}),
        ("if(last_fault > 0, last_fault,", "if(false, last_fault,", {"stays_open"}),
        (
            "PackVoltage / cells",
            "PackVoltage / (cells + 1)",
            {"estimate_converges", "estimate_is_consistent"},
        ),
    ],
)
def test_the_checks_catch_a_broken_bms(command, tmp_path, right, wrong, checks):
    command("show", "battery-pack", "--to=.")
    bms = tmp_path / "bms-ecu.toml"
    assert right in bms.read_text()
    bms.write_text(bms.read_text().replace(right, wrong))
    shorter = ["--set=step=10ms", "--set=overcurrent_at=4", "--set=duration=5s"]
    output = command("test", "battery-pack.toml", *shorter, status=1)
    assert set(re.findall(r"check `(\w+)`", output)) == checks, output


@pytest.mark.parametrize(
    ("scenario", "fault"),
    [
        ('inject.lost = { message = "battery.CellSensors", kind = "drop", at = "1s" }', 1),
        ("params.overcurrent_at = 1", 2),
        ("params = { initial_charge = 0.01, overcurrent_at = 1, overcurrent = 300 }", 3),
        ("params = { initial_charge = 0.98, overcurrent_at = 1, overcurrent = -200 }", 4),
        ("params.ambient = 65", 5),
        ("plant.pack.params.bleed_resistance = 500", 6),
    ],
)
def test_the_bms_opens_the_contactors_and_names_the_fault(run, tmp_path, scenario, fault):
    (tmp_path / "rig.toml").write_text(f'format = 1\nextends = "battery-pack"\n{scenario}')
    last = run("rig.toml", "--for=1500ms", step="10ms")[-1]
    assert (last["bms_state"], last["bms_fault"], last["current"]) == (3, fault, 0)


def test_the_key_opens_the_contactors_at_no_current_and_clears_a_fault(run, tmp_path):
    (tmp_path / "rig.toml").write_text("""format = 1
extends = "battery-pack"
expression.key = "t < 1 or t > 1.3 and t < 2.5 or t > 3"
expression.load.value = "if(t > 2 and t < 2.2, 450, allowed)"
expression.demand.value = "100"
""")
    columns = run("rig.toml", "--for=3500ms", step="10ms")
    changes = np.flatnonzero(np.diff(columns["bms_state"]))
    assert list(columns["bms_state"][changes + 1]) == [1, 2, 0, 1, 2, 3, 0, 1, 2]
    before_opening = columns["current"][: changes[2] + 1]
    assert before_opening.max() > 99 and abs(before_opening[-1]) < 1


def test_the_manuals_example_passes(command, tmp_path):
    (example,) = [it for it in blocks(REPOSITORY / "docs/battery.md") if it.language == "toml"]
    (tmp_path / "rig.toml").write_text(example.text)
    assert "1 passed, 0 failed" in command("test", "rig.toml", "--set=step=10ms")
