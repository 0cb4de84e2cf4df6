//! Turns bytes into components that are ready to be called.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::{HasSelf, InstancePre, Linker};

use super::cache::Cache;
use super::compiler::{self, CompileLimits, Compiler};
use super::component::Component;
use super::engine_config::engine_config;
use super::outline::{Outline, Unfit};
use super::store_data::StoreData;
use super::ticker::Ticker;
use super::{precompiled, wit};
use crate::control::Reporter;
use crate::os::{HostSettings, disk};
use crate::report::Result;
use crate::{Error, Event, StepKind};

pub(crate) const MAX_COMPONENT_BYTES: u64 = 64 << 20;

/// How many components stay loaded between runs.
const MAX_LOADED: usize = 64;

/// The bound on the programs of loaded interpreters, which are on the heap, unlike compiled code.
const MAX_LOADED_PROGRAM_BYTES: usize = 16 << 20;

pub(crate) struct Sandbox {
    pub host: HostSettings,
    pub(super) engine: Engine,
    pub(super) ticker: Ticker,
    linker: Linker<StoreData>,
    cache: Result<Cache, String>,
    compiler: Compiler,
    loaded: Mutex<HashMap<String, Component>>,
}

impl Sandbox {
    pub fn new(host: &HostSettings) -> Result<Self> {
        Self::build(host).map_err(|cause| Error::system("start the sandbox", format!("{cause:#}")))
    }

    fn build(host: &HostSettings) -> wasmtime::Result<Self> {
        let engine = Engine::new(&engine_config())?;
        let mut linker = Linker::new(&engine);
        // Language runtimes import all of WASI. Each call's context gives it nothing to reach.
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        wit::AnyStep::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        Ok(Self {
            ticker: Ticker::start(engine.clone())?,
            cache: Cache::open(host, &engine),
            host: host.clone(),
            compiler: Compiler::new(),
            loaded: Mutex::default(),
            linker,
            engine,
        })
    }

    /// Where compiled components are kept, or why they are not.
    pub fn cache_dir(&self) -> Result<&Path, &str> {
        self.cache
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
        if let Some(component) = loaded().get(&digest) {
            return Ok(component.clone());
        }

        let shared = loaded()
            .values()
            .find(|other| other.code_digest == code_digest)
            .map(|other| other.pre.component().clone());
        let compiled = match shared.or_else(|| self.cached(&code_digest)) {
            Some(cached) => cached,
            None => {
                let compiling = self.compile(step, code, &code_digest, untrusted, reporter);
                reporter
                    .control
                    .unless_stopped(compiling)
                    .await?
                    .map_err(unfit)?
            }
        };

        let pre = self
            .link(&compiled, &outline)
            .map_err(|cause| unfit(outline.unlinkable(&cause)))?;
        let component = Component {
            pre,
            outline: outline.into(),
            digest: digest.clone(),
            code_digest,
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

    fn cached(&self, digest: &str) -> Option<wasmtime::component::Component> {
        precompiled::get(&self.host, &self.engine, digest)
            .or_else(|| self.cache.as_ref().ok()?.get(digest))
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
    #[tracing::instrument(skip_all, fields(step = step, sha256 = digest))]
    async fn compile(
        &self,
        step: &str,
        bytes: &[u8],
        digest: &str,
        untrusted: Option<CompileLimits>,
        reporter: &Reporter,
    ) -> Result<wasmtime::component::Component, Unfit> {
        let turn = self.compiler.turn(untrusted).await;
        // Another run may have compiled it while this one waited.
        if let Some(cached) = self.cached(digest) {
            return Ok(cached);
        }

        reporter.emit(Event::StepCompiling {
            step: step.to_owned(),
            bytes: bytes.len() as u64,
        });
        let code = turn.compile(&self.host, bytes).await?;

        let engine = self.engine.clone();
        let cache = self.cache.clone();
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

    /// Resolves the imports, and checks that each kind of step is exported with the right type.
    fn link(
        &self,
        compiled: &wasmtime::component::Component,
        outline: &Outline,
    ) -> wasmtime::Result<InstancePre<StoreData>> {
        let pre = match &outline.program {
            Some(program) => program.serve(&self.linker)?.instantiate_pre(compiled)?,
            None => self.linker.instantiate_pre(compiled)?,
        };
        for kind in &outline.kinds {
            match kind {
                StepKind::Vars => wit::vars::GuestIndices::new(&pre).map(drop)?,
                StepKind::Backend => wit::backend::GuestIndices::new(&pre).map(drop)?,
                StepKind::Files => wit::files::GuestIndices::new(&pre).map(drop)?,
                StepKind::Review => wit::review::GuestIndices::new(&pre).map(drop)?,
                StepKind::Outputs => wit::outputs::GuestIndices::new(&pre).map(drop)?,
                StepKind::Notify => wit::notify::GuestIndices::new(&pre).map(drop)?,
            }
        }
        Ok(pre)
    }
}
