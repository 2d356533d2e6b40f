"""The ABS ECU in C, and the manual's programs, in lockstep."""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest
from harness import REPOSITORY
from harness.guest import Guest
from junitparser import JUnitXml

# The pedal goes down at 1 s, so the ABS works for two.
BRAKING = "--clock free --for 3s --set scenario=split_braking"
ON_VCAN = "--set socketcan=true --set bus.chassis.interface=vcan0"
MANUAL = (REPOSITORY / "docs/lockstep.md").read_text()

RANDOM_SENDER = """
import random
import hardloop

random.seed(1)
starts = ["", "021003", "0210", "0211", "031902", "0414FFFFFF", "0322F1", "042E0200", "023E"]
starts += ["10142EF190", "10", "21", "22", "23", "30", "31"]
responses = set()
with hardloop.Lockstep() as rig:
    for tick in rig:
        responses |= {frame.data[0] >> 4 for frame in tick.frames if frame.id == 0x7E8}
        for _ in range(random.randrange(6)):
            data = bytes.fromhex(random.choice(starts)) + random.randbytes(8)
            length = random.choice([8, random.randrange(9)])
            rig.send(hardloop.Frame(random.choice([0x7E0, 0x7E0, 0x7DF]), data[:length]))
assert {0, 3} <= responses
"""


@pytest.fixture
def shell(hardloop, tmp_path, monkeypatch):
    """Runs a script in a copy of the example, as its user would, and checks its status."""
    shutil.copytree(
        REPOSITORY / "examples/abs-ecu",
        tmp_path,
        ignore=shutil.ignore_patterns("build"),
        dirs_exist_ok=True,
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{os.path.dirname(hardloop)}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "python/src"))

    def run(script, status=0):
        result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def manual_example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.S)[1]


def stop_at_random(processes, rng):
    """Suspends one or both for up to 5 ms, through pidfds, since a PID can be reused."""
    chosen = rng.choice([processes[:1], processes[1:], processes])
    for number, pause in [(signal.SIGSTOP, 0.005), (signal.SIGCONT, 0.01)]:
        for process in chosen:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(process, number)
        time.sleep(rng.uniform(0, pause))


def test_100_runs_under_stress_and_stops_have_the_bits_of_the_virtual_ecu(shell, tmp_path):
    def results(name):
        signals, frames = ((tmp_path / f"{name}.{kind}").read_text() for kind in ("csv", "log"))
        # In the last step a virtual ECU also sends its safe values.
        return signals, frames.partition("(2.996")[0]

    shell("make build/abs-ecu")
    shell(f"hardloop run full-car {BRAKING} --csv virtual.csv --set bus.chassis.log=virtual.log")
    expected = results("virtual")
    assert re.search(" 0B0#..1", expected[1]), "the ABS never became active"

    command = f"hardloop run bench.toml {BRAKING} --csv c.csv --set bus.chassis.log=c.log".split()
    command += ["--set", "lockstep.abs.command=echo $$; exec build/abs-ecu"]
    rng, stops = random.Random(1), 0
    load = "stress-ng --quiet --cpu 0 --switch 1 --vm 1 --vm-bytes 64M --timeout 3600"
    with subprocess.Popen(load.split()) as stress:
        try:
            for _ in range(100):
                pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
                with subprocess.Popen(command, **pipes) as rig:
                    ecu = next(int(line) for line in rig.stderr if line.strip().isdigit())
                    processes = [os.pidfd_open(rig.pid)]
                    with suppress(ProcessLookupError):
                        processes.append(os.pidfd_open(ecu))
                    while rig.poll() is None:
                        stop_at_random(processes, rng)
                        stops += 1
                    for process in processes:
                        os.close(process)
                    assert rig.returncode == 0, rig.stderr.read()
                assert results("c") == expected
            assert stress.poll() is None
        finally:
            stress.terminate()
    assert stops > 100
    print(f"{stops} stops")


def test_the_workflows_steps_pass_and_the_ecu_outlives_random_requests(shell, tmp_path):
    steps = re.findall(r"run: (.*)", (tmp_path / "github-workflow.yml").read_text())
    assert steps[0].startswith("cargo install --locked --git")
    assert "5 passed, 0 failed" in shell("\n".join(steps[1:]))

    (tmp_path / "babbler.py").write_text(RANDOM_SENDER)
    babbler = f"lockstep.babbler = {{ command = '{sys.executable} babbler.py', bus = 'chassis' }}"
    (tmp_path / "babble.toml").write_text(f"format = 1\nextends = 'bench.toml'\n{babbler}")
    shell("hardloop run babble.toml --clock free")


