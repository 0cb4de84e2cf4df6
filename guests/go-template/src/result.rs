//! The engine's result, whose error is a message.

pub type Result<T, E = String> = std::result::Result<T, E>;

pub const OVERFLOW: &str = "the number does not fit in 64 bits";
