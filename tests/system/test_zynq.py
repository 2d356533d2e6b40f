"""The board's binary on QEMU's Zynq, with the kernel's own UIO in front of the core's RTL."""

import io
import json
import subprocess
from contextlib import closing

import numpy as np
import pytest
from harness.fabric import SimulatedCore
from harness.zynq import WINDOW, Zynq

LISTENER = """
format = 1
step = "10ms"
bus.chassis = { interface = "vcan0", dbc = "builtin:suspension.dbc", receive.CornerSensors = {} }
"""
# QEMU's fabric never gets programmed, so its manager must go before the core can be used.
REMOVE_MANAGER = "echo f8007000.devcfg >/sys/bus/platform/drivers/zynq_fpga_manager/unbind"


@pytest.fixture
def zynq(armv7, tmp_path):
    (tmp_path / "listener.toml").write_text(LISTENER)
    with closing(Zynq(tmp_path, [armv7, tmp_path / "listener.toml"])) as zynq:
        yield zynq


@pytest.fixture
def core(zynq):
    with closing(SimulatedCore(zynq.memory, WINDOW)) as core:
        yield core


def table(csv):
    return np.genfromtxt(io.StringIO(csv), delimiter=",", names=True, deletechars="")


def test_a_rig_on_vcan_solves_through_uio_and_outlives_the_core(zynq, core, hardloop):
    zynq.run(REMOVE_MANAGER)
    zynq.run("hardloop run listener.toml --report heard.json >/dev/null 2>&1 & echo $! >pid")
    zynq.run("until grep -qx loop /proc/*/task/*/comm; do sleep 1; done")
    # A step makes about six requests, so the core dies shortly before the bump at 1 s.
    rig = "run quarter-car --for 1.6s --set speed=10 --signal car.hub.position.z --clock free"
    fpga = "--set solver=fpga --set fpga.required=true --set fpga.timeout=3s"
    # The simulated core needs that time-out, which would count as a frozen loop.
    fpga += " --set policy.frozen_after=forever"
    files = "--report run.json --csv run.csv --record run.mcap"
    zynq.start(f"hardloop {rig} {fpga} {files} --set bus.chassis.interface=vcan0")
    core.wait_for_request(5000)
    core.close()
    assert "software has solved in place of the fpga" in zynq.finish()

    report = json.loads(zynq.run("cat run.json"))
    fpga, causes = report["fpga"], report["fpga"]["fallback_causes"]
    print(fpga)
    assert (report["ending"], report["steps"], fpga["device"]) == ("finished", 1600, "/dev/uio0")
    assert fpga["factorisations"] + fpga["solves"] >= 4990
    assert causes["timeout"] >= 1 and causes["out_of_service"] > 1000
    assert causes["timeout"] + causes["out_of_service"] == fpga["fallbacks"]
    heard = zynq.run(
        "kill $(cat pid); until grep -q '^}' heard.json; do sleep 1; done; cat heard.json"
    )
    assert json.loads(heard)["frames"]["received"] > 0

    on_host = subprocess.run(
        [hardloop, *rig.split(), "--csv=/dev/stdout"], capture_output=True, check=True
    )
    hubs = [
        table(csv)["car.hub.position.z"]
        for csv in (zynq.run("cat run.csv"), on_host.stdout.decode())
    ]
    print(f"within {np.abs(hubs[0] - hubs[1]).max():.1e} m of the host's software")
    assert np.ptp(hubs[1]) > 0.05 and np.abs(hubs[0] - hubs[1]).max() < 1e-6
    assert "1600 steps" in (replay := zynq.run("hardloop replay run.mcap"))
    assert "agree in every bit" in replay and "fell back" in replay


def test_the_driver_heeds_the_fpga_manager_and_the_kernels_interrupt(zynq, core):
    assert "is `unknown`" in zynq.run("hardloop fpga test", status=2)
    notice = zynq.run("hardloop check car-rig --set solver=fpga")
    assert "`fpga` falls back to software: the fabric is not programmed" in notice
    assert core.register(0x20) == 0

    zynq.run(REMOVE_MANAGER)
    test = "hardloop fpga test --size 1,26,64 --wait interrupt"
    with zynq.interrupt_from(core.interrupts):
        assert "All 12 trials passed" in zynq.run(f"{test} --timeout 30s")
    assert int(zynq.run("cat /sys/class/uio/uio0/event")) >= 12
    assert not core.interrupts()
    assert "without its interrupt" in zynq.run(f"{test} --timeout 5s", status=2)


def test_the_full_cars_observer_fits_in_memory_and_keeps_time_past_32_bits(zynq):
    zynq.run("until [ $(cut -d. -f1 /proc/uptime) -ge 3 ]; do sleep 1; done")
    zynq.run("hardloop run pendulum --set step=10ms --for 2s --report run.json")
    report = json.loads(zynq.run("cat run.json"))
    assert report["steps"] == 200 and report["wall_s"] >= 2

    peak = zynq.peak_memory("full-car-observer")
    print(f"{peak} bytes")
    assert 5e6 < peak < 30e6
