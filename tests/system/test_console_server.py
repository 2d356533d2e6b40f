"""The console's server, through independent HTTP, WebSocket and Prometheus clients."""

import json
import re
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack
from signal import SIGKILL, SIGSTOP, SIGTERM

import numpy as np
import pytest
from harness import REPOSITORY
from harness.console import ask, receive, until
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed, InvalidStatus

LOOPBACK = ("--console", "127.0.0.1:0")
FOREVER = ("--for", "forever", *LOOPBACK)
STEPPED = ("--clock", "free", "--paused", *FOREVER)
TOKEN = "0123456789abcdef"


def rows_until(client, end):
    """The rows of `t` and the one watched signal, up to the time `end`."""
    rows = np.empty((0, 2))
    while not (len(rows) and rows[-1, 0] >= end - 1e-9):
        numbers = np.frombuffer(receive(client, bytes), "<f8")
        rows = np.vstack([rows, numbers[2:].reshape(-1, 2)])
    return rows


def watch(client, signal):
    """Asks for a signal, but does not wait for the reply, which its history can overtake."""
    client.send(json.dumps({"command": "watch", "signals": [signal]}))


def watch_from_now(client, signal):
    watch(client, signal)
    # The history comes first, and the hub has subscribed by the time of its next survey.
    receive(client, bytes)
    while receive(client, str).get("event") != "survey":
        pass


def test_another_origin_and_another_host_are_refused(serve):
    rig = serve("run", "skyhook-ecu", *FOREVER)
    own = f"http://127.0.0.1:{rig.port}"
    assert rig.get("/", {"Origin": own})[0] == 200
    for path in ["/", "/main.js", "/metrics"]:
        assert rig.get(path, {"Origin": "http://other.example"})[0] == 403
        assert rig.get(path, {"Host": f"other.example:{rig.port}"})[0] == 403
    for origin in ["http://other.example", "null", f"http://127.0.0.1:{rig.port + 1}"]:
        with pytest.raises(InvalidStatus, match="403"), rig.client(origin=origin):
            pass
    with rig.client(origin=own) as client:
        assert ask(client, "status")["rig"] == "skyhook-ecu"
    assert rig.get("/../Cargo.toml")[0] == 404
    assert rig.metric("console_bad_requests_total") == 9


