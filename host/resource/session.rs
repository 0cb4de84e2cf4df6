//! All that one run over a spec's resources shares.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use tokio::sync::OnceCell;

use super::entry::Entry;
use super::record::{self, Record};
use super::references::{self, DeclaredSecrets, MarkedValue, Reference};
use super::spec::Listing;
use super::state::ResourceState;
use crate::control::{Reporter, graph};
use crate::os::disk;
use crate::os::lock::Lock;
use crate::provider::path::Problem;
use crate::provider::{Launch, Object, Path, Pool, Provider, Source, Value};
use crate::report::Result;
use crate::runtime::lock_stack;
use crate::secret::Secrets;
use crate::{Error, Json, Runtime, Stack};

const DEFAULT_AT_ONCE: NonZeroUsize = NonZeroUsize::new(10).unwrap();

/// Each provider, and each configuration of one, is a process.
const MAX_PROVIDERS: usize = 100;

/// The most that references may copy in one run. A chain of them can double a value with each link.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// The fields are dropped in their order, so the runtime is idle only once all else is gone.
pub(super) struct Session {
    pub listing: Arc<Listing>,
    /// The listed resources, and then those that the spec has dropped.
    pub nodes: Vec<Node>,
    /// The records that belong to the stack's other specs.
    pub other_records: Vec<Record>,
    pub at_once: NonZeroUsize,
    providers: BTreeMap<(Source, Value), OnceCell<Result<Provider>>>,
    declared: DeclaredSecrets,
    copied_bytes: AtomicUsize,
    pub state: ResourceState,
    _lock: Lock,
    pool: Arc<Pool>,
    pub launch: Launch,
}

/// One resource of the run: a listed one, or one that the spec has dropped.
pub(super) struct Node {
    pub entry: Entry,
    pub is_listed: bool,
    pub record: Option<Record>,
    /// Its address, cleaned for events.
    pub shown: String,
    /// The secrets that this resource has been given. The run's own set is slow to search while it
    /// grows.
    pub secrets: Secrets,
}

impl Session {
    pub async fn open(
        runtime: &Runtime,
        stack: &Stack,
        listing: Arc<Listing>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let dirs = stack.dirs(&runtime.host)?;
        if let Some(policy) = stack.trust.module_policy() {
            for entry in &listing.entries {
                policy
                    .check_provider(&entry.provider.address)
                    .map_err(|error| entry.blame(error))?;
            }
        }

        let lock = lock_stack(stack, &dirs)?;
        let host = runtime.host.clone();
        let owned = stack.clone();
        let (state, records) =
            disk::off_executor(move || ResourceState::open(&host, &owned, dirs)).await??;
        let (launch, declared) = runtime
            .launch(stack, &listing.environment, reporter)
            .await?;

        if let Some(doubt) = state.creations.doubt(|_| false) {
            reporter.warn(doubt.to_string(), doubt.help().map(str::to_owned));
        }

        let (nodes, other_records) = match_records(&listing, records, reporter)?;
        for node in &nodes {
            node.recall_secrets(reporter)?;
        }

        let providers: BTreeMap<_, _> = nodes
            .iter()
            .map(|node| (node.provider_key(), OnceCell::new()))
            .collect();
        if providers.len() > MAX_PROVIDERS {
            return Err(Error::invalid(
                "the resources have more than 100 providers and configurations of them",
            ));
        }

        Ok(Self {
            listing,
            nodes,
            other_records,
            at_once: DEFAULT_AT_ONCE,
            providers,
            declared,
            copied_bytes: 0.into(),
            state,
            _lock: lock,
            pool: runtime.pool.clone(),
            launch,
        })
    }

    pub fn reporter(&self) -> &Reporter {
        &self.launch.reporter
    }

    /// For each node, the listed ones that its spec puts before it.
    pub fn needs(&self) -> Vec<Vec<usize>> {
        (0..self.nodes.len())
            .map(|index| self.listing.needs.get(index).cloned().unwrap_or_default())
            .collect()
    }

