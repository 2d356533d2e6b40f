//! The report as the terminal shows it.

use std::fmt::{self, Display, Formatter};

use crate::runtime::{
    Clock, Granted,
    report::{Distribution, Report, WorstStep},
};

const BAR_WIDTH: f64 = 40.0;
const LISTED_BLOCKS: usize = 5;
const LISTED_WORST_STEPS: usize = 3;
const LISTED_OUTPUTS: usize = 12;

/// Displays nanoseconds to three digits, in a unit that suits them.
#[derive(Clone, Copy, Debug)]
pub struct Nanos(pub u64);

impl Display for Nanos {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (scale, unit) = match self.0 {
            ..1_000 => return f.pad(&format!("{} ns", self.0)),
            1_000..999_500 => (1e3, "µs"),
            999_500..999_500_000 => (1e6, "ms"),
            _ => (1e9, "s"),
        };
        f.pad(&format!("{} {unit}", rounded(self.0 as f64 / scale, 3)))
    }
}

/// `value` to this many significant digits.
pub(super) fn rounded(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.parse::<f64>() {
        Ok(short) if short == 0.0 || (1e-4..1e7).contains(&short.abs()) => {
            (short + 0.0).to_string()
        }
        _ => scientific,
    }
}

impl Display for WorstStep {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let total = Nanos(self.wake_latency_ns + self.step_time_ns);
        write!(f, "step {} (t = {} s): {total}, ", self.step, self.t)?;
        write!(f, "of which {} in {}", Nanos(self.cause_ns), self.cause)?;
        let disturbances = self.disturbances.unwrap_or_default();
        if disturbances.preemptions > 0 {
            f.write_str(", preempted")?;
        }
        match disturbances.page_faults {
            0 => Ok(()),
            count => write!(f, ", {count} page fault(s)"),
        }
    }
}

impl Display for Granted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.loop_thread.cpu, self.loop_thread.isolated) {
            (Some(core), true) => write!(f, "on isolated core {core}")?,
            (Some(core), false) => write!(f, "on core {core} (not isolated)")?,
            (None, _) => f.write_str("not pinned")?,
        }
        match self.loop_thread.priority {
            Some(priority) => write!(f, ", SCHED_FIFO {priority}")?,
            None => f.write_str(", without SCHED_FIFO")?,
        }
        let locked = if self.memory_locked {
            "locked"
        } else {
            "not locked"
        };
        write!(f, ", memory {locked}")
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.wake_latency_ns.count > 0 {
            writeln!(f, "Wake-up latency (the bars are logarithmic)")?;
            write_histogram(f, &self.wake_latency_ns)?;
            writeln!(f)?;
        }
        self.write_times(f)?;
        self.write_outputs(f)?;
        self.write_innovations(f)?;
        self.write_totals(f)
    }
}

impl Report {
    /// The first line of the summary.
    pub(super) fn headline(&self) -> String {
        let simulated = self.steps as f64 * self.step_s;
        let pace = match self.clock {
            Clock::Realtime => format!("{} overrun(s)", self.timing.overruns),
            Clock::Free => format!(
                "{}× real time",
                rounded(simulated / self.wall_s.max(1e-9), 3)
            ),
        };
        let (simulated, wall) = (rounded(simulated, 9), rounded(self.wall_s, 4));
        format!(
            "{}: {} steps, {simulated} s simulated in {wall} s, {pace}",
            self.rig, self.steps
        )
    }

    pub(super) fn distributions(&self) -> impl Iterator<Item = (&'static str, &Distribution)> {
        let all = [
            ("wake-up latency", &self.wake_latency_ns),
            ("step time", &self.step_time_ns),
            ("frame to step", &self.frame_latency_ns),
        ];
        all.into_iter()
            .filter(|(_, distribution)| distribution.count > 0)
    }

