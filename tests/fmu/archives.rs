//! Unpacking, choosing a binary, compiling, and the cache.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use hardloop_models::fmu::Listing;
use zip::write::SimpleFileOptions;

use crate::support::*;

const CHECK: &str = "check rig.toml";

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_in(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn sources_are_compiled_once_and_the_result_serves_as_a_binary() {
    let bench = Bench::new(&Fmu::probe(2), "").with_own_cache();
    bench.expect(CHECK, 0, "compiling `probe.fmu`");
    let again = expect(
        bench.command(CHECK).env("PATH", ""),
        0,
        "compiled from its sources",
    );
    assert!(!again.contains("compiling"), "{again}");
    expect(bench.command(CHECK).env("CFLAGS", "-O0"), 0, "compiling");
    expect(
        bench.command(CHECK).env("CC", "no-such-cc"),
        2,
        "the compiler `no-such-cc` cannot be run",
    );

    let library = files_in(&bench.cache)
        .into_iter()
        .find(|file| file.ends_with("probe.so"));
    // As a tool on Windows packs it.
    let fmu = Fmu::probe(2).without_sources().with(
        "binaries\\linux64\\probe.so",
        fs::read(library.unwrap()).unwrap(),
    );
    Bench::new(&fmu, "").expect(CHECK, 0, "its binary for linux64");
}

#[test]
fn processes_that_start_together_share_an_empty_cache() {
    let bench = Bench::new(&Fmu::probe(3), "").with_own_cache();
    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| bench.expect(CHECK, 0, "is valid")))
    });
    assert_eq!(
        files_in(&bench.cache).len(),
        3,
        "the description, the resource and the library"
    );
}

#[test]
fn a_build_description_is_followed_and_a_compilers_error_is_shown() {
    let description = r#"<fmiBuildDescription fmiVersion="3.0">
        <BuildConfiguration modelIdentifier="probe" platform="x86_64-windows"/>
        <BuildConfiguration modelIdentifier="probe">
          <SourceFileSet compilerOptions="-DB=3">
            <SourceFile name="probe.c"/><SourceFile name="more\extra.c"/>
            <PreprocessorDefinition name="A" value="2"/><PreprocessorDefinition name="C" optional="true"/>
            <IncludeDirectory name="inc"/>
          </SourceFileSet>
          <Library name="dl" external="true"/>
        </BuildConfiguration></fmiBuildDescription>"#;
    let fmu = Fmu::probe(3)
        .with("sources/buildDescription.xml", description)
        .with("sources/unlisted.c", "not C")
        .with("sources/inc/six.h", "#define SIX 6")
        .with(
            "sources/more/extra.c",
            "#include <six.h>\n#if A * B != SIX || defined C\n#error not six\n#endif",
        );
    Bench::new(&fmu, "").expect(CHECK, 0, "is valid");
    let fmu = fmu.edited("sources/buildDescription.xml", "B=3", "B=4");
    Bench::new(&fmu, "").expect(CHECK, 2, "extra.c:3:2: error");
    let fmu = fmu.edited("sources/buildDescription.xml", "more\\", "../");
    Bench::new(&fmu, "").expect(
        CHECK,
        2,
        "lists the source file `../extra.c`, and does not hold it",
    );
}

#[test]
fn a_binary_for_another_processor_is_named_and_never_loaded() {
    let mut x86 = b"\x7fELF\x01\x01".to_vec();
    x86.resize(52, 0);
    x86[18] = 3;
    let fmu = Fmu::probe(2)
        .with("binaries/linux64/probe.so", x86)
        .with("binaries/win64/probe.dll", "MZ");
    Bench::new(&fmu, "").expect(CHECK, 0, "compiled from its sources");
    let bench = Bench::new(&fmu.without_sources(), "");
    let text = bench.expect(
        CHECK,
        2,
        "and no sources to compile; its binaries: linux64 (32-bit x86), win64",
    );
    let here = if cfg!(target_arch = "x86_64") {
        "x86-64"
    } else {
        ""
    };
    assert!(
        text.contains(&format!(
            "rig.toml:4:8: `probe.fmu` has no binary for Linux on {here}"
        )),
        "{text}"
    );
}

