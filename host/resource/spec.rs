//! A list of resources, checked as far as it can be without their providers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::Path as FilePath;
use std::sync::Arc;

use super::entry::{self, Entry};
use super::references::{self, Reference};
use crate::control::graph;
use crate::literal::{source, yaml};
use crate::os::disk;
use crate::provider::path::Problem;
use crate::provider::{Path, Value};
use crate::report::{Result, suggest};
use crate::secret::is_credential_name;
use crate::{Error, Json, Stack};

const MAX_RESOURCES: usize = 100_000;

/// The keys of `context` that are for providers. The others are for Kusion's other runtimes.
const ENVIRONMENT_PREFIXES: [&str; 3] = ["AWS_", "ALICLOUD_", "VIETTEL_CLOUD_"];

/// Kusion's `{resources, context}`. Clones share it.
#[derive(Clone)]
pub struct Spec(pub(super) Arc<Listing>);

pub(super) struct Listing {
    pub name: String,
    pub entries: Vec<Entry>,
    /// For each entry, those that it depends on or refers to.
    pub needs: Vec<Vec<usize>>,
    pub environment: BTreeMap<String, Value>,
    index: HashMap<String, usize>,
}

impl Spec {
    /// Reads a file from the stack's directory, as [`Value::open`] does. Its path is its name.
    pub fn open(stack: &Stack, path: impl AsRef<FilePath>) -> Result<Self> {
        let name = disk::relative(&stack.dir, &disk::normalize(&stack.dir, &path));
        Self::new(&name, &Value::open(stack, path)?)
    }

    /// An apply deletes the resources that a spec of this `name` has listed, and no longer does. It
    /// leaves those of other names alone.
    pub fn new(name: &str, document: &Value) -> Result<Self> {
        let listing = Listing::read(name, document).map_err(|mut error| {
            error
                .texts()
                .for_each(|text| *text = crate::printable(text));
            error.at(name)
        });
        listing.map(|it| Self(it.into()))
    }
}

impl Value {
    /// Reads a file from the stack's directory: JSON if its name ends in `.json`, and otherwise YAML.
    pub fn open(stack: &Stack, path: impl AsRef<FilePath>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().to_string_lossy());
        stack.check_given(path)?;
        stack
            .trust
            .policy()
            .into_iter()
            .try_for_each(|policy| policy.check_size_of(&stack.dir.join(path)).map(drop))?;
        let mut text = disk::read_text(&stack.dir, &name)?;
        if !path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("json"))
        {
            text = yaml::to_json(&name, &text).map_err(Error::invalid)?;
        }
        Json::parse(&text)
            .and_then(|it| Self::from_json(&it))
            .map_err(|error| error.at(&name))
    }

    /// Reads YAML, of which JSON is a part. Numbers keep every digit.
    pub fn from_yaml(text: &str) -> Result<Self> {
        const NAME: &str = "the text";
        let json = source::decode(NAME, text.as_bytes()).and_then(|it| yaml::to_json(NAME, &it));
        Self::from_json(&Json::parse(&json.map_err(Error::invalid)?)?)
    }
}

