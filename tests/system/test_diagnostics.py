"""ISO-TP against can-isotp and Linux's own, and UDS against udsoncan, through the Python client."""

import itertools
import json
import random
import select
import socket
import threading
from contextlib import closing, contextmanager

import can
import isotp
import pytest
import udsoncan
from harness.console import until
from harness.guest import Guest
from udsoncan import services

Mode = isotp.AddressingMode
LONG_TIMEOUTS = {"timeout": "5min", "frame_timeout": "5min"}
STANDARD_IDS = {"request_id": 0x7E0, "response_id": 0x7E8}
EXTENDED_IDS = {"request_id": 0x18DA10F1, "response_id": 0x18DAF110}
# An ECU's service that answers with its own request: 0x76 is 0x36 with the bit of a response.
ECHO = b"\x76"


class Ecu(threading.Thread):
    """can-isotp on the rig's slcan bus. `copies(sender, frame)` says how often a frame arrives."""

    def __init__(self, port, address, params, answer):
        super().__init__(daemon=True)
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.sendall(b"O\r")
        assert self.socket.recv(1) == b"\r"
        self.unread = ""
        self.answer, self.copies = answer, lambda sender, frame: 1
        self.frames, self.requests, self.errors, self.inbox = [], [], [], []
        patient = {"rx_flowcontrol_timeout": 300_000, "rx_consecutive_frame_timeout": 300_000}
        params = {"max_frame_size": 1 << 20, "tx_padding": 0xCC, **patient, **params}
        self.layer = isotp.TransportLayerLogic(
            self._receive, self._send, address, self.errors.append, params
        )
        self.is_wanted = True

    def _receive(self, timeout):
        if not self.inbox and select.select([self.socket], [], [], 0.001)[0]:
            *lines, self.unread = (self.unread + self.socket.recv(1 << 16).decode()).split("\r")
            for line in lines:
                is_long, is_fd = line[0].isupper(), line[0] not in "tT"
                end = 9 if is_long else 4
                data = bytes.fromhex(line[end + 1 :])
                self.frames.append(("rig", is_fd, data))
                frame = isotp.CanMessage(
                    int(line[1:end], 16), int(line[end], 16), data, is_long, is_fd
                )
                self.inbox += [frame] * self.copies("rig", data)
        return self.inbox.pop(0) if self.inbox else None

    def _send(self, it):
        self.frames.append(("ecu", it.is_fd, bytes(it.data)))
        letter, digits = "d" if it.is_fd else "t", 8 if it.is_extended_id else 3
        line = f"{it.arbitration_id:0{digits}X}{it.dlc:X}{it.data.hex()}\r"
        line = (letter.upper() if it.is_extended_id else letter) + line
        self.socket.sendall(line.encode() * self.copies("ecu", it.data))

    def run(self):
        while self.is_wanted:
            self.layer.process()
            if (request := self.layer.recv()) is not None:
                self.requests.append(bytes(request))
                for response in self.answer(bytes(request)):
                    self.layer.send(response)

    def close(self):
        self.is_wanted = False
        self.join()
        self.socket.close()


@contextmanager
def bench(client, folder, keys, address=None, params=None, answer=lambda request: [request]):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    lines = ["format = 1", f"bus.a = {{ interface = 'slcan://127.0.0.1:{port}', log = 'a.log' }}"]
    lines += [f"uds.ecu.{key} = {json.dumps(it)}" for key, it in {**LONG_TIMEOUTS, **keys}.items()]
    (folder / "rig.toml").write_text("\n".join(lines))
    address = address or isotp.Address(Mode.Normal_11bits, txid=0x7E8, rxid=0x7E0)
    with (
        client.start(folder / "rig.toml", clock="realtime") as rig,
        closing(Ecu(port, address, params or {}, answer)) as ecu,
    ):
        ecu.start()
        yield rig, ecu


def fd(length):
    return {"can_fd": True, "tx_data_length": length, "tx_data_min_length": 8}


