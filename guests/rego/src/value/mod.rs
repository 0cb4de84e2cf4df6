//! Rego's values, with one more kind for what the step is not shown.

mod access;
mod compare;
mod decimal;
mod float;
mod model;
mod number;
mod print;
mod types;

pub use float::Float;
pub use model::{Hidden, Object, Value};
pub use number::Number;
pub use types::{Type, Types};
