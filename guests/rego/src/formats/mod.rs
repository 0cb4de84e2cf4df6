//! The formats that data comes in, read and written as OPA's libraries do.

pub mod json;
pub mod yaml;
mod yaml_scalar;
