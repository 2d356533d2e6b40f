//! What the solves and the sub-steps remember about the force laws.

use super::{gmres::Gmres, step_control::Scheme};

/// One law's term through a trial.
#[derive(Clone, Copy, Default)]
pub(super) struct TermHistory {
    /// The signal at the start of the sub-step, and halfway.
    pub start: f64,
    pub middle: f64,
    /// The same with the motions halfway along the chord, if the signal changes enough to ask.
    pub chord: Option<f64>,
    /// The estimated error in the signal's mean.
    pub error: f64,
    /// The weighted mean of the signal in RK4's stages.
    pub stage_mean: f64,
    /// The signal at Newton's last iterate, and what the exact slopes predict for the next.
    pub iterate: f64,
    pub predicted: f64,
    /// The value with which the last iteration balanced the forces.
    pub applied: f64,
    /// That iteration's change in acceleration along the line of action.
    pub travel: f64,
    /// The signal on the two sides of the last overshoot, and the travel and the iterations since.
    pub sides: [f64; 2],
    pub distance: f64,
    pub since_overshoot: u32,
    /// Whether the iterations have closed in on a jump in the law.
    pub is_on_jump: bool,
}

/// Nothing here is state: each step starts it anew.
pub(super) struct LawControl {
    pub terms: Vec<TermHistory>,
    pub gmres: Gmres,
    /// Whether the last iteration's linear system was solved.
    pub is_solved: bool,
    /// An element whose law the last iteration left unconverged.
    pub unconverged: Option<usize>,
    /// The term that limited the last trial, and the range of each one's rate in this step.
    pub limiting_term: Option<usize>,
    pub rate_ranges: Vec<[f64; 2]>,
    /// The implicit rule that the laws need for the rest of the step.
    pub fallback: Option<Scheme>,
    pub damped_steps: u64,
    /// The positions and the velocities at the end of a trial.
    pub end: [Vec<f64>; 2],
}

impl LawControl {
    pub fn new(terms: usize, [positions, velocities]: [usize; 2]) -> Self {
        let used = usize::from(terms > 0);
        Self {
            terms: vec![TermHistory::default(); terms],
            gmres: Gmres::new(used * velocities),
            is_solved: true,
            unconverged: None,
            limiting_term: None,
            rate_ranges: vec![[0.0; 2]; terms],
            fallback: None,
            damped_steps: 0,
            end: [positions, velocities].map(|length| vec![0.0; used * length]),
        }
    }
}
