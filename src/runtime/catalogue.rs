//! The names behind a program's indices. The loop itself never needs them.

use std::sync::Arc;

use super::{
    failure::{Failure, FaultSource},
    input_source::{InputSource, Operand},
    signals::TIME_SLOT,
};
use crate::blocks::check::CheckStatus;
use hardloop_can::diagnostics::{ANSWERED, FAILED};
use hardloop_core::{
    expr::Unit,
    input::{Error, Formula, Place, Result, Scope, expression},
    scene::Scene,
    signal::{Fault, Span},
};

/// The index of each block that has a scene, and its pose.
pub(crate) type Poses = Vec<(usize, Vec<f64>)>;

/// What writes a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Writer {
    /// It is `t`.
    Clock,
    /// It is received from a bus.
    Bus,
    /// It is an input of any other [`Io`](crate::io::Io), such as a joystick or a link.
    Device,
    /// The block with this index.
    Block(usize),
    /// It is a constant, which an operator can set.
    Nothing,
}

/// A signal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SignalInfo {
    /// Its full name.
    pub name: String,
    /// Its unit, if that is known.
    pub unit: String,
    /// What writes it.
    pub writer: Writer,
}

/// A block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlockInfo {
    /// Its full name.
    pub name: String,
    /// The kind of section that it comes from, such as `plant`.
    pub kind: String,
    /// Where that section is.
    pub place: Place,
    /// Its period, in steps.
    pub every: u64,
    /// Its thread, if that is not the loop's.
    pub thread: Option<String>,
    /// The name of each input, and where its source is written.
    pub(crate) inputs: Vec<(String, Place)>,
    /// The slots that its inputs read.
    pub(crate) reads: Vec<usize>,
    /// What `check` says of it.
    pub(crate) facts: Vec<String>,
    /// The signals that it could write, but that nothing has asked for.
    pub(crate) unused_outputs: Vec<String>,
    /// For a check, the messages and signals from outside that it depends on.
    pub(crate) dependencies: Vec<String>,
    /// Its 3D scene, if it has one.
    pub(crate) scene: Option<Arc<Scene>>,
}

/// Every signal and block of a rig. A signal's index is its *slot*.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Catalogue {
    /// The signals.
    pub signals: Vec<SignalInfo>,
    /// The blocks.
    pub blocks: Vec<BlockInfo>,
    /// The name and slot of each output column, `t` aside.
    pub columns: Vec<(String, usize)>,
    /// The names of the cost accounts.
    pub(crate) accounts: Vec<String>,
    /// What `step` is in a formula outside any block, unless a section has that name.
    pub(crate) step: Option<Span>,
}

impl Catalogue {
    /// The slot of a signal, or else of an output column.
    pub fn slot(&self, name: &str) -> Result<usize> {
        let signals = self.signals.iter().map(|signal| &signal.name).zip(0..);
        let mut known = signals.chain(self.columns.iter().map(|(name, slot)| (name, *slot)));
        let names = known.clone().map(|(name, _)| name);
        let found = known.find(|(known, _)| *known == name);
        found.map(|(_, slot)| slot).ok_or_else(|| {
            let error = Error::new(format!("unknown signal `{name}`"));
            let owner = name.split('.').next();
            let is_model = |block: &BlockInfo| {
                Some(&*block.name) == owner && matches!(&*block.kind, "plant" | "observer")
            };
            let error = error.suggesting(name, names);
            if !self.blocks.iter().any(is_model) {
                return error;
            }
            let help = format!(
                "{} A model computes only the outputs that the rig or `run --signal` names.",
                error.help().unwrap_or_default()
            );
            error.with_help(help)
        })
    }

    /// The slot of a signal that an operator may give this value.
    pub(super) fn writable_slot(&self, name: &str, value: f64) -> Result<usize> {
        match self.slot(name)? {
            TIME_SLOT => Err(Error::new("`t` cannot be changed")),
            _ if !value.is_finite() => Err(Error::new(format!("{value} is not a finite number"))),
            slot => self.refuse_if_verdict(slot).map(|()| slot),
        }
    }

    /// The slots that the block with this index writes.
    pub(crate) fn outputs_of(&self, block: usize) -> Vec<usize> {
        let slots = self.signals.iter().zip(0..);
        let own = slots.filter(|(signal, _)| signal.writer == Writer::Block(block));
        own.map(|(_, slot)| slot).collect()
    }

