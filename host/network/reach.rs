//! What a gate lets through, and what it says of the rest.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Destination, Proxies};

/// Where a program and all that it starts may connect.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub allowed: Vec<Destination>,
    /// What the program itself may reach besides, and nothing that it starts.
    pub for_itself: Vec<Destination>,
    pub proxies: Proxies,
    /// How many processes there may be in its session. The gate sees each start, so it counts them.
    pub max_processes: usize,
}

/// The directories, or the sockets, below which a program may connect to a Unix socket. All are resolved.
#[derive(Default)]
pub(crate) struct UnixSockets {
    pub allowed: Vec<PathBuf>,
    /// Those for the program itself, and nothing that it starts.
    pub for_itself: Vec<PathBuf>,
}

/// Something that a gate has not let a program do.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Refusal {
    /// A connection, a datagram or a lookup. `entry` is the [`Destination`] that would allow it, and
    /// `name` what the program knows a private address by.
    Network {
        entry: String,
        name: Option<String>,
    },
    UnixSocket(String),
    /// A process beyond [`Reach::max_processes`].
    Process,
}

impl Reach {
    pub(super) fn entries(&self, is_itself: bool) -> impl Iterator<Item = &Destination> {
        let own = self.for_itself.iter().filter(move |_| is_itself);
        self.allowed.iter().chain(own)
    }
}
