//! The states and expressions of a model file: ordinary differential equations, alone or beside a
//! mechanism. `docs/equations.md` describes the format and the method.
//!
//! [`Definitions`] are linked into one graph, which is compiled with its derivatives. An [`Ode`]
//! integrates it.

mod definitions;
mod equilibrium;
mod evaluator;
mod explicit;
mod failure;
mod link;
mod model;
mod problem;
mod rosenbrock;
mod settings;
mod substeps;
mod switches;
mod system;

pub(crate) use definitions::{Definitions, Formula, Law, Motions, Operand, State};
pub(crate) use failure::Failure;
pub(crate) use model::OdeModel;
pub(crate) use settings::Settings;
pub(crate) use system::Ode;
