//! `[joystick.NAME]`: the axes and buttons of an evdev device, as signals.

use std::{
    fs, io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use evdev::{AbsoluteAxisCode, EventSummary, KeyCode};
use nix::poll::{PollFd, PollFlags, poll};

use super::{
    input_queue::{InputReceiver, InputSender, input_queue},
    thread::{Counters, DeviceThread},
};
use crate::{
    io::{Cycle, Input, Inputs, Io, IoReport, OpenContext, SafeReason},
    keys,
};
use hardloop_core::{
    expr,
    input::{Entry, Error, Node, Place, Result, Scope},
    part::Context,
    signal::Port,
};

const INPUT_FOLDER: &str = "/dev/input";
const CONNECTED: &str = "connected";
/// How long the thread waits before it looks whether the run is over.
const POLL_INTERVAL_MS: u8 = 20;
/// The polls between two searches for a disconnected joystick.
const POLLS_PER_SEARCH: u64 = 10;

#[derive(Clone, Debug)]
struct Axis {
    port: Port,
    code: AbsoluteAxisCode,
    /// The values at the device's least and greatest counts.
    range: [f64; 2],
    /// The part of each half of the travel that reads as the centre.
    deadzone: f64,
    safe: f64,
    place: Place,
}

impl Axis {
    fn value(&self, count: i32, counts: [i32; 2]) -> f64 {
        let [min, max] = counts.map(f64::from);
        let offset = (2.0 * (f64::from(count) - min) / (max - min) - 1.0).clamp(-1.0, 1.0);
        let live = (offset.abs() - self.deadzone).max(0.0) / (1.0 - self.deadzone);
        let [low, high] = self.range;
        0.5 * (low + high) + 0.5 * (high - low) * live * offset.signum()
    }
}

/// Its signals are the axes, the buttons, and whether it is connected.
#[derive(Clone, Debug)]
struct Joystick {
    /// A path, a part of a name, or nothing for the first joystick.
    selector: String,
    axes: Vec<Axis>,
    buttons: Vec<(String, KeyCode, Place)>,
    is_optional: bool,
    is_simulated: bool,
}

struct JoystickIo {
    name: String,
    joystick: Joystick,
    /// The result of opening it, for `describe`.
    status: Option<String>,
    opened: Option<(InputReceiver, DeviceThread)>,
}

pub(crate) fn load(section: &Node, context: &mut Context<'_>) -> Result<Box<dyn Io>> {
    let (scope, fields) = (context.scope, keys::JOYSTICK.fields(section)?);
    let (axes, buttons) = (fields.entries("axes")?, fields.entries("buttons")?);
    let mut names = vec![CONNECTED];
    for Entry { key, place, .. } in axes.iter().chain(buttons) {
        expr::check_name(key).map_err(|cause| Error::at(place, cause))?;
        if names.contains(&key.as_str()) {
            return Err(Error::at(
                place,
                format!("this joystick has a signal `{key}` already"),
            ));
        }
        names.push(key);
    }
    let buttons = buttons.iter().map(|Entry { key, node, .. }| {
        Ok((
            key.clone(),
            read_code(node, scope, "button", KeyCode)?,
            node.place.clone(),
        ))
    });
    let joystick = Joystick {
        selector: fields
            .optional("device", |node| node.text(scope))?
            .unwrap_or_default(),
        axes: axes
            .iter()
            .map(|entry| read_axis(entry, scope))
            .collect::<Result<_>>()?,
        buttons: buttons.collect::<Result<_>>()?,
        is_optional: fields.boolean_or("optional", false, scope)?,
        is_simulated: fields.boolean_or("simulated", false, scope)?,
    };
    Ok(Box::new(JoystickIo {
        name: context.name.to_owned(),
        joystick,
        status: None,
        opened: None,
    }))
}

/// A code by its name in the kernel's headers, or by its number.
fn read_code<T: std::str::FromStr + std::fmt::Debug>(
    node: &Node,
    scope: &Scope,
    kind: &str,
    of: fn(u16) -> T,
) -> Result<T> {
    const MAX_CODE: u16 = 0x2ff;
    let Ok(name) = node.text(scope) else {
        return Ok(of(node.integer(scope, 0..=MAX_CODE.into())? as u16));
    };
    name.parse().map_err(|_| {
        let known = (0..=MAX_CODE).map(|code| format!("{:?}", of(code)));
        Error::unknown(
            &node.place,
            kind,
            &name,
            known.filter(|name| !name.contains(' ')),
        )
    })
}

fn read_axis(entry: &Entry, scope: &Scope) -> Result<Axis> {
    let is_table = entry.node.entries().is_ok();
    let fields = is_table
        .then(|| keys::JOYSTICK_AXIS.fields(&entry.node))
        .transpose()?;
    let get = |key| fields.and_then(|fields| fields.get(key));
    let code = fields.map_or(Ok(&entry.node), |fields| fields.require("code"))?;
    let range = get("range").map_or(Ok([-1.0, 1.0]), |node| {
        (node.numbers(scope)?.try_into())
            .map_err(|_| node.error("expected the values at the two ends of the travel"))
    })?;
    let deadzone = get("deadzone").map_or(Ok(0.0), |node| match node.non_negative(scope)? {
        part if part < 1.0 => Ok(part),
        _ => Err(node.error("a dead zone is a part of the travel, below 1")),
    })?;
    let unit = get("unit").map(|node| node.text(scope)).transpose()?;
    let nearest_zero = 0_f64.clamp(range[0].min(range[1]), range[0].max(range[1]));
    Ok(Axis {
        port: Port::new(&entry.key, unit.unwrap_or_default()),
        code: read_code(code, scope, "axis", AbsoluteAxisCode)?,
        range,
        deadzone,
        safe: get("safe").map_or(Ok(nearest_zero), |node| node.number(scope))?,
        place: code.place.clone(),
    })
}

impl Io for JoystickIo {
    fn inputs(&self) -> Vec<Input> {
        let Joystick { axes, buttons, .. } = &self.joystick;
        let axes = axes.iter().map(|axis| (axis.port.clone(), axis.safe));
        let flags = buttons.iter().map(|(name, ..)| name.as_str());
        let flags = flags.chain([CONNECTED]).map(|it| (Port::new(it, ""), 0.0));
        // A stick at rest sends nothing, so age says nothing. `connected` does.
        let all = axes.chain(flags);
        all.map(|(port, safe)| Input::unmonitored(port, safe))
            .collect()
    }

    fn describe(&self) -> String {
        let status = match (&self.status, self.joystick.selector.as_str()) {
            (Some(status), _) => status.clone(),
            _ if self.joystick.is_simulated => {
                "a simulated joystick, at its safe values".to_owned()
            }
            (None, "") => "the first joystick".to_owned(),
            (None, selector) => format!("the joystick `{selector}`"),
        };
        format!("device {}: {status}", self.name)
    }

    fn open(&mut self, context: &OpenContext) -> Result<()> {
        let joystick = self.joystick.clone();
        if joystick.is_simulated {
            return Ok(());
        }
        let found = joystick.find();
        self.status = Some(match &found {
            Ok(stick) => format!("the joystick `{}`", stick.name().unwrap_or_default()),
            // An error with a place is a mistake in the rig, and waiting would not fix it.
            Err(error) if !joystick.is_optional || error.place().is_some() => {
                return Err(error.clone());
            }
            Err(error) => format!("waiting, because {}", error.message()),
        });
        let safe = Vec::from_iter(self.inputs().iter().map(|input| input.safe));
        let (sender, receiver) = input_queue(&safe);
        let thread = DeviceThread::spawn(&self.name, context, move |should_stop| {
            joystick.serve(found.ok(), sender, should_stop)
        })?;
        self.opened = Some((receiver, thread));
        Ok(())
    }

    fn read(&mut self, _: &mut Cycle<'_>, inputs: &mut Inputs) -> io::Result<()> {
        if let Some((receiver, _)) = &mut self.opened {
            receiver.take(&mut inputs.values);
        }
        Ok(())
    }

    /// It has no outputs.
    fn go_safe(&mut self, _: SafeReason, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn close(&mut self, report: &mut IoReport) -> io::Result<()> {
        if let Some((queue, thread)) = self.opened.take() {
            let mut own = thread.join();
            (own.counters).extend([("updates", queue.taken), ("superseded", queue.superseded)]);
            report.devices.push(own);
        }
        Ok(())
    }

    fn needs_real_time(&self) -> bool {
        false
    }
}

/// Keyboards, mice and touch pads are never taken for the first joystick.
fn is_joystick(device: &evdev::Device) -> bool {
    let buttons = KeyCode::BTN_TRIGGER.0..KeyCode::BTN_TOOL_PEN.0;
    (device.supported_keys()).is_some_and(|keys| keys.iter().any(|key| buttons.contains(&key.0)))
}

fn event_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(INPUT_FOLDER).into_iter().flatten().flatten();
    let events = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("event"));
    let mut paths: Vec<PathBuf> = events.map(|entry| entry.path()).collect();
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    paths
}

