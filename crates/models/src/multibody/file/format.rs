//! The top level of a model file.

use super::elements;
use hardloop_core::input::{Fields, Node, Result};

/// The newest format that this release reads.
pub(super) const FORMAT: i64 = 1;

const KEYS: &[&str] = &[
    "format",
    "description",
    "planar",
    "gravity",
    "start",
    "needs",
    "params",
    "input",
    "points",
    "body",
    "include",
    "joint",
    "coupling",
    "marker",
    "road",
];

pub(super) fn top_level(root: &Node) -> Result<Fields<'_>> {
    let sections = elements::SECTIONS.iter().map(|section| section.0);
    root.fields(&KEYS.iter().copied().chain(sections).collect::<Vec<_>>())
}
