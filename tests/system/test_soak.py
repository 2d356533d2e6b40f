"""A short soak: it counts frames, faults and system calls, and checks no timing."""

import subprocess

from harness import REPOSITORY


def test_a_short_soak_accounts_for_everything():
    subprocess.run([REPOSITORY / "benches/soak", "10"], check=True, timeout=900)
