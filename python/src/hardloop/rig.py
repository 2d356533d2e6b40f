"""A running rig."""

import math
import operator
import os
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from hardloop.connection import Connection, HardloopError, Message
from hardloop.uds import Uds

Time = str | float
"""A time as a rig writes it, such as "50ms", or in seconds."""


class Moment(NamedTuple):
    """A boundary between two steps."""

    step: int
    t: float


class Check(NamedTuple):
    """How a check, or a `[diagnose.NAME]`, stands."""

    verdict: Literal["held", "failed", "untried", "open"]
    """It is open if it has held so far, but a wait or a part of its span is still to come."""
    words: str
    failed_at: float | None
    measured: float | None
    judged: tuple[float, float] | None
    """The times of the first and the last step that it has judged."""
    triggers: int


class Trace:
    """The samples of a subscription so far. `trace["t"]` and `trace[name]` are arrays."""

    def __init__(self, columns: list[str], sync: Callable[[], object]) -> None:
        self.columns = columns
        self.dropped = 0
        self._batches = [np.empty((0, len(columns)))]
        self._sync = sync

    def __getitem__(self, name: str) -> npt.NDArray[np.float64]:
        # The last of that name, so that a signal called `step` is not taken for the count of steps.
        indices = {column: index for index, column in enumerate(self.columns)}
        if name not in indices:
            raise KeyError(f"{name} is not among {self.columns}")
        return np.concatenate([batch[:, indices[name]] for batch in self._batches_so_far()])

    def _batches_so_far(self) -> list[npt.NDArray[np.float64]]:
        self._sync()
        batches = self._batches.copy()
        if self.dropped:
            raise HardloopError(f"{self.dropped} rows were dropped; trace with a larger `every`")
        return batches

    def _append(self, event: Message) -> None:
        self.dropped = event["dropped"]
        self._batches.append(np.array(event["rows"], dtype=np.float64))


class Rig:
    """A connection to a rig's control socket. `hardloop.start` gives one with its own process."""

    def __init__(self, socket: str | os.PathLike[str]) -> None:
        self._traces: dict[int, Trace] = {}
        self._has_ended = False
        self._connection = Connection(socket, self._handle_message)

    def status(self) -> dict[str, Any]:
        return self._connection.ask("status")

    def signals(self) -> dict[str, str]:
        """The unit of each signal, by its name."""
        return {it["name"]: it["unit"] for it in self._connection.ask("list")["signals"]}

    def checks(self) -> dict[str, Check]:
        """How each check and each `[diagnose.NAME]` stands, by its name."""
        return {it["name"]: _check(it) for it in self._connection.ask("checks")["checks"]}

    def get(self, signal: str) -> float:
        return self.get_many(signal)[signal]

    def get_many(self, *signals: str) -> dict[str, float]:
        """The values of these signals, all at one moment."""
        values = self._connection.ask("get", signals=signals)["values"]
        return {name: _number(values[name]) for name in signals}

    def set(self, signal: str, value: float) -> Moment:
        return self._command("set", signal=signal, value=float(value))

    def force(self, signal: str, value: float) -> Moment:
        return self._command("force", signal=signal, value=float(value))

    def release(self, signal: str | None = None) -> Moment:
        return self._command("release", signal=signal)

    def param(self, key: str, value: float | str | bool) -> Moment:
        return self._command("param", values={key: value})

    def inject(self, kind: str, *, lasting: Time | None = None, **keys: object) -> Moment:
        """Begins a fault. `keys` are those of `[inject.NAME]`, such as `signal` and `by`."""
        timing = {} if lasting is None else {"for": _time(lasting)}
        return self._command("inject", fault={"kind": kind, **keys, **timing})

    def withdraw(self) -> Moment:
        return self._command("withdraw")

    def uds(self, tester: str | None = None, *, functional: bool = False) -> Uds:
        """The rig's `[uds.NAME]`. It needs no naming if there is only one."""
        return Uds(self._connection, tester, functional)

    def pause(self) -> Moment:
        return self._command("pause")

    def resume(self) -> Moment:
        return self._command("resume")

    def reset(self) -> Moment:
        return self._command("reset")

    def step(self, count: int = 1) -> Moment:
        """Computes this many steps, and pauses."""
        return self._command("step", count=operator.index(count))

    def run_for(self, duration: Time) -> Moment:
        """Computes this much simulated time, and pauses."""
        return self._command("step-until", condition="false", within=_time(duration))

    def run_until(self, condition: str, within: Time = "10s") -> Moment:
        """Pauses after the first step that makes an expression of signals true."""
        reply = self._connection.ask("step-until", condition=condition, within=_time(within))
        if not reply["holds"]:
            raise TimeoutError(f"`{condition}` did not come true within {_time(within)}")
        return Moment(reply["step"], reply["t"])

    def wait_for(self, signal: str, test: Callable[[float], bool], seconds: float = 10) -> Moment:
        """Waits until any step's value of `signal` passes `test`. It neither resumes nor pauses."""
        number, trace = self._subscribe((signal,), 1)
        deadline, seen = time.monotonic() + seconds, 0
        try:
            now = self._connection.ask("get", signals=[signal])
            if test(_number(now["values"][signal])):
                return Moment(now["step"], now["t"])
            while time.monotonic() < deadline:
                batches = trace._batches_so_far()
                for batch in batches[seen:]:
                    for step, t, value in batch.tolist():
                        if test(value):
                            return Moment(int(step), t)
                seen = len(batches)
                time.sleep(0.005)
            raise TimeoutError(f"{signal} did not pass the test within {seconds} s")
        finally:
            self._connection.ask("unsubscribe", subscription=number)
            del self._traces[number]

    def trace(self, *signals: str, every: int = 1) -> Trace:
        """Collects these signals from now on."""
        return self._subscribe(signals, every)[1]

    def stop(self) -> Moment:
        """Ends the run, with its safe values."""
        return self._command("stop")

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> "Rig":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _command(self, command: str, **fields: object) -> Moment:
        reply = self._connection.ask(command, **fields)
        return Moment(reply["step"], reply["t"])

    def _subscribe(self, signals: tuple[str, ...], every: int) -> tuple[int, Trace]:
        number = self._connection.ask("subscribe", signals=signals, every=operator.index(every))[
            "subscription"
        ]
        return number, self._traces[number]

    def _sync(self) -> None:
        """A reply comes after the samples of all the steps before it."""
        try:
            self._connection.ask("status")
        except HardloopError as cause:
            self._connection.wait_until_closed(10)
            if self._connection.closed_by_peer and not self._has_ended:
                raise HardloopError(
                    "the trace is cut short: the rig died, or dropped this client for not reading"
                ) from cause

    def _handle_message(self, message: Message) -> None:
        if message.get("event") == "samples":
            self._traces[message["subscription"]]._append(message)
        elif message.get("event") == "ended":
            self._has_ended = True
        elif message.get("ok") and "subscription" in message:
            self._traces[message["subscription"]] = Trace(message["columns"], self._sync)


def _check(fields: Message) -> Check:
    known = {name: fields[name] for name in Check._fields}
    known["judged"] = known["judged"] and tuple(known["judged"])
    return Check(**known)


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def _time(value: Time) -> str:
    return value if isinstance(value, str) else f"{value:.9f}s"
