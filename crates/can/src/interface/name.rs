//! The names of interfaces.

use std::{fmt, net::SocketAddr};

use hardloop_core::input::{Error, Result, nearest};

/// What a bus is connected to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Interface {
    /// Nothing outside this process.
    Virtual,
    /// A SocketCAN interface, such as `can0` or `vcan0`.
    SocketCan(String),
    /// An slcan server on a loopback address.
    Slcan(SocketAddr),
    /// A log file, whose frames arrive at the times that it gives.
    Log(String),
}

impl Interface {
    /// Whether another process can reach it.
    pub fn is_outside(&self) -> bool {
        matches!(self, Self::SocketCan(_) | Self::Slcan(_))
    }

    /// Reads `virtual`, `slcan://127.0.0.1:PORT`, `log:FILE`, or the name of a SocketCAN interface.
    pub fn parse(text: &str) -> Result<Self> {
        const FORMS: &str = "write `virtual`, a SocketCAN name such as `can0`, `slcan://127.0.0.1:PORT` or `log:FILE`";
        if let Some(file) = text.strip_prefix("log:") {
            return Ok(Self::Log(file.to_owned()));
        }
        if let Some(address) = text.strip_prefix("slcan://") {
            return match address
                .replace("localhost:", "127.0.0.1:")
                .parse::<SocketAddr>()
            {
                Ok(address) if address.ip().is_loopback() => Ok(Self::Slcan(address)),
                Ok(address) => Err(Error::new(format!(
                    "{} is not a loopback address",
                    address.ip()
                ))
                .with_help(
                    "slcan has no authentication, so it is served only to this host: use 127.0.0.1",
                )),
                Err(_) => Err(
                    Error::new(format!("`{address}` is not an address and a port"))
                        .with_help(FORMS),
                ),
            };
        }
        let is_name = (1..libc::IFNAMSIZ).contains(&text.len())
            && text
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && !b"/:".contains(&byte));
        match text {
            "virtual" => Ok(Self::Virtual),
            _ if !is_name => {
                Err(Error::new(format!("`{text}` is not an interface")).with_help(FORMS))
            }
            _ if !text.contains(|c: char| c.is_ascii_digit())
                && nearest(text, ["virtual"]).is_some() =>
            {
                Err(Error::new(format!("unknown interface `{text}`"))
                    .with_help("did you mean `virtual`?"))
            }
            _ => Ok(Self::SocketCan(text.to_owned())),
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Virtual => f.write_str("virtual"),
            Self::Log(file) => write!(f, "log:{file}"),
            Self::SocketCan(name) => f.write_str(name),
            Self::Slcan(address) => write!(f, "slcan://{address}"),
        }
    }
}
