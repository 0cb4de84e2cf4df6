//! A `sockaddr` in a program's memory.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::io::Errno;

use crate::os::interception::Memory;

pub(super) enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    /// `AF_UNSPEC`, with which a program undoes a connection.
    Unspecified,
    /// An abstract name, or another family.
    Other,
}

impl Address {
    pub fn read(memory: &Memory, pointer: u64, length: u64) -> io::Result<Self> {
        let mut buffer = [0; size_of::<libc::sockaddr_storage>()];
        let bytes = buffer
            .get_mut(..length as u32 as usize)
            .ok_or(Errno::INVAL)?;
        memory.read(pointer, bytes)?;
        Self::decode(bytes).ok_or(Errno::INVAL.into())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        Some(match u16::from_ne_bytes(*family).into() {
            libc::AF_INET => Self::Internet((*rest.get(2..)?.first_chunk::<4>()?, port()?).into()),
            libc::AF_INET6 => {
                let (address, scope) = rest.get(6..)?.split_first_chunk::<16>()?;
                let scope = scope.first_chunk().copied().map_or(0, u32::from_ne_bytes);
                Self::Internet(SocketAddrV6::new((*address).into(), port()?, 0, scope).into())
            }
            libc::AF_UNIX => match rest.split(|&byte| byte == 0).next()? {
                [] => Self::Other,
                path => Self::Path(OsStr::from_bytes(path).into()),
            },
            libc::AF_UNSPEC => Self::Unspecified,
            _ => Self::Other,
        })
    }
}

/// Writes `address` as the kernel would: as much as the length at `length_at` has room for, and then
/// its whole length there.
pub(super) fn write(
    memory: &Memory,
    address: SocketAddr,
    pointer: u64,
    length_at: u64,
) -> io::Result<()> {
    let bytes = encode(address);
    let mut room = [0; 4];
    memory.read(length_at, &mut room)?;
    memory.write(
        pointer,
        &bytes[..bytes.len().min(u32::from_ne_bytes(room) as usize)],
    )?;
    memory.write(length_at, &(bytes.len() as u32).to_ne_bytes())
}

fn encode(address: SocketAddr) -> Vec<u8> {
    let start = |family: libc::c_int| {
        [(family as u16).to_ne_bytes(), address.port().to_be_bytes()].concat()
    };
    match address {
        SocketAddr::V4(v4) => [&start(libc::AF_INET)[..], &v4.ip().octets(), &[0; 8]].concat(),
        SocketAddr::V6(v6) => [
            &start(libc::AF_INET6)[..],
            &[0; 4],
            &v6.ip().octets(),
            &v6.scope_id().to_ne_bytes(),
        ]
        .concat(),
    }
}

/// The address of IPv4 that one of IPv6 stands for, or else the same.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip @ IpAddr::V4(_) => (ip, address.port()).into(),
        IpAddr::V6(_) => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_it_was_written_and_never_from_too_few_bytes() {
        for (text, needed) in [("10.0.3.7:5432", 8), ("[fe80::1%3]:53", 24)] {
            let address = text.parse().unwrap();
            let bytes = encode(address);
            assert!(
                matches!(Address::decode(&bytes), Some(Address::Internet(read)) if read == address)
            );
            assert!((0..needed).all(|length| Address::decode(&bytes[..length]).is_none()));
        }
    }
}
