"""The Python client, installed from its wheel."""

import re
import shutil
import subprocess
import sys

from harness import REPOSITORY

MORE_TESTS = """
import hardloop
import numpy as np
import pytest


def test_a_trace_has_every_step_however_long(start_rig):
    rig = start_rig("pendulum")
    trace = rig.trace("x", "y")
    assert rig.run_for(60) == (120_000, 60.0)
    assert (trace["step"] == np.arange(1, 120_001)).all()
    assert np.allclose(np.hypot(trace["x"], trace["y"]), 1, atol=1e-4)


def test_commands_act_and_refusals_raise(start_rig):
    rig = start_rig("quarter-car", {"virtual_ecu": False}, signals=["car.hub.velocity.z"],
                    checks=False)
    assert rig.signals()["car.hub.velocity.z"] == "m/s"
    rig.force("road", 0.01)
    rig.step(2)
    assert rig.get("road") == 0.01 and rig.get("car.hub.velocity.z") > 0
    rig.release()
    rig.param("bump_height", 0.02)
    rig.inject("offset", signal="road", by=1e-3, lasting=0.01)
    assert rig.run_until("road == 0").step == 12
    with pytest.raises(TimeoutError):
        rig.run_until("road > 0.03", within="2s")
    with pytest.raises(hardloop.HardloopError, match="did you mean `road`"):
        rig.get("raod")


def test_checks_can_be_read_and_an_open_wait_is_waited_out_at_the_close(tmp_path):
    (tmp_path / "rig.toml").write_text(
        "format = 1\\nparams.late = 0.3\\ncheck.calm.always = 't <= 0.2'\\n"
        "check.answers = { after = 't > 0.1', expect = 't > late', within = '0.5s' }"
    )
    with hardloop.start(tmp_path / "rig.toml", checks=True) as rig:
        rig.run_for("200ms")
        checks = rig.checks()
        assert (checks["calm"].verdict, checks["calm"].judged) == ("held", (0, 0.2))
        assert (checks["answers"].verdict, checks["answers"].measured) == ("untried", None)
    assert rig.report["steps"] == 301
    rig = hardloop.start(tmp_path / "rig.toml", {"late": 9}, checks=True)
    rig.run_for("200ms")
    with pytest.raises(hardloop.HardloopError, match="`answers` failed at t = 0.601 s"):
        rig.close()


def test_a_fault_by_command_must_touch_a_frame():
    for lasting, is_enough in [("1ms", False), ("10ms", True)]:
        rig = hardloop.start("quarter-car", checks=True)
        rig.run_for("3s")
        rig.inject("drop", message="chassis.CornerEstimates", frames=2, lasting=lasting)
        rig.run_for("20ms")
        if is_enough:
            rig.close()
        else:
            with pytest.raises(hardloop.HardloopError, match="touched no frame, or too few"):
                rig.close()


def test_waiting_in_real_time_and_the_report():
    with hardloop.start("pendulum", clock="realtime") as rig:
        rig.resume()
        assert rig.wait_for("t", lambda t: t > 0.05, seconds=300).t > 0.05
    assert rig.report["steps"] > 100


def test_a_signal_may_be_called_step(start_rig, tmp_path):
    (tmp_path / "rig.toml").write_text("format = 1\\nexpression.step = '7 + t'")
    rig = start_rig(tmp_path / "rig.toml")
    trace = rig.trace("step")
    rig.step()
    assert trace["step"].tolist() == [7.001]


def test_a_trace_outlasts_its_run_but_raises_if_it_was_cut_short():
    with hardloop.start("pendulum") as rig:
        trace = rig.trace("x")
        rig.step(3)
    assert len(trace["x"]) == 3
    rig = hardloop.start("pendulum")
    trace = rig.trace("x")
    rig._process.kill()
    rig._process.wait()
    with pytest.raises(hardloop.HardloopError, match="cut short"):
        trace["x"]
    with pytest.raises(hardloop.HardloopError, match="status -9"):
        rig.close()


def test_a_rig_that_cannot_start_or_fails_says_why():
    with pytest.raises(hardloop.HardloopError, match="did you mean `seed`"):
        hardloop.start("quarter-car", {"sead": 1})
    rig = hardloop.start("pendulum", signals=["sqrt(0.1 - t)"])
    with pytest.raises(hardloop.HardloopError, match="not finite"):
        rig.run_for("1s")
    with pytest.raises(hardloop.HardloopError, match="status 3"):
        rig.close()
"""

FALSE_PASSES = """
def test_no_ecu(start_rig):
    start_rig("quarter-car", {"virtual_ecu": False}).run_for("4s")


def test_no_response(start_rig, tmp_path):
    (tmp_path / "rig.toml").write_text(
        "format = 1\\nbus.b = {}\\nuds.tester = { request_id = 0x7E0, response_id = 0x7E8 }\\n"
        "diagnose.codes.requests = ['read-dtcs']"
    )
    rig = start_rig(tmp_path / "rig.toml")
    rig.run_for("3s")
    assert rig.checks()["codes"].verdict == "failed"
"""


def test_the_installed_client_passes_the_manuals_test_and_others(hardloop, tmp_path, monkeypatch):
    source = shutil.copytree(REPOSITORY / "python", tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    shutil.rmtree(source)
    version = subprocess.check_output([hardloop, "--version"], text=True).split()[1]
    wheel = tmp_path / f"hardloop-{version}-py3-none-any.whl"
    site = tmp_path / "site"
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    assert (site / "hardloop/py.typed").exists()
    assert {file.name for file in site.rglob("LICENSE-*")} == {"LICENSE-APACHE", "LICENSE-MIT"}
    (shown,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.S)
    (tmp_path / "test_client.py").write_text(MORE_TESTS + shown)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("HARDLOOP", str(hardloop))
    subprocess.run([sys.executable, "-m", "pytest", "test_client.py"], cwd=tmp_path, check=True)
    (tmp_path / "test_unearned.py").write_text(FALSE_PASSES)
    command = [sys.executable, "-m", "pytest", "test_unearned.py"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1 and "2 passed, 2 errors" in ended.stdout, ended.stdout
    assert "`chassis.DamperCommand` never came" in ended.stdout
    assert "`codes`, request 1 of 1" in ended.stdout
