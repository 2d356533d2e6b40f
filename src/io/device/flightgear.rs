//! `[flightgear.NAME]`: an aircraft's motion, as FlightGear's native FDM packet (version 24).

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, SystemTime},
};

use super::thread::{Counters, DeviceThread};
use crate::{
    io::{Cycle, Io, IoReport, OpenContext, SafeReason},
    keys,
};
use hardloop_core::{
    input::{Error, Formula, Node, Place, Result},
    part::{Context, Need},
    row_queue::{self, RowConsumer, RowProducer},
    signal::Port,
};

const VERSION: u32 = 24;
const PACKET_BYTES: usize = 408;
const VISIBILITY_METRES: f32 = 25_000.0;
/// Over Edwards Air Force Base, in degrees.
const DEFAULT_ORIGIN: [f64; 2] = [34.905, -117.884];
/// Of WGS 84.
const EQUATORIAL_RADIUS: f64 = 6_378_137.0;
const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_14e-3;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The plant's outputs that the position is made of.
const POSITION: [&str; 3] = ["north", "east", "altitude"];
/// Those that follow it in the packet as 32-bit floats, with the packet's units.
const MOTION: [(&str, &str); 20] = [
    ("altitude", "m"),
    ("roll", "rad"),
    ("pitch", "rad"),
    ("yaw", "rad"),
    ("alpha", "rad"),
    ("beta", "rad"),
    ("roll.rate", "rad/s"),
    ("pitch.rate", "rad/s"),
    ("yaw.rate", "rad/s"),
    ("calibrated_speed", "kt"),
    ("climb_rate", "ft/s"),
    ("velocity.north", "ft/s"),
    ("velocity.east", "ft/s"),
    ("velocity.down", "ft/s"),
    ("u", "ft/s"),
    ("v", "ft/s"),
    ("w", "ft/s"),
    ("specific_force.x", "ft/s^2"),
    ("specific_force.y", "ft/s^2"),
    ("specific_force.z", "ft/s^2"),
];
/// How many of those are the height and angles. The rest are rates, speeds and forces.
const ATTITUDE_VALUES: usize = 6;
const MOTION_OFFSET: usize = 32;
const TIME_OFFSET: usize = 356;
const VISIBILITY_OFFSET: usize = 364;
/// Each surface, and the offset and sign of each field that shows it.
const SURFACES: [(&str, &[(usize, f64)]); 7] = [
    ("elevator", &[(368, 1.0)]),
    ("flaps", &[(376, 1.0), (380, 1.0)]),
    ("aileron", &[(384, 1.0), (388, -1.0)]),
    ("rudder", &[(392, 1.0)]),
    ("speedbrake", &[(400, 1.0)]),
    ("spoilers", &[(404, 1.0)]),
    ("gear", &[(320, 1.0), (324, 1.0), (328, 1.0)]),
];
const WHEELS_OFFSET: usize = 304;

struct FlightGear {
    name: String,
    address: String,
    place: Place,
    /// The latitude and longitude of north = east = 0, in radians.
    origin: [f64; 2],
    needs: Vec<Need>,
    /// Asks the thread for a packet of the aircraft at a standstill.
    wants_standstill: Arc<AtomicBool>,
    opened: Option<(RowProducer, DeviceThread)>,
}

pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Io>> {
    let (scope, fields) = (context.scope, keys::FLIGHTGEAR.fields(section)?);
    let (plant, written) = (fields.require("plant")?, fields.require("address")?);
    let (name, address) = (plant.text(scope)?, written.text(scope)?);
    let port = address
        .rsplit_once(':')
        .and_then(|(_, port)| port.parse::<u16>().ok());
    if port.is_none_or(|port| port == 0) {
        return Err(written.error("expected HOST:PORT, such as \"127.0.0.1:5500\""));
    }
    let latitude = fields.number_or("latitude", DEFAULT_ORIGIN[0], scope)?;
    if latitude.abs() > 89.0 {
        return Err(fields
            .require("latitude")?
            .error("expected degrees from -89 to 89"));
    }
    let longitude = fields.number_or("longitude", DEFAULT_ORIGIN[1], scope)?;

    let formula = |text: String| Formula {
        text,
        place: plant.place.clone(),
    };
    let outputs = POSITION
        .map(|output| (output, "m"))
        .into_iter()
        .chain(MOTION);
    let mut needs: Vec<Need> = outputs
        .map(|(output, unit)| Need {
            port: Port::new(output, unit),
            ..Need::direct("", formula(format!("{name}.{output}")))
        })
        .collect();
    // The altitude is in the packet twice, and a signal's name can be taken only once.
    needs[POSITION.len()].port.name = "height".to_owned();
    let surfaces = fields.optional("surfaces", |node| keys::SURFACES.fields(node))?;
    for (surface, _) in SURFACES {
        let given = surfaces.and_then(|surfaces| surfaces.get(surface));
        let source = given.map_or(Ok(formula("0".to_owned())), |node| node.formula(scope))?;
        needs.push(Need::direct(surface, source));
    }
    Ok(Box::new(FlightGear {
        name: context.name.to_owned(),
        wants_standstill: Arc::default(),
        opened: None,
        address,
        place: written.place.clone(),
        origin: [latitude, longitude].map(f64::to_radians),
        needs,
    }))
}