# Our keys, then can-isotp's equivalent address and parameters.
LINKS = {
    "classic": (STANDARD_IDS, None, {}),
    "unpadded in blocks": (
        {**STANDARD_IDS, "padding": False, "block_size": 8},
        None,
        {"tx_padding": None, "blocksize": 8},
    ),
    "29 bits": (
        {**EXTENDED_IDS, "padding": 0x55, "block_size": 255, "separation": "100us"},
        isotp.Address(Mode.NormalFixed_29bits, source_address=0x10, target_address=0xF1),
        {"tx_padding": 0x55, "blocksize": 255, "stmin": 0xF1},
    ),
    "extended": (
        {**STANDARD_IDS, "request_address": 0x12, "response_address": 0x12, "block_size": 17},
        isotp.Address(
            Mode.Extended_11bits, txid=0x7E8, rxid=0x7E0, source_address=0x12, target_address=0x12
        ),
        {"blocksize": 17},
    ),
    "fd": ({**STANDARD_IDS, "fd": True}, None, fd(64)),
    "fd of 8": ({**STANDARD_IDS, "fd": True, "frame_length": 8}, None, fd(8)),
    "fd mixed, one by one": (
        {**EXTENDED_IDS, "request_address": 7, "response_address": 7}
        | {"fd": True, "frame_length": 24, "block_size": 1, "separation": "1ms"},
        isotp.Address(
            Mode.Extended_29bits,
            txid=0x18DAF110,
            rxid=0x18DA10F1,
            source_address=7,
            target_address=7,
        ),
        fd(24) | {"blocksize": 1, "stmin": 1},
    ),
}


@pytest.mark.parametrize("link", LINKS)
def test_every_frame_is_the_one_that_can_isotp_sends(client, tmp_path, link):
    keys, address, params = LINKS[link]
    lengths = [*range(1, 72 if "fd" in link else 24), 125, 126, 4095, 4096]
    lengths += {"classic": [5000], "fd": [20_000]}.get(link, [])
    with bench(client, tmp_path, keys, address, {"blocksize": 0, **params}) as (rig, ecu):
        for length in lengths:
            message = ECHO + random.Random(length).randbytes(length - 1)
            ecu.frames.clear()
            assert rig.uds().raw(message) == message
            assert ecu.requests[-1] == message
            # The same message went each way, so both sides' frames must agree, flow control too.
            ours, theirs = (
                sorted(frame[1:] for frame in ecu.frames if frame[0] == sender)
                for sender in ("rig", "ecu")
            )
            assert ours == theirs, length
        assert not ecu.errors
    assert "stray_diagnostic_frames" not in rig.report["frames"]["buses"][0]["events"]


@pytest.mark.parametrize(("code", "seconds"), [(0xF9, 0.0009), (5, 0.005)])
def test_the_ecus_separation_time_is_kept_on_the_wall_clock(client, tmp_path, code, seconds):
    with bench(client, tmp_path, STANDARD_IDS, params={"stmin": code, "blocksize": 4}) as (rig, _):
        rig.uds().raw(ECHO * 200)
    log = can.CanutilsLogReader(tmp_path / "a.log")
    times = [it.timestamp for it in log if it.arbitration_id == 0x7E0 and it.data[0] >> 4 == 2]
    assert len(times) == 28
    assert min(late - early for early, late in itertools.pairwise(times)) > seconds - 2e-6


@pytest.mark.parametrize(
    ("sender", "first_byte", "copies", "name", "words"),
    [
        ("ecu", 0x23, 0, "lost-frame", "consecutive frame 4 came where 3 was due"),
        ("ecu", 0x23, 2, "repeated-frame", "a consecutive frame came twice"),
        ("ecu", 0x10, 2, "repeated-frame", "a first frame came twice"),
        ("ecu", 0x30, 2, "repeated-frame", "a flow control came twice"),
        ("ecu", 0x30, 0, "no-flow-control", "after 6 bytes"),
        ("rig", 0x10, 0, "no-flow-control", "after 6 bytes"),
        ("rig", 0x23, 0, "no-response", "within `timeout`"),
        ("rig", 0x23, 2, "no-response", "within `timeout`"),
    ],
)
def test_a_lost_or_repeated_frame_is_named(
    client, tmp_path, sender, first_byte, copies, name, words
):
    short = {"no-flow-control": {"frame_timeout": "3s"}, "no-response": {"timeout": "100ms"}}
    params = {"blocksize": 0, "stmin": 50 if first_byte == 0x30 else 0}
    with bench(client, tmp_path, STANDARD_IDS | short.get(name, {}), params=params) as (rig, ecu):
        ecu.copies = lambda who, data: copies if (who, data[0]) == (sender, first_byte) else 1
        with pytest.raises(client.DiagnosticError, match=words) as caught:
            rig.uds().raw(ECHO * 100)
        assert (caught.value.name, caught.value.code) == (name, None)
        # A time-out may come before a slow ECU has got to the frame.
        until(lambda: (sender, first_byte) in [(who, data[0]) for who, _, data in ecu.frames])


