//! The figures of a finished run. They serialise as the JSON report.

mod distribution;

use std::{collections::BTreeMap, time::SystemTime};

pub use distribution::Distribution;
use serde::Serialize;

use crate::runtime::{
    Clock, FaultReport, Granted,
    coverage::CoverageGaps,
    engine::{Engine, Mode},
    statistics::CycleTiming,
};
pub use crate::runtime::{
    estimates::{Estimate, EstimateSample},
    pacer::Overruns,
    status::Ending,
    summary::ColumnSummary,
};
use crate::{
    host::HostReport,
    io::{CustomIoReport, DeviceReport, LinkReport, ProgramReport},
};
use hardloop_can as can;
use hardloop_core::sys::thread::Disturbances;

/// What a late wake-up is called where a block's name would stand.
const LATE_WAKE_UP: &str = "(late wake-up)";

/// The figures of a run. It displays as the summary that `hardloop run` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format: u32,
    /// The rig.
    pub rig: String,
    /// The clock that paced it.
    pub clock: Clock,
    /// Its base step, in seconds.
    pub step_s: f64,
    /// Why it ended.
    pub ending: Ending,
    /// The steps computed.
    pub steps: u64,
    /// When it began, in seconds since 1970.
    pub started_unix_s: f64,
    /// How long it took, in seconds.
    pub wall_s: f64,
    /// The deadlines that it missed.
    #[serde(flatten)]
    pub timing: Overruns,
    /// Its frames, in all and by bus.
    pub frames: can::Statistics,
    /// What each open device did.
    pub(crate) devices: Vec<DeviceReport>,
    /// What each program in lockstep did.
    pub(crate) lockstep: Vec<ProgramReport>,
    /// What each link did.
    pub(crate) links: Vec<LinkReport>,
    /// What each [`Io`](crate::io::Io) of your own did.
    pub io: Vec<CustomIoReport>,
    /// The statistics of `solver = "fpga"`, if a mechanism has it.
    pub fpga: Option<hardloop_numerics::fpga::FpgaReport>,
    /// What was wrong on the buses at the end.
    #[serde(flatten)]
    pub(crate) bus_faults: can::BusFaults,
    /// Those of the dropped frames that were lost before a test's ready condition held.
    pub(crate) dropped_before_ready: u64,
    /// The scenario's forces and faults that found no room, and so did not happen.
    pub(crate) refused_effects: u64,
    /// All that the loop thread did in each step.
    pub step_time_ns: Distribution,
    /// From when each step was due to when it began. A step that catches up has none.
    pub wake_latency_ns: Distribution,
    /// From each frame's arrival to the start of the step that used it.
    pub frame_latency_ns: Distribution,
    /// The loop thread's page faults and preemptions after start-up. Only real time measures it.
    pub(crate) loop_thread: Option<Disturbances>,
    /// Where the time went, the slowest first. Names in brackets are the runtime's own work.
    pub blocks: Vec<BlockCost>,
    /// The steps that ended latest, the worst first.
    pub worst_steps: Vec<WorstStep>,
    /// The peaks over time.
    pub timeline: Timeline,
    /// How many faults there were.
    pub fault_count: u64,
    /// The faults.
    pub faults: Vec<FaultReport>,
    /// The real-time settings that the host granted.
    pub realtime: Granted,
    /// How well the host was set up for the loop's core. Only real time judges it.
    pub(crate) host: Option<HostReport>,
    /// The first 64 output columns.
    pub outputs: Vec<ColumnSummary>,
    /// How well each column `NAME_est` followed `NAME`.
    pub estimates: Vec<Estimate>,
    /// How many rows were offered to the recorder.
    pub rows: u64,
    /// The outcome of the CSV file, if there is one.
    pub(crate) csv: Option<CsvOutcome>,
    /// The outcome of the recording, if there is one.
    pub(crate) recording: Option<RecordingOutcome>,
    /// Every signal at the end, by slot.
    #[serde(skip)]
    pub last_values: Vec<f64>,
    /// The parts of the test that did not take place.
    #[serde(skip)]
    pub(crate) coverage_gaps: CoverageGaps,
    /// What happened on the control socket, if there is one.
    pub(crate) control: Option<ControlCounts>,
    /// The same for the console.
    pub(crate) console: Option<ControlCounts>,
}

/// The outcome of writing a CSV file.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CsvOutcome {
    pub(crate) rows_written: u64,
    pub(crate) rows_dropped: u64,
    /// Why the file could not be written, if it could not.
    pub(crate) error: Option<String>,
}

/// The outcome of a recording.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RecordingOutcome {
    /// Its last file.
    pub(crate) path: String,
    /// How many files it has had.
    pub(crate) segments: u64,
    /// The rows, frames and other entries that were dropped because its queue was full.
    pub(crate) entries_dropped: u64,
    /// Why it could not be written, if it could not.
    pub(crate) error: Option<String>,
}

