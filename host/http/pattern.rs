//! Patterns for URLs, such as `https://*.example.com/repos/*/issues/**`.

use std::fmt;

use percent_encoding::percent_decode_str;
use regex_lite::Regex;
use reqwest::Url;

use super::address::is_public;
use super::client::is_loopback;

const MAX_BYTES: usize = 4096;

/// What stands for `*` and `**` where one pattern's path is held against another's.
const WITHIN_SEGMENT: char = '\u{1}';
const ACROSS_SEGMENTS: char = '\u{2}';

/// A scheme, a host, a port and perhaps a path. It says nothing of the query.
#[derive(Debug, Clone)]
pub(crate) struct UrlPattern {
    text: String,
    scheme: String,
    host: HostPattern,
    /// `None` stands for any port.
    port: Option<u16>,
    /// `None` stands for any path.
    path: Option<PathPattern>,
}

#[derive(Debug, Clone)]
enum HostPattern {
    Any,
    /// Any name that ends with this, which begins with a dot.
    Below(String),
    Exactly(String),
}

#[derive(Debug, Clone)]
struct PathPattern {
    /// The decoded path, with a control character for each wildcard.
    marked: String,
    regex: Regex,
}

impl UrlPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let problem = if !matches!(&*scheme, "http" | "https") {
            Some("it must begin with `https://` or `http://`")
        } else if text.len() > MAX_BYTES {
            Some("it is longer than 4096 bytes")
        } else if rest.contains(['?', '#']) {
            Some("leave out the query: a pattern allows any")
        } else if authority.contains('@') {
            Some("leave out the user and password, which go into a header")
        } else if rest.contains(|c: char| c.is_whitespace() || c == '\\') {
            Some("it has a space or a backslash")
        } else {
            None
        };
        if let Some(problem) = problem {
            return Err(problem.to_owned());
        }

        let (host, port) = host_and_port(&scheme, authority)?;
        Ok(Self {
            text: text.to_owned(),
            path: match path {
                "" | "/**" => None,
                path => Some(PathPattern::parse(path)?),
            },
            scheme,
            host,
            port,
        })
    }

    /// The text of the narrowest pattern that matches `url`.
    pub fn text_for(url: &Url) -> String {
        url.origin().ascii_serialization() + &url.path().replace('*', "%2A")
    }

    pub fn matches(&self, url: &Url) -> bool {
        url.scheme() == self.scheme
            && url.host_str().is_some_and(|host| self.host.matches(host))
            && (self.port.is_none() || self.port == url.port_or_known_default())
            && self.path.as_ref().is_none_or(|pattern| {
                let path = percent_decode_str(url.path()).decode_utf8_lossy();
                !climbs(&path) && pattern.regex.is_match(&path)
            })
    }

    /// Whether this pattern surely matches every URL that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let covers_host = match &other.host {
            HostPattern::Any => matches!(self.host, HostPattern::Any),
            HostPattern::Below(host) | HostPattern::Exactly(host) => self.host.matches(host),
        };
        let covers_path = match (&self.path, &other.path) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(ours), Some(theirs)) => ours.regex.is_match(&theirs.marked),
        };
        self.scheme == other.scheme
            && covers_host
            && (self.port.is_none() || self.port == other.port)
            && covers_path
    }

    pub fn has_any_host(&self) -> bool {
        matches!(self.host, HostPattern::Any)
    }

    /// Whether its host is `localhost`, or an address that is not public.
    pub fn spells_out_private_address(&self) -> bool {
        let address = self.host_ending().trim_matches(['[', ']']).parse();
        self.host_ending() == "localhost" || address.is_ok_and(|address| !is_public(address))
    }

    /// Whether nobody on the network can read what is sent to any URL that it matches.
    pub fn is_confidential(&self) -> bool {
        self.scheme == "https" || self.exact_origin().is_some_and(|url| is_loopback(&url))
    }

    /// What all the names that it matches end with.
    pub fn host_ending(&self) -> &str {
        match &self.host {
            HostPattern::Any => "",
            HostPattern::Below(host) | HostPattern::Exactly(host) => host,
        }
    }

    fn exact_origin(&self) -> Option<Url> {
        match &self.host {
            HostPattern::Exactly(host) => Url::parse(&format!("{}://{host}", self.scheme)).ok(),
            HostPattern::Any | HostPattern::Below(_) => None,
        }
    }
}

impl fmt::Display for UrlPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Reads an authority by the parser that reads requests, so that both spell a host the same way.
fn host_and_port(scheme: &str, authority: &str) -> Result<(HostPattern, Option<u16>), String> {
    const STAND_IN: &str = "wildcard";
    let (authority, has_any_port) = match authority.strip_suffix(":*") {
        Some(host) => (host, true),
        None => (authority, false),
    };
    let (plain, has_wildcard) = match authority.strip_prefix('*') {
        Some(rest) if rest.is_empty() || rest.starts_with(['.', ':']) => {
            (format!("{STAND_IN}{rest}"), true)
        }
        _ => (authority.to_owned(), false),
    };
    if plain.contains('*') {
        return Err("in a host, `*` can only be the whole first label".to_owned());
    }

    let url = Url::parse(&format!("{scheme}://{plain}"))
        .map_err(|cause| format!("its host or port is wrong: {cause}"))?;
    let host = url.host_str().unwrap_or_default();
    let host = match host.strip_prefix(STAND_IN).filter(|_| has_wildcard) {
        Some("") => HostPattern::Any,
        Some(ending) => HostPattern::Below(ending.to_owned()),
        None => HostPattern::Exactly(host.to_owned()),
    };
    Ok((host, url.port_or_known_default().filter(|_| !has_any_port)))
}

