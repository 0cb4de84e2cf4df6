//! Tells whether a new plan would be made from the same code as an approved one. Comparing the plans
//! cannot, since provisioners and providers' settings do not show in their changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::module::{Module, OVERRIDE_FILE};
use crate::os::disk;
use crate::report::Result;
use crate::step::GeneratedFiles;
use crate::terraform::Cli;
use crate::{Error, ErrorKind};

/// A digest of the code of every module that `init` has installed, generated or not, of the variables
/// files that people wrote, and of `settings`. It is the same in any checkout.
pub(super) async fn digest(
    cli: &Cli,
    generated: &GeneratedFiles,
    settings: &str,
) -> Result<String> {
    let root = cli.work_dir.module_dir.clone();
    let installed = cli.installed_modules()?.into_iter();
    let children: BTreeSet<PathBuf> = installed
        .filter(|module| !module.is_test)
        .map(|module| module.dir)
        .filter(|dir| *dir != root)
        .collect();
    let generated: BTreeSet<_> = generated.fingerprints().keys().cloned().collect();

    let read = move || {
        let has_variables = |name: &str| {
            name.trim_end_matches(".json").ends_with(".tfvars") && !generated.contains(name)
        };
        let own = of_files(&root, |name| {
            name != OVERRIDE_FILE && (Module::loads(name) || has_variables(name))
        });
        let children: BTreeSet<_> = children
            .iter()
            .map(|dir| of_files(dir, Module::loads))
            .collect();
        format!("{own} {children:?}")
    };
    let files = disk::off_executor(read).await?;
    Ok(disk::digest(format!("{files} {settings}").as_bytes()))
}

/// A digest of the files in `dir` that are `wanted`. What cannot be read is the CLI's to report.
pub(crate) fn of_files(dir: &Path, wanted: impl Fn(&str) -> bool) -> String {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let line = |name: String| {
        let text = disk::read_lossy(dir, &name).unwrap_or_default();
        format!("{name}\0{}", disk::digest(text.as_bytes()))
    };
    let lines: BTreeSet<_> = names.filter(|name| wanted(name)).map(line).collect();
    disk::digest(String::from_iter(lines).as_bytes())
}

pub(super) fn edited() -> Error {
    let message =
        "it must be planned again, and its code or its variables are not those that were approved";
    Error::new(ErrorKind::NeedsApproval, message).with_help("plan again, and have that approved")
}
