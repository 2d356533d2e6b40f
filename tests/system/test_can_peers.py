"""E2E profiles against autosar-e2e, and logs against python-can."""

import json
import random
import subprocess

import can
import e2e
import pytest

DATA_IDS = list(range(0x30, 0x130, 0x10))[:13] + [1, 2, 3]
P01, P11 = e2e.p01, e2e.p11

# The profile, the frame's length, our other keys, and autosar-e2e's equivalent arguments.
PROFILES = [
    (1, 8, "data_id = 0xA123", (0xA123,), {}),
    (1, 8, "data_id = 0x123, offset = 3", (0x123,), {"offset": 3}),
    (1, 8, "data_id = 0x123, length = 6", (0x123,), {"length": 6}),
    (
        1,
        8,
        "data_id = 0x923, mode = 'nibble'",
        (0x923,),
        {"data_id_mode": P01.E2E_P01_DATAID_NIBBLE},
    ),
    (1, 8, "data_id = 0x923, mode = 'low'", (0x923,), {"data_id_mode": P01.E2E_P01_DATAID_LOW}),
    (
        1,
        8,
        "data_id = 0x923, mode = 'alternating'",
        (0x923,),
        {"data_id_mode": P01.E2E_P01_DATAID_ALT},
    ),
    (2, 8, f"data_ids = {DATA_IDS}", (bytes(DATA_IDS),), {}),
    (2, 32, f"data_ids = {DATA_IDS}", (bytes(DATA_IDS),), {}),
    (4, 16, "data_id = 0x8A0B0C0D", (0x8A0B0C0D,), {}),
    (4, 64, "data_id = 0x0A0B0C0D, offset = 8", (0x0A0B0C0D,), {"offset": 8}),
    (5, 8, "data_id = 0x1234", (0x1234,), {}),
    (5, 24, "data_id = 0x1234, offset = 7", (0x1234,), {"offset": 7}),
    (11, 8, "data_id = 0xA123", (0xA123,), {}),
    (
        11,
        16,
        "data_id = 0x923, mode = 'nibble', offset = 8",
        (0x923,),
        {"data_id_mode": P11.E2E_P11_DATAID_NIBBLE, "offset": 8},
    ),
]
HEADER_BYTES = {1: 2, 2: 2, 4: 12, 5: 3, 11: 2}


def run(hardloop, folder, dbc, bus, duration):
    """The report of a free run of a rig with one bus."""
    (folder / "bus.dbc").write_text(dbc)
    (folder / "rig.toml").write_text(f"format = 1\nstep = '1ms'\n[bus.a]\ndbc = 'bus.dbc'\n{bus}")
    options = ["--clock=free", f"--for={duration}", "--report=report.json"]
    subprocess.run([hardloop, "run", "rig.toml", *options], cwd=folder, check=True)
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize(("profile", "length", "keys", "arguments", "options"), PROFILES)
def test_a_profile_agrees_with_autosar_e2e_in_both_directions(
    hardloop, tmp_path, profile, length, keys, arguments, options
):
    module = getattr(e2e, f"p{profile:02}")
    protect, check = (getattr(module, f"e2e_p{profile:02}_{verb}") for verb in ("protect", "check"))
    start = options.get("offset", 0)
    free = [byte for byte in range(length) if not start <= byte < start + HEADER_BYTES[profile]]
    dbc = f"BO_ 256 M: {length} A\n"
    dbc += "".join(f' SG_ B{byte} : {8 * byte}|8@1+ (1,0) [0|0] "" B\n' for byte in free)
    protection = f"e2e = {{ profile = {profile}, {keys} }}\n"

    bytes_ = "".join(f"signals.B{byte} = '127 + 127 * sin({byte + 1}e3 * t)'\n" for byte in free)
    run(
        hardloop,
        tmp_path,
        dbc,
        f"log = 'out.log'\n[bus.a.send.M]\nevery = '1ms'\n{protection}{bytes_}",
        "600ms",
    )
    ours = [message.data for message in can.LogReader(tmp_path / "out.log")]
    assert len(ours) == 600 and check(ours[0], *arguments, **options)
    for previous, data in zip(ours, ours[1:], strict=False):
        # autosar-e2e gets our last header and our new data, and advances the counter itself.
        theirs = bytearray(data[n] if n in free else previous[n] for n in range(length))
        protect(theirs, *arguments, **options)
        assert data == theirs

    rng, data = random.Random(profile), bytearray(length)
    with can.Logger(tmp_path / "in.log") as log:
        for index in range(600):
            for byte in free:
                data[byte] = rng.getrandbits(8)
            protect(data, *arguments, **options)
            sent = data.copy()
            sent[free[0]] ^= index % 100 == 50
            log(can.Message(index / 1e3, 256, False, data=sent, is_fd=length > 8))
    bus = f"interface = 'log:in.log'\n[bus.a.receive.M]\n{protection}"
    (counts,) = run(hardloop, tmp_path, dbc, bus, "1s")["frames"]["buses"][0]["receive"]
    assert (counts["received"], counts["checksum_errors"], counts["counter_errors"]) == (594, 6, 6)


