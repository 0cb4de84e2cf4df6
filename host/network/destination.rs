//! One entry of a list of where a program may connect, such as `*.amazonaws.com:443`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;

use globset::{Glob, GlobMatcher};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::http::is_public;

/// Where clouds serve a machine's credentials, besides the link-local ranges.
const METADATA: [IpAddr; 3] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Destination {
    pub text: String,
    host: Host,
    ports: RangeInclusive<u16>,
    /// Whether a tenant has chosen it, where the operator allows just any public address.
    needs_address: bool,
}

#[derive(Debug, Clone)]
enum Host {
    /// `*`: any public address.
    Public,
    Name(String),
    /// Anyone may own one of these names, so they lead only to public addresses.
    Wildcard(GlobMatcher),
    Range(IpNet),
}

impl Destination {
    pub fn parse(text: &str) -> Result<Self, String> {
        let shape = "needs a host and a port, as in \"example.com:443\", \"10.0.0.0/8:*\" or \"[fd00::1]:5432\"";
        if text.contains("://") {
            return Err(format!("is a URL, and {shape}"));
        }
        let (host, ports) = text.trim().rsplit_once(':').ok_or(shape)?;
        let ports = parse_ports(ports)
            .ok_or("must end in one port from 1 to 65535, a range such as 8000-8100, or `*`")?;

        let bracketed = host
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        let bare = bracketed.unwrap_or(host);
        let address = bare
            .parse::<IpAddr>()
            .map(|address| address.to_canonical().into());
        let name = bare.strip_suffix('.').unwrap_or(bare).to_ascii_lowercase();
        let host = match address.or_else(|_| bare.parse::<IpNet>()) {
            _ if bracketed.is_some() != bare.contains(':') => return Err(shape.to_owned()),
            Ok(range) if range.trunc() != range => {
                return Err(format!(
                    "is not the start of its range, which is {}",
                    range.trunc()
                ));
            }
            Ok(range) => Host::Range(range),
            Err(_) if name == "*" => Host::Public,
            // That would be a mistyped address, or a range with a wildcard.
            Err(_) if !name.contains(|it: char| it.is_ascii_alphabetic()) => {
                return Err(
                    "has no valid address; a range is written as \"10.0.0.0/8:443\"".into(),
                );
            }
            Err(_) if !is_name(&name.replace('*', "x")) || name.contains("**") => {
                return Err(shape.to_owned());
            }
            Err(_) if name.contains('*') => {
                Host::Wildcard(Glob::new(&name).map_err(|_| shape)?.compile_matcher())
            }
            Err(_) => Host::Name(name),
        };
        Ok(Self {
            text: text.trim().to_owned(),
            host,
            ports,
            needs_address: false,
        })
    }

    /// Every public address, on any port.
    pub fn public() -> Self {
        Self::parse("*:*").expect("the text is fixed")
    }

    pub fn is_public(&self) -> bool {
        matches!(self.host, Host::Public)
    }

    /// Whether it allows `address`, which is known by `names`.
    pub(super) fn admits(&self, address: SocketAddr, names: &[String]) -> bool {
        let ip = address.ip().to_canonical();
        let is_named = || names.iter().any(|name| self.names(name));
        self.ports.contains(&address.port())
            && match &self.host {
                Host::Public => is_public(ip),
                Host::Name(_) => is_named() && !may_be_metadata(ip),
                Host::Wildcard(_) => is_named() && is_public(ip),
                Host::Range(range) => range.contains(&ip),
            }
    }

    /// Whether it lists `name`, and `port` if that is known, whatever address the name has.
    pub(super) fn lists(&self, name: &str, port: Option<u16>) -> bool {
        !self.needs_address
            && self.names(name)
            && port.is_none_or(|port| self.ports.contains(&port))
    }

    /// Whether `name` is worth looking up. A query carries its name to that name's owner, so one
    /// address does not open all names, as a range must.
    pub(super) fn may_admit(&self, name: &str) -> bool {
        match &self.host {
            Host::Public => true,
            Host::Range(range) => range.prefix_len() < range.max_prefix_len(),
            Host::Name(_) | Host::Wildcard(_) => self.names(name),
        }
    }

    /// Whether it surely allows all that `other` does, but for the private addresses of an exact name.
    pub fn covers(&self, other: &Self) -> bool {
        let has_ports =
            self.ports.contains(other.ports.start()) && self.ports.contains(other.ports.end());
        has_ports
            && match (&self.host, &other.host) {
                (Host::Public, Host::Range(range)) => {
                    range.prefix_len() == range.max_prefix_len() && is_public(range.addr())
                }
                (Host::Public, _) => true,
                (Host::Range(ours), Host::Range(theirs)) => ours.contains(theirs),
                (_, Host::Name(name)) => self.names(name),
                (_, Host::Wildcard(glob)) => self.names(glob.glob().glob()),
                _ => false,
            }
    }

    /// This entry, with no more trust than the entries of `ceiling` that cover it. An exact name under a
    /// wildcard leads only to public addresses, and no name under `*` is left to the proxy.
    pub fn held_to(&self, ceiling: &[Self]) -> Self {
        let covering = || ceiling.iter().filter(|above| above.covers(self));
        let mut held = self.clone();
        held.needs_address = covering().all(Self::is_public);
        if let Host::Name(name) = &self.host
            && !covering().any(|above| matches!(above.host, Host::Name(_)))
        {
            let glob = Glob::new(name).expect("a name has no special character");
            held.host = Host::Wildcard(glob.compile_matcher());
        }
        held
    }

    fn names(&self, name: &str) -> bool {
        match &self.host {
            Host::Name(ours) => ours == name,
            Host::Wildcard(glob) => glob.is_match(name),
            Host::Public | Host::Range(_) => false,
        }
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.text
    }
}