def test_each_side_understands_the_others_overflow(client, tmp_path):
    keys, params = {**STANDARD_IDS, "max_length": 200}, {"max_frame_size": 100}
    with bench(client, tmp_path, keys, None, params, lambda it: [it * 201]) as (rig, ecu):
        for request, name in [(ECHO * 101, "overflow"), (ECHO, "too-long")]:
            with pytest.raises(client.DiagnosticError) as caught:
                rig.uds().raw(request)
            assert caught.value.name == name
        ecu.answer = lambda request: [request]
        assert rig.uds().raw(ECHO) == ECHO
        assert [type(it) for it in ecu.errors] == [isotp.FrameTooLongError, isotp.OverflowError]


def test_requests_and_trouble_codes_agree_with_udsoncan(client, tmp_path):
    records = random.Random(14229).randbytes(4 * 300)
    responses = {0x19: b"\x59\x02\xff" + records, 0x22: b"\x62\xf1\x90VIN", 0x14: b"\x54"}

    def answer(request):
        usual = bytes([request[0] | 0x40]) + request[1:3]
        return [bytes([0x7F, request[0], 0x78]), responses.get(request[0], usual)]

    codec = {0xF190: udsoncan.AsciiCodec(3)}
    session, reset = services.DiagnosticSessionControl, services.ECUReset
    dtcs, clear = services.ReadDTCInformation, services.ClearDiagnosticInformation
    by_mask = dtcs.Subfunction.reportDTCByStatusMask
    with bench(client, tmp_path, {**STANDARD_IDS, "pending_timeout": "5min"}, answer=answer) as (
        rig,
        ecu,
    ):
        uds = rig.uds()
        for call, argument, theirs in [
            (uds.session, ["default"], session.make_request(session.Session.defaultSession)),
            (
                uds.session,
                ["programming"],
                session.make_request(session.Session.programmingSession),
            ),
            (
                uds.session,
                ["extended"],
                session.make_request(session.Session.extendedDiagnosticSession),
            ),
            (uds.session, [0x41], session.make_request(0x41)),
            (uds.tester_present, [], services.TesterPresent.make_request()),
            (uds.reset, [], reset.make_request(reset.ResetType.hardReset)),
            (uds.reset, ["key-off-on"], reset.make_request(reset.ResetType.keyOffOnReset)),
            (uds.reset, ["soft"], reset.make_request(reset.ResetType.softReset)),
            (uds.read, [0xF190], services.ReadDataByIdentifier.make_request([0xF190], codec)),
            (
                uds.write,
                [0xF190, b"ABC"],
                services.WriteDataByIdentifier.make_request(0xF190, "ABC", codec),
            ),
            (uds.read_dtcs, [], dtcs.make_request(by_mask, status_mask=0xAF)),
            (uds.read_dtcs, [0x08], dtcs.make_request(by_mask, status_mask=0x08)),
            (uds.clear_dtcs, [], clear.make_request()),
            (uds.clear_dtcs, [0xC00351], clear.make_request(0xC00351)),
            (uds.clear_dtcs, ["U0100-87"], clear.make_request(0xC10087)),
        ]:
            call(*argument)
            assert ecu.requests[-1] == theirs.get_payload()
        assert uds.read(0xF190) == b"VIN"
        response = udsoncan.Response.from_payload(responses[0x19])
        theirs = dtcs.interpret_response(response, by_mask).service_data.dtcs
        ours = uds.read_dtcs()
        assert [it[:2] for it in ours] == [
            (it.id_iso(), it.status.get_byte_as_int()) for it in theirs
        ]
        assert ["confirmed" in it.flags for it in ours] == [it.status.confirmed for it in theirs]

        named = 0
        for code in sorted(set(range(0x10, 0xA0)) - {0x78}):
            ecu.answer = lambda request, code=code: [bytes([0x7F, request[0], code])]
            with pytest.raises(client.DiagnosticError) as caught:
                uds.reset()
            assert caught.value.code == code
            if caught.value.name != "negative-response":
                names = {
                    it.lower()
                    for it, value in vars(udsoncan.Response.Code).items()
                    if value == code
                }
                assert caught.value.name.replace("-", "") in names
                named += 1
        assert named == 44


