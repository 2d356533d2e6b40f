"""The 32-bit ARM build, under QEMU, computes what the host's build does."""

import subprocess

import numpy as np
from mcap.reader import NonSeekingReader

QEMU = ["qemu-arm", "-cpu", "cortex-a9"]


def test_the_boards_binary_is_under_10_mb(armv7):
    assert armv7.stat().st_size < 10e6


def test_the_quarter_car_on_a_cortex_a9_matches_the_host(hardloop, armv7, tmp_path):
    tables = []
    for program in ([hardloop], [*QEMU, armv7]):
        csv = tmp_path / "run.csv"
        arguments = ["run", "quarter-car", "--clock=free", "--for=2s", f"--csv={csv}"]
        subprocess.run([*program, *arguments], check=True)
        tables.append(np.genfromtxt(csv, delimiter=",", names=True))
    host, arm = tables
    assert len(host) == len(arm) == 2001
    for column in ("tyre_force", "tyre_force_est", "body_velocity", "body_velocity_est"):
        # Not bit for bit: the host fuses multiplications with additions, and frames round.
        assert np.abs(arm[column] - host[column]).max() < 1e-3 * host[column].std(), column


def test_a_recording_past_2_gib_and_32_bits_of_nanoseconds_replays_and_exports(
    hardloop, armv7, tmp_path
):
    # The digits of these products hardly compress.
    steps, products = 80_000, "\n".join(f"c{k} = 't * {(k + 0.1) ** 0.5}'" for k in range(4000))
    rig = f"format = 1\noutput.twice = '2 * t'\n[expression]\n{products}\n"
    (tmp_path / "wide.toml").write_text(rig)
    recording = tmp_path / "run.mcap"

    def on_arm(command):
        arguments = [*QEMU, armv7, *command.split()]
        return subprocess.run(arguments, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    try:
        on_arm(f"run wide.toml --clock free --for {steps}ms --record run.mcap")
        assert recording.stat().st_size > 2**31
        with recording.open("rb") as file:
            messages = NonSeekingReader(file).iter_messages(["/signals"], log_time_order=False)
            times = [message.log_time for _, _, message in messages]
        assert times == list(range(0, (steps + 1) * 10**6, 10**6))
        # An emulated replay takes minutes, and the export reads the file in the same way.
        assert f"{steps} steps of".encode() in subprocess.check_output(
            [hardloop, "replay", recording]
        )
        on_arm("export run.mcap --csv run.csv")
    finally:
        recording.unlink(missing_ok=True)
    rows = np.genfromtxt(tmp_path / "run.csv", delimiter=",", skip_header=1)
    assert len(rows) == steps + 1 and list(rows[-1]) == [80, 160]