DBC = """BO_ 18 Short: 3 A
 SG_ X : 0|24@1+ (1,0) [0|0] "" B
BO_ 2147483666 Long: 8 A
 SG_ X : 0|24@1+ (1,0) [0|0] "" B
BO_ 2566848513 Fast: 48 A
 SG_ X : 360|24@1+ (1,0) [0|0] "" B
BO_ 2047 Slow: 12 A
 SG_ X : 72|24@1+ (1,0) [0|0] "" B
BO_ 0 Empty: 0 A
BA_DEF_ BO_ "CANFD_BRS" ENUM "0","1";
BA_ "CANFD_BRS" BO_ 2047 0;
"""
# The identifier, whether it is extended, the length, FD, and the bit-rate switch.
SHAPES = {
    "Empty": (0, False, 0, False, False),
    "Long": (0x12, True, 8, False, False),
    "Short": (0x12, False, 3, False, False),
    "Fast": (0x18FF0001, True, 48, True, True),
    "Slow": (0x7FF, False, 12, True, False),
}


def data_of(name):
    length = SHAPES[name][2]
    return (
        b"\x01\xb2\xc3".ljust(8, b"\0") if length == 8 else b"\x01\xb2\xc3".rjust(length, b"\0")
    )[:length]


@pytest.mark.parametrize("suffix", ["log", "asc"])
def test_python_can_reads_our_logs(hardloop, tmp_path, suffix):
    bus = f"log = 'out.{suffix}'\nsend.'*'.every = '10ms'\n"
    for index, name in enumerate(SHAPES):
        bus += f"send.{name}.phase = '{2 * index}ms'\n"
        bus += f"send.{name}.values.X = 0xC3B201\n" if name != "Empty" else ""
    run(hardloop, tmp_path, DBC, bus, "2s")
    messages = list(can.LogReader(tmp_path / f"out.{suffix}"))
    assert len(messages) == 1000
    for index, (m, name) in enumerate(zip(messages, list(SHAPES) * 200, strict=True)):
        assert (m.arbitration_id, m.is_extended_id, m.dlc, m.is_fd, m.bitrate_switch) == SHAPES[
            name
        ]
        assert m.data == data_of(name) and 0 < m.timestamp - 0.002 * index < 0.001


@pytest.mark.parametrize("suffix", ["log", "asc"])
def test_we_read_the_logs_of_python_can(hardloop, tmp_path, suffix):
    path, start = tmp_path / f"in.{suffix}", 1_700_000_000
    with can.Logger(path) as log:
        for index, (name, (identifier, extended, _, fd, switch)) in enumerate(SHAPES.items()):
            time, data = start + index / 4, data_of(name)
            log(
                can.Message(
                    time, identifier, extended, data=data, is_fd=fd, bitrate_switch=switch, is_rx=fd
                )
            )
            log(can.Message(time, 0x12, False, is_remote_frame=True, dlc=3))
            log(can.Message(time, is_error_frame=True))
    (tmp_path / "bus.dbc").write_text(DBC)
    command = [hardloop, "dbc", "decode", tmp_path / "bus.dbc", path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    origin = start if suffix == "log" else 0
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"t": origin + index / 4, "message": name, "signals": {"X": 0xC3B201} if index else {}}
        for index, name in enumerate(SHAPES)
    ]
    assert result.stderr == ""