def test_a_functional_request_is_one_frame_and_its_response_may_be_many(client, tmp_path):
    address = isotp.Address(Mode.NormalFixed_29bits, source_address=0x10, target_address=0xF1)
    keys = {**EXTENDED_IDS, "functional_id": 0x18DB10F1}
    with bench(client, tmp_path, keys, address, answer=lambda it: [it * 50]) as (rig, _):
        assert rig.uds(functional=True).raw(ECHO) == ECHO * 50
        with pytest.raises(client.HardloopError, match="single frame, which holds 7"):
            rig.uds(functional=True).raw(ECHO * 8)
    log = can.CanutilsLogReader(tmp_path / "a.log")
    assert [it.arbitration_id for it in log][:3] == [0x18DB10F1, 0x18DAF110, 0x18DA10F1]


def test_on_socketcan_it_agrees_with_the_kernels_iso_tp(image, kernel, tmp_path):
    image.add_file(kernel.module_files(["can_isotp"])[-1], "/modules/99-can-isotp.ko")
    image.add_program("isotpserver")
    message = (ECHO + random.Random(1).randbytes(599)).hex().upper()
    with closing(Guest(image, tmp_path)) as guest:
        guest.run("ip link set can0 up type can bitrate 500000")
        guest.run("ip link set can1 up type can bitrate 500000")
        ask = "--request-id 7E0 --response-id 7E8 --set timeout=5min --set frame_timeout=5min"
        # The server passes each message through a TCP connection as text, and this sends it back.
        for port, (ours, theirs, keys, options) in enumerate(
            [("can0", "can1", "", ""), ("vcan0", "vcan0", "--set fd=true", "-L 72:64:1")], 5000
        ):
            guest.start(f"ecu{port}", f"isotpserver -l {port} -s 7E8 -d 7E0 {options} {theirs}")
            guest.wait_until(f"netstat -ltn | grep {port}")
            guest.start(f"echo{port}", f"nc 127.0.0.1 {port} -e cat")
            guest.wait_until(f"grep -w {theirs} /proc/net/can/rcvlist_sff | grep -i 7E0")
            printed = guest.output(f"hardloop uds {ours} {ask} {keys} raw {message}")
            assert printed.replace(" ", "").strip() == message


def test_zero_padded_trouble_codes_agree_with_udsoncan(client, tmp_path):
    dtcs, generator = services.ReadDTCInformation, random.Random(19)
    pieces = [bytes(4), bytes(4), b"\x40\x35\x1c\x09", b"\0\0\0\x08", b"\xc1\0\0\0"]
    tails = [b"", b"\0", b"\0\0", b"\0\0\0", b"\x01", b"\0\0\x01"]
    with bench(client, tmp_path, STANDARD_IDS) as (rig, ecu):
        for count, tail in itertools.product(range(5), tails):
            payload = b"\x59\x02\xff" + b"".join(generator.choices(pieces, k=count)) + tail
            ecu.answer = lambda _, payload=payload: [payload]
            try:
                theirs = dtcs.interpret_response(udsoncan.Response.from_payload(payload), 2)
            except udsoncan.exceptions.InvalidResponseException:
                with pytest.raises(client.DiagnosticError, match="wrong-response"):
                    rig.uds().read_dtcs()
            else:
                codes = [it.id_iso() for it in theirs.service_data.dtcs]
                assert [it.code for it in rig.uds().read_dtcs()] == codes
