//! The recipe of a Python step: its files, what they import, and the packages that are installed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;

use super::python_imports;
use super::recipe::{Entry, Recipe, identity};
use crate::Error;
use crate::authoring::toolchain::Build;
use crate::os::disk;
use crate::report::Result;

/// Prints the directories into which pip installs, as JSON.
const PRINT_PACKAGE_DIRS: &str = "import json, site; \
    print(json.dumps([site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()))";

pub(super) async fn recipe(build: &Build<'_>) -> Result<Recipe> {
    let files = read_sources(&build.project.dir)?;
    let own: BTreeSet<_> = files.keys().map(|path| top_name(path)).collect();
    let imports: BTreeSet<_> = files
        .values()
        .flat_map(|text| python_imports::find(text))
        .filter(|import| !own.contains(top_name(import)))
        .collect();

    let package_dirs = package_dirs(build).await?;
    let mut packages = String::new();
    for dir in &package_dirs {
        packages.extend(files_in(dir)?.iter().map(|(path, it)| identity(path, it)));
    }

    let sources = json!({ "files": files, "imports": imports });
    let entry = Entry::Python {
        imports: imports.into_iter().collect(),
        package_dirs,
    };
    Recipe::new(build, entry, &packages, sources)
}

/// The top-level module of a path or of an import.
fn top_name(name: &str) -> &str {
    name.split(['/', '.', ':']).next().unwrap_or(name)
}

/// The text of each Python file, by its path from `src`.
fn read_sources(project: &Path) -> Result<BTreeMap<String, String>> {
    let src = project.join("src");
    files_in(&src)?
        .iter()
        .map(|(path, _)| disk::relative(&src, path))
        .filter(|name| name.ends_with(".py"))
        .map(|name| {
            Ok((
                name.clone(),
                disk::read_text(project, &format!("src/{name}"))?,
            ))
        })
        .collect()
}

/// Where the packages of the project's own Python are, or else those of the one on `PATH`.
async fn package_dirs(build: &Build<'_>) -> Result<Vec<PathBuf>> {
    let find = |name| build.environment.find_program(name, &build.project.dir);
    let Some(python) = find(".venv/bin/python3").or_else(|| find("python3")) else {
        return Ok(Vec::new());
    };

    let mut command = build.command(&python);
    command.args(["-E", "-c", PRINT_PACKAGE_DIRS]);
    let printed = build.output("python3", &mut command).await?;
    let dirs: Vec<PathBuf> = serde_json::from_str(printed.lines().last().unwrap_or_default())
        .map_err(|cause| Error::system("ask python3 where its packages are", cause))?;
    Ok(dirs.into_iter().filter(|dir| dir.is_dir()).collect())
}

/// The files at any depth that Python could import or read, in order. Links are followed.
fn files_in(dir: &Path) -> Result<Vec<(PathBuf, fs::Metadata)>> {
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|cause| Error::file("read", dir, cause))?;
    entries.sort_by_key(fs::DirEntry::file_name);

    let mut files = Vec::new();
    for entry in entries {
        let (name, path) = (entry.file_name(), entry.path());
        if name.as_encoded_bytes().starts_with(b".") || name == "__pycache__" {
            continue;
        }
        match fs::metadata(&path) {
            Ok(file) if file.is_file() => files.push((path, file)),
            Ok(other) if other.is_dir() && !leads_back(&entry, dir) => {
                files.extend(files_in(&path)?)
            }
            _ => {}
        }
    }
    Ok(files)
}

/// Whether an entry of `dir` is a link to a directory that the walk is already in.
fn leads_back(entry: &fs::DirEntry, dir: &Path) -> bool {
    entry.file_type().is_ok_and(|it| it.is_symlink()) && {
        let target = disk::resolve(&entry.path());
        dir.ancestors().any(|above| disk::resolve(above) == target)
    }
}
