"""Rigs on two computers, over Zenoh. Each computer is a network namespace."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from harness import REPOSITORY
from harness.hosts import two_hosts
from mcap.stream_reader import StreamReader

ADDRESS = "192.0.2.1:7447"
AIRCRAFT = f"f16-aircraft --set listen={ADDRESS} --set key=link.pem"
COMPUTER = f"f16-computer --set connect={ADDRESS} --set key=link.pem"
WRONG_UNIT = '--set link.radio.receive."jet.north".unit=kg'
# No loaded machine stalls for this long, so only a cut is a gap.
REAL_TIME = "--for forever --set link.radio.timeout=3s --set realtime.spin=0us"
LOCKSTEP = "--clock free --set link.radio.patience=10min"
ASK_THE_CONSOLE = """
import json, sys
from websockets.sync.client import connect
with connect(f"ws://127.0.0.1:8080/socket?{sys.argv[2]}", proxy=None) as console:
    console.send(sys.argv[1])
    print(next(it for it in console if "ok" in json.loads(it)))
"""


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """A hardloop that has Zenoh."""
    if "HARDLOOP_ZENOH" in os.environ:
        return Path(os.environ["HARDLOOP_ZENOH"]).resolve()
    subprocess.run(["cargo", "build", "--locked", "--features=zenoh"], cwd=REPOSITORY, check=True)
    built = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/hardloop"
    return shutil.copy(built, tmp_path_factory.mktemp("zenoh"))


@pytest.fixture
def hosts(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    subprocess.run([program, "key", "link.pem"], check=True)
    with ExitStack() as stack:
        yield two_hosts(stack)


@pytest.fixture
def start(program):
    return lambda host, name, arguments: Rig(program, host, name, arguments)


def eventually(attempt):
    deadline = time.monotonic() + 180
    while not (result := attempt()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Rig:
    def __init__(self, program, host, name, arguments):
        self.name = name
        files = f"--control {name}.socket --report {name}.json --csv {name}.csv"
        with open(f"{name}.log", "w") as log:
            command = f"run {arguments} {files}".split()
            self.process = host.start(program, *command, stdout=log, stderr=log)
        eventually(lambda: "\nlink " in f"\n{self.log}" or self.process.poll() is not None)

    @property
    def log(self):
        return Path(f"{self.name}.log").read_text()

    def ask(self, command, **fields):
        assert self.process.poll() is None, self.log
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(f"{self.name}.socket")
            client.sendall(json.dumps({"command": command, **fields}).encode() + b"\n")
            reply = json.loads(client.makefile().readline())
        assert reply["ok"], reply
        return reply

    def __getitem__(self, signal):
        return self.ask("get", signals=[signal])["values"][signal]

    def wait_for_samples(self, samples):
        count = self["radio.count"] + samples
        eventually(lambda: self["radio.count"] >= count and not self["radio.timed_out"])

    def wait(self, status=0):
        """Its link's report."""
        assert self.process.wait(timeout=600) == status, self.log
        return json.loads(Path(f"{self.name}.json").read_text())["links"][0]

    def stop(self, status=0):
        self.process.terminate()
        return self.wait(status)


def test_a_cut_brings_the_safe_values_and_is_counted(hosts, start, program):
    aircraft = start(hosts[0], "aircraft", f"{AIRCRAFT} {REAL_TIME} --record aircraft.mcap")
    options = "--record computer.mcap --console 127.0.0.1:8080"
    computer = start(hosts[1], "computer", f"{COMPUTER} {REAL_TIME} {options}")
    rigs = aircraft, computer

    def console(command, **fields):
        request = json.dumps({"command": command, **fields})
        token = eventually(lambda: re.search(r"token=\w{32}", computer.log))[0]
        return json.loads(hosts[1].run(sys.executable, "-c", ASK_THE_CONSOLE, request, token))

    def link_on_the_console():
        [link] = console("survey")["links"]
        return link["is_up"], link["gaps"]

    assert console("force", signal="pilot.roll", value=0.02)["ok"]
    eventually(lambda: aircraft["radio.aileron"] != 0 and computer["radio.jet.roll"] > 5)
    computer.ask("release")
    assert [rig["radio.gaps"] for rig in rigs] == [0, 0]

    hosts[1].unplug()
    eventually(lambda: all(rig["radio.timed_out"] and rig["radio.age"] > 5 for rig in rigs))
    assert (aircraft["radio.aileron"], computer["radio.altimeter"]) == (0, 15000)
    assert link_on_the_console() == (False, 1)
    hosts[1].plug()
    for rig in rigs:
        rig.wait_for_samples(100)
    assert link_on_the_console() == (True, 1)
    eventually(lambda: abs(aircraft["jet.roll"]) < 1)

    ours, theirs = aircraft.stop(), computer.stop()
    for rig, link, peer in (aircraft, ours, theirs), (computer, theirs, ours):
        assert link["gaps"] == 1 and link["longest_gap_s"] > 5
        assert link["lost"] + link["stale"] > 100
        fates = ("received", "superseded", "lost", "stale", "dropped")
        assert sum(link[fate] for fate in fates) <= peer["sent"] + peer["dropped"]
        assert "it has timed out" in rig.log and "the gap is over" in rig.log
        replayed = subprocess.check_output([program, "replay", f"{rig.name}.mcap"], text=True)
        assert "agree in every bit" in replayed
    rows = np.genfromtxt("aircraft.csv", delimiter=",", names=True)
    is_safe = rows["link_timed_out"] == 1
    assert (rows["de_command_deg"][is_safe] == 0).all() and rows["link_age_s"][~is_safe].max() <= 3


