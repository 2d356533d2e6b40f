//! Noticing J1939 messages that come by the transport protocol, which is not reassembled.

use super::{Node, Route};
use crate::frame::{Filter, Frame, Id};

/// J1939's TP.CM, and the control bytes with which it announces a message: RTS and BAM.
const CONNECTION_MANAGEMENT: u32 = 0xEC << 16;

const PDU_FORMAT: u32 = 0x3FF << 16;

const ANNOUNCEMENTS: [u8; 2] = [0x10, 0x20];

/// From this PDU format on, a J1939 message has no destination.
const FIRST_BROADCAST_FORMAT: u8 = 0xF0;

impl Node {
    /// Lets through the frames that announce a multi-packet message, if it could be one of ours.
    pub(super) fn announcement_filter(&self) -> Option<Filter> {
        let id = Id::truncating(CONNECTION_MANAGEMENT, true);
        let mask = Filter::exact(id).mask & (PDU_FORMAT | !Id::MAX_EXTENDED);
        let has_j1939 = self.receivers.iter().any(|it| it.message.j1939);
        has_j1939.then_some(Filter { id, mask })
    }

    /// Marks the received message that this frame announces, if it announces one.
    #[inline]
    pub(super) fn note_announcement(&mut self, frame: &Frame) {
        let number = frame.id().number();
        if number & PDU_FORMAT != CONNECTION_MANAGEMENT {
            return;
        }
        let &[control, .., group, format, data_page] = frame.data() else {
            return;
        };
        let [source, destination, _, priority] = number.to_le_bytes();
        let specific = if format < FIRST_BROADCAST_FORMAT {
            destination
        } else {
            group
        };
        let announced = u32::from_le_bytes([source, specific, format, priority | data_page & 3]);
        let route = self.route(&Frame::eight_zeros(Id::truncating(announced, true)));
        if let Some(Route::Receiver(index)) = route.filter(|_| ANNOUNCEMENTS.contains(&control)) {
            self.receivers[index].history.is_multi_packet = true;
        }
    }
}
