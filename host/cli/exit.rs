//! The exit codes.

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    ChangesFound = 2,
    Denied = 3,
    OutputsFailed = 4,
}