impl HostPattern {
    fn matches(&self, host: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Below(ending) => host.ends_with(ending),
            Self::Exactly(name) => host == name,
        }
    }
}

impl PathPattern {
    fn parse(path: &str) -> Result<Self, String> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let decoded = decode(path);
        if path.contains("***") || climbs(&decoded) || decoded.contains(char::is_control) {
            return Err("its path has `..`, `***` or a control character".to_owned());
        }

        let marked = path
            .replace("**", &ACROSS_SEGMENTS.to_string())
            .replace('*', &WITHIN_SEGMENT.to_string());
        let marked = decode(&marked);

        // A final `/**` also matches the directory itself.
        let directory = marked.strip_suffix(&format!("/{ACROSS_SEGMENTS}"));
        let expression = regex_lite::escape(directory.unwrap_or(&marked))
            .replace(ACROSS_SEGMENTS, ".*")
            .replace(WITHIN_SEGMENT, &format!("[^/{ACROSS_SEGMENTS}]*"));
        let below = if directory.is_some() { "(/.*)?" } else { "" };
        let regex = Regex::new(&format!("(?s)^{expression}{below}$"))
            .map_err(|cause| format!("its path is too complex: {cause}"))?;
        Ok(Self { marked, regex })
    }
}

/// Whether a server could take the decoded `path` to leave the directory that it begins with. Some
/// decode before they resolve `..`, or take `\` for `/`, or drop what follows `;` in a segment.
pub(crate) fn climbs(path: &str) -> bool {
    path.split(['/', '\\', ';']).any(|segment| segment == "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> UrlPattern {
        UrlPattern::parse(text).unwrap()
    }

    #[test]
    fn a_pattern_matches_as_documented() {
        for (pattern, url, expected) in [
            ("https://a.test", "https://a.test/x/y?z", true),
            ("HTTPS://A.Test:443", "https://a.test", true),
            ("https://a.test", "http://a.test", false),
            ("https://a.test", "https://a.test:8443", false),
            ("https://a.test", "https://a.test.b.test", false),
            ("https://a.test:*", "https://a.test:8443", true),
            ("https://*.a.test", "https://x.y.a.test", true),
            ("https://*.a.test", "https://a.test", false),
            ("https://*.a.test", "https://xa.test", false),
            ("https://*", "https://b.test/x", true),
            ("https://*", "https://b.test:444", false),
            ("http://127.0.0.1:80", "http://0x7f.1/", true),
            ("http://[::1]:*", "http://[0:0::1]:9/", true),
            ("https://bücher.test", "https://xn--bcher-kva.test", true),
            ("https://a.test/hook", "https://a.test/hook?x=1", true),
            ("https://a.test/hook", "https://a.test/hooks", false),
            ("https://a.test/hook", "https://a.test/hook/x", false),
            ("https://a.test/a.b", "https://a.test/axb", false),
            ("https://a.test/r/*/c", "https://a.test/r/1/c", true),
            ("https://a.test/r/*/c", "https://a.test/r/1/2/c", false),
            ("https://a.test/r/*/c", "https://a.test/r/1%2F2/c", false),
            ("https://a.test/p/a%2Fb/*", "https://a.test/p/a%2fb/1", true),
            ("https://a.test/r/**", "https://a.test/r", true),
            ("https://a.test/r/**", "https://a.test/r/1/2", true),
            ("https://a.test/r/**", "https://a.test/rx", false),
            ("https://a.test/r/**", "https://a.test/r/../admin", false),
            (
                "https://a.test/r/**",
                "https://a.test/r/%2e%2e/admin",
                false,
            ),
            ("https://a.test/r/**", "https://a.test/r/..%2Fadmin", false),
            ("https://a.test/r/**", "https://a.test/r/..;/admin", false),
            ("https://a.test/%2A", "https://a.test/x", false),
        ] {
            let url = Url::parse(url).unwrap();
            assert_eq!(parse(pattern).matches(&url), expected, "{pattern}: {url}");
        }
    }

    #[test]
    fn a_pattern_covers_only_narrower_ones() {
        for (ceiling, asked, expected) in [
            ("https://*", "https://*.a.test/x", true),
            ("https://*.a.test", "https://*.a.test", true),
            ("https://*.a.test", "https://*.b.a.test", true),
            ("https://*.a.test", "https://*.test", false),
            ("https://*.a.test", "https://*", false),
            ("https://a.test", "https://*.a.test", false),
            ("https://a.test", "https://a.test:*", false),
            ("https://a.test", "http://a.test:443", false),
            ("https://a.test/r/**", "https://a.test/r/*/c/**", true),
            ("https://a.test/r/*", "https://a.test/r/x*", true),
            ("https://a.test/r/*", "https://a.test/r/**", false),
            ("https://a.test/r/x", "https://a.test/r/*", false),
            ("https://a.test/r/**", "https://a.test", false),
        ] {
            let covers = parse(ceiling).covers(&parse(asked));
            assert_eq!(covers, expected, "{ceiling}: {asked}");
        }
    }

    #[test]
    fn a_wrong_pattern_is_refused() {
        for pattern in [
            "a.test",
            "ftp://a.test",
            "https://",
            "https://a*.test",
            "https://**",
            "https://a.test:x",
            "https://u:p@a.test",
            "https://a.test/x?y=1",
            "https://a.test/x/../y",
            "https://a.test/%01",
            "https://a.test\\@b.test",
        ] {
            assert!(UrlPattern::parse(pattern).is_err(), "{pattern}");
        }
    }
}
