//! What each request does to a run.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use serde_json::{Map, Value, json};

use super::{
    PROTOCOL, Request,
    json::merged,
    lease::{ForceOwners, Lease},
};
use crate::{
    rig::Tuning,
    runtime::{Clock, Controller, Moment, Settings, Writer, request::key_texts},
};
use hardloop_can::diagnostics::COMMANDS;
use hardloop_core::{
    input::{Error, Result},
    signal::Span,
};

/// An error after this long, with no cycle in between, means that the loop has stalled.
const STALLED_AFTER: Duration = Duration::from_secs(5);

/// Carries out requests on a run, for any number of clients.
#[derive(Clone)]
pub(crate) struct RequestHandler {
    run: Controller,
    settings: Arc<Settings>,
    tuning: Arc<Mutex<Tuning>>,
    /// Held through a diagnostic request, so that each client gets its own answer.
    diagnostic_lock: Arc<Mutex<()>>,
    /// How often the parameters have changed.
    revision: Arc<AtomicU64>,
    pub(super) owners: Arc<ForceOwners>,
}

impl RequestHandler {
    /// `settings` and `tuning` are those of the rig that `run` was made from.
    pub(crate) fn new(run: Controller, settings: Settings, tuning: Tuning) -> Self {
        Self {
            run,
            settings: Arc::new(settings),
            tuning: Arc::new(Mutex::new(tuning)),
            diagnostic_lock: Arc::default(),
            revision: Arc::default(),
            owners: Arc::default(),
        }
    }

    /// The run.
    pub(crate) fn run(&self) -> &Controller {
        &self.run
    }

    /// After the run has finished, a handler that reads its final state.
    pub(super) fn after_the_end(&self) -> Option<Self> {
        Some(Self {
            run: self.run.after_the_end()?,
            ..self.clone()
        })
    }

