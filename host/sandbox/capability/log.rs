//! The `log` capability. It needs no grant and has no answer, so it is neither audited nor recorded.

use crate::LogLevel;
use crate::sandbox::store_data::StoreData;
use crate::sandbox::wit::log;

impl log::Host for StoreData {
    async fn write(&mut self, level: log::Level, message: String) -> wasmtime::Result<()> {
        let state = &mut *self.call.lock().await;
        let level = match level {
            log::Level::Debug => LogLevel::Debug,
            log::Level::Info => LogLevel::Info,
            log::Level::Warn => LogLevel::Warn,
        };
        state.log.record(Some(level), message.as_bytes());
        Ok(())
    }
}
