//! wasmtime's two compilers, and the settings that must be the same wherever a component is compiled or run.

use rustix::process::{Resource, getrlimit};
use wasmtime::{Config, Strategy};

/// Which compiler makes a component's native code.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Tier {
    /// Winch, which is many times quicker, and whose code is slower. Most calls of a built-in step
    /// take a millisecond, so optimising it costs more than it ever saves.
    Baseline,
    /// Cranelift. It has had far more scrutiny, so it gets all the code that tfbox does not ship.
    Optimised,
}

impl Tier {
    pub const ALL: [Self; 2] = [Self::Baseline, Self::Optimised];

    /// The tier of a built-in step with little to do. wasmtime supports Winch fully on x86-64 alone.
    pub const FOR_BUILTINS: Self = if cfg!(target_arch = "x86_64") {
        Self::Baseline
    } else {
        Self::Optimised
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Optimised => "optimised",
        }
    }

    pub fn config(self) -> Config {
        let mut config = Config::new();
        config.epoch_interruption(true);
        if self == Self::Baseline {
            // A built-in step reports its own faults, so nobody needs the places of its code.
            config.generate_address_map(false).native_unwind_info(false);
            // Winch's frames are larger, and input that is nested to a stated limit must still fit.
            config
                .strategy(Strategy::Winch)
                .max_wasm_stack(3 << 20)
                .async_stack_size(4 << 20);
        }
        if getrlimit(Resource::As).current.is_some() {
            // The default reserves 4 GiB of address space for each memory.
            config
                .memory_reservation(256 << 20)
                .memory_guard_size(64 << 10);
            config.memory_reservation_for_growth(256 << 20);
        }
        config
    }
}