    pub(crate) fn lease(&self) -> Lease<'_> {
        Lease::new(&self.run, &self.owners)
    }

    /// The fields of the reply. Subscriptions and leases belong to a connection, so they are refused here.
    pub(crate) fn answer(&self, request: &Request) -> Result<Value> {
        let (asked, cycles) = (Instant::now(), self.run.status().cycles);
        self.dispatch(request).map_err(|error| {
            let has_stalled = asked.elapsed() > STALLED_AFTER && self.run.status().cycles == cycles;
            if has_stalled && error.help().is_none() {
                error.with_help(
                    "the loop stands still, as it does while it waits for a program or a link in \
                     lockstep; only `status` is answered until it goes on",
                )
            } else {
                error
            }
        })
    }

    fn dispatch(&self, request: &Request) -> Result<Value> {
        let run = &self.run;
        let moment = match request {
            Request::Status {} => return Ok(self.status()),
            Request::List {} => return self.list(),
            Request::Describe {} => return self.describe(),
            Request::Survey {} => return self.survey(),
            Request::Pose {} => return self.pose(),
            Request::Terrain { plant, x, y } => return self.terrain(plant, x, y),
            Request::Get { signals } => return self.get(signals),
            Request::Set { signal, value } => run.set(signal, *value),
            Request::Force { signal, value } => self.owners.force(run, (signal, *value), None),
            Request::Release { signal } => self.owners.release(run, signal.as_deref()),
            Request::Unforce { signal } => self.owners.unforce(run, signal),
            Request::Lease {} | Request::Drive { .. } => {
                Err(Error::new("a lease needs a connection"))
            }
            Request::Param { values } => self.change(values),
            Request::Inject { fault } => self.inject(fault),
            Request::Withdraw {} => run.withdraw(),
            Request::WithdrawFault { fault } => run.withdraw_fault(*fault),
            Request::Uds {
                tester,
                request,
                functional,
            } => {
                return self.diagnose(tester.as_deref(), request, *functional);
            }
            Request::StepUntil { condition, within } => {
                let condition = self.tuning().condition(condition)?;
                let (moment, holds) = run.step_until(condition, self.steps(within)?)?;
                return Ok(merged(json!(moment), json!({ "holds": holds })));
            }
            Request::Pause {} => run.pause(),
            Request::Step { count } => run.step(count.unwrap_or(1)),
            Request::Resume {} => run.resume(),
            Request::Reset {} => run.reset(),
            Request::Stop {} => run.stop(),
            Request::Finish {} => run.finish(),
            Request::Checks {} => return self.checks(),
            Request::Subscribe { .. } | Request::Unsubscribe { .. } => {
                Err(Error::new("a subscription needs a connection"))
            }
        };
        Ok(json!(moment?))
    }

    pub(super) fn status(&self) -> Value {
        let about = json!({
            "protocol": PROTOCOL,
            "rig": self.settings.name,
            "clock": self.settings.clock,
            "step_s": self.settings.step.seconds(),
            "duration_s": self.settings.duration.map(|span| span.seconds()),
            "last_fault": self.run.faults().last(),
        });
        merged(json!(self.run.status()), about)
    }

    pub(super) fn list(&self) -> Result<Value> {
        let catalogue = self.run.catalogue();
        let (moment, forced) = self.run.forced()?;
        let signals = catalogue.signals.iter().enumerate().map(|(slot, signal)| {
            json!({
                "name": signal.name,
                "unit": signal.unit,
                "settable": signal.writer == Writer::Nothing,
                "forced": forced.contains(&slot),
            })
        });
        let columns = catalogue.columns.iter();
        let columns =
            columns.map(|(name, slot)| (name.clone(), json!(catalogue.signals[*slot].name)));
        let tuning = self.tuning();
        let params = tuning.params().iter().map(|(name, text)| {
            let typed = serde_json::from_str(text)
                .ok()
                .filter(|value: &Value| !value.is_string());
            (name.clone(), typed.unwrap_or_else(|| json!(text)))
        });
        let lists = json!({
            "signals": signals.collect::<Vec<_>>(),
            "columns": columns.collect::<Map<_, _>>(),
            "params": params.collect::<Map<_, _>>(),
        });
        Ok(merged(json!(moment), lists))
    }

    pub(super) fn get(&self, signals: &[String]) -> Result<Value> {
        let names: Vec<&str> = signals.iter().map(String::as_str).collect();
        let (moment, values) = self.run.get(&names)?;
        let values: Map<_, _> = signals
            .iter()
            .cloned()
            .zip(values.into_iter().map(Value::from))
            .collect();
        Ok(merged(json!(moment), json!({ "values": values })))
    }

    fn change(&self, values: &Map<String, Value>) -> Result<Moment> {
        (self.tuning().change(&self.run, &key_texts(values)))
            .inspect(|_| _ = self.revision.fetch_add(1, Relaxed))
    }

    fn inject(&self, keys: &Map<String, Value>) -> Result<Moment> {
        let mut keys = key_texts(keys);
        let length = keys.extract_if(.., |(key, _)| key == "for").next();
        let steps = length.map(|(_, time)| self.steps(&time)).transpose()?;
        let fault = self.tuning().fault(keys)?;
        self.run.inject(fault, steps)
    }

    fn diagnose(&self, tester: Option<&str>, words: &str, functional: bool) -> Result<Value> {
        let diagnostic = self.tuning().diagnostic(tester, words, functional)?;
        let _lock = self
            .diagnostic_lock
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let count = self.run.send_diagnostic(&diagnostic)?;
        let has_ended = format!("{}.{COMMANDS} == {count}", diagnostic.tester.name);
        // In real time the buses go on through a pause.
        let has_ended = (self.settings.clock == Clock::Free)
            .then(|| self.tuning().condition(&has_ended))
            .transpose()?;
        let (moment, answer) = self.run.await_diagnostic(&diagnostic.tester, has_ended)?;
        Ok(merged(json!(moment), answer.to_json(&diagnostic.request)))
    }

    fn steps(&self, time: &str) -> Result<u64> {
        let span = time
            .parse::<Span>()
            .map_err(|cause| Error::new(cause.to_string()))?;
        Ok(span.steps_to_cover(self.settings.step))
    }

    /// Follows a change of parameters during playback.
    #[cfg(feature = "console")]
    pub(crate) fn set_tuning(&self, tuning: Tuning) {
        *self.tuning() = tuning;
        self.revision.fetch_add(1, Relaxed);
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision.load(Relaxed)
    }

    pub(super) fn period(&self) -> f64 {
        self.settings.step.seconds()
    }

    pub(super) fn tuning(&self) -> MutexGuard<'_, Tuning> {
        self.tuning.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
