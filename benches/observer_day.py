"""Runs the full car's observer through a simulated day.

In each hour the car wakes, backs out, drives round a circuit on a hillside that the observer does
not know of, and parks. Its sensors are then silent until the next hour.
The run fails if the errors pass their limits.

usage: observer_day.py [TRIPS [MINUTES-AWAKE-IN-EACH [MINUTES-FROM-ONE-TO-THE-NEXT]]]
"""

import json
import math
import re
import sys
import tempfile
from pathlib import Path

from measure import HARDLOOP, output_of, report_of

# The RMS error and the greatest error that each estimate may have.
LIMITS = {"side_speed": (0.1, 1.0), "speed": (0.1, 2.5), "tyre_force_fl": (480, 7500)}
# The observer does not know of the brakes, and a stop moves its mass by about 100 kg.
LIMITS |= {"x": (3.0, 20.0), "mass": (150, 400)}
TRUTHS = {"side_speed": "chassis.local_velocity.y", "x": "chassis.position.x"}
CIRCUIT_RADIUS = 80


def write_rigs(folder: Path, awake_s: float, period_s: float) -> Path:
    """Scripts the day into copies of the built-in rigs."""
    output_of(HARDLOOP, "show", "full-car-observer", "--to", folder)
    ecu, rig = folder / "car-observer-ecu.toml", folder / "full-car-observer.toml"
    now = f"t % {period_s}"
    awake = f'available = "{now} < {awake_s}"'
    text = re.sub(r'^(kind = ".*")$', rf"\1\n{awake}", ecu.read_text(), flags=re.MULTILINE)
    ecu.write_text(text.replace("{ kind =", f"{{ {awake}, kind ="))

    angles = [math.tau * point / 72 for point in range(72)] + [0]
    path = [[CIRCUIT_RADIUS * math.sin(a), CIRCUIT_RADIUS * (1 - math.cos(a))] for a in angles]
    cruise = f"clamp(3 * ({awake_s - 12} - {now}), 0, 11 + 4 * sin(t / 7))"
    speed = f"if({now} < 3, 0, if({now} < 12, -2, if({now} < 16, 0, {cruise})))"
    text = re.sub(r"^path = .*$", f"path = {json.dumps(path)}", rig.read_text(), flags=re.MULTILINE)
    text = text.replace('target_speed = "speed"', f'target_speed = "{speed}"')
    for name, output in TRUTHS.items():
        text += f'{name} = "car.{output}"\n{name}_est = "observer.estimate.{output}"\n'
    for name in LIMITS:
        truth, estimate = (
            re.findall(rf"^{name}{end} = (.*)$", text, re.MULTILINE)[-1] for end in ("", "_est")
        )
        truth = "2000" if name == "mass" else truth.strip('"')
        text += f'{name}_error = "observer.estimate.valid * abs({estimate[1:-1]} - {truth})"\n'
    rig.write_text(text)
    return rig


def main(trips: float = 24, minutes: float = 5, period: float = 60) -> int:
    with tempfile.TemporaryDirectory() as folder:
        rig = write_rigs(Path(folder), 60 * minutes, 60 * period)
        settings = ["--set=speed=0", "--set=grade=0.08", "--set=road_class=A"]
        report = report_of(rig, "--clock=free", f"--for={trips * period}min", *settings)
    errors = {estimate["name"]: estimate for estimate in report["estimates"]}
    peaks = {output["name"]: output["max"] for output in report["outputs"]}
    (observer,) = (block for block in report["blocks"] if block["name"] == "observer.estimate")
    valid_s = errors["speed"]["rows"] * report["step_s"]
    print(f"valid for {valid_s:.0f} s, {observer['counters']}")
    # The grip can wander to its bound while the car stands, and each restart costs about 2 s.
    is_bounded = valid_s > 0.96 * 60 * minutes * trips
    for name, (most_rms, most) in LIMITS.items():
        rms, peak = errors[name]["rms_error"], peaks[f"{name}_error"]
        print(f"{name}: RMS error {rms:.3g} (limit {most_rms}), greatest {peak:.3g} (limit {most})")
        is_bounded &= rms < most_rms and peak < most
    return 0 if is_bounded else 1


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
