//! Making the socket, and saying why that fails.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
};

use nix::{
    errno::Errno,
    net::if_::if_nametoindex,
    sys::socket::{getsockopt, setsockopt, sockopt},
};
use socketcan::{CanFdSocket, Socket as _, SocketOptions};

use super::controller::Controller;
use crate::frame::Filter;
use hardloop_core::input::{Error, Result};

/// The kernel's limit on the filters of one socket.
const MAX_FILTERS: usize = 512;
const RECEIVE_BUFFER_BYTES: usize = 1 << 20;
/// The kernel doubles this, and then queues some 30 frames however long the interface's own
/// queue is. The rest wait with us, where a newer frame can replace them.
const SEND_BUFFER_BYTES: usize = 12 * 1024;
const LOST_ARBITRATION: u32 = 0x02;

/// A socket on an interface that is up, and what is behind that interface.
pub(super) fn connect(name: &str, filters: Option<&[Filter]>) -> Result<(OwnedFd, Controller)> {
    let attempt = || {
        let (socket, controller) = (bind(name, filters)?, Controller::read(name)?);
        // A driver hands a frame back once its controller has sent it.
        socket.set_recv_own_msgs(controller.is_hardware())?;
        Ok((socket.as_fd().try_clone_to_owned()?, controller))
    };
    attempt().map_err(|cause| explain(name, &cause))
}

fn bind(name: &str, filters: Option<&[Filter]>) -> io::Result<CanFdSocket> {
    // Index 0 means every interface. It tells a kernel without CAN from a missing interface.
    let index = if_nametoindex(name)
        .or_else(|_| CanFdSocket::open_iface(0).and(Err(io::Error::from(Errno::ENODEV))))?;
    let socket = CanFdSocket::open_iface(index)?;
    if let Some(filters) = filters.filter(|filters| filters.len() <= MAX_FILTERS) {
        let filters = filters
            .iter()
            .map(|filter| (filter.id.flagged(), filter.mask));
        socket.set_filters(&filters.collect::<Vec<_>>())?;
    }
    // Losing arbitration is no error, and on a busy bus would be reported for most frames.
    socket.set_error_filter(libc::CAN_ERR_MASK & !LOST_ARBITRATION)?;
    setsockopt(&socket, sockopt::SndBuf, &SEND_BUFFER_BYTES)?;
    setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
    setsockopt(&socket, sockopt::RxqOvfl, &1)?;
    setsockopt(&socket, sockopt::RcvBuf, &RECEIVE_BUFFER_BYTES)?;
    // Binding to an interface that is down succeeds, and leaves the error for later.
    match getsockopt(&socket, sockopt::SocketError)? {
        0 => Ok(socket),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn explain(name: &str, cause: &io::Error) -> Error {
    let create = format!("sudo ip link add {name} type vcan && sudo ip link set {name} up");
    let bring_up = format!("sudo ip link set {name} up type can bitrate 500000");
    let is_virtual = name.starts_with('v');
    let (reason, help) = match cause.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EAFNOSUPPORT | Errno::EPROTONOSUPPORT) => (
            "this kernel has no CAN support".to_owned(),
            format!(
                "load it with `sudo modprobe -a can_raw vcan`, then make the interface with `{}`; \
                 where that cannot be done, use `virtual` or `slcan://127.0.0.1:PORT`",
                if is_virtual { create } else { bring_up }
            ),
        ),
        Some(Errno::ENODEV) if if_nametoindex(name).is_ok() => (
            "it is not a CAN interface".to_owned(),
            "`ip link show type can` lists those that are".to_owned(),
        ),
        Some(Errno::ENODEV) if is_virtual => (
            "there is no such interface".to_owned(),
            format!("create it: {create}"),
        ),
        Some(Errno::ENODEV) => (
            "there is no such interface".to_owned(),
            format!("plug the adapter in and run `{bring_up}`, or create a virtual one: {create}"),
        ),
        Some(Errno::ENETDOWN) if is_virtual => (
            "it is down".to_owned(),
            format!("sudo ip link set {name} up"),
        ),
        Some(Errno::ENETDOWN) => ("it is down".to_owned(), bring_up),
        _ => (
            cause.to_string(),
            format!("`ip -details link show {name}` shows its state"),
        ),
    };
    Error::new(format!("cannot open the CAN interface `{name}`: {reason}")).with_help(help)
}
