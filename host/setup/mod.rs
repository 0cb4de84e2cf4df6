//! Checks a machine, and installs a CLI on it.

mod doctor;
#[cfg(feature = "install")]
mod install;

pub use doctor::{Check, CheckStatus};
#[cfg(feature = "install")]
pub use install::{InstallOptions, Installed};
