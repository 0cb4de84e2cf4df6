//! A step's project: its `step.toml`, and the component that is built from it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::config::entry::{self, Entry, Problem};
use crate::os::disk;
use crate::report::Result;
use crate::sandbox::{About, MAX_COMPONENT_BYTES, SECTION, Schema};
use crate::{Error, StepKind};

pub(super) const FILE: &str = "step.toml";
pub(super) const FORMAT: u64 = 1;
pub(super) const NAME_RULE: &str =
    "must begin with a letter, and have only ASCII letters, digits, `_` and `-`";

/// What a step is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// Built with cargo.
    Rust,
    /// Built with componentize-py.
    Python,
    /// Built with componentize-js.
    JavaScript,
}

impl Language {
    const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::JavaScript];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "js",
        }
    }
}

pub(super) struct Project {
    pub dir: PathBuf,
    pub name: String,
    pub language: Language,
    /// The kinds that `step.toml` lists. Empty for Rust, where `export!` lists them.
    pub kinds: Vec<StepKind>,
    about: About,
}

pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

impl Project {
    /// Reads the project in `dir`, or returns `None` if there is none.
    pub fn open(dir: &Path) -> Result<Option<Self>> {
        if dir.join(FILE).symlink_metadata().is_err() {
            return Ok(None);
        }
        entry::read(FILE, &disk::read_text(dir, FILE)?, |document| {
            Self::read(document, dir)
        })
        .map(Some)
    }

    fn read(document: &Entry<'_>, dir: &Path) -> Result<Self, Problem> {
        document.check_format(FORMAT)?;
        let table = document.table(&[
            "format",
            "name",
            "language",
            "kinds",
            "description",
            "config",
        ])?;

        let name = table.require("name")?;
        if !is_name(name.string()?) {
            return Err(name.problem(NAME_RULE));
        }

        let language = Language::ALL[table
            .require("language")?
            .one_of(&Language::ALL.map(Language::name))?];
        let listed = table.each("kinds", Entry::step_kind)?;
        match (language, table.get("kinds")) {
            (Language::Rust, None) => {}
            (Language::Rust, Some(kinds)) => {
                return Err(kinds.problem("is not for Rust, where `export!` lists the kinds"));
            }
            _ if listed.is_empty() => return Err(table.require("kinds")?.problem("is empty")),
            _ => {}
        }

        let schema = |entry: Entry<'_>| {
            let json = entry.json_object()?;
            Schema::new(&json).map(|_| json).map_err(|problem| {
                entry
                    .problem(&problem)
                    .with_help("it is a JSON Schema, of draft 2020-12")
            })
        };
        Ok(Self {
            dir: dir.to_owned(),
            name: name.string()?.to_owned(),
            language,
            kinds: StepKind::ALL
                .into_iter()
                .filter(|kind| listed.contains(kind))
                .collect(),
            about: About {
                format: About::FORMAT,
                description: table
                    .get("description")
                    .map(|entry| entry.string().map(str::to_owned))
                    .transpose()?,
                config: table.get("config").map(schema).transpose()?,
            },
        })
    }

    pub fn component_name(&self) -> String {
        format!("{}.wasm", self.name)
    }

    /// The directory for what a build leaves behind.
    pub fn scratch_dir(&self) -> PathBuf {
        self.dir.join("target/tfbox")
    }

    /// Adds the description and the schema to what the toolchain made.
    pub fn embed(&self, mut component: Vec<u8>) -> Vec<u8> {
        let data = serde_json::to_vec(&self.about)
            .expect("every key is a string")
            .into();
        CustomSection {
            name: SECTION.into(),
            data,
        }
        .append_to_component(&mut component);
        component
    }

    /// Puts a component in place, and notes the [`sources`](Self::sources) that it was built from.
    pub fn keep(&self, component: &[u8], sources: &str) -> Result<()> {
        let path = self.dir.join(self.component_name());
        let is_there = disk::read(&path, MAX_COMPONENT_BYTES).is_ok_and(|it| it == component);
        let placed = if is_there {
            Ok(())
        } else {
            disk::replace(&path, component)
        };
        placed
            .and_then(|()| fs::create_dir_all(self.scratch_dir()))
            .and_then(|()| fs::write(self.scratch_dir().join("built"), stamp(component, sources)))
            .map_err(|cause| Error::file("write", &path, cause))
    }

    /// The component, if it was built here from the sources as they are now.
    pub fn current_component(&self) -> Result<Option<Vec<u8>>> {
        let component = disk::read(&self.dir.join(self.component_name()), MAX_COMPONENT_BYTES);
        let noted = fs::read_to_string(self.scratch_dir().join("built"));
        let (Ok(component), Ok(noted)) = (component, noted) else {
            return Ok(None);
        };
        Ok((stamp(&component, &self.sources()?) == noted).then_some(component))
    }

    /// Returns the digest of the sources. Take it before a build, so that an edit during the build
    /// counts as a change.
    pub fn sources(&self) -> Result<String> {
        digest_of_sources(&self.dir, true)
    }
}

/// Returns the digest of the files at any depth in one of a project's directories.
pub(super) fn digest_of_dir(dir: &Path) -> Result<String> {
    digest_of_sources(dir, false)
}

fn digest_of_sources(dir: &Path, is_top: bool) -> Result<String> {
    let mut hasher = Sha256::new();
    add_sources(&mut hasher, dir, is_top).map_err(|cause| Error::file("read", dir, cause))?;
    Ok(disk::hex(&hasher.finalize()))
}

/// The text that ties a component to the digest of the sources that it was built from.
pub(super) fn stamp(component: &[u8], sources: &str) -> String {
    format!("{} {sources}", disk::digest(component))
}

/// The sources are the files in the project's own directory, and all in `src` and `sdk`.
fn add_sources(hasher: &mut Sha256, dir: &Path, is_top: bool) -> io::Result<()> {
    let mut entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        // A build itself may rewrite the lock file.
        if name.starts_with('.')
            || name.ends_with(".wasm")
            || ["__pycache__", "Cargo.lock"].contains(&&*name)
        {
            continue;
        }

        let is_source_dir = if is_top {
            ["src", "sdk"].contains(&&*name)
        } else {
            entry.file_type()?.is_dir()
        };
        if path.is_file() {
            hasher.update(format!("{name}\0{}", disk::digest(&fs::read(path)?)));
        } else if is_source_dir {
            hasher.update(format!("{name}/"));
            add_sources(hasher, &path, false)?;
        }
    }
    Ok(())
}
