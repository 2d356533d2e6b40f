"""The DBC parser and the codec against cantools, on every real file."""

import json
import math
import random
import subprocess
from fractions import Fraction

import cantools
import pytest
from cantools.database import DecodeError, UnsupportedDatabaseFormatError

FRAMES_PER_MESSAGE = 12
FD_LENGTHS = (*range(9), 12, 16, 20, 24, 32, 48, 64)


def files(public_data):
    return sorted(path for path in public_data.glob("dbc/*/*") if path.suffix.lower() == ".dbc")


@pytest.fixture(scope="module")
def databases(public_data):
    loaded = {}
    for path in files(public_data):
        try:
            loaded[path] = cantools.database.load_file(path, "dbc", strict=False)
        except UnsupportedDatabaseFormatError:
            continue
    return loaded


def test_every_file_loads_and_cantools_loads_most(hardloop, public_data, databases):
    for path in files(public_data):
        subprocess.run([hardloop, "dbc", "list", path], check=True, capture_output=True)
    assert (len(files(public_data)), len(databases)) == (130, 119)


def bits_of(signal):
    """A signal's bits in the frame, from the least significant up."""
    if signal.byte_order == "little_endian":
        return range(signal.start, signal.start + signal.length)
    first = signal.start ^ 7
    return [bit ^ 7 for bit in reversed(range(first, first + signal.length))]


def set_raw(number, signal, raw):
    for place, bit in enumerate(bits_of(signal)):
        number = number & ~(1 << bit) | (raw >> place & 1) << bit
    return number


def get(number, signal):
    return sum((number >> bit & 1) << place for place, bit in enumerate(bits_of(signal)))


def random_data(message, rng):
    """Random bits, but for the selectors: cantools refuses a page that has no signal."""
    number = rng.getrandbits(8 * message.length)
    nodes = list(message.signal_tree)
    for node in nodes:
        for selector, pages in node.items() if isinstance(node, dict) else ():
            if pages:
                page = rng.choice(sorted(pages))
                number = set_raw(number, message.get_signal_by_name(selector), page)
                nodes.extend(pages[page])
    return number.to_bytes(message.length, "little")


def log_line(message, data):
    identifier = f"{message.frame_id:0{8 if message.is_extended_frame else 3}X}"
    padded = data.ljust(next(length for length in FD_LENGTHS if length >= len(data)), b"\0")
    return f"(1.0) can0 {identifier}{'##0' if len(data) > 8 else '#'}{padded.hex()}\n"


def decode_bitwise(message, data):
    """The value of each signal in a frame, from its bits one by one."""
    number, values = int.from_bytes(data, "little"), {}
    for signal in message.signals:
        inner, present = signal, max(bits_of(signal)) < 8 * len(data)
        while inner.multiplexer_signal is not None:
            selector = message.get_signal_by_name(inner.multiplexer_signal)
            present &= get(number, selector) in inner.multiplexer_ids
            inner = selector
        if present:
            raw = get(number, signal)
            raw -= (signal.is_signed and raw >> signal.length - 1) << signal.length
            values[signal.name] = raw * signal.scale + signal.offset
    return values


def cantools_bug(message):
    """Why cantools cannot be trusted with a message, if it cannot."""
    if any(max(bits_of(signal)) >= 8 * message.length for signal in message.signals):
        return "a signal reaches past the message, and cantools then refuses or shifts the rest"
    pages = [[signal for signal in message.signals if signal.multiplexer_ids is None]]
    for page in {page for signal in message.signals for page in signal.multiplexer_ids or ()}:
        pages.append(pages[0] + [s for s in message.signals if page in (s.multiplexer_ids or ())])
    for signals in pages:
        if len({signal.multiplexer_signal for signal in signals}) <= 2:
            bits = [bit for signal in signals for bit in bits_of(signal)]
            if len(bits) != len(set(bits)):
                return "signals overlap, and cantools unpacks them as if they lay end to end"
    return None


