"""Recordings and test reports, as other programs read them."""

import json
import socket
import subprocess
import sys
import time
from contextlib import closing

import can
import numpy as np
import pytest
from asammdf import MDF
from harness import REPOSITORY
from harness.console import wait_for_control
from harness.guest import Guest
from junitparser import JUnitXml
from mcap.reader import NonSeekingReader, make_reader
from mcap.records import Chunk, MessageIndex
from mcap.stream_reader import StreamReader
from mcap.writer import CompressionType, Writer

EXACT = "agree in every bit"


def output(*command, status=0, cwd=None):
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def messages(path, topic):
    with open(path, "rb") as file:
        return [it for _, _, it in make_reader(file).iter_messages(topics=[topic])]


def rows(path):
    return np.array([np.frombuffer(it.data, "<f8", offset=12) for it in messages(path, "/signals")])


def test_mcap_asammdf_and_python_can_read_what_the_run_computed(hardloop, tmp_path):
    def run(*arguments):
        return output(hardloop, *arguments, cwd=tmp_path)

    run("run", "quarter-car", "--clock=free", "--for=2s", "--record=r.mcap", "--csv=live.csv")
    run("export", "r.mcap", "--mdf=r.mf4", "--candump=r.log")
    live = np.genfromtxt(tmp_path / "live.csv", delimiter=",", names=True)

    with open(tmp_path / "r.mcap", "rb") as file:
        reader = make_reader(file, validate_crcs=True)
        files = {it.name: it.data for it in reader.iter_attachments()}
        total = reader.get_summary().statistics.message_count
        assert total == sum(1 for _ in reader.iter_messages())
    assert files["files/0/quarter-car.toml"] == (REPOSITORY / "rigs/quarter-car.toml").read_bytes()
    names = [it["name"] for it in json.loads(files["hardloop.json"])["signals"]]
    recorded = rows(tmp_path / "r.mcap")
    assert (recorded[:, names.index("car.tyre.force")] == live["tyre_force"]).all()
    times = [it.log_time for it in messages(tmp_path / "r.mcap", "/signals")]
    assert times == list(range(0, 2_000_000_001, 1_000_000))

    with MDF(tmp_path / "r.mf4") as mdf:
        for name, unit in [("car.tyre.force", "N"), ("car.body.velocity.z", "m/s")]:
            signal = mdf.get(name)
            assert signal.unit == unit
            assert (signal.samples == recorded[:, names.index(name)]).all()
            assert np.allclose(signal.timestamps, live["t"], rtol=0, atol=1e-12)

    commands = [it for it in can.LogReader(tmp_path / "r.log") if it.arbitration_id == 0x200]
    assert len(commands) == recorded[-1, names.index("chassis.DamperCommand.count")]


def test_an_mdf_file_keeps_its_rules_through_a_reset_and_a_failed_export(hardloop, tmp_path):
    (tmp_path / "rig.toml").write_text('format = 1\nexpression.time = "2 * t"')
    options = ["--clock=free", "--paused", "--control=socket", "--record=r.mcap"]
    with subprocess.Popen([hardloop, "run", "rig.toml", *options], cwd=tmp_path) as rig:
        wait_for_control(tmp_path / "socket", rig)
        for command in ["step 2", "reset", "step 2", "stop"]:
            output(hardloop, "control", "socket", *command.split(), cwd=tmp_path)
    output(hardloop, "export", "r.mcap", "--mdf=whole.mf4", cwd=tmp_path)
    assert (tmp_path / "whole.mf4").read_bytes().startswith(b"MDF     ")
    with MDF(tmp_path / "whole.mf4") as mdf:
        signal = mdf.get("time")
        assert list(signal.samples) == [0, 0.002, 0.004] * 2
        assert (np.diff(signal.timestamps) > 0).all()

    damaged = tmp_path / "damaged.mcap"
    rewritten(tmp_path / "r.mcap", damaged, lambda data: data.replace(b'"reset"', b'"res\0t"'))
    output(hardloop, "export", damaged, "--mdf=part.mf4", status=2, cwd=tmp_path)
    assert (tmp_path / "part.mf4").read_bytes().startswith(b"UnFinMF ")
    with MDF(tmp_path / "part.mf4") as mdf:
        assert list(mdf.get("time").samples) == [0, 0.002, 0.004]