impl Io for FlightGear {
    fn outputs(&self) -> Vec<Need> {
        self.needs.clone()
    }

    fn describe(&self) -> String {
        let Self { name, address, .. } = self;
        format!("device {name}: FlightGear packets to {address}, over UDP")
    }

    fn open(&mut self, context: &OpenContext) -> Result<()> {
        let (socket, target) = socket_for(&self.address).map_err(|cause| {
            Error::at(
                &self.place,
                format!("cannot send to `{}`: {cause}", self.address),
            )
        })?;
        let (queue, rows) = row_queue::channel((0..self.needs.len()).collect(), 1);
        let (origin, wants_standstill) = (self.origin, Arc::clone(&self.wants_standstill));
        let send = move |values: &[f64]| socket.send_to(&packet(values, origin), target).is_ok();
        let thread = DeviceThread::spawn(&self.name, context, move |should_stop| {
            serve(send, rows, &wants_standstill, should_stop)
        })?;
        self.opened = Some((queue, thread));
        Ok(())
    }

    fn write(&mut self, cycle: &Cycle<'_>, outputs: &[f64]) -> io::Result<()> {
        if let Some((queue, _)) = self.opened.as_mut().filter(|_| cycle.is_step) {
            queue.push(cycle.steps, outputs);
        }
        Ok(())
    }

    /// Stops the instruments from showing a flight that is no longer simulated.
    fn go_safe(&mut self, reason: SafeReason, _: u64) -> io::Result<()> {
        if reason != SafeReason::Holding {
            self.wants_standstill.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn close(&mut self, report: &mut IoReport) -> io::Result<()> {
        let own = self.opened.take().map(|(_, thread)| thread.join());
        report.devices.extend(own);
        Ok(())
    }

    fn needs_real_time(&self) -> bool {
        false
    }
}

/// It is not connected, so that FlightGear can be started later.
fn socket_for(address: &str) -> io::Result<(UdpSocket, SocketAddr)> {
    // FlightGear listens on IPv4, so that is the one to take of a name such as `localhost`.
    let target = address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    let target = target.ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = match target {
        _ if target.ip().is_loopback() => UdpSocket::bind((target.ip(), 0)),
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.set_nonblocking(true)?;
    Ok((socket, target))
}

fn serve(
    send: impl Fn(&[f64]) -> bool,
    mut rows: RowConsumer,
    wants_standstill: &AtomicBool,
    should_stop: &dyn Fn() -> bool,
) -> Counters {
    let (mut sent, mut failed, mut last) = (0, 0, Vec::new());
    loop {
        // The flags are read first, so that the rows from before them are in the queue.
        let is_last = should_stop();
        let is_standstill = wants_standstill.swap(false, Ordering::Acquire);
        while let Some((_, values)) = rows.pop() {
            *(if send(values) { &mut sent } else { &mut failed }) += 1;
            values.clone_into(&mut last);
        }
        if is_standstill && !last.is_empty() {
            last[POSITION.len()..][ATTITUDE_VALUES..MOTION.len()].fill(0.0);
            failed += u64::from(!send(&last));
        }
        if is_last {
            return vec![("sent", sent), ("dropped", failed + rows.dropped())];
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// `values` are in the order of the needs.
fn packet(values: &[f64], [latitude, longitude]: [f64; 2]) -> [u8; PACKET_BYTES] {
    let (position, rest) = values.split_at(POSITION.len());
    let (motion, surfaces) = rest.split_at(MOTION.len());
    // The flat earth is laid on the ellipsoid by its two radii of curvature at the origin.
    let denominator = 1.0 - ECCENTRICITY_SQUARED * latitude.sin().powi(2);
    let prime_vertical_radius = EQUATORIAL_RADIUS / denominator.sqrt();
    let meridian_radius = prime_vertical_radius * (1.0 - ECCENTRICITY_SQUARED) / denominator;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();

    let mut packet = [0; PACKET_BYTES];
    let mut put =
        |offset: usize, bytes: &[u8]| packet[offset..][..bytes.len()].copy_from_slice(bytes);
    put(0, &VERSION.to_be_bytes());
    put(
        8,
        &(longitude + position[1] / (prime_vertical_radius * latitude.cos())).to_be_bytes(),
    );
    put(
        16,
        &(latitude + position[0] / meridian_radius).to_be_bytes(),
    );
    put(24, &position[2].to_be_bytes());
    for (index, &value) in motion.iter().enumerate() {
        put(MOTION_OFFSET + 4 * index, &(value as f32).to_be_bytes());
    }
    put(WHEELS_OFFSET, &3_u32.to_be_bytes());
    put(TIME_OFFSET, &(now.as_secs() as u32).to_be_bytes());
    put(VISIBILITY_OFFSET, &VISIBILITY_METRES.to_be_bytes());
    for ((_, fields), value) in SURFACES.iter().zip(surfaces) {
        for &(offset, sign) in *fields {
            put(offset, &((sign * value) as f32).to_be_bytes());
        }
    }
    packet
}
