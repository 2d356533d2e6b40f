//! The keys of `[observer.NAME]` that choose the filter and its timing.

use hardloop_core::{
    input::{Fields, Node, Result, Scope},
    part::Context,
    signal::Span,
};

/// How the filter carries its uncertainty through a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterMethod {
    /// As if accelerations did not depend on the state.
    Plain,
    /// With the Jacobian of the accelerations.
    Exact,
    /// The same, and a force on each coordinate carries the process noise.
    Force,
    /// The same as `Exact`, and the process noise follows the innovations.
    Adaptive,
    /// With the Jacobian of the integrator's whole step.
    Discrete,
    /// By stepping the model from sigma points.
    Unscented,
}

const FILTERS: &[(&str, FilterMethod)] = &[
    ("error-ekf", FilterMethod::Plain),
    ("error-ekf-exact", FilterMethod::Exact),
    ("error-ekf-force", FilterMethod::Force),
    ("error-ekf-adaptive", FilterMethod::Adaptive),
    ("discrete-ekf", FilterMethod::Discrete),
    ("unscented", FilterMethod::Unscented),
];

const WINDOW_MS: u32 = 500;
const IDLE_AFTER_MS: u32 = 2000;

/// Times are in steps.
#[derive(Clone, Debug)]
pub struct Settings {
    pub method: FilterMethod,
    pub linearise_every: usize,
    /// How far back the adaptive filter looks.
    pub window: u64,
    pub idle_after: u64,
    pub period: Span,
}

/// Whether a section's filter needs every state to answer to a small change of the others, which
/// one that friction holds does not.
pub fn needs_smooth_model(section: &Node, scope: &Scope) -> bool {
    let method = section
        .get("filter")
        .map(|node| node.choice(scope, "filter", FILTERS));
    matches!(
        method,
        Some(Ok(FilterMethod::Force
            | FilterMethod::Discrete
            | FilterMethod::Unscented))
    )
}

impl Settings {
    pub fn read(fields: Fields<'_>, context: &Context<'_>) -> Result<Self> {
        let (scope, period) = (context.scope, context.period);
        let method = fields.optional("filter", |node| node.choice(scope, "filter", FILTERS))?;
        let steps = |key, default_ms| {
            let span = fields.optional(key, |node| node.span(scope));
            span.map(|span| {
                span.unwrap_or(Span::from_millis(default_ms))
                    .steps_to_cover(period)
                    .max(1)
            })
        };
        Ok(Self {
            method: method.unwrap_or(FilterMethod::Exact),
            linearise_every: steps("linearise_every", 0)?.min(1 << 16) as usize,
            window: steps("window", WINDOW_MS)?,
            idle_after: steps("idle_after", IDLE_AFTER_MS)?,
            period,
        })
    }

    pub fn filter_name(&self) -> &'static str {
        let found = FILTERS.iter().find(|(_, method)| *method == self.method);
        found.map_or("", |(name, _)| name)
    }

    /// The fewest steps that last this many milliseconds.
    pub fn steps(&self, milliseconds: u32) -> u64 {
        Span::from_millis(milliseconds).steps_to_cover(self.period)
    }
}
