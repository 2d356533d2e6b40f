//! The report as an HTML page.

use super::{Nanos, text::rounded};
use crate::{
    report::html::{Chart, Page, SeriesStyle},
    runtime::report::{Distribution, Report},
};

/// The least width of the latency plot, as on OSADL's, and the most bins that it draws.
const LATENCY_BINS: std::ops::RangeInclusive<usize> = 400..=2000;

impl Report {
    /// The page that `--html` writes.
    pub fn to_html(&self) -> String {
        let mut page = Page::new(&format!("hardloop: {}", self.rig));
        page.paragraph(&self.headline());
        self.failures()
            .iter()
            .for_each(|failure| page.warning(failure));
        self.remarks()
            .iter()
            .for_each(|remark| page.paragraph(remark));
        for missing in &self.realtime.missing {
            page.warning(&format!("The host refused {missing}."));
        }
        self.add_estimates(&mut page);
        self.add_innovations(&mut page);
        self.add_latency(&mut page);
        self.add_timeline(&mut page);
        self.add_worst_steps(&mut page);
        self.add_costs(&mut page);
        page.to_string()
    }

    fn add_estimates(&self, page: &mut Page) {
        for estimate in &self.estimates {
            page.heading(&format!("Estimate of {}", estimate.name));
            page.paragraph(&format!(
                "{}. Each point is the worst row of its stretch.",
                self.accuracy(estimate)
            ));
            let samples = || estimate.samples.iter();
            for (label, truth_weight) in [("value", 0.0), ("error", 1.0)] {
                let label = format!("{label}, {}", estimate.unit);
                let line = |sigmas: f64| {
                    samples()
                        .map(move |s| (s.t, s.estimate - truth_weight * s.truth + sigmas * s.sigma))
                };
                let truth = samples().map(|s| (s.t, (1.0 - truth_weight) * s.truth));
                let mut chart = Chart::new("t, s", label.trim_end_matches(", "));
                if estimate.mean_sigma.is_some() {
                    chart = chart.with(
                        "3σ band",
                        SeriesStyle::Area,
                        line(3.0).chain(line(-3.0).rev()),
                    );
                }
                let chart = chart.with("truth", SeriesStyle::Line, truth);
                page.chart(&chart.with("estimate", SeriesStyle::Line, line(0.0)));
            }
        }
    }

    fn add_latency(&self, page: &mut Page) {
        page.heading("Latency");
        let drawn = [
            ("wake-up latency", &self.wake_latency_ns),
            ("step time", &self.step_time_ns),
        ];
        let drawn = drawn
            .into_iter()
            .filter(|(_, distribution)| distribution.count > 0);
        let longest = self.wake_latency_ns.max.max(self.step_time_ns.max) / 1000;
        let bins = longest.saturating_add(2).min(*LATENCY_BINS.end() as u64) as usize;
        let bins = bins.max(*LATENCY_BINS.start());
        let mut chart = Chart::new("µs, in bins of 1 µs", "samples").log_y();
        let mut notes = Vec::new();
        for (name, distribution) in drawn {
            let (counts, beyond) = microsecond_bins(distribution, bins);
            chart = chart.with(name, SeriesStyle::Steps, (0..).map(f64::from).zip(counts));
            if beyond > 0 {
                notes.push(format!("{beyond} sample(s) of {name} lie beyond the plot."));
            }
        }
        page.chart(&chart);
        notes.iter().for_each(|note| page.warning(note));
        let rows = self.distributions().map(|(name, distribution)| {
            let times = [
                distribution.min,
                distribution.mean as u64,
                distribution.p50,
                distribution.p99,
                distribution.p999,
                distribution.max,
            ];
            let [min, mean, p50, p99, p999, max] = times.map(|nanos| Nanos(nanos).to_string());
            [
                name.to_owned(),
                distribution.count.to_string(),
                min,
                mean,
                p50,
                p99,
                p999,
                max,
            ]
        });
        page.table(
            [
                "", "samples", "min", "mean", "median", "99%", "99.9%", "max",
            ],
            rows,
        );
    }

    fn add_timeline(&self, page: &mut Page) {
        let timeline = &self.timeline;
        page.heading("Over time");
        let stretch = Nanos((timeline.bin_s * 1e9) as u64);
        page.paragraph(&format!("The longest in each {stretch}."));
        let series = [
            ("wake-up latency", &timeline.max_wake_latency_ns),
            ("step time", &timeline.max_step_time_ns),
        ];
        let mut chart = Chart::new("wall-clock time, s", "µs").log_y();
        for (name, peaks) in series {
            let times = (0..).map(|bin| f64::from(bin) * timeline.bin_s);
            let points = times.zip(peaks).filter(|(_, peak)| **peak > 0);
            let points: Vec<_> = points
                .map(|(time, &peak)| (time, peak as f64 / 1e3))
                .collect();
            if !points.is_empty() {
                chart = chart.with(name, SeriesStyle::Steps, points);
            }
        }
        page.chart(&chart);
    }

    fn add_worst_steps(&self, page: &mut Page) {
        page.heading("The worst steps");
        let rows = self.worst_steps.iter().map(|worst| {
            let counts = worst
                .disturbances
                .map(|it| [it.page_faults, it.preemptions]);
            let [faults, preemptions] =
                [0, 1].map(|i| counts.map_or("–".to_owned(), |n| n[i].to_string()));
            [
                format!(
                    "{}{}",
                    worst.step,
                    if worst.overrun { " (overrun)" } else { "" }
                ),
                format!("{} s", rounded(worst.t, 9)),
                Nanos(worst.wake_latency_ns).to_string(),
                Nanos(worst.step_time_ns).to_string(),
                format!("{}: {}", worst.cause, Nanos(worst.cause_ns)),
                faults,
                preemptions,
            ]
        });
        page.table(
            [
                "step",
                "t",
                "wake-up",
                "step time",
                "longest part",
                "page faults",
                "preemptions",
            ],
            rows,
        );
    }

    fn add_costs(&self, page: &mut Page) {
        page.heading("The cost of each block");
        let rows = self.blocks.iter().map(|block| {
            let counters = block
                .counters
                .iter()
                .map(|(name, count)| format!("{name} {count}"));
            [
                block.name.clone(),
                block.thread.as_deref().unwrap_or("loop").to_owned(),
                Nanos(block.mean_ns as u64).to_string(),
                Nanos(block.max_ns).to_string(),
                format!("{}%", rounded(block.mean_ns / self.step_s / 1e7, 2)),
                counters.collect::<Vec<_>>().join(", "),
            ]
        });
        page.table(
            [
                "block",
                "thread",
                "mean",
                "max",
                "of the period",
                "counters",
            ],
            rows,
        );
    }
}

/// The count in each bin, and the count beyond the last.
fn microsecond_bins(distribution: &Distribution, bins: usize) -> (Vec<f64>, u64) {
    let (mut counts, mut beyond) = (vec![0.0; bins], 0);
    for (nanos, count) in distribution.samples() {
        match usize::try_from(nanos / 1000)
            .ok()
            .and_then(|bin| counts.get_mut(bin))
        {
            Some(bin) => *bin += count as f64,
            None => beyond += count,
        }
    }
    (counts, beyond)
}
