"""The observers' accuracy over many seeds, which takes an optimised build."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

FILTERS = ["error-ekf", "error-ekf-exact", "error-ekf-force"]
FILTERS += ["error-ekf-adaptive", "discrete-ekf", "unscented"]
# Mean RMS errors in angle and rate of an independent implementation in the crank angle alone.
BASELINE = {
    "error-ekf": {"encoder": (5.15e-3, 5.52e-2), "gyro": (6.75e-4, 9.98e-3)},
    "error-ekf-exact": {"encoder": (5.15e-3, 5.50e-2), "gyro": (6.76e-4, 9.99e-3)},
    "error-ekf-force": {"encoder": (4.97e-3, 4.85e-2), "gyro": (6.21e-4, 4.92e-3)},
}
CORNERS = ["fl", "fr", "rl", "rr"]
MAX_TYRE_ERROR = 0.08  # of the static load


@pytest.fixture
def run(hardloop, tmp_path):
    def columns_of(rig, **params):
        command = [hardloop, "run", rig, "--clock=free", "--csv", tmp_path / "run.csv"]
        command += [f"--set={key}={value}" for key, value in params.items()]
        subprocess.run(command, check=True, capture_output=True)
        header, *rows = (tmp_path / "run.csv").read_text().splitlines()
        return dict(zip(header.split(","), np.loadtxt(rows, delimiter=",").T, strict=True))

    return columns_of


def rms(values):
    return np.sqrt(np.mean(values**2))


def error(columns, name, rows):
    return (columns[f"{name}_est"] - columns[name])[rows]


def consistency(columns, name, rows):
    """The share of errors within 3σ, and the RMS error in units of the mean σ."""
    errors, sigma = error(columns, name, rows), columns[f"{name}_sigma"][rows]
    return np.mean(abs(errors) <= 3 * sigma), rms(errors) / sigma.mean()


@pytest.mark.parametrize(("sensor", "settling"), [("encoder", 0), ("gyro", 2)])
@pytest.mark.parametrize("name", FILTERS)
def test_four_bar_errors_are_within_a_tenth_of_the_baseline(run, name, sensor, settling):
    errors = []
    for seed in range(1, 51):
        columns = run("four-bar-observer", filter=name, sensor=sensor, seed=seed)
        rows = columns["t"] > settling
        errors.append([rms(error(columns, x, rows)) for x in ["crank_angle", "crank_rate"]])
    ratios = np.mean(errors, axis=0) / BASELINE.get(name, BASELINE["error-ekf"])[sensor]
    print(f"{name} {sensor}: {np.mean(errors, axis=0)}, {ratios.round(3)} of the baseline")
    assert ratios.max() <= 1.1


@pytest.mark.parametrize("scenario", ["lane_change", "bump"])
def test_full_car_estimates_are_accurate_and_honest(run, scenario):
    for seed in range(1, 11):
        columns = run("full-car-observer", scenario=scenario, seed=seed)
        rows = columns["valid"] == 1
        assert rows[columns["t"] > 0.25].all()
        if scenario == "bump":
            names = [f"tyre_force_{corner}" for corner in CORNERS]
            shares = [rms(error(columns, x, rows)) / columns[x][0] / MAX_TYRE_ERROR for x in names]
        else:
            assert abs(columns["side_slip"]).max() > np.radians(2)
            names = ["side_slip"]
            shares = [rms(error(columns, "side_slip", rows)) / rms(columns["side_slip"]) / 0.25]
        mass = columns["mass_est"][-1] / 2000 - 1
        within, ratios = np.transpose([consistency(columns, x, rows) for x in [*names, "mass"]])
        print(f"{scenario} {seed}: {np.round(shares, 2)} of the limit, mass {mass:.2%}", end="")
        print(f", within 3σ {within.round(3)}, error over σ {ratios.round(2)}")
        assert max(shares) < 1
        assert abs(mass) < 0.03
        assert ratios.min() > 0.3
        assert within.min() >= 0.95


def test_errors_stay_bounded_through_parking_reversing_and_a_hillside(hardloop):
    script = Path(__file__).parents[2] / "benches/observer_day.py"
    trips = ["3", "1", "1.5"]
    subprocess.run([sys.executable, script, *trips], check=True, env={"HARDLOOP": str(hardloop)})
