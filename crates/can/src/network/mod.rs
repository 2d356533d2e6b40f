//! All the buses of a rig, behind the few calls that a runtime makes.

mod diagnostics;
mod lockstep;
mod logs;
mod supervision;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    bus::{Bus, BusSettings, CaptureCheck},
    clock_mode::ClockMode,
    database::{Database, dbc},
    failsafe::{FailsafeTrigger, TriggerOnPanic},
    frame::Frame,
    frame_event::FrameEvent,
    injection::{BusTargets, Injection, InjectionTargets},
    interface::{CanThread, Interface},
    keys,
    log::ExistingLog,
    monitor::{BusInfo, TrafficSnapshot},
    node::{Input, Node, NonFinite},
    statistics::{BusFaults, Statistics, Totals},
};

use hardloop_core::{
    input::{self, Error, Fields, Loader, Result, Scope, Source},
    signal::{Port, Span, StateVisitor},
};
pub use lockstep::ProgramId;
pub use supervision::{MessageId, SentMessage};

/// Above this load, frames of low priority wait many times their own length.
const HEAVY_LOAD: f64 = 0.9;

/// A node of a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId {
    bus: usize,
    /// Its index among the bus's members, or else among its testers.
    member: usize,
    role: NodeRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NodeRole {
    Member,
    Tester,
    /// One of a tester's sequences.
    Sequence(usize),
}

/// A frame that one of the rig's own nodes has just taken.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// The bus, counted in the order of [`Network::add_bus`].
    pub bus: usize,
    /// The frame.
    pub frame: Frame,
    /// When it arrived, on `CLOCK_MONOTONIC`, or for an in-process bus on the clock that
    /// [`Network::end_step`] is given.
    pub arrived_ns: u64,
}

/// Buses, each with its nodes and perhaps an outside interface.
///
/// A step is [`begin_step`](Self::begin_step), then [`publish`](Self::publish) and
/// [`sample`](Self::sample) for any of the nodes, then [`end_step`](Self::end_step). None of
/// these allocates or locks. A step without samples sends the values last sampled, so cyclic
/// frames go on while a plant is paused.
pub struct Network {
    /// Dropped first, while the threads that it triggers still run.
    trigger: TriggerOnPanic,
    safe_frames_folder: Option<PathBuf>,
    step: Span,
    buses: Vec<Bus>,
    databases: Vec<(Arc<Source>, Arc<Database>)>,
    can_thread: Option<CanThread>,
}

impl Network {
    /// A network of no buses, for a loop of this step.
    pub fn new(step: Span) -> Self {
        Self {
            trigger: TriggerOnPanic::default(),
            safe_frames_folder: None,
            step,
            buses: Vec::new(),
            databases: Vec::new(),
            can_thread: None,
        }
    }

