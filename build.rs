//! Embeds the built-in rigs and the console's page in the library, so that it runs anywhere.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    #[cfg(feature = "console")]
    embed("src/console/page", "page.rs")?;
    embed("rigs", "built_in.rs")
}

/// Writes `list`: an expression for the name and the text of each file in `folder`.
fn embed(folder: &str, list: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed={folder}");
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_file() && !name.starts_with('.') && !name.ends_with('~') {
            names.push(name);
        }
    }
    names.sort();
    let rows: String = names
        .iter()
        .map(|name| {
            let path = format!("/{folder}/{name}");
            format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n")
        })
        .collect();
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join(list), format!("&[\n{rows}]"))
}
