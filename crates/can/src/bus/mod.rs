//! One bus: its nodes, the simulated wire between them, and its outside interface.

mod capture_check;
mod lockstep;
mod monitoring;
mod programs;
mod settings;
mod statistics;
mod step;
mod testers;

use std::{path::Path, sync::Arc};

use crate::{
    bus_state::BusState,
    clock_mode::ClockMode,
    database::Database,
    diagnostics::Tester,
    failsafe::{Failsafe, FailsafeTrigger},
    frame::{Filter, Frame, Id},
    injection::{Injector, nodes_of},
    interface::{CanThread, ControllerRequirements, Interface, InterfaceConfig, InterfaceHandle},
    log::{LogSink, LogWriter, Player},
    node::{Member, Node},
    wire::Wire,
};
pub use capture_check::CaptureCheck;
use hardloop_core::{
    input::{Error, Place, Result},
    signal::Span,
    sys::clock,
};
pub use programs::MAX_PROGRAM_FRAMES;
use programs::Programs;
pub(crate) use settings::BusSettings;

/// The mailbox of an injected flood, which belongs to no member.
const FLOOD_MAILBOX: usize = 0;

/// The member and the message that a mailbox belongs to.
#[derive(Clone)]
struct MailboxOwner {
    member: usize,
    message: usize,
    /// Frames lost on this thread. The interface counts those that it loses.
    dropped: u64,
    /// Frames that an injected fault kept off the bus.
    suppressed: u64,
}

impl MailboxOwner {
    fn new(member: usize, message: usize) -> Self {
        Self {
            member,
            message,
            dropped: 0,
            suppressed: 0,
        }
    }
}

pub(super) struct Bus {
    pub name: String,
    pub settings: BusSettings,
    pub database: Arc<Database>,
    pub members: Vec<Member>,
    pub programs: Programs,
    pub testers: Vec<Tester>,
    pub injector: Injector,
    mailbox_owners: Vec<MailboxOwner>,
    wire: Wire,
    handle: Option<InterfaceHandle>,
    player: Option<Player>,
    /// In a replay, the frames from outside for the next step, with their stamps.
    pub replayed_frames: Option<Vec<(Frame, u64)>>,
    /// The interface's state and its count of error frames, as the last step saw them.
    interface_state: (BusState, u64),
    /// The input of the log, unless the CAN thread has it.
    log_sink: Option<LogSink>,
    log_writer: Option<LogWriter>,
    step: Span,
    steps: u64,
    /// The time of the last step's start and end, counted in steps from zero.
    window_ns: (u64, u64),
    /// The origin of the bus time that is saved in the state. A restore moves it.
    origin_ns: u64,
    /// The caller's clock when the last step ended.
    step_ended_ns: u64,
}

impl Bus {
    pub fn new(name: &str, settings: BusSettings, database: Arc<Database>, step: Span) -> Self {
        let mut wire =
            Wire::new((settings.interface == Interface::Virtual).then_some(settings.bitrate));
        wire.add_message(Frame::BLANK, 1, None);
        Self {
            name: name.to_owned(),
            wire,
            injector: Injector::new(),
            origin_ns: 0,
            settings,
            database,
            members: Vec::new(),
            programs: Programs::default(),
            testers: Vec::new(),
            mailbox_owners: vec![MailboxOwner::new(usize::MAX, 0)],
            handle: None,
            player: None,
            replayed_frames: None,
            interface_state: (BusState::Active, 0),
            log_sink: None,
            log_writer: None,
            step,
            steps: 0,
            window_ns: (0, 0),
            step_ended_ns: 0,
        }
    }

    /// Adds the node that is described at `place`, and returns its index.
    pub fn join(
        &mut self,
        name: &str,
        mut node: Node,
        listen_only: bool,
        place: &Place,
    ) -> Result<usize> {
        let (member, first_mailbox) = (self.members.len(), self.mailbox_owners.len());
        for (message, sender) in node.senders.iter_mut().enumerate() {
            let id = sender.message.id;
            sender.muted = listen_only || self.settings.listen_only;
            if let Some(other_sender) = self.sender_of(id).filter(|_| !sender.muted) {
                let text = format!(
                    "`{name}` and `{other_sender}` both send the identifier 0x{id} on bus `{}`",
                    self.name
                );
                return Err(Error::at(place, text));
            }
            let mailboxes = sender.mailboxes().len();
            self.wire
                .add_message(sender.template, mailboxes, sender.protection.as_ref());
            self.mailbox_owners.extend(std::iter::repeat_n(
                MailboxOwner::new(member, message),
                mailboxes,
            ));
        }
        self.members.push(Member {
            name: name.to_owned(),
            node,
            first_mailbox,
        });
        self.injector.target_nodes = nodes_of(&self.members, &self.database);
        Ok(member)
    }

    /// The name of the member that sends this identifier.
    fn sender_of(&self, id: Id) -> Option<&str> {
        let sends_it = |member: &&Member| member.node.sent_ids().any(|sent| sent == id);
        self.members
            .iter()
            .find(sends_it)
            .map(|member| &*member.name)
    }

