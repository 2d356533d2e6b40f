//! Files of each format version, which every later release must open. They are never edited.

use std::{fs, path::PathBuf};

use crate::support::{Workdir, numbers};

/// A copy of each folder of `tests/formats`, the oldest first.
fn versions() -> Vec<Workdir> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let folders = (1..).map_while(|version: u32| fs::read_dir(root.join(version.to_string())).ok());
    let copy = |files: fs::ReadDir| {
        let dir = Workdir::new();
        for file in files.map(Result::unwrap) {
            fs::copy(file.path(), dir.path(file.file_name().to_str().unwrap())).unwrap();
        }
        dir
    };
    let dirs: Vec<_> = folders.map(copy).collect();
    assert!(!dirs.is_empty());
    dirs
}

#[test]
fn an_old_rig_and_its_models_load_with_no_warning_and_mean_what_they_did() {
    for dir in versions() {
        assert_eq!(dir.hardloop("check rig.toml").expect(0, "").err, "");
        let ended = dir.hardloop("test rig.toml");
        assert!(ended.out.contains("1 passed"), "{}", ended.out);
    }
}

#[test]
fn an_old_recording_exports_every_bit_and_replays_within_the_tolerance() {
    for fixtures in versions() {
        let dir = Workdir::new();
        fs::copy(fixtures.path("recording.mcap"), dir.path("old.mcap")).unwrap();
        let ended = dir.hardloop("export old.mcap --csv a.csv --candump a.log --mdf a.mf4");
        assert_eq!(ended.expect(0, "").err, "");
        let live = fixtures.read("recording.csv");
        assert_eq!(dir.read("a.csv"), live);
        assert_eq!(dir.read("a.log"), fixtures.read("recording.log"));

        let ended = dir.hardloop("replay old.mcap --csv b.csv");
        assert!(
            ended.status == 0 && ended.out.contains("within a tolerance of 1e-6"),
            "{}{}",
            ended.out,
            ended.err
        );
        let (then, now) = (numbers(&live), numbers(&dir.read("b.csv")));
        assert_eq!(then.len(), now.len());
        for (then, now) in then.into_iter().zip(now) {
            assert!((then - now).abs() <= 1e-6 * (1.0 + then.abs()));
        }
    }
}

/// This also fails if a format gets a new version and no fixture.
#[test]
fn the_version_after_the_newest_fixture_is_refused_by_name() {
    for (file, key, command) in [
        ("rig.toml", "format = ", "check rig.toml"),
        ("ecu.toml", "format = ", "check rig.toml"),
        ("mechanism.model.toml", "format = ", "check rig.toml"),
        ("aircraft.model.toml", "format = ", "check rig.toml"),
        ("recording.mcap", "\"format\": ", "replay recording.mcap"),
        ("recording.mcap", "MCAP", "export recording.mcap --csv -"),
    ] {
        let dir = versions().pop().unwrap();
        let mut bytes = fs::read(dir.path(file)).unwrap();
        let mut windows = bytes.windows(key.len());
        let at = windows.position(|window| window == key.as_bytes()).unwrap();
        bytes[at + key.len()] += 1;
        fs::write(dir.path(file), bytes).unwrap();
        let ended = dir.hardloop(command).expect(2, "this release reads");
        assert!(ended.err.contains(file), "{}", ended.err);
    }
}
