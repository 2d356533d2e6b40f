//! Telling a test from the other TOML files of a folder, even when it is misspelt.

use hardloop_core::input::{Entry, Node, nearest};

/// The keys that can give a rig checks.
const TEST_KEYS: [&str; 3] = ["check", "extends", "test"];
const SCENARIO_KEYS: [&str; 4] = ["inject", "action", "diagnose", "stimulus"];
/// The keys that only a check has, even if it is in the wrong table.
const CHECK_KEYS: [&str; 7] = [
    "always",
    "never",
    "eventually",
    "within",
    "settles",
    "follows",
    "rms",
];

/// What a TOML file seems to be. Fragments of tests and other tools' files have no role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileRole {
    /// It must load.
    Test,
    /// It has a scenario of its own, and no sign of a check.
    Scenario,
}

impl FileRole {
    pub(super) fn of(root: &Node) -> Option<Self> {
        let entries = root.entries().unwrap_or_default();
        let is_plain = |key| root.get(key).is_some_and(|node| node.entries().is_err());
        let is_near =
            |entry: &Entry, keys: &[&str]| nearest(&entry.key, keys.iter().copied()).is_some();
        // Cargo's file has `test`, and Ruff's has `extend` and a table `format`.
        let is_ours = ["format", "extends", "duration"].into_iter().any(is_plain);
        let is_misspelt =
            |entry: &Entry| !SCENARIO_KEYS.contains(&&*entry.key) && is_near(entry, &SCENARIO_KEYS);
        let hints_at_checks = |entry: &Entry| {
            // A parameter or a formula may have any name.
            let has_own_keys = matches!(&*entry.key, "params" | "expression" | "output");
            is_near(entry, &TEST_KEYS)
                || is_misspelt(entry)
                || !has_own_keys && has_check_key(&entry.node)
        };
        let has_checks = |entry: &Entry| is_near(entry, &["check"]) && has_check_key(&entry.node);
        if root.get("check").is_some()
            || entries.iter().any(has_checks)
            || is_ours && entries.iter().any(hints_at_checks)
        {
            return Some(Self::Test);
        }
        // A virtual ECU may have stimuli, but not the rest.
        let has_scenario = SCENARIO_KEYS[..3].iter().any(|key| root.get(key).is_some());
        (is_ours && has_scenario).then_some(Self::Scenario)
    }
}

fn has_check_key(node: &Node) -> bool {
    let items = node.list().unwrap_or_default();
    let mut entries = node.entries().unwrap_or_default().iter();
    items.iter().any(has_check_key)
        || entries.any(|entry| CHECK_KEYS.contains(&&*entry.key) || has_check_key(&entry.node))
}
