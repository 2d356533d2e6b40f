//! AUTOSAR's end-to-end profiles, each as a counter, a checksum and the fixed parts of a header.

use super::{
    Counter, Protection,
    checksum::{Checksum, CoveredBytes, CrcTable, Method},
    read::{ProtectionReader, crc_parameters},
};
use crate::{
    codec::{ByteOrder, Field},
    keys,
};
use hardloop_core::input::{self, Fields, Result};

/// How profiles 1 and 11 put the data id into the CRC.
#[derive(Clone, Copy)]
enum DataIdMode {
    Both,
    Nibble,
    Low,
    Alternating,
}

const MODES: [(&str, DataIdMode); 4] = [
    ("both", DataIdMode::Both),
    ("nibble", DataIdMode::Nibble),
    ("low", DataIdMode::Low),
    ("alternating", DataIdMode::Alternating),
];

fn crc(width: u8, poly: u64, init: u64, reflected: bool, xor_out: u64) -> Method {
    Method::Crc(CrcTable::of(crc_parameters(
        width,
        poly,
        init,
        [reflected; 2],
        xor_out,
    )))
}

/// A profile's header, at some offset in the protected bytes.
struct Header<'a> {
    reader: &'a ProtectionReader<'a>,
    fields: Fields<'a>,
    offset: u32,
    length: usize,
}

impl ProtectionReader<'_> {
    pub(super) fn e2e(&self, written: &input::Node) -> Result<Protection> {
        let named = keys::E2E.fields(written)?.require("profile")?;
        let profile = named.integer(self.scope, 0..=255)?;
        if !matches!(profile, 1 | 2 | 4 | 5 | 11) {
            let error = named.error(format!("there is no E2E profile {profile} here"));
            return Err(error.with_help(
                "choose 1, 2, 4, 5 or 11, or describe it with `counter` and `checksum`",
            ));
        }
        let fields = keys::E2E.variant_fields(written, &profile.to_string())?;
        let frame_length = self.message.length.min(64) as u64;
        let header = Header {
            reader: self,
            fields,
            offset: self.unsigned_or(fields, "offset", 0, 0..=63)? as u32,
            length: self.unsigned_or(fields, "length", frame_length, 1..=frame_length.max(1))?
                as usize,
        };
        let mut protection = match profile {
            1 => header.profile_1(&MODES),
            11 => header.profile_1(&MODES[..2]),
            2 => header.profile_2(),
            4 => header.profile_4(),
            _ => header.profile_5(),
        }?;
        if let Some(counter) = &mut protection.counter {
            counter.max_jump = self.unsigned_or(fields, "max_jump", 1, 1..=counter.max)?;
        }
        Ok(protection)
    }
}

