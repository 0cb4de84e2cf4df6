//! Keeps a stack's paths inside its root. The host is not confined, so it checks before it reads.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::bound::BoundPolicy;
use super::denial::{listing, policy_denied, refusal};
use crate::Error;
use crate::os::{HostSettings, PRIVATE_DIR, disk};
use crate::report::Result;

/// The limit for one file that the host parses, which takes many times its size in memory.
const MAX_CODE_BYTES: u64 = 8 << 20;

/// The limit for all such files that a run reads before its steps. It passes over local modules
/// beyond that.
const MAX_LOCAL_CODE_BYTES: u64 = 32 << 20;

impl BoundPolicy {
    /// Checks what the host and the CLI find in a module's directory by themselves. `copy` is
    /// where the stack's source has been laid out.
    pub fn check_dir(&self, dir: &Path, copy: Option<&Path>, code_bytes: &mut u64) -> Result<()> {
        let inside = |path: &Path| match self.follow(path)? {
            resolved if copy.is_some_and(|copy| resolved.starts_with(copy)) => Ok(resolved),
            _ => self.inside(path),
        };
        inside(dir)?;
        for entry in dir
            .read_dir()
            .map_err(|cause| Error::file("read", dir, cause))?
            .flatten()
        {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if [".terraform", PRIVATE_DIR, ".git"].contains(&&*name) {
                continue;
            }
            let path = inside(&entry.path())?;

            let stem = name.strip_suffix(".json").unwrap_or(&name);
            if [".tf", ".tofu", ".tfvars", ".hcl", ".toml"]
                .iter()
                .any(|ending| stem.ends_with(ending))
            {
                *code_bytes += self.check_size_of(&path)?;
            }
            if *code_bytes > MAX_LOCAL_CODE_BYTES {
                return Err(policy_denied(
                    "more than 32 MiB of code in the stack's directory",
                ));
            }

            let is_plugin = name.starts_with("terraform-provisioner-") || name == "terraform.d";
            if is_plugin && !self.terraform.provisioners.is_empty() && !self.cli.programs {
                let what = format!("{name}, which can stand in for a provisioner");
                return Err(refusal(what, "cli", "programs = true"));
            }
        }
        Ok(())
    }

    /// Returns where the absolute `path` leads, which must be inside the root.
    pub fn inside(&self, path: &Path) -> Result<PathBuf> {
        let resolved = self.follow(path)?;
        if resolved.starts_with(&self.root) {
            return Ok(resolved);
        }
        let how = if path.starts_with(&self.root) {
            "is a link that leads"
        } else {
            "is"
        };
        Err(policy_denied(format!(
            "{}, which {how} outside the root",
            self.shown(path)
        ))
        .with_help("move it into the source, or have the operator choose a wider `--root`"))
    }

    /// Checks a path that the caller gives, from the stack's directory. It may be anywhere, but the
    /// source's links may not lead it out.
    pub fn check_given(&self, path: &Path) -> Result<()> {
        let readings = self.readings(path);
        if !readings[0].starts_with(&self.root) {
            return Ok(());
        }
        readings
            .iter()
            .try_for_each(|path| self.inside(path).map(drop))
    }

    /// Whether the stack's author, or its CLI, could have put something at `path`.
    pub fn is_tenants(&self, path: &Path) -> bool {
        let path = disk::normalize(&self.dir, path);
        let areas = || self.cli.write.iter().chain([&self.root]);
        [disk::resolve(&path), path]
            .iter()
            .any(|path| areas().any(|area| path.starts_with(area)))
    }

    /// Checks that the CLI may read the absolute `path`, as `what` would. `downloads` is where the
    /// run keeps its modules.
    pub fn check_readable(&self, what: &str, path: &Path, downloads: &Path) -> Result<()> {
        let resolved = self.follow(path)?;
        let mut areas = self
            .cli
            .read
            .iter()
            .chain(&self.cli.write)
            .map(PathBuf::as_path);
        if resolved.starts_with(downloads) || areas.any(|area| resolved.starts_with(area)) {
            return Ok(());
        }

        let how = if path.starts_with(&self.root) {
            "is a link that leads"
        } else {
            "is"
        };
        let what = format!("{what} {}, which {how} outside the root", self.shown(path));
        // The help names only the link's own target: where a chain of links ends is not the
        // tenant's to know.
        let named = path
            .read_link()
            .map_or(path.to_owned(), |target| path.with_file_name(target));
        Err(refusal(
            what,
            "cli",
            listing("read", &disk::normalize(path, named).to_string_lossy()),
        ))
    }

