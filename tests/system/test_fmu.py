"""FMUs from real exporters give FMPy's results, and our FMI headers say what the standard's do."""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import fmpy
import numpy as np
import pytest
from harness import REPOSITORY, path_from_env
from harness.console import wait_for_control

EXAMPLE = REPOSITORY / "examples/fmu"
MOTOR_OUTPUTS = ["speed", "current", "turns", "fast", "w"]


def run(*command, folder, status=0, **environment):
    environment = {**os.environ, "HARDLOOP_CACHE": str(folder / "cache"), **environment}
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def columns(path):
    return np.genfromtxt(path, delimiter=",", names=True, deletechars="")


def held(times, **signals):
    """FMPy's inputs, each held from its time to the next, as a rig holds them."""
    table = np.zeros(2 * len(times), [("time", float), *((k, v.dtype) for k, v in signals.items())])
    table["time"] = np.repeat(np.append(times, times[-1] + 1), 2)[1:-1]
    for name, values in signals.items():
        table[name] = np.repeat(values, 2)
    return table


@pytest.fixture(scope="module")
def motor(tmp_path_factory):
    """A copy of the example, with the `Motor.fmu` that OpenModelica exports."""
    folder = tmp_path_factory.mktemp("fmu") / "example"
    shutil.copytree(EXAMPLE, folder)
    tools = path_from_env("OPENMODELICA") / "bin"
    output = run(tools / "omc", "export.mos", folder=folder, PATH=f"{os.environ['PATH']}:{tools}")
    assert (folder / "Motor.fmu").exists(), output
    return folder


def assert_motor_agrees_with_fmpy(hardloop, motor, *options):
    signals = [f"--signal=motor.{name}" for name in MOTOR_OUTPUTS]
    arguments = ["run", "motor.toml", "--clock=free", "--csv=out.csv", *signals, *options]
    output = run(hardloop, *arguments, folder=motor)
    ours = columns(motor / "out.csv")
    times = np.arange(2001) * 1e-3
    theirs = fmpy.simulate_fmu(
        str(motor / "Motor.fmu"),
        stop_time=2,
        output_interval=1e-3,
        start_values={"R": 0.4, "ratio": 2},
        input=held(times, voltage=ours["voltage"], brake=ours["t"] >= 1),
        output=MOTOR_OUTPUTS,
    )
    assert len(ours) == len(theirs) == 2001
    for name in MOTOR_OUTPUTS:
        difference = np.abs(ours[f"motor.{name}"] - theirs[name]).max()
        print(f"{name} differs by {difference:.1e}")
        assert difference < 1e-9, name
    # The regulator holds 30 rad/s against the brake, which takes 0.051 * 60 / 0.1 A.
    assert ours["speed"][-1] == pytest.approx(30 * 60 / (2 * np.pi), rel=0.02)
    assert ours["current"][-1] == pytest.approx(30, rel=0.02)
    return output


def test_openmodelicas_binary_gives_fmpys_results(hardloop, motor):
    assert "compiling" not in assert_motor_agrees_with_fmpy(hardloop, motor)


def test_openmodelicas_sources_give_the_same(hardloop, motor):
    with (
        zipfile.ZipFile(motor / "Motor.fmu") as whole,
        zipfile.ZipFile(motor / "sources.fmu", "w") as part,
    ):
        for name in whole.namelist():
            # Without its copy of the standard's headers too, so that it is built with ours.
            if not name.startswith(("binaries/", "sources/fmi/")):
                part.writestr(name, whole.read(name))
    output = assert_motor_agrees_with_fmpy(hardloop, motor, "--set=fmu.motor.file=sources.fmu")
    assert "compiling `sources.fmu`" in output


def test_a_modelica_assertion_is_a_fault_in_its_own_words(hardloop, motor):
    overload = "--set=fmu.motor.inputs.voltage=400"
    output = run(hardloop, "run", "motor.toml", "--clock=free", overload, folder=motor, status=3)
    assert "`motor` failed in step 6" in output and "fmi2DoStep returned fmi2Error" in output
    assert "the winding burns out" in output


