//! The counters and the latencies, in Prometheus's text format.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, prometheus_text},
    metrics::MetricType,
    registry::Registry,
};
use serde_json::{Value, json};

use super::{ConsoleState, lock};
use crate::{control::json::items, runtime::report::ControlCounts};

/// A histogram's buckets end at these powers of two, in nanoseconds: from 256 ns to 1.07 s.
const BUCKETS: std::ops::RangeInclusive<u32> = 8..=30;
const STATES: [&str; 4] = ["running", "paused", "safe", "waiting"];

/// Each metric's name, its field in a survey, and its help text.
#[rustfmt::skip]
const RUN_METRICS: [(&str, &str, &str); 9] = [
    ("steps_total", "step", "Steps computed."),
    ("simulated_time_seconds", "t", "The simulated time."),
    ("overruns_total", "overruns", "Steps that ended late."),
    ("faults_total", "faults", "Faults in blocks."),
    ("frames_sent_total", "frames_sent", "Frames sent."),
    ("frames_received_total", "frames_received", "Frames received."),
    ("frames_dropped_total", "frames_dropped", "Frames lost."),
    ("buses_down", "buses_down", "Buses that are bus-off or down."),
    ("id_conflicts", "id_conflicts", "Messages stopped because another node sends them."),
];
const LINK_METRICS: [(&str, &str, &str); 3] = [
    ("link_age_seconds", "age_s", "The newest sample's age."),
    ("link_samples_total", "samples", "Samples taken."),
    ("link_gaps_total", "gaps", "Time-outs."),
];
#[rustfmt::skip]
const HISTOGRAMS: [(&str, &str); 3] = [
    ("wake_latency", "From when a step was due to when it began."),
    ("step_time", "All that the loop did in a step."),
    ("frame_latency", "From a frame's arrival to the step that used it."),
];

pub(super) fn render(shared: &ConsoleState) -> Result<String, fmt::Error> {
    let survey = shared.source.answer(json!({ "command": "survey" })).ok();
    let clients = lock(&shared.sessions).len();
    let counts = *lock(&shared.counts);
    let mut registry = Registry::with_prefix("hardloop");
    registry.register_collector(Box::new(Scrape {
        survey,
        clients,
        counts,
    }));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)?;
    Ok(text)
}

/// The values at the moment of one request.
#[derive(Debug)]
struct Scrape {
    /// `None` if the rig does not answer.
    survey: Option<Value>,
    clients: usize,
    counts: ControlCounts,
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut out = Metrics(encoder);
        out.single(
            "up",
            "Whether the rig answers.",
            self.survey.is_some().into(),
        )?;
        if let Some(survey) = &self.survey {
            out.run(survey)?;
            out.histograms(survey)?;
            out.buses(&survey["buses"])?;
            out.links(&survey["links"])?;
        }
        out.single(
            "console_clients",
            "Clients that are connected.",
            self.clients as f64,
        )?;
        let counts = &self.counts;
        for (name, help, count) in [
            ("clients_dropped", "Disconnections.", counts.clients_dropped),
            ("clients_refused", "Refusals.", counts.clients_refused),
            ("bad_requests", "Requests refused.", counts.bad_requests),
            ("samples_dropped", "Rows lost.", counts.samples_dropped),
        ] {
            out.single(&format!("console_{name}_total"), help, count as f64)?;
        }
        Ok(())
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

fn name(item: &Value) -> &str {
    let name = item["name"].as_str().or(item["id"].as_str());
    name.unwrap_or_default()
}

struct Metrics<'a>(DescriptorEncoder<'a>);

