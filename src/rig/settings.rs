//! `duration`, `[realtime]` and `[policy]`.

use super::builder::RigBuilder;
use crate::{
    host::LOOP_PRIORITY,
    keys,
    runtime::{
        Affinity, Clock, OnFault, OnOverrun, OverrunLimits, Policy, Realtime, Settings,
        Supervision, ThreadSettings,
    },
};
use hardloop_core::{
    input::{Error, Fields, Loader, Node, Result, Scope, Value},
    signal::Span,
};

/// Longer than nearly every wake-up takes on an untuned host.
const DEFAULT_SPIN_US: u32 = 250;
const DEFAULT_CATCH_UP_MS: u32 = 100;
/// With the time that noticing and sending take, the safe values are out within a second.
const DEFAULT_FROZEN_AFTER_MS: u32 = 700;
/// Each has its own copy of the signals.
const MAX_THREADS: usize = 64;

pub(super) fn read(
    builder: &RigBuilder,
    ready_timeout: Span,
    loader: &mut Loader,
) -> Result<Settings> {
    let rig = builder.root();
    let empty = Node {
        value: Value::Table(Vec::new()),
        place: rig.root.place.clone(),
    };
    let table = |key| rig.root.get(key).unwrap_or(&empty);
    let duration = match rig.root.get("duration") {
        Some(node) if node.text(&rig.scope).is_ok_and(|text| text == "forever") => None,
        given => given.map(|node| node.span(&rig.scope)).transpose()?,
    };
    Ok(Settings {
        name: rig.name.clone(),
        step: rig.step,
        duration,
        clock: Clock::default(),
        ready_timeout,
        realtime: read_realtime(table("realtime"), builder, loader)?,
        policy: read_policy(table("policy"), &rig.scope)?,
        supervision: Supervision::default(),
    })
}

fn read_realtime(section: &Node, builder: &RigBuilder, loader: &mut Loader) -> Result<Realtime> {
    let (scope, step) = (&builder.root().scope, builder.root().step);
    let fields = keys::REALTIME.fields(section)?;
    let loop_thread = read_thread_settings(fields, LOOP_PRIORITY, scope)?;
    let mut names: Vec<&str> = Vec::new();
    for element in &builder.elements {
        if let Some(name) = element.thread.as_deref()
            && !names.contains(&name)
        {
            if names.len() == MAX_THREADS {
                let message = format!("a rig has at most {MAX_THREADS} worker threads");
                return Err(Error::at(&element.place, message));
            }
            names.push(name);
        }
    }
    let mut given = fields.entries("threads")?.iter();
    if let Some(entry) = given.find(|entry| !names.contains(&entry.key.as_str())) {
        return Err(Error::unknown(&entry.place, "thread", &entry.key, names));
    }
    // Below the loop and the CAN thread, so that a slow group on a shared core holds up neither.
    let priority = loop_thread
        .priority
        .saturating_sub(2)
        .max(loop_thread.priority.min(1));
    let threads =
        names.iter().map(
            |name| match fields.get("threads").and_then(|all| all.get(name)) {
                Some(table) => {
                    read_thread_settings(keys::PLACEMENT.fields(table)?, priority, scope)
                }
                None => Ok(ThreadSettings {
                    core: Affinity::Auto,
                    priority,
                }),
            },
        );
    // A SCHED_FIFO thread that never sleeps is throttled by the kernel.
    let half_step = Span::from_nanos(step.nanos() / 2);
    let spin = fields.optional("spin", |node| match node.value {
        Value::Integer(0) => Ok(Span::ZERO),
        _ => node.span(scope),
    })?;
    if spin.is_some_and(|spin| spin >= step) {
        let warning = fields
            .require("spin")?
            .error("the loop will never sleep, so the kernel may throttle it");
        loader.warn(warning.with_help(format!("spin for less than the step, {step}")));
    }
    Ok(Realtime {
        loop_thread,
        threads: threads.collect::<Result<_>>()?,
        spin: spin.unwrap_or(Span::from_micros(DEFAULT_SPIN_US).min(half_step)),
        strict: fields.boolean_or("strict", false, scope)?,
    })
}

