//! The socket file at which one program joins.

use std::{
    env,
    fs::Permissions,
    os::{
        fd::AsFd,
        unix::{
            fs::PermissionsExt,
            net::{UnixListener, UnixStream},
        },
    },
    path::{self, Path, PathBuf},
};

use nix::poll::{PollFd, PollFlags, poll};
use tempfile::TempDir;

use super::connection::POLL_INTERVAL;
use hardloop_core::{
    input::{Error, Result},
    socket::SocketFile,
};

/// A socket's path has at most 107 bytes, and ours adds 23 to that of the temporary folder.
const MAX_FOLDER_BYTES: usize = 80;

/// A folder that only we can enter, which is removed on drop.
fn private_folder() -> Result<TempDir> {
    let parent = Some(env::temp_dir())
        .filter(|folder| folder.is_absolute() && folder.as_os_str().len() <= MAX_FOLDER_BYTES)
        .unwrap_or_else(|| "/tmp".into());
    let made = tempfile::Builder::new()
        .prefix("hardloop-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(&parent);
    made.map_err(|cause| {
        let parent = parent.display();
        Error::new(format!("cannot make a folder in `{parent}`: {cause}"))
            .with_help("set TMPDIR, or give `socket` a path")
    })
}

pub(super) struct Listener {
    /// It is absolute, because the program runs in a folder of its own.
    pub(super) path: PathBuf,
    listener: UnixListener,
    // The file must go before its folder.
    _file: SocketFile,
    _folder: Option<TempDir>,
}

impl Listener {
    /// Listens at `path`, or else in a new folder.
    pub(super) fn open(path: Option<&Path>) -> Result<Self> {
        let (path, folder) = match path {
            Some(path) => (path.to_owned(), None),
            None => private_folder().map(|folder| (folder.path().join("socket"), Some(folder)))?,
        };
        let (file, listener) = SocketFile::listen(&path, "lockstep")?;
        Ok(Self {
            path: path::absolute(&path).unwrap_or(path),
            listener,
            _file: file,
            _folder: folder,
        })
    }

    /// Accepts a connection, if one arrives within `POLL_INTERVAL`.
    pub(super) fn accept(&self) -> Option<UnixStream> {
        let mut watched = [PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)];
        _ = poll(&mut watched, POLL_INTERVAL.as_millis() as u16);
        self.listener.accept().ok().map(|(stream, _)| stream)
    }
}
