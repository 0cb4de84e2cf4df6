//! Stands in for `gate/` where there is no seccomp.

use std::io;
use std::process::{Child, Command};

use super::{Reach, Refusal, UnixSockets};

pub(crate) fn probe() -> Result<(), String> {
    Err("that needs Linux".to_owned())
}

pub(crate) enum Gate {}

pub(crate) enum Entrance {}

impl Gate {
    pub fn start(_: Reach, _: impl Fn(Refusal) + Send + 'static) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn prepare(&self, _: &mut Command, _: UnixSockets) -> io::Result<Entrance> {
        match *self {}
    }
}

impl Entrance {
    pub fn open(self, _: &Child) -> io::Result<()> {
        match self {}
    }
}
