//! Time and randomness that can be played again. Recordings depend on every detail here.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

use crate::os::{disk, random_hex};
use crate::report::Result;

/// All that differs between two calls with the same input and the same answers.
#[derive(Debug, Clone)]
pub(crate) struct ReplaySeed {
    pub time: SystemTime,
    /// Any text. Random numbers and placeholders follow from it.
    pub seed: String,
}

impl ReplaySeed {
    pub(super) fn fresh() -> Result<Self> {
        Ok(Self {
            time: SystemTime::now(),
            seed: random_hex()?,
        })
    }

    pub(super) fn for_placeholders(&self) -> String {
        disk::hex(&self.stream("placeholders").block()[..16])
    }

    /// Replaces WASI's clocks and random numbers with ones that follow from this seed.
    pub(super) fn install(&self, wasi: &mut WasiCtxBuilder) {
        let start = self
            .time
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let hash_seed = self
            .stream("hashes")
            .block()
            .into_iter()
            .fold(0, |seed, byte| seed << 8 | u128::from(byte));

        wasi.wall_clock(SteppingClock {
            start,
            tick: Duration::from_micros(1),
            readings: 0.into(),
        })
        .monotonic_clock(SteppingClock {
            start: Duration::ZERO,
            tick: Duration::from_millis(1),
            readings: 0.into(),
        })
        .secure_random(self.stream("secure"))
        .insecure_random(self.stream("insecure"))
        .insecure_random_seed(hash_seed);
    }

    fn stream(&self, purpose: &str) -> RandomStream {
        RandomStream {
            key: Sha256::new_with_prefix(format!("{purpose}:{}:", self.seed)),
            blocks: 0,
        }
    }
}

/// Advances with each reading, so that a step that waits for it to pass some time does finish.
struct SteppingClock {
    start: Duration,
    tick: Duration,
    readings: AtomicU32,
}

impl HostWallClock for SteppingClock {
    fn resolution(&self) -> Duration {
        self.tick
    }

    fn now(&self) -> Duration {
        self.start + self.tick * self.readings.fetch_add(1, Ordering::Relaxed)
    }
}

impl HostMonotonicClock for SteppingClock {
    fn resolution(&self) -> u64 {
        self.tick.as_nanos() as u64
    }

    fn now(&self) -> u64 {
        HostWallClock::now(self).as_nanos() as u64
    }
}

/// Random bytes from the SHA-256 of a counter. It is written here because a library's generator may
/// change its output in any release.
struct RandomStream {
    key: Sha256,
    blocks: u64,
}

impl RandomStream {
    fn block(&mut self) -> [u8; 32] {
        self.blocks += 1;
        self.key
            .clone()
            .chain_update(self.blocks.to_be_bytes())
            .finalize()
            .into()
    }
}

impl rand_core::TryRng for RandomStream {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        rand_core::utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        rand_core::utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(32) {
            chunk.copy_from_slice(&self.block()[..chunk.len()]);
        }
        Ok(())
    }
}
