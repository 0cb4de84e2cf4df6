//! Write tfbox steps in Rust: implement the trait of a kind, and export it.
//!
//! ```
//! use tfbox_sdk::{Context, Result, Values, Variable, Vars};
//!
//! struct Naming;
//!
//! impl Vars for Naming {
//!     type Config = Values;
//!
//!     fn run(_: Values, context: &Context, _: &[Variable]) -> Result<Values> {
//!         let name = format!("{}-{}", context.stack, context.workspace);
//!         Ok(Values::from([("name".into(), name.into())]))
//!     }
//! }
//!
//! tfbox_sdk::export!(Naming: Vars);
//! ```

#![deny(missing_docs)]

#[doc(hidden)]
pub mod bindings;
mod capabilities;
mod kinds;
pub mod plan;

pub use capabilities::{Failure, fs, log, process, secrets};
pub use kinds::{
    Backend, BackendChoice, Context, CurrentBackend, Files, Finding, Output, OutputChanges,
    Outputs, Review, Severity, Variable, Vars,
};
pub use plan::Plan;
pub use serde_json::{Value, json};

/// Values by name. Numbers keep every digit.
pub type Values = std::collections::BTreeMap<String, Value>;

/// Any error fails the step, and its text is shown to the user.
pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Makes a type the component's step of each listed kind: `export!(MyStep: Vars, Outputs)`.
#[macro_export]
macro_rules! export {
    ($step:ident: $($kind:ident),+) => {
        $(
            #[cfg(target_arch = "wasm32")]
            $crate::export!(@ $kind $step);
        )+
    };
    (@ Vars $step:ident) => { $crate::bindings::vars::export_vars!($step); };
    (@ Backend $step:ident) => { $crate::bindings::backend::export_backend!($step); };
    (@ Files $step:ident) => { $crate::bindings::files::export_files!($step); };
    (@ Review $step:ident) => { $crate::bindings::review::export_review!($step); };
    (@ Outputs $step:ident) => { $crate::bindings::outputs::export_outputs!($step); };
}
