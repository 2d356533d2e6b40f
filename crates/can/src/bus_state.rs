//! The error states of a CAN controller (ISO 11898-1).

/// The state of a bus's controller. The signal `BUS.state` is this as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BusState {
    Active,
    Warning,
    Passive,
    BusOff,
    Down,
}

impl BusState {
    pub const ALL: [Self; 5] = [
        Self::Active,
        Self::Warning,
        Self::Passive,
        Self::BusOff,
        Self::Down,
    ];

    pub fn name(self) -> &'static str {
        ["active", "warning", "passive", "bus_off", "down"][self as usize]
    }
}
