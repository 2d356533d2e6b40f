//! Writing a chunked, compressed and indexed MCAP file in one pass.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use mcap::{Attachment, Compression, WriteOptions, records::MessageHeader};

use super::{LIBRARY, MAX_MESSAGE_BYTES, live_file::LiveFile};

/// The fastest of zstd's normal levels, so that a small board keeps up.
const COMPRESSION_LEVEL: u32 = 1;

/// Records that are encoded and not yet in the file.
#[derive(Default)]
struct Uncommitted {
    /// Where they will be in the file. The indexes are made from it.
    offset: u64,
    bytes: Vec<u8>,
}

/// The `mcap` crate's output. It is shared because the crate's writer never lends it back.
#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Uncommitted>>);

impl Buffer {
    fn lock(&self) -> MutexGuard<'_, Uncommitted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.lock().bytes)
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Buffer {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let Uncommitted { offset, bytes } = &*self.lock();
        match target {
            SeekFrom::Current(0) => Ok(offset + bytes.len() as u64),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        }
    }
}

/// An MCAP file being written. After a failure the file is still valid, and must get nothing more.
pub(crate) struct Writer {
    records: mcap::Writer<Buffer>,
    buffer: Buffer,
    file: LiveFile,
    /// The id and the message count of each channel.
    channels: Vec<(u16, u32)>,
}

impl Writer {
    /// Starts `file`, which must be empty and regular.
    pub(crate) fn new(file: File) -> io::Result<Self> {
        let buffer = Buffer::default();
        let options = WriteOptions::new()
            .library([LIBRARY, env!("CARGO_PKG_VERSION")].concat())
            .compression(Some(Compression::Zstd))
            .compression_level(COMPRESSION_LEVEL)
            .compression_threads(0)
            .disable_seeking(true)
            // It would not cover the live file's padding. Chunks and attachments have their own.
            .calculate_data_section_crc(false);
        let records = options.create(buffer.clone()).map_err(io::Error::other)?;
        let file = LiveFile::new(file, buffer.take())?;
        buffer.lock().offset = file.end();
        Ok(Self {
            records,
            buffer,
            file,
            channels: Vec::new(),
        })
    }

    /// Adds a channel, with the name, the encoding and the text of its schema. Channels are
    /// numbered from 0.
    pub(crate) fn add_channel(
        &mut self,
        topic: &str,
        encoding: &str,
        [name, schema_encoding, text]: [&str; 3],
    ) -> io::Result<()> {
        let records = &mut self.records;
        let id = (records.add_schema(name, schema_encoding, text.as_bytes()))
            .and_then(|schema| records.add_channel(schema, topic, encoding, &BTreeMap::new()));
        self.channels.push((id.map_err(io::Error::other)?, 0));
        Ok(())
    }

    pub(crate) fn add_message(&mut self, channel: usize, time: u64, data: &[u8]) -> io::Result<()> {
        let (id, count) = &mut self.channels[channel];
        let header = MessageHeader {
            channel_id: *id,
            sequence: std::mem::replace(count, count.wrapping_add(1)),
            log_time: time,
            publish_time: time,
        };
        if size_of::<MessageHeader>() + data.len() > MAX_MESSAGE_BYTES {
            return Err(io::Error::other("a row or a saved state is over 64 MiB"));
        }
        let written = self.records.write_to_known_channel(&header, data);
        written.map_err(io::Error::other)
    }

    pub(crate) fn attach(&mut self, name: &str, media_type: &str, data: &[u8]) -> io::Result<()> {
        let attachment = Attachment {
            log_time: 0,
            create_time: 0,
            name: name.to_owned(),
            media_type: media_type.to_owned(),
            data: data.into(),
        };
        self.records.attach(&attachment).map_err(io::Error::other)
    }

    /// The size of the file with its uncommitted chunks, but without the open one.
    pub(crate) fn size(&self) -> u64 {
        self.file.end() + self.uncommitted_bytes() as u64
    }

    pub(crate) fn uncommitted_bytes(&self) -> usize {
        self.buffer.lock().bytes.len()
    }

    /// Ends the open chunk, and puts everything on the disk.
    pub(crate) fn commit(&mut self) -> io::Result<()> {
        self.records.flush().map_err(io::Error::other)?;
        let records = self.buffer.take();
        if !records.is_empty() {
            self.file.append(records)?;
            self.buffer.lock().offset = self.file.end();
        }
        Ok(())
    }

    /// Ends the file with its summary. No message is read or written again.
    pub(crate) fn close(mut self) -> io::Result<()> {
        self.commit()?;
        self.records.finish().map_err(io::Error::other)?;
        self.file.close(&self.buffer.take())
    }
}
