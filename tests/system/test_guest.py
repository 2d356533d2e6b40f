"""The guest has the kernel and the devices that the other tests assume."""

import pytest
from harness.guest import ISOLATED_CPU, GuestError


def test_the_guest_is_real_time_carries_frames_and_reports_failures(guest):
    assert guest.output("cat /sys/kernel/realtime") == "1"
    assert guest.output("cat /sys/devices/system/cpu/isolated") == str(ISOLATED_CPU)

    guest.run("for bus in can0 can1; do ip link set $bus up type can bitrate 500000; done")
    guest.start("dump", "candump -L -n 2 vcan0 can1")
    guest.wait_until("grep vcan0 /proc/net/can/rcvlist_all | grep -v 'no entry'")
    guest.wait_until("grep can1 /proc/net/can/rcvlist_all | grep -v 'no entry'")
    guest.run("cansend vcan0 123##5000102030405060708090A0B; cansend can0 321#CAFE")
    assert guest.wait("dump") == 0
    heard = {tuple(line.split()[1:]) for line in (guest.work / "dump.out").read_text().splitlines()}
    assert heard == {("vcan0", "123##5000102030405060708090A0B"), ("can1", "321#CAFE")}

    with pytest.raises(GuestError, match="(?s)status 1.*No such device"):
        guest.run("cansend can9 123#00; true")
    with pytest.raises(GuestError, match="died"):
        guest.run("poweroff -f")