impl Joystick {
    fn find(&self) -> Result<evdev::Device> {
        let stick = if self.selector.contains('/') {
            evdev::Device::open(Path::new(&self.selector)).map_err(|cause| {
                Error::new(format!(
                    "`{}` does not open as an input device: {cause}",
                    self.selector
                ))
                .with_help("name an event file, such as one in /dev/input/by-id, that you may read")
            })?
        } else {
            self.search()?
        };
        self.check(&stick)?;
        Ok(stick)
    }

    fn search(&self) -> Result<evdev::Device> {
        let (mut others, mut refused) = (Vec::new(), 0);
        for path in event_files() {
            let Ok(device) = evdev::Device::open(path) else {
                refused += 1;
                continue;
            };
            let name = device.name().unwrap_or_default().to_owned();
            let is_named = name.to_lowercase().contains(&self.selector.to_lowercase());
            if is_named && (!self.selector.is_empty() || is_joystick(&device)) {
                return Ok(device);
            }
            others.push(name);
        }
        let error = Error::new(match self.selector.as_str() {
            "" => "no joystick is plugged in".to_owned(),
            selector => format!("no input device has `{selector}` in its name"),
        });
        Err(error.with_help(match refused {
            0 if others.is_empty() => "`optional = true` starts without it".to_owned(),
            0 => format!(
                "`optional = true` starts without it; the devices here are: {}",
                others.join(", ")
            ),
            _ => {
                format!("{refused} in {INPUT_FOLDER} cannot be read; the group `input` usually may")
            }
        }))
    }

