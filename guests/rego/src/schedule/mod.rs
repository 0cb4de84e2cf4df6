//! Turns statements into steps, as OPA's compiler does: a statement waits until the variables that
//! it needs are bound, and each reference with an unbound key becomes a loop before it.
//!
//! Most files here are one mutually recursive `impl` of the `Scheduler` in `state.rs`.

mod filters;
mod negation;
mod state;
mod statement;
mod term;

pub use statement::schedule;
