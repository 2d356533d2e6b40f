//! The kernel's `struct can_frame` and `struct canfd_frame`, and its error frames.

use libc::{CAN_EFF_FLAG, CAN_ERR_FLAG, CAN_MTU, CAN_RTR_FLAG, CANFD_BRS, CANFD_FDF, CANFD_MTU};

use crate::{
    bus_state::BusState,
    frame::{Format, Frame, Id},
    interface::InterfaceEvent,
};

/// The offset of the data in `struct can_frame` and `struct canfd_frame`.
pub(super) const HEADER_BYTES: usize = 8;

pub(super) fn to_datagram(frame: &Frame) -> ([u8; CANFD_MTU], usize) {
    let (remote, flags, length) = match frame.format() {
        Format::Classic => (0, 0, CAN_MTU),
        Format::Remote => (CAN_RTR_FLAG, 0, CAN_MTU),
        Format::Fd => (0, CANFD_FDF, CANFD_MTU),
        Format::FdSwitched => (0, CANFD_FDF | CANFD_BRS, CANFD_MTU),
    };
    let mut bytes = [0; CANFD_MTU];
    bytes[..4].copy_from_slice(&(frame.id().flagged() | remote).to_ne_bytes());
    (bytes[4], bytes[5]) = (frame.length() as u8, flags as u8);
    bytes[HEADER_BYTES..].copy_from_slice(frame.payload());
    (bytes, length)
}

pub(super) fn from_datagram(bytes: &[u8]) -> Option<Frame> {
    let (&[a, b, c, d, length, flags, ..], data) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let word = u32::from_ne_bytes([a, b, c, d]);
    let format = match bytes.len() {
        _ if word & CAN_ERR_FLAG != 0 => return None,
        CAN_MTU if word & CAN_RTR_FLAG != 0 => Format::Remote,
        CAN_MTU => Format::Classic,
        CANFD_MTU if i32::from(flags) & CANFD_BRS != 0 => Format::FdSwitched,
        CANFD_MTU => Format::Fd,
        _ => return None,
    };
    Frame::new(
        Id::truncating(word, word & CAN_EFF_FLAG != 0),
        format,
        data.get(..length.into())?,
    )
}

/// What a SocketCAN error frame reports: every event of its class bits, and the new state if it
/// gives one. `controller` is the frame's second data byte.
pub(super) fn read_error_frame(
    class: u32,
    controller: u8,
) -> (impl Iterator<Item = InterfaceEvent>, Option<BusState>) {
    let controller = if class & 0x04 != 0 { controller } else { 0 };
    let (of_class, of_controller) = (
        |mask: u32| class & mask != 0,
        |mask: u8| controller & mask != 0,
    );
    let events = [
        (true, InterfaceEvent::ErrorFrame),
        (of_class(0x01), InterfaceEvent::TransmitTimeout),
        (of_class(0x08), InterfaceEvent::ProtocolViolation),
        (of_class(0x10), InterfaceEvent::TransceiverFault),
        (of_class(0x20), InterfaceEvent::NoAcknowledge),
        (of_class(0x80), InterfaceEvent::BusError),
        (of_controller(0x03), InterfaceEvent::ControllerOverflow),
    ];
    let states = [
        (of_class(0x40), BusState::BusOff),
        (of_controller(0x30), BusState::Passive),
        (of_controller(0x0C), BusState::Warning),
        (of_class(0x100) || of_controller(0x40), BusState::Active),
    ];
    let state = states
        .into_iter()
        .find_map(|(set, state)| set.then_some(state));
    (
        events
            .into_iter()
            .filter_map(|(set, event)| set.then_some(event)),
        state,
    )
}
