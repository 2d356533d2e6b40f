"""A rig in a process of its own."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from hardloop.connection import HardloopError
from hardloop.rig import Rig


class OwnedRig(Rig):
    """Closing it ends its process, and raises if the rig failed, or a check did not hold."""

    report: dict[str, Any] | None = None
    """What `--report` wrote, once it is closed."""

    def __init__(self, command: Sequence[str], *, evaluates_checks: bool = False) -> None:
        self._evaluates_checks = evaluates_checks
        self._folder = tempfile.TemporaryDirectory(prefix="hardloop-")
        folder = Path(self._folder.name)
        self._log, self._report = folder / "log", folder / "report.json"
        files = ["--control", str(folder / "socket"), "--report", str(self._report)]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*command, *files], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log
            )
        try:
            self._connect(folder / "socket")
        except BaseException:
            self._process.kill()
            self._process.wait()
            self._folder.cleanup()
            raise

    def _connect(self, socket: Path) -> None:
        while self._process.poll() is None:
            try:
                super().__init__(socket)
                return
            except HardloopError:
                time.sleep(0.005)
        raise HardloopError(self._log.read_text())

    def close(self) -> None:
        if not self._log.exists():
            return
        try:
            if self._evaluates_checks:
                self._finish()
        finally:
            self._process.terminate()
            status = self._process.wait()
        super().close()
        log = self._log.read_text()
        if self._report.exists() and self._report.stat().st_size:
            self.report = json.loads(self._report.read_text())
        self._folder.cleanup()
        if status != 0:
            raise HardloopError(f"the rig ended with status {status}:\n{log}")

    def _finish(self) -> None:
        """Lets the rig run on until no check waits for an answer."""
        # A rig that has ended already says why by its status.
        with contextlib.suppress(HardloopError):
            self._command("finish")
            self._process.wait()


def start(
    rig: str | os.PathLike[str],
    params: Mapping[str, float | str | bool] | None = None,
    *,
    clock: Literal["free", "realtime"] = "free",
    signals: str | Sequence[str] = (),
    options: Sequence[str] = (),
    checks: bool = False,
) -> OwnedRig:
    """Starts a rig file or a built-in rig, paused at t = 0 and with no end.

    `params` are as for `--set`, `signals` as for `--signal`, and `options` go to `hardloop run`.
    With `checks`, closing it judges its checks and its `[diagnose]` sections.
    The program is `$HARDLOOP`, or else `hardloop` on the path.
    """
    command = [os.environ.get("HARDLOOP", "hardloop"), "run", os.fspath(rig)]
    command += ["--clock", clock, "--paused", "--for", "forever", *options]
    command += ["--checks"] if checks else []
    for key, value in (params or {}).items():
        command += ["--set", f"{key}={str(value).lower() if isinstance(value, bool) else value}"]
    command += [
        f"--signal={signal}" for signal in ([signals] if isinstance(signals, str) else signals)
    ]
    try:
        return OwnedRig(command, evaluates_checks=checks)
    except FileNotFoundError as cause:
        raise HardloopError(f"cannot run `{command[0]}`; install it, or set HARDLOOP") from cause
