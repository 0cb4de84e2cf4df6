//! Bounds the network of a confined program, and of all that it starts.
//!
//! Landlock's rules match only ports, and a pod has no namespaces to give. So seccomp hands the
//! program's calls to a [`Gate`], which makes each socket, judges each address, and connects.
//!
//! The program can race any call that the gate lets the kernel perform. It is safe because it never
//! holds a socket that could reach anything without the gate:
//!
//! | It asks for | It gets |
//! |---|---|
//! | TCP, or a Unix stream | The real thing. It cannot `connect` or `listen` by itself, nor use TCP Fast Open. |
//! | UDP | One end of a pair. The gate holds the other, and answers for DNS there. |
//! | Routing tables, by netlink | The real thing, which reaches only the kernel. |
//! | Anything else | An error. |

mod destination;
#[cfg_attr(not(linux), path = "no_gate.rs")]
mod gate;
mod proxy;
mod reach;

pub(crate) use destination::Destination;
#[cfg(linux)]
pub(crate) use gate::syscalls::on_sockets;
pub(crate) use gate::{Gate, probe};
pub(crate) use proxy::Proxies;
pub(crate) use reach::{Reach, Refusal, UnixSockets};