    /// Refuses a device that lacks an axis or a button of the rig.
    fn check(&self, stick: &evdev::Device) -> Result<()> {
        let names = |codes: Vec<String>| {
            if codes.is_empty() {
                "none".to_owned()
            } else {
                codes.join(", ")
            }
        };
        let axes = stick
            .supported_absolute_axes()
            .into_iter()
            .flat_map(|set| set.iter());
        let buttons = stick
            .supported_keys()
            .into_iter()
            .flat_map(|set| set.iter());
        let axes: Vec<String> = axes.map(|code| format!("{code:?}")).collect();
        let buttons: Vec<String> = buttons.map(|code| format!("{code:?}")).collect();
        let selector = self
            .axes
            .iter()
            .map(|axis| (format!("{:?}", axis.code), &axis.place, &axes));
        let pressed =
            (self.buttons.iter()).map(|(_, code, place)| (format!("{code:?}"), place, &buttons));
        match selector
            .chain(pressed)
            .find(|(code, _, known)| !known.contains(code))
        {
            Some((code, place, known)) => {
                let message = format!("`{}` has no `{code}`", stick.name().unwrap_or_default());
                Err(Error::at(place, message)
                    .with_help(format!("it has: {}", names(known.clone()))))
            }
            None => Ok(()),
        }
    }

