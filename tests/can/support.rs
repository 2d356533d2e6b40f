//! A network built from text, and stepped by hand.

use std::path::{Path, PathBuf};

use hardloop::input::{Loader, Node, Origin, Result, Scope, Source};
use hardloop_can::{
    ClockMode, Format, Frame, Id, Network, NodeId,
    database::{Database, dbc},
};

pub const DBC: &str = r#"VERSION ""
BU_: Plant Ecu
BO_ 256 State: 8 Plant
 SG_ Speed : 0|16@1- (0.01,0) [0|0] "m/s" Ecu
 SG_ Gear : 16|4@1+ (1,0) [0|0] "" Ecu
 SG_ Temperature : 24|8@1+ (1,-40) [0|0] "degC" Ecu
 SG_ Wide : 16|16@1+ (1,0) [0|0] "" Ecu
BO_ 512 Command: 2 Ecu
 SG_ Current : 0|16@1+ (0.001,-5) [0|0] "A" Plant
BO_ 513 Gain: 4 Ecu
 SG_ Value : 0|32@1- (1,0) [0|0] "" Plant
BO_ 768 Pages: 8 Plant
 SG_ Page M : 0|8@1+ (1,0) [0|0] "" Ecu
 SG_ First m1 : 8|8@1+ (1,0) [0|0] "" Ecu
 SG_ Second m4 : 8|8@1+ (1,0) [0|0] "" Ecu
BO_ 2566848513 Large: 24 Plant
 SG_ Serial : 128|64@1+ (1,0) [0|0] "" Ecu
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 10000;
BA_ "GenMsgCycleTime" BO_ 256 10;
BA_ "GenSigStartValue" SG_ 256 Temperature 60;
VAL_ 256 Gear 0 "Park" 3 "Drive";
SIG_VALTYPE_ 513 Value : 1;
"#;

pub fn frame(id: u32, data: &[u8]) -> Frame {
    Frame::new(Id::new(id, id > 0x7FF).unwrap(), Format::Classic, data).unwrap()
}

/// The database in `bytes`, and its warnings.
pub fn parse(bytes: &[u8]) -> Result<(Database, Vec<String>)> {
    let mut loader = crate::files::loader();
    let database = dbc::parse(
        &Source::decode("a.dbc", Origin::BuiltIn, bytes)?,
        &mut loader,
    )?;
    Ok((
        database,
        loader.warnings().iter().map(ToString::to_string).collect(),
    ))
}

/// The DBC files of the public data.
pub fn public_dbc_files() -> Vec<PathBuf> {
    let list = |folder: String| {
        Path::new(&folder)
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let folders = ["dbc/cantools", "dbc/opendbc"].map(crate::files::public_data);
    let files = folders.into_iter().flat_map(list);
    files
        .filter(|file| {
            file.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("dbc"))
        })
        .collect()
}

/// One bus with the rig's own node and, if wanted, virtual ECUs.
pub struct Bench {
    pub network: Network,
    pub rig: NodeId,
    pub loader: Loader,
    pub folder: tempfile::TempDir,
}

impl Bench {
    pub fn new(section: &str) -> Self {
        Self::with(DBC, "1ms", section).unwrap()
    }

    pub fn with(dbc: &str, step: &str, section: &str) -> Result<Self> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("bus.dbc"), dbc).unwrap();
        let (mut network, mut loader) =
            (Network::new(step.parse().unwrap()), crate::files::loader());
        let rig = network.add_bus(
            "chassis",
            &read(folder.path(), section)?,
            &Scope::new(),
            &mut loader,
        )?;
        network.check_logs(&loader)?;
        Ok(Self {
            network,
            rig,
            loader,
            folder,
        })
    }

    pub fn join(&mut self, section: &str) -> Result<NodeId> {
        let section = read(self.folder.path(), section)?;
        self.network
            .join("chassis", "ecu", &section, &Scope::new(), &mut self.loader)
    }

    /// Ends a step and begins the next, and returns the frames that the rig's node took.
    pub fn step(&mut self) -> Vec<Frame> {
        self.network.end_step(0);
        let mut taken = Vec::new();
        self.network.begin_step(|arrival| taken.push(arrival.frame));
        taken
    }

    pub fn steps(&mut self, count: usize) -> Vec<Frame> {
        (0..count).flat_map(|_| self.step()).collect()
    }

    /// Steps until `done`, however slow the machine.
    pub fn wait_until(&mut self, mut done: impl FnMut(&Self) -> bool) {
        let start = std::time::Instant::now();
        while !done(self) {
            assert!(
                start.elapsed().as_secs() < 60,
                "{:#?}",
                self.network.statistics()
            );
            std::thread::sleep(std::time::Duration::from_millis(1));
            self.step();
        }
    }

    pub fn warnings(&self) -> String {
        self.loader
            .warnings()
            .iter()
            .map(|warning| format!("{warning}\n"))
            .collect()
    }

    /// A bench whose input is this candump log.
    pub fn playing(dbc: &str, log: &str, section: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, log).unwrap();
        let section = format!("interface = 'log:{}'\n{section}", file.path().display());
        let mut bench = Self::with(dbc, "1ms", &section).unwrap();
        bench.network.open(ClockMode::Free, || ()).unwrap();
        bench
    }

    pub fn output(&self, node: NodeId, name: &str) -> f64 {
        let ports = self.network.outputs(node);
        let mut values = vec![f64::NAN; ports.len()];
        self.network.publish(node, &mut values);
        values[ports.iter().position(|port| port.name == name).expect(name)]
    }
}

/// The message of the error that a section gets, which must be on the section's first line.
pub fn refusal(dbc: &str, section: &str) -> String {
    let error = Bench::with(dbc, "1ms", section)
        .err()
        .expect(section)
        .to_string();
    assert!(error.starts_with("rig.toml:2:"), "{error}");
    error
}

fn read(folder: &Path, section: &str) -> Result<Node> {
    let origin = Origin::File(folder.join("rig.toml"));
    Node::parse(&Source::new(
        "rig.toml",
        origin,
        &format!("dbc = 'bus.dbc'\n{section}"),
    ))
}
