//! Runs a program on a plan.
//!
//! A step whose result depends on a hidden value does not end its query. The query goes on in
//! doubt, with hidden values for whatever the step would have bound. If a later step fails, the
//! hidden value did not matter. Otherwise the solution is doubtful, and so is all that is made from
//! it.
//!
//! Rules, queries and terms hold each other, so most files here are one mutually recursive `impl`
//! of the `Evaluator` in `state.rs`.

mod assemble;
mod complete;
mod document;
mod index;
mod partial;
mod pattern;
mod query;
mod state;
mod term;
mod walk;

pub use state::{Evaluator, Trace};
