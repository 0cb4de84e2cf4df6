//! Times as Go writes and reads them, by a layout such as `2006-01-02 15:04`.

mod layout;
mod read;
mod write;

pub use read::read;
pub use write::write;
