//! Writing rows as an ASAM MDF 4.10 file: one sorted group of 64-bit channels.

use std::io::{self, Seek, SeekFrom, Write};

use hardloop_core::signal::Port;

const BLOCK_HEADER_BYTES: u64 = 24;
const FLOAT_LITTLE_ENDIAN: u8 = 4;
/// A channel's type and what it synchronises.
const PLAIN: [u8; 2] = [0, 0];
const TIME_MASTER: [u8; 2] = [2, 1];
/// What a file begins with, and its flags, until it has its count of rows and its data's length.
const UNFINISHED: (&[u8; 8], u16) = (b"UnFinMF ", 0b101);
const FINISHED: (&[u8; 8], u16) = (b"MDF     ", 0);

/// An MDF file whose first channel is the time in seconds. Until it is finished it says that it
/// is not, so that a reader recovers its rows.
pub(crate) struct MdfWriter<W> {
    out: W,
    /// Where the count of rows is, and where the data block begins.
    count_at: u64,
    data_at: u64,
    rows: u64,
}

fn identification((kind, flags): (&[u8; 8], u16)) -> Vec<u8> {
    let mut bytes = [
        &kind[..],
        b"4.10    hardloop\0\0\0\0",
        &410_u16.to_le_bytes(),
    ]
    .concat();
    bytes.resize(60, 0);
    bytes.extend(u32::from(flags).to_le_bytes());
    bytes
}

struct Blocks(Vec<u8>);

impl Blocks {
    /// Appends a block, and returns where it begins.
    fn add(&mut self, kind: &str, links: &[u64], data: &[u8]) -> u64 {
        let (start, data_bytes) = (self.0.len() as u64, data.len().next_multiple_of(8));
        let length = BLOCK_HEADER_BYTES + (8 * links.len() + data_bytes) as u64;
        self.0.extend(format!("##{kind}\0\0\0\0").bytes());
        self.0.extend(
            [length, links.len() as u64]
                .iter()
                .chain(links)
                .flat_map(|word| word.to_le_bytes()),
        );
        self.0.extend(data);
        self.0.resize((start + length) as usize, 0);
        start
    }

    fn text(&mut self, kind: &str, text: &str) -> u64 {
        if text.is_empty() {
            0
        } else {
            self.add(kind, &[], format!("{text}\0").as_bytes())
        }
    }

    fn set_link(&mut self, block: u64, index: usize, target: u64) {
        let at = (block + BLOCK_HEADER_BYTES) as usize + 8 * index;
        self.0[at..at + 8].copy_from_slice(&target.to_le_bytes());
    }

    fn channel(&mut self, port: &Port, index: usize, next: u64) -> u64 {
        let (name, unit) = (self.text("TX", &port.name), self.text("TX", &port.unit));
        let mut data = [
            if index == 0 { TIME_MASTER } else { PLAIN },
            [FLOAT_LITTLE_ENDIAN, 0],
        ]
        .concat();
        data.extend(
            [8 * index as u32, 64]
                .into_iter()
                .flat_map(u32::to_le_bytes),
        );
        data.resize(72, 0);
        self.add("CN", &[next, 0, name, 0, 0, 0, unit, 0], &data)
    }
}

impl<W: Write + Seek> MdfWriter<W> {
    /// Begins a file of these channels, whose time counts from `start_utc_ns`.
    pub(crate) fn new(mut out: W, channels: &[Port], start_utc_ns: u64) -> io::Result<Self> {
        let mut blocks = Blocks(identification(UNFINISHED));
        let start = start_utc_ns.to_le_bytes();
        let header = blocks.add("HD", &[0; 6], &[&start[..], &[0; 24]].concat());
        let tool = concat!(
            r#"<FHcomment xmlns="http://www.asam.net/mdf/v4">"#,
            "<TX>Exported from a recording.</TX><tool_id>hardloop</tool_id>",
            "<tool_vendor>hardloop</tool_vendor><tool_version>",
            env!("CARGO_PKG_VERSION"),
            "</tool_version></FHcomment>"
        );
        let comment = blocks.text("MD", tool);
        let history = blocks.add("FH", &[0, comment], &[start, [0; 8]].concat());
        let ports = channels.iter().enumerate().rev();
        let first = ports.fold(0, |next, (index, port)| blocks.channel(port, index, next));
        let row_bytes = (8 * channels.len() as u32).to_le_bytes();
        let group = blocks.add(
            "CG",
            &[0, first, 0, 0, 0, 0],
            &[&[0; 24][..], &row_bytes, &[0; 4]].concat(),
        );
        let data_group = blocks.add("DG", &[0, group, 0, 0], &[0; 8]);
        let data_at = blocks.add("DT", &[], &[]);
        blocks.set_link(header, 0, data_group);
        blocks.set_link(header, 1, history);
        blocks.set_link(data_group, 2, data_at);
        out.write_all(&blocks.0)?;
        Ok(Self {
            out,
            count_at: group + BLOCK_HEADER_BYTES + 6 * 8 + 8,
            data_at,
            rows: 0,
        })
    }

    /// Adds a value of each channel.
    pub(crate) fn add_row(&mut self, values: impl IntoIterator<Item = f64>) -> io::Result<()> {
        self.rows += 1;
        values
            .into_iter()
            .try_for_each(|value| self.out.write_all(&value.to_le_bytes()))
    }

    /// Fills in the sizes.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        let length = self.out.stream_position()? - self.data_at;
        for (at, value) in [(self.data_at + 8, length), (self.count_at, self.rows)] {
            self.out.seek(SeekFrom::Start(at))?;
            self.out.write_all(&value.to_le_bytes())?;
        }
        self.out.rewind()?;
        self.out.write_all(&identification(FINISHED))?;
        self.out.flush()
    }
}
