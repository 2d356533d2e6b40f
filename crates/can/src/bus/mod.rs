//! One bus: its nodes, the wire between them, and its way to the outside.

mod counts;
mod guests;
mod step;
mod testers;
mod watching;

use std::{path::Path, sync::Arc};

use super::{
    dbc::Database,
    frame::{Filter, Frame, Id},
    injection::{Injector, parties},
    link::{BusState, Demands, Interface, Link, Needs, Pace, Service},
    log::{Player, Recorder, Tap},
    node::Node,
    settings::Settings,
    standby::{Alarm, Standby},
    uds::Tester,
    wire::Wire,
};
use guests::Guests;
pub use guests::MAX_FRAMES;
use hardloop_core::{
    input::{Error, Place, Result},
    signal::Span,
    sys::clock,
};

/// The mailbox of an injected flood, which belongs to no member.
const FLOOD: usize = 0;

/// A node on a bus. The first is the rig's own, and the others are virtual ECUs.
pub(super) struct Member {
    pub name: String,
    pub node: Node,
    pub first_mailbox: usize,
}

/// Whose a mailbox is.
#[derive(Clone)]
struct Owner {
    member: usize,
    message: usize,
    /// Frames lost on this thread. The link counts those that it loses.
    dropped: u64,
    /// Frames that an injected fault kept off the bus.
    withheld: u64,
}

impl Owner {
    fn new(member: usize, message: usize) -> Self {
        Self {
            member,
            message,
            dropped: 0,
            withheld: 0,
        }
    }
}

pub(super) struct Bus {
    pub name: String,
    pub settings: Settings,
    pub database: Arc<Database>,
    pub members: Vec<Member>,
    pub guests: Guests,
    pub testers: Vec<Tester>,
    pub injector: Injector,
    owners: Vec<Owner>,
    wire: Wire,
    link: Option<Link>,
    player: Option<Player>,
    /// In a replay, the frames from outside for the next step, with their stamps.
    pub stand_in: Option<Vec<(Frame, u64)>>,
    /// The interface's state and its count of error frames, as the last step saw them.
    condition: (BusState, u64),
    /// The way to the log, unless the link has it.
    tap: Option<Tap>,
    recorder: Option<Recorder>,
    step: Span,
    steps: u64,
    /// The time of the last step's start and end, counted in steps from zero.
    window_ns: (u64, u64),
    /// That time at the zero of the clock that is part of the state. A restore moves it.
    origin_ns: u64,
    /// The caller's clock when the last step ended.
    handed_over_ns: u64,
}

