//! The checks, on fake system files. The system tests run them on a real kernel.

mod fake_host;

use std::io::Write;

use super::Verdict::{Fault, Unknown, Warning};
use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use fake_host::{CONFIG, FILES, FakeHost, PCI_DEVICE};

#[test]
fn a_tuned_host_passes_every_check() {
    let host = FakeHost::tuned();
    host.assert_findings(&[]);
    let report = host.report_for(None);
    assert_eq!(report.summary(), "tuned host");
    let json = serde_json::to_value(report).unwrap();
    assert_eq!(json["cpu"], 2);
    assert_eq!(json["kernel"], "6.12.9-rt");
    assert_eq!(json["processor"], "A Processor");
    assert_eq!(json["findings"][0]["verdict"], "ok");
}

#[test]
fn each_wrong_setting_trips_its_own_check_alone() {
    let cpu2 = "sys/devices/system/cpu/cpu2";
    let governor = format!("{cpu2}/cpufreq/scaling_governor");
    let siblings = format!("{cpu2}/topology/thread_siblings_list");
    let clock = "sys/devices/system/clocksource/clocksource0/current_clocksource";
    #[rustfmt::skip]
    let cases = [
        ("proc/sys/kernel/version", "#1 PREEMPT_DYNAMIC", ("preempt-rt", Fault, "linux-image-rt")),
        ("proc/sys/kernel/sched_rt_runtime_us", "950000", ("rt-throttling", Fault, "50000 µs")),
        ("proc/sys/vm/compact_unevictable_allowed", "1", ("page-migration", Fault, "compaction")),
        ("proc/sys/kernel/numa_balancing", "2", ("page-migration", Fault, "NUMA")),
        ("proc/cpuinfo", "flags : fpu hypervisor", ("hypervisor", Warning, "bare metal")),
        ("proc/irq/default_smp_affinity", "00,00000007", ("irqaffinity", Fault, "irqaffinity=0,1 ")),
        ("proc/irq/16/effective_affinity_list", "2", ("interrupts", Warning, "serves can0")),
        ("proc/irq/16/effective_affinity_list", "", ("interrupts", Warning, "serves can0")),
        (clock, "hpet", ("clock-source", Warning, "hpet")),
        (&governor, "schedutil", ("governor", Fault, "hardloop-tune apply")),
        (&siblings, "1,2", ("smt", Warning, "isolate core 1")),
    ];
    for (path, text, finding) in cases {
        FakeHost::tuned()
            .write(path, text)
            .assert_findings(&[finding]);
    }
}

#[test]
fn other_ways_to_be_tuned_pass() {
    FakeHost::tuned()
        .write("proc/sys/kernel/version", "#1 SMP PREEMPT RT")
        .write("sys/kernel/realtime", "1")
        .write("proc/sys/kernel/sched_rt_runtime_us", "1000000")
        .remove("sys/devices/system/cpu/cpu2/cpufreq")
        .assert_findings(&[]);
}

#[test]
fn the_command_line_counts_only_where_the_kernel_obeyed_it() {
    let host = FakeHost::tuned();
    host.write("sys/devices/system/cpu/isolated", "\n")
        .write("sys/devices/system/cpu/nohz_full", "(null)")
        .assert_findings(&[
            ("isolcpus", Fault, "isolcpus=managed_irq,domain,3"),
            ("nohz-full", Fault, "nohz_full=3"),
            ("rcu-nocbs", Fault, "rcu_nocbs=3"),
            ("smt", Unknown, "core 3"),
        ]);
    let summary = "untuned host (isolcpus, nohz-full, rcu-nocbs)";
    assert_eq!(host.report_for(None).summary(), summary);

    FakeHost::tuned()
        .remove("sys/devices/system/cpu/nohz_full")
        .write("proc/cmdline", "rcu_nocbs=1,2-3 -- rcu_nocbs=0")
        .assert_findings(&[("nohz-full", Fault, "CONFIG_NO_HZ_FULL")]);
}

#[test]
fn every_spelling_of_a_list_on_the_command_line_is_understood() {
    for (parameter, has_core_2) in [
        ("rcu_nocbs=all", true),
        ("rcu-nocbs=2", true),
        ("rcu_nocbs=\"1-N\"", true),
        ("rcu_nocbs=0-3:1/2", true),
        ("rcu_nocbs=1-3:1/2", false),
        ("rcu_nocbs=0,N", false),
        ("rcu_nocbs=0-3:1/0", false),
    ] {
        let faults = [("nohz-full", Fault, ""), ("rcu-nocbs", Fault, "")];
        FakeHost::tuned()
            .write("sys/devices/system/cpu/nohz_full", "")
            .write("sys/devices/system/cpu/possible", "0-3")
            .write("proc/cmdline", parameter)
            .assert_findings(&faults[..if has_core_2 { 1 } else { 2 }]);
    }
}

#[test]
fn a_control_group_with_no_real_time_budget_refuses_even_root() {
    let host = FakeHost::tuned();
    host.write("proc/self/status", "CapEff:\t000001ffffffffff")
        .write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/a\n")
        .write("sys/fs/cgroup/cpu/cpu.rt_runtime_us", "0\n")
        .assert_findings(&[("rtprio", Fault, "cgroup/cpu/cpu.rt_runtime_us")]);
    host.write("sys/fs/cgroup/cpu/cpu.rt_runtime_us", "950000\n")
        .assert_findings(&[]);
    host.write("sys/fs/cgroup/cpu/docker/a/cpu.rt_runtime_us", "0\n")
        .assert_findings(&[("rtprio", Fault, "docker/a")]);
}

