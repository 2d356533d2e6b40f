//! One bus in a log file, with times that can be played.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{LogReader, MissingFrames, Timestamp};
use crate::frame::Frame;
use hardloop_core::input::{Error, Result, encoding::Encoding};

/// Loggers write the two directions a little out of order. A longer step back is a new clock.
const MAX_REORDER_NS: u64 = 1_000_000_000;
/// A larger time cannot be a gap between two frames.
const MAX_GAP_NS: u64 = 60_000_000_000;

/// One bus in a log file.
#[derive(Clone, Debug)]
pub struct Capture {
    /// The file.
    pub path: PathBuf,
    /// The channel, which must be given if the file has several.
    pub channel: Option<String>,
    /// The file's encoding, if it is not to be guessed.
    pub encoding: Option<&'static Encoding>,
}

/// Statistics on the order of a log's time stamps.
#[derive(Default)]
struct TimeOrder {
    latest: Option<Timestamp>,
    frames: u64,
    not_rising: u64,
    falling: u64,
    /// The times on each side of the first long step back.
    restart: Option<(Timestamp, Timestamp)>,
}

impl TimeOrder {
    fn add(&mut self, time: Timestamp) {
        self.frames += 1;
        if let Some(latest) = self.latest.filter(|&latest| time <= latest) {
            self.not_rising += 1;
            self.falling += u64::from(time < latest);
            if latest.since(time) > MAX_REORDER_NS {
                self.restart.get_or_insert((latest, time));
            }
        }
        self.latest = self.latest.max(Some(time));
    }
}

impl Capture {
    /// Reads the whole log to find any error, and returns a warning if frames are missing.
    pub fn check(&self) -> Result<Option<Error>> {
        Ok(self.check_times()?.1.warning())
    }

    /// Gives `take` each frame of the bus with its time. A log with none is an error.
    /// The result also has the times of the bus's error frames.
    pub fn read(
        &self,
        take: impl FnMut(Timestamp, &Frame),
    ) -> Result<(MissingFrames, Vec<Timestamp>)> {
        let mut reader = LogReader::open(&self.path, self.encoding)?;
        reader.candump.sum = self.check_times()?.0.then_some(Timestamp(0));
        reader.error_frames = Some(BTreeMap::new());
        let (missing, channel) = self.scan(&mut reader, take)?;
        let error_frames = reader.error_frames.and_then(|mut all| all.remove(&channel));
        Ok((missing, error_frames.unwrap_or_default()))
    }

    /// Whether each time counts from the frame before, and what the log lacks.
    fn check_times(&self) -> Result<(bool, MissingFrames)> {
        let (mut reader, mut order) = (
            LogReader::open(&self.path, self.encoding)?,
            TimeOrder::default(),
        );
        let (missing, _) = self.scan(&mut reader, |time, _| order.add(time))?;
        // `candump -t d` and `-t z` print alike, but the times of the first hardly ever rise.
        let are_gaps =
            reader.candump.starts_at_zero == Some(true) && 4 * order.not_rising >= order.frames;
        let is_short = order
            .latest
            .is_some_and(|it| it.since(Timestamp(0)) < MAX_GAP_NS);
        if !are_gaps && is_short && order.frames > 4 && 2 * order.falling > order.frames {
            let file = self.path.display();
            return Err(
                Error::new(format!("most times in `{file}` do not rise")).with_help(
                    "if they are the gaps of `candump -t d`, keep its first line, whose time is 0; \
                 or else sort the log by time",
                ),
            );
        }
        match order.restart.filter(|_| !are_gaps) {
            Some((from, to)) => Err(Error::new(format!(
                "the time in `{}` goes back from {from} to {to}",
                self.path.display()
            ))
            .with_help("split the log where its clock starts again, or sort it by time")),
            None => Ok((are_gaps, missing)),
        }
    }

    /// The result also has the bus's channel.
    fn scan(
        &self,
        reader: &mut LogReader<'_>,
        mut take: impl FnMut(Timestamp, &Frame),
    ) -> Result<(MissingFrames, String)> {
        let (file, mut channels) = (self.path.display(), BTreeSet::<String>::new());
        let missing = reader.read_all(|record| {
            if !channels.contains(record.channel) {
                channels.insert(record.channel.to_owned());
            }
            let time = record.time.ok_or_else(|| {
                Error::new(format!(
                    "`{file}` has frames with no time, so it can only be decoded"
                ))
                .with_help("capture with `candump -L`, or with `-t a`")
            })?;
            if (self.channel.as_deref()).is_none_or(|channel| channel == record.channel) {
                take(time, &record.frame);
            }
            Ok(())
        })?;
        match &self.channel {
            _ if channels.is_empty() => Err(Error::new(format!("`{file}` holds no frames"))),
            Some(channel) if !channels.contains(channel) => {
                Err(Error::new(format!("`{file}` has no channel `{channel}`"))
                    .suggesting(channel, &channels))
            }
            None if channels.len() > 1 => {
                let list = Vec::from_iter(channels).join(", ");
                Err(Error::new(format!("`{file}` holds several channels"))
                    .with_help(format!("set the bus's `channel` to one of: {list}")))
            }
            chosen => Ok((
                missing,
                (chosen.clone().or(channels.pop_first())).unwrap_or_default(),
            )),
        }
    }
}
