//! Reading MCAP records in the order of the file, in the memory of the largest one.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufReader, ErrorKind, Read},
    path::Path,
};

use crc::{Crc, Digest, Table};

use super::{MAGIC, PREFIX_BYTES, opcode};

const LARGEST_RECORD: u64 = 256 << 20;
static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&crc::CRC_32_ISO_HDLC);

/// A record that holds something.
#[derive(Debug)]
pub enum Record<'a> {
    /// A message on a topic, at a time in nanoseconds.
    Message(&'a str, u64, &'a [u8]),
    /// A file, with its name.
    Attachment(&'a str, &'a [u8]),
}

/// An MCAP file that is not compressed.
pub struct Reader {
    file: BufReader<File>,
    topics: HashMap<u16, String>,
    body: Vec<u8>,
    offset: u64,
    is_cut_off: bool,
    chunk: Option<Chunk>,
}

/// The chunk whose records are being read. Other tools write them.
struct Chunk {
    /// Where its records end, and where it does: a later version of MCAP may add fields.
    records_end: u64,
    end: u64,
    /// 0 if it has none.
    crc: u32,
    digest: Digest<'static, u32, Table<16>>,
}

fn damaged(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what)
}

fn take<'a>(rest: &mut &'a [u8], length: u64) -> io::Result<&'a [u8]> {
    let taken = usize::try_from(length)
        .ok()
        .and_then(|length| rest.split_off(..length));
    taken.ok_or_else(|| damaged("a record is shorter than its fields"))
}

fn number(rest: &mut &[u8], bytes: u64) -> io::Result<u64> {
    Ok(take(rest, bytes)?
        .iter()
        .rev()
        .fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

fn text<'a>(rest: &mut &'a [u8]) -> io::Result<&'a str> {
    let length = number(rest, 4)?;
    str::from_utf8(take(rest, length)?).map_err(|_| damaged("a name is not UTF-8"))
}

