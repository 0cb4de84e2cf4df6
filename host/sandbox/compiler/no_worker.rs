//! Stands in for `worker.rs` where a program cannot be started again as the compiler.

const REASON: &str = "that needs Linux";

pub(super) fn probe() -> Result<(), &'static str> {
    Err(REASON)
}

pub(super) async fn compile(_: &[u8], _: u64) -> Result<Vec<u8>, String> {
    Err(REASON.to_owned())
}
