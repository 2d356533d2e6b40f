//! `[test]`: what surrounds a run when it is a test, and what makes it valid.

use super::document::Document;
use crate::keys;
use hardloop_core::{
    input::{Node, Result},
    shell::ShellCommand,
    signal::Span,
};

const DEFAULT_COMMAND_TIMEOUT_MS: u32 = 600_000;
const DEFAULT_READY_TIMEOUT_MS: u32 = 30_000;

/// A rig's `[test]` table. Loading a rig runs none of its commands.
#[derive(Clone, Debug)]
pub(crate) struct TestProcedure {
    /// Run before the buses open.
    pub(crate) setup: Vec<ShellCommand>,
    /// Run at the end, whatever happened.
    pub(crate) teardown: Vec<ShellCommand>,
    /// Processes that must live as long as the run.
    pub(crate) ecus: Vec<ShellCommand>,
    /// How long a set-up or tear-down command may take.
    pub(crate) command_timeout: Span,
    /// How long the ready condition may take.
    pub(crate) ready_timeout: Span,
    /// Whether it needs real time even with no outside interface, as one with an ECU does.
    pub(crate) is_real_time: bool,
    /// The most overruns of a valid run, start-up aside.
    pub(crate) max_overruns: u64,
    /// The longest wake-up latency of a valid run.
    pub(crate) max_wake_latency: Option<Span>,
    /// The longest step of a valid run.
    pub(crate) max_step_time: Option<Span>,
    /// The most dropped frames of a valid run, beside those that a fault was meant to drop.
    pub(crate) max_dropped_frames: u64,
}

pub(super) fn read(rig: &Document) -> Result<TestProcedure> {
    let scope = &rig.scope;
    let fields = rig
        .root
        .get("test")
        .map(|table| keys::TEST.fields(table))
        .transpose()?;
    let get = |key| fields.and_then(|fields| fields.get(key));
    let span = |key| get(key).map(|node| node.span(scope)).transpose();
    let count = |key| get(key).map_or(Ok(0), |node| node.integer(scope, 0..=i64::MAX));
    let ecus = read_commands(get("ecu"))?;
    Ok(TestProcedure {
        setup: read_commands(get("setup"))?,
        teardown: read_commands(get("teardown"))?,
        command_timeout: span("command_timeout")?
            .unwrap_or(Span::from_millis(DEFAULT_COMMAND_TIMEOUT_MS)),
        ready_timeout: span("ready_timeout")?
            .unwrap_or(Span::from_millis(DEFAULT_READY_TIMEOUT_MS)),
        is_real_time: !ecus.is_empty()
            | get("realtime").map_or(Ok(false), |node| node.boolean(scope))?,
        ecus,
        max_overruns: count("max_overruns")? as u64,
        max_wake_latency: span("max_wake_latency")?,
        max_step_time: span("max_step_time")?,
        max_dropped_frames: count("max_dropped_frames")? as u64,
    })
}

fn read_commands(node: Option<&Node>) -> Result<Vec<ShellCommand>> {
    let commands = node.map_or(&[][..], Node::one_or_more);
    commands.iter().map(ShellCommand::read).collect()
}

#[cfg(test)]
mod tests {
    use crate::rig::Recipe;
    use hardloop_core::input::Source;

    #[test]
    fn a_test_that_takes_out_an_inherited_ecu_process_needs_no_real_time() {
        let rig = Recipe::from_source(Source::inline("rig.toml", "format = 1\ntest.ecu = 'true'"));
        assert!(rig.clone().load().unwrap().procedure.is_real_time);
        assert!(
            !rig.set("test.ecu", "[]")
                .load()
                .unwrap()
                .procedure
                .is_real_time
        );
    }
}
