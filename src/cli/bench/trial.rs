//! Measures one rig with one solver and ordering.
//!
//! The machine is stepped on this thread, where its buses stay inside the process.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::{
    rig::{Recipe, Rig},
    runtime::{FaultReport, Machine, report::Distribution},
};
use hardloop_core::{
    signal::Snapshot,
    sys::{
        clock,
        profile::{Phase, Sampler},
    },
};
use hardloop_numerics::{
    fpga::{FpgaBackend, FpgaReport},
    linalg::{Analyse, CapturedMatrix, Method, Offload, Ordering, SolverKind},
};

pub(super) const FPGA: &str = "fpga";
/// However slow a step is, this many are timed.
const MIN_STEPS: u64 = 3;
const SOLVER_BATCHES: u64 = 20;

/// A solver and an ordering, and how the rig did with them.
#[derive(Serialize)]
pub(super) struct Trial {
    pub solver: &'static str,
    pub ordering: &'static str,
    pub measured: Option<Measurement>,
    /// Why nothing was measured.
    pub failure: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Measurement {
    pub steps: u64,
    pub step_time_ns: Distribution,
    /// Each phase's share of the time.
    pub shares: BTreeMap<&'static str, f64>,
    /// The first linear system of a step, if there is one.
    pub system: Option<LinearSystem>,
    /// The FPGA solver's counters, if the rig uses it.
    pub fpga: Option<FpgaReport>,
}

#[derive(Serialize)]
pub(super) struct LinearSystem {
    pub unknowns: usize,
    pub solver: &'static str,
    pub ordering: &'static str,
    pub kernels: &'static str,
    pub factor_entries: usize,
    pub real_time: bool,
    /// One factorisation and one solve on their own: the mean of the fastest batch.
    pub factor_and_solve_ns: Option<f64>,
    /// The largest error of that solve, whose exact solution is all ones.
    pub solution_error: Option<f64>,
}

/// The names of the rig's plants that take a solver.
pub(super) fn mechanisms(rig: &Rig) -> Vec<String> {
    let top_level_plants = (rig.machine.catalogue().blocks.iter())
        .filter(|block| block.kind == "plant" && !block.name.contains('.'));
    let solving =
        top_level_plants.filter(|block| block.facts.iter().any(|fact| fact.starts_with("solver ")));
    solving.map(|block| block.name.clone()).collect()
}

impl Trial {
    pub fn run(
        recipe: &Recipe,
        mechanisms: &[String],
        solver: &'static str,
        ordering: Ordering,
        time: Duration,
    ) -> Self {
        let ordering = ordering.name();
        // Otherwise the software fallback could be reported as the FPGA's time.
        let recipe = match solver {
            FPGA => recipe.clone().set("fpga.required", true),
            _ => recipe.clone(),
        };
        let recipe = mechanisms.iter().fold(recipe, |recipe, plant| {
            recipe
                .set(&format!("plant.{plant}.solver"), solver)
                .set(&format!("plant.{plant}.ordering"), ordering)
        });
        let outcome = (recipe.load().map_err(|error| error.message().to_owned()))
            .and_then(|rig| measure(rig, time).map_err(|fault| fault.to_string()));
        let (measured, failure) = match outcome {
            Ok((measured, _)) => (Some(measured), None),
            Err(failure) => (None, Some(failure)),
        };
        Self {
            solver,
            ordering,
            measured,
            failure,
        }
    }
}

/// Spends two fifths of `time` timing steps, as much sampling their phases, and the rest on the
/// linear system alone.
pub(super) fn measure(
    rig: Rig,
    time: Duration,
) -> Result<(Measurement, Option<CapturedMatrix>), FaultReport> {
    let fifth_ns = u64::try_from(time.as_nanos() / 5).unwrap_or(u64::MAX / 5);
    let mut looping = LoopingRig::new(rig);
    let (first_step, captured) = CapturedMatrix::capture(|| looping.machine.step());
    first_step?;

    let mut times = Histogram::<u64>::new(3).expect("three digits are a valid precision");
    looping.run(2 * fifth_ns, |nanos| _ = times.record(nanos))?;
    let sampler = Sampler::start().ok();
    looping.run(2 * fifth_ns, |_| {})?;
    let shares = sampler.and_then(Sampler::shares).into_iter().flatten();

    let measured = Measurement {
        steps: times.len(),
        step_time_ns: Distribution::of(&times),
        shares: Phase::ALL
            .map(Phase::name)
            .into_iter()
            .zip(shares)
            .collect(),
        system: captured
            .as_ref()
            .map(|captured| LinearSystem::new(captured, &looping.machine.fpga, fifth_ns)),
        fpga: looping.machine.fpga.report(),
    };
    Ok((measured, captured))
}

/// A rig that starts over when it reaches its duration.
struct LoopingRig {
    machine: Machine,
    start: Snapshot,
    steps: u64,
}

impl LoopingRig {
    fn new(
        Rig {
            mut machine,
            settings,
            ..
        }: Rig,
    ) -> Self {
        let steps = settings
            .duration
            .map_or(u64::MAX, |span| span.steps_to_cover(settings.step));
        Self {
            start: Snapshot::of(|state| machine.visit_state(state)),
            machine,
            steps: steps.max(1),
        }
    }

