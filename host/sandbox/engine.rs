//! Turns bytes into components that are ready to be called.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};
use wasmtime::component::InstancePre;

use super::compiler::{self, CompileLimits, Compiler};
use super::component::Component;
use super::machine::Machine;
use super::outline::{Outline, Unfit};
use super::precompiled;
use super::step::Step;
use super::store_data::StoreData;
use super::ticker::Ticker;
use super::tier::Tier;
use crate::control::Reporter;
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::{Error, Event, builtin};

pub(crate) const MAX_COMPONENT_BYTES: u64 = 64 << 20;

/// How many components stay loaded between runs.
const MAX_LOADED: usize = 64;

/// The bound on the programs of loaded interpreters, which are on the heap, unlike compiled code.
const MAX_LOADED_PROGRAM_BYTES: usize = 16 << 20;

/// From this size of its input on, a built-in step is worth optimising. It is some 500 changes of a plan.
const LARGE_INPUT_BYTES: usize = 256 << 10;

pub(crate) struct Sandbox {
    pub host: HostSettings,
    pub(super) ticker: Ticker,
    baseline: Machine,
    optimised: Machine,
    compiler: Compiler,
    loaded: Mutex<HashMap<String, Component>>,
}

impl Sandbox {
    pub fn new(host: &HostSettings) -> Result<Self> {
        Self::build(host).map_err(|cause| Error::system("start the sandbox", format!("{cause:#}")))
    }

    fn build(host: &HostSettings) -> wasmtime::Result<Self> {
        let baseline = Machine::new(host, Tier::FOR_BUILTINS)?;
        let optimised = Machine::new(host, Tier::Optimised)?;
        Ok(Self {
            ticker: Ticker::start([baseline.engine.clone(), optimised.engine.clone()])?,
            host: host.clone(),
            compiler: Compiler::new(),
            loaded: Mutex::default(),
            baseline,
            optimised,
        })
    }

    /// Where compiled components are kept, or why they are not.
    pub fn cache_dir(&self) -> Result<&Path, &str> {
        self.optimised
            .cache
            .as_ref()
            .map(|cache| &*cache.dir)
            .map_err(String::as_str)
    }

    /// `step` is only for messages. `untrusted` has the policy's limits, for a tenant's component.
    pub async fn load(
        &self,
        step: &str,
        bytes: &[u8],
        untrusted: Option<CompileLimits>,
        reporter: &Reporter,
    ) -> Result<Component> {
        self.load_for(false, step, bytes, untrusted, reporter).await
    }

    /// The code for a call of `step` on an input of this size.
    pub(super) async fn code_for(
        &self,
        step: &Step,
        input_bytes: usize,
        reporter: &Reporter,
    ) -> Result<InstancePre<StoreData>> {
        match step.component.unoptimised {
            Some(bytes) if input_bytes >= LARGE_INPUT_BYTES => {
                let loading = self.load_for(true, &step.name, bytes, None, reporter);
                Ok(loading.await?.pre)
            }
            _ => Ok(step.component.pre.clone()),
        }
    }

