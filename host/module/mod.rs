//! What tfbox must know of the root module before it runs the CLI.

mod encryption;
mod files;
mod flavor;
pub(crate) mod json_syntax;
mod literals;
mod load;
mod lock_file;
mod model;
mod native_syntax;
mod provider_address;
pub(super) mod survey;
mod templates;

pub(crate) use files::{OVERRIDE_FILE, PROVIDERS_FILE, file_names, is_local};
pub use flavor::Flavor;
pub(crate) use literals::parse_literal;
pub(crate) use load::has_module;
pub(crate) use lock_file::{LOCK_FILE, LockFile, Locked, is_version};
pub(crate) use model::Module;
pub(crate) use provider_address::{Provider, Requirements};
pub(crate) use templates::EvaluatedFiles;
