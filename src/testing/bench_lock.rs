//! One test at a time on an interface, across processes.

use std::{
    io,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use hardloop_core::input::{Error, Result};

/// Abstract Unix socket addresses. Like interfaces they belong to a network namespace, need
/// no shared folder or rights, and are freed however their process ends.
pub(super) struct BenchLock {
    _names: Vec<UnixDatagram>,
}

impl BenchLock {
    /// Waits for every interface. Taking them in order rules out a deadlock.
    pub(super) fn take(mut interfaces: Vec<String>, is_cancelled: &AtomicBool) -> Result<Self> {
        interfaces.sort();
        interfaces.dedup();
        let names = interfaces.iter().map(|interface| {
            let address = SocketAddr::from_abstract_name(format!("hardloop/test/{interface}"));
            wait_for(address, is_cancelled)
                .map_err(|cause| Error::new(format!("cannot lock `{interface}`: {cause}")))
        });
        Ok(Self {
            _names: names.collect::<Result<_>>()?,
        })
    }
}

fn wait_for(
    address: io::Result<SocketAddr>,
    is_cancelled: &AtomicBool,
) -> io::Result<UnixDatagram> {
    let address = address?;
    loop {
        match UnixDatagram::bind_addr(&address) {
            Err(cause)
                if cause.kind() == io::ErrorKind::AddrInUse && !is_cancelled.load(Relaxed) =>
            {
                thread::sleep(Duration::from_millis(50));
            }
            bound => return bound,
        }
    }
}
