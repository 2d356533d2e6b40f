"""An emulated USB adapter in the guest, under the kernel's real gs_usb driver."""

import struct
import subprocess
from pathlib import Path

from .guest import Guest
from .image import Image

INTERFACE = "can2"
ERROR_FRAME = 0x20000000
PLUG_IN = """
mount -t configfs none /sys/kernel/config 2>/dev/null || true
mkdir /sys/kernel/config/usb_gadget/can /run/adapter
cd /sys/kernel/config/usb_gadget/can
echo 0x1d50 >idVendor; echo 0x606f >idProduct
mkdir configs/only.1 functions/ffs.can
ln -s functions/ffs.can configs/only.1
mount -t functionfs can /run/adapter
cd /run/adapter
chrt -f 60 gs_usb_adapter 2>/work/adapter.err &
"""
# The driver gives a request 1 s, which a loaded host can overrun.
CONNECT = f"""
cd /sys/kernel/config/usb_gadget/can
test ! -e /sys/class/net/{INTERFACE} || exit 0
echo >UDC || true
echo dummy_udc.0 >UDC
for _ in $(seq 50); do test ! -e /sys/class/net/{INTERFACE} || exit 0; sleep 0.2; done
exit 1
"""


def add_adapter(image: Image) -> None:
    """Adds the adapter's program, and the modules of both sides of the USB."""
    program = image.root / "usr/bin/gs_usb_adapter"
    source = Path(__file__).parents[1] / "gs_usb_adapter.c"
    subprocess.run(["cc", "-Wall", "-Werror", "-pthread", "-o", program, source], check=True)
    image.add_modules("dummy_hcd", "usb_f_fs", "gs_usb")


def plug_in(guest: Guest) -> None:
    """The interface appears, and is down."""
    guest.run(PLUG_IN)
    guest.wait_until(CONNECT)


def inject_frame(guest: Guest, identifier: int, data: bytes = bytes(8)) -> None:
    """The adapter hands the driver a frame from the bus, or an error frame."""
    frame = struct.pack("<iIB3x8s", -1, identifier, len(data), data)
    (guest.work / "frame.bin").write_bytes(frame)
    guest.run("dd if=frame.bin of=/run/adapter/ep1 conv=notrunc")
