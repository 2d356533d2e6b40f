//! Changing the parameters of a running rig, and resolving faults and requests by name.

use std::sync::Arc;

use super::{
    Recipe, Rig,
    layout::ConsoleLayout,
    scenario::{self, FaultTargets},
};
use crate::runtime::{
    Catalogue, Command, Condition, Controller, DiagnosticRequest, InjectedFault, Moment,
    RecordedRequest, Request, request::key_texts,
};
use hardloop_can::{InjectionTargets, diagnostics};
use hardloop_core::input::{Error, Formula, Node, Place, Result, Scope, Source, Value};

/// A rig's parameters, and the means to change them while it runs.
#[derive(Clone)]
pub struct Tuning {
    pub(super) recipe: Recipe,
    /// The rig's own file.
    pub(super) source: Arc<Source>,
    pub(super) scope: Scope,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(super) frames: Arc<InjectionTargets>,
    pub(super) testers: Vec<diagnostics::TesterSettings>,
    pub(super) seed: u64,
    pub(crate) description: String,
    pub(crate) layout: ConsoleLayout,
    /// Whether the rig has checks, and was loaded without them.
    pub(crate) has_unjudged_checks: bool,
    pub(super) params: Vec<(String, String)>,
    /// What a running rig cannot change, each with the section that it is in.
    pub(super) fixed: Vec<(String, String)>,
}

impl Tuning {
    /// The name and value of each parameter.
    pub fn params(&self) -> &[(String, String)] {
        &self.params
    }

    /// Whether it is the rig of a recording of release 0.1.
    pub(crate) fn emulates_v0_1(&self) -> bool {
        self.recipe.loader.emulates_v0_1()
    }

    /// The fault that these keys describe, which are those of `[inject.NAME]` without its timing.
    pub(crate) fn fault(&self, keys: Vec<(String, String)>) -> Result<InjectedFault> {
        let place = Place::of_argument("the fault", "");
        let mut spec = Node {
            value: Value::Table(Vec::new()),
            place,
        };
        for (key, value) in &keys {
            spec.set(&[key], value, &format!("{key}={value}"))?;
        }
        let targets = FaultTargets {
            catalogue: &self.catalogue,
            frames: &self.frames,
            scope: &self.scope,
            emulates_v0_1: self.emulates_v0_1(),
        };
        Ok(InjectedFault {
            effect: scenario::read_fault(&spec, targets, self.seed)?,
            keys,
        })
    }

    /// The diagnostic request that these words describe.
    pub(crate) fn diagnostic(
        &self,
        tester: Option<&str>,
        words: &str,
        functional: bool,
    ) -> Result<DiagnosticRequest> {
        let tester = diagnostics::TesterSettings::choose(&self.testers, tester)?.clone();
        Ok(DiagnosticRequest {
            request: tester.request(words, functional)?,
            recorded: Request::Uds {
                tester: Some(tester.name.clone()),
                request: words.to_owned(),
                functional,
            },
            tester,
        })
    }

    /// Compiles a condition on the rig's signals and parameters.
    pub(crate) fn condition(&self, text: &str) -> Result<Condition> {
        let formula = Formula::argument("the condition", text);
        self.catalogue.source(&formula, &self.scope).map(Condition)
    }

    /// Changes parameters or dotted keys of the run, all at one moment, and keeps its state.
    ///
    /// The rig is built again, on this thread, from the texts that were read when it was loaded.
    pub fn change(
        &mut self,
        run: &Controller,
        changes: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<Moment> {
        let owned = changes
            .iter()
            .map(|(key, value)| (key.as_ref().into(), value.as_ref().into()));
        let changes = Vec::from_iter(owned);
        let changed = self.rebuild(&changes)?;
        let moment = run.replace_blocks(changed.machine, changes)?;
        *self = changed.tuning;
        Ok(moment)
    }

    /// A recorded request by slot, unless it only starts or stops the loop: a recording's cycles
    /// themselves say when the rig stood still. This follows a change of parameters.
    pub(crate) fn resolve(&mut self, recorded: &RecordedRequest) -> Result<Option<Command>> {
        let slot = |name: &str| self.catalogue.slot(name);
        Ok(Some(match &recorded.request {
            Request::Set { signal, value } => Command::Set(slot(signal)?, *value),
            Request::Force { signal, value } => Command::Force(slot(signal)?, *value),
            Request::Release { signal } => {
                Command::Release(signal.as_deref().map(slot).transpose()?)
            }
            Request::Unforce { signal } => Command::Unforce(slot(signal)?),
            Request::Inject { fault } => {
                Command::inject(self.fault(key_texts(fault))?, recorded.steps)
            }
            Request::Withdraw {} => Command::Withdraw,
            Request::WithdrawFault { .. } => Command::WithdrawAt(recorded.fault_index),
            Request::Param { values } => {
                let changed = self.rebuild(&key_texts(values))?;
                *self = changed.tuning;
                Command::swap_to(changed.machine)
            }
            Request::Uds {
                tester,
                request,
                functional,
            } => {
                let diagnostic = self.diagnostic(tester.as_deref(), request, *functional)?;
                Command::SendDiagnostic(Box::new(diagnostic), 0)
            }
            Request::Reset {} => Command::Reset,
            Request::Finish {} => Command::Finish,
            Request::Step { .. } | Request::Resume {} | Request::Stop {} => return Ok(None),
            _ => return Err(Error::new("it has a command that is never recorded")),
        }))
    }

    /// The rig with these changes, if a running one can take them.
    fn rebuild(&self, changes: &[(String, String)]) -> Result<Rig> {
        let recipe = changes
            .iter()
            .fold(self.recipe.clone(), |recipe, (key, value)| {
                recipe.set_as(key, value, format!("{key}={value}"))
            });
        let changed = recipe.load()?;
        let (old, new) = (&self.fixed, &changed.tuning.fixed);
        let differs = |fact: &&(String, String)| !old.contains(fact) || !new.contains(fact);
        if old != new
            && let Some((section, _)) = new.iter().chain(old).find(differs)
        {
            return Err(Error::new(format!(
                "this changes `{section}`, which is fixed while the rig runs"
            ))
            .with_help("restart the rig with `--set`"));
        }
        Ok(changed)
    }
}
