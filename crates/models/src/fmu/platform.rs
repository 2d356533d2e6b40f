//! Which of an FMU's binaries this processor can run. A folder's name cannot tell: FMI 2 has
//! only `linux32` for both x86 and ARM. So each binary's own header is asked.

use std::{collections::BTreeSet, fmt};

use super::package::Package;
use hardloop_core::input::Result;

const ELF_HEADER_BYTES: u64 = 52;
const ARM_SOFT_FLOAT: u32 = 0x200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Processor {
    /// As ELF numbers them.
    machine: u16,
    bits: u8,
    is_soft_float: bool,
}

/// The ELF number and the bits of each processor, then what Rust, FMI 3 and people call it.
const PROCESSORS: [(u16, u8, &str, &str, &str); 5] = [
    (62, 64, "x86_64", "x86_64-linux", "x86-64"),
    (3, 32, "x86", "x86-linux", "32-bit x86"),
    (183, 64, "aarch64", "aarch64-linux", "AArch64"),
    (40, 32, "arm", "aarch32-linux", "32-bit ARM"),
    (243, 64, "riscv64", "riscv64-linux", "64-bit RISC-V"),
];

impl Processor {
    pub(super) fn host() -> Self {
        let row = PROCESSORS
            .iter()
            .find(|row| row.2 == std::env::consts::ARCH);
        Self {
            machine: row.map_or(0, |row| row.0),
            bits: usize::BITS as u8,
            is_soft_float: cfg!(all(target_arch = "arm", target_abi = "eabi")),
        }
    }

    fn of_elf(header: &[u8]) -> Option<Self> {
        let [0x7f, b'E', b'L', b'F', class @ (1 | 2), 1, ..] = *header else {
            return None;
        };
        let machine = u16::from_le_bytes(*header.get(18..)?.first_chunk()?);
        let flags = u32::from_le_bytes(*header.get(36..)?.first_chunk()?);
        Some(Self {
            machine,
            bits: 32 * class,
            is_soft_float: machine == 40 && flags & ARM_SOFT_FLOAT != 0,
        })
    }

    fn names(self) -> Option<(&'static str, &'static str)> {
        let mut rows = PROCESSORS.iter();
        let row = rows.find(|row| (row.0, row.1) == (self.machine, self.bits))?;
        Some((row.3, row.4))
    }

    /// FMI 3's name for this platform.
    pub(super) fn platform(self) -> &'static str {
        self.names().map_or("linux", |names| names.0)
    }

    /// Whether this is the name of its platform in FMI 3, or in FMI 2.
    pub(super) fn is_called(self, platform: &str) -> bool {
        platform == self.platform() || platform == format!("linux{}", self.bits)
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names() {
            Some((_, name)) if self.is_soft_float => write!(f, "{name}, soft-float"),
            Some((_, name)) => f.write_str(name),
            None => write!(f, "{}-bit ELF machine {}", self.bits, self.machine),
        }
    }
}

/// A folder of `binaries`.
pub(super) struct Binary {
    pub(super) folder: String,
    /// What its library for Linux was built for, or why it has none.
    found: std::result::Result<Processor, String>,
}

impl fmt::Display for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.found {
            Ok(processor) => write!(f, "{} ({processor})", self.folder),
            Err(why) if why.is_empty() => f.write_str(&self.folder),
            Err(why) => write!(f, "{} ({why})", self.folder),
        }
    }
}

pub(super) fn binaries(package: &mut Package, identifier: &str) -> Result<Vec<Binary>> {
    let folders = package.files().filter_map(|inner| {
        let (folder, _) = inner.strip_prefix("binaries/")?.split_once('/')?;
        Some(folder.to_owned())
    });
    let folders: BTreeSet<String> = folders.collect();
    let binaries = folders.into_iter().map(|folder| {
        let library = format!("binaries/{folder}/{identifier}.so");
        let found = if !folder.contains("linux") {
            Err(String::new())
        } else if package.has(&library) {
            Processor::of_elf(&package.head(&library, ELF_HEADER_BYTES)?)
                .ok_or_else(|| format!("`{identifier}.so` is no library for Linux"))
        } else {
            Err(format!("without `{identifier}.so`"))
        };
        Ok(Binary { folder, found })
    });
    binaries.collect()
}

/// The binary for a processor: the one in the standard's folder if that fits, or else any that does.
pub(super) fn choose(binaries: &[Binary], processor: Processor) -> Option<&Binary> {
    let fitting = binaries
        .iter()
        .filter(|binary| binary.found == Ok(processor));
    fitting.min_by_key(|binary| !processor.is_called(&binary.folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_for(class: u8, machine: u8, flags: u8) -> Processor {
        let mut header = [0; 52];
        header[..6].copy_from_slice(&[0x7f, b'E', b'L', b'F', class, 1]);
        (header[18], header[37]) = (machine, flags);
        Processor::of_elf(&header).unwrap()
    }

    #[test]
    fn this_program_is_built_for_this_processor() {
        let mut header = [0; 52];
        let mut program = std::fs::File::open("/proc/self/exe").unwrap();
        std::io::Read::read_exact(&mut program, &mut header).unwrap();
        assert_eq!(Processor::of_elf(&header), Some(Processor::host()));
    }

    #[test]
    fn an_arm_board_takes_only_its_own_binary() {
        let (x86, arm, aarch64) = (
            built_for(1, 3, 0),
            built_for(1, 40, 4),
            built_for(2, 183, 0),
        );
        let all = [
            ("linux32", x86),
            ("arm-linux-gnueabi", built_for(1, 40, 2)),
            ("linux64", aarch64),
            ("arm-linux-gnueabihf", arm),
            ("aarch32-linux", arm),
        ]
        .map(|(folder, processor)| Binary {
            folder: folder.to_owned(),
            found: Ok(processor),
        });
        let chosen = |count, processor| choose(&all[..count], processor).map(|it| &*it.folder);
        assert_eq!(chosen(3, arm), None);
        assert_eq!(chosen(4, arm), Some("arm-linux-gnueabihf"));
        assert_eq!(chosen(5, arm), Some("aarch32-linux"));
        assert_eq!(chosen(5, aarch64), Some("linux64"));
        assert_eq!(all[0].to_string(), "linux32 (32-bit x86)");
    }
}
