//! What one build of a step in two parts is made from.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Error;
use crate::authoring::project::digest_of_dir;
use crate::authoring::toolchain::{Build, Scratch};
use crate::os::disk;
use crate::report::Result;

pub(super) struct Recipe {
    /// The digest of all that the interpreter depends on, but for the modules that a Python step
    /// imports. Only the interpreter knows which of those it holds anyway.
    pub key: String,
    /// The argument of `build.prepare`.
    pub sources: Value,
    entry: Entry,
}

/// What the tool builds the interpreter from. It holds none of the author's code, so an interpreter
/// keeps no trace of what has since been edited out.
pub(super) enum Entry {
    Python {
        imports: Vec<String>,
        package_dirs: Vec<PathBuf>,
    },
    JavaScript {
        module: String,
    },
}

impl Recipe {
    /// `packages` is any text that changes when they do.
    pub fn new(
        build: &Build<'_>,
        entry: Entry,
        packages: &str,
        mut sources: Value,
    ) -> Result<Self> {
        let project = build.project;
        let kinds: Vec<_> = project.kinds.iter().map(ToString::to_string).collect();
        let tool = fs::metadata(&build.program)
            .map_err(|cause| Error::file("read", &build.program, cause))?;
        let parts = [
            env!("CARGO_PKG_VERSION"),
            &build.pinned_version()?,
            &identity(&build.program, &tool),
            &kinds.join(" "),
            &digest_of_dir(&project.dir.join("sdk"))?,
            packages,
        ];

        let key = disk::digest(parts.join("\0").as_bytes());
        sources["kinds"] = kinds.into();
        Ok(Self {
            key,
            sources,
            entry,
        })
    }

    pub async fn build_interpreter(&self, build: &Build<'_>) -> Result<Vec<u8>> {
        let scratch = Scratch::new(build.project)?;
        let world = "include tfbox:script/interpreter@1.0.0;";
        match &self.entry {
            Entry::Python {
                imports,
                package_dirs,
            } => {
                let listed = format!("IMPORTS = {}\n", Value::from(&imports[..]));
                scratch.write("python/tfbox_imports.py", &listed)?;
                // With an empty environment, the tool finds no packages but those in the key.
                scratch.write("venv/lib/site-packages/.empty", "")?;

                let own = [PathBuf::from("sdk"), scratch.path("python")];
                let path = [&own[..], package_dirs].concat();
                let venv = scratch.path("venv");
                build.python(&scratch, world, &path, Some(&venv)).await
            }
            Entry::JavaScript { module } => build.javascript(&scratch, world, module).await,
        }
    }
}

/// A line that changes whenever the file is written or replaced, since no program can set a ctime.
pub(super) fn identity(path: &Path, file: &fs::Metadata) -> String {
    format!(
        "{path:?} {} {} {}.{}\n",
        file.ino(),
        file.len(),
        file.ctime(),
        file.ctime_nsec()
    )
}