impl Reader {
    /// Opens the file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut magic) = (
            BufReader::with_capacity(1 << 16, File::open(path)?),
            Vec::new(),
        );
        file.by_ref()
            .take(MAGIC.len() as u64)
            .read_to_end(&mut magic)?;
        if magic != MAGIC {
            return Err(damaged(match magic.strip_prefix(&MAGIC[..5]) {
                Some([b'1'..=b'9', ..]) => "its MCAP is of a newer version than this release reads",
                _ => "it is not an MCAP file",
            }));
        }
        Ok(Self {
            file,
            topics: HashMap::new(),
            body: Vec::new(),
            offset: MAGIC.len() as u64,
            is_cut_off: false,
            chunk: None,
        })
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether the file ended in the middle of its data.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }

    /// The next message or attachment, or `None` at the end.
    pub fn next_record(&mut self) -> io::Result<Option<Record<'_>>> {
        let opcode = match self.find_next() {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                self.is_cut_off = true;
                return Ok(None);
            }
            found => found?,
        };
        let rest = &mut &self.body[..];
        match opcode {
            opcode::MESSAGE => {
                let topic = self.topics.get(&(number(rest, 2)? as u16));
                let topic = topic.ok_or_else(|| damaged("a message has no channel"))?;
                let [_, time, _] = [number(rest, 4)?, number(rest, 8)?, number(rest, 8)?];
                Ok(Some(Record::Message(topic, time, rest)))
            }
            opcode::ATTACHMENT => {
                take(rest, 16)?;
                let (name, _, length) = (text(rest)?, text(rest)?, number(rest, 8)?);
                Ok(Some(Record::Attachment(name, take(rest, length)?)))
            }
            _ => Ok(None),
        }
    }

    /// Reads up to a message, an attachment or the end of the data, and returns its opcode.
    fn find_next(&mut self) -> io::Result<u8> {
        loop {
            self.leave_chunk()?;
            self.fill(PREFIX_BYTES as u64)?;
            let (opcode, length) = (self.body[0], number(&mut &self.body[1..], 8)?);
            if opcode == opcode::CHUNK {
                self.enter_chunk(length)?;
                continue;
            }
            self.fill(length)?;
            match opcode {
                0 => return Err(damaged("a record has no opcode")),
                opcode::CHANNEL => {
                    let rest = &mut &self.body[..];
                    let (id, _, topic) = (number(rest, 2)?, number(rest, 2)?, text(rest)?);
                    self.topics.insert(id as u16, topic.to_owned());
                }
                opcode::MESSAGE | opcode::ATTACHMENT | opcode::DATA_END | opcode::FOOTER => {
                    return Ok(opcode);
                }
                _ => {}
            }
        }
    }

    /// A chunk's records follow its header, so they can be read as if it were not there.
    fn enter_chunk(&mut self, length: u64) -> io::Result<()> {
        let end = self.offset.saturating_add(length);
        self.fill(32)?;
        let rest = &mut &self.body[24..];
        let (crc, compression_bytes) = (number(rest, 4)? as u32, number(rest, 4)?);
        if compression_bytes != 0 {
            return Err(damaged(
                "its chunks are compressed, and only uncompressed ones can be read",
            ));
        }
        self.fill(8)?;
        let records_end = self.offset.saturating_add(number(&mut &self.body[..], 8)?);
        if records_end > end || self.chunk.is_some() {
            return Err(damaged("a chunk does not hold its records"));
        }
        self.chunk = Some(Chunk {
            records_end,
            end,
            crc,
            digest: CRC.digest(),
        });
        Ok(())
    }

    /// Verifies the chunk and goes past it, if all its records have been read.
    fn leave_chunk(&mut self) -> io::Result<()> {
        let Some(chunk) = self.chunk.take_if(|chunk| self.offset >= chunk.records_end) else {
            return Ok(());
        };
        if self.offset > chunk.records_end {
            return Err(damaged("a chunk does not hold its records"));
        }
        if chunk.crc != 0 && chunk.crc != chunk.digest.finalize() {
            return Err(damaged("a chunk is damaged: its CRC is wrong"));
        }
        self.fill(chunk.end - self.offset)
    }

    fn fill(&mut self, length: u64) -> io::Result<()> {
        if length > LARGEST_RECORD {
            return Err(damaged("a record claims to be over 256 MiB"));
        }
        self.body.clear();
        let read = self
            .file
            .by_ref()
            .take(length)
            .read_to_end(&mut self.body)? as u64;
        self.offset += read;
        if let Some(chunk) = &mut self.chunk {
            chunk.digest.update(&self.body);
        }
        if read == length {
            Ok(())
        } else {
            Err(ErrorKind::UnexpectedEof.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::put_record, *};

    /// The messages of a file with two chunks, each of which has this CRC and these added fields.
    fn read_chunks(crc: Option<u32>, added: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let (mut records, mut bytes) = (Vec::new(), MAGIC.to_vec());
        put_record(&mut records, opcode::CHANNEL, &[&[0; 16]]);
        put_record(&mut records, opcode::MESSAGE, &[&[0; 22], b"hello"]);
        let mut zlib = flate2::Crc::new();
        zlib.update(&records);
        let crc = crc.unwrap_or(zlib.sum()).to_le_bytes();
        let size = (records.len() as u64).to_le_bytes();
        for _ in 0..2 {
            let fields: [&[u8]; 7] = [&[0; 16], &size, &crc, &[0; 4], &size, &records, added];
            put_record(&mut bytes, opcode::CHUNK, &fields);
        }
        put_record(&mut bytes, opcode::DATA_END, &[&[0; 4]]);
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        let (mut reader, mut messages) = (Reader::open(file.path())?, Vec::new());
        while let Some(Record::Message(.., data)) = reader.next_record()? {
            messages.push(data.to_vec());
        }
        assert!(!reader.is_cut_off());
        Ok(messages)
    }

    #[test]
    fn a_chunk_may_gain_fields_and_must_match_its_crc() {
        assert_eq!(read_chunks(None, b"\0later").unwrap(), [b"hello"; 2]);
        assert_eq!(read_chunks(Some(0), b"").unwrap(), [b"hello"; 2]);
        let error = read_chunks(Some(1), b"").unwrap_err();
        assert!(error.to_string().contains("CRC"), "{error}");
    }
}
