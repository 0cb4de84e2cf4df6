//! A time zone as it is at one instant.

#[derive(Clone, Default, PartialEq)]
pub struct Zone {
    /// In seconds east of UTC.
    pub offset: i32,
    /// An abbreviation such as `CET`, or empty if only the offset is known.
    pub name: String,
}

impl Zone {
    pub fn utc() -> Self {
        Self {
            offset: 0,
            name: "UTC".to_owned(),
        }
    }
}