impl Header<'_> {
    /// The field that starts `bit` bits into the header.
    fn field(&self, bit: u32, bits: u32, order: ByteOrder) -> Result<Field> {
        let start = 8 * self.offset + bit + if order == ByteOrder::Big { 7 } else { 0 };
        Field::new(start, bits, order)
            .filter(|field| field.bytes_needed() <= self.length)
            .ok_or_else(|| {
                let (name, length) = (&self.reader.message.name, self.length);
                self.fields.node().error(format!(
                    "the profile's header does not fit the {length} bytes of `{name}`"
                ))
            })
    }

    /// The field of the signal that `key` names, or else the profile's usual one.
    fn field_or_default(&self, key: &str, bit: u32, bits: u32, order: ByteOrder) -> Result<Field> {
        let Some(written) = self.fields.get(key) else {
            return self.field(bit, bits, order);
        };
        let field = self.reader.field(written)?;
        if field.bits() != bits || field.bytes_needed() > self.length {
            return Err(written.error(format!(
                "this profile's {key} has {bits} bits, within the first {} bytes",
                self.length
            )));
        }
        Ok(field)
    }

    fn data_id(&self, max: u32) -> Result<u32> {
        Ok(self
            .fields
            .require("data_id")?
            .integer(self.reader.scope, 0..=max.into())? as u32)
    }

    fn checksum(
        &self,
        field: Field,
        method: Method,
        before: Option<CoveredBytes>,
        after: Option<CoveredBytes>,
    ) -> Option<Checksum> {
        let parts = before
            .into_iter()
            .chain(CoveredBytes::data_around(&field, self.length))
            .chain(after);
        Some(Checksum {
            field,
            method,
            parts: parts.collect(),
        })
    }

    /// Profile 11 puts the same bits on the bus, and has fewer modes.
    fn profile_1(&self, modes: &[(&str, DataIdMode)]) -> Result<Protection> {
        let mode = self.fields.optional("mode", |mode| {
            mode.choice(self.reader.scope, "data id mode", modes)
        })?;
        let mode = mode.unwrap_or(DataIdMode::Both);
        let [low, high, ..] = self
            .data_id(if matches!(mode, DataIdMode::Nibble) {
                0xFFF
            } else {
                0xFFFF
            })?
            .to_le_bytes();
        let counter = self.field_or_default("counter", 8, 4, ByteOrder::Little)?;
        let (id, fixed) = match mode {
            DataIdMode::Both => (CoveredBytes::Constant(vec![low, high]), None),
            DataIdMode::Low => (CoveredBytes::Constant(vec![low]), None),
            DataIdMode::Alternating => (CoveredBytes::Table(vec![low, high]), None),
            DataIdMode::Nibble => (
                CoveredBytes::Constant(vec![low, 0]),
                Some((self.field(12, 4, ByteOrder::Little)?, high.into())),
            ),
        };
        let field = self.field_or_default("checksum", 0, 8, ByteOrder::Little)?;
        Ok(Protection {
            counter: Some(Counter::up_to(counter, 14)),
            checksum: self.checksum(field, crc(8, 0x1D, 0, false, 0), Some(id), None),
            fixed: fixed.into_iter().collect(),
        })
    }

    fn profile_2(&self) -> Result<Protection> {
        let data_ids =
            CoveredBytes::Table(self.reader.table(self.fields.require("data_ids")?, 16)?);
        let field = self.field_or_default("checksum", 0, 8, ByteOrder::Little)?;
        Ok(Protection {
            counter: Some(Counter::up_to(
                self.field_or_default("counter", 8, 4, ByteOrder::Little)?,
                15,
            )),
            checksum: self.checksum(field, crc(8, 0x2F, 0xFF, false, 0xFF), None, Some(data_ids)),
            fixed: Vec::new(),
        })
    }

    fn profile_4(&self) -> Result<Protection> {
        let method = crc(32, 0xF4AC_FB13, 0xFFFF_FFFF, true, 0xFFFF_FFFF);
        Ok(Protection {
            counter: Some(Counter::up_to(
                self.field_or_default("counter", 16, 16, ByteOrder::Big)?,
                0xFFFF,
            )),
            checksum: self.checksum(
                self.field_or_default("checksum", 64, 32, ByteOrder::Big)?,
                method,
                None,
                None,
            ),
            fixed: vec![
                (self.field(0, 16, ByteOrder::Big)?, self.length as u64),
                (
                    self.field(32, 32, ByteOrder::Big)?,
                    self.data_id(u32::MAX)?.into(),
                ),
            ],
        })
    }

    fn profile_5(&self) -> Result<Protection> {
        let id = CoveredBytes::Constant(self.data_id(0xFFFF)?.to_le_bytes()[..2].to_vec());
        let field = self.field_or_default("checksum", 0, 16, ByteOrder::Little)?;
        Ok(Protection {
            counter: Some(Counter::up_to(
                self.field_or_default("counter", 16, 8, ByteOrder::Little)?,
                0xFF,
            )),
            checksum: self.checksum(field, crc(16, 0x1021, 0xFFFF, false, 0), None, Some(id)),
            fixed: Vec::new(),
        })
    }
}