@pytest.mark.parametrize(
    ("file", "right", "wrong", "words"),
    [
        ("chassis.c", "else memory_note_failure", "else if (0) memory_note_failure", "1 of 3"),
        ("uds.c", "call->memory->dtc_count = 0;", "", "3 of 3"),
    ],
    ids=["sets-no-code", "clears-no-code"],
)
def test_the_trouble_code_test_fails_a_faulty_build(shell, tmp_path, file, right, wrong, words):
    test = "make build/abs-ecu; hardloop test tests/lost-wheel-speeds.toml --junit junit.xml"
    shell(test)
    source = tmp_path / "firmware" / file
    source.write_text(source.read_text().replace(right, wrong))
    printed = shell(f"make clean; {test} --record recordings", status=1)
    assert words in printed and "U1001-87" in printed
    cases = [case for suite in JUnitXml.fromfile("junit.xml") for case in suite]
    assert [case.name for case in cases if not case.is_passed] == ["stores_the_code"]
    assert "agree in every bit" in shell("make clean; hardloop replay recordings/*")


def test_the_ecu_keeps_its_socketcan_code_over_real_vcan(shell, image, tmp_path):
    shell("make build/abs-ecu-socketcan build/abs-ecu")
    image.add_program(tmp_path / "build/abs-ecu-socketcan")
    braking = BRAKING.replace("3s", "1.6s")
    with closing(Guest(image, tmp_path)) as guest:
        guest.run(f"hardloop run bench.toml {braking} --csv ticks.csv")
        guest.start("dump", "candump -L -r 8000000 vcan0")
        guest.wait_until("grep vcan0 /proc/net/can/rcvlist_all | grep -v 'no entry'")
        guest.run(f"hardloop run bench.toml {braking} {ON_VCAN} --csv vcan.csv --record run.mcap")
        # A command every 8 ms, some of them with the ABS active.
        guest.wait_until("test $(grep -c 0B0# dump.out) = 200 && grep -q '0B0#..1' dump.out")
        assert "agree in every bit" in guest.output("hardloop replay run.mcap")
        guest.run(f"hardloop test tests/lost-wheel-speeds.toml {ON_VCAN}")
        guest.wait_until("grep -q '7E8#075902..D00187' dump.out")
    assert (tmp_path / "vcan.csv").read_text() == (tmp_path / "ticks.csv").read_text()


def test_the_manuals_programs_in_c_and_python_agree(shell, tmp_path):
    for name, language in [("ecu.c", "c"), ("ecu.py", "python"), ("rig.toml", "toml")]:
        (tmp_path / name).write_text(manual_example(language))
    shell("hardloop show hardloop.h --to .; cc -o ecu ecu.c")
    run = "hardloop run rig.toml --clock free --for 1s"
    shell(f"{run} --csv c.csv")
    # This program is started by hand, before the rig.
    by_hand = "--set lockstep.damper.command= --set lockstep.damper.socket=ecu.sock"
    shell(
        f"HARDLOOP_SOCKET=ecu.sock {sys.executable} ecu.py & {run} {by_hand} --csv py.csv; wait $!"
    )
    rows = [row.split(",") for row in (tmp_path / "c.csv").read_text().splitlines()]
    assert float(rows[-1][rows[0].index("damping")]) == pytest.approx(0x05DC)
    assert (tmp_path / "py.csv").read_text() == (tmp_path / "c.csv").read_text()


@pytest.mark.parametrize(
    ("welcome", "words"),
    [
        (b"HARDLOOP\x07\0\0\0", "version 7"),
        (b'{"ok": false}\n', "not a lockstep socket"),
        (b"HARDLOOP\x01\0\0\0" + bytes(12), "the rig has gone"),
        (b"HARDLOOP\x01\0\0\0" + bytes(12) + b"\x01\0\0\0\x01\x04" + bytes(10), "no tick"),
    ],
    ids=["version", "stranger", "gone", "too-long"],
)
def test_both_clients_say_what_is_wrong_with_a_rig(shell, tmp_path, monkeypatch, welcome, words):
    for name, language in [("ecu.c", "c"), ("ecu.py", "python")]:
        (tmp_path / name).write_text(manual_example(language))
    shell("hardloop show hardloop.h --to .; cc -o ecu ecu.c")
    monkeypatch.setenv("HARDLOOP_SOCKET", "mock")
    with socket.create_server("mock", family=socket.AF_UNIX) as server:
        server.settimeout(120)
        for command in (["./ecu"], [sys.executable, "ecu.py"]):
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as program:
                with server.accept()[0] as rig:
                    assert rig.recv(100) == b"HARDLOOP\x01\0\0\0"
                    rig.sendall(welcome)
                assert words in program.stderr.read()
            assert program.returncode == 1
