"""A running PREEMPT_RT guest. It is emulated, so it proves behaviour and never timing."""

import select
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .image import Image

ISOLATED_CPU = 1
TUNED = f"isolcpus={ISOLATED_CPU} nohz_full={ISOLATED_CPU} rcu_nocbs={ISOLATED_CPU} irqaffinity=0"

# Only a hang takes this long, however loaded the host is.
TIMEOUT_SECONDS = 600


class GuestError(AssertionError):
    """The guest died or hung, or a script in it failed."""


@dataclass(frozen=True)
class Thread:
    """A thread as the guest's kernel sees it."""

    id: int
    policy: str
    status: dict[str, str]


class Guest:
    """Two cores, no network, `vcan0` up, and `can0` and `can1` down on one emulated bus.

    Scripts run as root in `/work`, which is the host's folder `work`.
    """

    def __init__(self, image: Image, work: Path, command_line: str = TUNED) -> None:
        self.work = work
        self._jobs = work / ".guest"
        self._jobs.mkdir()
        self._count = 0
        # no_timer_check: a loaded host can starve the kernel's test of its timer at boot.
        append = f"console=ttyS0 quiet panic=-1 no_timer_check {command_line}"
        shared = f"local,path={work},mount_tag=work,security_model=none"
        machine = "-accel tcg -cpu max -smp 2 -m 768 -nic none -display none -no-reboot"
        controllers = "-object can-bus,id=bus" + 2 * " -device kvaser_pci,canbus=bus"
        self._qemu = subprocess.Popen(
            ["qemu-system-x86_64", *machine.split(), *controllers.split()]
            + ["-monitor", "none", "-serial", f"file:{self._jobs}/console", "-serial", "stdio"]
            + ["-virtfs", shared, "-append", append]
            + ["-kernel", str(image.kernel.image), "-initrd", str(image.pack())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        try:
            while not self._read_line("booting").endswith("ready"):
                pass
        except BaseException:
            self.close()
            raise

    def run(self, script: str, *, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Runs a `bash -e` script. What it starts with `&` goes on running."""
        self._count += 1
        job = self._jobs / str(self._count)
        job.with_suffix(".sh").write_text(script)
        assert self._qemu.stdin is not None
        self._qemu.stdin.write(f"/work/{job.relative_to(self.work)}\n".encode())
        status = int(self._read_line(f"running: {script}"))
        out, err = (job.with_suffix(end).read_text(errors="replace") for end in (".out", ".err"))
        if check and status != 0:
            raise self._error(f"status {status} from: {script}\n{out}{err}")
        return subprocess.CompletedProcess(script, status, out, err)

    def output(self, script: str) -> str:
        """The standard output of a script that must succeed, stripped."""
        return self.run(script).stdout.strip()

    def start(self, name: str, command: str) -> int:
        """Starts one command, writing to `NAME.out` and `NAME.err`, and gives its process id."""
        self.run(f"""(
            {command} >{name}.out 2>{name}.err &
            echo $! >{name}.pid
            status=0; wait $! || status=$?
            echo $status >{name}.status
        ) &""")
        return int(self.wait_until(f"grep . {name}.pid"))

    def wait(self, name: str) -> int:
        """Waits for the end of a started command, and gives its exit status."""
        return int(self.wait_until(f"grep . {name}.status"))

    def stop(self, name: str) -> int:
        """Sends SIGTERM to a started command, and gives its exit status."""
        self.run(f"kill $(cat {name}.pid)")
        return self.wait(name)

    def wait_until(self, script: str) -> str:
        """Repeats a script until it succeeds, and gives its standard output, stripped."""
        limit = time.monotonic() + TIMEOUT_SECONDS
        while (result := self.run(script, check=False)).returncode != 0:
            if time.monotonic() > limit:
                raise self._error(f"never succeeded: {script}\n{result.stdout}{result.stderr}")
            time.sleep(0.2)
        return result.stdout.strip()

    def thread(self, process: int, name: str) -> Thread:
        """The thread of this name, once the process has one."""
        task = Path(self.wait_until(f"grep -lx {name} /proc/{process}/task/*/comm")).parent
        policy = self.output(f"chrt -p {task.name} | grep -o 'SCHED_[A-Z]*'")
        rows = (line.partition(":") for line in self.output(f"cat {task}/status").splitlines())
        return Thread(int(task.name), policy, {key: value.strip() for key, _, value in rows})

    def close(self) -> None:
        """Kills QEMU."""
        self._qemu.kill()
        self._qemu.communicate()

    def _read_line(self, doing: str) -> str:
        assert self._qemu.stdout is not None
        if not select.select([self._qemu.stdout], [], [], TIMEOUT_SECONDS)[0]:
            raise self._error(f"the guest hung while {doing}")
        line: bytes = self._qemu.stdout.readline()
        if not line:
            raise self._error(f"the guest died while {doing}")
        return line.decode(errors="replace").strip()

    def _error(self, message: str) -> GuestError:
        logs = [self._jobs / "console", *sorted(self.work.glob("*.err"))]
        tails = (
            f"--- {log.name}\n{log.read_text(errors='replace')[-4000:]}"
            for log in logs
            if log.exists()
        )
        return GuestError("\n".join([message, *tails]))
