//! A recording's messages in the order in which they were recorded.
//!
//! In our own files that is the order of the file. Another program may have sorted the messages by
//! time or grouped them by topic, so its copy is read once for each topic and merged.

use std::{io, path::Path};

use super::{
    format::Topic,
    mcap::{Message, Reader},
};

pub(super) struct Messages {
    streams: Vec<Stream>,
    has_state: bool,
    /// Whether a row comes next, as it does after a step, a reset and the start of the run.
    pub(super) is_row_due: bool,
}

/// The messages on some topics.
struct Stream {
    reader: Reader,
    topics: Vec<Topic>,
    /// The next message. `None` if it has not been read yet.
    head: Option<io::Result<Option<Message>>>,
}

impl Messages {
    pub(super) fn open(path: &Path, is_rewritten: bool) -> io::Result<Self> {
        let mut topics = Vec::from(Topic::ALL.map(|(topic, _)| topic));
        topics.retain(|&topic| topic != Topic::Clock);
        let streams = topics.chunks(if is_rewritten { 1 } else { topics.len() });
        let streams = streams.map(|topics| {
            Ok(Stream {
                reader: Reader::open(path, topics.iter().map(|it| it.name()).collect())?,
                topics: topics.to_vec(),
                head: None,
            })
        });
        Ok(Self {
            streams: streams.collect::<io::Result<_>>()?,
            has_state: false,
            is_row_due: false,
        })
    }

    /// How far into the file the rows have been read.
    pub(super) fn offset(&self) -> u64 {
        self.streams[Topic::Signals as usize].reader.offset()
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.streams[Topic::Signals as usize].reader.is_cut_off()
    }

    pub(super) fn next(&mut self) -> io::Result<Option<(Topic, Message)>> {
        for Stream { reader, head, .. } in &mut self.streams {
            head.get_or_insert_with(|| reader.next_message());
        }
        let keys = (self.streams.iter().enumerate())
            .filter_map(|(index, stream)| Some((self.sort_key(stream)?, index)));
        let Some((_, index)) = keys.min() else {
            return Ok(None);
        };
        let stream = &mut self.streams[index];
        let message = stream.head.take().transpose()?.flatten();
        Ok(message.map(|message| {
            let topic = stream.topics[message.topic];
            self.has_state |= topic == Topic::State;
            (topic, message)
        }))
    }

    /// The time of a stream's next message, and its rank among the messages of one period.
    fn sort_key(&self, stream: &Stream) -> Option<(u64, u8)> {
        let Ok(message) = stream.head.as_ref()? else {
            // The other topics still have messages before the damage.
            return Some((u64::MAX, u8::MAX));
        };
        let message = message.as_ref()?;
        let rank = match stream.topics[message.topic] {
            Topic::State if !self.has_state => 0,
            Topic::Signals if self.is_row_due => 1,
            Topic::Frames | Topic::Answers | Topic::Inputs => 2,
            Topic::Cycles => 3,
            Topic::Commands => 4,
            Topic::State => 5,
            Topic::Signals | Topic::Timing | Topic::Clock => 6,
        };
        Some((message.log_time, rank))
    }
}
