//! What no grant reaches. Names match at any depth and in any case.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::glob::PathGlob;
use crate::module::{Module, OVERRIDE_FILE, PROVIDERS_FILE};
use crate::os::Scratch;

const STATE: &str = "state holds secrets";
const PLAN: &str = "a plan holds secrets";
const SECRET_OUTPUT: &str = "a step that holds secrets may write there";

/// The working copy of a stack's source.
#[derive(Debug, Clone)]
pub(crate) struct Beneath {
    pub top: PathBuf,
    /// What the stack's directory lies over.
    pub module_dir: PathBuf,
    /// The directory that this is a copy of, if the source is one.
    pub original: Option<PathBuf>,
}

/// The paths that are special in one run. All are resolved, and cover what lies below them.
#[derive(Debug, Clone, Default)]
pub(crate) struct ProtectedPaths {
    /// The stack's directory.
    pub root: PathBuf,
    /// The source that it lies over, if it has one.
    pub beneath: Option<Beneath>,
    /// Never read or written, each with the reason.
    pub hidden: Vec<(PathBuf, &'static str)>,
    /// Never read: where steps that hold secrets may write, or did.
    pub secret_outputs: Vec<PathGlob>,
    /// Never written: what review steps may read, such as their policies.
    pub review_inputs: Vec<PathGlob>,
    /// Never written: what the configuration names.
    pub named: Vec<PathBuf>,
    /// Written only with `terraform_code`: what the CLI's environment, its backend and links name.
    pub code: Vec<PathBuf>,
    /// The directories of the local child modules.
    pub child_modules: Vec<PathBuf>,
    /// How the paths that the module passes to `templatefile` end.
    pub template_endings: Vec<String>,
    /// Under a policy, the directory whose files are the tenant's.
    pub tenant_root: Option<PathBuf>,
    /// Never given to a program: the environment variables that secrets come from.
    pub secret_variables: Vec<String>,
}

impl ProtectedPaths {
    /// Why no step may read or write `path`, if that is so.
    pub(super) fn hides(&self, path: &Path) -> Option<&'static str> {
        self.hides_by_place(path)
            .or_else(|| self.names(path).find_map(|name| protected(&name)))
    }

    /// As [`hides`](Self::hides), whatever the path's names say.
    pub(super) fn hides_by_place(&self, path: &Path) -> Option<&'static str> {
        if ["/proc", "/sys", "/dev"]
            .iter()
            .any(|kernel| path.starts_with(kernel))
            && !path.starts_with("/dev/shm")
        {
            return Some("the kernel's files show the host's secrets");
        }

