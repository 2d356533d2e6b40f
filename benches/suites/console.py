"""What a console and its clients cost the loop, in real time."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from measure import HARDLOOP, Row, best_of, ratio_under, report_of
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

RIG, SECONDS, RATE = "quarter-car", 3, 1000
CLIENTS, SIGNALS = 5, 50


def rows_seen(url: str, client: int) -> int:
    """Watches signals to the end of the run. The clients take different ones, as far as they go."""
    numbers = 0
    with connect(url, proxy=None, max_size=None) as socket, suppress(ConnectionClosed):
        names = [signal["name"] for signal in json.loads(socket.recv())["signals"]]
        if len(names) < SIGNALS:
            raise RuntimeError(f"{RIG} has only {len(names)} signals")
        chosen = [names[(client * SIGNALS + k) % len(names)] for k in range(SIGNALS)]
        socket.send(json.dumps({"command": "watch", "signals": chosen}))
        for message in socket:
            numbers += len(message) // 8 - 2 if isinstance(message, bytes) else 0
    return numbers // (1 + SIGNALS)


def watched_us() -> float:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [HARDLOOP, "run", RIG, f"--for={SECONDS}s", "--console=127.0.0.1:0"]
        pipes = subprocess.DEVNULL, subprocess.PIPE
        with subprocess.Popen(
            [*command, f"--report={report}"], stdout=pipes[0], stderr=pipes[1], text=True
        ) as rig:
            line = next(line for line in rig.stderr or [] if line.startswith("console: "))
            url = line.split()[1].replace("http", "ws").replace("/?", "/socket?")
            with ThreadPoolExecutor(CLIENTS) as pool:
                seen = min(pool.map(rows_seen, [url] * CLIENTS, range(CLIENTS)))
            rig.communicate()
        figures = json.loads(report.read_text())
    if seen < 0.95 * SECONDS * RATE or figures["console"]["clients_dropped"]:
        raise RuntimeError(f"a client got only {seen} rows")
    return float(figures["step_time_ns"]["p50"]) / 1e3


def alone_us(*options: str) -> float:
    return float(report_of(RIG, f"--for={SECONDS}s", *options)["step_time_ns"]["p50"]) / 1e3


def rows() -> Iterator[Row]:
    # A shared host can double the median for seconds at a time, so the runs are short and many.
    watched, unwatched, plain = best_of(15, watched_us, lambda: alone_us("--for-console"), alone_us)
    case = f"`{RIG}` with {CLIENTS} console clients of {SIGNALS} signals at 1 kHz, median step"
    yield Row(case, watched, "the same rig with no console", unwatched, "µs", ratio_under(1.1))
    yield Row(case, watched, "also without its checks and 3σ bands", plain, "µs")
