//! Reading an MCAP file in file order, in the memory of one compressed chunk and one message.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Cursor, ErrorKind, Read},
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use mcap::{
    MAGIC, McapError, parse_record,
    records::{ChunkHeader, Record, op},
    sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions},
};

use super::{LIBRARY, MAX_MESSAGE_BYTES, PREFIX_BYTES};

/// The largest record outside a chunk, and the largest chunk before or after compression.
const MAX_RECORD_BYTES: usize = 256 << 20;
/// Reading in pieces means that a false length allocates no more than the file really holds.
const READ_BYTES: usize = 64 << 10;

pub(crate) struct Message {
    /// The index of its topic among those that were asked for.
    pub(crate) topic: usize,
    pub(crate) log_time: u64,
    pub(crate) data: Vec<u8>,
}

pub(crate) struct Reader {
    file: Records<File>,
    /// The rest of the chunk that is being read.
    chunk: Option<Records<Box<dyn Read + Send>>>,
    channels: Channels,
    /// Whether the last record of the file was a chunk or one of its message indexes.
    follows_chunk: bool,
    is_rewritten: bool,
    is_cut_off: bool,
}

/// Picks the messages on some topics out of the records.
#[derive(Default)]
struct Channels {
    topics: Vec<&'static str>,
    /// For each channel's id, its index in `topics`.
    by_id: HashMap<u16, Option<usize>>,
    message_count: u64,
}

/// The records of a file or of a chunk.
struct Records<R> {
    source: R,
    parser: LinearReader,
    /// The size of the records so far.
    offset: u64,
}

fn damaged(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.into())
}

fn to_io_error(error: McapError) -> io::Error {
    match error {
        McapError::UnexpectedEof => ErrorKind::UnexpectedEof.into(),
        McapError::RecordTooLarge { len, .. } => damaged(format!(
            "a record claims to have {len} bytes, which is over the limit"
        )),
        other => damaged(format!("a record is damaged: {other}")),
    }
}

fn parse(opcode: u8, body: &[u8]) -> io::Result<Record<'_>> {
    parse_record(opcode, body).map_err(to_io_error)
}

/// `None` if an attachment has no room for its CRC, at which the `mcap` crate would panic.
fn attachment_data_offset(body: &[u8]) -> Option<usize> {
    let skip_string = |offset: usize| {
        let length = u32::from_le_bytes(*body.get(offset..)?.first_chunk()?);
        (offset + 4).checked_add(length as usize)
    };
    // Two times, the name, the media type and the data's length come first.
    let offset = skip_string(skip_string(16)?)?.checked_add(8)?;
    (body.get(offset..)?.len() >= 4).then_some(offset)
}

impl<R: Read> Records<R> {
    fn new(source: R, options: LinearReaderOptions) -> Self {
        // The crate can unpack chunks too, but it trusts the lengths in an uncompressed one.
        let parser = LinearReader::new_with_options(options.with_emit_chunks(true));
        Self {
            source,
            parser,
            offset: 0,
        }
    }

    /// Calls `visit` with each record's opcode and body until it returns a value or the records end.
    fn find_map<T>(
        &mut self,
        mut visit: impl FnMut(u8, &[u8]) -> io::Result<Option<T>>,
    ) -> io::Result<Option<T>> {
        while let Some(event) = self.parser.next_event() {
            match event.map_err(to_io_error)? {
                LinearReadEvent::ReadRequest(_) => {
                    let length = self.source.read(self.parser.insert(READ_BYTES))?;
                    self.parser.notify_read(length);
                }
                LinearReadEvent::Record { opcode: 0, .. } => {
                    return Err(damaged("a record has no opcode"));
                }
                LinearReadEvent::Record { opcode, data } => {
                    self.offset += (PREFIX_BYTES + data.len()) as u64;
                    if let Some(found) = visit(opcode, data)? {
                        return Ok(Some(found));
                    }
                }
            }
        }
        Ok(None)
    }
}

impl Channels {
    fn visit(&mut self, opcode: u8, body: &[u8]) -> io::Result<Option<Message>> {
        if ![op::CHANNEL, op::MESSAGE, op::STATISTICS].contains(&opcode) {
            return Ok(None);
        }
        match parse(opcode, body)? {
            Record::Channel(channel) => {
                let topic = self.topics.iter().position(|&it| it == channel.topic);
                self.by_id.insert(channel.id, topic);
            }
            Record::Message { header, data } => {
                self.message_count += 1;
                let topic = self.by_id.get(&header.channel_id);
                let topic = topic.ok_or_else(|| damaged("a message has no channel"))?;
                return Ok(topic.map(|topic| Message {
                    topic,
                    log_time: header.log_time,
                    data: data.into_owned(),
                }));
            }
            Record::Statistics(statistics) if statistics.message_count != self.message_count => {
                return Err(damaged(format!(
                    "the file is damaged: it has {} messages, and its summary counts {}",
                    self.message_count, statistics.message_count
                )));
            }
            _ => {}
        }
        Ok(None)
    }
}

