"""`hardloop doctor` and `hardloop-tune` on a real PREEMPT_RT kernel."""

import json
from contextlib import closing

import pytest
from harness import REPOSITORY
from harness.guest import Guest

CMDLINE = (REPOSITORY / "rt-config/cmdline").read_text().strip()

# QEMU has no frequency scaling, so the governor is a plain file where the kernel would put it.
FAKE_GOVERNOR = """
cd /sys/devices/system/cpu
mount -t tmpfs fake cpufreq; mkdir cpufreq/policy1; echo ondemand >cpufreq/policy1/scaling_governor
mount -t tmpfs fake cpu1; ln -s ../cpufreq/policy1 cpu1/cpufreq
"""
# QEMU has no CAN controller on SPI. This one is a link to a real SPI host on the parallel port.
FAKE_SPI_CONTROLLER = """
device=$(readlink -f /sys/bus/spi/devices/*); can0=$(readlink -f /sys/class/net/can0)
mount -t tmpfs fake /sys/class/net; cd /sys/class/net
ln -s $can0 can0; mkdir can9; echo 280 >can9/type; ln -s $device can9/device
taskset -c -p 0-1 $(pgrep -P 2 '^spi')
"""
SETTINGS = """
grep . /proc/sys/kernel/sched_rt_runtime_us /proc/irq/*/smp_affinity_list
cat /proc/sys/vm/compact_unevictable_allowed /sys/devices/system/cpu/cpu1/cpufreq/scaling_governor
chrt -p $(pgrep '^irq/.*-can0')
for pump in $(pgrep '^spi'); do chrt -p $pump; taskset -p $pump; done
"""


@pytest.fixture
def image(image):
    image.add_file(REPOSITORY / "rt-config/hardloop-tune", "/usr/bin/hardloop-tune")
    image.add_file(*image.kernel.root.glob("boot/config-*"), f"/boot/config-{image.kernel.release}")
    image.add_program("pgrep")
    image.add_modules("parport_pc", "spi_butterfly")
    return image


def diagnose(guest):
    result = guest.run("hardloop doctor --json --for 200ms", check=False)
    host = json.loads(result.stdout)["host"]
    assert result.returncode == (0 if host["tuned"] else 1)
    return {finding["check"]: finding["verdict"] for finding in host["findings"]}


def faults(guest):
    return {check for check, verdict in diagnose(guest).items() if verdict == "fault"}


def test_doctor_names_what_an_untuned_guest_lacks(image, tmp_path):
    with closing(Guest(image, tmp_path, command_line="")) as guest:
        assert faults(guest) == {
            "isolcpus",
            "nohz-full",
            "rcu-nocbs",
            "irqaffinity",
            "rt-throttling",
        }
        assert "add nohz_full=1 to the kernel" in guest.run("hardloop doctor", check=False).stdout


def test_tuning_satisfies_doctor_and_reverting_restores_every_setting(image, tmp_path):
    with closing(Guest(image, tmp_path, CMDLINE)) as guest:
        guest.run(FAKE_GOVERNOR)
        guest.run("ip link set can0 up type can bitrate 500000")
        guest.run("echo 1 >$(dirname /proc/irq/*/can0)/smp_affinity_list")
        guest.run("echo 1 >/proc/sys/vm/compact_unevictable_allowed")
        guest.run(FAKE_SPI_CONTROLLER)
        before = guest.output(SETTINGS)
        tunable = {"rt-throttling", "page-migration", "governor", "can-interrupts", "can-spi"}
        assert faults(guest) == tunable
        assert "-can0: 50, should be 90" in guest.output("hardloop-tune show")
        assert guest.output(SETTINGS) == before

        # Twice, because the second must not forget the values that the first saved.
        guest.run("hardloop-tune apply; hardloop-tune apply")
        verdicts = diagnose(guest)
        assert "fault" not in verdicts.values(), guest.run("hardloop doctor", check=False).stdout
        assert (
            verdicts["can-interrupts"] == verdicts["can-spi"] == verdicts["kernel-config"] == "ok"
        )

        guest.run("hardloop-tune revert")
        assert guest.output(SETTINGS) == before
