//! Loading a check's section, and describing its requirement in words.

use super::{
    Check, OUTPUTS, outputs,
    rule::{Rule, RuleKind},
    wait::{Response, Settles},
};
use crate::{
    blocks::{
        diagnose, direct_input,
        profile::Profile,
        trigger::{clock, condition, steps},
    },
    keys,
};
use hardloop_core::{
    input::{Error, Fields, Formula, Node, Result},
    part::{Context, Need, Part, Ready},
    signal::Span,
};

pub(super) const RESPONSE_TIME_LABEL: &str = "longest wait, s";
const MAX_WINDOW_STEPS: u64 = 1_000_000;

/// The key that names each kind.
const KINDS: [&str; 8] = [
    "always",
    "never",
    "eventually",
    "expect",
    "settles",
    "rms",
    "follows",
    "cycle",
];

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    read(section, context, false)
}

/// Reads it as a passive check, which sends no request and cannot fault the run.
pub(crate) fn load_passive(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Part>> {
    read(section, context, true)
}

fn read(section: &Node, context: &mut Context<'_>, is_passive: bool) -> Result<Box<dyn Part>> {
    if diagnose::has_requests("check", section) {
        return diagnose::read(section, context, is_passive);
    }

    // `every` is accepted and ignored: a check that skipped steps could miss a violation.
    if let Some(every) = section.get("every") {
        every.span(context.scope)?;
    }
    let Some(name) = KINDS.into_iter().find(|name| section.get(name).is_some()) else {
        keys::CHECK.fields(section)?;
        return Err(section
            .error("a check needs a key that says what it demands")
            .suggesting("", KINDS));
    };
    let fields = keys::CHECK_RULE.variant_fields(section, name)?;
    let mut needs = vec![clock(fields), direct_input(name, fields, context.scope)?];
    let (kind, mut requirement, measure) = read_kind(name, fields, context, &mut needs)?;
    let from = steps("from", fields, context)?.unwrap_or(0);
    let mut until = steps("until", fields, context)?;
    if until.is_some_and(|until| until < from) {
        return Err(fields.require("until")?.error("`until` is before `from`"));
    }
    if let (RuleKind::Eventually, Some(deadline)) = (&kind, fields.get("until")) {
        until = Some(steps_within(deadline.span(context.scope)?, context.period));
    }
    let end = context
        .rig
        .get("duration")
        .and_then(|node| node.span(context.scope).ok());
    let needed = match (&kind, until) {
        (RuleKind::Follows { reference, .. }, None) => Some(reference.end()),
        (RuleKind::Eventually, _) | (_, None) => None,
        (_, Some(until)) => Some(context.period.seconds_after(until)),
    };
    if needed
        .zip(end)
        .is_some_and(|(needed, end)| needed > end.seconds() + context.period.seconds())
    {
        let warning = section.error("the run ends before this check does, so it cannot hold");
        let help = "give the rig a longer `duration`, or the check an earlier `until`";
        context.loader.warn(warning.with_help(help));
    }
    for (key, count) in [("from", Some(from)), ("until", until)] {
        if let Some(count) = count.filter(|_| fields.get(key).is_some()) {
            requirement += &format!(", {key} {}", context.period.times(count));
        }
    }
    if let Some(description) = fields.optional("description", |node| node.text(context.scope))? {
        requirement = format!("{description} ({requirement})");
    }
    let check = Check {
        rule: Rule::new(kind),
        from,
        until,
        now: 0,
        has_reached_until: false,
        is_final: false,
        outputs: [0.0; OUTPUTS.len()],
        is_passive,
    };
    // The requirement in words, then what its `measured` signal means, if anything.
    let facts = std::iter::once(requirement).chain(measure.map(str::to_owned));
    Ok(Ready::new(check, needs, outputs().collect()).with_description(facts.collect()))
}

/// The most steps that fit a deadline. Rounding down never lets what is late pass.
fn steps_within(deadline: Span, step: Span) -> u64 {
    let whole = deadline.whole_steps(step);
    whole.unwrap_or(deadline.steps_to_cover(step).saturating_sub(1))
}

fn read_kind(
    name: &str,
    fields: Fields<'_>,
    context: &mut Context<'_>,
    needs: &mut Vec<Need>,
) -> Result<(RuleKind, String, Option<&'static str>)> {
    let (scope, step) = (context.scope, context.period);
    let subject = needs[1].source.as_written().to_owned();
    let span = |key| fields.require(key)?.span(scope);
    let clause = |key: &str, need: &Need| match fields.get(key) {
        Some(_) => format!(" {key} `{}`", need.source.as_written()),
        None => String::new(),
    };
    Ok(match name {
        "always" | "never" => {
            needs.push(condition("while", fields, context)?);
            let requirement = format!("{name} `{subject}`{}", clause("while", &needs[2]));
            (
                RuleKind::Always {
                    wanted: name == "always",
                },
                requirement,
                None,
            )
        }
        "eventually" => (
            RuleKind::Eventually,
            format!("eventually `{subject}`"),
            None,
        ),
        "expect" => {
            needs.push(direct_input("after", fields, scope)?);
            let within = span("within")?;
            let requirement = format!("`{subject}` within {within}{}", clause("after", &needs[2]));
            (
                RuleKind::Response(Response {
                    within: steps_within(within, step),
                    period: step.seconds(),
                    allows_already_true: fields.boolean_or("allow_already_true", false, scope)?,
                }),
                requirement,
                Some(RESPONSE_TIME_LABEL),
            )
        }
        "settles" => {
            needs.extend([
                condition("after", fields, context)?,
                direct_input("to", fields, scope)?,
            ]);
            let (band, within) = (
                fields.require("band")?.non_negative(scope)?,
                span("within")?,
            );
            let (target, after) = (needs[3].source.as_written(), clause("after", &needs[2]));
            let requirement =
                format!("`{subject}` settles to `{target}` ± {band} within {within}{after}");
            (
                RuleKind::Settles(Settles {
                    band,
                    within: steps_within(within, step),
                    has_trigger: fields.get("after").is_some(),
                }),
                requirement,
                Some("largest error"),
            )
        }
        "rms" => read_rms(&subject, fields, context)?,
        "follows" => {
            let reference = Profile::read("reference", fields, context)?;
            let tolerance = fields.require("tolerance")?.non_negative(scope)?;
            needs[1].port.unit.clone_from(&reference.unit);
            let requirement = format!(
                "`{subject}` follows {} ± {tolerance}",
                fields.require("reference")?.text(scope)?
            );
            (
                RuleKind::Follows {
                    reference,
                    tolerance,
                },
                requirement,
                Some("largest error"),
            )
        }
        _ => {
            let place = needs.remove(1).source.place;
            needs.extend(["count", "interval", "age"].map(|status| {
                Need::direct(status, Formula::new(format!("{subject}.{status}"), &place))
            }));
            let (period, tolerance) = (span("period")?, span("tolerance")?);
            let requirement = format!("`{subject}` comes every {period} ± {tolerance}");
            let kind = RuleKind::Cycle {
                period: period.seconds(),
                tolerance: tolerance.seconds(),
                step: step.seconds(),
            };
            (kind, requirement, Some("worst interval, s"))
        }
    })
}

fn read_rms(
    subject: &str,
    fields: Fields<'_>,
    context: &Context<'_>,
) -> Result<(RuleKind, String, Option<&'static str>)> {
    let limit = |key| fields.optional(key, |node| node.non_negative(context.scope));
    let (min, max) = (limit("min")?, limit("max")?);
    let limits = match (min, max) {
        (Some(min), Some(max)) if min <= max => format!("from {min} to {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, Some(max)) => format!("at most {max}"),
        _ => {
            return Err(fields
                .node()
                .error("this needs a `min`, a `max`, or a `min` below a `max`"));
        }
    };
    let window = steps("window", fields, context)?;
    if window.is_some_and(|steps| !(1..=MAX_WINDOW_STEPS).contains(&steps)) {
        let message = format!("a window must be from 1 to {MAX_WINDOW_STEPS} steps long");
        return Err(Error::at(&fields.require("window")?.place, message));
    }
    let over = window.map(|steps| format!(" over any {}", context.period.times(steps)));
    let kind = RuleKind::Rms {
        min: min.unwrap_or(0.0),
        max: max.unwrap_or(f64::INFINITY),
        window: window.map(|steps| steps as usize),
    };
    Ok((
        kind,
        format!(
            "the RMS of `{subject}`{} is {limits}",
            over.unwrap_or_default()
        ),
        Some("RMS"),
    ))
}
