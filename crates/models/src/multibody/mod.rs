//! Rigid bodies, joints and forces, integrated at a fixed step.
//!
//! A model file becomes a [`Description`], which is independent of any formulation. A [`Mechanism`]
//! checks and assembles it, takes the coordinates of a [`Formulation`], and runs.
//!
//! ```
//! use std::sync::Arc;
//!
//! use hardloop_core::dynamics::Dynamics;
//! use hardloop_core::input::{Loader, Source};
//! use hardloop_numerics::linalg::Method;
//! use hardloop_models::multibody::{self, Formulation, Mechanism, Settings};
//!
//! let model = "
//!     format = 1
//!     body.ball = { type = 'point', mass = 1, at = [0, 0, 5] }
//!     joint.flight = { type = 'free', bodies = ['ground', 'ball'] }";
//! let source = Source::inline("ball.model.toml", model);
//! let description = multibody::read(&source, None, &mut Loader::new())?;
//! let solver = Arc::new(Method::default());
//! let settings = Settings { step: 0.1, formulation: Formulation::Auto, solver };
//! let mut ball = Mechanism::new(description, settings)?;
//!
//! ball.request_output("ball.velocity.z");
//! ball.step(&[])?;
//! let mut outputs = [0.0];
//! ball.measure(&mut outputs);
//! assert!((outputs[0] + 0.981).abs() < 1e-12);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alignment;
mod analysis;
mod compiled;
mod coordinates;
#[cfg(test)]
mod derivatives;
mod description;
mod drive;
mod equations;
mod file;
mod forces;
mod formulation;
mod gear;
mod independent;
mod joint;
mod measure;
mod mechanism;
mod messages;
mod motion;
mod outputs;
mod physical_limits;
mod rigid;
mod road;
mod rotors;
mod section;
mod topology;
mod visualisation;

mod equilibrium_angles;
pub mod keys;
mod rotation_rate;
mod system;

pub use compiled::Settings;
pub use description::Description;
pub use file::read;
pub use formulation::Formulation;
pub use mechanism::Mechanism;
pub use section::{load, load_smooth};
