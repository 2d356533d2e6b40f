"""A hardloop process that serves a console on loopback, and the ways to reach it."""

import base64
import http.client
import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from websockets.sync.client import ClientConnection, connect

T = TypeVar("T")

TIMEOUT_SECONDS = 60


def until(condition: Callable[[], T], timeout: float = TIMEOUT_SECONDS) -> T:
    """The first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.05)
    return result


def wait_for_control(path: Path, rig: "subprocess.Popen[Any]") -> None:
    """Returns once the rig's control socket takes connections. Its file is there sooner."""

    def listens() -> bool:
        assert rig.poll() is None, "the rig has ended"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(path)) == 0

    until(listens)


def ask(client: ClientConnection, command: str, **fields: Any) -> Any:
    """The reply to a request. What comes before it is passed over."""
    client.send(json.dumps({"command": command, **fields}))
    while "ok" not in (message := receive(client, str)):
        pass
    return message


def receive(client: ClientConnection, kind: type) -> Any:
    """The next message that is text, parsed, or the next that is bytes."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not isinstance(message := client.recv(deadline - time.monotonic()), kind):
        pass
    return json.loads(message) if isinstance(message, str) else message


class ConsoleProcess:
    def __init__(self, command: Sequence[str | Path], log: Path) -> None:
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file)
        announced = r"^console: (http://.*:(\d+)/.*)\n"
        until(lambda: re.search(announced, log.read_text(), re.M) or self.process.poll())
        found = re.search(announced, log.read_text(), re.M)
        if not found:
            raise RuntimeError(log.read_text())
        self.url, self.port = found[1], int(found[2])
        # The token that it printed, as every request here brings it.
        self.query = self.url.rpartition("/")[2]

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(TIMEOUT_SECONDS)

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)
        connection.request("GET", path + self.query, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()

    def metric(self, name: str) -> float:
        """The value of `hardloop_NAME`, with its labels as they are written."""
        found = re.search(rf"^hardloop_{re.escape(name)} (.*)", self.get("/metrics")[1], re.M)
        return float(found[1]) if found else 0

    def client(self, **options: Any) -> ClientConnection:
        url = f"ws://127.0.0.1:{self.port}/socket{self.query}"
        client: ClientConnection = connect(
            url, proxy=None, max_size=None, max_queue=None, **options
        )
        return client

    def raw_client(self, signals: Sequence[str]) -> socket.socket:
        """A client that has asked for these signals, and has read nothing but the handshake."""
        bare = socket.socket()
        bare.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 10)
        bare.connect(("127.0.0.1", self.port))
        key = base64.b64encode(os.urandom(16)).decode()
        head = f"GET /socket{self.query} HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
        head += (
            f"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\r\n"
        )
        bare.sendall(head.encode())
        bare.recv(1)
        request = json.dumps({"command": "watch", "signals": list(signals)}).ljust(126).encode()
        # One text frame with a 16-bit length, under a mask of zeros.
        bare.sendall(b"\x81\xfe" + len(request).to_bytes(2) + bytes(4) + request)
        return bare

    def resident_kib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0])
