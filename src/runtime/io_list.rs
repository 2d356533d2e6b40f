//! Every [`Io`] of a machine, called in order.

use std::any::Any;

use super::{attached_io::AttachedIo, failure::Failure, signals::Signals};
use crate::io::{
    Cycle, FreezeHandler, Io, IoReport, OpenContext, Readiness, SafeReason, ShouldStop, can::CanIo,
};
use hardloop_core::{input::Result, signal::StateVisitor};

/// The CAN buses come first, even in a rig that has none. Recordings depend on the order.
pub(crate) struct IoList {
    all: Vec<AttachedIo>,
    /// Whether the rig has no bus, no program in lockstep and no other `Io`.
    pub(super) is_empty: bool,
    pub(super) has_buses: bool,
}

impl IoList {
    pub(crate) fn new(all: Vec<AttachedIo>) -> Self {
        let mut list = Self {
            all,
            is_empty: false,
            has_buses: false,
        };
        list.has_buses = !list.can().nodes.is_empty();
        list.is_empty = list.all.len() == 1 && !list.has_buses && list.can().lockstep.is_empty();
        list
    }

    pub(crate) fn all(&self) -> &[AttachedIo] {
        &self.all
    }

    /// The `Io` of this index, if it is a `T`.
    #[inline]
    pub(crate) fn get<T: Io>(&self, index: usize) -> Option<&T> {
        (&*self.all.get(index)?.io as &dyn Any).downcast_ref()
    }

    /// The `Io` of the section with this name, if it is a `T`.
    pub(crate) fn find_mut<T: Io>(&mut self, name: &str) -> Option<&mut T> {
        let mut all = self.all.iter_mut();
        let found = all.find(|it| it.section.as_ref().is_some_and(|it| it.name == name))?;
        (&mut *found.io as &mut dyn Any).downcast_mut()
    }

    /// For what only CAN has: diagnostics, faults on frames, and the bus monitor.
    #[inline]
    pub(crate) fn can(&self) -> &CanIo {
        self.get(0).expect("`new` has found it first")
    }

    #[inline]
    pub(crate) fn can_mut(&mut self) -> &mut CanIo {
        let first: &mut dyn Any = &mut *self.all[0].io;
        first.downcast_mut().expect("`new` has found it first")
    }

    /// A line about each bus, program, device and link.
    pub(crate) fn describe(&self) -> Vec<String> {
        let texts = self.all.iter().map(AttachedIo::describe);
        let lines = texts.flat_map(|text| Vec::from_iter(text.lines().map(str::to_owned)));
        lines.collect()
    }

    pub(crate) fn needs_real_time(&self) -> bool {
        self.all.iter().any(|it| it.io.needs_real_time())
    }

    pub(crate) fn exclusive_resources(&self) -> Vec<String> {
        let resources = self.all.iter().flat_map(|it| it.io.exclusive_resources());
        resources.collect()
    }

    pub(super) fn open(&mut self, context: &OpenContext) -> Result<()> {
        self.all.iter_mut().try_for_each(|it| it.open(context))
    }

    pub(super) fn freeze_handlers(&self) -> Vec<FreezeHandler> {
        let handlers = self.all.iter().filter_map(AttachedIo::freeze_handler);
        handlers.collect()
    }

    pub(super) fn start(&mut self, should_stop: &ShouldStop) {
        (self.all.iter_mut()).for_each(|it| it.io.start(should_stop.clone()));
    }

    #[inline]
    pub(super) fn synchronise(&mut self) -> Readiness {
        self.ask_all(|io| io.synchronise(), Readiness::Failed)
    }

    /// `fatal` is the least answer that fails the run.
    #[inline]
    pub(super) fn poll(&mut self, fatal: Readiness) -> Readiness {
        self.ask_all(|io| io.poll(), fatal)
    }

    /// Asks every one, because asking is also what sends a link's own sample.
    #[inline]
    fn ask_all(&mut self, ask: fn(&mut dyn Io) -> Readiness, fatal: Readiness) -> Readiness {
        if self.is_empty {
            return Readiness::Ready;
        }
        self.all.iter_mut().fold(Readiness::Ready, |least, it| {
            let readiness = ask(&mut *it.io);
            it.note_readiness(readiness, fatal);
            least.max(readiness)
        })
    }

    /// Reads all, and returns the first failure.
    #[inline]
    pub(super) fn read(
        &mut self,
        cycle: &mut Cycle<'_>,
        signals: &mut Signals,
    ) -> std::result::Result<(), Failure> {
        let outcomes = self.all.iter_mut().map(|it| it.read(cycle, signals));
        outcomes.fold(Ok(()), std::result::Result::and)
    }

    #[inline]
    pub(super) fn latch(&mut self, values: &[f64]) -> std::result::Result<(), Failure> {
        self.all.iter_mut().try_for_each(|it| it.latch(values))
    }

    #[inline]
    pub(super) fn write(&mut self, cycle: &Cycle<'_>) -> std::result::Result<(), Failure> {
        self.all.iter_mut().try_for_each(|it| it.write(cycle))
    }

    pub(super) fn go_safe(&mut self, reason: SafeReason, now_ns: u64) {
        (self.all.iter_mut()).for_each(|it| it.go_safe(reason, now_ns));
    }

    pub(super) fn stop(&mut self, has_failed: bool) {
        self.all.iter_mut().for_each(|it| it.io.stop(has_failed));
    }

    pub(super) fn close(&mut self, has_lost_peer: bool) -> IoReport {
        let mut report = IoReport {
            has_lost_peer,
            ..IoReport::default()
        };
        self.all.iter_mut().for_each(|it| it.close(&mut report));
        report
    }

    pub(super) fn explain(&self, block: usize) -> Option<String> {
        self.all.iter().find_map(|it| it.explain(block))
    }

    pub(super) fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.all.iter_mut().for_each(|it| it.visit_state(state));
    }

    pub(super) fn visit_inputs(&mut self, state: &mut StateVisitor<'_>) {
        self.all.iter_mut().for_each(|it| it.visit_inputs(state));
    }
}