    /// Adds the bus of a `[bus.NAME]` section, and the rig's own node on it.
    pub fn add_bus(
        &mut self,
        name: &str,
        section: &input::Node,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<NodeId> {
        let fields = keys::BUS.fields(section)?;
        let database = self.database(fields, scope, loader)?;
        let settings = BusSettings::read(fields, &database, scope, loader)?;
        self.buses
            .push(Bus::new(name, settings, database, self.step));
        self.join(name, "the rig", section, scope, loader)
    }

    /// Adds a virtual ECU's node to the bus named `bus`. The section's own interface, bit rates
    /// and log are ignored.
    pub fn join(
        &mut self,
        bus: &str,
        name: &str,
        section: &input::Node,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<NodeId> {
        let Some(index) = self.buses.iter().position(|known| known.name == bus) else {
            return Err(Error::unknown(
                &section.place,
                "bus",
                bus,
                self.buses.iter().map(|known| &known.name),
            ));
        };
        let fields = keys::BUS.fields(section)?;
        let database = self.database(fields, scope, loader)?;
        let node = Node::read(fields, &database, self.step, scope, loader)?;
        let bus = &mut self.buses[index];
        let before = bus.planned_load();
        let member = bus.join(
            name,
            node,
            fields.boolean_or("listen_only", false, scope)?,
            &section.place,
        )?;
        let load = bus.planned_load();
        let passes = |limit: f64| before <= limit && load > limit;
        if passes(1.0) || passes(HEAVY_LOAD) {
            let verdict = if load > 1.0 {
                "is overloaded, and will drop frames"
            } else {
                "is nearly overloaded"
            };
            let text = format!(
                "bus `{}` {verdict}: its cyclic frames need {:.0}% of {} bit/s",
                bus.name,
                100.0 * load,
                bus.settings.bitrate.nominal
            );
            loader.warn(
                section
                    .error(text)
                    .with_help("send less often, or set the real `bitrate`"),
            );
        }
        Ok(NodeId {
            bus: index,
            member,
            role: NodeRole::Member,
        })
    }

    fn database(
        &mut self,
        fields: Fields<'_>,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<Arc<Database>> {
        // Diagnostics alone need no database.
        if ["dbc", "send", "receive", "rest_bus"].map(|key| fields.get(key).is_none()) == [true; 4]
        {
            return Ok(Arc::default());
        }
        let source = loader.read_named(fields.require("dbc")?, fields.get("encoding"), scope)?;
        if let Some((_, database)) = self
            .databases
            .iter()
            .find(|(known, _)| Arc::ptr_eq(known, &source))
        {
            return Ok(Arc::clone(database));
        }
        let database = Arc::new(dbc::parse(&source, loader)?);
        self.databases.push((source, Arc::clone(&database)));
        Ok(database)
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.buses[id.bus].members[id.member].node
    }

    /// What [`Network::sample`] takes for a node.
    pub fn inputs(&self, id: NodeId) -> &[Input] {
        self.node(id).inputs()
    }

    /// What [`Network::publish`] gives for a node.
    pub fn outputs(&self, id: NodeId) -> &[Port] {
        let testers = &self.buses[id.bus].testers;
        match id.role {
            NodeRole::Member => self.node(id).outputs(),
            NodeRole::Tester => &testers[id.member].outputs,
            NodeRole::Sequence(index) => &testers[id.member].sequences()[index].outputs,
        }
    }

    /// A line about each bus. After [`Network::open`], an slcan server's port is the real one.
    pub fn describe(&self) -> Vec<String> {
        let describe = |bus: &Bus| {
            let node = &bus.members[0].node;
            let sent = match bus.settings.listen_only {
                true => "listen-only".to_owned(),
                false => format!("{} sent", node.senders.len()),
            };
            let (
                name,
                BusSettings {
                    interface, bitrate, ..
                },
            ) = (&bus.name, &bus.settings);
            format!(
                "bus {name} on {interface}: messages {sent}, {} received; load {:.1}% of {} kbit/s",
                node.receivers.len(),
                100.0 * bus.planned_load(),
                f64::from(bitrate.nominal) / 1000.0,
            )
        };
        self.buses.iter().map(describe).collect()
    }

    /// The interface of a node's bus.
    pub fn interface(&self, id: NodeId) -> &Interface {
        &self.buses[id.bus].settings.interface
    }

    /// Checks a bus against the capture at `path`. `bus` can be left out if there is only one.
    pub fn check_capture(&self, bus: Option<&str>, path: &Path) -> Result<CaptureCheck> {
        let names = || self.buses.iter().map(|known| known.name.as_str());
        match (bus, &self.buses[..]) {
            (_, []) => Err(Error::new("the rig has no bus to hold a capture against")),
            (None, [only]) => CaptureCheck::of(only, path),
            (None, _) => Err(Error::new("the rig has several buses").with_help(format!(
                "write BUS=CAPTURE, with one of: {}",
                Vec::from_iter(names()).join(", ")
            ))),
            (Some(name), buses) => match buses.iter().find(|known| known.name == name) {
                Some(bus) => CaptureCheck::of(bus, path),
                None => Err(Error::new(format!("unknown bus `{name}`")).suggesting(name, names())),
            },
        }
    }

    /// Opens the outside interfaces. If there are any, the CAN thread starts, and first calls
    /// `on_thread_start`, which can set its priority and its cores.
    pub fn open(
        &mut self,
        clock_mode: ClockMode,
        on_thread_start: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        self.claim_logs(ExistingLog::Keep)?;
        let mut can_thread = CanThread::new(clock_mode)?;
        for bus in &mut self.buses {
            bus.open(
                &mut can_thread,
                clock_mode,
                &self.trigger.0,
                self.safe_frames_folder.as_deref(),
            )?;
        }
        can_thread.start(on_thread_start)?;
        self.can_thread = Some(can_thread);
        Ok(())
    }

    /// Has [`open`](Self::open) keep the safe frames of each SocketCAN interface in a file there.
    pub fn keep_safe_frames_in(&mut self, folder: Option<&Path>) {
        self.safe_frames_folder = folder.map(Path::to_owned);
    }

    /// The trigger that makes other threads send the safe values and block every later frame.
    pub fn failsafe_trigger(&self) -> FailsafeTrigger {
        self.trigger.0.clone()
    }

    /// Whether the [`failsafe_trigger`](Self::failsafe_trigger) has safe values to send, to an
    /// interface or a log.
    pub fn has_failsafe(&self) -> bool {
        self.buses.iter().any(Bus::has_failsafe)
    }

    /// Decodes the frames that have arrived since the last step.
    pub fn begin_step(&mut self, on_accepted: impl FnMut(&Arrival)) {
        self.begin_step_with_events(on_accepted, |_| {});
    }

    /// [`begin_step`](Self::begin_step), which also calls `on_frame` with every frame.
    pub fn begin_step_with_events(
        &mut self,
        mut on_accepted: impl FnMut(&Arrival),
        mut on_frame: impl FnMut(FrameEvent),
    ) {
        for (bus, each) in self.buses.iter_mut().enumerate() {
            each.deliver(
                |&frame, arrived_ns| {
                    on_accepted(&Arrival {
                        bus,
                        frame,
                        arrived_ns,
                    })
                },
                |&frame, sender, (stamp_ns, arrived_ns)| {
                    on_frame(FrameEvent {
                        bus,
                        frame,
                        sender,
                        stamp_ns,
                        arrived_ns,
                    })
                },
            );
        }
    }

    /// Takes the place of [`open`](Self::open) in a replay, where
    /// [`replay_frame`](Self::replay_frame) supplies the frames from outside.
    pub fn enter_replay(&mut self) {
        for bus in &mut self.buses {
            bus.replayed_frames = Some(Vec::new());
            bus.programs.submitted.clear();
        }
    }

    /// Queues a frame from outside for the next step.
    pub fn replay_frame(&mut self, bus: usize, frame: Frame, stamp_ns: u64) {
        if let Some(frames) = self
            .buses
            .get_mut(bus)
            .and_then(|bus| bus.replayed_frames.as_mut())
        {
            frames.push((frame, stamp_ns));
        }
    }

    /// Saves or restores what the last step read from the interfaces, other than frames.
    pub fn visit_interface_states(&mut self, state: &mut StateVisitor<'_>) {
        self.buses
            .iter_mut()
            .for_each(|bus| bus.visit_interface_state(state));
    }

    /// The name and the interface of each bus.
    pub fn interfaces(&self) -> impl Iterator<Item = (&str, &Interface)> {
        self.buses
            .iter()
            .map(|bus| (bus.name.as_str(), &bus.settings.interface))
    }

    /// The interfaces on which something outside this process keeps its own time.
    pub fn outside_interfaces(&self) -> impl Iterator<Item = &Interface> {
        let all = self.interfaces().map(|(_, interface)| interface);
        all.filter(|interface| interface.is_outside())
    }

    /// Copies out a node's outputs.
    pub fn publish(&self, id: NodeId, outputs: &mut [f64]) {
        let testers = &self.buses[id.bus].testers;
        match id.role {
            NodeRole::Member => self.node(id).publish(outputs),
            NodeRole::Tester => outputs.fill(testers[id.member].commands() as f64),
            NodeRole::Sequence(index) => {
                outputs.copy_from_slice(&testers[id.member].sequences()[index].published);
            }
        }
    }

    /// Takes a node's inputs. If one is not finite it takes none.
    pub fn sample(&mut self, id: NodeId, inputs: &[f64]) -> std::result::Result<(), NonFinite> {
        let bus = &mut self.buses[id.bus];
        match id.role {
            NodeRole::Member => return bus.members[id.member].node.sample(inputs),
            NodeRole::Tester => {}
            NodeRole::Sequence(index) => {
                let is_due = inputs.last().is_some_and(|&due| due != 0.0);
                bus.testers[id.member].sequences_mut()[index].is_due = is_due;
            }
        }
        Ok(())
    }

    /// Sends the frames that are due. In real time the only system call is one that wakes the
    /// CAN thread, if it has work.
    pub fn end_step(&mut self, now_ns: u64) {
        self.send(|bus| bus.transmit(now_ns));
    }

    /// Sends every node's safe values at once. Each node keeps to them until its next sample.
    pub fn go_safe(&mut self, now_ns: u64) {
        self.send(|bus| bus.transmit_safe(now_ns));
    }

    fn send(&mut self, transmit: impl Fn(&mut Bus) -> bool) {
        let queued = self
            .buses
            .iter_mut()
            .fold(false, |queued, bus| transmit(bus) | queued);
        if queued && let Some(can_thread) = &self.can_thread {
            can_thread.wake();
        }
    }

    /// The targets of fault injection. Any thread can use them to read an injection.
    pub fn injection_targets(&self) -> Arc<InjectionTargets> {
        let buses = self.buses.iter().map(|bus| {
            let BusSettings {
                bitrate,
                listen_only,
                ..
            } = bus.settings;
            BusTargets::new(&bus.name, bitrate, listen_only, &bus.members, &bus.database)
        });
        Arc::new(InjectionTargets {
            buses: buses.collect(),
        })
    }

    /// Activates a fault, in place of any that `owner` has. Returns false if its bus has too many.
    /// It allocates nothing.
    pub fn inject(&mut self, owner: u32, injection: Injection) -> bool {
        self.withdraw(owner);
        self.buses
            .get_mut(injection.bus)
            .is_some_and(|bus| bus.injector.inject(owner, injection))
    }

    /// Ends the fault that `owner` has active, if any.
    pub fn withdraw(&mut self, owner: u32) {
        self.buses
            .iter_mut()
            .for_each(|bus| bus.injector.withdraw(owner));
    }

    /// Saves or restores the nodes, the injected faults, and the frames on their way between them.
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.buses.iter_mut().for_each(|bus| bus.visit_state(state));
    }

    /// The frames so far. It allocates nothing.
    pub fn totals(&self) -> Totals {
        self.buses.iter().map(Bus::totals).sum()
    }

    /// The present faults of the buses. It allocates nothing.
    pub fn faults(&self) -> BusFaults {
        let mut sum = BusFaults::default();
        self.buses.iter().for_each(|bus| bus.add_faults(&mut sum));
        sum
    }

    /// What is constant about each bus.
    pub fn bus_info(&self) -> Arc<[BusInfo]> {
        self.buses.iter().map(Bus::info).collect()
    }

    /// Adds each message's error counts to `traffic`. It allocates nothing.
    pub fn add_error_counts(&self, traffic: &mut TrafficSnapshot) {
        for (index, bus) in self.buses.iter().enumerate() {
            bus.add_error_counts(index, traffic);
        }
    }

    /// The counts so far, by bus and by message.
    pub fn statistics(&self) -> Statistics {
        Statistics {
            totals: self.totals(),
            buses: self.buses.iter().map(Bus::statistics).collect(),
        }
    }

    /// Lets the frames that still wait leave, stops the CAN thread, and gives the final counts.
    pub fn close(&mut self) -> Statistics {
        self.can_thread = None;
        self.buses.iter_mut().for_each(Bus::close);
        self.release_logs();
        self.statistics()
    }
}
