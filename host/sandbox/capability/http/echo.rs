//! Takes secrets out of a reply before the step sees it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::Json;
use crate::report::Result;
use crate::secret::{MASK, Secrets, is_ordinary};

/// A shorter piece of a secret URL, such as `v2` or `hooks`, is its server's and not the user's.
const MIN_URL_PART_LENGTH: usize = 8;

/// Adds a secret that is about to be sent, in the forms in which a server may repeat it.
pub(super) fn learn(secrets: &Secrets, sent: &Json) -> Result<()> {
    secrets.add_declared(sent.node())?;

    for text in sent.node().scalars().map(|scalar| scalar.to_text()) {
        // A step can have the host send it as base64, which may then be encoded once more.
        secrets.add_text(&STANDARD.encode(&*text))?;

        let html = text
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        for (double, single) in [
            ("&#34;", "&#39;"),
            ("&quot;", "&#39;"),
            ("&quot;", "&#x27;"),
        ] {
            let escaped = html.replace('"', double).replace('\'', single);
            if escaped != text {
                secrets.add_text(&escaped)?;
            }
        }

        // A server sees only the path and the query of its own URL.
        let Some(url) = Url::parse(text.trim()).ok().filter(Url::has_host) else {
            continue;
        };
        let query = url.query().unwrap_or_default().split('&');
        let parts = query
            .map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value))
            .chain(url.path().split('/'))
            .filter(|part| part.len() >= MIN_URL_PART_LENGTH && !is_ordinary(part));
        for part in parts.chain([url.path()]).chain(url.password()) {
            secrets.add_text(part)?;
            secrets.add_text(&percent_decode_str(part).decode_utf8_lossy())?;
        }
    }
    Ok(())
}

pub(super) fn mask_text(secrets: &Secrets, text: &str) -> String {
    if secrets.has_sample_in(text) {
        MASK.to_owned()
    } else {
        secrets.mask(text)
    }
}

/// A body with no secret in it stays as it is, to the byte.
pub(super) fn mask_body(secrets: &Secrets, body: Vec<u8>) -> Vec<u8> {
    if secrets.is_empty() {
        return body;
    }
    let text = String::from_utf8_lossy(&body);

    // JSON has many ways to escape a string, so its strings are decoded first.
    let document = Json::parse_any_depth(&text).and_then(|document| {
        let masked = document.map_texts(|text| {
            if secrets.are_in_bytes(text.as_bytes()) {
                mask_text(secrets, text)
            } else {
                text.to_owned()
            }
        });
        masked
            .node()
            .tokens()
            .ne(document.node().tokens())
            .then_some(masked)
    });
    let masked = mask_text(secrets, document.as_ref().map_or(&text, Json::as_str));
    if masked == text { body } else { masked.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secret: &str, reply: &[u8]) -> Vec<u8> {
        let secrets = Secrets::default();
        learn(&secrets, &Json::string(secret)).unwrap();
        mask_body(&secrets, reply.to_vec())
    }

    #[test]
    fn an_echo_is_masked_however_the_server_writes_it() {
        let url = "https://chat.test/services/T0123456/Xk29aaaabbbb?sig=Zq81ccccdddd";
        for (secret, reply, expected) in [
            (
                "a/b+Xk29é",
                r#"{"t":"a\/b\u002BXk29\u00e9"}"#,
                r#"{"t":"(sensitive)"}"#,
            ),
            (
                "73914650",
                r#"{"pin": 73914650}"#,
                r#"{"pin":"(sensitive)"}"#,
            ),
            ("Xk29&'<", "<p>Xk29&amp;&#39;&lt;</p>", "<p>(sensitive)</p>"),
            (
                url,
                "Cannot POST /services/T0123456/Xk29aaaabbbb",
                "Cannot POST (sensitive)",
            ),
            (
                url,
                "no services for Zq81ccccdddd",
                "no services for (sensitive)",
            ),
        ] {
            assert_eq!(
                masked(secret, reply.as_bytes()),
                expected.as_bytes(),
                "{reply}"
            );
        }
        assert!(!masked("Xk29-token", b"\xff Xk29-token").ends_with(b"token"));
    }

    #[test]
    fn another_reply_stays_as_it_is() {
        for reply in [&b"{ \"a\" : 1.50 }\n"[..], b"\xff\xfe\0binary"] {
            assert_eq!(masked("Xk29-token", reply), reply);
        }
    }
}
