"""Runs a program in lockstep with a rig's simulated time. See docs/lockstep.md."""

import os
import socket
import struct
import time
from collections.abc import Iterator
from typing import NamedTuple

from hardloop.connection import HardloopError

_MAGIC = b"HARDLOOP"
_VERSION = 1
_MAX_FRAMES = 1024
_TICK, _ANSWER, _END = 1, 2, 3
_EXTENDED, _REMOTE, _FD, _BRS = 1, 2, 4, 8
_HELLO = struct.Struct("<8sI")
_SESSION_INFO = struct.Struct("<IQ")
_HEADER = struct.Struct("<IIQ")
_FRAME_RECORD = struct.Struct("<QIBBBx64s")


class Frame(NamedTuple):
    """A CAN frame. A remote one has as many zeros as it asks for."""

    id: int
    data: bytes = b""
    bus: int = 0
    extended: bool = False
    remote: bool = False
    fd: bool = False
    brs: bool = False
    time_ns: int = 0


class Tick(NamedTuple):
    """The time, and the frames that have come since the last tick."""

    time_ns: int
    frames: list[Frame]

    @property
    def t(self) -> float:
        """The time in seconds."""
        return self.time_ns / 1e9


class Lockstep:
    """Joins the rig at `path`, or at $HARDLOOP_SOCKET, waiting that long for it to start.

    Iterating gives each tick until the run ends. Asking for the next one answers the last.
    """

    buses: int
    period_ns: int

    def __init__(self, path: str | os.PathLike[str] | None = None, seconds: float = 30) -> None:
        path = path or os.environ.get("HARDLOOP_SOCKET")
        if not path:
            raise HardloopError(
                "HARDLOOP_SOCKET is not set: start this from a rig's [lockstep.NAME] section"
            )
        self._socket = socket.socket(socket.AF_UNIX)
        self._reader = self._socket.makefile("rb", _HEADER.size + _MAX_FRAMES * _FRAME_RECORD.size)
        self._records: list[bytes] = []
        self._unanswered_tick_ns: int | None = None
        self._has_ended = False
        try:
            self._connect(os.fspath(path), time.monotonic() + seconds)
        except BaseException:
            self.close()
            raise

    def send(self, frame: Frame) -> None:
        """Adds a frame to this tick's answer, or before the first tick to that one's."""
        if not 0 <= frame.bus < self.buses:
            raise ValueError(f"there is no bus {frame.bus}: the ticks carry {self.buses}")
        if not 0 <= frame.id < 1 << (29 if frame.extended else 11):
            raise ValueError(f"{frame.id:#x} has too many bits, with extended={frame.extended}")
        if len(frame.data) > (64 if frame.fd else 8):
            raise ValueError(f"{len(frame.data)} bytes are too many, with fd={frame.fd}")
        if frame.remote if frame.fd else frame.brs:
            raise ValueError("`brs` is only for FD frames, and `remote` only for classic ones")
        if len(self._records) == _MAX_FRAMES:
            raise ValueError(f"an answer has at most {_MAX_FRAMES} frames")
        flags = (
            _EXTENDED * frame.extended + _REMOTE * frame.remote + _FD * frame.fd + _BRS * frame.brs
        )
        data = bytes(frame.data)
        self._records.append(_FRAME_RECORD.pack(0, frame.id, frame.bus, flags, len(data), data))

    def close(self) -> None:
        """Leaves. A rig that is still running takes that for a failure."""
        self._has_ended = True
        self._reader.close()
        self._socket.close()

    def __enter__(self) -> "Lockstep":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Tick]:
        return self

    def __next__(self) -> Tick:
        if self._has_ended:
            raise StopIteration
        if self._unanswered_tick_ns is not None:
            head = _HEADER.pack(_ANSWER, len(self._records), self._unanswered_tick_ns)
            self._write(b"".join([head, *self._records]))
            self._records.clear()
        kind, count, self._unanswered_tick_ns = _HEADER.unpack(self._read(_HEADER.size))
        if kind == _END:
            self._has_ended = True
            raise StopIteration
        if kind != _TICK or count > _MAX_FRAMES:
            raise HardloopError("the rig broke the protocol: this is no tick")
        records = _FRAME_RECORD.iter_unpack(self._read(count * _FRAME_RECORD.size))
        return Tick(self._unanswered_tick_ns, [_frame(*record) for record in records])

    def _connect(self, path: str, deadline: float) -> None:
        while True:
            try:
                self._socket.connect(path)
                break
            except OSError as cause:
                is_early = isinstance(cause, FileNotFoundError | ConnectionRefusedError)
                if not is_early or time.monotonic() >= deadline:
                    raise HardloopError(f"cannot reach a rig at {path}: {cause}") from cause
                time.sleep(0.02)
        self._write(_HELLO.pack(_MAGIC, _VERSION))
        magic, version = _HELLO.unpack(self._read(_HELLO.size))
        if magic != _MAGIC:
            raise HardloopError(f"{path} is not a lockstep socket")
        if version != _VERSION:
            raise HardloopError(
                f"the rig speaks version {version} of the protocol, and this package {_VERSION}"
            )
        self.buses, self.period_ns = _SESSION_INFO.unpack(self._read(_SESSION_INFO.size))

    def _write(self, message: bytes) -> None:
        try:
            self._socket.sendall(message)
        except OSError as cause:
            raise HardloopError("the rig has gone") from cause

    def _read(self, length: int) -> bytes:
        try:
            data = self._reader.read(length)
        except OSError as cause:
            raise HardloopError("the rig has gone") from cause
        if len(data) < length:
            raise HardloopError("the rig has gone")
        return data


def _frame(time_ns: int, id: int, bus: int, flags: int, length: int, data: bytes) -> Frame:
    kinds = (bool(flags & flag) for flag in (_EXTENDED, _REMOTE, _FD, _BRS))
    extended, remote, fd, brs = kinds
    return Frame(id, data[:length], bus, extended, remote, fd, brs, time_ns)