/// Verifies a chunk before any of its messages is used. Decompressing it twice avoids holding it.
fn open_chunk(header: &ChunkHeader, data: &[u8]) -> io::Result<Records<Box<dyn Read + Send>>> {
    let size = header.uncompressed_size;
    if size > MAX_RECORD_BYTES as u64 {
        return Err(damaged("a chunk claims to be over 256 MiB"));
    }
    let data = Cursor::new(Arc::<[u8]>::from(data));
    let decompress = || -> io::Result<Box<dyn Read + Send>> {
        Ok(match &*header.compression {
            "" => Box::new(data.clone()),
            "zstd" => Box::new(zstd::Decoder::with_buffer(data.clone())?),
            "lz4" => Box::new(lz4::Decoder::new(data.clone())?),
            other => return Err(damaged(format!("the compression {other:?} is not known"))),
        })
    };
    let mut checked = flate2::CrcReader::new(decompress()?.take(size + 1));
    let fault = match io::copy(&mut checked, &mut io::sink()) {
        Err(cause) => Some(cause.to_string()),
        Ok(length) if length != size => Some("its size is wrong".to_owned()),
        // A CRC of 0 stands for none.
        Ok(_) if [0, checked.crc().sum()].contains(&header.uncompressed_crc) => None,
        Ok(_) => Some("its CRC is wrong".to_owned()),
    };
    if let Some(fault) = fault {
        return Err(damaged(format!("a chunk is damaged: {fault}")));
    }
    let options = LinearReaderOptions::default()
        .with_skip_start_magic(true)
        .with_skip_end_magic(true)
        .with_record_length_limit(MAX_MESSAGE_BYTES);
    Ok(Records::new(decompress()?, options))
}

impl Reader {
    /// Opens the file at `path`, to read its attachments or its messages on `topics`.
    pub(crate) fn open(path: &Path, topics: Vec<&'static str>) -> io::Result<Self> {
        let (mut file, mut magic) = (File::open(path)?, Vec::new());
        (file.by_ref().take(MAGIC.len() as u64)).read_to_end(&mut magic)?;
        if magic != MAGIC {
            return Err(damaged(match magic.strip_prefix(&MAGIC[..5]) {
                Some([b'1'..=b'9', ..]) => "its MCAP is of a newer version than this release reads",
                _ => "it is not an MCAP file",
            }));
        }
        let options = LinearReaderOptions::default()
            .with_validate_data_section_crc(true)
            .with_record_length_limit(MAX_RECORD_BYTES);
        let mut file = Records::new(file, options);
        file.parser.insert(MAGIC.len()).copy_from_slice(MAGIC);
        file.parser.notify_read(MAGIC.len());
        Ok(Self {
            file,
            chunk: None,
            channels: Channels {
                topics,
                ..Channels::default()
            },
            follows_chunk: false,
            is_rewritten: false,
            is_cut_off: false,
        })
    }

    /// Where the last record that was read ends.
    pub(crate) fn offset(&self) -> u64 {
        MAGIC.len() as u64 + self.file.offset
    }

    /// Whether another program wrote the file. This is known once an attachment has been read.
    pub(crate) fn is_rewritten(&self) -> bool {
        self.is_rewritten
    }

