"""Modes, rates and states, under the real drivers of an SJA1000 and a gs_usb adapter."""

import json
from contextlib import closing

import pytest
from harness import gs_usb
from harness.gs_usb import ERROR_FRAME
from harness.guest import Guest
from harness.image import Image
from test_can_guest import DBC, Run, packets, write_rig

USB = gs_usb.INTERFACE
SENDS = "send.M0.every = '20ms'\nreceive.Answer = {}"
BUS_OFF, RESTARTED = ERROR_FRAME | 0x40, ERROR_FRAME | 0x100
PASSIVE = (ERROR_FRAME | 0x04, bytes([0, 0x20, 0, 0, 0, 0, 0, 0]))


@pytest.fixture(scope="module")
def guest(kernel, hardloop, tmp_path_factory):
    """One guest for all these tests, each of which sets up the interfaces that it uses."""
    image = Image(tmp_path_factory.mktemp("image") / "root", kernel)
    image.add_program(hardloop, "/usr/bin/hardloop")
    gs_usb.add_adapter(image)
    with closing(Guest(image, tmp_path_factory.mktemp("work"))) as guest:
        (guest.work / "bus.dbc").write_text(DBC)
        gs_usb.plug_in(guest)
        yield guest


def set_up(guest, interface, options="bitrate 500000"):
    plain = "listen-only off loopback off" + " fd off" * (interface == USB)
    guest.wait_until(f"""
        rm -f /tmp/nobody-acknowledges
        ip link set {interface} down
        ip link set {interface} type can bitrate 500000 {plain}
        ip link set {interface} up type can {options}
    """)


def attempt(guest, interface, keys, command="run --for 100ms"):
    write_rig(guest, "once", interface, keys)
    result = guest.run(f"hardloop {command} once.toml", check=False)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("options", "keys", "words"),
    [
        ("listen-only on", SENDS, "in listen-only mode"),
        ("loopback on", "receive.Answer = {}", "in loopback mode"),
        ("bitrate 125000", f"bitrate = 500000\n{SENDS}", "write `bitrate = 125000`"),
        ("bitrate 250000", "receive.Large = {}", "bitrate 250000 sample-point 0.8 dbitrate"),
        ("bitrate 500000", "listen_only = true\nreceive.Large = {}", "0x701 needs CAN FD"),
    ],
)
def test_a_controller_that_does_not_fit_the_rig_is_refused(guest, options, keys, words):
    set_up(guest, "can0", options)
    status, said = attempt(guest, "can0", keys)
    assert status == 2 and words in said, said


def test_the_advice_for_fd_works_and_the_data_rate_is_judged(guest):
    set_up(guest, USB)
    keys = "send.Large.every = '20ms'"
    advice = attempt(guest, USB, keys)[1].split("help: ")[1].split(",")[0]
    guest.wait_until(advice.replace("sudo ", ""))
    status, said = attempt(guest, USB, keys, "run --for 200ms --clock free")
    assert status == 0 and "10 sent, 0 received, 0 dropped" in said, said
    status, said = attempt(guest, USB, f"data_bitrate = 4000000\n{keys}")
    assert status == 2 and "dbitrate of 2000000" in said, said


def test_a_listen_only_controller_serves_a_rig_that_sends_nothing(guest):
    set_up(guest, "can0", "listen-only on")
    for keys in "receive.Answer = {}", f"listen_only = true\n{SENDS}":
        status, said = attempt(guest, "can0", keys)
        assert status == 0, said


def test_the_load_and_a_flood_are_those_of_the_interfaces_rate_even_in_a_replay(guest):
    set_up(guest, "can0", "bitrate 125000")
    # 135 bits in each 20 ms.
    assert "load 5.4% of 125 kbit/s" in attempt(guest, "can0", SENDS, "check")[1]
    assert "is overloaded" in attempt(guest, "can0", "send.'M*'.every = '20ms'", "check")[1]
    flood = "inject.noise = { kind = 'flood', bus = 'a', load = 0.108, at = '20ms', for = '400ms' }"
    write_rig(guest, "slow", "can0", SENDS)
    rig = guest.work / "slow.toml"
    rig.write_text(rig.read_text().replace("[bus.a]", f"{flood}\n[bus.a]"))
    before = packets(guest, "can0", "tx")
    result = guest.run("hardloop run slow.toml --clock free --for 1s --record slow.mcap")
    assert "load 5.4% of 125 kbit/s" in result.stdout + result.stderr
    assert packets(guest, "can0", "tx") - before == 50 + 40
    set_up(guest, "can0")
    assert "agree in every bit" in guest.output("hardloop replay slow.mcap")


