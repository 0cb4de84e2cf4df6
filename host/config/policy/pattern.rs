//! The policy's patterns for names and addresses.

use regex_lite::Regex;

/// `*` stands for any text within one part of an address, and `**` for any text at all.
#[derive(Debug)]
pub(super) struct Pattern {
    pub text: String,
    regex: Regex,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let within_part = |piece: &str| {
            piece
                .split('*')
                .map(regex_lite::escape)
                .collect::<Vec<_>>()
                .join(r"[^/\\?#@:]*")
        };
        let body = text
            .split("**")
            .map(within_part)
            .collect::<Vec<_>>()
            .join(".*");
        let regex = Regex::new(&format!("(?s)^{body}$")).map_err(|cause| cause.to_string())?;
        Ok(Self {
            text: text.to_owned(),
            regex,
        })
    }

    pub fn matches(&self, text: &str) -> bool {
        // A server or a library would resolve these to a place that the pattern does not name.
        let climbs = || text.contains("..") || text.to_ascii_lowercase().contains("%2e");
        self.text == text || self.text == "**" || (self.regex.is_match(text) && !climbs())
    }
}

pub(super) fn any_matches(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_cannot_be_led_to_another_place() {
        for (pattern, text, expected) in [
            ("AWS_*", "AWS_REGION", true),
            ("AWS_*", "MY_AWS_REGION", false),
            ("a.b", "aXb", false),
            ("hashicorp/*", "hashicorp/random", true),
            ("hashicorp/*", "hashicorp/a/b", false),
            (
                "https://*.acme.test/**",
                "https://git.acme.test/a/b?ref=v1",
                true,
            ),
            (
                "https://*.acme.test/**",
                "https://evil.test/.acme.test/a",
                false,
            ),
            (
                "https://*.acme.test/**",
                "https://evil.test?.acme.test/a",
                false,
            ),
            (
                "https://*.acme.test/**",
                "https://evil.test#.acme.test/a",
                false,
            ),
            ("https://acme.test*", "https://acme.test@evil.test", false),
            ("shop/**", "shop/../bank/state", false),
            ("shop/**", "shop/%2E%2e/bank/state", false),
            ("shop", "shop\n", false),
            ("**", "../any\nthing", true),
        ] {
            assert_eq!(
                Pattern::parse(pattern).unwrap().matches(text),
                expected,
                "{pattern} {text}"
            );
        }
    }
}
