"""The units under real systemd, installed as a user would install them."""

import json
import re
import shutil
from contextlib import closing
from itertools import pairwise

import pytest
from harness import REPOSITORY, gs_usb, path_from_env
from harness.guest import ISOLATED_CPU, Guest
from harness.systemd import add_systemd

UNIT = "hardloop@bench.service"
HOST_UNITS = "hardloop-tune.service hardloop-vcan@vcan0.service hardloop-can@can0.service"
UNITS = f"{UNIT} {HOST_UNITS}"
OPTIONS = "--for forever --set bus.chassis.interface=vcan0 --set realtime.strict=true"
# A loaded host can stall one core of an emulated guest for longer than the default.
OPTIONS += " --set policy.frozen_after=15s"

SET_UP = f"""
systemd/install /usr/bin/hardloop
cd /etc/hardloop
hardloop show quarter-car --to .
mv quarter-car.toml bench.toml
echo 'HARDLOOP_OPTIONS={OPTIONS}' >bench.env
echo 'CAN_OPTIONS=bitrate 500000' >can0.can

# A loaded host can stall an emulated guest for longer than the unit's own limit.
mkdir -p /etc/systemd/system/{UNIT}.d
printf '[Service]\\nWatchdogSec=20s\\n' >/etc/systemd/system/{UNIT}.d/patient.conf
# A report judges the host as the rig found it, so the host's units come first.
systemctl enable --now {HOST_UNITS}
systemctl enable --now {UNIT}
"""