    fn serve(
        &self,
        mut found: Option<evdev::Device>,
        mut sender: InputSender,
        should_stop: &dyn Fn() -> bool,
    ) -> Counters {
        let (mut disconnections, mut polls) = (0, 0_u64);
        while !should_stop() {
            if let Some(stick) = found.take()
                && self.read_events(stick, &mut sender, should_stop).is_err()
            {
                disconnections += 1;
                sender.go_safe();
            }
            sender.flush();
            thread::sleep(Duration::from_millis(POLL_INTERVAL_MS.into()));
            polls += 1;
            if polls.is_multiple_of(POLLS_PER_SEARCH) {
                found = self.find().ok();
            }
        }
        vec![("disconnections", disconnections)]
    }

    /// Passes on its changes until the run ends, or it is unplugged.
    fn read_events(
        &self,
        mut stick: evdev::Device,
        sender: &mut InputSender,
        should_stop: &dyn Fn() -> bool,
    ) -> io::Result<()> {
        stick.set_nonblocking(true)?;
        let mut counts = vec![[0; 2]; self.axes.len()];
        for (code, info) in stick.get_absinfo()? {
            let own = counts
                .iter_mut()
                .zip(&self.axes)
                .filter(|(_, axis)| axis.code == code);
            own.for_each(|(counts, _)| *counts = [info.minimum(), info.maximum()]);
            self.move_axis(code, info.value(), &counts, sender);
        }
        for code in stick.get_key_state()?.iter() {
            self.press(code, true, sender);
        }
        sender.set(self.axes.len() + self.buttons.len(), 1.0);
        while !should_stop() {
            sender.flush();
            // A failure here shows again in the read.
            _ = poll(
                &mut [PollFd::new(stick.as_fd(), PollFlags::POLLIN)],
                POLL_INTERVAL_MS,
            );
            let events = match stick.fetch_events() {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => continue,
                events => events?,
            };
            for event in events {
                match event.destructure() {
                    EventSummary::AbsoluteAxis(_, code, count) => {
                        self.move_axis(code, count, &counts, sender)
                    }
                    EventSummary::Key(_, code, state) => self.press(code, state != 0, sender),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn move_axis(
        &self,
        code: AbsoluteAxisCode,
        count: i32,
        counts: &[[i32; 2]],
        sender: &mut InputSender,
    ) {
        for (index, axis) in self
            .axes
            .iter()
            .enumerate()
            .filter(|(_, axis)| axis.code == code)
        {
            sender.set(index, axis.value(count, counts[index]));
        }
    }

    fn press(&self, code: KeyCode, is_down: bool, sender: &mut InputSender) {
        for (index, _) in self
            .buttons
            .iter()
            .enumerate()
            .filter(|(_, button)| button.1 == code)
        {
            sender.set(self.axes.len() + index, f64::from(is_down));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hardloop_core::input::Source;

    #[test]
    fn an_axis_reaches_its_ends_whatever_its_dead_zone() {
        let text = "lever = { code = 'ABS_Z', range = [5, 1], deadzone = 0.2 }";
        let table = Node::parse(&Source::inline("a", text)).unwrap();
        let axis = read_axis(&table.entries().unwrap()[0], &Scope::new()).unwrap();
        assert_eq!(axis.safe, 1.0);
        for (count, expected) in [
            (-9, 5.0),
            (0, 5.0),
            (45, 3.0),
            (60, 3.0),
            (80, 2.0),
            (100, 1.0),
        ] {
            assert!(
                (axis.value(count, [0, 100]) - expected).abs() < 1e-12,
                "{count}"
            );
        }
    }
}
