//! Reading what users write: text files, TOML trees that remember their places, parameters,
//! and errors that name the file, the line and the cause.

mod columns;
mod error;
mod fields;
mod loader;
mod node;
mod non_finite;
mod overrides;
mod printable;
mod scope;
mod slips;
mod source;
pub(crate) mod xml;

pub use columns::{Columns, Heading};
pub use error::{Error, Result, nearest};
pub use fields::Fields;
#[cfg(feature = "fmu")]
pub(crate) use loader::unreadable;
pub use loader::{BUILT_IN_FILES, Loader};
pub(crate) use loader::{built_in_name, read_bounded};
pub use node::{Entry, Formula, Node, Value};
pub(crate) use non_finite::NonFiniteOutputs;
pub(crate) use printable::{printable, printable_json};
pub use scope::{Param, Scope};
pub(crate) use source::wide_encoding;
pub use source::{Origin, Place, Source};
