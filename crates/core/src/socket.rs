//! The file of a Unix socket.

use std::{
    fs::{self, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            fs::{FileTypeExt, PermissionsExt},
            net::{UnixListener, UnixStream},
        },
    },
    path::{Path, PathBuf},
};

use nix::sys::{
    socket::{AddressFamily, Backlog, SockFlag, SockType, UnixAddr, bind, listen, socket},
    stat::{Mode, fchmod},
};

use crate::input::{Error, Result};

/// The owner and the group can read and write.
const MODE: u32 = 0o660;

/// A socket file, which is removed with this value.
pub struct SocketFile(PathBuf);

impl SocketFile {
    /// Listens at `path`, in place of a stale socket. `purpose` is what an error calls it.
    pub fn listen(path: &Path, purpose: &str) -> Result<(Self, UnixListener)> {
        let failure = |cause: io::Error| {
            Error::new(format!(
                "cannot make the {purpose} socket `{}`: {cause}",
                path.display()
            ))
        };
        if let Ok(existing) = fs::symlink_metadata(path) {
            let is_stale = existing.file_type().is_socket()
                && UnixStream::connect(path)
                    .is_err_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused);
            if !is_stale {
                let what = if existing.file_type().is_socket() {
                    "in use"
                } else {
                    "not a socket"
                };
                return Err(failure(io::Error::other(format!(
                    "it exists, and is {what}"
                ))));
            }
            fs::remove_file(path).map_err(failure)?;
        }
        let listener = bind_privately(path).map_err(|cause| failure(cause.into()))?;
        let file = Self(path.to_owned());
        // The umask may have taken the group's rights away.
        fs::set_permissions(path, Permissions::from_mode(MODE)).map_err(failure)?;
        Ok((file, listener))
    }
}

/// Linux gives the file the socket's own mode, so there is no moment when others can connect.
fn bind_privately(path: &Path) -> nix::Result<UnixListener> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let socket = socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
    fchmod(&socket, Mode::from_bits_truncate(MODE))?;
    bind(socket.as_raw_fd(), &UnixAddr::new(path)?)?;
    listen(&socket, Backlog::MAXCONN)?;
    Ok(socket.into())
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
