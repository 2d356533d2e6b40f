//! A `hardloop` that knows one more kind of I/O: `[udp_box.NAME]`, an I/O box on the network.
//!
//! The rig sends the box its outputs in one datagram, and the box sends its inputs in another.
//! Each value is a little-endian `f64`. `docs/devices.md` shows how to run this without a box.

use std::{
    io,
    net::{Ipv4Addr, SocketAddrV4, UdpSocket},
    process::ExitCode,
};

use hardloop::{
    input::{self, Error, Node},
    io::{Cycle, FreezeHandler, Input, Inputs, Io, IoReport, OpenContext, SafeReason},
    part::{Context, Need},
    signal::Port,
};

/// This bounds the work of a cycle, however much the box sends.
const MAX_DATAGRAMS_PER_CYCLE: usize = 16;

struct UdpBox {
    address: SocketAddrV4,
    inputs: Vec<Input>,
    outputs: Vec<Need>,
    safe_datagram: Vec<u8>,
    // The buffers are made at load time, because a cycle must not allocate.
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    socket: Option<UdpSocket>,
    received: u64,
}

impl UdpBox {
    fn socket(&self) -> io::Result<&UdpSocket> {
        self.socket
            .as_ref()
            .ok_or(io::ErrorKind::NotConnected.into())
    }

    fn connect(&self) -> io::Result<UdpSocket> {
        let socket = match self.address.ip().is_loopback() {
            true => UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)),
            false => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        }?;
        socket.connect(self.address)?;
        socket.set_nonblocking(true)?;
        Ok(socket)
    }
}

impl Io for UdpBox {
    fn inputs(&self) -> Vec<Input> {
        self.inputs.clone()
    }

    fn outputs(&self) -> Vec<Need> {
        self.outputs.clone()
    }

    fn describe(&self) -> String {
        format!("an I/O box at {}, over UDP", self.address)
    }

    fn open(&mut self, _: &OpenContext) -> input::Result<()> {
        let socket = self.connect();
        self.socket = Some(socket.map_err(|cause| Error::new(cause.to_string()))?);
        Ok(())
    }

    // The runtime records what is set here, and a replay takes it from the recording.
    fn read(&mut self, _: &mut Cycle<'_>, inputs: &mut Inputs) -> io::Result<()> {
        let socket = self.socket.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        for _ in 0..MAX_DATAGRAMS_PER_CYCLE {
            let length = match socket.recv(&mut self.incoming) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break,
                length => length?,
            };
            if length != 8 * self.inputs.len() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            for (index, bytes) in self.incoming[..length].as_chunks().0.iter().enumerate() {
                inputs.set(index, f64::from_le_bytes(*bytes));
            }
            self.received += 1;
        }
        Ok(())
    }

    fn write(&mut self, _: &Cycle<'_>, outputs: &[f64]) -> io::Result<()> {
        for (bytes, value) in self.outgoing.as_chunks_mut().0.iter_mut().zip(outputs) {
            *bytes = value.to_le_bytes();
        }
        self.socket()?.send(&self.outgoing).map(drop)
    }

    // Called on a fault, in each cycle while the rig stays safe, and when the run ends.
    fn go_safe(&mut self, _: SafeReason, _: u64) -> io::Result<()> {
        self.socket()?.send(&self.safe_datagram).map(drop)
    }

    // A frozen loop cannot call `go_safe`, so the watchdog's thread gets a socket of its own.
    fn freeze_handler(&self) -> Option<FreezeHandler> {
        let socket = self.socket().and_then(UdpSocket::try_clone).ok()?;
        let datagram = self.safe_datagram.clone();
        Some(Box::new(move || _ = socket.send(&datagram)))
    }

    fn close(&mut self, report: &mut IoReport) -> io::Result<()> {
        report.count("received", self.received);
        Ok(())
    }

    fn exclusive_resources(&self) -> Vec<String> {
        vec![format!("udp {}", self.address)]
    }
}

/// Reads one section, and opens nothing. Each error names the file, the line and the cause.
fn load(section: &Node, context: &mut Context<'_>) -> input::Result<Box<dyn Io>> {
    let scope = context.scope;
    let fields = section.fields(&["address", "timeout", "inputs", "outputs"])?;
    let address = fields.require("address")?;
    let address = (address.text(scope)?.parse())
        .map_err(|_| address.error("expected an address such as \"127.0.0.1:7501\""))?;
    let timeout = fields.require("timeout")?.span(scope)?;

    let mut inputs = Vec::new();
    for entry in fields.entries("inputs")? {
        let keys = entry.node.fields(&["unit", "safe"])?;
        let port = Port::new(&entry.key, keys.require("unit")?.text(scope)?);
        let safe = keys.number_or("safe", 0.0, scope)?;
        inputs.push(Input::new(port, safe, Some(timeout)));
    }
    let (mut outputs, mut safe_datagram) = (Vec::new(), Vec::new());
    for entry in fields.entries("outputs")? {
        let keys = entry.node.fields(&["value", "unit", "safe"])?;
        let mut need = Need::direct(&entry.key, keys.require("value")?.formula(scope)?);
        need.port.unit = keys.require("unit")?.text(scope)?;
        outputs.push(need);
        safe_datagram.extend(keys.require("safe")?.number(scope)?.to_le_bytes());
    }
    Ok(Box::new(UdpBox {
        address,
        // The extra byte shows a datagram that is too long.
        incoming: vec![0; 8 * inputs.len() + 1],
        outgoing: safe_datagram.clone(),
        safe_datagram,
        inputs,
        outputs,
        socket: None,
        received: 0,
    }))
}

/// Runs the `hardloop` command.
pub fn main() -> ExitCode {
    hardloop::cli::main_with_io(&[], &[("udp_box", load)])
}