#[test]
fn a_loop_on_the_wrong_core_is_pointed_to_the_isolated_one() {
    let report = FakeHost::tuned().report_for(Some(0));
    let remedy = report.faults().next().unwrap().remedy.as_ref().unwrap();
    assert!(remedy.ends_with("realtime.cpu=2"), "{remedy}");
}

#[test]
fn the_running_configuration_is_compared_with_the_fragment() {
    let running = CONFIG
        .replace("CONFIG_CAN_RAW=m", "CONFIG_CAN_RAW=y")
        .replace("CONFIG_CAN_VCAN=m\n", "")
        .replace("# CONFIG_KASAN is not set", "CONFIG_KASAN=y");
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(running.as_bytes()).unwrap();
    FakeHost::tuned()
        .write("proc/config.gz", packed.finish().unwrap())
        .assert_findings(&[("kernel-config", Warning, "\"CAN_VCAN is off, KASAN is on\"")]);
    FakeHost::tuned()
        .remove("boot")
        .assert_findings(&[("kernel-config", Unknown, "/boot")]);
}

#[test]
fn the_threads_of_pci_spi_and_usb_controllers_are_found() {
    let low = [("can-interrupts", Fault, "can0's thread has priority 50")];
    FakeHost::tuned()
        .interrupt_thread("irq/16-can0", 50, "1")
        .assert_findings(&low);
    FakeHost::tuned()
        .attach_can0("sys/devices/platform/spi0/spi0.1")
        .remove("proc/irq/16/can0")
        .folder("proc/irq/16/spi0.1")
        .interrupt_thread("irq/16-spi0.1", 50, "1")
        .thread(78, "spi0", 90, "1")
        .assert_findings(&low);
    FakeHost::tuned()
        .attach_can0(&format!("{PCI_DEVICE}/usb1/1-2/1-2:1.0"))
        .remove("proc/irq/16/can0")
        .write(&format!("{PCI_DEVICE}/irq"), "16")
        .write(&format!("{PCI_DEVICE}/msi_irqs/130"), "msi")
        .interrupt_thread("irq/130-xhci_hcd", 50, "1")
        .assert_findings(&low);
    FakeHost::tuned()
        .interrupt_thread("irq/16-can0", 90, "0-3")
        .assert_findings(&[("can-interrupts", Fault, "may run on core 2")]);
    FakeHost::tuned()
        .interrupt_thread("irq/160-eth0", 50, "1")
        .assert_findings(&[("can-interrupts", Unknown, "\"can0: down")]);
}

#[test]
fn the_threads_that_send_over_spi_are_judged() {
    let device = "sys/devices/platform/fe204000.spi/spi_master/spi0/spi0.1";
    let host = FakeHost::tuned();
    host.attach_can0(device)
        .bind_driver(device, "mcp251xfd")
        .thread(78, "spi1", 0, "0-3")
        .assert_findings(&[("can-spi", Unknown, "can0: no thread")]);
    host.thread(79, "spi0", 0, "0-1").assert_findings(&[(
        "can-spi",
        Fault,
        "spi0, which sends for can0, has priority 0",
    )]);
    host.thread(79, "spi0", 90, "0-3")
        .assert_findings(&[("can-spi", Fault, "may run on core 2")]);
    host.thread(79, "spi0", 90, "0-1").assert_findings(&[]);
    host.bind_driver(device, "mcp251x").assert_findings(&[(
        "can-spi",
        Warning,
        "can0 (mcp251x) sends from a shared kernel worker",
    )]);
}

#[test]
fn limits_or_real_capabilities_give_permission() {
    let refused = [("rtprio", Fault, "is 79"), ("memlock", Fault, "8 MiB")];
    let host = FakeHost::tuned();
    host.limits("79", "8388608").assert_findings(&refused);
    host.write("proc/self/status", "CapEff:\t0000000000004000")
        .assert_findings(&refused[..1]);
    host.write("proc/self/status", "CapEff:\t0000000000804000")
        .assert_findings(&[]);
    host.write("proc/self/uid_map", "0 1000 1")
        .assert_findings(&refused);
    FakeHost::tuned()
        .remove("dev/cpu_dma_latency")
        .assert_findings(&[("cpu-dma-latency", Fault, "No such file")]);
}

#[test]
fn a_host_that_says_nothing_is_not_tuned() {
    assert!(!FakeHost::empty().report_for(None).tuned);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_fault_has_a_remedy_whatever_the_files_hold(
        garbled in prop::collection::vec((0..FILES.len(), "[-0-9a-f,:=é \n]{0,24}"), 1..12),
        cpu in prop::option::of(0..200_usize),
    ) {
        let host = FakeHost::tuned();
        for (file, text) in garbled {
            host.write(FILES[file].0, text);
        }
        for finding in host.report_for(cpu).findings {
            let needs_remedy = matches!(finding.verdict, Warning | Fault);
            prop_assert_eq!(finding.remedy.is_some(), needs_remedy);
        }
    }
}
