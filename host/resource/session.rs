//! All that one run over a spec's resources shares.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use tokio::sync::OnceCell;

use super::entry::Entry;
use super::record::{self, Record};
use super::references::{self, Declared, Known, Reference};
use super::spec::Listing;
use super::state::State;
use crate::control::{Reporter, graph};
use crate::os::disk;
use crate::os::lock::Lock;
use crate::provider::path::Problem;
use crate::provider::{Launch, Object, Path, Pool, Provider, Source, Value};
use crate::report::Result;
use crate::secret::Secrets;
use crate::{Error, Json, Runtime, Stack};

/// Each is a process.
const MAX_PROVIDERS: usize = 100;

/// Of all that references copy in one run, since a chain of them can double a value with each link.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// The fields are dropped in their order, so the runtime is idle only once all else is gone.
pub(super) struct Session {
    pub listing: Arc<Listing>,
    /// The listed resources, and then those that the spec has dropped.
    pub nodes: Vec<Node>,
    pub of_other_specs: Vec<Record>,
    pub at_once: NonZeroUsize,
    providers: BTreeMap<(Source, Value), OnceCell<Result<Provider>>>,
    declared: Declared,
    copied_bytes: AtomicUsize,
    pub state: State,
    _lock: Lock,
    pool: Arc<Pool>,
    pub launch: Launch,
}

pub(super) struct Node {
    pub entry: Entry,
    pub is_listed: bool,
    pub record: Option<Record>,
    /// Its address, cleaned for events.
    pub shown: String,
    /// Those that it has been given. The run's own set is slow to search while it grows.
    pub secrets: Secrets,
}

