//! Terraform's values, as JSON text, and their types and HCL.

pub(crate) mod hcl_text;
pub(crate) mod json;
mod path;
mod value_type;

pub use json::Json;
pub(crate) use path::ValuePath;
pub(crate) use value_type::type_of;