@pytest.fixture
def bench(image, tmp_path):
    add_systemd(image, path_from_env("HARDLOOP_CACHE"))
    image.add_program("strace")
    gs_usb.add_adapter(image)
    for folder in ("systemd", "rt-config", "docs"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    with closing(Guest(image, tmp_path)) as guest:
        guest.run(f"trap 'journalctl -u hardloop* >&2' ERR\n{SET_UP}")
        yield guest


def unit_property(guest, name):
    return guest.output(f"systemctl show --value --property {name} {UNIT}")


def test_the_units_run_an_unprivileged_real_time_loop_on_a_tuned_host(bench):
    verdict = bench.run(f"systemd-analyze verify {UNITS}")
    assert verdict.stdout + verdict.stderr == ""
    exposure = re.search(
        r"level for \S+ ([\d.]+)", bench.output(f"systemd-analyze security {UNIT}")
    )
    assert float(exposure[1]) < 3
    details = bench.output("ip -details link show can0 up")
    assert "bitrate 500000" in details and "restart-ms 100" in details

    loop = bench.thread(int(unit_property(bench, "MainPID")), "loop")
    assert (loop.policy, loop.status["Cpus_allowed_list"]) == ("SCHED_FIFO", str(ISOLATED_CPU))
    assert loop.status["Uid"].split() == 4 * [bench.output("id -u hardloop")] != 4 * ["0"]
    assert int(loop.status["CapBnd"], 16) == 0
    assert loop.status["VmLck"] != "0 kB"
    bench.start("dump", "candump -n 10 vcan0")
    assert bench.wait("dump") == 0

    socket = bench.output("stat -c '%U:%G %A' /run/hardloop/bench/control.sock")
    assert re.fullmatch("hardloop:hardloop srw.rw.---", socket)

    bench.run(f"systemctl stop {UNIT}")
    assert unit_property(bench, "Result") == "success"
    report = json.loads(bench.output("cat /var/lib/hardloop/bench/report.json"))
    assert report["steps"] > 0
    assert report["host"]["tuned"], report["host"]
    verdicts = {finding["check"]: finding["verdict"] for finding in report["host"]["findings"]}
    assert verdicts["can-interrupts"] == "ok"

    # This driver refuses `restart-ms`.
    usb = gs_usb.INTERFACE
    gs_usb.plug_in(bench)
    assert bench.run(f"ip link set {usb} type can restart-ms 100", check=False).returncode != 0
    bench.run(f"cp /etc/hardloop/can0.can /etc/hardloop/{usb}.can")
    bench.wait_until(f"systemctl start hardloop-can@{usb}")
    assert "bitrate 500000" in bench.output(f"ip -details link show {usb} up")


def test_the_watchdog_restarts_a_process_whose_loop_alone_is_frozen(bench):
    first = int(unit_property(bench, "MainPID"))
    for _ in range(2):
        fed = unit_property(bench, "WatchdogTimestampMonotonic")
        bench.wait_until(f"systemctl show -p WatchdogTimestampMonotonic {UNIT} | grep -vw {fed}")
    assert unit_property(bench, "NRestarts") == "0"

    # This holds one thread in its next system call, while the others go on.
    loop = bench.thread(first, "loop")
    bench.start("freeze", f"strace -o /dev/null -e inject=all:delay_enter=1000s -p {loop.id}")
    bench.wait_until(f"journalctl -u {UNIT} | grep 'Watchdog timeout'")
    bench.run("kill -KILL $(cat freeze.pid)", check=False)
    bench.wait_until(f"systemctl show -p NRestarts {UNIT} | grep =1; systemctl is-active {UNIT}")
    second = int(unit_property(bench, "MainPID"))
    assert second != first
    assert bench.thread(second, "loop").policy == "SCHED_FIFO"


FAN_DBC = """BO_ 1024 Fan: 4 Rig
 SG_ Duty : 0|8@1+ (1,0) [0|100] "%" Ecu
 SG_ Speed : 8|8@1+ (1,0) [0|255] "" Ecu
 SG_ Alive : 16|8@1+ (1,0) [0|255] "" Ecu
 SG_ Sum : 24|8@1+ (1,0) [0|255] "" Ecu
"""
FAN_RIG = """format = 1
step = "20ms"
realtime.spin = "0us"
policy.frozen_after = "forever"
[bus.car]
dbc = "fan.dbc"
interface = "vcan0"
[bus.car.send.Fan]
every = "20ms"
signals = { Duty = "90 + 0 * t", Speed = "7 + 0 * t" }
safe.Duty = 0
counter = "Alive"
checksum = { signal = "Sum", method = "xor" }
"""


def test_however_the_process_ends_the_safe_values_are_last_on_the_bus(bench):
    unit = "hardloop@fan.service"
    (bench.work / "fan.dbc").write_text(FAN_DBC)
    (bench.work / "fan.toml").write_text(FAN_RIG)
    bench.run(f"""
        systemctl stop {UNIT}
        install -m 644 fan.dbc fan.toml /etc/hardloop
        mkdir /etc/systemd/system/{unit}.d
        printf '[Service]\\nWatchdogSec=20s\\nRestart=no\\n' >/etc/systemd/system/{unit}.d/once.conf
        systemctl daemon-reload
    """)
    # An orderly end has the run's own safe frame, and a kill the service's two. A crash has all
    # three, unless the emulator is so slow that the process stops waiting for its own.
    for signal, counts in [("TERM", [1]), ("KILL", [2]), ("SEGV", [2, 3])]:
        bench.start(signal, "candump -L -r 8000000 vcan0")
        bench.run(f"systemctl start {unit}")
        bench.wait_until(f"[ $(grep -c 400#5A {signal}.out) -gt 5 ]")
        bench.run(f"systemctl kill --signal {signal} {unit}")
        bench.wait_until(f"systemctl show -p ActiveState {unit} | grep -E '=(failed|inactive)'")
        bench.wait_until(f"cansend vcan0 7FF#; grep 7FF# {signal}.out")
        bench.stop(signal)

        heard = re.findall(r" 400#(\w+)", bench.output(f"cat {signal}.out"))
        frames = [bytes.fromhex(data) for data in heard]
        duties = [frame[0] for frame in frames]
        safe_frames = duties.count(0)
        assert safe_frames in counts, signal
        assert duties == [90] * (len(frames) - safe_frames) + [0] * safe_frames, signal
        assert all(speed == 7 and duty ^ speed ^ n == xor for duty, speed, n, xor in frames)
        # A kill can fall between a frame and the file, and then one count comes twice.
        jumps = [(after[2] - before[2]) % 256 for before, after in pairwise(frames)]
        assert set(jumps) <= {0, 1} and jumps.count(0) <= 1 and jumps[-1] == 1, signal
