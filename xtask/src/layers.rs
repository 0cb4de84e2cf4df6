//! Holds the imports of `host/` against the order of its layers, and refuses circles among files
//! there, in xtask, in the Rust SDK and in the guests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::imports::{self, Imports};
use crate::paths::root;

/// The directories of the library, top first. Each imports only from itself and those after it.
/// `docs/architecture.md` says what each holds.
#[rustfmt::skip]
const LAYERS: [&str; 30] = [
    "flux", "repository", "resource", "authoring", "setup", "preview",
    "run", "step", "runtime",
    "present", "case", "provider", "plan", "config",
    "remote", "sandbox", "builtin", "terraform", "plugin", "program", "module", "git", "network", "http",
    "control", "secret", "os", "literal", "value", "report",
];

/// Imports that the order would allow, and that are refused all the same. Providers have nothing to
/// do with steps.
const APART: [(&str, &str); 2] = [("provider", "sandbox"), ("provider", "remote")];

pub fn check() -> Result<()> {
    let host = root().join("host");
    let library = imports::of_crate(&host.join("lib.rs"))?;
    let command = imports::of_crate(&host.join("cli/main.rs"))?;

    let mut faults = misplaced_imports(&host, &library);
    faults.extend(circles(&host, &library));
    faults.extend(circles(&host, &command));
    for crate_root in crates_without_layers()? {
        faults.extend(circles(root(), &imports::of_crate(&crate_root)?));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// The root files of xtask, of the Rust SDK and of each guest.
fn crates_without_layers() -> Result<Vec<PathBuf>> {
    let mut crate_roots = vec![
        root().join("xtask/src/main.rs"),
        root().join("sdk/rust/lib.rs"),
    ];
    for entry in fs::read_dir(root().join("guests"))? {
        let library = entry?.path().join("src/lib.rs");
        if library.is_file() {
            crate_roots.push(library);
        }
    }
    crate_roots.sort();
    Ok(crate_roots)
}

fn misplaced_imports(host: &Path, imports: &Imports) -> Vec<String> {
    let mut faults = Vec::new();
    for (file, sources) in imports {
        let file = shown(host, file);
        if file == "lib.rs" {
            continue;
        }
        let Some((depth, layer)) = layer_of(&file) else {
            faults.push(format!(
                "{file} is in no layer; list its directory in xtask/src/layers.rs"
            ));
            continue;
        };

        for source in sources.iter().map(|source| shown(host, source)) {
            let is_allowed = layer_of(&source).is_some_and(|(source_depth, source_layer)| {
                source_depth >= depth && !APART.contains(&(layer, source_layer))
            });
            if !is_allowed {
                faults.push(format!(
                    "{file} imports from {source}, against the order of layers"
                ));
            }
        }
    }
    faults
}

fn circles(base: &Path, imports: &Imports) -> Vec<String> {
    let describe = |circle: std::collections::BTreeSet<&Path>| {
        let files: Vec<_> = circle.into_iter().map(|file| shown(base, file)).collect();
        format!("these files import from each other: {}", files.join(", "))
    };
    imports::circles(imports)
        .into_iter()
        .map(describe)
        .collect()
}

/// The place in [`LAYERS`] and the name of the layer that `file` is in.
fn layer_of(file: &str) -> Option<(usize, &'static str)> {
    let (dir, _) = file.split_once('/')?;
    LAYERS
        .into_iter()
        .enumerate()
        .find(|&(_, layer)| layer == dir)
}

fn shown(base: &Path, file: &Path) -> String {
    file.strip_prefix(base)
        .unwrap_or(file)
        .display()
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The faults of a library that has `files` besides the `mod.rs` of `os` and of `run`.
    fn faults(files: [(&str, &str); 3]) -> Vec<String> {
        let host = tempfile::tempdir().unwrap();
        let frame = [
            ("lib.rs", "mod os; mod run; pub use run::Run;"),
            ("os/mod.rs", "mod disk; mod lock; pub use disk::read;"),
            ("run/mod.rs", "mod start; pub use start::Run;"),
        ];
        for (name, text) in frame.into_iter().chain(files) {
            let path = host.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }

        let imports = imports::of_crate(&host.path().join("lib.rs")).unwrap();
        [
            misplaced_imports(host.path(), &imports),
            circles(host.path(), &imports),
        ]
        .concat()
    }

    const START: (&str, &str) = ("run/start.rs", "use crate::os::read; pub struct Run;");
    const DISK: (&str, &str) = ("os/disk.rs", "pub fn read() {}");

    #[test]
    fn imports_may_go_down() {
        let lock = "use super::read; #[cfg(test)] mod tests { use crate::Run; }";
        assert_eq!(faults([START, DISK, ("os/lock.rs", lock)]), [""; 0]);
    }

    #[test]
    fn an_import_that_goes_up_is_found_however_it_is_written() {
        for lock in [
            "use crate::Run;",
            "use crate::run::{Run as Other};",
            "use crate::run; fn f(_: run::Run) {}",
            "fn f() { println!(\"{:?}\", super::super::Run); }",
        ] {
            assert_eq!(
                faults([START, DISK, ("os/lock.rs", lock)]),
                ["os/lock.rs imports from run/start.rs, against the order of layers"],
                "{lock}"
            );
        }
    }

    #[test]
    fn a_circle_is_found_through_a_re_export() {
        let disk = ("os/disk.rs", "use super::lock::Lock; pub fn read() {}");
        let lock = ("os/lock.rs", "use super::read; pub struct Lock;");
        assert_eq!(
            faults([START, disk, lock]),
            ["these files import from each other: os/disk.rs, os/lock.rs"]
        );
    }
}