def test_a_finished_recording_is_indexed_and_compressed_and_lists_its_fields(hardloop, tmp_path):
    record_with_commands(hardloop, tmp_path, "realtime", "--record=all", "--segment=100ms")
    segments = sorted((tmp_path / "all").iterdir())
    assert len(segments) > 1
    topics = set()
    for path in segments:
        with open(path, "rb") as file:
            reader = make_reader(file, validate_crcs=True)
            summary, indexed = reader.get_summary(), list(reader.iter_messages())
            file.seek(0)
            assert len(list(NonSeekingReader(file).iter_messages())) == len(indexed)
            assert summary.statistics.message_count == len(indexed)
            assert summary.statistics.chunk_count == len(summary.chunk_indexes)

            def record_at(offset, file=file):
                file.seek(offset)
                return next(StreamReader(file, skip_magic=True, emit_chunks=True).records)

            entries = 0
            for index in summary.chunk_indexes:
                chunk = record_at(index.chunk_start_offset)
                assert isinstance(chunk, Chunk) and chunk.compression == "zstd"
                for channel, offset in index.message_index_offsets.items():
                    record = record_at(offset)
                    assert isinstance(record, MessageIndex) and record.channel_id == channel
                    entries += len(record.records)
            assert entries == len(indexed)
        for schema, channel, message in indexed:
            if channel.message_encoding == "json":
                topics.add(channel.topic)
                listed = json.loads(schema.data)["properties"]
                assert set(json.loads(message.data)) - {"values", "fault"} <= set(listed)
    assert topics == {"/frames", "/commands", "/clock"}


def record_with_commands(hardloop, folder, clock, *options):
    command = [hardloop, "run", "quarter-car", f"--clock={clock}", "--paused", "--control=socket"]
    with subprocess.Popen([*command, *options], cwd=folder) as rig:
        wait_for_control(folder / "socket", rig)
        for line in [
            "force road 0.02",
            "step 150",
            "reset",
            "inject message=chassis.CornerEstimates kind=delay by=7ms for=50ms",
            "reset",
            "release road",
            "step 150",
            "stop",
        ]:
            output(hardloop, "control", "socket", *line.split(), cwd=folder)
    assert rig.returncode == 0


# Keys for a stable sort of (channel, message).
ORDERS = {
    "file": lambda it: 0,
    "time": lambda it: it[1].log_time,
    "time, then topic": lambda it: (it[1].log_time, it[0].topic),
    "topic": lambda it: it[0].topic,
}


def rewritten(
    source, target, change=lambda data: data, order=ORDERS["file"], before=None, **options
):
    """Copies a recording with other channel ids, and with the attachments last and reversed."""
    with open(source, "rb") as old, open(target, "wb") as new:
        reader, writer = make_reader(old), Writer(new, **options)
        writer.start()
        channels = {}
        for _, channel, message in sorted(
            reader.iter_messages(log_time_order=False), key=lambda it: order(it[1:])
        ):
            if message == before:
                break
            encoding = channel.message_encoding
            if channel.topic not in channels:
                channels[channel.topic] = writer.register_channel(channel.topic, encoding, 0)
            data = change(message.data) if encoding == "json" else message.data
            writer.add_message(channels[channel.topic], message.log_time, data, message.log_time)
        for it in reversed(list(reader.iter_attachments())):
            writer.add_attachment(0, 0, it.name, it.media_type, it.data)
        writer.finish()


@pytest.mark.parametrize("clock", ["free", "realtime", "format 1"])
def test_a_rewritten_copy_replays_and_exports_the_same(hardloop, tmp_path, clock):
    original = REPOSITORY / "tests/formats/1/recording.mcap"
    if clock != "format 1":
        original = tmp_path / "r.mcap"
        record_with_commands(hardloop, tmp_path, clock, "--record", original)

    def results(path):
        files = ["--csv=export.csv", "--all", "--candump=export.log", "--overwrite"]
        output(hardloop, "export", path, *files, cwd=tmp_path)
        verdict = output(hardloop, "replay", path, "--csv=replay.csv", cwd=tmp_path)
        names = ["export.csv", "export.log", "replay.csv"]
        return [verdict, *((tmp_path / name).read_text() for name in names)]

    expected = results(original)
    for name, order in ORDERS.items():
        for options in [
            {"compression": CompressionType.ZSTD, "chunk_size": 1 << 26},
            {"compression": CompressionType.LZ4, "chunk_size": 5000},
            {"compression": CompressionType.NONE, "chunk_size": 1},
            {"use_chunking": False, "enable_data_crcs": True},
        ]:
            rewritten(original, tmp_path / "copy.mcap", order=order, **options)
            assert results(tmp_path / "copy.mcap") == expected, (name, options)