    /// The share of the bus that cyclic frames take: those that the nodes send, and those that
    /// they expect from outside at the DBC's cycle times.
    pub fn planned_load(&self) -> f64 {
        let share = |frame: &Frame, seconds: f64| {
            self.settings.bitrate.duration_ns(frame) as f64 * 1e-9 / seconds
        };
        let mut shares = std::collections::BTreeMap::new();
        let nodes = || self.members.iter().map(|member| &member.node);
        for message in nodes()
            .flat_map(|node| &node.receivers)
            .map(|receiver| &receiver.message)
        {
            if let (Some(frame), Some(ms)) = (message.blank_frame(), message.cycle_ms) {
                shares.insert(message.id, share(&frame, ms * 1e-3));
            }
        }
        for sender in nodes()
            .flat_map(|node| &node.senders)
            .filter(|sender| !sender.muted)
        {
            let period = sender
                .timing
                .period
                .map_or(f64::INFINITY, |period| period.max(self.step).seconds());
            shares.insert(sender.message.id, share(&sender.template, period));
        }
        shares.values().fold(0.0, |sum, share| sum + share)
    }

    fn requirements(&self) -> ControllerRequirements {
        let sent = self.wire.frames().skip(FLOOD_MAILBOX + 1);
        let mut sent = sent.filter(|_| !self.settings.listen_only).peekable();
        let sends = sent.peek().is_some();
        let receivers = self.members.iter().flat_map(|it| &it.node.receivers);
        let received = receivers.map(|it| (it.message.id, it.message.format));
        let mut messages = sent.map(|it| (it.id(), it.format())).chain(received);
        ControllerRequirements {
            sends,
            fd_message: messages.find_map(|(id, format)| format.is_fd().then_some(id)),
            bitrate: self.settings.bitrate,
        }
    }

    /// Whether it has safe values, and an interface or a log that another thread can send them to.
    pub fn has_failsafe(&self) -> bool {
        let mut senders = self.members.iter().flat_map(|it| &it.node.senders);
        (self.handle.is_some() || self.log_sink.is_some()) && senders.any(|it| it.has_safe_frames())
    }

    /// Opens the interface, and the log if there is one.
    pub fn open(
        &mut self,
        can_thread: &mut CanThread,
        clock_mode: ClockMode,
        trigger: &FailsafeTrigger,
        safe_frames_folder: Option<&Path>,
    ) -> Result<()> {
        let nodes = || self.members.iter().map(|member| &member.node);
        let mut filters: Vec<Filter> = nodes().flat_map(Node::filters).collect();
        let responses = self.testers.iter().map(|it| it.settings().transport.from);
        filters.extend(responses.map(|address| Filter::exact(address.id)));
        filters.sort_unstable();
        filters.dedup();
        let receives_all = !self.programs.is_empty();
        if let Some(capture) = &self.settings.capture {
            // The rig takes the place of whichever node sent its identifiers in the capture.
            let own: Vec<_> = nodes().flat_map(Node::sent_ids).collect();
            filters.retain(|filter| !own.contains(&filter.id));
            self.player = Some(Player::load(capture, |id| {
                (receives_all || filters.iter().any(|filter| filter.passes(id)))
                    && !own.contains(&id)
            })?);
        }
        let config = InterfaceConfig {
            filters: (self.settings.log.is_none() && !receives_all).then_some(filters),
            mailboxes: self.wire.frames().copied().collect(),
            requirements: self.requirements(),
            protectors: self.wire.protectors.clone(),
        };
        self.handle = can_thread
            .connect(&mut self.settings.interface, config)
            .map_err(|error| error.or_at(&self.settings.place))?;

        let mut failsafe = Failsafe::new(&self.members, trigger);
        if let (Interface::SocketCan(name), Some(folder)) =
            (&self.settings.interface, safe_frames_folder)
        {
            failsafe.store_in(folder, name, &self.wire.protectors)?;
        }
        if self.handle.is_some() {
            can_thread.set_failsafe_of_last(std::mem::take(&mut failsafe));
        }

        let Some((path, place)) = &self.settings.log else {
            return Ok(());
        };
        let (channel, origin_ns) = match &self.settings.interface {
            Interface::SocketCan(name) => (name, Some(clock::now())),
            Interface::Slcan(_) => (&self.name, Some(clock::now())),
            Interface::Virtual | Interface::Log(_) => (&self.name, None),
        };
        let (log_writer, log_sink) = LogWriter::start(
            path,
            channel,
            origin_ns,
            clock_mode,
            (failsafe, self.wire.protectors.clone()),
        )
        .map_err(|error| error.or_at(place))?;
        self.log_writer = Some(log_writer);
        match self.handle {
            Some(_) => can_thread.set_log_of_last(log_sink),
            None => self.log_sink = Some(log_sink),
        }
        Ok(())
    }

    /// Finishes the log. The CAN thread has stopped.
    pub fn close(&mut self) {
        // The last frames, such as the safe ones, have had no step to arrive in.
        if let Some(mut log_sink) = self.log_sink.take() {
            self.wire.clone().run(u64::MAX, |frame, mailbox, ended_ns| {
                log_sink.record(ended_ns, frame, self.mailbox_owners[mailbox].member == 0);
            });
        }
        self.log_writer.iter_mut().for_each(LogWriter::finish);
    }
}