def test_lockstep_gives_the_bits_of_one_process_even_through_a_cut(hosts, start, program):
    computer = start(hosts[1], "computer", f"{COMPUTER} {LOCKSTEP} --for 12s")
    aircraft = start(hosts[0], "aircraft", f"{AIRCRAFT} {LOCKSTEP} --for 12s --paused")
    aircraft.ask("step", count=3600)
    hosts[0].unplug()
    aircraft.ask("resume")
    eventually(lambda: not any(host.run("ss", "-Ht", "state", "established") for host in hosts))
    assert aircraft["t"] < 6.1
    hosts[0].plug()
    assert aircraft.wait()["resent"] > 0 and computer.wait()["received"] == 1199

    for name in "aircraft", "computer":
        alone = f"run f16-{name} --clock free --for 12s --csv alone.csv".split()
        subprocess.run([program, *alone], check=True)
        assert Path("alone.csv").read_bytes() == Path(f"{name}.csv").read_bytes()
    assert np.genfromtxt("aircraft.csv", delimiter=",", names=True)["h_ft"][-1] > 15050


def test_only_the_named_endpoint_is_opened(hosts, start):
    start(hosts[0], "aircraft", f"{AIRCRAFT} {REAL_TIME}")
    start(hosts[1], "computer", f"{COMPUTER} {REAL_TIME}").wait_for_samples(1)
    sockets = [host.run("ss", "-Hnltuw").splitlines() for host in hosts]
    assert [[line.split()[4] for line in lines] for lines in sockets] == [[ADDRESS], []]

    second = start(hosts[0], "second", AIRCRAFT)
    assert second.process.wait() == 2 and f"cannot listen on `{ADDRESS}`" in second.log


def test_in_real_time_a_wrong_peer_is_refused_and_a_restarted_one_taken_up(hosts, start):
    aircraft = start(hosts[0], "aircraft", f"{AIRCRAFT} {REAL_TIME}")
    wrong = start(hosts[1], "wrong", f"{COMPUTER} {REAL_TIME} {WRONG_UNIT}")
    eventually(lambda: all("does not convert" in rig.log for rig in (aircraft, wrong)))
    assert aircraft["radio.count"] == 0 and wrong.stop(3)["peer"] == "refused"

    first = start(hosts[1], "first", f"{COMPUTER} {REAL_TIME}")
    aircraft.wait_for_samples(10)
    first.process.kill()
    eventually(lambda: aircraft["radio.timed_out"])
    second = start(hosts[1], "second", f"{COMPUTER} {REAL_TIME}")
    aircraft.wait_for_samples(10)
    second.stop()
    link = aircraft.stop()
    assert (link["restarts"], link["gaps"], link["peer"]) == (1, 1, "ended")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--set link.radio.every=2ms", "lockstep takes the same `every`"),
        ("--set link.radio.receive.pitot.unit=kg", "`pitot` in `ft/s`, which does not convert"),
        ("--set link.radio.receive=['fuel']", "receives `fuel`, which"),
    ],
)
def test_both_ends_of_a_lockstep_that_cannot_be_say_why(hosts, start, change, cause):
    Path("rig.toml").write_text(
        f"format = 1\n[link.radio]\nconnect = '{ADDRESS}'\nkey = 'link.pem'\nevery = '10ms'\n"
        "send = { elevator = 0, aileron = 0, rudder = 0, throttle = 0 }\nreceive.pitot = {}"
    )
    aircraft = start(hosts[0], "aircraft", f"{AIRCRAFT} {LOCKSTEP}")
    other = start(hosts[1], "other", f"rig.toml {LOCKSTEP} {change}")
    for rig in aircraft, other:
        assert cause in rig.wait(3)["error"]