def test_another_writers_chunks_are_read_and_verified(hardloop, tmp_path):
    copy = tmp_path / "copy.mcap"
    rewritten(REPOSITORY / "tests/formats/1/recording.mcap", copy, compression=CompressionType.NONE)
    assert "36 steps" in output(hardloop, "replay", copy)
    copy.write_bytes(copy.read_bytes().replace(b"300#01", b"300#03"))
    output(hardloop, "export", copy, "--candump", tmp_path / "out.log", status=2)


def test_a_real_time_run_against_a_python_can_ecu_replays_bit_for_bit(
    hardloop, public_data, tmp_path
):
    example = REPOSITORY / "examples" / "production-dbc"
    dbc = public_data / "dbc" / "opendbc" / "ford_lincoln_base_pt.dbc"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def control(*arguments):
        return json.loads(output(hardloop, "control", tmp_path / "socket", *arguments, "--json"))

    def wait_for_frames(count):
        name = "pt.Steering_Wheel_Data2_FD1.count"
        target = control("get", name)["values"][name] + count
        while control("get", name)["values"][name] < target:
            assert ecu.poll() is None
            time.sleep(0.05)

    settings = [f"--set=bus.pt.dbc={dbc}", f"--set=bus.pt.interface=slcan://127.0.0.1:{port}"]
    options = ["--for=forever", "--record=all", "--segment=1s", "--control=socket"]
    ecu = subprocess.Popen([sys.executable, example / "ecu.py", dbc, str(port)])
    rig = subprocess.Popen(
        [hardloop, "run", example / "rig.toml", *settings, *options], cwd=tmp_path
    )
    try:
        wait_for_control(tmp_path / "socket", rig)
        for command in [
            "inject signal=accelerometer kind=noise sigma=0.2",
            "inject message=pt.Steering_Wheel_Data2_FD1 kind=delay by=12ms for=1s",
            "inject message=pt.Suspension_Data kind=drop for=100ms",
            "force road 0.02",
            "param firm=25000",
            "pause",
            "reset",
            "resume",
            "release road",
        ]:
            wait_for_frames(70)
            control(*command.split())
        control("stop")
        assert rig.wait() == 0
    finally:
        for process in (rig, ecu):
            process.kill()
            process.wait()

    segments = sorted((tmp_path / "all").iterdir())
    assert len(segments) >= 3
    for segment in segments:
        assert EXACT in output(hardloop, "replay", segment)

    altered_steps = []

    # A late ECU's frames share a step, and then only the last of them shows in a signal.
    def flip_one_step(data):
        frame = json.loads(data)
        if frame.get("from") == "outside" and altered_steps[:1] in ([], [frame["step"]]):
            altered_steps.append(frame["step"])
            head, _, payload = frame["frame"].rpartition("#")
            flags, body = payload[: len(payload) % 2], payload[len(payload) % 2 :]
            frame["frame"] = f"{head}#{flags}{bytes(~it & 255 for it in bytes.fromhex(body)).hex()}"
        return json.dumps(frame).encode()

    heard = next(
        it for it in segments if any(b"outside" in m.data for m in messages(it, "/frames"))
    )
    rewritten(heard, tmp_path / "same.mcap", order=ORDERS["time"])
    assert EXACT in output(hardloop, "replay", tmp_path / "same.mcap")
    rewritten(heard, tmp_path / "altered.mcap", flip_one_step)
    verdict = output(hardloop, "replay", tmp_path / "altered.mcap", status=1)
    assert f"first in step {altered_steps[0]}: `pt.Steering_Wheel_Data2_FD1." in verdict


def test_a_last_step_without_its_row_is_not_said_to_agree(hardloop, tmp_path):
    whole, cut = tmp_path / "whole.mcap", tmp_path / "cut.mcap"
    output(hardloop, "run", "pendulum", "--clock=free", "--for=10ms", "--record", whole)
    last_row = messages(whole, "/signals")[-1]
    rewritten(whole, cut, before=last_row)
    steps = len(rows(whole)) - 1
    assert f"{steps} steps" in output(hardloop, "replay", whole)
    assert len(rows(cut)) == steps and f"{steps - 1} steps" in output(hardloop, "replay", cut)


