"""A link's peer in Python, written from the manual's wire format alone.

usage: link_peer.py HOST:PORT VERSION KEY
In lockstep, it answers sample n of `x` with sample n + 1 of `y`, which is twice that.
"""

import json
import queue
import struct
import sys
import time

import zenoh

ADDRESS, VERSION, KEY, SESSION_ID = sys.argv[1], int(sys.argv[2]), sys.argv[3], 0x1234
LINK_SETTINGS = {
    "lockstep": True,
    "period_ns": 1_000_000,
    "timeout_ns": 100_000_000,
    "send": [{"name": "y", "unit": "m"}],
    "receive": [{"name": "x", "unit": "m"}],
}
TLS = {
    "enable_mtls": True,
    "verify_name_on_connect": False,
    "root_ca_certificate": KEY,
    "connect_certificate": KEY,
    "connect_private_key": KEY,
}
CONFIG = {
    "mode": "peer",
    "listen": {"endpoints": []},
    "connect": {"endpoints": [f"tls/{ADDRESS}"]},
    "transport": {"link": {"tls": TLS}},
    "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
}

with zenoh.open(zenoh.Config.from_json5(json.dumps(CONFIG))) as session:
    mail = queue.Queue()
    subscriber = session.declare_subscriber("hardloop/wire", lambda it: mail.put(bytes(it.payload)))
    peer, answers = 0, [0.0]

    def publish(kind, body):
        header = struct.pack(
            "<4sHHQQQ", b"HLNK", VERSION, kind, SESSION_ID, peer, time.monotonic_ns()
        )
        session.put("hardloop/wire", header + body)

    def answer(number):
        publish(2, struct.pack("<QQQd", number, len(answers) - 1, 0, answers[number]))

    while True:
        message = mail.get(timeout=120)
        _, _, kind, sender, _, _ = struct.unpack_from("<4sHHQQQ", message)
        if sender == SESSION_ID:
            continue
        if kind == 1:
            assert json.loads(message[32:])["send"] == LINK_SETTINGS["receive"]
            peer = sender
            publish(1, json.dumps(LINK_SETTINGS).encode())
        elif kind == 2:
            number, _, _, x = struct.unpack_from("<QQQd", message, 32)
            if number == len(answers) - 1:
                answers.append(2 * x)
            answer(number)
        elif struct.unpack_from("<QQQ", message, 32)[2] & 2:
            publish(3, struct.pack("<QQQ", len(answers), len(answers) - 1, 2 | 4))
            break
        elif peer:
            # Any message may be lost, and the rig repeats its own only while it hears its peer.
            produced, expected = len(answers) - 1, struct.unpack_from("<QQQ", message, 32)[1]
            publish(1, json.dumps(LINK_SETTINGS).encode())
            publish(3, struct.pack("<QQQ", produced, produced, 0))
            for number in range(expected, produced):
                answer(number)
