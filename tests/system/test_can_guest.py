"""SocketCAN on a real kernel: `vcan0`, and the emulated SJA1000 controllers `can0` and `can1`."""

import json
from contextlib import closing

import pytest
from harness.console import until
from harness.guest import TIMEOUT_SECONDS, Guest
from harness.image import Image

SIGNAL = ' SG_ Count : 0|8@1+ (1,0) [0|0] "" B\n SG_ Value : 8|8@1+ (1,0) [0|0] "" B\n'
DBC = "".join(f"BO_ {0x100 + n} M{n}: 8 A\n{SIGNAL}" for n in range(60))
DBC += f"BO_ {0x700} Answer: 8 B\n{SIGNAL}BO_ {0x701} Large: 24 B\n{SIGNAL}"


@pytest.fixture(scope="module")
def guest(kernel, hardloop, tmp_path_factory):
    """One guest for all these tests, which leave it as they find it."""
    image = Image(tmp_path_factory.mktemp("image") / "root", kernel)
    image.add_program(hardloop, "/usr/bin/hardloop")
    image.add_program("chrt", "/usr/bin/rt")
    with closing(Guest(image, tmp_path_factory.mktemp("work"))) as guest:
        (guest.work / "bus.dbc").write_text(DBC)
        guest.run("for bus in can0 can1; do ip link set $bus up type can bitrate 1000000; done")
        yield guest


class Run:
    """A rig with one bus, running in the guest until it is stopped."""

    def __init__(self, guest, name, interface, keys):
        self.guest, self.name = guest, name
        write_rig(guest, name, interface, keys)
        options = f"--report {name}.json --control /run/{name} --set policy.frozen_after=forever"
        guest.start(name, f"hardloop run {name}.toml {options}")
        guest.wait_until(f"hardloop control /run/{name} status")

    def has(self, signal, value):
        reply = self.guest.output(f"hardloop control /run/{self.name} --json get {signal}")
        return json.loads(reply)["values"][signal] == value

    def wait_for(self, signal, value):
        until(lambda: self.has(signal, value), TIMEOUT_SECONDS)

    def stop(self):
        assert self.guest.stop(self.name) == 0
        report = json.loads((self.guest.work / f"{self.name}.json").read_text())
        return report["steps"], report["frames"]["buses"][0]


def write_rig(guest, name, interface, keys):
    rig = f"format = 1\nstep = '20ms'\n[bus.a]\ninterface = '{interface}'\ndbc = 'bus.dbc'\n{keys}"
    (guest.work / f"{name}.toml").write_text(rig)


def packets(guest, interface, direction):
    return int(guest.output(f"cat /sys/class/net/{interface}/statistics/{direction}_packets"))