def test_after_kill_9_the_recording_opens(hardloop, tmp_path):
    for attempt in range(5):
        path = tmp_path / f"{attempt}.mcap"
        command = [hardloop, "run", "quarter-car", "--clock=free", "--for=forever"]
        with subprocess.Popen([*command, "--record", path]) as rig:
            # The file grows as a write begins, so a second growth shows that the first is whole.
            size = 2_000_000 + 300_000 * attempt
            for _ in range(2):
                while not path.exists() or path.stat().st_size <= size:
                    assert rig.poll() is None
                    time.sleep(0.001)
                size = path.stat().st_size
            rig.kill()
        times = rows(path)[:, 0]
        assert len(times) > 1 and (times == np.arange(len(times)) / 1000).all()
        assert f"{len(times) - 1} steps" in output(hardloop, "replay", path)


def test_after_a_power_cut_the_recording_opens_and_replays(hardloop, image, tmp_path):
    for index, module in enumerate(image.kernel.module_files(["crc32c_generic", "ext4", "loop"])):
        image.add_file(module, f"/disk/{index:02}-{module.name}")
    disk = tmp_path / "disk.img"
    output("/sbin/mkfs.ext4", "-q", disk, "200M")
    with closing(Guest(image, tmp_path)) as guest:
        # Left to itself the kernel writes everything back after 30 s, which a slow guest reaches.
        # An interval of 0 would not do: it wakes the flusher at once, to race with the first write.
        guest.run("""
            echo 360000 >/proc/sys/vm/dirty_writeback_centisecs
            for module in /disk/*; do insmod $module || true; done
            mkdir /data; mount -t ext4 -o loop,commit=600 /work/disk.img /data
            echo lost >/data/unsynced""")
        guest.start("rig", "hardloop run pendulum --set step=10ms --for forever --record /data/r")
        guest.wait_until("hardloop replay /data/r | grep -E '^[0-9]{3,} steps'")
        # Shown in the guest and then followed by more, so it is on the disk.
        shown = int(guest.output("hardloop replay /data/r").split()[0])
        guest.wait_until(f"[ $(hardloop replay /data/r | cut -d' ' -f1) -gt {shown} ]")
    subprocess.run(["/sbin/e2fsck", "-fy", disk], capture_output=True)
    output("/sbin/debugfs", "-R", f"dump r {tmp_path / 'r.mcap'}", disk)
    assert "lost" not in output("/sbin/debugfs", "-R", "cat unsynced", disk)
    assert len(rows(tmp_path / "r.mcap")) > shown
    assert "agree" in output(hardloop, "replay", tmp_path / "r.mcap")


def test_a_standard_parser_reads_junit_whatever_a_name_holds(hardloop, tmp_path):
    name = "<a> & \"b\" 'c' ]]> ü 😀 \x01 \ufffe"
    (tmp_path / "a&b.toml").write_text(
        'format = 1\nduration = "1ms"\ntest.setup = "printf \'\\\\033\\\\377\'"\n'
        f'[check.{json.dumps(name, ensure_ascii=False)}]\nalways = "t < 0"\n'
        '[check.fine]\nalways = "t >= 0"\n'
    )
    output(hardloop, "test", "a&b.toml", "--junit=junit.xml", status=1, cwd=tmp_path)
    (suite,) = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert (suite.name, suite.tests, suite.failures) == ("a&b.toml", 2, 1)
    printable = name.replace("\x01", "\ufffd").replace("\ufffe", "\ufffd")
    assert [(it.name, it.is_passed) for it in suite] == [(printable, False), ("fine", True)]


def test_tests_on_vcan_own_their_ecu_and_take_turns(guest, tmp_path):
    (tmp_path / "test.toml").write_text("""
        format = 1
        step = "20ms"
        duration = "1s"
        [bus.chassis]
        interface = "vcan0"
        dbc = "builtin:suspension.dbc"
        send.CornerEstimates = { every = "20ms", counter = "Counter" }
        receive.DamperCommand.timeout = "10min"
        [check.heard]
        always = "chassis.DamperCommand.count > 3"
        from = "20ms"
        [test]
        setup = "echo in >>turns"
        teardown = "echo out >>turns"
        ecu = "exec hardloop run ecu.toml --set bus.chassis.interface=$HARDLOOP_BUS_CHASSIS"
        ready = "chassis.DamperCommand.count > 3"
        ready_timeout = "10min"
        max_overruns = 1000
        max_dropped_frames = 1000""")
    (tmp_path / "ecu.toml").write_text(
        'format = 1\nextends = "skyhook-ecu"\nstep = "20ms"\n'
        'bus.chassis.send.DamperCommand.every = "20ms"'
    )
    for name in ("first", "second"):
        guest.start(name, "hardloop test test.toml")
    assert (guest.wait("first"), guest.wait("second")) == (0, 0), guest.output("cat *.out")
    assert guest.output("cat turns").split() == ["in", "out", "in", "out"]
