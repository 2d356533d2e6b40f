//! Finding the core among the kernel's UIO devices, and waiting for its interrupt.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
    time::Duration,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, ppoll},
    unistd::{SysconfVar, sysconf},
};

use super::{OpenError, Options, options::DEVICE_NAME, registers::WINDOW_BYTES};

/// The kernel's `MAX_UIO_MAPS`.
const MAX_MAPS: usize = 5;

/// Where a window is to be found. Finding it touches no device.
pub(super) struct Location {
    pub path: PathBuf,
    /// What to give `mmap` as its offset. To UIO that is the map's number, in pages.
    pub position: usize,
    /// Where the window begins in that mapping.
    pub offset: usize,
    pub is_simulated: bool,
}

/// The windows that `options` could mean, in the order to try them.
pub(super) fn locate(options: &Options) -> Result<Vec<Location>, OpenError> {
    let root = &options.root;
    let mut devices = entries(&root.join("sys/class/uio"));
    devices.retain(|device| {
        let name = read_attribute(&device.join("name")).unwrap_or_default();
        name.split('@').next() == Some(DEVICE_NAME)
    });
    let node = |device: &Path| {
        root.join("dev")
            .join(device.file_name().unwrap_or_default())
    };
    if let Some(path) = &options.device {
        let real = path
            .canonicalize()
            .map_err(|cause| open_error(path, &cause))?;
        devices.retain(|device| node(device).canonicalize().is_ok_and(|node| node == real));
        if devices.is_empty() {
            return simulated(path).map(|location| vec![location]);
        }
    }
    if devices.is_empty() {
        return Err(OpenError::Absent);
    }
    (devices.iter())
        .map(|device| first_map(device, node(device)))
        .collect()
}

pub(super) fn open_error(path: &Path, cause: &io::Error) -> OpenError {
    OpenError::Unusable(format!("cannot open `{}`: {cause}", path.display()))
}

fn simulated(path: &Path) -> Result<Location, OpenError> {
    let file = fs::metadata(path).map_err(|cause| open_error(path, &cause))?;
    if !file.is_file() || file.len() < WINDOW_BYTES as u64 {
        return Err(OpenError::Unusable(format!(
            "`{}` is neither a UIO device named `{DEVICE_NAME}` nor the file of a simulated one",
            path.display()
        )));
    }
    Ok(Location {
        path: path.to_owned(),
        position: 0,
        offset: 0,
        is_simulated: true,
    })
}

/// An access to an unprogrammed FPGA is never answered, and hangs the processor.
pub(super) fn check_programmed(root: &Path) -> Result<(), OpenError> {
    for manager in entries(&root.join("sys/class/fpga_manager")) {
        let state = read_attribute(&manager.join("state")).unwrap_or_default();
        if state != "operating" {
            return Err(OpenError::Unusable(format!(
                "the fabric is not programmed: the state of `{}` is `{state}`",
                manager.display()
            )));
        }
    }
    Ok(())
}

/// The first of a device's maps that is large enough to be the window.
fn first_map(device: &Path, path: PathBuf) -> Result<Location, OpenError> {
    let number = |map: usize, file: &str| {
        let text = read_attribute(&device.join(format!("maps/map{map}/{file}")))?;
        usize::from_str_radix(text.trim_start_matches("0x"), 16).ok()
    };
    let map = (0..MAX_MAPS).find(|&map| number(map, "size") >= Some(WINDOW_BYTES));
    let page = sysconf(SysconfVar::PAGE_SIZE).ok().flatten();
    let (Some(map), Some(page)) = (map, page) else {
        return Err(OpenError::Unusable(format!(
            "`{}` has no map of {WINDOW_BYTES:#x} bytes; see its `reg` in the device tree",
            path.display()
        )));
    };
    Ok(Location {
        path,
        position: map * page as usize,
        offset: number(map, "offset").unwrap_or(0),
        is_simulated: false,
    })
}

fn read_attribute(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = found.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// An interrupt as UIO offers it: each event masks it, and writing 1 unmasks it.
pub(super) struct Interrupt(pub File);

impl Interrupt {
    pub fn arm(&mut self) -> io::Result<()> {
        self.0.write_all(&1_u32.to_ne_bytes())
    }

    /// Whether something woke it within this time.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<bool> {
        let mut line = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        match ppoll(&mut line, Some(timeout.into()), None) {
            Ok(0) => Ok(false),
            Ok(_) => self.0.read_exact(&mut [0; 4]).map(|()| true),
            Err(Errno::EINTR) => Ok(true),
            Err(cause) => Err(cause.into()),
        }
    }
}
