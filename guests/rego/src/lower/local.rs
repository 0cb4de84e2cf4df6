//! A variable in scope, and whether it has a value.

/// A variable in scope: its name in the policy, and the name that is written for it.
#[derive(Clone)]
pub(super) struct Local<'a> {
    pub(super) name: &'a str,
    pub(super) written: String,
    pub binding: Binding,
}

/// Whether a variable has a value at this point of the query.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Unbound,
    /// The variable has been an index, which may have bound it.
    Indexed,
    Bound,
}