    /// Refuses to change a signal that holds the verdict of a check or a diagnostic request.
    pub(crate) fn refuse_if_verdict(&self, slot: usize) -> Result<()> {
        let SignalInfo { name, writer, .. } = &self.signals[slot];
        let judges = |block: &&BlockInfo| matches!(&*block.kind, "check" | "diagnose");
        let owner = match *writer {
            Writer::Block(id) => Some(&self.blocks[id]).filter(judges),
            // A tester writes the count of its answers.
            _ => self.blocks.iter().filter(judges).find(|block| {
                let output = name
                    .strip_prefix(&block.name)
                    .and_then(|it| it.strip_prefix('.'));
                output.is_some_and(|output| [ANSWERED, FAILED].contains(&output))
            }),
        };
        owner.map_or(Ok(()), |block| {
            let message = format!(
                "`{name}` is the verdict of `{}`, so nothing can change it",
                block.name
            );
            Err(Error::new(message).with_help("take this out, or force what the check reads"))
        })
    }

    /// The status of the check with this index, given the values of its signals.
    pub(crate) fn reading(&self, block: usize, signals: &[f64]) -> CheckStatus<'_> {
        let info = &self.blocks[block];
        CheckStatus::new(signals, &info.facts, &info.dependencies)
    }

    /// A formula of the signals that are computed, and of the parameters in `scope`.
    pub(crate) fn source(&self, formula: &Formula, scope: &Scope) -> Result<InputSource> {
        let expression = expression::compile(&formula.text, &formula.place)?;
        let operands =
            expression
                .variables()
                .iter()
                .map(|name| match (scope.get(name), self.step) {
                    (Some(_), _) => scope.number(name, &formula.place).map(Operand::Constant),
                    (None, Some(step)) if name == "step" && self.slot(name).is_err() => {
                        Ok(Operand::Constant(step.seconds()))
                    }
                    (None, _) => self
                        .slot(name)
                        .map(Operand::Signal)
                        .map_err(|error| error.or_at(&formula.place)),
                });
        let operands: Vec<Operand> = operands.collect::<Result<_>>()?;
        let unit_of = |index: usize| match operands[index] {
            Operand::Constant(number) => {
                let name = &*expression.variables()[index];
                match (scope.get(name), scope.unit(name)) {
                    (None, _) => Unit::declared("s", None),
                    (_, Some(unit)) => Unit::declared(unit, Some(name)),
                    (_, None) => Unit::Number(number),
                }
            }
            Operand::Signal(slot) => {
                let SignalInfo { name, unit, .. } = &self.signals[slot];
                Unit::declared(unit, (slot != TIME_SLOT).then_some(name))
            }
        };
        let (expression, _) =
            expression::convert_units(scope, (&expression, &formula.place), unit_of, "")?;
        Ok(InputSource::Expression(expression, operands))
    }

    /// The names of the worker threads, in the order that the rig first uses them.
    pub fn threads(&self) -> Vec<String> {
        let mut threads = Vec::new();
        for name in self.blocks.iter().filter_map(|block| block.thread.as_ref()) {
            if !threads.contains(name) {
                threads.push(name.clone());
            }
        }
        threads
    }

    /// A pose of NaN for each block that has a scene.
    pub(super) fn empty_poses(&self) -> Poses {
        let scenes = self.blocks.iter().map(|block| block.scene.as_ref());
        let room = |(id, scene): (usize, Option<&Arc<Scene>>)| {
            Some((id, vec![f64::NAN; scene?.pose_length()]))
        };
        scenes.enumerate().filter_map(room).collect()
    }

    /// The message for a failure. `detail` is the explanation of the block or the `Io`.
    pub(crate) fn cause(&self, failure: Failure, detail: Option<String>) -> String {
        match failure.source {
            FaultSource::Input(index) => {
                let (name, _) = &self.blocks[failure.block].inputs[index];
                format!("its input `{name}` is not finite")
            }
            FaultSource::Signal(slot) => {
                format!("the signal `{}` is not finite", self.signals[slot].name)
            }
            FaultSource::Io if failure.fault == Fault::Panicked => {
                "its I/O code panicked".to_owned()
            }
            FaultSource::Block | FaultSource::Io => match detail {
                Some(detail) => format!("{}: {detail}", failure.fault),
                None => failure.fault.to_string(),
            },
        }
    }

    pub(crate) fn place_of(&self, failure: Failure) -> &Place {
        let block = &self.blocks[failure.block];
        match failure.source {
            FaultSource::Input(index) => &block.inputs[index].1,
            _ => &block.place,
        }
    }
}