/// What happened on a control socket.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct ControlCounts {
    /// Clients served.
    pub(crate) clients: u64,
    /// Clients refused because there were too many.
    pub(crate) clients_refused: u64,
    /// Clients disconnected because they stopped reading or sent an endless line.
    pub(crate) clients_dropped: u64,
    /// Requests understood.
    pub(crate) commands: u64,
    /// Lines that were no request.
    pub(crate) bad_requests: u64,
    /// Rows of subscriptions that a client was too slow for.
    pub(crate) samples_dropped: u64,
}

impl std::ops::AddAssign for ControlCounts {
    fn add_assign(&mut self, other: Self) {
        self.clients += other.clients;
        self.clients_refused += other.clients_refused;
        self.clients_dropped += other.clients_dropped;
        self.commands += other.commands;
        self.bad_requests += other.bad_requests;
        self.samples_dropped += other.samples_dropped;
    }
}

/// The cost of one block.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlockCost {
    /// The block.
    pub name: String,
    /// Its worker thread, if it has one.
    pub thread: Option<String>,
    /// Its time, averaged over all steps, including those in which it does not run.
    pub mean_ns: f64,
    /// Its longest time.
    pub max_ns: u64,
    /// Its own figures, such as the most iterations that a step took.
    pub counters: BTreeMap<&'static str, u64>,
    /// For an observer, its consistency statistics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consistency: Option<hardloop_core::signal::Consistency>,
}

/// A step that ended late, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorstStep {
    /// The step, counted from 1.
    pub step: u64,
    /// The simulated time after it.
    pub t: f64,
    /// When it began, in seconds since the run did.
    pub wall_s: f64,
    /// How late it began.
    pub wake_latency_ns: u64,
    /// How long it took.
    pub step_time_ns: u64,
    /// What took longest: a block, or `(late wake-up)`.
    pub cause: String,
    /// How long that took.
    pub cause_ns: u64,
    /// Whether it missed its deadline.
    pub overrun: bool,
    /// The page faults and preemptions since the step before. Only real time measures it.
    #[serde(flatten)]
    pub disturbances: Option<Disturbances>,
}

/// The longest times in each of up to 512 equal stretches of the run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The length of a stretch, in seconds.
    pub bin_s: f64,
    /// The longest wake-up latency in each.
    pub max_wake_latency_ns: Vec<u64>,
    /// The longest step in each.
    pub max_step_time_ns: Vec<u64>,
}