/// Whether `text` is a host's name in lower case, with no dot at its end.
pub(super) fn is_name(text: &str) -> bool {
    let is_plain =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    let is_label = |label: &str| (1..64).contains(&label.len()) && label.bytes().all(is_plain);
    text.len() < 254 && text.split('.').all(is_label)
}

fn parse_ports(text: &str) -> Option<RangeInclusive<u16>> {
    if text == "*" {
        return Some(0..=u16::MAX);
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
        .filter(|ports| !ports.is_empty() && *ports.end() > 0)
}

/// Only an entry with its address allows one of these.
fn may_be_metadata(address: IpAddr) -> bool {
    METADATA.contains(&address)
        || match address {
            IpAddr::V4(address) => address.is_link_local(),
            // The second is NAT64, which can hold any address of IPv4.
            IpAddr::V6(v6) => {
                v6.is_unicast_link_local() || (v6.segments()[0] == 0x64 && !is_public(address))
            }
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(entry: &str, address: &str, name: &str) -> bool {
        let destination = Destination::parse(entry).unwrap();
        destination.admits(address.parse().unwrap(), &[name.to_owned()])
    }

    #[test]
    fn an_address_is_judged_with_its_names_and_its_port() {
        #[rustfmt::skip]
        let rows = [
            ("*:*", "1.1.1.1:53", "", true),
            ("*:*", "[2606:4700::1111]:443", "", true),
            ("*:443", "1.1.1.1:80", "", false),
            ("*:*", "127.0.0.1:80", "example.com", false),
            ("*:*", "0.0.0.0:80", "", false),
            ("*:*", "169.254.169.254:80", "", false),
            ("*:*", "[::ffff:169.254.169.254]:80", "", false),
            ("*:*", "[fd00:ec2::254]:80", "", false),
            ("*:*", "10.0.3.7:5432", "", false),
            ("*.amazonaws.com:443", "52.1.1.1:443", "sts.eu-west-1.amazonaws.com", true),
            ("*.AmazonAWS.com.:443", "52.1.1.1:443", "sts.amazonaws.com", true),
            ("*.amazonaws.com:443", "52.1.1.1:443", "", false),
            ("*.amazonaws.com:443", "52.1.1.1:443", "amazonaws.com", false),
            ("*.amazonaws.com:443", "52.1.1.1:443", "a.amazonaws.com.example.org", false),
            ("*.amazonaws.com:443", "10.0.0.1:443", "internal-a.elb.amazonaws.com", false),
            ("db.internal:5432", "10.0.3.7:5432", "db.internal", true),
            ("db.internal:5432", "10.0.3.7:5433", "db.internal", false),
            ("db.internal:80", "169.254.169.254:80", "db.internal", false),
            ("db.internal:80", "[64:ff9b::a9fe:a9fe]:80", "db.internal", false),
            ("db.internal:80", "100.100.100.200:80", "db.internal", false),
            ("169.254.169.254:80", "169.254.169.254:80", "", true),
            ("10.0.0.0/8:8000-8100", "[::ffff:10.9.9.9]:8100", "", true),
            ("10.0.0.0/8:8000-8100", "11.0.0.0:8100", "", false),
            ("[fd00::/8]:*", "[fd12::1]:1", "", true),
            ("[::1]:80", "127.0.0.1:80", "", false),
        ];
        for (entry, address, name, expected) in rows {
            assert_eq!(
                admits(entry, address, name),
                expected,
                "{entry} {address} {name}"
            );
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        let entries = [
            "",
            "example.com",
            "example.com:",
            "example.com:0",
            "example.com:0x50",
            "example.com:90-80",
            "example.com:65536",
            "https://example.com:443",
            "example.com/a:443",
            "::1:80",
            "[example.com]:80",
            "10.0.*.*:80",
            "10.0.3:80",
            "010.0.0.1:80",
            "10.0.3.7/8:80",
            "a..b:80",
            "**.example.com:80",
            "{a,b}.com:80",
            "bücher.de:443",
            ":80",
        ];
        for entry in entries {
            assert!(Destination::parse(entry).is_err(), "{entry}");
        }
    }

    #[test]
    fn a_ceiling_covers_only_what_is_narrower() {
        let parse = |text| Destination::parse(text).unwrap();
        for (above, below, expected) in [
            ("*:*", "*.example.com:443", true),
            ("*:*", "1.1.1.1:53", true),
            ("*:*", "127.0.0.1:53", false),
            ("*:*", "0.0.0.0/0:53", false),
            ("*:443", "example.com:*", false),
            ("*.example.com:443", "*.api.example.com:443", true),
            ("*.api.example.com:443", "*.example.com:443", false),
            ("*.example.com:443", "*:443", false),
            ("10.0.0.0/8:*", "10.1.0.0/16:80", true),
            ("10.1.0.0/16:*", "10.0.0.0/8:80", false),
        ] {
            assert_eq!(
                parse(above).covers(&parse(below)),
                expected,
                "{above} {below}"
            );
        }

        let reaches_loopback = |ceiling| {
            let held = parse("localhost:80").held_to(&[parse(ceiling)]);
            held.admits("127.0.0.1:80".parse().unwrap(), &["localhost".to_owned()])
        };
        assert!(reaches_loopback("localhost:*") && !reaches_loopback("*:*"));

        for wanted in ["vault.internal:80", "v*.internal:80"] {
            let is_left_to_proxy = |ceiling| {
                let held = parse(wanted).held_to(&[parse(ceiling)]);
                held.lists("vault.internal", None)
            };
            assert!(is_left_to_proxy("*.internal:*") && !is_left_to_proxy("*:*"));
        }
    }
}
