//! What tfbox must know of the root module before it runs the CLI.

mod flavor;
mod json_syntax;
mod lock_file;
mod native_syntax;
mod provider_address;
pub(super) mod survey;
mod templates;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

pub use flavor::Flavor;
pub(crate) use lock_file::{LOCK_FILE, LockFile, is_version};
pub(crate) use provider_address::{Provider, Requirements};
pub(crate) use templates::Evaluated;

use crate::literal::hcl;
use crate::os::disk;
use crate::report::Result;
use crate::value::hcl_text;
use crate::{Error, Json};

#[derive(Debug, Default)]
pub(crate) struct Module {
    pub has_files: bool,
    /// A digest of each file's text, by the file's name.
    digests: BTreeMap<String, String>,
    pub variables: BTreeMap<String, Declaration>,
    pub backend: Option<Backend>,
    /// Each path that is given to `templatefile`.
    templates: HashSet<Vec<templates::Piece>>,
    /// The name and `source` of each `module` block; `None` for a source that is computed.
    calls: Vec<(String, Option<String>)>,
    /// The address of each resource and data source.
    resources: BTreeSet<String>,
    /// Each `required_version`, with its file.
    required_versions: Vec<(String, String)>,
}

/// A `variable` block.
#[derive(Debug, Default)]
pub(crate) struct Declaration {
    sensitive: bool,
    pub ephemeral: bool,
    kind: TypeKind,
    /// The default, if it is a literal.
    pub default: Option<Json>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum TypeKind {
    /// `string`, `number`, `bool`, or no type at all.
    #[default]
    Primitive,
    Any,
    Collection,
}

/// A `backend` block, or a `cloud` block as the type `cloud`.
#[derive(Debug)]
pub(crate) struct Backend {
    pub r#type: String,
    /// The settings that are literals.
    pub settings: BTreeMap<String, Json>,
    /// The keys of the settings that only the CLI can evaluate.
    pub computed: Vec<String>,
    pub file: String,
    pub(super) is_override: bool,
}

/// One attribute of a block, in either syntax.
struct Attribute<'a> {
    name: &'a str,
    literal: Option<Json>,
    /// The first word of its expression, for `type`.
    word: &'a str,
}

impl Module {
    /// Reads the module in `dir`. A broken file is passed over if it is among `provisional`, the
    /// files that steps are yet to rewrite.
    pub fn read(dir: &Path, flavor: Flavor, provisional: &[String]) -> Result<Self> {
        let mut module = Self::default();
        let mut names: Vec<_> = loaded_files(&file_names(dir)?, flavor)
            .into_iter()
            .collect();
        names.retain(|name| name != OVERRIDE_FILE);
        names.sort_by_key(|name| is_override(name));

        for name in names {
            module.has_files = true;
            let outcome =
                disk::read_lossy(dir, &name).and_then(|text| module.add_file(&name, &text));
            if !provisional.contains(&name) {
                outcome?;
            }
        }
        Ok(module)
    }

    /// Whether either CLI would load a file of this name.
    pub fn loads(name: &str) -> bool {
        !name.starts_with('.')
            && !name.contains('/')
            && [".tf", ".tofu"]
                .iter()
                .any(|ending| name.trim_end_matches(".json").ends_with(ending))
    }

    /// Takes in one more file, which need not be on the disk.
    pub fn add_file(&mut self, name: &str, text: &str) -> Result<()> {
        self.digests
            .insert(name.to_owned(), disk::digest(text.as_bytes()));
        let read = if name.ends_with(".json") {
            json_syntax::read
        } else {
            native_syntax::read
        };
        read(self, name, text)
    }

    /// One of the module's files that only OpenTofu loads, if the module was read for that CLI.
    pub fn tofu_file(&self) -> Option<&str> {
        self.digests
            .keys()
            .map(String::as_str)
            .find(|name| name.trim_end_matches(".json").ends_with(".tofu"))
    }

