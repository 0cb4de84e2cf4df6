//! A list of resources, checked as far as it can be without their providers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::panic::resume_unwind;
use std::path::Path as FilePath;
use std::sync::Arc;
use std::thread;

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

/// The checked content of a spec.
pub(super) struct Listing {
    pub name: String,
    pub entries: Vec<Entry>,
    /// For each entry, the indices of the entries that it depends on or refers to.
    pub needs: Vec<Vec<usize>>,
    /// The variables that `context` sets for providers.
    pub environment: BTreeMap<String, Value>,
    /// The position of each entry, by its id.
    index: HashMap<String, usize>,
}

impl Spec {
    /// Reads a file from the stack's directory, as [`Value::open`] does. Its path is its name.
    pub fn open(stack: &Stack, path: impl AsRef<FilePath>) -> Result<Self> {
        let name = disk::relative(&stack.dir, &disk::normalize(&stack.dir, &path));
        Self::new(&name, &Value::open(stack, path)?)
    }

    /// Checks `document` as a spec called `name`. An apply deletes the resources that a spec of
    /// this name has listed and no longer does. It leaves those of other names alone.
    pub fn new(name: &str, document: &Value) -> Result<Self> {
        let listing = Listing::read(name, document).map_err(|mut error| {
            for text in error.texts() {
                *text = crate::printable(text);
            }
            error.at(name)
        });
        listing.map(|listing| Self(listing.into()))
    }
}

impl Value {
    /// Reads a file from the stack's directory: JSON if its name ends in `.json`, and otherwise
    /// YAML.
    pub fn open(stack: &Stack, path: impl AsRef<FilePath>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.to_string_lossy();
        stack.check_given(path)?;
        if let Some(policy) = stack.trust.policy() {
            policy.check_size_of(&stack.dir.join(path))?;
        }

        let mut text = disk::read_text(&stack.dir, &name)?;
        if !path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        {
            text = yaml_to_json(&name, &text)?;
        }
        Json::parse(&text)
            .and_then(|json| Self::from_json(&json))
            .map_err(|error| error.at(&name))
    }

    /// Reads YAML, of which JSON is a part. Numbers keep every digit.
    pub fn from_yaml(text: &str) -> Result<Self> {
        const NAME: &str = "the text";
        let text = source::decode(NAME, text.as_bytes()).map_err(Error::invalid)?;
        Self::from_json(&Json::parse(&yaml_to_json(NAME, &text)?)?)
    }
}

/// Parses on a thread of its own. Unoptimised, the parser takes more stack for a deep document than the
/// 2 MiB that an embedder's threads have.
fn yaml_to_json(name: &str, text: &str) -> Result<String> {
    thread::scope(|scope| {
        let roomy = thread::Builder::new().stack_size(16 << 20);
        let parser = roomy.spawn_scoped(scope, || yaml::to_json(name, text));
        let parsed = parser
            .map_err(|cause| Error::system("start a thread", cause))?
            .join();
        parsed
            .unwrap_or_else(|panic| resume_unwind(panic))
            .map_err(Error::invalid)
    })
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
        if document
            .get("secretStore")
            .parts()
            .any(|part| !part.is_null())
        {
            let help = "declare secrets in tfbox.toml, and write `$tfbox_secret.NAME`".to_owned();
            return Err(Problem::new("is not read")
                .with_help(help)
                .in_key("secretStore")
                .into());
        }

        let environment = environment(entry::object(document, "context")?)
            .map_err(|problem| problem.in_key("context"))?;
        let mut listing = Self {
            name: name.to_owned(),
            entries: Vec::new(),
            needs: Vec::new(),
            environment,
            index: HashMap::new(),
        };
        listing.add_entries(listed)?;
        listing.link_entries()?;
        Ok(listing)
    }

    /// Reads the entries, of which no two may share an id or an address.
    fn add_entries(&mut self, listed: &[Value]) -> Result<()> {
        let mut addresses = HashMap::new();
        for (index, document) in listed.iter().enumerate() {
            let entry =
                Entry::read(document).map_err(|problem| match document.get("id").as_str() {
                    Some(id) => Error::from(problem).at(&format!("{id:.200}")),
                    None => problem.in_item(index).in_key("resources").into(),
                })?;
            if self.index.insert(entry.id.clone(), index).is_some() {
                return Err(entry.blame(Error::invalid("it is listed twice")));
            }
            if let Some(other) = addresses.insert(entry.address(), entry.id.clone()) {
                return Err(entry.blame(Error::invalid(format!(
                    "{other} has the same type and name"
                ))));
            }
            self.entries.push(entry);
        }
        Ok(())
    }

    /// Works out what each entry needs, and refuses a cycle.
    fn link_entries(&mut self) -> Result<()> {
        let needs = self
            .entries
            .iter()
            .map(|entry| self.needs_of(entry).map_err(|problem| entry.blame(problem)));
        self.needs = needs.collect::<Result<_>>()?;

        if let Some(cycle) = graph::cycle(&self.needs) {
            let ids: Vec<_> = cycle
                .into_iter()
                .map(|index| &*self.entries[index].id)
                .collect();
            return Err(Error::invalid(format!(
                "these need each other: {}",
                ids.join(" -> ")
            )));
        }
        Ok(())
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
                let (index, _) = self.target(text)?;
                needs.insert(index);
                Ok(())
            }
            Reference::Secret(_) => Ok(()),
        };
        references::each(&entry.attributes, &mut add)?;
        Ok(needs.into_iter().collect())
    }

    /// The variables of `context` that say where the objects are, such as their region.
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
            .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
            .collect()
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    /// Splits `ID.PATH`, of which either part may have dots, into an entry's index and a path.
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

    /// The problem that no entry has this id.
    pub fn unlisted(&self, id: &str) -> Problem {
        let id = format!("{id:.200}");
        Problem::new(format!("{id} is not listed")).with_help(suggest::did_you_mean(
            &id,
            self.entries.iter().map(|entry| &*entry.id),
        ))
    }
}

/// Picks from `context` the variables that are meant for providers.
fn environment(context: &Value) -> Result<BTreeMap<String, Value>, Problem> {
    let is_variable = |name: &&String| {
        ENVIRONMENT_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };

    let mut variables = BTreeMap::new();
    let Some(members) = context.members() else {
        return Ok(variables);
    };
    for name in members.keys().filter(is_variable) {
        if let Some(text) = entry::text(context, name)? {
            variables.insert(name.clone(), Value::String(text));
        }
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
