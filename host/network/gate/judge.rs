//! Holds addresses and names against a [`Reach`], and remembers which names have led to which addresses.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::address::canonical;
use crate::http::is_public;
use crate::network::proxy::Proxy;
use crate::network::{Reach, Refusal};

/// How many different refusals are reported. A scan of ports would otherwise flood the log.
const MAX_REPORTED: usize = 100;

/// Past either, old answers are forgotten. A program that needs one looks its name up again.
const MAX_ADDRESSES: usize = 50_000;
const MAX_NAMES_OF_ADDRESS: usize = 64;

/// The start of a range that is set aside for benchmarks. Its addresses stand in for names that only
/// the proxy can look up.
const STAND_INS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const MAX_STAND_INS: usize = 1 << 16;

pub(super) struct Judge {
    pub reach: Reach,
    /// What `/etc/hosts` says, which programs read by themselves.
    hosts: HashMap<IpAddr, Vec<String>>,
    /// What the name servers have said, with the latest name last.
    answered: RefCell<HashMap<IpAddr, Vec<String>>>,
    stand_ins: RefCell<Vec<String>>,
    reported: RefCell<HashSet<Refusal>>,
    report: Box<dyn Fn(Refusal)>,
}

/// How to reach a destination that is allowed.
pub(super) enum Route {
    Direct,
    /// Through the proxy, by each of these authorities until it takes one.
    Proxied(Proxy, Vec<String>),
}

impl Judge {
    pub fn new(reach: Reach, report: Box<dyn Fn(Refusal)>) -> Self {
        let hosts = std::fs::read("/etc/hosts").unwrap_or_default();
        Self {
            reach,
            hosts: parse_hosts(&String::from_utf8_lossy(&hosts)),
            answered: RefCell::default(),
            stand_ins: RefCell::default(),
            reported: RefCell::default(),
            report,
        }
    }

    /// `None` if `address` is refused, which is reported.
    pub fn route(&self, address: SocketAddr, is_itself: bool) -> Option<Route> {
        let address = canonical(address);
        let (ip, port) = (address.ip(), address.port());
        let mut entries = self.reach.entries(is_itself);
        if let Some(name) = self.stands_for(ip) {
            let authority = format!("{name}:{port}");
            let proxy = self.reach.proxies.for_host(&name, port);
            let Some(proxy) = proxy.filter(|_| entries.any(|entry| entry.lists(&name, Some(port))))
            else {
                self.refuse(Refusal::Network {
                    entry: authority,
                    name: None,
                });
                return None;
            };
            return Some(Route::Proxied(proxy, vec![authority]));
        }

        let answered = self.answered.borrow();
        let names = [self.hosts.get(&ip), answered.get(&ip)]
            .into_iter()
            .flatten();
        let names: Vec<_> = names.flatten().cloned().collect();
        let name = names.last();
        if !entries.any(|entry| entry.admits(address, &names)) {
            // Whoever owns a name can point it anywhere, so it is no remedy for a private address.
            self.refuse(match name {
                Some(name) if is_public(ip) => Refusal::Network {
                    entry: format!("{name}:{port}"),
                    name: None,
                },
                _ => Refusal::Network {
                    entry: SocketAddr::new(ip, port).to_string(),
                    name: answered.get(&ip).and_then(|names| names.last().cloned()),
                },
            });
            return None;
        }

        // The address goes first, since the proxy would look a name up again. Many take only names.
        let by_address = SocketAddr::new(ip, port).to_string();
        let host = by_address.rsplit_once(':').unwrap_or_default().0;
        let proxies = &self.reach.proxies;
        let is_direct = |name: &String| proxies.for_host(name, port).is_none();
        let is_excepted = ip.is_loopback() || names.iter().any(is_direct);
        let Some(proxy) = proxies.for_host(host, port).filter(|_| !is_excepted) else {
            return Some(Route::Direct);
        };
        // Any name may share an allowed address, and its owner could give the proxy another.
        let is_allowed = |name: &&String| {
            self.reach.entries(is_itself).any(|entry| {
                entry.lists(name, Some(port)) || (entry.is_public() && entry.admits(address, &[]))
            })
        };
        let by_name = names.iter().rfind(is_allowed);
        let by_name = by_name.map(|name| format!("{name}:{port}"));
        Some(Route::Proxied(
            proxy,
            [by_address].into_iter().chain(by_name).collect(),
        ))
    }

