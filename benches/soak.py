"""Audits a real-time run from outside. The exit status is 1 if a claim does not hold."""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HARDLOOP = os.environ["HARDLOOP"]
STRESS = "nice -n 19 stress-ng --quiet --cpu 1 --switch 1 --vm 1 --vm-bytes 256M"
# The rig talks to this script over slcan, which needs no CAN in the kernel.
RIG = "quarter-car --set virtual_ecu=false --set bus.chassis.interface=slcan://127.0.0.1:0"
# The rig sends two messages every five steps, and one of them once more as it ends.
FRAMES_PER_STEP, SAFE_FRAMES = 2 / 5, 1
DAMPER_COMMAND = b"t2003282301\r"
START_UP_STEPS, LAST_STEPS = 2000, 1000
TRACED_STEPS = 2000

Claim = tuple[bool, str]


class Ecu:
    """A node that counts the frames it receives, and answers every second one."""

    def __init__(self, port: int) -> None:
        self.received = self.sent = 0
        self.answers = True
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.sendall(b"O\r")
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        with self._socket:
            while text := self._socket.recv(1 << 16):
                self.received += text.count(b"t")
                while self.answers and self.sent < self.received // 2:
                    self._socket.sendall(DAMPER_COMMAND)
                    self.sent += 1

    def wait(self) -> None:
        self._thread.join()


