//! Whether a key of a sweep changes anything that a test does.

use std::collections::HashSet;

use super::RigBuilder;
use crate::rig::{document::Document, sweep::SweptKey};
use hardloop_core::input::{Error, Node, Scope, Value};

/// The keys whose values reach no step and no verdict.
const DISPLAY_KEYS: [&str; 3] = ["description", "console", "output"];
/// The kinds of block that draw no random number. A fault draws one only by its keys.
const DETERMINISTIC_KINDS: [&str; 16] = [
    "expression",
    "table",
    "filter",
    "pid",
    "delay",
    "driver",
    "hydraulic",
    "measurements",
    "stimulus",
    "action",
    "inject",
    "diagnose",
    "check",
    "bus",
    "link",
    "device",
];

impl RigBuilder {
    /// Each swept key that has no effect in this case, and the error that says so.
    pub(in crate::rig) fn ineffective_swept_keys(&self) -> Vec<(String, Error)> {
        let ineffective = self.root().swept.iter().filter_map(|swept| {
            let (cause, help) = self.why_ineffective(swept)?;
            let message = format!("sweeping `{}` has no effect: {cause}", swept.key);
            let error = Error::at(&swept.place, message).with_help(help);
            Some((swept.key.clone(), error))
        });
        ineffective.collect()
    }

    fn why_ineffective(&self, swept: &SweptKey) -> Option<(String, &'static str)> {
        const TAKE_OUT: &str = "take it out of `[test.sweep]`, or sweep the key that is meant";
        let rig = self.root();
        let path: Vec<&str> = swept.path.iter().map(String::as_str).collect();
        let is_off = |depth: &usize| {
            let table = (path[..*depth].iter()).try_fold(&rig.root, |node, key| node.get(key));
            path[*depth] != "enabled" && table.is_some_and(|it| is_disabled(it, &rig.scope))
        };
        if let Some(depth) = (1..path.len()).find(is_off) {
            return Some((
                format!("`{}` is not enabled", path[..depth].join(".")),
                TAKE_OUT,
            ));
        }
        let cause = match path[..] {
            ["params", name] if params_in_use(rig).contains(name) => return None,
            ["params", "seed"] if rig.root.get("seed").is_some() => {
                let cause = "the rig's own `seed` key overrides the parameter of that name";
                return Some((cause.to_owned(), "take out the `seed` key"));
            }
            // A command finds every parameter in its environment.
            ["params", _] if has_commands(rig) => return None,
            ["seed"] | ["params", "seed"] if self.draws_random_numbers() => return None,
            ["seed"] | ["params", "seed"] => "nothing in the rig is random",
            ["params", _] => "nothing that is enabled reads this parameter",
            ["ecu", ecu, "params", name] => {
                let prefix = format!("{ecu}.");
                let ecu = self.documents.iter().find(|it| it.prefix == prefix)?;
                if name == "seed" || params_in_use(ecu).contains(name) {
                    return None;
                }
                "nothing in that ECU reads this parameter"
            }
            ["check", name, "every"]
                if rig.root.get("check")?.get(name)?.get("requests").is_none() =>
            {
                "a check judges every step"
            }
            [first, ..] if DISPLAY_KEYS.contains(&first) => "no verdict depends on it",
            [_, _, "description"] => "no verdict depends on it",
            _ => return None,
        };
        Some((cause.to_owned(), TAKE_OUT))
    }

    fn draws_random_numbers(&self) -> bool {
        self.elements.iter().any(|element| {
            let section = self.root().root.get(&element.kind);
            let section = section.and_then(|table| table.get(&element.name));
            let has = |key| section.is_some_and(|section| section.get(key).is_some());
            !DETERMINISTIC_KINDS.contains(&&*element.kind) || has("sigma") || has("probability")
        })
    }
}

fn is_disabled(table: &Node, scope: &Scope) -> bool {
    let flag = table.get("enabled");
    flag.is_some_and(|flag| flag.boolean(scope).is_ok_and(|is_on| !is_on))
}

fn has_commands(rig: &Document) -> bool {
    let is_given = |key| {
        rig.test_key(key)
            .is_some_and(|it| !it.one_or_more().is_empty())
    };
    let programs = rig.root.get("lockstep").and_then(|it| it.entries().ok());
    ["setup", "teardown", "ecu"].into_iter().any(is_given)
        || programs.unwrap_or_default().iter().any(|program| {
            program.node.get("command").is_some() && !is_disabled(&program.node, &rig.scope)
        })
}

/// The words in the values of a rig's enabled sections, and in the parameters that those name.
fn params_in_use(rig: &Document) -> HashSet<&str> {
    let mut words = HashSet::new();
    for entry in rig.root.entries().unwrap_or_default() {
        if entry.key != "params" && !DISPLAY_KEYS.contains(&&*entry.key) {
            gather_words(&entry.node, &rig.scope, &mut words);
        }
    }
    // Each parameter can name only those above it.
    let params = rig.root.get("params").and_then(|it| it.entries().ok());
    for param in params.unwrap_or_default().iter().rev() {
        if words.contains(&*param.key) {
            gather_words(&param.node, &rig.scope, &mut words);
        }
    }
    words
}

fn gather_words<'a>(node: &'a Node, scope: &Scope, words: &mut HashSet<&'a str>) {
    match &node.value {
        Value::Text(text) => {
            words.extend(text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.'));
        }
        Value::List(items) => items
            .iter()
            .for_each(|item| gather_words(item, scope, words)),
        Value::Table(entries) => {
            let is_off = is_disabled(node, scope);
            let entries = entries.iter().filter(|entry| match &*entry.key {
                "description" | "sweep" => false,
                key => !is_off || key == "enabled",
            });
            entries.for_each(|entry| gather_words(&entry.node, scope, words));
        }
        _ => {}
    }
}
