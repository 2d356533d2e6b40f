//! What a run says about itself.

use hardloop::runtime::{Clock, Run};
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use crate::support::{Workdir, recipe};

#[test]
fn an_injected_stall_is_blamed_on_its_block() {
    let dir = Workdir::new();
    for block in ["car", "estimate", "valve"] {
        // With ten steps, every one is among the worst, however noisy the machine is.
        let drill = format!("--set drill.block={block} --set drill.at=6ms --set drill.stall=3.5ms");
        let blamed = (0..20).any(|_| {
            dir.hardloop(&format!(
                "run quarter-car --for 10ms --report report.json {drill}"
            ))
            .expect(0, "");
            let report = dir.json("report.json");
            let worst = report["worst_steps"]
                .as_array()
                .unwrap()
                .iter()
                .find(|worst| worst["step"] == 6)
                .unwrap();
            assert!(worst["overrun"] == true && worst["cause_ns"].as_u64() >= Some(3_500_000));
            assert!(worst["page_faults"].is_u64() && worst["preemptions"].is_u64());
            // Only a longer hold-up by the host, in that very step, can take the blame away.
            worst["cause"] == block
        });
        assert!(blamed, "{block}");
    }
}

#[test]
fn the_json_html_and_histogram_log_agree_with_the_run() {
    let dir = Workdir::new();
    dir.hardloop("show quarter-car --to .").expect(0, "");
    std::fs::rename(dir.path("quarter-car.toml"), dir.path("<b>.toml")).unwrap();
    let ended = dir
        .hardloop("run <b>.toml --for 200ms --report r.json --html r.html --hdr-log r.hlog")
        .expect(0, "");
    assert!(ended.out.contains("Wake-up latency") && ended.out.contains("200 steps"));

    let report = dir.json("r.json");
    assert!(
        report["steps"] == 200
            && report["overruns"].is_u64()
            && report["wall_s"].as_f64() >= Some(0.2)
    );
    let frames = ["sent", "received", "dropped"].map(|key| report["frames"][key].as_u64().unwrap());
    assert!(
        frames[0] >= 80 && frames[1] >= 39 && frames[2] == 0,
        "{frames:?}"
    );
    assert_eq!(report["frame_latency_ns"]["count"], frames[1]);
    for times in [&report["step_time_ns"], &report["wake_latency_ns"]] {
        let ranks =
            ["min", "p50", "p90", "p99", "p999", "max"].map(|key| times[key].as_u64().unwrap());
        assert!(ranks.is_sorted() && times["mean"].is_f64(), "{times}");
    }
    let costs = report["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|block| block["mean_ns"].as_f64().unwrap());
    assert!(
        (costs.sum::<f64>() / report["step_time_ns"]["mean"].as_f64().unwrap() - 1.0).abs() < 1e-9
    );

    let html = dir.read("r.html");
    assert!(html.matches("<svg").count() >= 2 && html.contains("<td>estimate</td>"));
    assert!(html.contains("&lt;b&gt;.toml") && !html.contains("<b>"));
    assert!(!html.contains("src=") && !html.contains("href="));

    let log = dir.read("r.hlog");
    let intervals =
        IntervalLogIterator::new(log.as_bytes()).filter_map(|entry| match entry.unwrap() {
            LogEntry::Interval(interval) => {
                Some((interval.tag().unwrap().as_str().to_owned(), interval.max()))
            }
            _ => None,
        });
    let intervals: Vec<_> = intervals.collect();
    assert_eq!(intervals.len(), 3);
    for (tag, milliseconds) in intervals {
        let exact = report[&tag]["max"].as_f64().unwrap() / 1e6;
        assert!((milliseconds - exact).abs() <= 1e-3 + 1e-3 * exact, "{tag}");
    }
}

#[test]
fn the_summary_of_a_sine_on_a_large_offset_is_its_closed_form() {
    let rig = "duration = '999ms'\noutput = { x = '1e9 + sin(2 * pi * t)', x_est = '1e9 + sin(2 * pi * t) + 0.25' }";
    let mut rig = recipe(rig).load().unwrap();
    rig.settings.clock = Clock::Free;
    let report = Run::prepare(rig.machine, rig.settings, None)
        .unwrap()
        .finish()
        .unwrap();
    let x = &report.outputs[0];
    assert!((x.deviation - 0.5_f64.sqrt()).abs() < 1e-6 && (x.mean - 1e9).abs() < 1e-6);
    assert!((x.estimate_rms_error.unwrap() - 0.25).abs() < 1e-6);
    assert_eq!((x.min, x.max), (1e9 - 1.0, 1e9 + 1.0));
}
