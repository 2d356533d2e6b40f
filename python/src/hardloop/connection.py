"""The control socket: one line of JSON each way, and events in between."""

import json
import os
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]


class HardloopError(Exception):
    """The rig refused a command, failed, or has ended."""


class Connection:
    """A thread reads all the time, because a rig drops a client that does not."""

    def __init__(self, path: str | os.PathLike[str], on_message: Callable[[Message], None]) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(os.fspath(path))
        except OSError as cause:
            self._socket.close()
            raise HardloopError(f"cannot reach a rig at {path}: {cause}") from cause
        self._on_message = on_message
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._request_lock = threading.Lock()
        self._last_id = 0
        self._is_closing = False
        self.closed_by_peer = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def ask(self, command: str, **fields: object) -> Message:
        with self._request_lock:
            self._last_id += 1
            request = {"command": command, "id": self._last_id, **fields}
            try:
                self._socket.sendall(json.dumps(request, allow_nan=False).encode() + b"\n")
            except OSError as cause:
                raise HardloopError("the run has ended") from cause
            reply = self._replies.get()
            # An interrupted call leaves its reply behind.
            while reply is not None and reply.get("id", self._last_id) != self._last_id:
                reply = self._replies.get()
            if reply is None:
                self._replies.put(None)
                raise HardloopError("the run has ended")
        if not reply["ok"]:
            raise HardloopError(reply["error"])
        return reply

    def wait_until_closed(self, seconds: float) -> None:
        self._reader.join(seconds)

    def close(self) -> None:
        self._is_closing = True
        if self._reader.is_alive():
            self._socket.shutdown(socket.SHUT_RDWR)
            self._reader.join()
        self._socket.close()

    def _read(self) -> None:
        try:
            with self._socket.makefile("rb") as lines:
                for line in lines:
                    message = json.loads(line)
                    self._on_message(message)
                    if "ok" in message:
                        self._replies.put(message)
        except (OSError, ValueError):
            pass  # A rig that dies can leave half a line.
        finally:
            self.closed_by_peer = not self._is_closing
            self._replies.put(None)
