//! What netlink says of a CAN interface. It is not read from sysfs, which shows the network
//! namespace of whoever mounted it.

use std::io;

use nix::{ifaddrs::getifaddrs, net::if_::InterfaceFlags};
use socketcan::nl::{CanBitTiming, CanCtrlMode, CanInterface, CanState, Mtu};

use crate::{bitrate::Bitrate, bus_state::BusState, interface::ControllerRequirements};
use hardloop_core::input::{Error, Result};

/// An interface's state, mode and bit timing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Controller {
    pub state: BusState,
    pub is_listen_only: bool,
    is_hardware: bool,
    is_loopback: bool,
    has_fd: bool,
    /// A serial adapter that was set up by `slcand` has a rate that the kernel does not know.
    bitrate: Option<u32>,
    data_bitrate: Option<u32>,
}

impl Controller {
    #[cfg(test)]
    pub const VIRTUAL: Self = Self {
        state: BusState::Active,
        is_listen_only: false,
        is_hardware: false,
        is_loopback: false,
        has_fd: true,
        bitrate: None,
        data_bitrate: None,
    };

    pub fn read(name: &str) -> io::Result<Self> {
        let details = CanInterface::open(name).and_then(|interface| interface.details());
        let details = details.map_err(io::Error::other)?;
        let (can, has_fd) = (details.can, details.mtu != Some(Mtu::Standard));
        let has_mode = |mode| can.ctrl_mode.is_some_and(|modes| modes.has_mode(mode));
        let rate = |timing: Option<CanBitTiming>| {
            let rate = timing.map(|timing| timing.bitrate);
            rate.filter(|rate| (1..u32::MAX).contains(rate))
        };
        Ok(Self {
            // gs_usb keeps its carrier in bus-off, and slcan stays without one after it.
            state: match can.state {
                _ if !details.is_up => BusState::Down,
                _ if lacks_carrier(name) => BusState::BusOff,
                Some(CanState::BusOff) => BusState::BusOff,
                Some(CanState::ErrorPassive) => BusState::Passive,
                Some(CanState::ErrorWarning) => BusState::Warning,
                _ => BusState::Active,
            },
            is_listen_only: has_mode(CanCtrlMode::ListenOnly),
            is_hardware: can.state.is_some(),
            is_loopback: has_mode(CanCtrlMode::Loopback),
            has_fd,
            bitrate: rate(can.bit_timing),
            data_bitrate: rate(can.data_bit_timing).filter(|_| has_fd),
        })
    }

    /// Whether there is hardware behind it, as there is not behind `vcan0`.
    pub fn is_hardware(&self) -> bool {
        self.is_hardware
    }

    /// Its bit rates, with those of `fallback` where it has none.
    fn bitrate(&self, fallback: Bitrate) -> Bitrate {
        Bitrate {
            nominal: self.bitrate.unwrap_or(fallback.nominal),
            data: self.data_bitrate.unwrap_or(fallback.data),
        }
    }

    /// Refuses settings under which a bus's frames would be lost, or its figures wrong.
    pub fn check(&self, name: &str, requirements: ControllerRequirements) -> Result<()> {
        let set_up = |settings: &str| {
            format!("sudo ip link set {name} down && sudo ip link set {name} up {settings}")
        };
        let (actual, wanted) = (self.bitrate(requirements.bitrate), requirements.bitrate);
        let rates = [
            ("bitrate", "bitrate", actual.nominal, wanted.nominal),
            ("data_bitrate", "dbitrate", actual.data, wanted.data),
        ];
        let wrong_rate = (rates.into_iter()).find(|&(.., is, should)| !is_same_bitrate(is, should));
        let (cause, help) = if self.is_loopback {
            (
                format!("`{name}` is in loopback mode, so it hears only itself"),
                set_up("type can loopback off"),
            )
        } else if self.is_listen_only && requirements.sends {
            let remedy = set_up("type can listen-only off");
            (
                format!("`{name}` is in listen-only mode, so it would drop every frame of the rig"),
                format!("to only listen, give the bus `listen_only = true`; to send: {remedy}"),
            )
        } else if let Some(id) = requirements.fd_message.filter(|_| !self.has_fd) {
            let Bitrate { nominal, data } = wanted;
            let timing = format!(
                "type can bitrate {nominal} sample-point 0.8 dbitrate {data} dsample-point 0.75 fd on"
            );
            (
                format!("the message 0x{id} needs CAN FD, which is off on `{name}`"),
                match self.is_hardware {
                    true => set_up(&timing) + ", with the sample points of the bus's other nodes",
                    false => set_up("mtu 72"),
                },
            )
        } else if let Some((key, option, is, should)) = wrong_rate {
            let Bitrate { nominal, data } = wanted;
            let remedy = set_up(&match self.has_fd {
                true => format!("type can bitrate {nominal} dbitrate {data} fd on"),
                false => format!("type can bitrate {nominal}"),
            });
            (
                format!("`{name}` has a {option} of {is} bit/s, and the rig's `{key}` is {should}"),
                format!("if the interface is right, write `{key} = {is}`; if the rig is: {remedy}"),
            )
        } else {
            return Ok(());
        };
        Err(Error::new(cause).with_help(help))
    }
}

/// The bit rates of a controller that is up, with those of `fallback` where it has none.
pub(crate) fn bitrate_of(name: &str, fallback: Bitrate) -> Option<Bitrate> {
    let controller = Controller::read(name).ok()?;
    (controller.is_hardware && controller.state != BusState::Down)
        .then(|| controller.bitrate(fallback))
}

/// Whether an interface is known to have no carrier, as most controllers that are bus-off have
/// none.
///
/// `SIOCGIFFLAGS` has no room for this flag, and its `IFF_RUNNING` follows up to a second late.
pub(super) fn lacks_carrier(name: &str) -> bool {
    let mut interfaces = getifaddrs().into_iter().flatten();
    let found = interfaces.find(|interface| interface.interface_name == name);
    found.is_some_and(|interface| !interface.flags.contains(InterfaceFlags::IFF_LOWER_UP))
}

/// Whether two bit rates are the same, but for what a controller's clock cannot divide.
pub fn is_same_bitrate(rate: u32, other: u32) -> bool {
    rate.abs_diff(other) <= other / 100
}
