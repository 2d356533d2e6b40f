//! `hardloop check`.

use std::path::Path;

use super::{
    Exit,
    arguments::{self, RigArguments},
};
use crate::rig::Rig;
use hardloop_core::input::Result;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    rig: RigArguments,
    /// List every signal too, and all that each model could compute
    #[arg(long)]
    signals: bool,
    /// Verify the counters and checksums against a candump or ASC log, and list its cycle times
    #[arg(long = "log", value_name = "[BUS=]CAPTURE")]
    captures: Vec<String>,
}

pub(super) fn check(arguments: &Arguments) -> Result<Exit> {
    let recipe = arguments.rig.recipe().with_checks();
    let rig = arguments::load(if arguments.signals {
        recipe.list_unused_outputs()
    } else {
        recipe
    })?;
    let mut lines = describe(&rig);
    if arguments.signals {
        lines.extend(list_signals(&rig));
    }
    let mut exit = Exit::Success;
    for capture in &arguments.captures {
        let (bus, file) = match capture.split_once('=') {
            Some((bus, file)) if !Path::new(capture).exists() => (Some(bus), file),
            _ => (None, capture.as_str()),
        };
        let audit = rig.machine.network().check_capture(bus, Path::new(file))?;
        lines.push(format!("\nin {file}:\n{audit}"));
        if !audit.passed() {
            exit = Exit::CheckFailed;
        }
    }
    lines.push(match exit {
        Exit::Success => format!("{} is valid\n", rig.settings.name),
        _ => format!("{} does not agree with the capture\n", rig.settings.name),
    });
    super::print(lines.join("\n"))?;
    Ok(exit)
}

fn describe(rig: &Rig) -> Vec<String> {
    let (settings, catalogue) = (&rig.settings, rig.machine.catalogue());
    let mut lines: Vec<String> = rig.description.lines().map(str::to_owned).collect();
    let duration = settings
        .duration
        .map_or("until stopped".to_owned(), |span| format!("for {span}"));
    lines.push(format!(
        "step {}, {duration}, {} signals",
        settings.step,
        catalogue.signals.len()
    ));
    let params = rig
        .tuning
        .params()
        .iter()
        .map(|(name, value)| format!("{name} = {value}"));
    let params: Vec<String> = params.collect();
    if !params.is_empty() {
        lines.push(format!("parameters: {}", params.join(", ")));
    }
    for block in &catalogue.blocks {
        let is_plain = block.every == 1 && block.thread.is_none();
        if matches!(&*block.kind, "bus" | "device" | "link" | "output")
            || (block.kind == "expression" && is_plain)
        {
            continue;
        }
        let mut line = format!("{} {}", block.kind, block.name);
        if block.every > 1 {
            line += &format!(", every {}", settings.step.times(block.every));
        }
        if let Some(thread) = &block.thread {
            line += &format!(", on the thread {thread}");
        }
        lines.push(line);
        lines.extend(block.facts.iter().map(|fact| format!("  {fact}")));
    }
    lines.extend(rig.machine.fpga.describe());
    lines.extend(rig.machine.io.describe());
    lines
}

fn list_signals(rig: &Rig) -> Vec<String> {
    let catalogue = rig.machine.catalogue();
    let computed = catalogue
        .signals
        .iter()
        .map(|signal| match signal.unit.as_str() {
            "" => format!("  {}", signal.name),
            unit => format!("  {} [{unit}]", signal.name),
        });
    let mut lines: Vec<String> = std::iter::once("signals:".to_owned())
        .chain(computed)
        .collect();
    let mut spare = catalogue
        .blocks
        .iter()
        .flat_map(|block| &block.unused_outputs)
        .peekable();
    if spare.peek().is_some() {
        lines.push("computed only if the rig or `run --signal` names them:".to_owned());
        lines.extend(spare.map(|name| format!("  {name}")));
    }
    lines
}
