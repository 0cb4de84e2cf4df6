//! `[network]`, and the addresses of the backends that a policy spells out.

use super::bound::{Backends, NetworkRules};
use crate::config::StepSpec;
use crate::config::entry::{Problem, Table};
use crate::network::Destination;
use crate::value::json::Node;

/// Words in the names of the settings that tell a backend where to connect.
const ADDRESS_WORDS: [&str; 4] = ["address", "endpoint", "host", "conn_str"];

/// `backends` are the policy's tables of backends and remote state, and `steps` its mandatory ones.
pub(super) fn read(
    all: &Table<'_>,
    backends: [&Backends; 2],
    steps: &[StepSpec],
    is_cli_unconfined: bool,
) -> Result<NetworkRules, Problem> {
    let table = all.section("network", &["allow", "unconfined"])?;
    let unconfined = table.flag("unconfined")? || is_cli_unconfined;
    let allow = match table.get("allow") {
        Some(list) if unconfined => {
            return Err(list
                .problem("cannot be enforced beside `unconfined = true`")
                .with_help("remove one"));
        }
        Some(_) => table.each("allow", |entry| entry.pattern(Destination::parse))?,
        None => vec![Destination::public()],
    };

    let settings = backends.into_iter().flat_map(Backends::values).flatten();
    let mut for_backends: Vec<_> = settings
        .filter_map(|(key, pattern)| spelled_out(key, &pattern.text))
        .collect();
    for step in steps.iter().filter(|step| step.grants.backend.is_some()) {
        add_spelled_out("", step.config.node(), &mut for_backends);
    }
    Ok(NetworkRules {
        allow,
        for_backends,
        unconfined,
    })
}

/// `key` is the way to `value`, so that the members of `endpoints` count.
fn add_spelled_out(key: &str, value: Node<'_>, found: &mut Vec<Destination>) {
    if value.is_string() {
        found.extend(spelled_out(key, &value.to_text()));
    }
    for (name, member) in value.members() {
        add_spelled_out(&format!("{key}.{name}"), member, found);
    }
}

/// Where a backend connects if its setting `key` matches `pattern`. `None` if that leaves the host or
/// the port to the stack.
fn spelled_out(key: &str, pattern: &str) -> Option<Destination> {
    ADDRESS_WORDS.iter().find(|word| key.contains(**word))?;
    let keyword = |name| {
        pattern
            .split_whitespace()
            .find_map(|word| word.strip_prefix(name))
    };
    let (scheme, rest) = match (pattern.split_once("://"), keyword("host=")) {
        (Some(parts), _) => parts,
        (None, Some(host)) => {
            return exactly(&format!("{host}:{}", keyword("port=").unwrap_or("5432")));
        }
        (None, None) => ("https", pattern),
    };

    let authority = rest.split(['/', '?']).next()?.rsplit('@').next()?;
    let port = match scheme {
        _ if authority.rsplit(']').next()?.contains(':') => return exactly(authority),
        "http" => 80,
        "https" => 443,
        "postgres" | "postgresql" => 5432,
        _ => return None,
    };
    exactly(&format!("{authority}:{port}"))
}

fn exactly(text: &str) -> Option<Destination> {
    Destination::parse(text)
        .ok()
        .filter(|_| !text.contains(['*', '/']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_and_a_port_that_the_stack_cannot_choose_are_spelled_out() {
        for (key, pattern, expected) in [
            (
                "address",
                "http://10.0.0.5:8080/state/**",
                Some("10.0.0.5:8080"),
            ),
            (
                "lock_address",
                "https://state.internal/**",
                Some("state.internal:443"),
            ),
            (
                "address",
                "consul.internal:8500",
                Some("consul.internal:8500"),
            ),
            (
                ".config.endpoints.s3",
                "http://[fd00::1]",
                Some("[fd00::1]:80"),
            ),
            (
                "conn_str",
                "postgres://*@db.internal/state?sslmode=disable",
                Some("db.internal:5432"),
            ),
            (
                "conn_str",
                "user=tf host=db.internal port=6432",
                Some("db.internal:6432"),
            ),
            ("address", "http://10.0.0.5:*/state", None),
            ("address", "http://10.0.0.5**", None),
            ("address", "https://*.internal/state", None),
            ("address", "https://{var.host}/state", None),
            ("address", "**", None),
            ("bucket", "state", None),
        ] {
            let found = spelled_out(key, pattern).map(|destination| destination.text);
            assert_eq!(found.as_deref(), expected, "{pattern}");
        }
    }
}