def test_a_burst_larger_than_the_transmit_queue_waits_and_is_counted(guest):
    assert guest.output("cat /sys/class/net/can0/tx_queue_len") == "10"
    # The emulated controller takes no time over a frame. Holding its interrupt thread back
    # keeps it busy, as a real wire would.
    guest.run("for pid in $(pgrep 'irq/.*can0'); do rt -i -p 0 $pid; done")
    before = packets(guest, "can0", "tx")
    run = Run(guest, "burst", "can0", "send.'M*' = { every = '1s', phase = '0s' }")
    guest.wait_until(f"test $(cat /sys/class/net/can0/statistics/tx_packets) -ge {before + 180}")
    steps, bus = run.stop()
    guest.run("for pid in $(pgrep 'irq/.*can0'); do rt -f -p 50 $pid; done")

    assert bus["events"]["transmit_queue_full"] > 0
    assert bus["sent"] + bus["dropped"] == 60 * -(-steps // 50)
    guest.wait_until(
        f"test $(cat /sys/class/net/can0/statistics/tx_packets) = {before + bus['sent']}"
    )


def test_a_link_taken_down_and_up_is_survived_and_counted(guest):
    run = Run(
        guest,
        "link",
        "can0",
        "send.M0 = { every = '20ms', counter = 'Count' }\nreceive.Answer = {}",
    )
    guest.run("candump -n 3 can1")
    guest.run("ip link set can0 down")
    run.wait_for("a.state", 4)
    guest.run("sleep 1; ip link set can0 up")
    run.wait_for("a.state", 0)
    guest.run("candump -n 3 can1; cansend can1 700#002A000000000000")
    run.wait_for("a.Answer.Value", 42)
    steps, bus = run.stop()
    assert (bus["events"]["interface_down"], bus["events"]["recoveries"]) == (1, 1)
    assert bus["dropped"] > 0 and bus["sent"] + bus["dropped"] == steps


def test_an_interface_that_is_removed_and_made_again_is_found(guest):
    create = "ip link add vcan1 type vcan; ip link set vcan1 up"
    guest.run(create)
    run = Run(guest, "unplug", "vcan1", "receive.Answer = {}")
    guest.run("ip link delete vcan1")
    run.wait_for("a.state", 4)
    guest.run(create)
    run.wait_for("a.state", 0)
    guest.run("cansend vcan1 700#002A000000000000")
    run.wait_for("a.Answer.Value", 42)
    assert run.stop()[1]["events"] == {"interface_down": 1, "recoveries": 1}


def test_a_hundred_thousand_frames_in_are_all_delivered_or_counted(guest):
    run = Run(guest, "flood", "vcan0", "receive.Answer = {}")
    # While the process is stopped, only the kernel's counter can tell what was lost. Bursts at a
    # high priority spare the emulator a switch of threads for each frame.
    flood = "rt -f 95 cangen vcan0 -I 700 -L 8 -D 0000000000000000 -g 20 -c 200 -n"
    guest.run("cangen vcan0 -I 7FF -g 0 -n 100")
    for _ in range(9):
        guest.run(f"{flood} 10000")
    guest.run(f"kill -STOP $(cat flood.pid); {flood} 10000; kill -CONT $(cat flood.pid)")
    # A frame that comes before the backlog has gone is lost too. Only one that arrives brings the
    # kernel's count with it.
    for extra in range(1, 256):
        guest.run(f"cansend vcan0 700#00{extra:02X}000000000000; sleep 1")
        if run.has("a.Answer.Value", extra):
            break
    _, bus = run.stop()
    print(bus["received"], bus["events"])
    assert bus["events"]["kernel_overflow"] > 0
    assert bus["received"] + bus["dropped"] == 100_000 + extra


def test_a_hundred_thousand_frames_out_all_leave_on_the_free_clock(guest):
    write_rig(guest, "out", "vcan0", "send.'M?'.every = '20ms'")
    before = packets(guest, "vcan0", "tx")
    guest.run("hardloop run out.toml --clock free --for 200s --report out.json")
    frames = json.loads((guest.work / "out.json").read_text())["frames"]
    assert (frames["sent"], frames["dropped"]) == (100_000, 0)
    assert packets(guest, "vcan0", "tx") - before == 100_000


def test_echoes_error_frames_fd_frames_and_a_rival_sender(guest):
    keys = "log = 'mixed.log'\nsend.M0.every = '20ms'\nreceive = { Answer = {}, Large = {} }"
    run = Run(guest, "mixed", "vcan0", keys)
    guest.run("candump -n 5 vcan0,100:7FF")
    guest.run(f"""
        cansend vcan0 200000A0#0000000000000000
        cansend vcan0 20000040#0000000000000000
        cansend vcan0 701##10007{"00" * 22}
        cansend vcan0 700#002A000000000000
    """)
    run.wait_for("a.Answer.Value", 42)
    run.wait_for("a.Large.Value", 7)
    run.wait_for("a.conflicts", 0)
    guest.run("candump -n 5 vcan0,100:7FF; cansend vcan0 100#00")
    run.wait_for("a.conflicts", 1)
    steps, bus = run.stop()
    expected = {
        "error_frames": 2,
        "no_acknowledge": 1,
        "bus_errors": 1,
        "bus_off": 1,
        "recoveries": 1,
    }
    assert bus["events"] == expected
    assert bus["send"][0]["conflicts"] == 1 and bus["sent"] < steps
    log = (guest.work / "mixed.log").read_text()
    assert log.count(" vcan0 100#0000000000000000") == bus["sent"] and " vcan0 701##10007" in log


def test_a_listen_only_bus_puts_nothing_on_the_wire(guest):
    before = packets(guest, "can0", "tx")
    keys = "listen_only = true\nsend.M0 = { every = '20ms', safe.Value = 1 }\nreceive.Answer = {}"
    run = Run(guest, "quiet", "can0", keys)
    guest.run("cansend can1 700#002A000000000000")
    run.wait_for("a.Answer.Value", 42)
    assert run.stop()[1]["sent"] == 0 and packets(guest, "can0", "tx") == before


@pytest.mark.parametrize(
    ("interface", "cause"),
    [
        ("vcan7", "ip link add vcan7 type vcan"),
        ("lo", "not a CAN interface"),
        ("vcan2", "it is down"),
        ("can0", "needs CAN FD"),
    ],
)
def test_an_interface_that_cannot_be_used_says_why(guest, interface, cause):
    guest.run("ip link show vcan2 || ip link add vcan2 type vcan")
    write_rig(guest, "bad", interface, "send.Large.every = '1s'")
    result = guest.run("hardloop run bad.toml --for 1s", check=False)
    assert result.returncode == 2 and cause in result.stderr


def test_an_interface_is_judged_in_the_network_namespace_of_the_rig(guest):
    # /sys goes on showing the outer namespace, whose `can0` is classic and which has no `vcan5`.
    def run(interface, mtu):
        write_rig(guest, "inner", interface, "send.Large.every = '1s'")
        create = f"ip link add {interface} mtu {mtu} type vcan && ip link set {interface} up"
        command = f"{create} && hardloop run inner.toml --clock free --for 1s"
        return guest.run(f"unshare -n bash -c '{command}'", check=False)

    assert run("can0", 72).returncode == 0
    assert "needs CAN FD" in run("vcan5", 16).stderr
