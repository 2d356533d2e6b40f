//! A module imports from earlier layers, or from its own without cycles.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

const LAYERS: &[&[&str]] = &[
    &[
        "input",
        "expr",
        "signal",
        "sketch",
        "dynamics",
        "part",
        "linalg",
        "integrate",
        "sys",
        "shell",
        "socket",
        "output",
    ],
    &["multibody", "flight", "can", "fpga", "fmu"],
    &[
        "observer", "blocks", "record", "host", "device", "lockstep", "remote",
    ],
    &["runtime"],
    &["rig"],
    &["control", "console", "recording", "suite", "cli", "fuzz"],
];

fn layer(module: &str) -> usize {
    let found = LAYERS.iter().position(|layer| layer.contains(&module));
    found.unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

/// The first name of each path that leaves a module, in a file `depth` modules below the crate.
fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let product = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code = product
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let code = code
        .collect::<String>()
        .replace(&"super::".repeat(depth), "crate::");
    let mut names = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let (mut nesting, mut is_first) = (0, true);
        let mut name = String::new();
        for c in rest.chars() {
            if is_first && (c.is_alphanumeric() || c == '_') {
                name.push(c);
                continue;
            }
            if !name.is_empty() {
                names.insert(std::mem::take(&mut name));
                is_first = false;
            }
            match c {
                '{' => nesting += 1,
                '}' => nesting -= 1,
                ',' => is_first = nesting == 1,
                _ => {}
            }
            if nesting <= 0 {
                break;
            }
        }
    }
    names
}

fn gather(path: &Path, depth: usize, into: &mut BTreeSet<String>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            gather(&entry.unwrap().path(), depth + 1, into);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let depth = depth - usize::from(path.ends_with("mod.rs"));
        into.extend(imports(&fs::read_to_string(path).unwrap(), depth));
    }
}

#[test]
fn the_scanner_sees_every_form_of_import() {
    let source = "use crate::{a::{X, y}, b};\nuse super::super::c::Z;\nuse super::own;\n// crate::no\nfn f() { crate::d::g() }";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["a", "b", "c", "d"]);
}

#[test]
fn imports_follow_the_layers() {
    let mut graph = BTreeMap::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if module != "lib" && module != "main" {
            let mut used = BTreeSet::new();
            gather(&path, 1, &mut used);
            used.remove(&module);
            for other in &used {
                assert!(
                    layer(other) <= layer(&module),
                    "`{module}` imports `{other}`"
                );
            }
            graph.insert(module, used);
        }
    }
    assert!(graph["rig"].contains("runtime"));
    while let Some(leaf) = graph
        .iter()
        .find(|(_, used)| used.is_empty())
        .map(|(name, _)| name.clone())
    {
        graph.remove(&leaf);
        graph.values_mut().for_each(|used| _ = used.remove(&leaf));
    }
    assert!(graph.is_empty(), "there is a cycle among {graph:?}");
}
