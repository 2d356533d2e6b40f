//! Why equations could not be integrated.

use hardloop_core::signal::{Fault, Port};

/// States and expressions are named by their index among the outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// A state's rate, with an expression that is not finite either.
    NonFiniteRate(usize, Option<usize>),
    /// A state that has grown to this value.
    Overflow(usize, f64),
    /// A mechanism's law, in the same way.
    NonFiniteLaw(usize, Option<usize>),
    /// The sub-steps ran out at this value of a state, this long into the step.
    TooFast {
        state: usize,
        value: f64,
        elapsed: f64,
    },
    /// An explicit rule makes a mode grow that is mostly this state, unless the step is this short.
    Unstable {
        state: usize,
        max_step: f64,
    },
    NoEquilibrium(usize),
}

impl Failure {
    pub fn fault(self) -> Fault {
        match self {
            Self::NonFiniteRate(..) | Self::Overflow(..) | Self::NonFiniteLaw(..) => {
                Fault::NonFinite
            }
            Self::TooFast { .. } | Self::Unstable { .. } => Fault::Other("the step is too long"),
            Self::NoEquilibrium(_) => Fault::NotConverged,
        }
    }

    pub(super) fn explain(self, outputs: &[Port], integrator: &str) -> String {
        let name = |index: usize| &outputs[index].name;
        let not_finite = |what: String, cause: Option<usize>| {
            let cause = cause.map(|it| format!(", and neither is the expression `{}`", name(it)));
            format!(
                "{what} is not finite{}. Look for a division by zero, or a root or a logarithm of \
                 a state that needs a `min`",
                cause.unwrap_or_default()
            )
        };
        match self {
            Self::NonFiniteRate(state, cause) => {
                not_finite(format!("the rate of `{}`", name(state)), cause)
            }
            Self::Overflow(state, value) => format!(
                "the state `{}` grows without bound, and has reached {value:.3e}",
                name(state)
            ),
            Self::NonFiniteLaw(_, cause) => not_finite("a force's formula".to_owned(), cause),
            Self::TooFast {
                state,
                value,
                elapsed,
            } => format!(
                "the state `{}` changes too fast to follow, and has reached {value:.3e}. Unless it \
                 grows without bound, try a step of {}",
                name(state),
                round_step(elapsed / 2.0)
            ),
            Self::Unstable { state, max_step } => format!(
                "`{integrator}` is unstable on the state `{}`. Leave `integrator` out, or try a \
                 step of {}",
                name(state),
                round_step(max_step)
            ),
            Self::NoEquilibrium(state) => format!(
                "no equilibrium was found for the state `{}` with the inputs at t = 0. Give it \
                 `start = \"initial\"`, or an `initial` nearer to its equilibrium",
                name(state)
            ),
        }
    }
}

/// The longest time of 1, 2 or 5 times a power of ten that is at most `seconds`.
fn round_step(seconds: f64) -> String {
    let (unit, size) = [("s", 1.0), ("ms", 1e-3), ("us", 1e-6)]
        .into_iter()
        .find(|unit| seconds >= unit.1)
        .unwrap_or(("ns", 1e-9));
    let counts = [500, 200, 100, 50, 20, 10, 5, 2].into_iter();
    let count = counts
        .clone()
        .find(|&count| f64::from(count) * size <= seconds);
    format!("{}{unit}", count.unwrap_or(1))
}
