//! One of wasmtime's engines, with all that belongs to it alone.

use std::sync::OnceLock;

use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};

use super::cache::Cache;
use super::outline::Outline;
use super::store_data::StoreData;
use super::tier::Tier;
use super::wit;
use crate::StepKind;
use crate::os::HostSettings;

pub(super) struct Machine {
    pub tier: Tier,
    pub engine: Engine,
    pub cache: Result<Cache, String>,
    /// Most runs use one machine or none, so this is made at its first use.
    linker: OnceLock<Result<Linker<StoreData>, String>>,
}

impl Machine {
    pub fn new(host: &HostSettings, tier: Tier) -> wasmtime::Result<Self> {
        let engine = Engine::new(&tier.config())?;
        Ok(Self {
            tier,
            cache: Cache::open(host, &engine),
            linker: OnceLock::new(),
            engine,
        })
    }

    /// Resolves the imports, and checks that each kind of step is exported with the right type.
    pub fn link(
        &self,
        compiled: &Component,
        outline: &Outline,
    ) -> wasmtime::Result<InstancePre<StoreData>> {
        let linker = self
            .linker
            .get_or_init(|| linker(&self.engine).map_err(|cause| format!("{cause:#}")));
        let linker = linker
            .as_ref()
            .map_err(|cause| wasmtime::format_err!("{cause}"))?;
        let pre = match &outline.program {
            Some(program) => program.serve(linker)?.instantiate_pre(compiled)?,
            None => linker.instantiate_pre(compiled)?,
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

fn linker(engine: &Engine) -> wasmtime::Result<Linker<StoreData>> {
    let mut linker = Linker::new(engine);
    // Language runtimes import all of WASI. Each call's context gives it nothing to reach.
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    wit::AnyStep::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}
