"""The plant and its ECU as two processes on the kernel's own vcan, checked with candump."""

import json
from collections import Counter

import can
import cantools
from harness import REPOSITORY
from harness.guest import ISOLATED_CPU

ON_VCAN = "--set bus.chassis.interface=vcan0 --for forever"
# The two loops share an emulated core, so one can keep the other waiting for any time.
ON_VCAN += " --set policy.frozen_after=forever"


def test_the_plant_and_the_ecu_close_the_loop_over_vcan(guest):
    guest.start("dump", "candump -L -r 8000000 vcan0")
    guest.wait_until("grep vcan0 /proc/net/can/rcvlist_all | grep -v 'no entry'")
    options = "--set virtual_ecu=false --set realtime.strict=true --csv plant.csv"
    plant = guest.start(
        "plant", f"hardloop run quarter-car {ON_VCAN} {options} --report plant.json"
    )
    guest.wait_until("grep -q 120# dump.out")

    loop = guest.thread(plant, "loop")
    assert loop.policy == "SCHED_FIFO"
    assert loop.status["Cpus_allowed_list"] == str(ISOLATED_CPU)
    assert loop.status["VmLck"] != "0 kB"

    # Only an ECU that gets the plant's frames leaves the fail-safe 9000 N·s/m, and the valve shows
    # that the plant received the answer.
    column = guest.wait_until("head -n 1 plant.csv | grep damping").split(",").index("damping")
    moved = f"sed '1d;$d' plant.csv | cut -d, -f{column + 1} | grep -qvE '^(8999|9000)'"
    assert guest.run(moved, check=False).returncode == 1
    guest.start("ecu", f"hardloop run skyhook-ecu {ON_VCAN} --report ecu.json")
    guest.wait_until(moved)
    assert guest.stop("ecu") == 0
    assert guest.stop("plant") == 0

    plant, ecu = (
        json.loads((guest.work / f"{name}.json").read_text()) for name in ("plant", "ecu")
    )
    sent = {"Corner": plant["frames"]["sent"], "Skyhook": ecu["frames"]["sent"]}
    assert int(guest.output("cat /sys/class/net/vcan0/statistics/tx_packets")) == sum(sent.values())
    guest.wait_until(f"test $(wc -l <dump.out) -ge {sum(sent.values())}")
    database = cantools.database.load_file(REPOSITORY / "rigs/suspension.dbc")
    frames = list(can.CanutilsLogReader(guest.work / "dump.out"))
    senders = (database.get_message_by_frame_id(frame.arbitration_id).senders for frame in frames)
    assert Counter(sender for (sender,) in senders) == sent
    assert 0 < plant["frames"]["received"] <= sent["Skyhook"]
    assert 0 < ecu["frames"]["received"] <= sent["Corner"]

    decoded = (database.decode_message(frame.arbitration_id, frame.data) for frame in frames)
    modes = [signals["Mode"] for signals in decoded if "Mode" in signals]
    assert "Skyhook" in modes
    assert modes[-1] == "FailSafe"