    /// For each node, those that it needed when it was saved. Saves of different ages may
    /// contradict each other, so cycles are broken.
    pub fn stored_needs(&self) -> Vec<Vec<usize>> {
        let index: HashMap<_, _> = self
            .nodes
            .iter()
            .enumerate()
            .map(|(index, node)| (&node.entry.id, index))
            .collect();
        let needs_of = |node: &Node| match &node.record {
            Some(record) => record
                .needs
                .iter()
                .filter_map(|id| index.get(id).copied())
                .collect(),
            None => Vec::new(),
        };

        let mut needs: Vec<Vec<_>> = self.nodes.iter().map(needs_of).collect();
        while let Some([first, second, ..]) = graph::cycle(&needs).as_deref() {
            needs[*first].retain(|need| need != second);
        }
        needs
    }

    /// The provider that all resources with the same configuration share.
    pub async fn provider(&self, node: &Node) -> Result<Provider> {
        let shared = self.providers[&node.provider_key()].get_or_init(|| self.own_provider(node));
        shared
            .await
            .clone()
            .map(|provider| provider.with_known_secrets(&node.secrets))
    }

    /// A provider for this resource alone, which can be stopped with no harm to other resources.
    pub async fn own_provider(&self, node: &Node) -> Result<Provider> {
        let config = self
            .declared
            .fill(node.entry.provider_config())
            .map_err(Error::from);
        let configuring = async {
            Provider::configured(&self.launch, &node.entry.provider, &config?, &self.pool).await
        };
        configuring
            .await
            .map(|provider| provider.with_known_secrets(&node.secrets))
            .map_err(|error| {
                error.at(&format!(
                    "the provider {}",
                    node.entry.provider.address.short()
                ))
            })
    }

    /// The provider with the configuration of `entry`, if it has started. `entry` need not be a
    /// node's.
    pub fn started_provider(&self, entry: &Entry) -> Option<&Provider> {
        let key = (entry.provider.clone(), entry.provider_config().clone());
        self.providers.get(&key)?.get()?.as_ref().ok()
    }

