//! All that wasmtime's store holds for one call of a step.

use std::sync::Arc;

use tokio::sync::Mutex;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::capability::http::Intake;
use super::limits::MemoryBudget;
use super::state::CallState;
use super::wit::types;

pub(super) struct StoreData {
    /// It is shared, since a step's requests are answered while the step goes on.
    pub call: Arc<Mutex<CallState>>,
    pub memory: MemoryBudget,
    pub wasi: WasiCtx,
    pub http: WasiHttpCtx,
    pub intake: Intake,
    pub table: ResourceTable,
}

impl types::Host for StoreData {}

impl WasiView for StoreData {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for StoreData {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            ctx: &mut self.http,
            table: &mut self.table,
            hooks: &mut self.intake,
        }
    }
}