impl Bus {
    pub fn new(name: &str, settings: Settings, database: Arc<Database>, step: Span) -> Self {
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
            guests: Guests::default(),
            testers: Vec::new(),
            owners: vec![Owner::new(usize::MAX, 0)],
            link: None,
            player: None,
            stand_in: None,
            condition: (BusState::Active, 0),
            tap: None,
            recorder: None,
            step,
            steps: 0,
            window_ns: (0, 0),
            handed_over_ns: 0,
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
        let (member, first_mailbox) = (self.members.len(), self.owners.len());
        for (message, sender) in node.senders.iter_mut().enumerate() {
            let id = sender.message.id;
            sender.muted = listen_only || self.settings.listen_only;
            if let Some(rival) = self.sender_of(id).filter(|_| !sender.muted) {
                let text = format!(
                    "`{name}` and `{rival}` both send the identifier 0x{id} on bus `{}`",
                    self.name
                );
                return Err(Error::at(place, text));
            }
            let pages = sender.mailboxes().len();
            self.wire
                .add_message(sender.template, pages, sender.protection.as_ref());
            self.owners
                .extend(std::iter::repeat_n(Owner::new(member, message), pages));
        }
        self.members.push(Member {
            name: name.to_owned(),
            node,
            first_mailbox,
        });
        self.injector.parties = parties(&self.members, &self.database);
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

    fn demands(&self) -> Demands {
        let sent = self.wire.frames().skip(FLOOD + 1);
        let mut sent = sent.filter(|_| !self.settings.listen_only).peekable();
        let sends = sent.peek().is_some();
        let receivers = self.members.iter().flat_map(|it| &it.node.receivers);
        let received = receivers.map(|it| (it.message.id, it.message.format));
        let mut messages = sent.map(|it| (it.id(), it.format())).chain(received);
        Demands {
            sends,
            fd_message: messages.find_map(|(id, format)| format.is_fd().then_some(id)),
            bitrate: self.settings.bitrate,
        }
    }

    /// Whether it has safe values, and an interface or a log that another thread can send them to.
    pub fn has_standby(&self) -> bool {
        let mut senders = self.members.iter().flat_map(|it| &it.node.senders);
        (self.link.is_some() || self.tap.is_some()) && senders.any(|it| it.has_safe_frames())
    }

    /// Opens the interface, and the log if there is one.
    pub fn open(
        &mut self,
        service: &mut Service,
        pace: Pace,
        alarm: &Alarm,
        safe_frames_folder: Option<&Path>,
    ) -> Result<()> {
        let nodes = || self.members.iter().map(|member| &member.node);
        let mut filters: Vec<Filter> = nodes().flat_map(Node::filters).collect();
        let responses = self.testers.iter().map(|it| it.settings().transport.from);
        filters.extend(responses.map(|address| Filter::exact(address.id)));
        filters.sort_unstable();
        filters.dedup();
        let hears_all = !self.guests.is_empty();
        if let Some(capture) = &self.settings.capture {
            // The rig takes the place of whichever node sent its identifiers in the capture.
            let own: Vec<_> = nodes().flat_map(Node::sent_ids).collect();
            filters.retain(|filter| !own.contains(&filter.id));
            self.player = Some(Player::load(capture, |id| {
                (hears_all || filters.iter().any(|filter| filter.passes(id))) && !own.contains(&id)
            })?);
        }
        let needs = Needs {
            filters: (self.settings.log.is_none() && !hears_all).then_some(filters),
            mailboxes: self.wire.frames().copied().collect(),
            demands: self.demands(),
            sealers: self.wire.sealers.clone(),
        };
        self.link = service
            .connect(&mut self.settings.interface, needs)
            .map_err(|error| error.or_at(&self.settings.place))?;

        let mut standby = Standby::new(&self.members, alarm);
        if let (Interface::SocketCan(name), Some(folder)) =
            (&self.settings.interface, safe_frames_folder)
        {
            standby.keep_in(folder, name, &self.wire.sealers)?;
        }
        if self.link.is_some() {
            service.stand_by_last(std::mem::take(&mut standby));
        }

        let Some((path, place)) = &self.settings.log else {
            return Ok(());
        };
        let (channel, origin_ns) = match &self.settings.interface {
            Interface::SocketCan(name) => (name, Some(clock::now())),
            Interface::Slcan(_) => (&self.name, Some(clock::now())),
            Interface::Virtual | Interface::Log(_) => (&self.name, None),
        };
        let (recorder, tap) = Recorder::start(
            path,
            channel,
            origin_ns,
            pace,
            (standby, self.wire.sealers.clone()),
        )
        .map_err(|error| error.or_at(place))?;
        self.recorder = Some(recorder);
        match self.link {
            Some(_) => service.tap_last(tap),
            None => self.tap = Some(tap),
        }
        Ok(())
    }

    /// Finishes the log. The CAN thread has stopped.
    pub fn close(&mut self) {
        // The last frames, such as the safe ones, have had no step to arrive in.
        if let Some(mut tap) = self.tap.take() {
            self.wire.clone().run(u64::MAX, |frame, mailbox, ended_ns| {
                tap.record(ended_ns, frame, self.owners[mailbox].member == 0);
            });
        }
        self.recorder.iter_mut().for_each(Recorder::finish);
    }
}