def run(hardloop, command, dbc, text):
    arguments = [hardloop, "dbc", command, dbc, "-"]
    result = subprocess.run(arguments, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def cases(database):
    """Each message that decoding can reach, with seeded random data."""
    rng = random.Random(4)
    reachable = {(m.frame_id, m.is_extended_frame): m for m in database.messages}
    messages = [message for message in reachable.values() for _ in range(FRAMES_PER_MESSAGE)]
    return [(message, random_data(message, rng)) for message in messages]


def as_json(values):
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def test_random_frames_decode_to_the_values_of_cantools(hardloop, databases):
    agreed, excused = set(), {}
    for path, database in databases.items():
        frames = cases(database)
        lines = run(hardloop, "decode", path, "".join(log_line(*case) for case in frames))
        for (message, data), line in zip(frames, lines, strict=True):
            ours = json.loads(line)
            try:
                theirs = as_json(message.decode(data, decode_choices=False))
            except DecodeError:
                theirs = None
            assert ours["message"] == message.name
            if ours["signals"] == theirs:
                agreed.add((path, message.name))
                continue
            reason = cantools_bug(message)
            assert reason, (path.name, message.name, data.hex(), ours, theirs)
            assert ours["signals"] == decode_bitwise(message, data), (path.name, message.name)
            excused[path, message.name] = reason
    print(f"{len(agreed - excused.keys())} messages agree")
    for reason in set(excused.values()):
        print(f"{list(excused.values()).count(reason)} do not: {reason}")
    assert len(agreed - excused.keys()) > 2600 and len(excused) == 189


def is_j1939(message) -> bool:
    """In J1939, unused bits are ones, and over 8 bytes need a transport protocol."""
    return message.protocol == "j1939" and message.is_extended_frame


def nudged(message, values, rng):
    """Values up to 0.49 raw counts off the grid, so that encoding has to round."""

    def nudge(signal):
        is_exact = signal.is_float or signal.is_multiplexer or signal.length > 40
        return 0 if is_exact else rng.uniform(-0.49, 0.49) * signal.scale

    return {name: v + nudge(message.get_signal_by_name(name)) for name, v in values.items()}


def test_random_values_encode_to_the_bytes_of_cantools(hardloop, databases):
    rng, agreed, excused = random.Random(5), 0, 0
    for path, database in databases.items():
        inputs = []
        for message, data in cases(database):
            if is_j1939(message) and message.length > 8:
                continue
            trusted = cantools_bug(message) is None
            values = message.decode(data, False) if trusted else decode_bitwise(message, data)
            if all(map(math.isfinite, values.values())):
                inputs.append((message, data, nudged(message, values, rng), trusted))
        text = "".join(
            json.dumps({"message": f"0x{message.frame_id:X}", "signals": values}) + "\n"
            for message, _, values, _ in inputs
        )
        lines = run(hardloop, "encode", path, text)
        for (message, data, values, trusted), line in zip(inputs, lines, strict=True):
            digits = line.rpartition("#")[2]
            ours = bytes.fromhex(digits[len(digits) % 2 :])[: message.length]
            if trusted:
                theirs = message.encode(values, padding=is_j1939(message), strict=False)
                assert ours == theirs, (path.name, message.name)
                agreed += 1
            else:
                assert decode_bitwise(message, ours) == decode_bitwise(message, data)
                excused += 1
    print(f"{agreed} frames agree, and {excused} are of messages that cantools gets wrong")
    assert agreed > 10 * excused


def test_a_rest_bus_sends_the_start_values_and_formats_that_cantools_reads(
    hardloop, databases, tmp_path
):
    path = next(path for path in databases if path.name == "ford_lincoln_base_pt.dbc")
    log = tmp_path / "bus.log"
    subprocess.run([hardloop, "new", tmp_path, "--dbc", path, "--ecu", "VDM"], check=True)
    options = ["--clock=free", "--for=120s", f"--set=bus.car.log={log}"]
    subprocess.run([hardloop, "run", tmp_path / "rig.toml", *options], check=True)

    heard = {}
    for line in log.read_text().splitlines():
        time, _, frame = line.split()
        identifier, _, data = frame.partition("#")
        heard.setdefault(int(identifier, 16), []).append((Fraction(time.strip("()")), data))
    others = [message for message in databases[path].messages if "VDM" not in message.senders]
    others = [message for message in others if not message.name.startswith("Tester")]
    assert heard.keys() == {message.frame_id for message in others}
    for message in others:
        (first, data), (last, _) = heard[message.frame_id][0], heard[message.frame_id][-1]
        assert data.startswith("#") == message.is_fd
        raw = message.decode(bytes.fromhex(data[2:] if message.is_fd else data), False, False)
        for signal in message.signals:
            if signal.name in raw and not signal.is_multiplexer:
                assert raw[signal.name] == (signal.raw_initial or 0), signal.name
        if message.cycle_time:
            mean_ms = 1000 * (last - first) / (len(heard[message.frame_id]) - 1)
            assert mean_ms == pytest.approx(message.cycle_time, rel=1e-3)