    /// What else a reader must know: who ran where, and all that was lost.
    pub(super) fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if !self.frames.buses.is_empty() {
            let hardloop_can::Totals {
                sent,
                received,
                dropped,
                ..
            } = self.frames.totals;
            remarks.push(format!(
                "frames: {sent} sent, {received} received, {dropped} dropped"
            ));
            remarks.extend(self.frames.notes());
        }
        remarks.extend(self.lockstep.iter().map(ToString::to_string));
        remarks.extend(self.devices.iter().map(ToString::to_string));
        remarks.extend(self.io.iter().map(ToString::to_string));
        remarks.extend(self.links.iter().map(ToString::to_string));
        remarks.extend(self.fpga.iter().map(ToString::to_string));
        remarks.extend(self.validity_remarks());
        for block in &self.blocks {
            if let Some(count @ 1..) = block.counters.get("clipped_efforts") {
                let name = &block.name;
                remarks.push(format!(
                    "`{name}` clipped an effort to its joint's limit {count} time(s)"
                ));
            }
            if let Some(steps @ 1..) = block.counters.get("steps_out_of_range") {
                let name = &block.name;
                remarks.push(format!(
                    "`{name}` was outside the range of its data in {steps} step(s)"
                ));
            }
        }
        if let skipped @ 1.. = self.timing.skipped_periods {
            remarks.push(format!(
                "simulated time fell {skipped} period(s) behind the wall clock"
            ));
        }
        if let Some(recording) = &self.recording {
            let (path, dropped) = (&recording.path, recording.entries_dropped);
            remarks.push(format!(
                "recorded in {path}, with {dropped} entries dropped"
            ));
        }
        if let Some(control) = &self.control {
            let lost = [
                (control.bad_requests, "bad request(s)"),
                (control.clients_refused, "client(s) refused"),
                (control.clients_dropped, "client(s) dropped"),
                (control.samples_dropped, "sample(s) dropped"),
            ];
            let lost = lost.iter().filter(|(count, _)| *count > 0);
            remarks.extend(lost.map(|(count, what)| format!("control socket: {count} {what}")));
        }
        if self.clock == Clock::Realtime {
            remarks.push(format!("loop thread: {}", self.realtime));
        }
        let host = self.host.iter();
        remarks.extend(host.map(|host| format!("measured on: {}", host.summary())));
        remarks
    }

    fn write_times(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:16}", "")?;
        for heading in ["min", "median", "99%", "99.9%", "max"] {
            write!(f, "{heading:>10}")?;
        }
        for (name, distribution) in self.distributions() {
            write!(f, "\n{name:16}")?;
            for nanos in [
                distribution.min,
                distribution.p50,
                distribution.p99,
                distribution.p999,
                distribution.max,
            ] {
                write!(f, "{:>10}", Nanos(nanos))?;
            }
        }
        writeln!(f, "\n")
    }

    fn write_outputs(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let listed = &self.outputs[..self.outputs.len().min(LISTED_OUTPUTS)];
        let Some(width) = listed
            .iter()
            .map(|output| output.name.chars().count())
            .max()
        else {
            return Ok(());
        };
        writeln!(f, "{:width$}{:>12}{:>12}{:>12}", "", "min", "max", "RMS")?;
        for output in listed {
            let [min, max, rms] = [output.min, output.max, output.rms].map(|x| rounded(x, 4));
            let line = format!(
                "{:width$}{min:>12}{max:>12}{rms:>12}  {}",
                output.name, output.unit
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        writeln!(f)
    }

    /// The error of an estimate, and how its standard deviation compares with that.
    pub(super) fn accuracy(&self, estimate: &crate::runtime::report::Estimate) -> String {
        let error = estimate.rms_error;
        let mut text = format!("RMS error {} {}", rounded(error, 3), estimate.unit)
            .trim_end()
            .to_owned();
        let truth = self
            .outputs
            .iter()
            .find(|output| output.name == estimate.name);
        // A signal that has hardly moved gives a share that means nothing.
        if let Some(truth) = truth.filter(|truth| 100.0 * truth.deviation > error) {
            let share = rounded(100.0 * error / truth.deviation, 2);
            text += &format!(", {share}% of the true standard deviation");
        }
        if let Some((sigma, within)) = estimate.mean_sigma.zip(estimate.within_3_sigma) {
            text += &format!(
                "; mean σ {}, {:.1}% within 3σ",
                rounded(sigma, 3),
                100.0 * within
            );
        }
        text
    }

    fn write_totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        for estimate in &self.estimates {
            writeln!(f, "  {}_est: {}", estimate.name, self.accuracy(estimate))?;
        }
        for remark in self.remarks() {
            writeln!(f, "  {remark}")?;
        }
        let slowest = self.blocks.iter().take(LISTED_BLOCKS);
        let costs = slowest.map(|block| format!("{} {}", block.name, Nanos(block.mean_ns as u64)));
        writeln!(f, "  mean cost: {}", costs.collect::<Vec<_>>().join(", "))?;
        let listed = if self.timing.overruns > 0 {
            LISTED_WORST_STEPS
        } else {
            1
        };
        let mut worst = self.worst_steps.iter().take(listed);
        worst.try_for_each(|worst| writeln!(f, "  worst: {worst}"))
    }
}

/// Bins of 1, 2, 5, 10… µs, from the first that has samples to the last.
fn write_histogram(f: &mut Formatter<'_>, distribution: &Distribution) -> fmt::Result {
    let edges = (3..13).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    let mut samples = distribution.samples().peekable();
    let mut has_begun = false;
    for edge in edges {
        if samples.peek().is_none() {
            break;
        }
        let inside = std::iter::from_fn(|| samples.next_if(|&(nanos, _)| nanos < edge));
        let count: u64 = inside.map(|(_, count)| count).sum();
        has_begun |= count > 0;
        if has_begun {
            let share = (count as f64).ln_1p() / (distribution.count as f64).ln_1p();
            let bar = "█".repeat((share * BAR_WIDTH).ceil() as usize);
            let line = format!("  < {:>6} {count:>10} {bar}", Nanos(edge));
            writeln!(f, "{}", line.trim_end())?;
        }
    }
    Ok(())
}
