//! Write tfbox steps in Rust: implement the trait of a kind, and export it.
//!
//! ```
//! use serde::Deserialize;
//! use tfbox_sdk::{Context, Inputs, Result, Values, Vars, json, values};
//!
//! #[derive(Deserialize)]
//! struct Config {
//!     prefix: String,
//! }
//!
//! struct Naming;
//!
//! impl Vars for Naming {
//!     type Config = Config;
//!
//!     fn run(config: Config, context: &Context, variables: &Inputs) -> Result<Values> {
//!         let region: String = variables.get("region")?;
//!         values(json!({ "name": format!("{}-{}-{region}", config.prefix, context.workspace) }))
//!     }
//! }
//!
//! tfbox_sdk::export!(Naming: Vars);
//!
//! // It is an ordinary function, so `cargo test` can call it.
//! let config = Config { prefix: "shop".into() };
//! let variables = Inputs::new().with("region", "eu");
//! let set = Naming::run(config, &Context::new("web", "dev"), &variables).unwrap();
//! assert_eq!(set["name"], "shop-dev-eu");
//! ```
//!
//! Outside WebAssembly, `testing::Host` stands in for files, programs, servers and secrets.

#![deny(missing_docs)]

mod aliases;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod bindings;
mod capabilities;
#[cfg(target_arch = "wasm32")]
mod exports;
pub mod http;
#[cfg(target_arch = "wasm32")]
mod imports;
mod inputs;
mod kinds;
mod notice;
pub mod plan;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(target_arch = "wasm32")]
mod wasi_http;

pub use aliases::{Result, Values};
pub use capabilities::{Failure, fs, log, process, secrets};
#[cfg(target_arch = "wasm32")]
use imports as host;
pub use inputs::{Input, Inputs};
pub use kinds::{
    Backend, BackendChoice, Context, CurrentBackend, Files, Finding, OutputChanges, Outputs,
    Review, Severity, Vars,
};
pub use notice::{Notice, Notify, Outcome, ReportedFinding};
pub use plan::Plan;
pub use secrets::Placeholder;
pub use serde_json::{Value, json};
#[cfg(not(target_arch = "wasm32"))]
use testing as host;

/// Returns the fields of a struct, a map or a [`json!`] object.
pub fn values(fields: impl serde::Serialize) -> Result<Values> {
    match serde_json::to_value(fields)? {
        Value::Object(fields) => Ok(fields.into_iter().collect()),
        _ => Err("`values` takes a struct, a map or an object".into()),
    }
}

/// Makes a type the component's step of each listed kind: `export!(MyStep: Vars, Outputs)`.
#[macro_export]
macro_rules! export {
    ($step:ident: $($kind:ident),+) => {
        $(
            #[cfg(target_arch = "wasm32")]
            $crate::export!(@ $kind $step);
            // Elsewhere nothing calls the step, and it would be reported as dead code.
            const _: () = { let _ = <$step as $crate::$kind>::run; };
        )+
    };
    (@ Vars $step:ident) => { $crate::bindings::vars::export_vars!($step); };
    (@ Backend $step:ident) => { $crate::bindings::backend::export_backend!($step); };
    (@ Files $step:ident) => { $crate::bindings::files::export_files!($step); };
    (@ Review $step:ident) => { $crate::bindings::review::export_review!($step); };
    (@ Outputs $step:ident) => { $crate::bindings::outputs::export_outputs!($step); };
    (@ Notify $step:ident) => { $crate::bindings::notify::export_notify!($step); };
}