    /// The node's attributes, with their references filled in from `known`.
    pub fn config(&self, node: &Node, known: &[OnceLock<MarkedValue>]) -> Result<Value> {
        let mut resolve = |reference: Reference<'_>| {
            let copy = |value: &Value| {
                let bytes = references::size(value);
                if self.copied_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_COPIED_BYTES
                {
                    return Err(Problem::new("references copy more than 64 MiB in all"));
                }
                Ok(value.clone())
            };
            match reference {
                Reference::Secret(name) => copy(&self.declared.get(name, &node.secrets)?),
                Reference::Attribute(text) => {
                    let (index, path) = self.listing.target(text)?;
                    let target = known[index]
                        .get()
                        .expect("it comes after all that it needs");
                    let id = &self.nodes[index].entry.id;
                    match target.part(id, &path, &node.secrets)? {
                        Value::Unknown if !self.can_have(index, &path) => {
                            Err(references::lacks(id, &path))
                        }
                        part => copy(part),
                    }
                }
            }
        };
        Ok(references::fill(&node.entry.attributes, &mut resolve)?)
    }

    /// Whether the resource's schema allows a part at `path`, for a part that is not known yet.
    fn can_have(&self, index: usize, path: &Path) -> bool {
        let node = &self.nodes[index];
        let provider = self.started_provider(&node.entry);
        let schema =
            provider.and_then(|provider| provider.schemas().resources.get(&node.entry.r#type));
        schema.is_none_or(|schema| schema.block.r#type().can_have(path))
    }

    /// Gives the node the secrets that its attributes name, even if it is only read or imported.
    pub fn note_secrets(&self, node: &Node) -> Result<()> {
        Ok(references::each(
            &node.entry.attributes,
            &mut |reference| match reference {
                Reference::Secret(name) => self.declared.get(name, &node.secrets).map(drop),
                Reference::Attribute(_) => Ok(()),
            },
        )?)
    }

    /// Resets the count of copied bytes, since the apply fills in every reference again.
    pub fn forget_copies(&self) {
        self.copied_bytes.store(0, Ordering::Relaxed);
    }

    /// Saves `object` as the node's record. `is_unchanged` says that the record on disk is still
    /// the one that was read, so an equal record need not be written.
    pub async fn save(&self, index: usize, object: &Object, is_unchanged: bool) -> Result<()> {
        let node = &self.nodes[index];
        let needs = match (self.listing.needs.get(index), &node.record) {
            (Some(needs), _) => needs
                .iter()
                .map(|&need| self.nodes[need].entry.id.clone())
                .collect(),
            (None, Some(record)) => record.needs.clone(),
            (None, None) => Vec::new(),
        };

        let value = object.attributes();
        let entry = &node.entry;
        let mut secrets: Vec<Json> = value
            .paths_holding(&node.secrets)
            .iter()
            .filter_map(|path| value.at(path))
            .map(Value::to_json)
            .collect();
        secrets.sort_by(|left, right| left.as_str().cmp(right.as_str()));
        secrets.dedup();

        let record = Record {
            version: record::VERSION,
            id: entry.id.clone(),
            spec: self.listing.name.clone(),
            needs,
            extensions: entry.extensions.to_json(),
            context: self.listing.place(),
            object: object.to_stored(),
            secrets,
        };
        if is_unchanged && node.record.as_ref() == Some(&record) {
            return Ok(());
        }

        // A failed save stops the run, since whatever was begun after it could be lost too.
        self.state
            .save(record)
            .await
            .inspect_err(|_| self.reporter().control.stop())
    }
}

/// Pairs the spec's entries with their records. Returns the run's nodes, and the records of other
/// specs.
fn match_records(
    listing: &Listing,
    records: Vec<Record>,
    reporter: &Reporter,
) -> Result<(Vec<Node>, Vec<Record>)> {
    let node = |entry: Entry, is_listed, record| Node {
        shown: reporter.secrets.clean(&entry.address()),
        is_listed,
        secrets: Secrets::default(),
        entry,
        record,
    };
    let mut nodes: Vec<_> = listing
        .entries
        .iter()
        .map(|entry| node(entry.clone(), true, None))
        .collect();

    let mut other_records = Vec::new();
    for record in records {
        match listing.position(&record.id) {
            Some(index) => nodes[index].record = Some(record),
            None if record.spec == listing.name => {
                let entry = record.entry().map_err(|error| error.at(&record.id))?;
                nodes.push(node(entry, false, Some(record)));
            }
            None => other_records.push(record),
        }
    }
    Ok((nodes, other_records))
}

impl Node {
    /// Makes the secrets in its record known to the resource and to the run.
    fn recall_secrets(&self, reporter: &Reporter) -> Result<()> {
        let Some(record) = &self.record else {
            return Ok(());
        };
        for value in &record.secrets {
            self.secrets.add_marked(value.node())?;
            // The run's set may be full. Each resource still knows its own secrets.
            let _ = reporter.secrets.add_marked(value.node());
        }
        Ok(())
    }

    /// Marks the parts of `value` that the schema calls sensitive or that hold one of the node's
    /// secrets.
    pub fn known(&self, provider: &Provider, value: &Value) -> MarkedValue {
        let schema = provider.schemas().resources.get(&self.entry.r#type);
        let mut sensitive = schema
            .map(|schema| schema.block.sensitive_paths(value))
            .unwrap_or_default();
        sensitive.extend(value.paths_holding(&self.secrets));
        MarkedValue {
            value: value.clone(),
            sensitive,
        }
    }

    fn provider_key(&self) -> (Source, Value) {
        (
            self.entry.provider.clone(),
            self.entry.provider_config().clone(),
        )
    }
}

/// Fails if the spec's `context` differs from the one that the resource was applied with. In
/// another region its object would seem to be gone, or another would be deleted in its stead.
pub(super) fn require_same_place(session: &Session, node: &Node) -> Result<()> {
    let Some(Record { context: then, .. }) = &node.record else {
        return Ok(());
    };

    let now = session.listing.place();
    let mut names = then.keys().chain(now.keys());
    let Some(name) = names.find(|&name| then.get(name) != now.get(name)) else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "it would be deleted or given up under another `context.{name}` than it was applied with"
    ))
    .with_help("make this change under the earlier `context`, and then change that alone"))
}
