//! All the buses of a rig, behind the few calls that a runtime makes.

mod diagnostics;
mod logs;
mod seat;
mod testing;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    audit::Audit,
    bus::Bus,
    dbc::Database,
    frame::Frame,
    injection::{Injection, Targets},
    link::{Interface, Pace, Service},
    log::ExistingLog,
    monitor::{Chart, Traffic},
    node::{Input, Node, NonFinite},
    settings::Settings,
    sighting::FrameEvent,
    standby::{Alarm, AlarmOnPanic},
    statistics::{Statistics, Totals, Troubles},
};
use crate::keys;
use hardloop_core::{
    input::{self, Error, Fields, Loader, Result, Scope, Source},
    signal::{Port, Span, StateVisitor},
};
pub use seat::Seat;
pub use testing::MessageId;

/// Above this load, frames of low priority wait many times their own length.
const HEAVY_LOAD: f64 = 0.9;

/// A node of a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId {
    bus: usize,
    /// Its index among the bus's members, or else among its testers.
    member: usize,
    role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Member,
    Tester,
    /// One of a tester's dialogues.
    Dialogue(usize),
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
    /// It is dropped first, while the threads that it calls on are still there.
    alarm: AlarmOnPanic,
    safe_frames_folder: Option<PathBuf>,
    step: Span,
    buses: Vec<Bus>,
    databases: Vec<(Arc<Source>, Arc<Database>)>,
    service: Option<Service>,
}