    /// Whether reading has reached an end that is not the end of an MCAP file.
    pub(crate) fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }

    /// The name and the data of the next attachment. No chunk is unpacked on the way.
    pub(crate) fn next_attachment(&mut self) -> io::Result<Option<(String, Vec<u8>)>> {
        let found = self.file.find_map(|opcode, body| {
            if ![op::HEADER, op::ATTACHMENT].contains(&opcode) {
                return Ok(None);
            }
            if opcode == op::ATTACHMENT && attachment_data_offset(body).is_none() {
                return Err(damaged("an attachment is damaged: it is too short"));
            }
            match parse(opcode, body)? {
                Record::Header(header) => self.is_rewritten = !header.library.starts_with(LIBRARY),
                Record::Attachment { header, data, .. } => {
                    return Ok(Some((header.name, data.into_owned())));
                }
                _ => {}
            }
            Ok(None)
        });
        found.or_else(|cause| self.allow_cut_off(cause))
    }

    pub(crate) fn next_message(&mut self) -> io::Result<Option<Message>> {
        self.read_message()
            .or_else(|cause| self.allow_cut_off(cause))
    }

    fn read_message(&mut self) -> io::Result<Option<Message>> {
        loop {
            if let Some(chunk) = &mut self.chunk {
                let found = chunk.find_map(|opcode, body| match opcode {
                    op::CHUNK | op::DATA_END | op::FOOTER => Err(ErrorKind::UnexpectedEof.into()),
                    _ => self.channels.visit(opcode, body),
                });
                match found {
                    Ok(None) => self.chunk = None,
                    Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                        return Err(damaged("a chunk does not hold its records"));
                    }
                    found => return found,
                }
            }
            let found = self.file.find_map(|opcode, body| {
                // A chunk whose opcode is damaged looks like a record of a later version of MCAP.
                if opcode == op::MESSAGE_INDEX && !self.follows_chunk {
                    return Err(damaged("a chunk is damaged: only its index is there"));
                }
                self.follows_chunk = [op::CHUNK, op::MESSAGE_INDEX].contains(&opcode);
                if opcode == op::CHUNK
                    && let Record::Chunk { header, data } = parse(opcode, body)?
                {
                    self.chunk = Some(open_chunk(&header, &data)?);
                    return Ok(Some(None));
                }
                Ok(self.channels.visit(opcode, body)?.map(Some))
            })?;
            if self.chunk.is_none() {
                return Ok(found.flatten());
            }
        }
    }

    /// A file that ends early is read up to there, unless it has its end and so a length is wrong.
    fn allow_cut_off<T>(&mut self, cause: io::Error) -> io::Result<Option<T>> {
        if cause.kind() != ErrorKind::UnexpectedEof {
            return Err(cause);
        }
        let (file, mut last) = (&self.file.source, [0; MAGIC.len()]);
        let length = file.metadata()?.len();
        file.read_exact_at(&mut last, length.saturating_sub(MAGIC.len() as u64))?;
        if last == MAGIC && length > MAGIC.len() as u64 {
            return Err(damaged("a record is damaged: it is longer than the file"));
        }
        self.is_cut_off = true;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(opcode: u8, fields: &[&[u8]]) -> Vec<u8> {
        let body = fields.concat();
        [&[opcode][..], &(body.len() as u64).to_le_bytes(), &body].concat()
    }

    /// A channel whose topic is empty, and a message on it.
    fn hello() -> Vec<u8> {
        let message = record(op::MESSAGE, &[&[0; 22], b"hello"]);
        [record(op::CHANNEL, &[&[0; 16]]), message].concat()
    }

    /// A chunk that claims this `size` and `crc`. A later version of MCAP may add fields to it.
    fn chunk(compression: &str, data: &[u8], size: u64, crc: u32) -> Vec<u8> {
        let fields: [&[u8]; 8] = [
            &[0; 16],
            &size.to_le_bytes(),
            &crc.to_le_bytes(),
            &(compression.len() as u32).to_le_bytes(),
            compression.as_bytes(),
            &(data.len() as u64).to_le_bytes(),
            data,
            b"\0added",
        ];
        record(op::CHUNK, &fields)
    }

    fn read(records: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let file = tempfile::NamedTempFile::new()?;
        let (end, footer) = (
            record(op::DATA_END, &[&[0; 4]]),
            record(op::FOOTER, &[&[0; 20]]),
        );
        std::fs::write(&file, [MAGIC, records, &end, &footer, MAGIC].concat())?;
        Reader::open(file.path(), Vec::new())?.next_attachment()?;
        let (mut reader, mut messages) = (Reader::open(file.path(), vec![""])?, Vec::new());
        while let Some(message) = reader.next_message()? {
            messages.push(message.data);
        }
        assert!(!reader.is_cut_off());
        Ok(messages)
    }

    #[test]
    fn a_chunk_may_have_more_fields_and_no_crc() {
        let (records, mut crc) = (hello(), flate2::Crc::new());
        crc.update(&records);
        let chunks = [crc.sum(), 0].map(|crc| chunk("", &records, records.len() as u64, crc));
        assert_eq!(read(&chunks.concat()).unwrap(), [b"hello"; 2]);
    }

    #[test]
    fn false_lengths_and_checksums_are_reported() {
        let (records, size) = (hello(), hello().len() as u64);
        let claim = |length: u64| [&[op::MESSAGE][..], &length.to_le_bytes()].concat();
        let zeros = zstd::encode_all(io::repeat(0).take(1 << 24), 1).unwrap();
        for (bytes, cause) in [
            (chunk("", &records, size, 1), "its CRC is wrong"),
            (chunk("", &records, size + 1, 0), "its size is wrong"),
            (
                chunk("", &records[..40], 40, 0),
                "does not hold its records",
            ),
            (chunk("", &claim(1 << 40), 9, 0), "over the limit"),
            (chunk("zstd", &zeros, 100, 0), "its size is wrong"),
            (chunk("zstd", &zeros, 1 << 24, 0), "no opcode"),
            (chunk("zstd", &zeros, u64::MAX, 0), "over 256 MiB"),
            (chunk("lz4", &records, size, 0), "a chunk is damaged"),
            (chunk("brotli", &records, size, 0), "brotli"),
            (claim(u64::MAX), "over the limit"),
            (claim(1 << 27), "longer than the file"),
            (record(op::MESSAGE, &[&[0; 22]]), "no channel"),
            (record(op::MESSAGE_INDEX, &[&[0; 6]]), "only its index"),
            (
                record(op::STATISTICS, &[&[1], &[0; 45]]),
                "summary counts 1",
            ),
            (record(op::ATTACHMENT, &[&[0; 24], &[1; 8]]), "damaged"),
            (record(op::ATTACHMENT, &[&[0; 30]]), "damaged"),
        ] {
            let error = read(&bytes).unwrap_err();
            assert!(error.to_string().contains(cause), "{cause}: {error}");
        }
    }
}