#[test]
fn nothing_is_unpacked_from_an_archive_that_reaches_outside_itself() {
    let bench = Bench::new(&Fmu::probe(3), "").with_own_cache();
    let (path, absolute) = (
        bench.path("probe.fmu"),
        bench.path("outside").display().to_string(),
    );
    for name in [
        "../../../outside",
        "resources/../../outside",
        "..\\outside",
        "C:\\outside",
        &absolute,
    ] {
        Fmu::probe(3).with(name, "!").begin(&path).finish().unwrap();
        bench.expect(
            CHECK,
            2,
            &format!("holds a path that leads outside it: `{name}`"),
        );
    }
    let mut archive = Fmu::probe(3).begin(&path);
    archive
        .add_symlink("resources/link", "../../..", SimpleFileOptions::default())
        .unwrap();
    archive.finish().unwrap();
    bench.expect(CHECK, 2, "holds a symbolic link: `resources/link`");
    assert_eq!(
        files_in(&bench.path("")).len(),
        2,
        "only the rig and the FMU"
    );
}

#[test]
fn an_archive_is_held_to_the_sizes_that_it_states() {
    let bench =
        Bench::new(&Fmu::probe(3).with("resources/zeros", vec![0; 1 << 20]), "").with_own_cache();
    let original = fs::read(bench.path("probe.fmu")).unwrap();
    let true_size = (1_u32 << 20).to_le_bytes();
    for (stated, words) in [
        (1_u32 << 30, "would expand to over 256 MiB"),
        (10, "cannot unpack `resources/zeros`"),
    ] {
        let mut bytes = original.clone();
        while let Some(at) = bytes
            .windows(19 + 4)
            .position(|it| it.starts_with(&true_size) && it[4] == 15)
        {
            bytes[at..at + 4].copy_from_slice(&stated.to_le_bytes());
        }
        fs::write(bench.path("probe.fmu"), bytes).unwrap();
        bench.expect(CHECK, 2, words);
    }
    assert_eq!(files_in(&bench.cache), [] as [PathBuf; 0]);
}

#[test]
fn what_is_no_fmu_is_refused() {
    let nested = Fmu::probe(3)
        .0
        .into_iter()
        .map(|(name, bytes)| (format!("Probe/{name}"), bytes));
    let bench = Bench::new(&Fmu(nested.collect()), "");
    bench.expect(CHECK, 2, "pack what is in that folder");
    bench.expect(
        "fmu list rig.toml",
        2,
        "is not an FMU, which is a ZIP archive",
    );
    bench.expect("fmu list .", 2, "it has no `modelDescription.xml`");
    bench.expect("fmu list /dev/null", 2, "neither a file nor a folder");
}

#[test]
fn no_code_is_run_from_a_cache_that_others_can_write_to() {
    let bench = Bench::new(&Fmu::probe(3), "").with_own_cache();
    fs::create_dir_all(bench.cache.join("fmu")).unwrap();
    fs::set_permissions(bench.cache.join("fmu"), Permissions::from_mode(0o777)).unwrap();
    bench.expect(CHECK, 2, "others can write to");
}

#[test]
fn no_damage_to_an_archive_or_its_description_panics() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    let (mut accepted, mut refused) = (0, 0);
    for version in VERSIONS {
        let fmu = Fmu::probe(version).without_sources();
        let bench = Bench::new(&fmu, "");
        let (path, xml) = (bench.path("probe.fmu"), &fmu.0["modelDescription.xml"]);
        let archive = fs::read(&path).unwrap();
        for round in 0..600 {
            let mut bytes = if round % 2 == 0 {
                archive.clone()
            } else {
                xml.clone()
            };
            let (to, from) = (
                random.random_range(0..bytes.len()),
                random.random_range(0..bytes.len()),
            );
            bytes[to] = bytes[from];
            if round % 2 == 1 {
                Fmu(fmu.0.clone())
                    .with("modelDescription.xml", bytes)
                    .begin(&path)
                    .finish()
                    .unwrap();
                bytes = fs::read(&path).unwrap();
            }
            match Listing::from_bytes("damaged.fmu", bytes) {
                Ok(listing) => accepted += usize::from(listing.to_text(true).contains("input:")),
                Err(error) => refused += usize::from(error.to_string().contains("damaged.fmu")),
            }
        }
    }
    assert!(
        accepted > 100 && refused > 100 && accepted + refused == 1200,
        "{accepted}, {refused}"
    );
}
