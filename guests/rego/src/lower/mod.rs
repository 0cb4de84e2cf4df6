//! Turns what regorus has parsed into the small tree, and resolves every name. It refuses what
//! would be wrong whether or not a plan reaches it.
//!
//! Expressions and statements hold each other, so `call.rs`, `expression.rs` and `statement.rs` are
//! one mutually recursive `impl` of the `Scope` in `scope.rs`.

mod annotation;
mod call;
mod expression;
mod rule;
mod scope;
mod statement;

pub use rule::compile;