impl Report {
    pub(super) fn new(
        engine: &mut Engine,
        ending: Ending,
        realtime: Granted,
        host: Option<HostReport>,
        mut faults: Vec<FaultReport>,
    ) -> Self {
        // A block can say more about a fault only while it is still in the state that failed.
        if let (Some(fault_record), Some(last)) = (engine.last_fault_record, faults.last_mut())
            && (engine.mode == Mode::Safe || ending == Ending::Fault)
        {
            *last = engine.machine.explain(fault_record);
        }
        let blocks = block_costs(engine);
        let io = engine.machine.io.close(ending == Ending::LinkBroken);
        let coverage_gaps = engine.machine.coverage_gaps();
        let (catalogue, statistics) = (engine.machine.catalogue(), &engine.statistics);
        let worst = statistics
            .worst
            .iter()
            .filter(|timing| timing.response() > 0);
        let bins = &statistics.timeline.bins[..statistics.timeline.used];
        let estimates = engine.estimates.finish(catalogue);
        let wall_s = engine.wall_ns as f64 / 1e9;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            format: 1,
            rig: engine.settings.name.clone(),
            clock: engine.settings.clock,
            step_s: engine.settings.step.seconds(),
            ending,
            steps: engine.steps,
            started_unix_s: now.as_secs_f64() - wall_s,
            wall_s,
            timing: engine.overruns,
            frames: io.frames,
            devices: io.devices,
            lockstep: io.lockstep,
            links: io.links,
            io: io.custom,
            fpga: engine.machine.fpga.report(),
            bus_faults: io.bus_faults,
            dropped_before_ready: engine.dropped_before_ready,
            refused_effects: engine.machine.scenario.refused,
            step_time_ns: Distribution::new(&statistics.work),
            wake_latency_ns: Distribution::new(&statistics.wake),
            frame_latency_ns: Distribution::new(&statistics.frame),
            loop_thread: engine.disturbances,
            blocks,
            worst_steps: worst
                .map(|timing| WorstStep::new(timing, &catalogue.accounts))
                .collect(),
            timeline: Timeline {
                bin_s: (1_u64 << statistics.timeline.shift) as f64 / 1e9,
                max_wake_latency_ns: bins.iter().map(|bin| bin[0]).collect(),
                max_step_time_ns: bins.iter().map(|bin| bin[1]).collect(),
            },
            fault_count: engine.faults,
            faults,
            realtime,
            host,
            outputs: engine.summary.finish(catalogue, &estimates),
            estimates,
            rows: engine.rows,
            csv: None,
            recording: None,
            last_values: engine.machine.values().to_vec(),
            coverage_gaps,
            control: None,
            console: None,
        }
    }

    /// Each fault at run time, in words. A run with any exits with status 3.
    pub fn failures(&self) -> Vec<String> {
        let mut failures: Vec<String> = self.faults.iter().map(ToString::to_string).collect();
        failures.extend(self.lockstep.iter().filter_map(|it| it.failure.clone()));
        let Overruns {
            overruns,
            most_consecutive_overruns: in_a_row,
            ..
        } = self.timing;
        failures.extend(match self.ending {
            Ending::Frozen => Some(format!(
                "stopped after step {}: the loop was frozen for longer than `policy.frozen_after`",
                self.steps
            )),
            Ending::CpuLimit => Some("the process has reached its limit on CPU time".to_owned()),
            _ => None,
        });
        let excess = match self.ending {
            Ending::TooManyOverruns => Some(format!("{overruns} overrun(s)")),
            Ending::TooManyConsecutiveOverruns => Some(format!("{in_a_row} overrun(s) in a row")),
            _ => None,
        };
        failures.extend(excess.map(|excess| {
            let cause = self
                .worst_steps
                .first()
                .map(|worst| format!("; the worst was {worst}"));
            let (step, cause) = (self.steps, cause.unwrap_or_default());
            format!("stopped after step {step}: the policy does not allow {excess}{cause}")
        }));
        for CustomIoReport { name, error, .. } in &self.io {
            failures.extend(error.iter().map(|cause| format!("`{name}` {cause}")));
        }
        for LinkReport { name, error, .. } in &self.links {
            failures.extend(error.iter().map(|cause| format!("link `{name}`: {cause}")));
        }
        if let Some(CsvOutcome {
            error: Some(cause),
            rows_dropped,
            ..
        }) = &self.csv
        {
            failures.push(format!("the CSV file lacks {rows_dropped} row(s): {cause}"));
        }
        let cause = self
            .recording
            .as_ref()
            .and_then(|recording| recording.error.as_ref());
        failures.extend(cause.map(|cause| format!("the recording ends early: {cause}")));
        if self.bus_faults.failed_logs > 0 {
            failures.push("a bus's log could not be written".to_owned());
        } else if (self.frames.buses.iter()).any(|bus| bus.events.contains_key("not_logged")) {
            failures.push("a bus's log fell behind, and lacks frames".to_owned());
        }
        let dead = self.devices.iter().filter(|device| device.panicked);
        failures.extend(dead.map(|it| format!("the thread of the device `{}` panicked", it.name)));
        if let count @ 1.. = self.refused_effects {
            failures.push(format!("{count} of the scenario's forces and faults did not happen: there were too many at once"));
        }
        failures
    }
}

impl WorstStep {
    fn new(timing: &CycleTiming, accounts: &[String]) -> Self {
        let wake = timing.wake.unwrap_or(0);
        let (cause, cause_ns) = if wake > timing.work {
            (LATE_WAKE_UP, wake)
        } else {
            (accounts[timing.longest.0].as_str(), timing.longest.1)
        };
        Self {
            step: timing.step,
            t: timing.t,
            wall_s: timing.began as f64 / 1e9,
            wake_latency_ns: wake,
            step_time_ns: timing.work,
            cause: cause.to_owned(),
            cause_ns,
            overrun: timing.is_overrun,
            disturbances: timing.disturbances,
        }
    }
}

fn block_costs(engine: &mut Engine) -> Vec<BlockCost> {
    let program = &mut engine.machine.program;
    let catalogue = std::sync::Arc::clone(&program.catalogue);
    let accounts = program.accounts().into_iter().zip(&catalogue.accounts);
    let mut costs: Vec<BlockCost> = accounts
        .map(|(account, name)| BlockCost {
            name: name.clone(),
            thread: None,
            mean_ns: account.total_ns as f64 / engine.steps.max(1) as f64,
            max_ns: account.max_ns,
            counters: BTreeMap::new(),
            consistency: None,
        })
        .collect();
    program.for_each_block(|id, account, block| {
        costs[account]
            .thread
            .clone_from(&catalogue.blocks[id].thread);
        costs[account].counters.extend(block.counters());
        costs[account].consistency = block.consistency();
    });
    costs.retain(|cost| cost.max_ns > 0 || !cost.name.starts_with('('));
    costs.sort_by(|a, b| b.mean_ns.total_cmp(&a.mean_ns));
    costs
}