    /// Whether the module in `dir` has the resource or the module at `address`, which has no keys.
    /// `None` if that depends on a module that is downloaded, or that cannot be read.
    pub fn declares(
        dir: &Path,
        address: &str,
        read: &mut impl FnMut(&Path) -> Option<Self>,
    ) -> Option<bool> {
        let module = read(dir)?;
        let Some(call) = address.strip_prefix("module.") else {
            return Some(module.resources.contains(address));
        };

        let (name, inner) = call
            .split_once('.')
            .map_or((call, None), |(name, inner)| (name, Some(inner)));
        match (module.calls.iter().rfind(|(other, _)| other == name), inner) {
            (Some((_, source)), Some(inner)) => {
                let source = source.as_ref().filter(|source| is_local(source))?;
                Self::declares(&disk::locate(dir, source), inner, read)
            }
            (call, _) => Some(call.is_some()),
        }
    }

    /// Whether the variable `name` is declared sensitive or ephemeral.
    pub fn is_secret(&self, name: &str) -> bool {
        self.variables
            .get(name)
            .is_some_and(|declaration| declaration.sensitive || declaration.ephemeral)
    }

    /// A digest of the files that people wrote, which leaves out the generated ones.
    pub fn digest(&self, is_generated: impl Fn(&str) -> bool) -> String {
        let written = self.digests.iter().filter(|(name, _)| !is_generated(name));
        let listing: String = written
            .flat_map(|(name, digest)| [name, "\0", digest])
            .collect();
        disk::digest(listing.as_bytes())
    }

    /// Whether a plan records the variable `name`.
    pub fn is_planned(&self, name: &str) -> bool {
        self.variables
            .get(name)
            .is_some_and(|declaration| !declaration.ephemeral)
    }

    /// Adds a `variable` block. A later block of the same name, which can only be an override,
    /// changes just the attributes that it has.
    fn declare<'a>(&mut self, name: &str, attributes: impl Iterator<Item = Attribute<'a>>) {
        if !hcl_text::is_identifier(name) {
            // The CLI will report the name.
            return;
        }
        let declaration = self.variables.entry(name.to_owned()).or_default();

        for Attribute {
            name,
            literal,
            word,
        } in attributes
        {
            // What cannot be read as false counts as true.
            let is_set = || {
                literal
                    .as_ref()
                    .is_none_or(|value| !matches!(&*value.to_text(), "false" | "0" | "null"))
            };
            match name {
                "sensitive" => declaration.sensitive = is_set(),
                "ephemeral" => declaration.ephemeral = is_set(),
                "default" => declaration.default = literal,
                "type" => {
                    declaration.kind = match word {
                        "string" | "number" | "bool" => TypeKind::Primitive,
                        "any" => TypeKind::Any,
                        _ => TypeKind::Collection,
                    };
                }
                _ => {}
            }
        }
    }

    fn add_call<'a>(&mut self, name: &str, attributes: impl Iterator<Item = Attribute<'a>>) {
        for source in attributes.filter(|attribute| attribute.name == "source") {
            self.calls.push((
                name.to_owned(),
                source.literal.map(|text| text.to_text().into_owned()),
            ));
        }
    }

    /// `block` is `resource` or `data`.
    fn add_resource(&mut self, block: &str, r#type: &str, name: &str) {
        let mode = if block == "data" { "data." } else { "" };
        self.resources.insert(format!("{mode}{type}.{name}"));
    }

    /// Notes a `required_version`. One in an override file takes the place of all others.
    fn require_version<'a>(&mut self, file: &str, attributes: impl Iterator<Item = Attribute<'a>>) {
        for text in attributes
            .filter(|attribute| attribute.name == "required_version")
            .filter_map(|attribute| attribute.literal)
        {
            if is_override(file) {
                self.required_versions.clear();
            }
            self.required_versions
                .push((file.to_owned(), text.to_text().into_owned()));
        }
    }

    fn set_backend<'a>(
        &mut self,
        file: &str,
        r#type: &str,
        attributes: impl Iterator<Item = Attribute<'a>>,
    ) {
        let attributes: Vec<_> = attributes
            .map(|attribute| (attribute.name.to_owned(), attribute.literal))
            .collect();
        let is_template = |value: &Json| file.ends_with(".json") && value.as_str().contains("${");
        self.backend = Some(Backend {
            r#type: r#type.to_owned(),
            computed: attributes
                .iter()
                .filter(|(_, value)| value.as_ref().is_none_or(is_template))
                .map(|(key, _)| key.clone())
                .collect(),
            settings: attributes
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .collect(),
            file: file.to_owned(),
            is_override: is_override(file),
        });
    }
}