impl Metrics<'_> {
    /// A counter if its name ends in `_total`, and else a gauge.
    fn family<'l, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = ([(&'l str, &'l str); N], f64)>,
    ) -> fmt::Result {
        let (name, kind) = match name.strip_suffix("_total") {
            Some(stem) => (stem, MetricType::Counter),
            None => (name, MetricType::Gauge),
        };
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        samples.into_iter().try_for_each(|(labels, value)| {
            let mut sample = family.encode_family(&labels)?;
            match kind {
                MetricType::Counter => sample.encode_counter::<NoLabelSet, _, f64>(&value, None),
                _ => sample.encode_gauge(&value),
            }
        })
    }

    fn single(&mut self, name: &str, help: &str, value: f64) -> fmt::Result {
        self.family(name, help, [([], value)])
    }

    /// One sample for each item of a list, with the item's name as its `label`.
    fn per_item(
        &mut self,
        metric: &str,
        help: &str,
        label: &str,
        list: &Value,
        value: impl Fn(&Value) -> f64,
    ) -> fmt::Result {
        let samples = items(list).map(|item| ([(label, name(item))], value(item)));
        self.family(metric, help, samples)
    }

    fn run(&mut self, survey: &Value) -> fmt::Result {
        let labels = ["rig", "clock"].map(|key| (key, survey[key].as_str().unwrap_or_default()));
        self.family("info", "The rig and its clock.", [(labels, 1.0)])?;
        let states = STATES.map(|state| ([("state", state)], (survey["state"] == state).into()));
        self.family("state", "1 for what the loop is doing.", states)?;
        for (name, field, help) in RUN_METRICS {
            self.single(name, help, number(&survey[field]))?;
        }
        let count = |field| items(&survey[field]).count() as f64;
        self.single("forced_signals", "Forced signals.", count("forced"))?;
        let help = "Faults that an operator has injected.";
        self.single("injected_faults", help, count("injected"))?;
        let help = "1 if a check would fail, were the run to end.";
        self.per_item("check_failed", help, "check", &survey["checks"], |check| {
            (check["verdict"] == "failed").into()
        })?;
        let (help, blocks) = ("The time spent in each block.", &survey["blocks"]);
        self.per_item("block_seconds_total", help, "block", blocks, |block| {
            number(&block["total_ns"]) / 1e9
        })
    }

    fn histograms(&mut self, survey: &Value) -> fmt::Result {
        for (name, help) in HISTOGRAMS {
            let times = &survey[format!("{name}_ns")];
            let limits_ns = BUCKETS.map(|power| f64::from(1 << power));
            let mut total = 0;
            let buckets = Vec::from_iter(limits_ns.chain([f64::INFINITY]).map(|limit_ns| {
                let bins = items(&times["bins"]).filter(|bin| number(&bin[1]) <= limit_ns);
                let below = total;
                total = bins.filter_map(|bin| bin[2].as_u64()).sum::<u64>();
                (limit_ns / 1e9, total - below)
            }));
            let [sum, max] = ["sum", "max"].map(|field| number(&times[field]) / 1e9);
            (self.0.encode_descriptor(
                &format!("{name}_seconds"),
                help,
                None,
                MetricType::Histogram,
            )?)
            .encode_histogram::<NoLabelSet>(sum, total, &buckets, None)?;
            self.single(&format!("{name}_max_seconds"), "The longest.", max)?;
        }
        Ok(())
    }

    fn links(&mut self, links: &Value) -> fmt::Result {
        let is_up = |link: &Value| (link["is_up"] == true).into();
        let help = "0 while a link's safe values hold.";
        self.per_item("link_up", help, "link", links, is_up)?;
        for (metric, field, help) in LINK_METRICS {
            self.per_item(metric, help, "link", links, |link| number(&link[field]))?;
        }
        Ok(())
    }

    fn buses(&mut self, buses: &Value) -> fmt::Result {
        let load = |bus: &Value| number(&bus["load"]);
        self.per_item("bus_load_ratio", "The bus load.", "bus", buses, load)?;
        let messages = || {
            items(buses).flat_map(|bus| {
                items(&bus["messages"]).map(move |message| {
                    let id = message["id"].as_str().unwrap_or_default();
                    let labels = [("bus", name(bus)), ("id", id), ("message", name(message))];
                    (labels, message)
                })
            })
        };
        let frames = messages().map(|(labels, message)| (labels, number(&message["count"])));
        self.family("message_frames_total", "Frames, by message.", frames)?;
        let errors = messages().flat_map(|([bus, id, name], message)| {
            let errors = message["errors"].as_object().into_iter().flatten();
            errors
                .map(move |(kind, count)| ([bus, id, name, ("kind", kind.as_str())], number(count)))
        });
        self.family("message_errors_total", "Errors, by message.", errors)
    }
}