def test_openmodelicas_fmu_is_tuned_reset_and_replayed(hardloop, motor, tmp_path):
    shutil.copy(motor / "Motor.fmu", tmp_path)
    shutil.copy(motor / "motor.toml", tmp_path)
    options = ["--clock=free", "--for=forever", "--paused", "--control=./s", "--record=run.mcap"]
    cache = {**os.environ, "HARDLOOP_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(
        [hardloop, "run", "motor.toml", *options], cwd=tmp_path, env=cache
    ) as rig:
        try:
            wait_for_control(tmp_path / "s", rig)

            def speed_after(command, steps):
                for words in (command, f"step {steps}", "get motor.speed"):
                    reply = run(hardloop, "control", "./s", *words.split(), folder=tmp_path)
                return float(re.search(r"motor.speed\W+([\d.]+)", reply)[1])

            first = speed_after("status", 900)
            assert first == pytest.approx(30, rel=0.02)
            assert speed_after("reset", 900) == first
            assert speed_after("param pid.regulator.setpoint=20", 1) == pytest.approx(
                first, rel=0.01
            )
            assert speed_after("status", 2000) == pytest.approx(20, rel=0.02)
        finally:
            rig.terminate()
    assert rig.returncode == 0
    output = run(hardloop, "replay", "run.mcap", "--fmu=Motor.fmu", folder=tmp_path)
    assert re.search(r"3801 steps of \d+ signals agree in every bit", output), output


def test_pythonfmu3s_arrays_give_fmpys_results(hardloop, tmp_path):
    model = Path(__file__).with_name("fmu_oscillators.py")
    run(sys.executable, "-m", "pythonfmu3", "build", "-f", model, folder=tmp_path)
    (tmp_path / "rig.toml").write_text(
        """format = 1
        duration = "4s"
        step = "2ms"
        expression = { force = "3 * sin(5 * t)", is_held = "t > 1 and t < 1.2" }
        [fmu.o]
        file = "Oscillators.fmu"
        params = { damping = 0.2, stiffness = [40, 50, 60] }
        inputs = { force = "force", is_held = "is_held" }
        """
    )
    arguments = [hardloop, "run", "rig.toml", "--clock=free", "--csv=out.csv"]
    assert "set LD_PRELOAD" in run(*arguments, folder=tmp_path, status=2)
    library = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
    python = {"LD_PRELOAD": str(library), "PYTHONPATH": os.pathsep.join(sys.path)}
    # A write to freed memory at exit aborts only one run in many, so Valgrind looks for it.
    valgrind = ["valgrind", "--quiet", "--undef-value-errors=no"]
    errors = run(*valgrind, *arguments, "--for=2ms", folder=tmp_path, **python)
    assert "finalizePythonInterpreter" not in errors, errors
    run(*arguments, folder=tmp_path, **python)

    ours = columns(tmp_path / "out.csv")
    # The FMU's library would corrupt pytest's heap at exit. A forked worker runs no exit handlers.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as worker:
        theirs = worker.submit(
            fmpy.simulate_fmu,
            str(tmp_path / "Oscillators.fmu"),
            stop_time=4,
            output_interval=2e-3,
            start_values={"damping": 0.2, "stiffness": [40, 50, 60]},
            input=held(np.arange(2001) * 2e-3, force=ours["force"], is_held=ours["is_held"] != 0),
        ).result()
    for name in ("position", "velocity"):
        array = np.column_stack([ours[f"o.{name}.{index}"] for index in (1, 2, 3)])
        difference = np.abs(array - theirs[name]).max()
        print(f"{name} differs by {difference:.1e}")
        assert difference < 1e-11 and array.std(axis=0).min() > 0.05
    assert (ours["o.crossings"] == theirs["crossings"]).all() and theirs["crossings"][-1] > 10


@pytest.mark.parametrize("version", [2, 3])
def test_our_headers_declare_what_the_standards_do(version, tmp_path):
    def expanded(header):
        return run("gcc", "-E", "-P", header, folder=tmp_path)

    ours = REPOSITORY / f"crates/models/src/fmu/include/fmi{version}.h"
    standard = expanded(Path(fmpy.__file__).parent / f"c-code/fmi{version}Functions.h")
    # C lets a type or a function be declared again only as the same.
    again = re.findall(r"typedef[^;{}]*\bfmi\d[^;{}]*;", standard)
    again = [line for line in again if "PreemptionCallback) ()" not in line]
    functions = re.findall(r"\b(fmi\d\w+)TYPE \1;", standard)
    assert len(again) > len(functions) > 40
    checks = [f"__typeof__({name}) *to_{name} = ({name}TYPE *)0;" for name in functions]
    (tmp_path / "both.c").write_text("\n".join([f'#include "{ours}"', *again, *checks]))
    run("gcc", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "both.c", folder=tmp_path)

    def members(text):
        bodies = re.findall(r"typedef (?:enum|struct) *\{([^}]*)\} *(fmi\w+);", text)
        return {name: re.findall(r"(\w+)\s*(?:[,;]|$)", body.strip()) for body, name in bodies}

    assert members(expanded(ours)) == members(standard) != {}