fn read_thread_settings(
    fields: Fields<'_>,
    default_priority: u8,
    scope: &Scope,
) -> Result<ThreadSettings> {
    let core = fields.optional("cpu", |node| match node.text(scope).as_deref() {
        Ok("auto") => Ok(Affinity::Auto),
        Ok("any") => Ok(Affinity::Any),
        _ => match node.integer(scope, 0..=1023) {
            Ok(core) => Ok(Affinity::Number(core as usize, node.place.clone())),
            Err(_) => Err(node.error("expected the number of a core, \"auto\" or \"any\"")),
        },
    })?;
    let priority = fields.optional("priority", |node| node.integer(scope, 0..=99))?;
    Ok(ThreadSettings {
        core: core.unwrap_or(Affinity::Auto),
        priority: priority.map_or(default_priority, |priority| priority as u8),
    })
}

fn read_policy(section: &Node, scope: &Scope) -> Result<Policy> {
    let fields = keys::POLICY.fields(section)?;
    // Stopping is catching up with no allowance but the one that the rig gives.
    let reactions = [
        ("catch-up", (OnOverrun::CatchUp, false)),
        ("skip", (OnOverrun::Skip, false)),
        ("stop", (OnOverrun::CatchUp, true)),
    ];
    let on_overrun = fields.optional("on_overrun", |node| {
        node.choice(scope, "policy", &reactions)
    })?;
    let (on_overrun, stops) = on_overrun.unwrap_or(reactions[0].1);
    let faults = [("stop", OnFault::Stop), ("safe", OnFault::Safe)];
    let on_fault = fields.optional("on_fault", |node| node.choice(scope, "policy", &faults))?;
    let writes = [("continue", false), ("stop", true)];
    let on_write = fields.optional("on_write_error", |node| {
        node.choice(scope, "policy", &writes)
    })?;
    let max_catch_up = fields.optional("max_catch_up", |node| node.span(scope))?;
    let frozen_after = match fields.get("frozen_after") {
        None => Some(Span::from_millis(DEFAULT_FROZEN_AFTER_MS)),
        Some(node) if node.text(scope).is_ok_and(|text| text == "forever") => None,
        Some(node) => Some(node.span(scope)?),
    };
    Ok(Policy {
        frozen_after,
        on_overrun,
        max_catch_up: max_catch_up.unwrap_or(Span::from_millis(DEFAULT_CATCH_UP_MS)),
        allowed_overruns: read_limits(fields.get("allowed_overruns"), stops, scope)?,
        on_fault: on_fault.unwrap_or(OnFault::Stop),
        stops_on_write_error: on_write.unwrap_or(false),
    })
}

fn read_limits(section: Option<&Node>, stops: bool, scope: &Scope) -> Result<OverrunLimits> {
    let fields = section
        .map(|node| keys::ALLOWED_OVERRUNS.fields(node))
        .transpose()?;
    let get = |key| fields.and_then(|fields| fields.get(key));
    let count = |key| {
        get(key)
            .map(|node| Ok(node.integer(scope, 0..=i64::MAX)? as u64))
            .transpose()
    };
    let (total, consecutive): (Result<_>, Result<_>) = (count("total"), count("consecutive"));
    let (total, consecutive) = (total?, consecutive?);
    let allows_none = stops && total.is_none() && consecutive.is_none();
    Ok(OverrunLimits {
        total: total.unwrap_or(if allows_none { 0 } else { u64::MAX }),
        consecutive: consecutive.unwrap_or(u64::MAX),
        startup: get("startup").map_or(Ok(Span::ZERO), |node| node.span(scope))?,
    })
}
