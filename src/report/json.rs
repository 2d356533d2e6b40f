//! The report as JSON.

use crate::runtime::Report;
use hardloop_core::input::printable_json;

impl Report {
    /// The report as `--report` writes it.
    pub fn to_json(&self) -> String {
        // Only a map whose keys are not text can fail, and there is none.
        printable_json(&serde_json::to_string_pretty(self).unwrap_or_default()) + "\n"
    }
}