impl Listing {
    fn read(name: &str, document: &Value) -> Result<Self> {
        let Value::List(listed) = document.get("resources") else {
            // An empty file must not delete all that it used to list.
            return Err(Error::invalid("it has no list under `resources`")
                .with_help("to list none, write `resources: []`"));
        };
        entry::only_keys(document, &["resources", "secretStore", "context"])?;
        if listed.len() > MAX_RESOURCES {
            return Err(Error::invalid("it lists more than 100,000 resources"));
        }
        if document.get("secretStore").parts().any(|it| !it.is_null()) {
            let help = "declare secrets in tfbox.toml, and write `$tfbox_secret.NAME`".to_owned();
            return Err(Problem::new("is not read")
                .with_help(help)
                .in_key("secretStore")
                .into());
        }
        let environment =
            environment(entry::object(document, "context")?).map_err(|it| it.in_key("context"))?;
        let mut listing = Self {
            name: name.to_owned(),
            entries: Vec::new(),
            needs: Vec::new(),
            environment,
            index: HashMap::new(),
        };
        let mut addresses = HashMap::new();
        for (index, document) in listed.iter().enumerate() {
            let entry =
                Entry::read(document).map_err(|problem| match document.get("id").as_str() {
                    Some(id) => Error::from(problem).at(&format!("{id:.200}")),
                    None => problem.in_item(index).in_key("resources").into(),
                })?;
            if listing.index.insert(entry.id.clone(), index).is_some() {
                return Err(entry.blame(Error::invalid("it is listed twice")));
            }
            if let Some(other) = addresses.insert(entry.address(), entry.id.clone()) {
                return Err(entry.blame(Error::invalid(format!(
                    "{other} has the same type and name"
                ))));
            }
            listing.entries.push(entry);
        }
        let needs = listing
            .entries
            .iter()
            .map(|entry| listing.needs_of(entry).map_err(|it| entry.blame(it)));
        listing.needs = needs.collect::<Result<_>>()?;
        if let Some(cycle) = graph::cycle(&listing.needs) {
            let ids: Vec<_> = cycle
                .into_iter()
                .map(|it| &*listing.entries[it].id)
                .collect();
            return Err(Error::invalid(format!(
                "these need each other: {}",
                ids.join(" -> ")
            )));
        }
        Ok(listing)
    }

    fn needs_of(&self, entry: &Entry) -> Result<Vec<usize>, Problem> {
        let mut needs = BTreeSet::new();
        for (index, id) in entry.depends_on.iter().enumerate() {
            needs.insert(
                self.position(id)
                    .ok_or_else(|| self.unlisted(id).in_item(index).in_key("dependsOn"))?,
            );
        }
        let mut add = |reference: Reference<'_>| match reference {
            Reference::Attribute(text) => {
                self.target(text).map(|(index, _)| _ = needs.insert(index))
            }
            Reference::Secret(_) => Ok(()),
        };
        references::each(&entry.attributes, &mut add)?;
        Ok(needs.into_iter().collect())
    }

    /// What its `context` says of where the objects are, such as their region.
    pub fn place(&self) -> BTreeMap<String, String> {
        let is_of_a_login = |name: &str| {
            is_credential_name(name)
                || name.ends_with("_SESSION_NAME")
                || name.ends_with("_TOKEN_FILE")
        };
        let plain = self
            .environment
            .iter()
            .filter(|(name, _)| !is_of_a_login(name));
        plain
            .filter_map(|(name, it)| Some((name.clone(), it.as_str()?.to_owned())))
            .collect()
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    /// Splits `ID.PATH`, of which either part may have dots.
    pub fn target(&self, text: &str) -> Result<(usize, Path), Problem> {
        let mut splits = text
            .match_indices('.')
            .take(100)
            .map(|(at, _)| (&text[..at], &text[at + 1..]));
        splits
            .find_map(|(id, path)| Some((self.position(id)?, Path::parse(path))))
            .ok_or_else(|| match self.position(text) {
                Some(_) => Problem::new("names no attribute")
                    .with_help(format!("write `$kusion_path.{text}.id`, say")),
                None => self.unlisted(text.split('.').next().unwrap_or(text)),
            })
    }

    pub fn unlisted(&self, id: &str) -> Problem {
        let id = format!("{id:.200}");
        Problem::new(format!("{id} is not listed")).with_help(suggest::did_you_mean(
            &id,
            self.entries.iter().map(|it| &*it.id),
        ))
    }
}

fn environment(context: &Value) -> Result<BTreeMap<String, Value>, Problem> {
    let is_variable = |name: &&String| {
        ENVIRONMENT_PREFIXES.iter().any(|it| name.starts_with(it))
            && name
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let mut variables = BTreeMap::new();
    for name in context
        .members()
        .into_iter()
        .flat_map(|it| it.keys())
        .filter(is_variable)
    {
        variables.extend(entry::text(context, name)?.map(|it| (name.clone(), Value::String(it))));
    }
    Ok(variables)
}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spec")
            .field("name", &self.0.name)
            .finish_non_exhaustive()
    }
}
