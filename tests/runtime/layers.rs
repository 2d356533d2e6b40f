//! The import rules that cargo cannot enforce: the layers of `src/`, and no import cycles between
//! sibling modules of any crate.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// The modules of `src/`. Each may import from its own layer and from earlier ones.
const LAYERS: &[&[&str]] = &[
    &["blocks", "built_in", "host", "keys"],
    &["io"],
    &["runtime"],
    &["rig", "report"],
    &["control", "recording"],
    &["console", "testing"],
    &["cli", "fuzz"],
];

/// The folders whose files still import each other in cycles. Remove entries, but add none.
const CYCLES_ALLOWED_IN: &[&str] = &[
    "crates/models/src/flight/daveml",
    "crates/models/src/multibody/file",
    "crates/models/src/observer",
    "src/blocks",
    "src/blocks/check",
];

/// A path from the crate's root, such as `["rig", "Recipe"]`.
type ItemPath = Vec<String>;

/// The paths in a file's product code, as written, with each `use` tree expanded.
fn paths_in(source: &str) -> Vec<ItemPath> {
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = (product.lines()).filter(|line| !line.trim_start().starts_with("//"));
    let code = Vec::from_iter(code).join(" ");
    let (mut paths, mut path) = (Vec::new(), ItemPath::new());
    // The path before each open brace, which is empty unless the brace is part of a `use` tree.
    let mut prefixes: Vec<ItemPath> = Vec::new();
    for piece in code
        .replace("::", "\0")
        .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
    {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        if !word.is_empty() {
            if path.is_empty() {
                path = prefixes.last().cloned().unwrap_or_default();
            }
            path.push(word.to_owned());
        }
        match &piece[word.len()..] {
            "\0" => continue,
            "{" if word.is_empty() => prefixes.push(std::mem::take(&mut path)),
            "{" => prefixes.push(Vec::new()),
            "}" => _ = prefixes.pop(),
            _ => {}
        }
        paths.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
    }
    paths
}

/// Each file of a crate as a module, with the paths that it names.
struct Modules(BTreeMap<ItemPath, Vec<ItemPath>>);

impl Modules {
    fn read(folder: &Path, module: &[String]) -> Self {
        let mut modules = BTreeMap::new();
        for file in entries(folder) {
            let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
            let child = [module, std::slice::from_ref(&name)].concat();
            if file.is_dir() {
                modules.extend(Self::read(&file, &child).0);
            } else if file.extension().is_some_and(|it| it == "rs") && name != "tests" {
                let is_parent = name == "mod" || name == "lib";
                let paths = paths_in(&fs::read_to_string(&file).unwrap());
                modules.insert(if is_parent { module.to_vec() } else { child }, paths);
            }
        }
        Self(modules)
    }

    /// The module that defines what `path` means in `module`, following re-exports.
    fn resolve(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        let (first, rest) = path.split_first()?;
        let next = match first.as_str() {
            "crate" => Vec::new(),
            "super" => module.split_last()?.1.to_vec(),
            "self" => module.to_vec(),
            _ => [module, &path[..1]].concat(),
        };
        let paths = self.0.get(&next)?;
        let Some(name) = rest.first() else {
            return Some(next);
        };
        let re_export = || {
            let candidates = paths.iter().filter(|it| it.last() == Some(name));
            let of_children = candidates.filter(|it| it[0] != "crate" && it[0] != "super");
            (of_children.into_iter()).find_map(|it| self.resolve(&next, it))
        };
        (self.resolve(&next, rest).or_else(re_export)).or_else(|| Some(next.clone()))
    }

    /// For each module, which of its children import which.
    fn sibling_imports(&self) -> BTreeMap<ItemPath, BTreeSet<(String, String)>> {
        let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
        for (module, paths) in &self.0 {
            for target in paths.iter().filter_map(|path| self.resolve(module, path)) {
                if let Some(depth) = module.iter().zip(&target).position(|(a, b)| a != b) {
                    let import = (module[depth].clone(), target[depth].clone());
                    let parent = module[..depth].to_vec();
                    imports.entry(parent).or_default().insert(import);
                }
            }
        }
        imports
    }
}

/// The imports that lie on a cycle.
fn cyclic(imports: &BTreeSet<(String, String)>) -> Vec<String> {
    let reaches = |start: &String, goal: &String| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            let next = imports.iter().filter(|(from, _)| from == module);
            pending.extend(next.map(|(_, to)| to).filter(|&to| seen.insert(to)));
        }
        seen.contains(goal)
    };
    let on_cycles = imports.iter().filter(|(from, to)| reaches(to, from));
    on_cycles
        .map(|(from, to)| format!("{from} -> {to}"))
        .collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|it| it.unwrap().path())
}

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_scanner_finds_a_cycle_through_every_form_of_import() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "pub use b::B;"),
        ("a.rs", "use crate::{B, e::{E, F}};"),
        ("b.rs", "use super::c::C;"),
        ("c.rs", "fn f() { if x { crate::d::g() } }"),
        ("d.rs", "use crate::a::{self, A};"),
        (
            "e.rs",
            "// crate::a::A\n#[cfg(test)]\nmod tests { use crate::a::A; }",
        ),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let imports = Modules::read(folder.path(), &[]).sibling_imports();
    assert_eq!(
        cyclic(&imports[&Vec::new()]),
        ["a -> b", "b -> c", "c -> d", "d -> a"]
    );
}

#[test]
fn the_modules_of_src_import_only_from_their_layer_and_below() {
    let layer = |module: &str| {
        let found = LAYERS.iter().position(|layer| layer.contains(&module));
        found.unwrap_or_else(|| panic!("`{module}` is in no layer"))
    };
    let imports = Modules::read(&Path::new(ROOT).join("src"), &[]).sibling_imports();
    let imports = &imports[&Vec::new()];
    assert!(imports.contains(&("rig".into(), "runtime".into())));
    let upward = Vec::from_iter(imports.iter().filter(|(from, to)| layer(to) > layer(from)));
    assert!(upward.is_empty(), "imports from a later layer: {upward:?}");
}

#[test]
fn sibling_modules_import_each_other_without_cycles() {
    let mut cycles = Vec::new();
    for package in entries(&Path::new(ROOT).join("crates")).chain([ROOT.into()]) {
        let source = package.join("src");
        for (parent, imports) in Modules::read(&source, &[]).sibling_imports() {
            let folder = source.join(parent.join("/"));
            let folder = folder.strip_prefix(ROOT).unwrap();
            let imports = cyclic(&imports);
            let is_allowed = CYCLES_ALLOWED_IN.iter().any(|it| folder == Path::new(it));
            if imports.is_empty() == is_allowed {
                cycles.push(format!("{}: {}", folder.display(), imports.join(", ")));
            }
        }
    }
    assert!(
        cycles.is_empty(),
        "import cycles, or exceptions that are no longer needed:\n{}",
        cycles.join("\n")
    );
}