    pub fn may_look_up(&self, name: &str, is_itself: bool) -> bool {
        self.reach
            .entries(is_itself)
            .any(|entry| entry.may_admit(name))
    }

    /// Notes that a name server has given `address` for `name`.
    pub fn learn(&self, address: IpAddr, name: &str) {
        let mut answered = self.answered.borrow_mut();
        if answered.len() >= MAX_ADDRESSES {
            answered.clear();
        }
        let names = answered.entry(address.to_canonical()).or_default();
        names.retain(|known| known != name);
        if names.len() >= MAX_NAMES_OF_ADDRESS {
            names.remove(0);
        }
        names.push(name.to_owned());
    }

    /// Whether the proxy may be left to look `name` up. Nobody can then judge its address, so the name
    /// itself must be listed.
    pub fn leaves_to_proxy(&self, name: &str, is_itself: bool) -> bool {
        self.has_proxy_for(name)
            && self
                .reach
                .entries(is_itself)
                .any(|entry| entry.lists(name, None))
    }

    pub fn has_proxy_for(&self, name: &str) -> bool {
        const ANY_OTHER_PORT: u16 = 0;
        self.reach.proxies.for_host(name, ANY_OTHER_PORT).is_some()
    }

    /// An address that stands for `name`, which is left to the proxy.
    pub fn stand_in(&self, name: &str) -> Option<Ipv4Addr> {
        let mut names = self.stand_ins.borrow_mut();
        let index = names
            .iter()
            .position(|known| known == name)
            .unwrap_or(names.len());
        if index == names.len() {
            (index < MAX_STAND_INS).then(|| names.push(name.to_owned()))?;
        }
        Some(Ipv4Addr::from_bits(STAND_INS.to_bits() + index as u32))
    }

    pub fn refuse(&self, refusal: Refusal) {
        let mut reported = self.reported.borrow_mut();
        let has_room = reported.len() < MAX_REPORTED || refusal == Refusal::Process;
        if has_room && reported.insert(refusal.clone()) {
            (self.report)(refusal);
        }
    }

    fn stands_for(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else {
            return None;
        };
        let index = address.to_bits().checked_sub(STAND_INS.to_bits())?;
        self.stand_ins.borrow().get(index as usize).cloned()
    }
}

