//! Keeping a correction within the limits of the states.

use super::Filter;

/// Moving one state back can push another over its limit, so it is repeated up to this often.
const PASSES: usize = 4;

impl Filter {
    /// Moves the error to the likeliest one that leaves each state within its limits. To clip only
    /// that state would keep the corrections of others that were to offset its own.
    pub(super) fn keep_within_limits(&mut self) {
        if !self.layout.has_equations {
            return;
        }
        let values = self.model.model_values();
        for _ in 0..PASSES {
            let mut is_within = true;
            for (index, state) in self.layout.states.iter().enumerate() {
                let Some(limits) = state.equation else {
                    continue;
                };
                let value = values[limits.index] + self.error[index];
                let excess = value - value.max(limits.min).min(limits.max);
                if excess.abs() > f64::EPSILON * limits.size {
                    is_within = false;
                    self.covariance.regress_on(index, -excess, &mut self.error);
                }
            }
            if is_within {
                break;
            }
        }
    }
}
