//! The CLI's program: which releases suit a stack, where one is, and how to install one.

mod find;
#[cfg(feature = "install")]
mod install;
mod installed;
mod platform;
mod release;
mod wanted;

pub(crate) use find::{Program, Version};
#[cfg(feature = "install")]
pub(crate) use install::Publisher;
pub(crate) use platform::platform;
pub(crate) use release::{Constraint, Release};
pub(crate) use wanted::VersionDemands;