fn parse_hosts(text: &str) -> HashMap<IpAddr, Vec<String>> {
    let loopback = [
        IpAddr::from(Ipv4Addr::LOCALHOST),
        Ipv6Addr::LOCALHOST.into(),
    ];
    let mut hosts = HashMap::from(loopback.map(|address| (address, vec!["localhost".to_owned()])));
    for line in text.lines() {
        let mut words = line
            .split('#')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        if let Some(Ok(address)) = words.next().map(str::parse::<IpAddr>) {
            let names = hosts.entry(address.to_canonical()).or_default();
            names.extend(words.map(str::to_ascii_lowercase));
        }
    }
    hosts
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::network::{Destination, Proxies};
    use crate::os::Environment;

    /// Returns the judge, and the entries that its refusals name.
    fn judge(allowed: &[&str], variables: &[(&str, &str)]) -> (Judge, Rc<RefCell<Vec<String>>>) {
        let environment = variables
            .iter()
            .map(|&(name, value)| (name.into(), value.into()));
        let reach = Reach {
            allowed: allowed
                .iter()
                .map(|text| Destination::parse(text).unwrap())
                .collect(),
            for_itself: vec![Destination::parse("10.0.0.9:443").unwrap()],
            proxies: Proxies::of(&Environment::new(environment.collect())),
            max_processes: 1,
        };
        let entries = Rc::<RefCell<Vec<String>>>::default();
        let shared = entries.clone();
        let report = move |refusal| {
            if let Refusal::Network { entry, .. } = refusal {
                shared.borrow_mut().push(entry);
            }
        };
        (Judge::new(reach, Box::new(report)), entries)
    }

    fn route(judge: &Judge, address: &str) -> String {
        match judge.route(address.parse().unwrap(), false) {
            Some(Route::Direct) => "direct".to_owned(),
            Some(Route::Proxied(_, authorities)) => authorities.join(" "),
            None => "refused".to_owned(),
        }
    }

    #[test]
    fn a_name_is_judged_by_the_address_that_it_was_given() {
        let (judge, entries) = judge(&["*.example.com:443"], &[]);
        for (address, name) in [
            ("1.1.1.1", "a.example.com"),
            ("169.254.169.254", "b.example.com"),
            ("8.8.8.8", "example.org"),
        ] {
            judge.learn(address.parse().unwrap(), name);
        }
        assert_eq!(route(&judge, "[::ffff:1.1.1.1]:443"), "direct");
        for address in [
            "1.1.1.1:80",
            "169.254.169.254:443",
            "8.8.8.8:443",
            "9.9.9.9:443",
            "9.9.9.9:443",
            "10.0.0.9:443",
        ] {
            assert_eq!(route(&judge, address), "refused");
        }
        let expected = [
            "a.example.com:80",
            "169.254.169.254:443",
            "example.org:443",
            "9.9.9.9:443",
            "10.0.0.9:443",
        ];
        assert_eq!(*entries.borrow(), expected);
        assert!(judge.route("10.0.0.9:443".parse().unwrap(), true).is_some());
    }

    #[test]
    fn only_a_range_or_a_star_lets_any_name_be_looked_up() {
        for (entry, expected) in [
            ("10.0.3.7:1", false),
            ("example.com:1", false),
            ("10.0.0.0/8:1", true),
            ("*:1", true),
        ] {
            assert_eq!(
                judge(&[entry], &[])
                    .0
                    .may_look_up("secret.example.org", false),
                expected,
                "{entry}"
            );
        }
    }

    #[test]
    fn the_proxy_is_not_asked_for_a_name_that_only_shares_an_address() {
        let variables = [("ALL_PROXY", "http://proxy:3128")];
        let (judge, _) = judge(&["*.example.com:80", "1.0.0.0/8:81"], &variables);
        for name in ["www.example.com", "www.example.org"] {
            judge.learn("1.1.1.1".parse().unwrap(), name);
        }
        assert_eq!(route(&judge, "1.1.1.1:80"), "1.1.1.1:80 www.example.com:80");
        assert_eq!(route(&judge, "1.1.1.1:81"), "1.1.1.1:81");
    }

    #[test]
    fn the_proxy_gets_only_what_is_allowed_and_not_excepted() {
        let variables = [
            ("https_proxy", "http://proxy:3128"),
            ("NO_PROXY", "near.example.com,9.9.9.9"),
        ];
        let (judge, _) = judge(
            &["*:443", "listed.example.org:443", "127.0.0.1:443"],
            &variables,
        );
        judge.learn("1.1.1.1".parse().unwrap(), "far.example.com");
        judge.learn("8.8.8.8".parse().unwrap(), "near.example.com");
        let stand_in = judge.stand_in("listed.example.org").unwrap();
        for (address, expected) in [
            ("1.1.1.1:443", "1.1.1.1:443 far.example.com:443"),
            ("8.8.8.8:443", "direct"),
            ("9.9.9.9:443", "direct"),
            ("127.0.0.1:443", "direct"),
            ("10.0.0.1:443", "refused"),
            (&format!("{stand_in}:443"), "listed.example.org:443"),
            (&format!("{stand_in}:22"), "refused"),
        ] {
            assert_eq!(route(&judge, address), expected, "{address}");
        }
        assert!(
            judge.leaves_to_proxy("listed.example.org", false)
                && !judge.leaves_to_proxy("other.example.org", false)
        );
    }
}