impl Session {
    pub async fn open(
        runtime: &Runtime,
        stack: &Stack,
        listing: Arc<Listing>,
        reporter: &Reporter,
    ) -> Result<Self> {
        if let Some(policy) = stack.trust.module_policy() {
            for entry in &listing.entries {
                policy
                    .check_provider(&entry.provider.address)
                    .map_err(|error| entry.blame(error))?;
            }
        }
        let (lock, owned) = (stack.lock()?, stack.clone());
        let (state, records) = disk::off_executor(move || State::open(&owned)).await??;
        let (launch, declared) = runtime
            .launch(stack, &listing.environment, reporter)
            .await?;

        if let Some(doubt) = state.intents.doubt(|_| false) {
            reporter.warn(doubt.to_string(), doubt.help().map(str::to_owned));
        }

        let mut listed: Vec<_> = listing
            .entries
            .iter()
            .map(|it| (it.clone(), None))
            .collect();
        let (mut dropped, mut of_other_specs) = (Vec::new(), Vec::new());
        for record in records {
            match listing.position(&record.id) {
                Some(index) => listed[index].1 = Some(record),
                None if record.spec == listing.name => {
                    dropped.push((
                        record.entry().map_err(|it| it.at(&record.id))?,
                        Some(record),
                    ));
                }
                None => of_other_specs.push(record),
            }
        }
        let node = |(index, (entry, record)): (usize, (Entry, _))| Node {
            shown: reporter.secrets.clean(&entry.address()),
            is_listed: index < listing.entries.len(),
            secrets: Secrets::default(),
            entry,
            record,
        };
        let nodes: Vec<_> = listed
            .into_iter()
            .chain(dropped)
            .enumerate()
            .map(node)
            .collect();
        for node in &nodes {
            for value in node.record.iter().flat_map(|it| &it.secrets) {
                node.secrets.add_marked(value.node())?;
                // However many there are, each resource knows its own.
                let _ = reporter.secrets.add_marked(value.node());
            }
        }
        let providers: BTreeMap<_, _> = nodes
            .iter()
            .map(|it| (it.provider_key(), OnceCell::new()))
            .collect();
        if providers.len() > MAX_PROVIDERS {
            return Err(Error::invalid(
                "the resources have more than 100 providers and configurations of them",
            ));
        }
        let (at_once, pool) = (
            const { NonZeroUsize::new(10).unwrap() },
            runtime.pool.clone(),
        );
        Ok(Self {
            listing,
            nodes,
            of_other_specs,
            at_once,
            providers,
            declared,
            copied_bytes: 0.into(),
            state,
            _lock: lock,
            pool,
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

    /// The same, as it was when each was saved. Saves of different ages may contradict each other.
    pub fn stored_needs(&self) -> Vec<Vec<usize>> {
        let index: HashMap<_, _> = self
            .nodes
            .iter()
            .enumerate()
            .map(|(index, it)| (&it.entry.id, index))
            .collect();
        let of = |node: &Node| {
            node.record
                .iter()
                .flat_map(|it| &it.needs)
                .filter_map(|it| index.get(it).copied())
                .collect()
        };
        let mut needs: Vec<Vec<_>> = self.nodes.iter().map(of).collect();
        while let Some([first, second, ..]) = graph::cycle(&needs).as_deref() {
            needs[*first].retain(|it| it != second);
        }
        needs
    }

    /// The one that all resources with the same configuration share.
    pub async fn provider(&self, node: &Node) -> Result<Provider> {
        let shared = self.providers[&node.provider_key()].get_or_init(|| self.own_provider(node));
        shared.await.clone().map(|it| it.knowing(&node.secrets))
    }

    /// One that can be stopped with no harm to other resources.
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
            .map(|it| it.knowing(&node.secrets))
            .map_err(|error| {
                error.at(&format!(
                    "the provider {}",
                    node.entry.provider.address.short()
                ))
            })
    }

    /// A started one with the configuration of `entry`, which need not be among the nodes.
    pub fn started_provider(&self, entry: &Entry) -> Option<&Provider> {
        let key = (entry.provider.clone(), entry.provider_config().clone());
        self.providers.get(&key)?.get()?.as_ref().ok()
    }

    /// Its attributes, with their references filled in from `known`.
    pub fn config(&self, node: &Node, known: &[OnceLock<Known>]) -> Result<Value> {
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
                    let (target, id) = (
                        known[index]
                            .get()
                            .expect("it comes after all that it needs"),
                        &self.nodes[index].entry.id,
                    );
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

    /// What a resource's schema says of a part that is not known yet.
    fn can_have(&self, index: usize, path: &Path) -> bool {
        let node = &self.nodes[index];
        let provider = self.started_provider(&node.entry);
        let schema = provider.and_then(|it| it.schemas().resources.get(&node.entry.r#type));
        schema.is_none_or(|it| it.block.r#type().can_have(path))
    }

    /// Makes the secrets that it names its own, also where it is only read or imported.
    pub fn note_secrets(&self, node: &Node) -> Result<()> {
        Ok(references::each(
            &node.entry.attributes,
            &mut |reference| match reference {
                Reference::Secret(name) => self.declared.get(name, &node.secrets).map(drop),
                Reference::Attribute(_) => Ok(()),
            },
        )?)
    }

    /// The apply fills in every reference again.
    pub fn forget_copies(&self) {
        self.copied_bytes.store(0, Ordering::Relaxed);
    }

    /// Saves what exists now. If the record `is_unchanged` on disk and says just that, it stays.
    pub async fn save(&self, index: usize, object: &Object, is_unchanged: bool) -> Result<()> {
        let node = &self.nodes[index];
        let needs = match (self.listing.needs.get(index), &node.record) {
            (Some(needs), _) => needs
                .iter()
                .map(|&it| self.nodes[it].entry.id.clone())
                .collect(),
            (None, record) => record.iter().flat_map(|it| it.needs.clone()).collect(),
        };
        let (value, entry) = (object.attributes(), &node.entry);
        let mut secrets: Vec<Json> = value
            .paths_holding(&node.secrets)
            .iter()
            .filter_map(|it| value.at(it))
            .map(Value::to_json)
            .collect();
        secrets.sort_by(|one, other| one.as_str().cmp(other.as_str()));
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
        // Whatever was begun after this could be lost too.
        self.state
            .save(record)
            .await
            .inspect_err(|_| self.reporter().control.stop())
    }
}

impl Node {
    /// `value`, with what its schema calls sensitive and what holds one of its secrets.
    pub fn known(&self, provider: &Provider, value: &Value) -> Known {
        let schema = provider.schemas().resources.get(&self.entry.r#type);
        let mut sensitive = schema
            .map(|it| it.block.sensitive_paths(value))
            .unwrap_or_default();
        sensitive.extend(value.paths_holding(&self.secrets));
        Known {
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

/// In another region its object would seem to be gone, or another would be deleted in its stead.
pub(super) fn require_same_place(session: &Session, node: &Node) -> Result<()> {
    let Some(Record { context: then, .. }) = &node.record else {
        return Ok(());
    };
    let now = session.listing.place();
    let mut names = then.keys().chain(now.keys());
    let Some(name) = names.find(|&it| then.get(it) != now.get(it)) else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "it would be deleted or given up under another `context.{name}` than it was applied with"
    ))
    .with_help("make this change under the earlier `context`, and then change that alone"))
}
