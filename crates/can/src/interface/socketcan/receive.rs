//! Reading from the socket.
#![allow(unsafe_code)] // `nix` hides the flags that SocketCAN sets, and lacks `SO_MEMINFO`.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::time::TimeSpec;

/// What the kernel says of a datagram.
pub(super) struct Received {
    pub length: usize,
    /// Whether this socket sent it, and whether any on this host did.
    pub is_own: bool,
    pub is_local: bool,
    /// When it arrived, by the wall clock.
    pub stamp: Option<Duration>,
    /// How many frames the socket had had no room for by then, if any.
    pub overflows: Option<u32>,
}

/// Takes one datagram, without waiting.
pub(super) fn receive(socket: BorrowedFd<'_>, bytes: &mut [u8]) -> nix::Result<Received> {
    let mut control = [0_u64; 12];
    let mut data = libc::iovec {
        iov_base: bytes.as_mut_ptr().cast(),
        iov_len: bytes.len(),
    };
    // SAFETY: the header is integers and raw pointers, for which zeros are valid.
    let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
    (header.msg_iov, header.msg_iovlen) = (&raw mut data, 1);
    header.msg_control = control.as_mut_ptr().cast();
    header.msg_controllen = size_of_val(&control) as _;
    // SAFETY: the header points to `bytes` and `control`, with their lengths.
    let length = unsafe { libc::recvmsg(socket.as_raw_fd(), &raw mut header, libc::MSG_DONTWAIT) };
    let mut received = Received {
        length: Errno::result(length)? as usize,
        is_own: header.msg_flags & libc::MSG_CONFIRM != 0,
        is_local: header.msg_flags & libc::MSG_DONTROUTE != 0,
        stamp: None,
        overflows: None,
    };
    // SAFETY: `control` is aligned and has room for both messages, the macros keep within what the
    // kernel wrote, and each message is read as the type that goes with its name.
    unsafe {
        let mut next = libc::CMSG_FIRSTHDR(&raw const header);
        while let Some(message) = next.as_ref() {
            let value = libc::CMSG_DATA(next);
            match (message.cmsg_level, message.cmsg_type) {
                (libc::SOL_SOCKET, libc::SCM_TIMESTAMPNS) => {
                    let stamp = value.cast::<libc::timespec>().read_unaligned();
                    received.stamp = Some(TimeSpec::from(stamp).into());
                }
                (libc::SOL_SOCKET, libc::SO_RXQ_OVFL) => {
                    received.overflows = Some(value.cast::<u32>().read_unaligned());
                }
                _ => {}
            }
            next = libc::CMSG_NXTHDR(&raw const header, next);
        }
    }
    Ok(received)
}

/// How many frames the socket has had no room for.
pub(super) fn overflows(socket: BorrowedFd<'_>) -> Option<u32> {
    let mut figures = [0_u32; libc::SK_MEMINFO_DROPS as usize + 1];
    let mut size = size_of_val(&figures) as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes, which `figures` has.
    let status = unsafe {
        let (socket, figures) = (socket.as_raw_fd(), figures.as_mut_ptr().cast());
        libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_MEMINFO,
            figures,
            &raw mut size,
        )
    };
    figures.last().copied().filter(|_| status == 0)
}
