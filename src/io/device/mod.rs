//! The built-in devices. Each is an [`Io`](super::Io) that works on a thread of its own, and meets
//! the loop only through a bounded, wait-free queue. See `docs/devices.md`.

pub(crate) mod flightgear;
mod input_queue;
pub(crate) mod joystick;
mod thread;
