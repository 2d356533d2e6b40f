//! `[stimulus.NAME]`: a step, a ramp, a sine, a chirp, a doublet or a profile.

use std::f64::consts::TAU;

use super::{measurements::start_at_zero, profile::Profile, trigger::Trigger};
use crate::keys;
use hardloop_core::{
    input::{self, Fields, Node, Scope},
    part::{Context, Part, Ready},
    signal::{Block, Fault, Port, Span, StateVisitor},
};

enum Waveform {
    Step {
        from: f64,
        to: f64,
    },
    Ramp {
        from: f64,
        to: f64,
    },
    /// A sine whose frequency goes from the first to the second.
    Wave {
        offset: f64,
        amplitude: f64,
        hertz: [f64; 2],
    },
    Doublet {
        offset: f64,
        amplitude: f64,
    },
    Profile {
        profile: Profile,
        is_linear: bool,
    },
}

/// Each shape, and whether it needs a length.
const SHAPES: &[(&str, bool)] = &[
    ("step", false),
    ("ramp", true),
    ("sine", false),
    ("chirp", true),
    ("doublet", true),
    ("profile", false),
];

/// Reads the section.
pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Part>> {
    let scope = context.scope;
    let missing = || {
        section
            .error("missing key `shape`")
            .suggesting("", SHAPES.iter().map(|shape| shape.0))
    };
    let written = section.get("shape").ok_or_else(missing)?;
    let needs_length = written.choice(scope, "shape", SHAPES)?;
    let fields = keys::STIMULUS.variant_fields(section, &written.text(scope)?)?;
    if needs_length {
        fields.require("for")?;
    }
    let shape = read_shape(&written.text(scope)?, fields, context)?;
    let unit = match &shape {
        Waveform::Profile { profile, .. } => Some(profile.unit.clone()),
        _ => fields.optional("unit", |node| node.text(scope))?,
    };
    let (trigger, needs) = Trigger::read(fields, context)?;
    let stimulus = Stimulus {
        shape,
        trigger,
        period: context.period,
    };
    let outputs = vec![Port::new("", unit.unwrap_or_default())];
    Ok(Ready::new(stimulus, needs, outputs))
}

/// The value before it begins, unless that is a profile's first.
pub(crate) fn resting_value(section: &Node, scope: &Scope) -> input::Result<Option<f64>> {
    if section.get("file").is_some() {
        return Ok(None);
    }
    let written = section.get("from").or(section.get("offset"));
    written.map_or(Ok(0.0), |node| node.number(scope)).map(Some)
}

fn read_shape(
    name: &str,
    fields: Fields<'_>,
    context: &mut Context<'_>,
) -> input::Result<Waveform> {
    let (scope, period) = (context.scope, context.period);
    let number = |key| fields.require(key)?.number(scope);
    let hertz = |key| super::read_frequency(fields.require(key)?, scope, period);
    let (from, offset) = (
        fields.number_or("from", 0.0, scope)?,
        fields.number_or("offset", 0.0, scope)?,
    );
    Ok(match name {
        "step" => Waveform::Step {
            from,
            to: number("to")?,
        },
        "ramp" => Waveform::Ramp {
            from,
            to: number("to")?,
        },
        "doublet" => Waveform::Doublet {
            offset,
            amplitude: number("amplitude")?,
        },
        "profile" => {
            let mut profile = Profile::read("file", fields, context)?;
            if !context.loader.emulates_v0_1() {
                start_at_zero(&mut profile.times);
            }
            let is_linear = fields.boolean_or("interpolate", true, scope)?;
            Waveform::Profile { profile, is_linear }
        }
        _ => Waveform::Wave {
            offset,
            amplitude: number("amplitude")?,
            hertz: [
                hertz("frequency")?,
                hertz(if name == "chirp" {
                    "end_frequency"
                } else {
                    "frequency"
                })?,
            ],
        },
    })
}

struct Stimulus {
    shape: Waveform,
    trigger: Trigger,
    period: Span,
}

impl Block for Stimulus {
    fn start(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        self.trigger.rewind();
        self.step(inputs, outputs)
    }

    fn step(&mut self, inputs: &[f64], outputs: &mut [f64]) -> Result<(), Fault> {
        let (begun, length) = (self.trigger.tick(inputs[0]), self.trigger.length);
        let is_on = begun.is_some_and(|steps| steps < length);
        let steps = begun.unwrap_or(0).min(length);
        let (time, share) = (
            self.period.seconds_after(steps),
            steps as f64 / length as f64,
        );
        outputs[0] = match self.shape {
            Waveform::Step { to, .. } if is_on => to,
            Waveform::Step { from, .. } => from,
            Waveform::Ramp { from, to } => from * (1.0 - share) + to * share,
            Waveform::Wave { offset, .. } | Waveform::Doublet { offset, .. } if !is_on => offset,
            Waveform::Wave {
                offset,
                amplitude,
                hertz: [first, last],
            } => {
                let mean_hertz = first + (last - first) * share / 2.0;
                offset + amplitude * (TAU * mean_hertz * time).sin()
            }
            Waveform::Doublet { offset, amplitude } if share < 0.5 => offset + amplitude,
            Waveform::Doublet { offset, amplitude } => offset - amplitude,
            Waveform::Profile {
                ref profile,
                is_linear,
            } => profile.at(time, is_linear),
        };
        Ok(())
    }

    fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.trigger.visit_state(state);
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.trigger.counters()
    }
}