impl Network {
    /// A network of no buses, for a loop of this step.
    pub fn new(step: Span) -> Self {
        Self {
            alarm: AlarmOnPanic::default(),
            safe_frames_folder: None,
            step,
            buses: Vec::new(),
            databases: Vec::new(),
            service: None,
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
        let settings = Settings::read(fields, &database, scope, loader)?;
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
            role: Role::Member,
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
        let database = Arc::new(Database::parse(&source, loader)?);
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
            Role::Member => self.node(id).outputs(),
            Role::Tester => &testers[id.member].outputs,
            Role::Dialogue(index) => &testers[id.member].dialogues()[index].outputs,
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
                Settings {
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

    /// Holds a bus against the capture at `path`. The bus needs no naming if there is only one.
    pub fn audit(&self, bus: Option<&str>, path: &Path) -> Result<Audit> {
        let names = || self.buses.iter().map(|known| known.name.as_str());
        match (bus, &self.buses[..]) {
            (_, []) => Err(Error::new("the rig has no bus to hold a capture against")),
            (None, [only]) => Audit::of(only, path),
            (None, _) => Err(Error::new("the rig has several buses").with_help(format!(
                "write BUS=CAPTURE, with one of: {}",
                Vec::from_iter(names()).join(", ")
            ))),
            (Some(name), buses) => match buses.iter().find(|known| known.name == name) {
                Some(bus) => Audit::of(bus, path),
                None => Err(Error::new(format!("unknown bus `{name}`")).suggesting(name, names())),
            },
        }
    }

    /// Opens the outside interfaces. If there are any, the CAN thread starts, and first calls
    /// `on_thread_start`, which can set its priority and its cores.
    pub fn open(
        &mut self,
        pace: Pace,
        on_thread_start: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        self.claim_logs(ExistingLog::Keep)?;
        let mut service = Service::new(pace)?;
        for bus in &mut self.buses {
            bus.open(
                &mut service,
                pace,
                &self.alarm.0,
                self.safe_frames_folder.as_deref(),
            )?;
        }
        service.start(on_thread_start)?;
        self.service = Some(service);
        Ok(())
    }

    /// Has [`open`](Self::open) keep the safe frames of each SocketCAN interface in a file there.
    pub fn keep_safe_frames_in(&mut self, folder: Option<&Path>) {
        self.safe_frames_folder = folder.map(Path::to_owned);
    }

    /// What makes other threads send the safe values, and keep back every later frame.
    pub fn alarm(&self) -> Alarm {
        self.alarm.0.clone()
    }

    /// Whether the [`alarm`](Self::alarm) has any to send, to an interface or a log.
    pub fn has_standby(&self) -> bool {
        self.buses.iter().any(Bus::has_standby)
    }

    /// Decodes the frames that have arrived since the last step.
    pub fn begin_step(&mut self, taken: impl FnMut(&Arrival)) {
        self.begin_watched_step(taken, |_| {});
    }

    /// [`begin_step`](Self::begin_step), where `seen` is told of every frame.
    pub fn begin_watched_step(
        &mut self,
        mut taken: impl FnMut(&Arrival),
        mut seen: impl FnMut(FrameEvent),
    ) {
        for (bus, each) in self.buses.iter_mut().enumerate() {
            each.deliver(
                |&frame, arrived_ns| {
                    taken(&Arrival {
                        bus,
                        frame,
                        arrived_ns,
                    })
                },
                |&frame, sender, (stamp_ns, arrived_ns)| {
                    seen(FrameEvent {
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

    /// Lets [`feed`](Self::feed) stand in for the outside, in place of [`open`](Self::open).
    pub fn stand_in(&mut self) {
        for bus in &mut self.buses {
            bus.stand_in = Some(Vec::new());
            bus.guests.submitted.clear();
        }
    }

    /// Queues a frame from outside for the next step.
    pub fn feed(&mut self, bus: usize, frame: Frame, stamp_ns: u64) {
        if let Some(frames) = self
            .buses
            .get_mut(bus)
            .and_then(|bus| bus.stand_in.as_mut())
        {
            frames.push((frame, stamp_ns));
        }
    }

    /// Shows `state` what the last step took from the interfaces, besides frames.
    pub fn visit_conditions(&mut self, state: &mut StateVisitor<'_>) {
        self.buses
            .iter_mut()
            .for_each(|bus| bus.visit_condition(state));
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
            Role::Member => self.node(id).publish(outputs),
            Role::Tester => outputs.fill(testers[id.member].commands() as f64),
            Role::Dialogue(index) => {
                outputs.copy_from_slice(&testers[id.member].dialogues()[index].published);
            }
        }
    }

    /// Takes a node's inputs. If one is not finite it takes none.
    pub fn sample(&mut self, id: NodeId, inputs: &[f64]) -> std::result::Result<(), NonFinite> {
        let bus = &mut self.buses[id.bus];
        match id.role {
            Role::Member => return bus.members[id.member].node.sample(inputs),
            Role::Tester => {}
            Role::Dialogue(index) => {
                let is_due = inputs.last().is_some_and(|&due| due != 0.0);
                bus.testers[id.member].dialogues_mut()[index].is_due = is_due;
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
        if queued && let Some(service) = &self.service {
            service.wake();
        }
    }

    /// What faults can be injected into. Any thread can read injections with it.
    pub fn targets(&self) -> Arc<Targets> {
        Arc::new(Targets::of(&self.buses))
    }

    /// Puts a fault in force, in the place of any that `owner` has. Returns false if its bus has
    /// too many. It allocates nothing.
    pub fn inject(&mut self, owner: u32, injection: Injection) -> bool {
        self.withdraw(owner);
        self.buses
            .get_mut(injection.bus)
            .is_some_and(|bus| bus.injector.inject(owner, injection))
    }

    /// Ends the fault that `owner` has in force, if any.
    pub fn withdraw(&mut self, owner: u32) {
        self.buses
            .iter_mut()
            .for_each(|bus| bus.injector.withdraw(owner));
    }

    /// Shows `state` the nodes, the injected faults, and the frames on their way between them.
    pub fn visit_state(&mut self, state: &mut StateVisitor<'_>) {
        self.buses.iter_mut().for_each(|bus| bus.visit_state(state));
    }

    /// The frames so far. It allocates nothing.
    pub fn totals(&self) -> Totals {
        self.buses.iter().map(Bus::totals).sum()
    }

    /// What is wrong now. It allocates nothing.
    pub fn troubles(&self) -> Troubles {
        let mut sum = Troubles::default();
        self.buses.iter().for_each(|bus| bus.add_troubles(&mut sum));
        sum
    }

    /// What is constant about each bus.
    pub fn charts(&self) -> Arc<[Chart]> {
        self.buses.iter().map(Bus::chart).collect()
    }

    /// Adds what has gone wrong with each message. It allocates nothing.
    pub fn add_mishaps(&self, traffic: &mut Traffic) {
        for (index, bus) in self.buses.iter().enumerate() {
            bus.add_mishaps(index, traffic);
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
        self.service = None;
        self.buses.iter_mut().for_each(Bus::close);
        self.release_logs();
        self.statistics()
    }
}
