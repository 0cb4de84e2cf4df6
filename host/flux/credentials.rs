//! Finds the secrets in texts that the controller passes on without saying which parts are secret.

use crate::Json;
use crate::literal::hcl::{self, Kind, Token, Tokens};
use crate::report::Result;
use crate::secret::{Secrets, is_credential_name, is_ordinary};

/// Learns the secrets in a backend's text or a CLI configuration. A text that is not HCL is a
/// secret as a whole.
pub(super) fn learn_hcl(content: &[u8], secrets: &Secrets) -> Result<()> {
    let text = String::from_utf8_lossy(content);
    let Ok(tokens) = hcl::lex(&text) else {
        return secrets.add_text(&text);
    };
    learn_strings(&tokens, secrets)
}

/// Learns from each string that is the value of a setting. This finds JSON's strings too.
fn learn_strings(tokens: &[Token<'_>], secrets: &Secrets) -> Result<()> {
    for (index, token) in tokens.iter().enumerate() {
        if !matches!(token.kind, Kind::Quote | Kind::Heredoc) {
            continue;
        }

        let before = tokens[..index].iter().rev().take(3);
        let name = before
            .filter(|token| matches!(token.kind, Kind::Name | Kind::Text))
            .map(|token| token.text)
            .next();
        let is_value = index > 0 && (tokens[index - 1].is("=") || tokens[index - 1].is(":"));
        let literal = Tokens(&tokens[index..])
            .next()
            .and_then(|expression| hcl::to_json(expression).ok());
        if let Some(value) = literal.and_then(|json| Json::parse(&json).ok())
            && is_value
        {
            learn_setting(name.unwrap_or_default(), &value.to_text(), secrets)?;
        }
    }
    Ok(())
}

/// Learns the secrets in a file from a Secret. Its whole lines are masked, but a part of a line may
/// turn up alone, so its settings are learnt too.
pub(super) fn learn_file(content: &[u8], secrets: &Secrets) -> Result<()> {
    let text = String::from_utf8_lossy(content);
    secrets.add_text(&text)?;
    learn_strings(&hcl::lex(&text).unwrap_or_default(), secrets)?;

    let is_padding = |character: char| character.is_whitespace() || "\"',".contains(character);
    for (name, value) in text.lines().filter_map(|line| line.split_once(['=', ':'])) {
        learn_setting(
            name.trim_matches(is_padding),
            value.trim_matches(is_padding),
            secrets,
        )?;
    }
    Ok(())
}

/// Whether a value is no secret although a Secret holds it. People keep the region and the account
/// beside a cloud's keys, and those are in every address and id that an approver reads.
pub(super) fn is_plain_setting(name: &str, value: &str) -> bool {
    const PLACES: [&str; 12] = [
        "region",
        "zone",
        "location",
        "environment",
        "profile",
        "project",
        "project_id",
        "account_id",
        "subscription_id",
        "tenant_id",
        "endpoint",
        "endpoint_url",
    ];
    let words = format!("_{}", name.to_ascii_lowercase().replace(['-', '.'], "_"));
    let names_a_place = PLACES.iter().any(|place| {
        words
            .strip_suffix(place)
            .is_some_and(|rest| rest.ends_with('_'))
    });
    let is_place = names_a_place && !is_credential_name(name) && is_name_or_origin(value);
    value.is_empty() || is_boolean(value) || is_place
}

/// Whether `value` is a short name, or an address with no login, path or query to hold a token.
fn is_name_or_origin(value: &str) -> bool {
    const MAX_LENGTH: usize = 64;
    let value = value.trim();
    let host = value
        .split_once("://")
        .map_or(value, |(_, rest)| rest.trim_end_matches('/'));
    let host = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(host, _)| host);
    host.len() <= MAX_LENGTH
        && host
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_. ".contains(&byte))
}

/// Whether to mask a value from a Secret that is no variable, wherever it turns up. A word such as
/// `debug` would be hidden where it has nothing to do with the Secret, unless it is a password.
pub(super) fn is_worth_masking(name: &str, value: &str) -> bool {
    !is_plain_setting(name, value) && (is_credential_name(name) || !is_ordinary(value))
}

fn is_boolean(value: &str) -> bool {
    ["true", "false"]
        .iter()
        .any(|word| value.trim().eq_ignore_ascii_case(word))
}

/// A value is a secret if its name says so, and so is what could be a credential in an address.
pub(super) fn learn_setting(name: &str, value: &str, secrets: &Secrets) -> Result<()> {
    /// Shorter parts of an address are the names of users and of branches.
    const MIN_TOKEN_LENGTH: usize = 12;

    if is_credential_name(name) && !is_boolean(value) {
        secrets.add_text(value)?;
    }

    let Some((_, rest)) = value.split_once("://") else {
        return Ok(());
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let user = rest
        .split('/')
        .next()
        .and_then(|authority| authority.rsplit_once('@'))
        .map_or("", |(user, _)| user);
    let login = match user.split_once(':') {
        Some((_, password)) => ("password", password),
        None => ("", user),
    };
    let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
    for (name, part) in parameters.chain([login]) {
        if is_credential_name(name) || part.len() >= MIN_TOKEN_LENGTH {
            secrets.add_text(part)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_beside_a_clouds_keys_is_not_masked() {
        for (name, value, is_masked) in [
            ("AWS_DEFAULT_REGION", "eu-west-1", false),
            ("region", "eu-west-1", false),
            ("ARM_SUBSCRIPTION_ID", "0a1b2c3d-4e5f", false),
            ("AWS_ENDPOINT_URL", "http://minio:9000", false),
            ("USE_TOKEN", "True", false),
            ("PGPORT", "5432", false),
            ("PGPASSWORD", "admin", true),
            ("DSN", "db7.internal/shop", true),
            (
                "slack_endpoint",
                "https://hooks.test/services/T0/kx7Qw93m",
                true,
            ),
            ("db_endpoint", "shop:kx7Qw93m@tcp(db)/shop", true),
            ("OZONE", "layer-7731", true),
            ("TOKEN_FOR_REGION", "fake-7731", true),
            ("SENTRY_ENDPOINT", "https://0a1b2c@sentry.test/1", true),
        ] {
            assert_eq!(is_worth_masking(name, value), is_masked, "{name}");
        }
    }

    #[test]
    fn credentials_are_told_from_other_settings() {
        let text = r#"terraform { backend "x" {
            secret_suffix = "orchard"
            key = "state/path"
            secret_key = "s3\u002dcret"
            address = "https://me:hunter2@host/a@b"
            lock_address = "https://bare-user-token@host?ref=main&sig=signed-for-a-day"
            headers = { "Authorization" = "Bearer abcd" }
        } }"#;
        let secrets = Secrets::default();
        learn_hcl(text.as_bytes(), &secrets).unwrap();
        learn_file(
            b"[default]\nregion = north\naws_secret_access_key = wJalr\n",
            &secrets,
        )
        .unwrap();
        learn_file(br#"{"private_key": "one line\nand another"}"#, &secrets).unwrap();
        assert_eq!(
            secrets.clean("main, bare-user-token, signed-for-a-day, and another"),
            "main, (sensitive), (sensitive), (sensitive)"
        );
        assert_eq!(
            secrets.clean("orchard state/path north s3-cret, hunter2, Bearer abcd, wJalr"),
            "orchard state/path north (sensitive), (sensitive), (sensitive), (sensitive)"
        );
    }
}
