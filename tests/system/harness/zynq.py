"""QEMU's Zynq-7000, booted with the layer's kernel options, device tree and boot arguments."""

import os
import select
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import REPOSITORY, path_from_env
from .debian import output_of, unpacked
from .guest import TIMEOUT_SECONDS, GuestError
from .image import pack

HERE = Path(__file__).parent
FRAGMENT = REPOSITORY / "petalinux/meta-hardloop/recipes-bsp/device-tree/files/hardloop.dtsi"
# QEMU has no fabric, so the core's window is the top of memory, which is a file of the host.
WINDOW = 0x1F000000
BOARD = f"""
#include "zynq-zc702.dts"
#include "{FRAGMENT.name}"
&hardloop_solver {{ reg = <{WINDOW:#x} 0x20000>; }};
"""
# IRQ_F2P[0], among the interrupt controller's inputs.
FABRIC_INTERRUPT = 29


def board_binary() -> Path:
    """The static ARMv7 binary."""
    script = 'source .ci/cross.sh && need_hardloop_armv7 && echo "$HARDLOOP_ARMV7"'
    return (REPOSITORY / output_of("bash", "-ec", script, cwd=REPOSITORY).strip()).resolve()


def kernel() -> Path:
    """The folder of the guest's kernel, and of the sources of its device tree."""
    return Path(output_of(HERE / "zynq-kernel").strip())


def compile_device_tree(source: str, blob: Path) -> str:
    """Compiles a board's source, which may include the fragment, and gives dtc's warnings."""
    includes = [f"-I{kernel()}", f"-I{FRAGMENT.parent}"]
    command = ["cpp", "-nostdinc", "-undef", "-x", "assembler-with-cpp", *includes]
    text = subprocess.run(command, input=source, text=True, check=True, stdout=subprocess.PIPE)
    compiled = subprocess.run(
        ["dtc", "-o", blob], input=text.stdout, text=True, capture_output=True
    )
    assert compiled.returncode == 0, compiled.stderr
    return compiled.stderr


class Zynq:
    """One Cortex-A9 with BusyBox, `vcan0` up, and `/dev/uio0` at `WINDOW` of the file `memory`.

    `files` are in `/bin` if they are programs, and otherwise in `/work`, where commands run.
    With `counts_instructions`, the guest's clocks advance with its instructions alone.
    """

    def __init__(self, work: Path, files: Iterable[Path], counts_instructions: bool = False):
        self.memory, self._pins = work / "memory", work / "pins"
        root = work / "root"
        for folder in ("bin", "dev", "proc", "sys", "work"):
            (root / folder).mkdir(parents=True)
        busybox = (
            unpacked("busybox-static", path_from_env("HARDLOOP_CACHE"), "armhf") / "bin/busybox"
        )
        for file in (busybox, *files):
            shutil.copy(file, root / ("bin" if os.access(file, os.X_OK) else "work"))
        shutil.copy(HERE / "zynq-init", root / "init")
        compile_device_tree(BOARD, work / "board.dtb")

        bootargs = (REPOSITORY / "petalinux/bootargs").read_text().strip()
        append = f"console=ttyPS0 quiet panic=-1 mem={WINDOW >> 20}M {bootargs}"
        memory = f"memory-backend-file,id=memory,share=on,mem-path={self.memory},size=512M"
        machine = "-M xilinx-zynq-a9,memory-backend=memory -accel tcg -m 512 -nic none -no-reboot"
        ports = "-display none -monitor none -serial null -serial stdio -qtest-log none"
        # With qtest, a clock that counts instructions stands still while the guest is idle.
        pins = ["-qtest", f"unix:{self._pins},server=on,wait=off"]
        self._qemu = subprocess.Popen(
            ["qemu-system-arm", *machine.split(), *ports.split(), "-object", memory]
            + (["-icount", "shift=0,sleep=off"] if counts_instructions else pins)
            + ["-kernel", str(kernel() / "zImage"), "-dtb", str(work / "board.dtb")]
            + ["-initrd", str(pack(root)), "-append", append],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        try:
            self.finish()
        except BaseException:
            self.close()
            raise

    def start(self, command: str) -> None:
        """Starts one line of `sh -e`."""
        assert self._qemu.stdin is not None and "\n" not in command
        self._qemu.stdin.write(f"{command}\n".encode())

    def finish(self, status: int = 0) -> str:
        """Waits for that line, which must end with this status, and gives all that it printed."""
        assert self._qemu.stdout is not None
        printed = bytearray()
        while not (printed.endswith(b"\n") and b"\n@status " in printed[-16:]):
            is_ready = select.select([self._qemu.stdout], [], [], TIMEOUT_SECONDS)[0]
            if not (chunk := is_ready and self._qemu.stdout.read(1 << 16)):
                raise GuestError(f"the Zynq hung or died:\n{printed.decode(errors='replace')}")
            printed += chunk
        text, _, found = printed.decode(errors="replace").rpartition("\n@status ")
        if int(found) != status:
            raise GuestError(f"status {int(found)} on the Zynq:\n{text}")
        return text

    def run(self, command: str, status: int = 0) -> str:
        """`start`, then `finish`."""
        self.start(command)
        return self.finish(status)

    def peak_memory(self, rig: str) -> int:
        """The most bytes that a rig keeps resident in its first 100 steps in real time.

        BusyBox's `time` reports four times that, so the kernel is asked.
        """
        run = f"hardloop run {rig} --for forever --csv rows.csv --set policy.frozen_after=forever"
        self.run(f": >rows.csv; {run} >/dev/null 2>&1 & echo $! >pid")
        self.run("until [ $(wc -l <rows.csv) -gt 100 ]; do kill -0 $(cat pid); sleep 1; done")
        status = self.run("grep VmHWM /proc/$(cat pid)/status; kill -9 $(cat pid)")
        return 1024 * int(status.split()[1])

    @contextmanager
    def interrupt_from(self, level: Callable[[], bool]) -> Iterator[None]:
        """Makes the fabric's interrupt follow `level`, as a wire would."""
        is_over = threading.Event()

        def follow(pins: socket.socket) -> None:
            replies, last = pins.makefile(), False
            while not is_over.is_set():
                if level() != last:
                    last = not last
                    pin = f"gic unnamed-gpio-in {FABRIC_INTERRUPT}"
                    pins.sendall(f"set_irq_in {pin} {last:d}\n".encode())
                    assert replies.readline() == "OK\n"
                time.sleep(0.0002)

        with socket.socket(socket.AF_UNIX) as pins:
            pins.connect(str(self._pins))
            wire = threading.Thread(target=follow, args=[pins])
            wire.start()
            try:
                yield
            finally:
                is_over.set()
                wire.join()

    def close(self) -> None:
        """Kills QEMU."""
        self._qemu.kill()
        self._qemu.communicate()
        self.memory.unlink(missing_ok=True)