impl Declaration {
    /// Reads text as the CLI reads `-var`: a literal where the type calls for one, else a string.
    /// `None` if it must be a literal and is not.
    pub fn parse(&self, text: &str) -> Option<Json> {
        match self.kind {
            TypeKind::Primitive => Some(Json::string(text)),
            TypeKind::Any => parse_literal(text).or_else(|| Some(Json::string(text))),
            TypeKind::Collection => parse_literal(text),
        }
    }

    /// As [`parse`](Self::parse), except that JSON is never taken for a template, and that only a
    /// collection is parsed: the password `0123` must not become a number.
    pub fn parse_secret(&self, text: &str) -> Option<Json> {
        match self.kind {
            TypeKind::Primitive | TypeKind::Any => Some(Json::string(text)),
            TypeKind::Collection => Json::parse(text).ok().or_else(|| parse_literal(text)),
        }
    }
}

pub(crate) fn parse_literal(text: &str) -> Option<Json> {
    native_syntax::literal(hcl::Tokens(&hcl::lex(text).ok()?))
}

fn is_override(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name
        .trim_end_matches(".json")
        .rsplit_once('.')
        .map_or(name, |(stem, _)| stem);
    stem == "override" || stem.ends_with("_override")
}

pub(crate) fn file_names(dir: &Path) -> Result<BTreeSet<String>> {
    let entries = dir
        .read_dir()
        .map_err(|cause| Error::file("read", dir, cause))?
        .flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let mut names = BTreeSet::new();
    for entry in files {
        match entry.file_name().into_string() {
            Ok(name) => {
                names.insert(name);
            }
            Err(name)
                if [".tf", ".tofu"]
                    .iter()
                    .any(|ending| name.to_string_lossy().contains(ending)) =>
            {
                return Err(
                    Error::invalid(format!("the name of {} is not UTF-8", name.display()))
                        .with_help("rename it"),
                );
            }
            Err(_) => {}
        }
    }
    Ok(names)
}

/// Whether either CLI would find a file to load in `dir`.
pub(crate) fn has_module(dir: &Path) -> bool {
    let Ok(entries) = dir.read_dir() else {
        return false;
    };
    entries
        .flatten()
        .any(|entry| Module::loads(&entry.file_name().to_string_lossy()))
}

/// Whether a module's `source` is a directory beside it.
pub(crate) fn is_local(source: &str) -> bool {
    source.starts_with("./") || source.starts_with("../")
}

/// The files among a directory's `names` that the CLI loads.
fn loaded_files(names: &BTreeSet<String>, flavor: Flavor) -> BTreeSet<String> {
    let is_loaded = |name: &&String| {
        let plain = name.strip_suffix(".json").unwrap_or(name);
        let syntax = &name[plain.len()..];
        match plain.rsplit_once('.') {
            _ if name.starts_with('.') => false,
            Some((stem, "tf")) => {
                flavor == Flavor::Terraform || !names.contains(&format!("{stem}.tofu{syntax}"))
            }
            Some((_, "tofu")) => flavor == Flavor::Tofu,
            _ => false,
        }
    };
    names.iter().filter(is_loaded).cloned().collect()
}

/// The file of configuration that tfbox generates.
/// Overrides apply in the order of their names, and the last backend wins.
pub(crate) const OVERRIDE_FILE: &str = "zz_tfbox_override.tf";