def test_a_peer_that_never_comes_ends_a_lockstep_and_so_does_a_signal(hosts, start):
    lonely = start(hosts[1], "lonely", f"{COMPUTER} --clock free --set link.radio.patience=1s")
    assert lonely.wait(3)["error"].startswith("no peer came within 1s")
    assert start(hosts[1], "patient", f"{COMPUTER} {LOCKSTEP}").stop()["peer"] == "absent"


@pytest.mark.parametrize(
    ("blow", "returns", "cause"),
    [
        (signal.SIGTERM, False, "its peer ended before"),
        (signal.SIGKILL, False, "its peer has been silent for 10s"),
        (signal.SIGKILL, True, "its peer has restarted"),
    ],
)
def test_a_peer_that_goes_ends_a_lockstep(hosts, start, blow, returns, cause):
    computer = start(hosts[1], "computer", f"{COMPUTER} {LOCKSTEP} --paused")
    timeout = "" if returns else "--set link.radio.patience=10s"
    aircraft = start(hosts[0], "aircraft", f"{AIRCRAFT} {LOCKSTEP} {timeout}")
    computer.ask("step", count=100)
    computer.process.send_signal(blow)
    if returns:
        start(hosts[1], "again", f"{COMPUTER} {LOCKSTEP}")
    assert cause in aircraft.wait(3)["error"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_peer_in_python_that_follows_the_manual(hosts, start, version):
    Path("rig.toml").write_text(
        f"format = 1\noutput.y = 'wire.y'\n[link.wire]\nlisten = '{ADDRESS}'\nkey = 'link.pem'\n"
        "send.x = { value = '1 * t', unit = 'm' }\nreceive.y.unit = 'm'\npatience = '10min'"
    )
    rig = start(hosts[0], "rig", "rig.toml --clock free --for 100ms")
    script = Path(__file__).with_name("link_peer.py")
    peer = hosts[1].start(sys.executable, script, ADDRESS, str(version), "link.pem")
    if version == 2:
        assert "speaks version 2" in rig.wait(3)["error"]
    else:
        assert rig.wait()["received"] == 100 and peer.wait(timeout=120) == 0
        rows = np.genfromtxt("rig.csv", delimiter=",", names=True)
        assert (rows["y"][2:] == 2 * rows["t"][:-2]).all()


# A Zenoh peer that prints how many messages it has got, at each line of its input.
WATCHER = """
import json, sys, zenoh
side, endpoint, *key = sys.argv[1:]
config = {"mode": "peer", "listen": {"endpoints": []}, side: {"endpoints": [endpoint]}}
config["scouting"] = {"multicast": {"enabled": False}, "gossip": {"enabled": False}}
tls = {"verify_name_on_connect": False}
if key:
    own, trusted = key
    tls |= {"root_ca_certificate": trusted, "enable_mtls": own != "none"}
    if own != "none":
        tls |= {f"{side}_certificate": own, f"{side}_private_key": own}
config["transport"] = {"link": {"tls": tls}}
with zenoh.open(zenoh.Config.from_json5(json.dumps(config))) as session:
    got = []
    subscriber = session.declare_subscriber("**", got.append)
    for _ in sys.stdin:
        print(len(got), len(session.info.peers_zid()), flush=True)
"""
OTHER_END = "192.0.2.2"


class Watcher:
    def __init__(self, host, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = host.start(sys.executable, "-c", WATCHER, *arguments, **pipes)
        self.counts()

    def counts(self):
        """Its counts of messages and of peers."""
        print(file=self.process.stdin, flush=True)
        return tuple(map(int, self.process.stdout.readline().split()))


def test_a_peer_with_no_key_or_a_wrong_one_gets_nothing_from_a_rig_that_listens(
    hosts, start, program
):
    subprocess.run([program, "key", "wrong.pem"], check=True)
    aircraft = start(hosts[0], "aircraft", f"{AIRCRAFT} {REAL_TIME}")
    # They know the rig's certificate, which is no secret, so only the rig can refuse them.
    ways = [("tcp",), ("tls", "none", "link.pem"), ("tls", "wrong.pem", "link.pem")]
    strangers = [Watcher(hosts[1], "connect", f"{way}/{ADDRESS}", *key) for way, *key in ways]
    wrong = start(hosts[1], "wrong", f"{COMPUTER} {REAL_TIME} --set key=wrong.pem")
    holder = Watcher(hosts[1], "connect", f"tls/{ADDRESS}", "link.pem", "link.pem")
    eventually(lambda: holder.counts()[0] > 20)
    assert aircraft["radio.count"] == 0
    start(hosts[1], "computer", f"{COMPUTER} {REAL_TIME}").wait_for_samples(50)

    assert [it.counts() for it in strangers] == [(0, 0)] * 3
    link = wrong.stop()
    assert (link["peer"], link["received"]) == ("absent", 0) and "another key" in wrong.log
    assert aircraft.stop()["strangers"] == 0


def test_nor_from_a_rig_that_connects(hosts, start, program):
    subprocess.run([program, "key", "wrong.pem"], check=True)
    # Zenoh also trusts the web's authorities. A certificate that the key has signed for a host
    # stands for one of theirs, since it passes TLS too.
    request = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a.test"
    sign = "openssl x509 -req -CA link.pem -CAkey link.pem -extfile v3.txt"
    Path("v3.txt").write_text("subjectAltName=DNS:a.test")
    script = f"{request} -keyout web.key | {sign} | cat - web.key >web.pem"
    subprocess.run(["bash", "-o", "pipefail", "-c", script], check=True)

    ways = [("tcp",), *[("tls", f"{it}.pem", "link.pem") for it in ("wrong", "web", "link")]]
    *strangers, web, holder = (
        Watcher(hosts[1], "listen", f"{way}/{OTHER_END}:{port}", *key)
        for port, (way, *key) in enumerate(ways, 7001)
    )
    addresses = ",".join(f"'{OTHER_END}:{port}'" for port in range(7001, 7005))
    start(hosts[0], "computer", f"{COMPUTER} {REAL_TIME} --set link.radio.connect=[{addresses}]")
    eventually(lambda: web.counts()[1] == 1)
    heard = holder.counts()[0]
    eventually(lambda: holder.counts()[0] > heard + 20)
    assert [it.counts()[0] for it in (*strangers, web)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("address", "key"), [("localhost:7447", ""), ("[::1]:7447", ""), ("[::1]:7447", "link.pem")]
)
def test_loopback_needs_no_key_and_takes_one(hosts, start, address, key):
    options = f"{LOCKSTEP} --for 100ms --set key='{key}'"
    aircraft = start(hosts[0], "aircraft", f"f16-aircraft --set listen='{address}' {options}")
    computer = start(hosts[0], "computer", f"f16-computer --set connect='{address}' {options}")
    assert aircraft.wait()["received"] == computer.wait()["received"] == 9
    assert ("mutual TLS" in aircraft.log) == bool(key)


def test_a_key_is_private_is_never_replaced_and_stays_out_of_recordings(hosts, start, program):
    key = Path("link.pem")
    text = key.read_text()
    assert key.stat().st_mode & 0o777 == 0o600
    assert subprocess.run([program, "key", key]).returncode == 2 and key.read_text() == text

    # As an editor on Windows saves it.
    key.write_text(text, encoding="utf-8-sig", newline="\r\n")
    aircraft = start(hosts[0], "aircraft", f"{AIRCRAFT} {LOCKSTEP} --for 100ms --record a.mcap")
    start(hosts[1], "computer", f"{COMPUTER} {LOCKSTEP} --for 100ms").wait()
    aircraft.wait()
    secret = text.split("-----BEGIN PRIVATE KEY-----")[1].split()[1]
    with open("a.mcap", "rb") as file:
        assert not any(secret in repr(it) for it in StreamReader(file).records)
    key.unlink()
    subprocess.run([program, "replay", "a.mcap"], check=True)

    subprocess.run([program, "key", "other.pem"], check=True)
    certificate, mark, private = text.partition("-----BEGIN PRIVATE KEY-----")
    foreign = Path("other.pem").read_text().partition(mark)[0]
    for content, cause in [
        (certificate, "no private key"),
        (text[:-40], "cut short"),
        (mark + private, "exactly one certificate"),
        (foreign + mark + private, "not that of its certificate"),
    ]:
        key.write_text(content)
        said = subprocess.run([program, "check", *AIRCRAFT.split()], capture_output=True, text=True)
        assert said.returncode == 2 and cause in said.stderr and secret not in said.stderr