@contextmanager
def running(*command: str | Path) -> Iterator["subprocess.Popen[str]"]:
    """A process that gets SIGTERM when the block ends."""
    process = subprocess.Popen(
        command, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    try:
        yield process
    finally:
        process.terminate()
        print(process.communicate()[1], end="", file=sys.stderr)


@dataclass
class Rig:
    process: "subprocess.Popen[str]"
    ecu: Ecu
    report: Any = None

    @property
    def loop_thread(self) -> Path:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return next(task for task in tasks if (task / "comm").read_text() == "loop\n")

    def wait_for_steps(self, steps: int) -> None:
        """Returns once the ECU has received that many more steps' frames, or the rig has ended."""
        last = self.ecu.received + steps * FRAMES_PER_STEP
        while self.ecu.received < last and self.process.poll() is None:
            time.sleep(0.1)

    def resident_kib(self) -> int:
        rollup = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return int(rollup.partition("Rss:")[2].split()[0])

    def loop_page_faults(self) -> int:
        fields = (self.loop_thread / "stat").read_text().rpartition(") ")[2].split()
        return int(fields[7]) + int(fields[9])


@contextmanager
def started_rig(folder: Path) -> Iterator[Rig]:
    """The rig in steady state, recording as it would on a bench. Afterwards it has its report."""
    report = folder / "report.json"
    outputs = ("--csv", folder / "rows.csv", "--report", report)
    with running(HARDLOOP, "run", *RIG.split(), "--for=forever", *outputs) as process:
        assert process.stderr is not None
        announcement = process.stderr.readline()
        port = re.search(r"127\.0\.0\.1:(\d+)", announcement)
        if port is None:
            sys.exit(f"the rig did not start: {announcement}")
        rig = Rig(process, Ecu(int(port[1])))
        rig.wait_for_steps(START_UP_STEPS)
        yield rig
        # An answer that is still on its way when the rig ends would be counted by neither side.
        rig.ecu.answers = False
        rig.wait_for_steps(LAST_STEPS)
    rig.ecu.wait()
    if process.returncode != 0:
        sys.exit(f"the rig ended with status {process.returncode}")
    rig.report = json.loads(report.read_text())


def audit_system_calls(folder: Path) -> Iterator[Claim]:
    """A run of its own, because tracing makes the loop late."""
    log = folder / "strace.log"
    log.touch()
    with (
        started_rig(folder) as rig,
        running("strace", "-q", "-o", log, "-p", rig.loop_thread.name) as tracer,
    ):
        while log.read_text().count("getrusage(") <= TRACED_STEPS:
            if tracer.poll() is not None:
                sys.exit("strace ended early")
            time.sleep(0.2)
    # The loop asks for its page faults once in each step, which marks the steps off.
    steps = [
        Counter(re.findall(r"^(\w+)\(", text, re.M))
        for text in re.split(r"^getrusage\(.*", log.read_text(), flags=re.M)[1:-1]
    ]
    for step in steps:
        # Only where the clock has no vDSO.
        del step["clock_gettime"]
    allowed = Counter(clock_nanosleep=1, write=1)
    calls = ", ".join(f"{count} {call}" for call, count in sum(steps, Counter()).items())
    yield (
        all(step <= allowed for step in steps),
        f"system calls in {len(steps)} steps: one getrusage each, {calls}",
    )


def pages_moved() -> int:
    """How many pages the kernel has compacted, on a host that lets it move locked ones."""
    allowed = Path("/proc/sys/vm/compact_unevictable_allowed")
    if not allowed.exists() or allowed.read_text() == "0\n":
        return 0
    return int(Path("/proc/vmstat").read_text().partition("compact_isolated")[2].split()[0])


def audit_page_faults(faults: list[int], moved: list[int], reported: int) -> Claim:
    """Both lists are running totals, a second apart. `moved` has one more at each end."""
    # Pages are counted before they move, so the second before a fault counts too.
    seconds = [
        (faults[second + 1] - faults[second], moved[second + 2] != moved[second])
        for second in range(len(faults) - 1)
    ]
    ours = sum(count for count, compacting in seconds if not compacting)
    text = f"page faults on the loop thread: {faults[-1] - faults[0]} by /proc, {reported} reported"
    if moved[0] == moved[-1]:
        return ours == reported == 0, text
    # Touching a page while it moves is a fault that no program can prevent.
    quiet = sum(not compacting for _, compacting in seconds)
    return ours == 0, (
        f"{text}; this untuned host moved locked pages, "
        f"and the {quiet} of {len(seconds)} seconds in which it did not had {ours}"
    )


def audit_soak(folder: Path, seconds: int) -> Iterator[Claim]:
    moved = [pages_moved()]
    faults, resident = [], []
    with running(*STRESS.split()) as stress, started_rig(folder) as rig:
        for _ in range(seconds + 1):
            faults.append(rig.loop_page_faults())
            moved.append(pages_moved())
            resident.append(rig.resident_kib())
            time.sleep(1)
        yield stress.poll() is None, "stress-ng ran throughout"
    report, ecu = rig.report, rig.ecu
    yield (
        max(resident) - resident[0] <= 64,
        f"resident memory: {resident[0]} KiB after start-up, {max(resident)} KiB at most",
    )
    yield audit_page_faults(faults, [*moved, pages_moved()], report["loop_thread"]["page_faults"])
    frames = report["frames"]
    due = report["steps"] * FRAMES_PER_STEP + SAFE_FRAMES
    # The rig does not wait for the ECU to join.
    unheard = frames["buses"][0]["events"].get("unheard", 0)
    yield (
        0 < ecu.received == frames["sent"] - unheard
        and abs(frames["sent"] + frames["dropped"] - due) < 2,
        f"frames out: {due:.0f}±1 due, {frames['sent']} sent, {frames['dropped']} dropped, "
        f"{ecu.received} heard, {unheard} before the ECU joined",
    )
    yield (
        0 < ecu.sent == frames["received"],
        f"frames in: {ecu.sent} sent, {frames['received']} received",
    )
    with (folder / "rows.csv").open() as csv:
        rows = sum(1 for _ in csv) - 1
    lost = report["csv"]["rows_dropped"]
    yield rows + lost == report["steps"] + 1, f"CSV rows: {rows} written, {lost} dropped"
    wake = report["wake_latency_ns"]
    print(
        f"{'':6} {report['steps']} steps, {report['overruns']} overruns, wake-up latency "
        f"{wake['p50']} ns median, {wake['p99']} ns 99th percentile, {wake['max']} ns worst; "
        f"the host is {'tuned' if report['host']['tuned'] else 'untuned'}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/soak", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=int, default=600)
    seconds = parser.parse_args().seconds
    all_hold = True
    with tempfile.TemporaryDirectory() as folder:
        for audit in (audit_system_calls(Path(folder)), audit_soak(Path(folder), seconds)):
            for holds, claim in audit:
                print(f"{'ok' if holds else 'FAILED':6} {claim}", flush=True)
                all_hold &= holds
    return int(not all_hold)


if __name__ == "__main__":
    sys.exit(main())
