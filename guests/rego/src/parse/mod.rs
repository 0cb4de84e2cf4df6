//! Finds the policy files, and has regorus parse them.

mod files;
mod policy;
pub mod syntax;
mod template_strings;

pub use files::load;
pub use policy::Policy;
pub use template_strings::FUNCTION as TEMPLATE_STRING;
