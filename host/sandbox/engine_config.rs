//! wasmtime's settings, which must be the same wherever a component is compiled or run.

use rustix::process::{Resource, getrlimit};

use wasmtime::Config;

pub(super) fn engine_config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    if getrlimit(Resource::As).current.is_some() {
        // The default reserves 4 GiB of address space for each memory.
        config
            .memory_reservation(256 << 20)
            .memory_guard_size(64 << 10);
        config.memory_reservation_for_growth(256 << 20);
    }
    config
}
