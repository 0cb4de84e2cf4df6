//! Blocks of IP addresses.

use std::net::IpAddr;

use ipnet::{IpAddrRange, IpNet, Ipv4AddrRange, Ipv6AddrRange};

use super::builtin::{Builtin, plain};
use crate::outcome::{self, OrUndefined, Outcome, require};
use crate::value::Value;

pub const BUILTINS: &[Builtin] = &[
    plain("net.cidr_is_valid", 1, |it| {
        Ok(block(&it[0]).is_ok().into())
    }),
    plain("net.cidr_contains", 2, |it| {
        Ok(contains(&it[0], &it[1])?.into())
    }),
    plain("net.cidr_overlap", 2, |it| {
        Ok(contains(&it[0], &it[1])?.into())
    }),
    plain("net.cidr_intersects", 2, |it| {
        let (one, other) = (block(&it[0])?, block(&it[1])?);
        Ok((one.contains(&other) || other.contains(&one)).into())
    }),
    plain("net.cidr_contains_matches", 2, |it| {
        let mut matches = Vec::new();
        for (outer_key, outer) in candidates(&it[0])? {
            for (inner_key, inner) in candidates(&it[1])? {
                if contains(outer, inner)? {
                    matches.push(vec![outer_key.clone(), inner_key].into());
                }
            }
        }
        Ok(Value::set(matches))
    }),
    plain("net.cidr_expand", 1, |it| {
        let addresses: IpAddrRange = match block(&it[0])? {
            IpNet::V4(block) => Ipv4AddrRange::new(block.network(), block.broadcast()).into(),
            IpNet::V6(block) => Ipv6AddrRange::new(block.network(), block.broadcast()).into(),
        };
        Ok(Value::set(
            addresses
                .map(|address| address.to_string().into())
                .collect(),
        ))
    }),
];

/// As in Go, an IPv4 address that is written as IPv6 is an IPv4 address.
fn block(text: &Value) -> Outcome<IpNet> {
    let (address, length) = text.text()?.split_once('/').or_undefined()?;
    require(!length.starts_with('+'))?;
    let block = IpNet::new(
        address.parse().or_undefined()?,
        length.parse().or_undefined()?,
    );
    let block = block.or_undefined()?;
    let address = block.network().to_canonical();
    let unused = if address == block.network() { 0 } else { 96 };
    IpNet::new(address, block.prefix_len() - unused).or_undefined()
}

/// `inner` is a block or an address.
fn contains(outer: &Value, inner: &Value) -> Outcome<bool> {
    let outer = block(outer)?;
    Ok(match inner.text()?.parse::<IpAddr>() {
        Ok(address) => outer.contains(&address.to_canonical()),
        Err(_) => outer.contains(&block(inner)?),
    })
}

/// The blocks in an argument of `net.cidr_contains_matches`, each after its key.
fn candidates(argument: &Value) -> Outcome<Vec<(Value, &Value)>> {
    if argument.text().is_ok() {
        return Ok(vec![(argument.clone(), argument)]);
    }
    outcome::all(
        argument
            .pairs()
            .into_iter()
            .flatten()
            .map(|(key, member)| match member {
                Value::String(_) => Ok((key, member)),
                _ => Ok((key, member.array()?.first().or_undefined()?)),
            }),
    )
}
