"""Real robots' URDF files, against Pinocchio's forward dynamics."""

import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pinocchio
import pytest

ROBOTS = Path(sysconfig.get_path("purelib")) / "cmeel.prefix/share/example-robot-data/robots"
FILES = [
    "ur_description/urdf/ur5_robot.urdf",
    "panda_description/urdf/panda.urdf",
    "solo_description/robots/solo12.urdf",
    "anymal_b_simple_description/robots/anymal.urdf",
]
# The joints that mimic another, one for one.
MIMICKED_JOINTS = {"panda_finger_joint2": "panda_finger_joint1"}


def table(names, values, suffix=""):
    pairs = (
        f"{name}{suffix} = {float(value)!r}" for name, value in zip(names, values, strict=True)
    )
    return "{ " + ", ".join(pairs) + " }"


def accelerations(hardloop, folder, urdf, formulation, robot, state):
    names = list(robot.names)[1:]
    position, rate, effort = state
    (folder / "robot.model.toml").write_text(
        f"format = 1\n[include.robot]\nmodel = '{urdf}'\nlimits = false\n"
        f"initial = {table(names, position)}\ninitial_rate = {table(names, rate)}\n"
        f"inputs = {table(names, effort, '.effort')}\n"
    )
    columns = "".join(f"{name} = 'cell.robot.{name}.acceleration'\n" for name in names)
    (folder / "rig.toml").write_text(
        "format = 1\nstep = '1us'\nduration = '1us'\n"
        f"[plant.cell]\nmodel = 'robot.model.toml'\nformulation = '{formulation}'\n"
        f"[output]\n{columns}"
    )
    command = [hardloop, "run", "rig.toml", "--clock", "free", "--csv", "out.csv"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return np.loadtxt(folder / "out.csv", delimiter=",", skiprows=1)[0, 1:]


@pytest.mark.parametrize("formulation", ["penalty", "semi-recursive", "index-1"])
@pytest.mark.parametrize("file", FILES)
def test_accelerations_match_pinocchio(hardloop, tmp_path, file, formulation):
    robot = pinocchio.buildModelFromUrdf(str(ROBOTS / file))
    random = np.random.default_rng(1)
    names = list(robot.names)[1:]
    leaders = [name for name in names if name not in MIMICKED_JOINTS]
    # Each joint's coordinate from those of the joints that mimic none.
    spread = np.array([[float(MIMICKED_JOINTS.get(a, a) == b) for b in leaders] for a in names])
    for _ in range(5):
        position = spread @ random.uniform(-2, 2, len(leaders))
        rate = spread @ (
            random.uniform(0.5, 2, len(leaders)) * random.choice([-1, 1], len(leaders))
        )
        effort = random.uniform(-2, 2, robot.nv)
        losses = robot.damping * rate + robot.friction * np.sign(rate)
        free = pinocchio.aba(robot, robot.createData(), position, rate, effort - losses)
        upper = np.triu(pinocchio.crba(robot, robot.createData(), position))
        mass = upper + np.triu(upper, 1).T
        expected = spread @ np.linalg.solve(spread.T @ mass @ spread, spread.T @ mass @ free)
        state = (position, rate, effort)
        found = accelerations(hardloop, tmp_path, ROBOTS / file, formulation, robot, state)
        assert np.abs(found - expected).max() < 1e-8 * np.abs(expected).max()
