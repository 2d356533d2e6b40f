"""The codec against cantools', the largest rest-bus against the quarter car, and full buses."""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from cantools.database.can import Database
from measure import (
    HARDLOOP,
    Row,
    Target,
    best_of,
    interleaved,
    output_of,
    public_data,
    ratio_under,
    report_of,
    step_us,
    times_faster,
)

LARGEST_DBC = "dbc/opendbc/ford_lincoln_base_pt.dbc"


def codec_program() -> str:
    lines = output_of("cargo", "bench", "--bench=can_codec", "--no-run", "--message-format=json")
    built = (json.loads(line) for line in lines.splitlines())
    return str(
        next(item["executable"] for item in built if "can_codec" in (item.get("executable") or ""))
    )


def codec_rows(dbc: Path, program: str, folder: Path) -> Iterator[Row]:
    """Four random frames of each message that has signals and is not multiplexed."""
    database, rng = Database(strict=False), random.Random(1)
    database.add_dbc_file(dbc)
    messages = [m for m in database.messages if m.signals and not m.is_multiplexed()] * 4
    frames = [(message, rng.randbytes(message.length)) for message in messages]
    values = [(message, message.decode_simple(data, False)) for message, data in frames]
    log = folder / "frames.log"
    with log.open("w") as file:
        for message, data in frames:
            digits = 8 if message.is_extended_frame else 3
            print(f"(0.0) can0 {message.frame_id:0{digits}X}##0{data.hex()}", file=file)

    def theirs() -> list[float]:
        start = time.thread_time_ns()
        for message, data in frames:
            message.decode_simple(data, False)
        middle = time.thread_time_ns()
        for message, signals in values:
            message.encode(signals, strict=False)
        return [(middle - start) / len(frames), (time.thread_time_ns() - middle) / len(frames)]

    sides = interleaved(9, lambda: list(map(float, output_of(program, dbc, log).split())), theirs)
    for index, verb in enumerate(("decode", "encode")):
        ours, peer = (min(result[index] for result in side) for side in sides)
        yield Row(f"{verb} a frame of `{dbc.name}`", ours, "cantools", peer, "ns", times_faster(30))


def rest_bus_row(folder: Path) -> Row:
    output_of(HARDLOOP, "new", folder, "--dbc", public_data(LARGEST_DBC), "--ecu", "VDM")
    ours, theirs = best_of(
        7, lambda: step_us(folder / "rig.toml", "20s"), lambda: step_us("quarter-car", "10s")
    )
    case = f"rest-bus of `{Path(LARGEST_DBC).name}`, whole step"
    return Row(case, ours, "`quarter-car`, whole step", theirs, "µs", ratio_under(1))


def full_buses_row(folder: Path) -> Row:
    """Each bus has 60 protected messages of 8 bytes every 10 ms, which is 81% of 1 Mbit/s."""
    signal = ' SG_ Value : 16|48@1+ (1e-6,0) [0|0] "" B\n'
    (folder / "full.dbc").write_text("".join(f"BO_ {n} M{n}: 8 A\n{signal}" for n in range(60)))
    rig = sender = 'format = 1\nstep = "1ms"\n'
    for bus in range(8):
        head = f'[bus.b{bus}]\ndbc = "full.dbc"\nbitrate = 1000000\n'
        rig, sender = rig + head, sender + head
        for n in range(60):
            e2e = f"e2e = {{ profile = 1, data_id = {n} }}"
            rig += f"receive.M{n} = {{ {e2e} }}\n"
            sender += f'send.M{n} = {{ every = "10ms", signals.Value = "t", {e2e} }}\n'
    (folder / "sender.toml").write_text(sender)
    (folder / "full.toml").write_text(
        f'{rig}[ecu.car]\nrig = "sender.toml"\n[output]\nlast = "b7.M59.Value"\n'
    )

    report = report_of(folder / "full.toml", "--for=10s")
    buses = report["frames"]["buses"]
    assert all(bus["load"] > 0.8 for bus in buses)
    errors = sum(message["counter_errors"] for bus in buses for message in bus["receive"])
    # The frames of the last step are still on the wire.
    due = 8 * 6 * (report["steps"] - 1)
    lost = due - report["frames"]["received"] + errors
    case = "eight buses at 81% of 1 Mbit/s for 10 s in real time, lost"
    return Row(case, lost, "due", due, "frames", Target("none", lambda ours, _: ours == 0))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield full_buses_row(folder)
        yield rest_bus_row(folder)
        program = codec_program()
        for dbc in map(public_data, (LARGEST_DBC, "dbc/opendbc/tesla_model3_party.dbc")):
            yield from codec_rows(dbc, program, folder)
