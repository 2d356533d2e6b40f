"""The quarter car on a production car's DBC, with a python-can ECU in another process."""

import socket
import subprocess
import sys

import can
import numpy as np
from harness import REPOSITORY
from harness.console import TIMEOUT_SECONDS

EXAMPLE = REPOSITORY / "examples" / "production-dbc"
# The rig sends its sensors every five steps, and 1,200 times in 6 s.
PERIOD, ROUNDS = 5, 1200
# Steering_Wheel_Data2_FD1.
ANSWER_ID = 0x81


def answer_in_step(rig, bus):
    """Steps the rig on only once the ECU has answered, so that a busy machine changes nothing."""
    bus.set_filters([{"can_id": ANSWER_ID, "can_mask": 0x7FF}])
    has_joined = False
    for _ in range(ROUNDS):
        rig.step(PERIOD)
        # The road is flat for the first 200 rounds, which gives the ECU time to join.
        is_answered = bus.recv(TIMEOUT_SECONDS if has_joined else 0.5) is not None
        assert is_answered or not has_joined, "the ECU has fallen silent"
        has_joined = is_answered


def test_an_ecu_written_with_python_can_and_cantools_calms_the_body(client, public_data):
    dbc = public_data / "dbc" / "opendbc" / "ford_lincoln_base_pt.dbc"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def start(interface):
        settings = {"bus.pt.dbc": str(dbc), "bus.pt.interface": interface}
        return client.start(EXAMPLE / "rig.toml", settings)

    with start("virtual") as rig:
        alone = rig.trace("damping", "body_velocity")
        rig.step(PERIOD * ROUNDS)

    command = [sys.executable, EXAMPLE / "ecu.py", dbc, str(port)]
    channel = f"socket://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ecu:
        try:
            assert ecu.stdout.readline() == "waiting for the rig\n"
            with (
                start(f"slcan://127.0.0.1:{port}") as rig,
                can.Bus(interface="slcan", channel=channel, sleep_after_open=0) as bus,
            ):
                closed = rig.trace("damping", "body_velocity")
                answer_in_step(rig, bus)
            assert ecu.wait(timeout=TIMEOUT_SECONDS) == 0
        finally:
            ecu.kill()

    assert np.allclose(alone["damping"], 9000)
    assert closed["damping"].min() < 3000 and closed["damping"].max() > 25000
    assert rig.report["frames"]["received"] > 0 and rig.report["frames"]["dropped"] == 0
    assert closed["body_velocity"].std() < 0.6 * alone["body_velocity"].std()
