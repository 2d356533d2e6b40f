"""The solver core's RTL under Verilator, serving its window in a file."""

import mmap
import subprocess
import time
from pathlib import Path

from . import REPOSITORY
from .guest import TIMEOUT_SECONDS

DONE, IRQ_ENABLE, IRQ_ACK = 0x24, 0x30, 0x34


class SimulatedCore:
    """`rtl/simulate`, once it is serving."""

    def __init__(self, file: Path, offset: int = 0) -> None:
        self.file = file
        command = [str(REPOSITORY / "rtl/simulate"), str(file), "--offset", hex(offset)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout is not None
        assert self._process.stdout.readline().startswith("serving ")
        with file.open("rb") as opened:
            window = mmap.mmap(opened.fileno(), mmap.PAGESIZE, prot=mmap.PROT_READ, offset=offset)
        self._registers = memoryview(window).cast("I")

    def register(self, offset: int) -> int:
        """The word at this offset of the window."""
        return self._registers[offset // 4]

    def interrupts(self) -> bool:
        """The level of the core's `irq`."""
        return self.register(IRQ_ENABLE) == 1 and self.register(DONE) != self.register(IRQ_ACK)

    def wait_for_request(self, number: int) -> None:
        """Returns once it has answered this many requests."""
        limit = time.monotonic() + TIMEOUT_SECONDS
        while self.register(DONE) < number:
            assert time.monotonic() < limit, f"it got only {self.register(DONE)} requests"
            time.sleep(0.002)

    def stop(self) -> int:
        """Ends it, and gives its own count of the requests that it served."""
        self._process.terminate()
        return int(self._process.communicate()[0].split()[1])

    def close(self) -> None:
        """Kills it, which leaves a device that never answers."""
        self._process.kill()
        self._process.wait()
