"""A guest's root file system, made of the host's own programs and packed as an initramfs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from .debian import output_of
from .kernel import Kernel

MODULES = ("virtio_pci", "9pnet_virtio", "9p", "can_raw", "vcan", "kvaser_pci")
PROGRAMS = ("bash", "ip", "candump", "cangen", "cansend", "chrt", "taskset")
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


class Image:
    """A folder that becomes the guest's `/`: BusyBox, iproute2, can-utils and the CAN modules."""

    def __init__(self, root: Path, kernel: Kernel) -> None:
        self.root = root
        self.kernel = kernel
        for folder in ("dev", "etc", "proc", "run", "sys", "tmp", "var", "work"):
            (root / folder).mkdir(parents=True)
        for folder in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / folder).mkdir(parents=True)
            (root / folder).symlink_to(f"usr/{folder}")
        self.add_program("busybox")
        for applet in output_of("busybox", "--list").split():
            if applet != "busybox":
                (root / "usr/bin" / applet).symlink_to("busybox")
        for program in PROGRAMS:
            self.add_program(program)
        self._modules: list[Path] = []
        self.add_modules(*MODULES)
        here = Path(__file__).parent
        self.add_file(here / "init", "/init")
        self.add_file(here / "agent", "/usr/bin/agent")

    def _prepare_path(self, destination: str | Path) -> Path:
        path = self.root / Path(destination).relative_to("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        return path

    def add_file(self, source: Path, destination: str | Path | None = None) -> None:
        """Copies a host file, by default to the path that it has on the host."""
        shutil.copy(source, self._prepare_path(destination or source))

    def add_modules(self, *names: str) -> None:
        """Has the guest load these kernel modules, and all that they need, when it boots."""
        for module in self.kernel.module_files(names):
            if module not in self._modules:
                self.add_file(module, f"/modules/{len(self._modules):02}-{module.name}")
                self._modules.append(module)

    def add_text(self, destination: str, text: str) -> None:
        """Writes a file."""
        self._prepare_path(destination).write_text(text)

    def add_program(self, program: str | Path, destination: str | None = None) -> None:
        """Copies a host program and its libraries, by default onto the guest's `PATH`."""
        found = shutil.which(program, path=SEARCH_PATH)
        if found is None:
            raise FileNotFoundError(f"the guest needs {program}, which the host does not have")
        self.add_file(Path(found), destination or f"/usr/bin/{Path(found).name}")
        # ldd fails on a static program, which needs nothing.
        libraries = subprocess.run(["ldd", found], capture_output=True, text=True).stdout
        for library in re.findall(r"(/\S+) \(0x", libraries):
            self.add_file(Path(library))

    def pack(self) -> Path:
        """Writes the initramfs beside the folder."""
        return pack(self.root)


def pack(root: Path) -> Path:
    """Writes a folder as an initramfs, beside it."""
    archive = root.with_suffix(".cpio")
    names = output_of("find", ".", cwd=root).encode()
    command = ["cpio", "--quiet", "--create", "--format=newc", "--owner=0:0", "-O", str(archive)]
    subprocess.run(command, input=names, cwd=root, check=True)
    return archive
