//! Reading what users write: text files, TOML trees that remember their places, parameters,
//! and errors that name the file, the line and the cause.

mod columns;
pub mod encoding;
mod error;
pub mod expression;
mod fields;
mod loader;
mod node;
mod non_finite;
mod overrides;
mod printable;
mod range_syntax;
mod ranges;
pub mod replay;
mod scope;
mod si_units;
mod source;
mod typos;
mod values;
pub mod xml;

pub use columns::{Columns, Heading};
pub use error::{Error, Result, nearest};
pub use fields::Fields;
pub use loader::{Loader, built_in_name, read_bounded};
pub use node::{Entry, Formula, Node, Value};
pub use non_finite::NonFiniteOutputs;
pub use printable::{printable, printable_json};
pub use scope::{Param, Scope};
pub use source::{Origin, Place, Source};
