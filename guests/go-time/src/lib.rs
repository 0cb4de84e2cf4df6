//! Times as Go writes and reads them, by a layout such as `2006-01-02 15:04`. Its tests are those of
//! `builtin:rego` and `builtin:template`.

mod calendar;
mod layout;
mod read;
mod write;
mod zone;

pub use calendar::add_date;
pub use layout::{MONTHS, WEEKDAYS};
pub use read::read;
pub use write::write;
pub use zone::Zone;
