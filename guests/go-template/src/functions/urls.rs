//! Sprig's `urlParse` and `urlJoin`. Go's `net/url` keeps a URL as it was written, where the
//! libraries of Rust normalise it as a browser does.

use std::net::Ipv6Addr;

use data_encoding::HEXUPPER_PERMISSIVE;

use super::arguments::Arguments;
use super::function::{Function, reads};
use crate::result::Result;
use crate::value::Value;

pub const ALL: &[Function] = &[
    reads("urlParse", 1..=1, |a| {
        Ok(parse(a.text(0)?).ok_or("the text is not a valid URL")?)
    }),
    reads("urlJoin", 1..=1, join),
];

/// The signs that each part holds unescaped, beside letters, digits and `-_.~`.
const IN_USER: &str = "$&+,;=";
const IN_HOST: &str = "!$&'()*+,;=:[]<>\"";
const IN_PATH: &str = "$&+,/:;=@";
const IN_FRAGMENT: &str = "$&+,/:;=@?!()*";

fn parse(url: &str) -> Option<Value> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    if url.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let (scheme, rest) = match url.split_once(':') {
        Some((scheme, rest)) if !scheme.contains('/') => {
            let is_valid = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
            is_valid.then(|| (scheme.to_ascii_lowercase(), rest))?
        }
        _ => (String::new(), url),
    };

    let (opaque, (authority, path)) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            ("", rest.split_at(rest.find('/').unwrap_or(rest.len())))
        }
        _ if !scheme.is_empty() && !rest.starts_with('/') => (rest, ("", "")),
        _ => ("", ("", rest)),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let host = read_host(host, &scheme)?;
    let parts = [
        ("scheme", scheme.into()),
        ("userinfo", normal_user(user)?.into()),
        ("hostname", host_name(&host).into()),
        ("host", host.into()),
        ("path", unescape(path)?.into()),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment)?.into()),
    ];
    Some(Value::map(parts.map(|(key, part)| (key.to_owned(), part))))
}

/// Checks and unescapes a host with its port.
fn read_host(written: &str, scheme: &str) -> Option<String> {
    let is_allowed = |byte: u8| !byte.is_ascii() || byte == b'%' || is_plain(byte, IN_HOST);
    if !written.bytes().all(is_allowed) || written.rfind('[') > Some(0) {
        return None;
    }

    let (name, port) = match written.strip_prefix('[') {
        Some(rest) => {
            let (inside, port) = rest.rsplit_once(']')?;
            let (address, zone) = inside.split_once("%25").unwrap_or((inside, "none"));
            address
                .parse::<Ipv6Addr>()
                .ok()
                .filter(|_| !zone.is_empty())?;
            (address, port)
        }
        None => {
            // Other schemes may list several hosts, each with a port.
            let colon = match scheme {
                "http" | "https" => written.find(':'),
                _ => written.rfind(':'),
            };
            written.split_at(colon.unwrap_or(written.len()))
        }
    };
    let escapes_ascii = name
        .split('%')
        .skip(1)
        .any(|code| code < "8" && !code.starts_with("25"));
    if escapes_ascii || !port.is_empty() && !port.strip_prefix(':').is_some_and(is_port) {
        return None;
    }
    String::from_utf8(unescape(written)?).ok()
}

fn is_port(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn host_name(host: &str) -> &str {
    let name = host.rsplit_once(':').filter(|(_, port)| is_port(port));
    let name = name.map_or(host, |(name, _)| name);
    name.strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .unwrap_or(name)
}

/// Checks a user's name and password, and escapes them anew.
fn normal_user(written: &str) -> Option<String> {
    if !written.bytes().all(|byte| is_plain(byte, "$&+,;=:!'()*%@")) {
        return None;
    }
    let parts = written
        .splitn(2, ':')
        .map(|part| Some(escape(&unescape(part)?, IN_USER)));
    Some(parts.collect::<Option<Vec<_>>>()?.join(":"))
}

fn join(a: &Arguments) -> Result<Value> {
    let map = a.map(0)?;
    let entries = map.entries.borrow();
    let part = |key: &str| entries.get(key).map_or(Ok(""), Value::as_text);
    let scheme = part("scheme")?;
    let host = escape(part("host")?.as_bytes(), IN_HOST);
    let user = normal_user(part("userinfo")?).ok_or("the `userinfo` is not valid")?;
    let path = match part("path")? {
        "*" => "*".to_owned(),
        path => escape(path.as_bytes(), IN_PATH),
    };

    let mut url = String::new();
    let mut write = |before: &str, part: &str, after: &str| {
        if !part.is_empty() {
            url.extend([before, part, after]);
        }
    };
    write("", scheme, ":");
    match part("opaque")? {
        "" => {
            let has_authority = !host.is_empty() || !user.is_empty();
            if has_authority || !scheme.is_empty() && !path.is_empty() {
                write("", "//", "");
            }
            write("", &user, "@");
            write("", &host, "");
            let looks_like_scheme = path
                .split('/')
                .next()
                .is_some_and(|first| first.contains(':'));
            let start = match () {
                () if !host.is_empty() && !path.starts_with('/') => "/",
                () if looks_like_scheme && scheme.is_empty() && !has_authority => "./",
                () => "",
            };
            write(start, &path, "");
        }
        opaque => write("", opaque, ""),
    }
    write("?", part("query")?, "");
    write("#", &escape(part("fragment")?.as_bytes(), IN_FRAGMENT), "");
    Ok(url.into())
}

fn is_plain(byte: u8, signs: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || signs.as_bytes().contains(&byte)
}

fn escape(bytes: &[u8], signs: &str) -> String {
    let mut escaped = String::new();
    for &byte in bytes {
        match is_plain(byte, signs) {
            true => escaped.push(byte.into()),
            false => escaped += &format!("%{byte:02X}"),
        }
    }
    escaped
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.as_bytes().split(|&byte| byte == b'%');
    let mut bytes = parts.next()?.to_vec();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        bytes.extend(HEXUPPER_PERMISSIVE.decode(code).ok()?);
        bytes.extend(rest);
    }
    Some(bytes)
}