        let listed = self
            .hidden
            .iter()
            .find(|(hidden, _)| path.starts_with(hidden));
        listed.map(|&(_, reason)| reason)
    }

    /// Why no step may read `path`, if that is so.
    pub(super) fn forbids_reading(&self, path: &Path) -> Option<&'static str> {
        let written_with_secrets = || self.secret_outputs.iter().any(|glob| glob.matches(path));
        self.hides(path)
            .or_else(|| written_with_secrets().then_some(SECRET_OUTPUT))
    }

    /// Why no step may read `path` or something that is known to lie below it, if that is so.
    pub(in crate::sandbox) fn forbids_reading_below(&self, path: &Path) -> Option<&'static str> {
        let hidden = self.hidden.iter().find(|(it, _)| it.starts_with(path));
        let may_hold = |glob: &PathGlob| {
            glob.base.starts_with(path) || (path.is_dir() && glob.may_match_below(path))
        };
        self.forbids_reading(path)
            .or(hidden.map(|&(_, reason)| reason))
            .or_else(|| {
                self.secret_outputs
                    .iter()
                    .any(may_hold)
                    .then_some(SECRET_OUTPUT)
            })
    }

    /// Whether the configuration is what keeps `path` from steps, and not its name or content.
    pub(super) fn is_configured_away(&self, path: &Path) -> bool {
        self.hides_by_place(path).is_some()
            || self.secret_outputs.iter().any(|glob| glob.matches(path))
    }

    /// Whether `path` is where git, the CLI or tfbox keeps its own files, which nobody expects to
    /// read. A child module's code is never that, whatever it is called.
    pub(super) fn is_bookkeeping(&self, path: &Path) -> bool {
        let mut children = self.child_modules.iter();
        match &*path.file_name().unwrap_or_default().to_string_lossy() {
            ".git" | ".terraform" | ".tfbox" => !children.any(|child| child.starts_with(path)),
            OVERRIDE_FILE | PROVIDERS_FILE => !children.any(|child| path.parent() == Some(child)),
            _ => false,
        }
    }

    /// Why a listing leaves out `path`, where its name alone would not tell a reader so.
    pub(super) fn withholds(&self, path: &Path) -> Option<&'static str> {
        self.forbids_reading(path)
            .filter(|_| self.names(path).all(|name| protected(&name).is_none()))
    }

    /// Why no step may read an opened file, if that is so. This sees through hard links, and
    /// through whatever name state or a plan was given.
    pub(super) fn forbids_file(&self, metadata: &Metadata, content: &[u8]) -> Option<&'static str> {
        let identity = |metadata: &Metadata| (metadata.dev(), metadata.ino());
        let is_same = |path: &Path| {
            path.metadata()
                .is_ok_and(|other| identity(&other) == identity(metadata))
        };

        if metadata.nlink() > 1 {
            let hidden = self.hidden.iter().map(|(path, reason)| (path, *reason));
            let secret_outputs = self
                .secret_outputs
                .iter()
                .map(|glob| (&glob.base, SECRET_OUTPUT));
            if let Some((_, reason)) = hidden.chain(secret_outputs).find(|(path, _)| is_same(path))
            {
                return Some(reason);
            }
        }
        recognize(content)
    }

    /// Why no step may write `path`, if that is so.
    pub(super) fn forbids_writing(&self, path: &Path) -> Option<&'static str> {
        // A linter should see the code that a step generates, and no review takes its rules from that.
        let is_module_file = path
            .file_name()
            .is_some_and(|name| Module::loads(&name.to_string_lossy()));
        let is_configuration = || {
            self.named.iter().any(|named| path == named)
                || self.names(path).any(|name| name == "tfbox.toml")
        };

        if let Some(reason) = self.hides(path) {
            Some(reason)
        } else if is_configuration() {
            Some("the configuration names it, or is it")
        } else if self.review_inputs.iter().any(|glob| glob.matches(path)) && !is_module_file {
            Some("a review step may read it")
        } else {
            None
        }
    }

    /// Whether the CLI would load `path` by itself.
    pub(super) fn is_code(&self, path: &Path) -> bool {
        const ENDINGS: [&str; 17] = [
            ".tf",
            ".tofu",
            ".auto.tfvars",
            ".tftest.hcl",
            ".tofutest.hcl",
            ".tfmock.hcl",
            ".tfquery.hcl",
            ".tftest",
            ".tofutest",
            ".tfmock",
            ".tfquery",
            ".tftpl",
            ".tpl",
            ".tfrc",
            ".tofurc",
            ".terraformrc",
            ".terraformignore",
        ];
        const BEGINNINGS: [&str; 6] = [
            "terraform.tfvars",
            "terraform.d",
            "terraform.rc",
            "terraform-provisioner-",
            "terraform-provider-",
            ".terraform.lock.hcl",
        ];
        let is_loaded = |name: String| {
            let stem = name.strip_suffix(".json").unwrap_or(&name);
            ENDINGS.iter().any(|ending| stem.ends_with(ending))
                || BEGINNINGS
                    .iter()
                    .any(|beginning| name.starts_with(beginning))
        };

        self.names(path).any(is_loaded) || self.code.iter().any(|code| path.starts_with(code))
    }

    /// Whether `templatefile` may be given `path`, and would find something in it to evaluate.
    pub(super) fn is_template(&self, path: &Path, content: &[u8]) -> bool {
        let path = path.to_string_lossy();
        self.template_endings
            .iter()
            .any(|ending| path.ends_with(ending))
            && content
                .windows(2)
                .any(|pair| pair == b"${" || pair == b"%{")
    }

    /// The parts of `path`, less the directories that the stack itself lies in.
    fn names(&self, path: &Path) -> impl Iterator<Item = String> {
        let shared = path
            .iter()
            .zip(&self.root)
            .take_while(|(ours, stacks)| ours == stacks)
            .count();
        path.iter()
            .skip(shared)
            .map(|name| name.to_string_lossy().to_uppercase().to_lowercase())
    }
}

/// Why a file or directory called `name` is out of reach, if it is.
fn protected(name: &str) -> Option<&'static str> {
    match name {
        ".git" => Some("`.git` holds history, credentials and hooks"),
        ".terraform" => Some("`.terraform` holds secrets and programs"),
        OVERRIDE_FILE | PROVIDERS_FILE => Some("it is tfbox's own"),
        _ if name.starts_with(".tfbox") || Scratch::is_name(name) => Some("it is tfbox's own"),
        _ if name.split('.').skip(1).any(|part| part == "tfstate") => Some(STATE),
        _ if name.split('.').any(|part| part == "tfplan") => Some(PLAN),
        _ => None,
    }
}

/// Recognizes state, plans and age keys by their content, and returns why they are protected.
pub(super) fn recognize(content: &[u8]) -> Option<&'static str> {
    #[derive(Deserialize)]
    struct Keys {
        lineage: Option<IgnoredAny>,
        serial: Option<IgnoredAny>,
        terraform_version: Option<IgnoredAny>,
        format_version: Option<IgnoredAny>,
    }

    let is_zipped_plan =
        content.starts_with(b"PK\x03\x04") && content.windows(6).any(|window| window == b"tfplan");
    if content.len() < 1 << 16
        && content
            .split(|&byte| byte == b'\n')
            .any(|line| line.starts_with(b"AGE-SECRET-KEY-"))
    {
        return Some("an age key opens saved plans");
    }
    if is_zipped_plan || content.starts_with(b"tfbox-plan ") || content.starts_with(b"tfplan\x02") {
        return Some(PLAN);
    }

    let content = content
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(content);
    if !content.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    match serde_json::from_slice(content).ok()? {
        Keys {
            lineage: Some(_),
            serial: Some(_),
            ..
        } => Some(STATE),
        Keys {
            terraform_version: Some(_),
            format_version: Some(_),
            ..
        } => Some(PLAN),
        _ => None,
    }
}
