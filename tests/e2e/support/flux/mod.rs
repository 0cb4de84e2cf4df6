//! Plays tofu-controller: a real API server, a pod, and the controller's calls.

mod cluster;
mod farm;
mod message;
mod pod;
mod round;

pub use farm::Farm;
pub use message::Message;
pub use pod::{Answer, Outcome, Pending, Plain, Pod};
pub use round::{NAME, REVISION, Round, Source, UID, Version};

fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> =
        std::sync::LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(work)
}
