//! A module's variables, backend, calls and resources, whichever syntax they were read from.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use super::encryption::EncryptionInputs;
use super::files::{is_local, is_override};
use super::literals::parse_literal;
use crate::Json;
use crate::os::disk;
use crate::value::hcl_text;

#[derive(Debug, Default)]
pub(crate) struct Module {
    pub has_files: bool,
    /// A digest of each file's text, by the file's name.
    pub(super) digests: BTreeMap<String, String>,
    pub variables: BTreeMap<String, Declaration>,
    pub backend: Option<Backend>,
    /// Each path that is given to `templatefile`.
    pub(super) templates: HashSet<Vec<Piece>>,
    /// The name and `source` of each `module` block; `None` for a source that is computed.
    pub(super) calls: Vec<(String, Option<String>)>,
    /// The address of each resource and data source.
    resources: BTreeSet<String>,
    outputs: BTreeMap<String, OutputBlock>,
    /// Each `required_version`, with its file.
    pub(super) required_versions: Vec<(String, String)>,
    /// The versions of OpenTofu that each `language` block asks for, with its file.
    pub(super) compatible_versions: Vec<(String, String)>,
    pub(super) encryption: EncryptionInputs,
}

/// A `variable` block.
#[derive(Debug, Default)]
pub(crate) struct Declaration {
    sensitive: bool,
    pub ephemeral: bool,
    /// Whether it is `const`, so that a module's `source` may use it in Terraform.
    pub is_constant: bool,
    kind: TypeKind,
    /// The default, if it is a literal.
    pub default: Option<Json>,
}

/// An `output` block.
#[derive(Debug, Default)]
struct OutputBlock {
    sensitive: bool,
    /// Whether its expression may lead to a `terraform_data`.
    may_lose_marks: bool,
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
    pub is_override: bool,
}

/// Part of a path that is given to `templatefile`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Piece {
    Text(String),
    ModuleDir,
    Unknown,
}

/// One attribute of a block, in either syntax.
pub(super) struct Attribute<'a> {
    pub name: &'a str,
    pub literal: Option<Json>,
    /// The first word of its expression, for `type`.
    pub word: &'a str,
}

impl Attribute<'_> {
    /// Reads a flag. What cannot be read as false counts as true.
    fn is_set(&self) -> bool {
        let literal = self.literal.as_ref();
        literal.is_none_or(|value| !matches!(&*value.to_text(), "false" | "0" | "null"))
    }
}

impl Module {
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

    /// Whether the output `name` may come from a `terraform_data`, which drops sensitive marks.
    pub fn may_lose_marks(&self, name: &str) -> bool {
        self.outputs
            .get(name)
            .is_none_or(|output| output.may_lose_marks)
    }

    /// The outputs that are not declared sensitive.
    pub fn unmarked_outputs(&self) -> BTreeSet<String> {
        let unmarked = self.outputs.iter().filter(|(_, output)| !output.sensitive);
        unmarked.map(|(name, _)| name.clone()).collect()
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
    pub(super) fn declare<'a>(
        &mut self,
        name: &str,
        attributes: impl Iterator<Item = Attribute<'a>>,
    ) {
        if !hcl_text::is_identifier(name) {
            // The CLI will report the name.
            return;
        }
        let declaration = self.variables.entry(name.to_owned()).or_default();

        for attribute in attributes {
            match attribute.name {
                "sensitive" => declaration.sensitive = attribute.is_set(),
                "ephemeral" => declaration.ephemeral = attribute.is_set(),
                "const" => declaration.is_constant = attribute.is_set(),
                "default" => declaration.default = attribute.literal,
                "type" => {
                    declaration.kind = match attribute.word {
                        "string" | "number" | "bool" => TypeKind::Primitive,
                        "any" => TypeKind::Any,
                        _ => TypeKind::Collection,
                    };
                }
                _ => {}
            }
        }
    }

    pub(super) fn add_call<'a>(
        &mut self,
        name: &str,
        attributes: impl Iterator<Item = Attribute<'a>>,
    ) {
        for source in attributes.filter(|attribute| attribute.name == "source") {
            self.calls.push((
                name.to_owned(),
                source.literal.map(|text| text.to_text().into_owned()),
            ));
        }
    }

    /// `block` is `resource` or `data`.
    pub(super) fn add_resource(&mut self, block: &str, r#type: &str, name: &str) {
        let mode = if block == "data" { "data." } else { "" };
        self.resources.insert(format!("{mode}{type}.{name}"));
    }

    /// `words` are the names in the `output` block's expressions.
    pub(super) fn add_output<'a>(
        &mut self,
        name: &str,
        attributes: impl Iterator<Item = Attribute<'a>>,
        mut words: impl Iterator<Item = &'a str>,
    ) {
        let output = self.outputs.entry(name.to_owned()).or_default();
        output.may_lose_marks |=
            words.any(|word| matches!(word, "terraform_data" | "local" | "module"));
        for attribute in attributes.filter(|attribute| attribute.name == "sensitive") {
            output.sensitive = attribute.is_set();
        }
    }

    /// Notes a `required_version`. One in an override file takes the place of all others.
    pub(super) fn require_version<'a>(
        &mut self,
        file: &str,
        attributes: impl Iterator<Item = Attribute<'a>>,
    ) {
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

    /// Notes a `language` block, with the attributes of its `compatible_with` blocks.
    pub(super) fn add_language<'a>(
        &mut self,
        file: &str,
        attributes: impl Iterator<Item = Attribute<'a>>,
    ) {
        const SINCE: &str = ">= 1.12.0";
        let given = attributes.filter(|attribute| attribute.name == "opentofu");
        let given = given.filter_map(|attribute| Some(attribute.literal?.to_text().into_owned()));
        let versions = given.chain([SINCE.to_owned()]);
        self.compatible_versions
            .extend(versions.map(|text| (file.to_owned(), text)));
    }

    /// The variables that OpenTofu needs to open a state or a plan. `more_code` is that of `TF_ENCRYPTION`.
    pub fn variables_of_encryption<'a>(&'a self, more_code: &'a str) -> BTreeSet<&'a str> {
        self.encryption.variables(more_code)
    }

    pub(super) fn set_backend<'a>(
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

    /// The text that the CLI reads as `value` in a `TF_VAR_*`.
    pub fn to_text(&self, value: &Json) -> String {
        match self.kind {
            TypeKind::Primitive => value.to_text().into_owned(),
            TypeKind::Any | TypeKind::Collection => hcl_text::expression(value),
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