def test_an_interface_that_comes_back_listen_only_is_not_taken_for_recovered(guest):
    set_up(guest, "can0")
    run = Run(guest, "mode", "can0", SENDS)
    guest.run("ip link set can0 down; ip link set can0 up type can listen-only on; sleep 1")
    run.wait_for("a.state", 4)
    guest.run("sleep 1")
    assert run.has("a.state", 4)
    set_up(guest, "can0")
    run.wait_for("a.state", 0)
    events = run.stop()[1]["events"]
    assert (events["reconfigured"], events["recoveries"]) == (1, 1)


def test_gs_usb_stays_bus_off_under_its_carrier_until_it_has_recovered(guest):
    set_up(guest, USB)
    run = Run(guest, "off", USB, SENDS)
    gs_usb.inject_frame(guest, BUS_OFF)
    run.wait_for("a.state", 3)
    assert "LOWER_UP" in guest.output(f"ip link show {USB}")
    # Nor does a frame from another program on this host show a recovery.
    guest.run(f"cansend {USB} 700#002A000000000000; sleep 1")
    run.wait_for("a.Answer.Value", 42)
    assert run.has("a.state", 3)
    steps, bus = run.stop()
    assert bus["events"] == {"error_frames": 1, "bus_off": 1}
    assert bus["dropped"] > 0 and bus["sent"] + bus["dropped"] == steps

    run = Run(guest, "born", USB, SENDS)
    run.wait_for("a.state", 3)
    gs_usb.inject_frame(guest, RESTARTED)
    run.wait_for("a.state", 0)
    assert run.stop()[1]["events"]["recoveries"] == 1


@pytest.mark.parametrize("keys", ["send.'M*'.every = '20ms'", "send.M0.every = '100s'"])
def test_frames_that_nobody_acknowledges_are_dropped_and_bring_the_hint(guest, keys):
    set_up(guest, USB)
    guest.run("touch /tmp/nobody-acknowledges")
    gs_usb.inject_frame(guest, *PASSIVE)
    guest.wait_until(f"ip -details link show {USB} | grep ERROR-PASSIVE")
    status, said = attempt(guest, USB, keys, "run --for 200ms --report alone.json")
    assert status == 0 and "is the ECU powered, at this bit rate?" in said, said
    [bus] = json.loads((guest.work / "alone.json").read_text())["frames"]["buses"]
    assert (bus["sent"], bus["state"]) == (0, "passive") and bus["dropped"] > 0
    assert "no_acknowledge" not in bus["events"]


def test_a_request_that_was_not_sent_never_goes_out_later(guest):
    set_up(guest, "can0")
    tester = "[uds.ecu]\nrequest_id = 0x7E0\nresponse_id = 0x7E8\nframe_timeout = '100ms'"
    run = Run(guest, "late", "can0", tester)
    guest.run("ip link set can0 down")
    run.wait_for("a.state", 4)
    before = packets(guest, "can0", "tx")
    said = guest.run("hardloop control /run/late uds reset", check=False)
    assert "not-sent" in said.stdout + said.stderr
    guest.run("sleep 0.5; ip link set can0 up")
    run.wait_for("a.state", 0)
    bus = run.stop()[1]
    assert (bus["sent"], bus["dropped"], packets(guest, "can0", "tx")) == (0, 1, before)


def test_the_last_frames_that_the_kernel_had_no_room_for_are_counted(guest):
    run = Run(guest, "full", "vcan0", "receive.Answer = {}")
    flood = "cangen vcan0 -I 700 -L 8 -g 0 -n 5000"
    guest.run(f"kill -STOP $(cat full.pid); {flood}; kill -CONT $(cat full.pid); sleep 1")
    assert run.stop()[1]["events"]["kernel_overflow"] > 2000
