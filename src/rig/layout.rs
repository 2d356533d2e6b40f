//! `[console]`: what the operator's page opens on, and what its keys drive.

use serde::Serialize;

use crate::{keys, runtime::Catalogue};
use hardloop_core::input::{Entry, Error, Fields, Loader, Node, Result, Scope};

const DEFAULT_SWEEP_S: f64 = 0.3;
const MAX_PLOTS: usize = 12;
const MAX_TRACES: usize = 8;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct ConsoleLayout {
    /// The signals of each plot. Without any, the output columns are shown.
    pub(crate) plots: Vec<Vec<String>>,
    pub(crate) drive: Vec<DriveControl>,
}

/// A signal that keys or a game pad move.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct DriveControl {
    name: String,
    signal: String,
    range: (f64, f64),
    /// One key moves it from the first end to the second. Two move it from the middle to either.
    keys: Vec<String>,
    axis: Option<i64>,
    button: Option<i64>,
    sweep_s: f64,
    /// Whether it stays where it is left.
    stays: bool,
}

/// A signal that does not exist is left out with a warning, so that a layout never stops a run.
pub(super) fn read(
    section: Option<&Node>,
    scope: &Scope,
    catalogue: &Catalogue,
    loader: &mut Loader,
) -> Result<ConsoleLayout> {
    let Some(section) = section else {
        return Ok(ConsoleLayout::default());
    };
    let fields = keys::CONSOLE.fields(section)?;
    let mut signal = |node: &Node| -> Result<Option<String>> {
        let name = node.text(scope)?;
        let unknown = catalogue.slot(&name).err();
        let warned = unknown.map(|error| loader.warn(error.or_at(&node.place)));
        Ok(warned.is_none().then_some(name))
    };
    let mut layout = ConsoleLayout::default();
    if let Some(plots) = fields.get("plots") {
        for plot in at_most(MAX_PLOTS, "plots", plots, plots.list()?)? {
            let traces = at_most(MAX_TRACES, "signals in a plot", plot, plot.one_or_more())?;
            let names = traces.iter().filter_map(|name| signal(name).transpose());
            layout.plots.push(names.collect::<Result<_>>()?);
        }
        layout.plots.retain(|plot| !plot.is_empty());
    }
    for entry in fields.entries("drive")? {
        let fields = keys::DRIVE_CONTROL.fields(&entry.node)?;
        if let Some(signal) = signal(fields.require("signal")?)? {
            layout
                .drive
                .push(read_drive_control(entry, signal, fields, scope)?);
        }
    }
    Ok(layout)
}

fn at_most<'a>(max: usize, what: &str, list: &Node, items: &'a [Node]) -> Result<&'a [Node]> {
    if items.len() > max {
        return Err(list.error(format!("there can be at most {max} {what}")));
    }
    Ok(items)
}

fn read_drive_control(
    entry: &Entry,
    signal: String,
    fields: Fields<'_>,
    scope: &Scope,
) -> Result<DriveControl> {
    let written = fields.require("keys")?;
    let keys = at_most(2, "keys", written, written.one_or_more())?.iter();
    let keys = keys.map(|key| key_code(key, scope));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    if keys.is_empty() {
        return Err(written.expected("one key, or two"));
    }
    let range = fields.optional("range", |node| match node.numbers(scope)?[..] {
        [from, to] if from != to && (to - from).is_finite() => Ok((from, to)),
        _ => Err(node.expected("two different numbers")),
    })?;
    let index = |key| fields.optional(key, |node| node.integer(scope, 0..=63));
    let sweep = fields.optional("sweep", |node| node.span(scope))?;
    Ok(DriveControl {
        name: entry.key.clone(),
        signal,
        range: range.unwrap_or((if keys.len() == 1 { 0.0 } else { -1.0 }, 1.0)),
        keys,
        axis: index("axis")?,
        button: index("button")?,
        sweep_s: sweep.map_or(DEFAULT_SWEEP_S, |sweep| sweep.seconds()),
        stays: fields.boolean_or("stays", false, scope)?,
    })
}

/// A browser's name for a key.
fn key_code(node: &Node, scope: &Scope) -> Result<String> {
    const NAMED: [(&str, &str); 7] = [
        ("up", "ArrowUp"),
        ("down", "ArrowDown"),
        ("left", "ArrowLeft"),
        ("right", "ArrowRight"),
        ("space", "Space"),
        ("page-up", "PageUp"),
        ("page-down", "PageDown"),
    ];
    let name = node.text(scope)?.to_ascii_lowercase();
    let named = NAMED.iter().find(|(known, _)| *known == name);
    match (named, name.as_bytes()) {
        (Some((_, code)), _) => Ok((*code).to_owned()),
        (_, [b'a'..=b'z']) => Ok(format!("Key{}", name.to_ascii_uppercase())),
        (_, [b'0'..=b'9']) => Ok(format!("Digit{name}")),
        _ => Err(
            Error::at(&node.place, format!("`{name}` is not a key that can drive")).with_help(
                "use a letter, a digit, up, down, left, right, space, page-up or page-down",
            ),
        ),
    }
}
