//! Messages from a peer.

use crate::io::{
    link::wire::Message,
    lockstep::protocol::{FRAME_BYTES, answer_length, read_frame, write_frame},
};
use hardloop_can::{
    Format, Frame, Id,
    interface::slcan::{parse_line, write_line},
    transport::{Address, Channel, ChannelSettings, Reception, TransmitStatus},
};

/// No request gets in without the token.
#[cfg(feature = "console")]
pub fn http(head: &[u8]) -> bool {
    use crate::console::{Access, Listener};

    const TOKEN: &str = "0123456789abcdef";
    static LISTENER: std::sync::LazyLock<Listener> = std::sync::LazyLock::new(|| {
        let access = Access {
            token: Some(TOKEN.to_owned()),
            ..Access::default()
        };
        Listener::open(([127, 0, 0, 1], 0).into(), access).unwrap()
    });
    let is_authorised = LISTENER.refusal(head).is_none();
    assert!(!is_authorised || head.windows(TOKEN.len()).any(|it| it == TOKEN.as_bytes()));
    is_authorised
}

/// A byte of options, then a frame on each line.
pub fn isotp(bytes: &[u8]) -> bool {
    let [options, rest @ ..] = bytes else {
        return false;
    };
    let address = |id| Address {
        id: Id::truncating(id, false),
        byte: (options & 1 != 0).then_some(0),
    };
    let mut settings = ChannelSettings::new(address(1), address(2));
    (settings.block_size, settings.max_length) = (options >> 4, 5000);
    let mut channel = Channel::new(settings);
    let status = TransmitStatus {
        is_idle: true,
        quiet_ns: u64::MAX,
        step_ns: 100_000_000,
    };
    channel.listen();
    let mut has_received = false;
    for data in rest.split(|&byte| byte == b'\n') {
        let frame = Frame::new(settings.from.id, Format::Fd, data);
        match frame.map(|frame| channel.accept(&frame)) {
            Some(Ok(Reception::Complete)) => {
                assert!(!channel.message().is_empty());
                has_received = true;
            }
            Some(Ok(_)) => {}
            Some(Err(_)) | None => channel.send(),
        }
        _ = channel.transmit(bytes, None, status, |frame| assert_eq!(frame.length(), 8));
    }
    has_received
}

/// Each message round-trips.
pub fn link(bytes: &[u8]) -> bool {
    let Ok(message) = Message::parse(bytes) else {
        return false;
    };
    assert_eq!(Message::parse(&message.to_bytes()), Ok(message));
    true
}

/// Each frame of a program's answer round-trips.
pub fn lockstep(bytes: &[u8]) -> bool {
    let length = answer_length(bytes, 0).ok();
    let answer = length.and_then(|length| bytes.get(16..length));
    for record in answer.unwrap_or_default().as_chunks::<FRAME_BYTES>().0 {
        if let Ok((bus, frame)) = read_frame(record) {
            assert_eq!(read_frame(&write_frame(&frame, bus, 0)), Ok((bus, frame)));
        }
    }
    answer.is_some()
}

/// Each frame round-trips.
pub fn slcan(line: &[u8]) -> bool {
    let Some(frame) = parse_line(line) else {
        return false;
    };
    let mut written = Vec::new();
    write_line(&frame, &mut written);
    assert_eq!(parse_line(written.trim_ascii_end()), Some(frame));
    true
}