    /// Returns the size of the file, and refuses one that is too large to parse.
    pub fn check_size_of(&self, path: &Path) -> Result<u64> {
        let size = path
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file())
            .map_or(0, |metadata| metadata.len());
        if size > MAX_CODE_BYTES {
            return Err(policy_denied(format!(
                "{}, which is larger than 8 MiB",
                self.shown(path)
            )));
        }
        Ok(size)
    }

    /// The two ways to read a path from the stack's directory: some programs drop `..` with the part
    /// before it, and others leave it to the kernel, which follows that part first.
    pub(super) fn readings(&self, path: impl AsRef<Path>) -> [PathBuf; 2] {
        [disk::normalize(&self.dir, &path), self.dir.join(&path)]
    }

    /// Checks that the CLI's paths do not hold what all runs share.
    /// What Landlock allows, it allows with all that lies below. `archives` is where the stack was
    /// unpacked beside others, which need not be this host's temporary directory.
    pub fn check_shared_dirs(&self, host: &HostSettings, archives: Option<&Path>) -> Result<()> {
        let temporary = disk::resolve(&host.temp_dir);
        let shared = host
            .hidden_dirs()
            .into_iter()
            .map(|(path, _)| path)
            .chain([temporary])
            .chain(archives.map(Path::to_owned));
        for path in shared {
            let mut areas = self.cli.read.iter().chain(&self.cli.write);
            if let Some(area) = areas.find(|area| path.starts_with(area)) {
                let area = area.display();
                let path = path.display();
                return Err(policy_denied(format!(
                    "the CLI into {area}, since all runs share {path}"
                ))
                .with_help("narrow it, or move TMPDIR, TFBOX_CACHE_DIR or TFBOX_STATE_DIR"));
            }
        }
        Ok(())
    }

    /// Checks that the CLI cannot replace a program that the host is set to run.
    pub fn check_host_programs(&self, host: &HostSettings) -> Result<()> {
        let programs = host.helper.iter().chain(host.cli_paths.values());
        let mut places = programs.flat_map(|program| [program.clone(), disk::resolve(program)]);
        match places.find(|place| self.cli.write.iter().any(|area| place.starts_with(area))) {
            Some(program) if self.runs_tenants_code() => Err(policy_denied(format!(
                "a stack that could replace the host's program {}",
                program.display()
            ))
            .with_help("keep it outside the stack's directory and `cli.write`")),
            _ => Ok(()),
        }
    }

    /// Checks that the CLI cannot write to the policy's own file.
    pub(super) fn check_not_rewritable(&self) -> Result<()> {
        let is_writable =
            |file: &&PathBuf| self.cli.write.iter().any(|area| file.starts_with(area));
        match self.file.as_ref().filter(is_writable) {
            Some(file) if self.runs_tenants_code() => Err(policy_denied(format!(
                "a stack that could rewrite the policy, {}",
                file.display()
            ))
            .with_help("keep the policy outside the stack's directory")),
            _ => Ok(()),
        }
    }

    /// Shows `path` as the stack's author would write it.
    pub(super) fn shown(&self, path: &Path) -> String {
        if path.starts_with(&self.root)
            || self
                .root
                .parent()
                .is_some_and(|parent| path.starts_with(parent))
        {
            return disk::relative(&self.dir, path);
        }
        path.display().to_string()
    }

    /// Returns where `path` leads. Refuses one that cannot be followed, or is a pipe in the root.
    pub(super) fn follow(&self, path: &Path) -> Result<PathBuf> {
        let is_pipe = |path: &Path| {
            path.metadata()
                .is_ok_and(|metadata| metadata.file_type().is_fifo())
        };
        let problem = match disk::follow(path) {
            Ok(resolved) if resolved.starts_with(&self.root) && is_pipe(&resolved) => {
                "a pipe, and no file"
            }
            Ok(resolved) => return Ok(resolved),
            Err(problem) => problem,
        };
        Err(policy_denied(format!(
            "{:.200}, which is {problem}",
            self.shown(path)
        )))
    }
}
