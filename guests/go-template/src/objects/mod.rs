//! The Go structs that Sprig's functions return.

mod constraint;
pub mod duration;
mod time;
mod version;

pub use constraint::satisfies;
pub use time::Time;
pub use version::Version;

#[derive(PartialEq)]
pub enum Object {
    Time(Time),
    /// What `semver` gives, which to Go is a pointer.
    VersionPointer(Version),
    /// What the methods of a version give.
    Version(Version),
    Certificate(Certificate),
}

/// A certificate and its private key, both in PEM.
#[derive(PartialEq)]
pub struct Certificate {
    pub cert: String,
    pub key: String,
}

impl Object {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Time(_) => "time.Time",
            Self::VersionPointer(_) => "*semver.Version",
            Self::Version(_) => "semver.Version",
            Self::Certificate(_) => "sprig.certificate",
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Self::VersionPointer(_))
    }

    /// The object as `%v` prints it.
    pub fn text(&self) -> String {
        match self {
            Self::Time(time) => time.format("2006-01-02 15:04:05.999999999 -0700 MST"),
            Self::VersionPointer(version) | Self::Version(version) => version.to_string(),
            Self::Certificate(Certificate { cert, key }) => format!("{{{cert} {key}}}"),
        }
    }
}
