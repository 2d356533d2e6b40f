//! Lists of cores, CPU affinity and reservations.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
};

use nix::{
    sched::{CpuSet, sched_setaffinity},
    unistd::Pid,
};

/// The cores of a kernel list such as `1,3-5`.
pub fn parse_list(list: &str) -> Vec<usize> {
    let ranges = list.trim().split(',').filter_map(|item| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse::<usize>().ok()?.min(CpuSet::count()))
    });
    ranges.flatten().collect()
}

fn read_list(name: &str) -> Vec<usize> {
    let list = fs::read_to_string(format!("/sys/devices/system/cpu/{name}"));
    parse_list(&list.unwrap_or_default())
}

/// The cores that `isolcpus` has isolated.
pub fn isolated() -> Vec<usize> {
    read_list("isolated")
}

/// The cores that are running.
pub fn online() -> Vec<usize> {
    read_list("online")
}

/// The cores that the calling thread may run on now.
pub fn allowed() -> Vec<usize> {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    cores.into_iter().map(|core| core.id).collect()
}

/// Restricts the calling thread to these cores.
pub fn set_affinity(cores: &[usize]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|&core| set.set(core))?;
    Ok(sched_setaffinity(Pid::from_raw(0), &set)?)
}

/// Tells other hardloop processes that a core is in use, until it is dropped.
#[derive(Debug)]
pub struct Reservation {
    _socket: Option<UnixDatagram>,
}

impl Reservation {
    /// Reserves `core`, unless another loop has.
    pub fn new(core: usize) -> Option<Self> {
        let address = SocketAddr::from_abstract_name(format!("hardloop/cpu/{core}"));
        match address.and_then(|address| UnixDatagram::bind_addr(&address)) {
            Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => None,
            socket => Some(Self {
                _socket: socket.ok(),
            }),
        }
    }
}

/// Keeps every core out of deep idle states for as long as the file is open.
pub fn disable_deep_idle() -> io::Result<File> {
    let mut file = OpenOptions::new()
        .write(true)
        .open("/dev/cpu_dma_latency")?;
    file.write_all(&0_i32.to_ne_bytes())?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_kernels_lists() {
        assert_eq!(super::parse_list("1,3-5\n"), [1, 3, 4, 5]);
        assert!(super::parse_list("\n").is_empty());
    }
}