    /// Steps from t = 0 for about `nanos`, and gives `record` the time of each step.
    fn run(&mut self, nanos: u64, mut record: impl FnMut(u64)) -> Result<(), FaultReport> {
        let end = clock::now().saturating_add(nanos);
        let (mut taken, mut began) = (0, 0);
        while taken < MIN_STEPS || began < end {
            if taken % self.steps == 0 {
                self.start.restore(|state| self.machine.visit_state(state));
                began = clock::now();
            }
            self.machine.step()?;
            let now = clock::now();
            record(now - began);
            (taken, began) = (taken + 1, now);
        }
        Ok(())
    }
}

impl LinearSystem {
    fn new(captured: &CapturedMatrix, fpga: &Arc<FpgaBackend>, nanos: u64) -> Self {
        let (factor_and_solve_ns, solution_error) = time_solver(captured, fpga, nanos).unzip();
        let info = captured.info;
        Self {
            unknowns: captured.matrix.dimension(),
            solver: info.solver,
            ordering: info.ordering,
            kernels: info.kernels,
            factor_entries: info.factor_entries,
            real_time: info.real_time,
            factor_and_solve_ns,
            solution_error,
        }
    }
}

fn time_solver(
    CapturedMatrix { matrix, info }: &CapturedMatrix,
    fpga: &Arc<FpgaBackend>,
    nanos: u64,
) -> Option<(f64, f64)> {
    let ordering = Ordering::from_name(info.ordering)?;
    let method: Arc<dyn Analyse> = match info.solver {
        FPGA => Arc::clone(fpga).with_fallback(Method::new(SolverKind::Auto, ordering)),
        name => Arc::new(Method::new(SolverKind::from_name(name)?, ordering)),
    };
    let mut solver = method.analyse(matrix).ok()?;
    let mut x = vec![1.0; matrix.dimension()];
    let mut rhs = x.clone();
    matrix.multiply(&x, &mut rhs);
    let (mut best_ns, mut repeats) = (f64::INFINITY, 1);
    let end = clock::now().saturating_add(nanos);
    loop {
        let began = clock::now();
        for _ in 0..repeats {
            x.copy_from_slice(&rhs);
            solver
                .factor(matrix)
                .and_then(|()| solver.solve(&mut x))
                .ok()?;
        }
        let now = clock::now();
        best_ns = best_ns.min((now - began).max(1) as f64 / repeats as f64);
        if now >= end {
            return Some((
                best_ns,
                x.iter().map(|x| (x - 1.0).abs()).fold(0.0, f64::max),
            ));
        }
        repeats = 1 + ((nanos / SOLVER_BATCHES) as f64 / best_ns) as u64;
    }
}
