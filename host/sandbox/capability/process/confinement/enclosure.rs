//! What the confined programs of one call share.

use std::io;
use std::sync::Arc;

use super::scratch_space::ScratchSpace;
use super::view::View;
use crate::sandbox::Scope;
use crate::sandbox::state::Caller;

/// Dropping it removes its directories.
pub(super) struct Enclosure {
    pub view: View,
    pub space: Arc<ScratchSpace>,
}

impl Enclosure {
    pub fn new(step: &Caller, scope: &Scope) -> io::Result<Self> {
        Ok(Self {
            view: View::new(step, scope)?,
            space: ScratchSpace::new(&scope.host)?.into(),
        })
    }
}