    /// Optimised code is taken wherever it is at hand, and made unless the step is built in and does not
    /// need it.
    async fn load_for(
        &self,
        needs_speed: bool,
        step: &str,
        bytes: &[u8],
        untrusted: Option<CompileLimits>,
        reporter: &Reporter,
    ) -> Result<Component> {
        let unfit = |Unfit { problem, help }| {
            Error::step(step, format!("cannot be loaded: {problem:.4096}")).with_help(help)
        };
        // This comes before the caches, so that a refusal never depends on what others have compiled.
        if untrusted.is_some() {
            compiler::check_can_limit(&self.host).map_err(unfit)?;
        }

        let outline = Outline::read(bytes).map_err(unfit)?;
        // Only `code` is compiled, so its digest names all that the caches hold under it.
        let end = outline.program.as_ref().map_or(bytes.len(), |it| it.offset);
        let (code, data) = bytes.split_at(end);
        let hasher = Sha256::new_with_prefix(code);
        let code_digest = disk::hex(&hasher.clone().finalize());
        let digest = disk::hex(&hasher.chain_update(data).finalize());

        let loaded = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(component) = loaded().get(&digest)
            && !(needs_speed && component.unoptimised.is_some())
        {
            return Ok(component.clone());
        }

        let shared = loaded()
            .values()
            .find(|other| other.code_digest == code_digest && other.unoptimised.is_none())
            .map(|other| other.pre.component().clone());
        let optimised = shared.or_else(|| self.cached(&self.optimised, &code_digest));
        let may_be_slow =
            optimised.is_none() && !needs_speed && self.baseline.tier == Tier::Baseline;
        let unoptimised = builtin::matching(bytes).filter(|_| may_be_slow);
        let (machine, cached) = match unoptimised {
            Some(_) => (&self.baseline, self.cached(&self.baseline, &code_digest)),
            None => (&self.optimised, optimised),
        };
        let compiled = match cached {
            Some(cached) => cached,
            None => {
                let compiling =
                    self.compile(machine, step, code, &code_digest, untrusted, reporter);
                reporter
                    .control
                    .unless_stopped(compiling)
                    .await?
                    .map_err(unfit)?
            }
        };

        let pre = machine
            .link(&compiled, &outline)
            .map_err(|cause| unfit(outline.unlinkable(&cause)))?;
        let component = Component {
            pre,
            outline: outline.into(),
            digest: digest.clone(),
            code_digest,
            unoptimised,
        };

        let mut loaded = loaded();
        let programs = loaded.values().filter_map(|it| it.outline.program.as_ref());
        let program_bytes: usize = programs.map(|it| it.bytes.len()).sum();
        if loaded.len() >= MAX_LOADED || program_bytes >= MAX_LOADED_PROGRAM_BYTES {
            loaded.clear();
        }
        loaded.insert(digest, component.clone());
        Ok(component)
    }

    fn cached(&self, machine: &Machine, digest: &str) -> Option<wasmtime::component::Component> {
        let is_optimised = machine.tier == Tier::Optimised;
        let precompiled =
            is_optimised.then(|| precompiled::get(&self.host, &machine.engine, digest));
        precompiled
            .flatten()
            .or_else(|| machine.cache.as_ref().ok()?.get(digest))
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
    #[tracing::instrument(skip_all, fields(step = step, sha256 = digest))]
    async fn compile(
        &self,
        machine: &Machine,
        step: &str,
        bytes: &[u8],
        digest: &str,
        untrusted: Option<CompileLimits>,
        reporter: &Reporter,
    ) -> Result<wasmtime::component::Component, Unfit> {
        let turn = self.compiler.turn(untrusted).await;
        // Another run may have compiled it while this one waited.
        if let Some(cached) = self.cached(machine, digest) {
            return Ok(cached);
        }

        reporter.emit(Event::StepCompiling {
            step: step.to_owned(),
            bytes: bytes.len() as u64,
        });
        let code = turn.compile(&self.host, bytes, machine.tier).await?;

        let engine = machine.engine.clone();
        let cache = machine.cache.clone();
        let digest = digest.to_owned();
        let keep = move || {
            // A full or read-only cache costs only the next run's time, and this one's memory.
            let kept = cache.ok().and_then(|cache| {
                cache
                    .put(&digest, &code)
                    .ok()
                    .and_then(|()| cache.get(&digest))
            });
            match kept {
                Some(component) => Ok(component),
                // SAFETY: this is wasmtime's own output, from an engine that is set up as ours is.
                None => unsafe { wasmtime::component::Component::deserialize(&engine, &code) },
            }
        };
        let loaded = disk::off_executor(keep)
            .await
            .map_err(|error| error.to_string())?;
        loaded.map_err(|cause| format!("{cause:#}").into())
    }
}