def test_a_missing_token_is_refused(serve, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    rig = serve("run", "skyhook-ecu", *FOREVER, "--console-token-file", tmp_path / "token")
    for path in ["/", "/main.js", "/metrics", "/?token=", f"/?token={TOKEN[:-1]}x"]:
        assert rig.get(path)[0] == 401
    with pytest.raises(InvalidStatus, match="401"), rig.client():
        pass
    assert rig.get(f"/?token={TOKEN}")[0] == 200
    with rig.client(additional_headers={"Authorization": f"Bearer {TOKEN}"}) as client:
        assert ask(client, "status")["ok"]


def test_loopback_demands_the_printed_token_but_for_its_metrics(serve):
    rig = serve("run", "skyhook-ecu", *FOREVER)
    assert rig.get("/")[0] == 200
    rig.query = ""
    assert [rig.get(path)[0] for path in ["/", "/main.js", "/metrics"]] == [401, 401, 200]
    with pytest.raises(InvalidStatus, match="401"), rig.client():
        pass


def test_a_token_file_that_is_refused_is_not_quoted(hardloop, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\0")
    command = [hardloop, "run", "f16", *LOOPBACK, "--console-token-file", tmp_path / "token"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and "NUL" in result.stderr and TOKEN not in result.stderr


IN_A_NAMESPACE = """
import http.client, re, subprocess, sys
subprocess.run("ip link set lo up; ip address add 192.0.2.1/32 dev lo", shell=True, check=True)
command = [sys.argv[1], "run", "skyhook-ecu", "--for", "60s", "--console", "192.0.2.1:8080"]
rig = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
url = next(line for line in rig.stderr if line.startswith("console: "))
for path in ["/", "/metrics", url.split("8080")[1].strip()]:
    connection = http.client.HTTPConnection("192.0.2.1", 8080)
    connection.request("GET", path)
    print(connection.getresponse().status)
rig.kill()
"""


def test_an_address_that_is_not_loopback_gets_a_token_unasked(hardloop):
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", IN_A_NAMESPACE]
    statuses = subprocess.check_output([*command, hardloop], text=True, timeout=60)
    assert statuses.split() == ["401", "401", "200"]


def test_read_only_refuses_every_command(serve):
    rig = serve("run", "quarter-car", *STEPPED, "--console-read-only")
    commands = {
        "force": {"signal": "road", "value": 1},
        "set": {"signal": "road", "value": 1},
        "drive": {"values": {"road": 1}},
        "param": {"values": {"speed": 1}},
        "inject": {"fault": {"kind": "stuck", "signal": "road"}},
        "uds": {"request": "clear-dtcs"},
        "step-until": {"condition": "t > 1", "within": "2s"},
        **dict.fromkeys(["release", "withdraw", "pause", "step", "resume", "reset", "stop"], {}),
    }
    with rig.client() as client:
        for command, fields in commands.items():
            assert ask(client, command, **fields)["error"] == "this console is read-only"
        survey = ask(client, "survey")
    assert (survey["step"], survey["state"]) == (0, "paused")
    assert survey["forced"] == survey["injected"] == []


def test_bad_requests_are_refused_and_the_rig_goes_on(serve):
    rig = serve("run", "skyhook-ecu", *FOREVER)
    for request, status in [
        (b"\x16\x03\x01 hello\r\n\r\n", b"400"),
        (b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"405"),
        (b"GET / HTTP/1.1\r\nHost: localhost\r\n" + b"A: b\r\n" * 70 + b"\r\n", b"431"),
        (b"GET / HTTP/1.1\r\nHost: local", b"408"),
    ]:
        with socket.create_connection(("127.0.0.1", rig.port)) as bare:
            bare.sendall(request)
            assert bare.recv(100).split()[1] == status
    with rig.client() as client:
        for text in ["", "[]", '{"command": 1}', "[" * 5000]:
            client.send(text)
            while "ok" not in (reply := receive(client, str)):
                pass
            assert not reply["ok"]
        assert "unknown signal" in ask(client, "watch", signals=["nothing"])["error"]
        assert "at most 128" in ask(client, "watch", signals=["t"] * 129)["error"]
        with pytest.raises((ConnectionClosed, OSError)):
            ask(client, "get", signals=["x" * 70_000])
    assert rig.metric('state{state="running"}') == 1


def test_the_seventeenth_client_is_turned_away(serve):
    rig = serve("run", "skyhook-ecu", *STEPPED)
    with ExitStack() as stack:
        for _ in range(16):
            assert ask(stack.enter_context(rig.client()), "status")["ok"]
        assert "16 clients" in receive(stack.enter_context(rig.client()), str)["error"]
    until(lambda: rig.metric("console_clients") == 0)


def test_a_stalled_client_is_dropped_and_memory_stays_flat(serve):
    rig = serve("run", "quarter-car", *FOREVER)
    sizes = []
    for dropped in range(1, 6):
        with rig.raw_client(["road"] * 128):
            until(lambda wanted=dropped: rig.metric("console_clients_dropped_total") == wanted)
        sizes.append(rig.resident_kib())
    # Each had 2 MiB or more queued when dropped. The plots' history grows by 72 KiB a second.
    assert min(sizes[-2:]) - max(sizes[:2]) < 4 << 10, sizes
    assert rig.metric("console_clients") == rig.metric("console_samples_dropped_total") == 0
    with rig.client() as client:
        assert ask(client, "status")["state"] == "running"


def test_a_spike_of_one_step_survives_thinning(serve, tmp_path):
    (tmp_path / "rig.toml").write_text(
        'format = 1\nexpression.spike = "7 * (abs(t - 31.337) < 0.0005) - (abs(t - 40) < 0.0005)"'
    )
    rig = serve("run", tmp_path / "rig.toml", *STEPPED)
    with rig.client() as client, rig.client() as other:
        watch_from_now(client, "spike")
        ask(other, "step", count=50_000)
        rows = rows_until(client, 50)
    assert len(rows) < 50_000
    assert (rows[:, 1].min(), rows[:, 1].max()) == (-1, 7)


@pytest.mark.parametrize("name", ["quarter-car", "full-car", "f16", "four-bar-observer", "bricard"])
def test_watching_changes_no_bit_of_a_run(hardloop, serve, tmp_path, name):
    watched, alone = tmp_path / "watched.csv", tmp_path / "alone.csv"
    rig = serve("run", name, *STEPPED, "--csv", watched)
    with rig.client() as client:
        for _ in range(25):
            assert ask(client, "step", count=3)["ok"]
            assert ask(client, "pose")["poses"]
    rig.stop()
    options = ["--clock", "free", "--for", "500ms" if name != "bricard" else "50ms", "--csv", alone]
    subprocess.run([hardloop, "run", name, *options], check=True, capture_output=True)
    assert watched.read_text().splitlines() == alone.read_text().splitlines()[:77]


@pytest.mark.parametrize("thread", ["loop", "second"])
def test_the_pose_is_where_the_outputs_say_the_body_is(serve, thread):
    outputs = [f"car.body.position.{axis}" for axis in "xyz"]
    options = [f"--signal={name}" for name in outputs] + [f"--set=plant.car.thread={thread}"]
    rig = serve("run", "quarter-car", *STEPPED, *options)
    with rig.client() as client:
        ask(client, "step", count=1200)
        pose = ask(client, "pose")["poses"]["car"]
        # A worker's outputs come one period after it has computed them.
        ask(client, "step", count=int(thread != "loop"))
        values = ask(client, "get", signals=outputs)["values"]
        blocks = {block["name"]: block for block in ask(client, "survey")["blocks"]}
    assert pose[:3] == pytest.approx([values[name] for name in outputs], abs=1e-6)
    assert pose[-1] == pytest.approx(0.1, abs=1e-3)
    assert blocks["car"]["total_ns"] > 0


def test_the_metrics_agree_with_the_report(serve, tmp_path):
    rig = serve("run", "quarter-car", *STEPPED, "--report", tmp_path / "report.json")
    with rig.client() as client:
        ask(client, "step", count=1000)
        ask(client, "inject", fault={"kind": "drop", "message": "chassis.DamperCommand"})
        ask(client, "step", count=1000)
        [bus] = ask(client, "survey")["buses"]
    families = list(text_string_to_metric_families(rig.get("/metrics")[1]))
    rig.stop()
    report = json.loads((tmp_path / "report.json").read_text())

    def samples(name):
        return [it for family in families for it in family.samples if it.name == f"hardloop_{name}"]

    assert samples("steps_total")[0].value == samples("step_time_seconds_count")[0].value == 2000
    assert samples("frames_received_total")[0].value == report["frames"]["received"]
    mean = samples("step_time_seconds_sum")[0].value / 2000
    assert mean == pytest.approx(report["step_time_ns"]["mean"] / 1e9)
    median = next(it for it in samples("step_time_seconds_bucket") if it.value >= 1000)
    assert 0.99 <= float(median.labels["le"]) / (report["step_time_ns"]["p50"] / 1e9) <= 2.01
    [error] = [it for it in samples("message_errors_total") if it.labels["kind"] == "timeouts"]
    assert (error.labels["message"], error.value) == ("DamperCommand", 1)
    rates = {message["name"]: round(message["rate_hz"]) for message in bus["messages"]}
    assert rates == {"CornerSensors": 200, "CornerEstimates": 200, "DamperCommand": 0}
    # A frame of n bytes holds a classic bus for at most 55 + 10 n bits.
    bits = sum(rates[it["name"]] * (55 + 10 * len(it["data"])) for it in bus["messages"])
    assert bus["load"] == pytest.approx(bits / 500_000)


def test_what_a_client_drives_is_released_when_it_falls_silent_or_goes(serve):
    rig = serve("run", "quarter-car", *FOREVER)
    with rig.client() as client, rig.client() as watcher:
        for goes in [False, True]:
            until(
                lambda: (
                    ask(client, "drive", values={"road": 0.01})["ok"]
                    and ask(watcher, "survey")["forced"] == ["road"]
                )
            )
            if goes:
                client.close()
            until(lambda: ask(watcher, "survey")["forced"] == [])


@pytest.mark.parametrize("death", [SIGKILL, SIGTERM, SIGSTOP], ids=lambda it: it.name)
def test_forces_end_with_the_console_that_made_them(serve, tmp_path, death):
    rig = serve("run", "quarter-car", *STEPPED, "--control", tmp_path / "socket")
    console = serve("console", tmp_path / "socket", "--listen", "127.0.0.1:0")
    with rig.client() as watcher, console.client(close_timeout=0) as client:
        assert ask(watcher, "force", signal="travel", value=0)["ok"]
        assert ask(client, "force", signal="road", value=0.01)["ok"]
        assert not ask(client, "force", signal="raod", value=0.01)["ok"]
        assert "road" in ask(watcher, "survey")["forced"]
        assert ask(client, "drive", values={"car.tyre.force": 1})["ok"]
        console.process.send_signal(death)
        until(lambda: ask(watcher, "survey")["forced"] == ["travel"])


def test_a_recording_plays_seeks_and_refuses_changes(hardloop, serve, tmp_path):
    mcap, csv = tmp_path / "run.mcap", tmp_path / "run.csv"
    options = ["--clock", "free", "--for", "2s", "--record", mcap, "--csv", csv]
    subprocess.run([hardloop, "run", "quarter-car", *options], check=True, capture_output=True)
    recorded = np.genfromtxt(csv, delimiter=",", names=True)
    console = serve("console", mcap, "--listen", "127.0.0.1:0")
    with console.client() as client:
        until(lambda: ask(client, "status")["step"] == 2000)
        with console.client() as watcher:
            watch(watcher, "car.tyre.force")
            assert list(rows_until(watcher, 2)[:, 1]) == list(recorded["tyre_force"])
        ask(client, "seek", step=1200)
        until(lambda: ask(client, "status")["step"] == 1200)
        assert ask(client, "pose")["poses"]["car"][-1] == pytest.approx(0.1, abs=1e-3)
        assert "cannot be changed" in ask(client, "force", signal="road", value=0)["error"]
        ask(client, "resume")
        until(lambda: ask(client, "status")["step"] == 2000)
        until(lambda: ask(client, "status")["state"] == "paused")
        survey = ask(client, "survey")
    assert survey["recording"]["notes"] == []
    assert sum(count for _, _, count in survey["step_time_ns"]["bins"]) in (1999, 2000)
    assert console.stop() == 0


def test_mistakes_are_named(hardloop, serve, tmp_path):
    def stderr_of(*arguments, status=2):
        result = subprocess.run([hardloop, *arguments], capture_output=True, text=True)
        assert result.returncode == status
        return result.stderr

    taken = f"127.0.0.1:{serve('run', 'skyhook-ecu', *STEPPED).port}"
    assert "cannot serve the console at" in stderr_of("run", "pendulum", "--console", taken)
    assert "such as 127.0.0.1:8080" in stderr_of("run", "pendulum", "--console", "8080")
    rig = tmp_path / "rig.toml"
    rig.write_text('format = 1\nexpression.road = "t"\nconsole.plots = ["raod"]')
    assert re.search(r"rig.toml:3.*did you mean `road`", stderr_of("check", rig, status=0), re.S)
    assert "not an MCAP file" in stderr_of("console", rig, "--listen", "127.0.0.1:0")
    rig.write_text('format = 1\nconsole.drive.a = { signal = "t", keys = "shift" }')
    assert "not a key that can drive" in stderr_of("check", rig)


def test_a_tester_is_shown_and_a_check_sends_no_request_and_stops_no_run(serve, tmp_path):
    (tmp_path / "rig.toml").write_text("""format = 1
        bus.b = { interface = "virtual", log = "frames.log" }
        uds.tester = { request_id = 0x7E0, response_id = 0x7E8, timeout = "50ms" }
        diagnose.greets = { at = "1ms", requests = ["tester-present"] }
        check.wipes = { at = "200ms", requests = ["clear-dtcs"] }
        check.follows_it = { never = "wipes < 0" }
        check.goes_bad = { rms = "sqrt(0.1005 - t)", max = 1 }""")
    log = tmp_path / "frames.log"
    rig = serve("run", tmp_path / "rig.toml", *STEPPED, f"--set=bus.b.log={log}")
    with rig.client() as client:
        assert ask(client, "step", count=1000)["step"] == 1000
        survey = ask(client, "survey")
    assert rig.stop() == 0
    checks, [bus] = survey["checks"], survey["buses"]
    assert [(it["id"], it["count"]) for it in bus["messages"]] == [("0x7E0", 1)]
    assert [(it["verdict"], it["failed_at"]) for it in checks] == [
        ("untried", None),
        ("held", None),
        ("failed", pytest.approx(0.101)),
    ]
    assert re.findall("7E0#(....)", log.read_text()) == ["023E"]


def test_only_the_rigs_own_parameters_can_be_changed(serve, tmp_path):
    (tmp_path / "private").write_text("a private line")
    rig = serve("run", "quarter-car", *STEPPED)
    with rig.client() as client:
        values = {"speed": 3, "plant.car.model": str(tmp_path / "private")}
        error = ask(client, "param", values=values)["error"]
        assert "`plant.car.model` is not one of" in error and "private line" not in error
        assert ask(client, "param", values={"bump_height": 0.03})["ok"]
        params = ask(client, "list")["params"]
    assert (params["speed"], params["bump_height"]) == (5, 0.03)


def test_the_plots_outlast_a_program_at_a_breakpoint(serve, tmp_path):
    (tmp_path / "rig.toml").write_text(f"""format = 1
        output.twice = "2 * t"
        lockstep.ecu = {{ socket = "{tmp_path}/ecu", bus = [], timeout = "forever" }}""")
    rig = serve("run", tmp_path / "rig.toml", *STEPPED)
    with socket.socket(socket.AF_UNIX) as program, rig.client() as client:
        program.connect(str(tmp_path / "ecu"))
        program.sendall(b"HARDLOOP" + struct.pack("<I", 1))
        program.recv(24, socket.MSG_WAITALL)

        def answer(ticks):
            for _ in range(ticks):
                _, _, time = struct.unpack("<IIQ", program.recv(16, socket.MSG_WAITALL))
                program.sendall(struct.pack("<IIQ", 2, 0, time))

        watch_from_now(client, "twice")
        client.send('{"command": "step", "count": 100}')
        answer(50)
        events = set()
        while not events & {"stalled", "lost"}:
            events.add(receive(client, str).get("event"))
        assert events >= {"stalled", "beat"}
        answer(50)
        with rig.client() as newcomer:
            watch(newcomer, "twice")
            assert rows_until(newcomer, 0.1)[:, 1] == pytest.approx(np.arange(1, 101) / 500)


def test_a_recording_of_many_signals_opens_on_all_its_past(hardloop, serve, tmp_path):
    options = ["--clock", "free", "--for", "25s", "--record", tmp_path / "run.mcap"]
    ramps = "".join(f"expression.r{k} = '{k} * t'\n" for k in range(1, 60))
    (tmp_path / "rig.toml").write_text(f"format = 1\n{ramps}")
    subprocess.run([hardloop, "run", tmp_path / "rig.toml", *options], check=True)
    console = serve("console", tmp_path / "run.mcap", "--listen", "127.0.0.1:0")
    until(lambda: console.metric("steps_total") == 25_000)
    with console.client() as client:
        watch(client, "r1")
        assert rows_until(client, 25)[0, 0] == 0


def test_the_metrics_tell_of_a_link(serve):
    rig = serve("run", "f16-computer", *STEPPED)

    def figures():
        names = ["up", "samples_total", "gaps_total"]
        return [rig.metric(f'link_{name}{{link="radio"}}') for name in names]

    assert 'hardloop_link_up{link="radio"} 0' in rig.get("/metrics")[1]
    with rig.client() as client:
        ask(client, "step", count=500)
    # In 1 s at 100 Hz, with a delay of one period.
    assert figures() == [1, 99, 0]


def test_a_recording_runs_an_fmu_only_if_it_is_named(hardloop, serve, tmp_path):
    examples, mcap = REPOSITORY / "examples/fmu", tmp_path / "run.mcap"
    options = [f"--set=ecu.skyhook.rig={examples}/skyhook-ecu.toml", "--clock=free", "--for=100ms"]
    subprocess.run([hardloop, "run", "quarter-car", *options, "--record", mcap], check=True)
    command = ["console", mcap, "--listen", "127.0.0.1:0"]
    refused = subprocess.run([hardloop, *command], capture_output=True, text=True, timeout=60)
    assert refused.returncode == 2 and "--fmu FILE" in refused.stderr
    with serve(*command, "--fmu", examples / "skyhook").client() as client:
        until(lambda: ask(client, "status")["step"] == 100)
        ask(client, "seek", step=50)
        until(lambda: ask(client, "status")["step"] == 50)
        assert ask(client, "survey")["recording"]["notes"] == []
