"""Makes a guest boot the host's systemd, with the journal and udev."""

from pathlib import Path

from .debian import unpacked
from .guest import TIMEOUT_SECONDS
from .image import Image

UNITS = Path("/lib/systemd/system")
STARTED = (
    "agent.service",
    "systemd-journald.service",
    "systemd-udevd.service",
    "systemd-udev-trigger.service",
)
AGENT = """
[Unit]
After=systemd-journald.service systemd-udev-trigger.service
[Service]
ExecStart=agent
"""


def add_systemd(image: Image, cache: Path) -> None:
    """Such a guest starts without `vcan0`."""
    for daemon in ("systemd", "systemd-journald"):
        image.add_program(f"/lib/systemd/{daemon}", f"/lib/systemd/{daemon}")
    for tool in ("systemctl", "journalctl", "systemd-analyze", "systemd-sysusers", "install"):
        image.add_program(tool)
    for pattern in ("*.target", "*.slice", "systemd-journald*.s*"):
        for unit in UNITS.glob(pattern):
            if unit.is_file():
                image.add_file(unit)

    udev = unpacked("udev", cache)
    for name in ("/bin/udevadm", "/lib/systemd/systemd-udevd"):
        image.add_program(udev / "bin/udevadm", name)
    for unit in udev.glob("lib/systemd/system/systemd-udev*"):
        image.add_file(unit, UNITS / unit.name)
    image.add_file(Path("/lib/udev/rules.d/99-systemd.rules"))

    image.add_text(f"{UNITS}/agent.service", AGENT)
    image.add_text(f"{UNITS}/default.target", f"[Unit]\nWants={' '.join(STARTED)}\n")
    timeouts = (
        f"Default{what}Sec={TIMEOUT_SECONDS}\n"
        for what in ("TimeoutStart", "TimeoutStop", "DeviceTimeout")
    )
    image.add_text("/etc/systemd/system.conf", f"[Manager]\n{''.join(timeouts)}")
    image.add_text("/etc/os-release", "ID=guest\n")
    image.add_text("/etc/machine-id", 32 * "1" + "\n")
    image.add_text("/etc/passwd", "root:x:0:0::/:/bin/sh\n")
    image.add_text("/etc/group", "root:x:0:\n")
    (image.root / "var/tmp").mkdir()
