//! Writing MCAP records.

use std::{fs::File, io};

use super::{opcode, put_record, shielded::Shielded};

/// An MCAP file, unchunked and uncompressed.
pub struct Writer {
    file: Shielded,
    /// The records that the summary repeats.
    schemas: Vec<u8>,
    channels: Vec<u8>,
    attachment_index: Vec<u8>,
    attachments: u32,
    /// The messages of each channel.
    counts: Vec<u64>,
    times: Option<(u64, u64)>,
}

/// A string, or any bytes, after their length.
fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u32).to_le_bytes(), bytes.as_ref()].concat()
}

impl Writer {
    /// Begins `file`, which must be empty and regular.
    pub fn new(file: File) -> io::Result<Self> {
        let mut header = Vec::new();
        let library = concat!("hardloop ", env!("CARGO_PKG_VERSION"));
        put_record(&mut header, opcode::HEADER, &[&sized(""), &sized(library)]);
        Ok(Self {
            file: Shielded::new(file, &header)?,
            schemas: Vec::new(),
            channels: Vec::new(),
            attachment_index: Vec::new(),
            attachments: 0,
            counts: Vec::new(),
            times: None,
        })
    }

    /// Adds a channel with a schema of its own. Channels are numbered from 0.
    pub fn add_channel(&mut self, topic: &str, encoding: &str, schema: [&str; 3]) {
        let channel = self.counts.len() as u16;
        let id = (channel + 1).to_le_bytes();
        let [name, language, text] = schema.map(sized);
        for into in [&mut self.file.pending, &mut self.schemas] {
            put_record(into, opcode::SCHEMA, &[&id, &name, &language, &text]);
        }
        for into in [&mut self.file.pending, &mut self.channels] {
            put_record(
                into,
                opcode::CHANNEL,
                &[&id, &id, &sized(topic), &sized(encoding), &sized("")],
            );
        }
        self.counts.push(0);
    }

    /// Adds a message, made of `parts`, to a channel.
    pub fn add_message(&mut self, channel: usize, time: u64, parts: [&[u8]; 2]) {
        let (id, sequence) = (
            (channel as u16 + 1).to_le_bytes(),
            (self.counts[channel] as u32).to_le_bytes(),
        );
        let stamp = time.to_le_bytes();
        put_record(
            &mut self.file.pending,
            opcode::MESSAGE,
            &[&id, &sequence, &stamp, &stamp, parts[0], parts[1]],
        );
        self.counts[channel] += 1;
        self.times = Some(self.times.map_or((time, time), |(first, last)| {
            (first.min(time), last.max(time))
        }));
    }

    /// Adds a file.
    pub fn attach(&mut self, name: &str, media_type: &str, data: &[u8]) {
        let (start, times, size) = (
            self.file.position(),
            [0; 16],
            (data.len() as u64).to_le_bytes(),
        );
        let (name, media_type) = (sized(name), sized(media_type));
        put_record(
            &mut self.file.pending,
            opcode::ATTACHMENT,
            &[&times, &name, &media_type, &size, data, &[0; 4]],
        );
        let (offset, length) = (
            start.to_le_bytes(),
            (self.file.position() - start).to_le_bytes(),
        );
        put_record(
            &mut self.attachment_index,
            opcode::ATTACHMENT_INDEX,
            &[&offset, &length, &times, &size, &name, &media_type],
        );
        self.attachments += 1;
    }

    /// The size of the file's records, pending ones too.
    pub fn size(&self) -> u64 {
        self.file.position()
    }

    /// The size of what has been added since the last commit.
    pub fn pending(&self) -> usize {
        self.file.pending.len()
    }

    /// Puts what has been added on the disk. After a failure the file is whole, and takes no more.
    pub fn commit(&mut self) -> io::Result<()> {
        self.file.commit()
    }

    /// Ends the file with its summary.
    pub fn close(self) -> io::Result<()> {
        let mut summary = [self.schemas, self.channels, self.attachment_index].concat();

        let (first, last) = self.times.unwrap_or_default();
        let by_channel = (1_u16..).zip(&self.counts);
        let by_channel: Vec<u8> = by_channel
            .flat_map(|(id, count)| [&id.to_le_bytes()[..], &count.to_le_bytes()].concat())
            .collect();
        let statistics: [&[u8]; 8] = [
            &self.counts.iter().sum::<u64>().to_le_bytes(),
            &(self.counts.len() as u16).to_le_bytes(),
            &(self.counts.len() as u32).to_le_bytes(),
            &self.attachments.to_le_bytes(),
            &[0; 8],
            &first.to_le_bytes(),
            &last.to_le_bytes(),
            &sized(by_channel),
        ];
        put_record(&mut summary, opcode::STATISTICS, &statistics);
        self.file.close(&summary)
    }
}
