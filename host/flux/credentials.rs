//! Finds the secrets in what the controller passes on without saying which parts are.

use crate::Json;
use crate::literal::hcl::{self, Kind, Token, Tokens};
use crate::report::Result;
use crate::secret::{Secrets, is_credential_name};

/// For a backend's text or a CLI configuration. One that is no HCL is a secret as a whole.
pub(super) fn learn_hcl(content: &[u8], secrets: &Secrets) -> Result<()> {
    let text = String::from_utf8_lossy(content);
    let Ok(tokens) = hcl::lex(&text) else {
        return secrets.add_text(&text);
    };
    learn_strings(&tokens, secrets)
}

/// JSON's strings are found too.
fn learn_strings(tokens: &[Token<'_>], secrets: &Secrets) -> Result<()> {
    for (index, token) in tokens.iter().enumerate() {
        if !matches!(token.kind, Kind::Quote | Kind::Heredoc) {
            continue;
        }
        let before = tokens[..index].iter().rev().take(3);
        let name = before
            .filter(|it| matches!(it.kind, Kind::Name | Kind::Text))
            .map(|it| it.text)
            .next();
        let is_value = index > 0 && (tokens[index - 1].is("=") || tokens[index - 1].is(":"));
        let literal = Tokens(&tokens[index..])
            .next()
            .and_then(|it| hcl::to_json(it).ok());
        if let Some(value) = literal
            .and_then(|it| Json::parse(&it).ok())
            .filter(|_| is_value)
        {
            learn_setting(name.unwrap_or_default(), &value.to_text(), secrets)?;
        }
    }
    Ok(())
}

/// For a file from a Secret. The lines of a file are masked, but a part of one may turn up alone.
pub(super) fn learn_file(content: &[u8], secrets: &Secrets) -> Result<()> {
    let text = String::from_utf8_lossy(content);
    secrets.add_text(&text)?;
    learn_strings(&hcl::lex(&text).unwrap_or_default(), secrets)?;
    let mut settings = text.lines().filter_map(|line| line.split_once(['=', ':']));
    settings.try_for_each(|(name, value)| {
        let is_around = |it: char| it.is_whitespace() || "\"',".contains(it);
        learn_setting(
            name.trim_matches(is_around),
            value.trim_matches(is_around),
            secrets,
        )
    })
}

/// A value is a secret if its name says so, and so is what could be a credential in an address.
pub(super) fn learn_setting(name: &str, value: &str, secrets: &Secrets) -> Result<()> {
    /// Shorter ones are the names of users and of branches.
    const MIN_TOKEN_LENGTH: usize = 12;
    if is_credential_name(name) {
        secrets.add_text(value)?;
    }
    let Some((_, rest)) = value.split_once("://") else {
        return Ok(());
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let user = rest
        .split('/')
        .next()
        .and_then(|it| it.rsplit_once('@'))
        .map_or("", |(user, _)| user);
    let pairs = query.split('&').filter_map(|it| it.split_once('='));
    let mut parts = pairs.chain([user
        .split_once(':')
        .map_or(("", user), |(_, it)| ("password", it))]);
    parts.try_for_each(|(name, it)| {
        if is_credential_name(name) || it.len() >= MIN_TOKEN_LENGTH {
            secrets.add_text(it)
        } else {
            Ok(())
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
