//! Holds a request against the step's grants and each secret's destinations, and fills it in.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use regex_lite::Regex;
use reqwest::Url;

use super::grant::{HttpGrant, SecretValues, SendableSecret};
use super::message::Asked;
use crate::Json;
use crate::http::{UrlPattern, climbs, is_loopback};
use crate::sandbox::grants::{Refusal, list};
use crate::sandbox::state::CallState;
use crate::secret::{Encoding, FillError, Held, MASK, Placeholders, Secrets};
use crate::value::json;

/// Far above what servers accept in a URL or a header.
const MAX_LINE_BYTES: usize = 64 << 10;

/// Many servers take the method from one of these, which would get around a grant's `methods`.
const METHOD_OVERRIDES: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

/// A placeholder that would complete an escape. The echo of what is left of its secret could not be found.
static AFTER_OPEN_ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(%[0-9a-f]?|\\(u[0-9a-f]{0,3}|x[0-9a-f]?)?)tfbox_secret_")
        .expect("the pattern is valid")
});

/// A request that may be sent as it is.
pub(super) struct Outbound {
    pub method: Method,
    pub target: Target,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The secrets that were filled in, wherever they went.
    pub secrets: Vec<Json>,
    /// Whether its host may be at an address that is not public.
    pub may_be_private: bool,
}

/// Where a request goes.
#[derive(Clone)]
pub(super) struct Target {
    pub url: Url,
    /// The secret that the URL begins with, if the step gave only a placeholder for that.
    whole: Option<Held>,
    /// The secrets in its path and its query.
    within: Vec<Held>,
    /// Whether a secret may be in its path or query, so that only its origin is shown.
    pub is_secret: bool,
}

/// The part of a request that a secret is put into.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    WholeUrl,
    Url,
    Header,
    Body,
}

impl Target {
    /// Where a redirect leads. A server that was sent a secret URL may repeat parts of it.
    pub fn redirected(&self, url: Url) -> Self {
        Self {
            url,
            whole: None,
            within: Vec::new(),
            is_secret: self.is_secret,
        }
    }

    /// The URL for messages and the audit. It has no query, which often holds a credential.
    pub fn shown(&self) -> String {
        if self.is_secret {
            format!("{}/{MASK}", self.origin())
        } else {
            self.origin() + self.url.path()
        }
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The narrowest pattern for it that can be shown.
    pub fn pattern(&self) -> String {
        if self.is_secret {
            self.origin()
        } else {
            UrlPattern::text_for(&self.url)
        }
    }
}

/// Makes a step's requests ready to be sent.
pub(super) struct Preparer<'a> {
    state: &'a CallState,
    /// The call's placeholders, with the real values of the declared secrets.
    placeholders: Placeholders,
}

impl<'a> Preparer<'a> {
    pub fn new(state: &'a CallState) -> Self {
        let real = |held: &Held| {
            let sendable = state.scope.network.secrets.get(&held.name);
            sendable.filter(|_| held.is_declared)?.value.clone()
        };
        Self {
            placeholders: state.placeholders.standing_for(real),
            state,
        }
    }

    /// Works out the URL that the step means.
    pub fn target(&self, asked: &Asked) -> Result<Target, Refusal> {
        let refuse = |reason| Refusal::always("send a request to that URL".to_owned(), reason);
        let scheme = asked.uri.scheme_str().unwrap_or_default();
        let authority = asked.uri.authority().map_or("", |it| it.as_str());
        let rest = asked.uri.path_and_query().map_or("/", |it| it.as_str());

        let within = self.held_in(rest.as_bytes())?;
        let rest = self.fill(rest.as_bytes(), MAX_LINE_BYTES, Some(Encoding::Url))?;
        let rest = String::from_utf8_lossy(&rest);
        let whole = self.placeholders.held_by(authority).cloned();
        let url = match &whole {
            Some(_)
                if climbs(
                    &percent_decode_str(rest.split('?').next().unwrap_or_default())
                        .decode_utf8_lossy(),
                ) =>
            {
                return Err(refuse("`..` would leave the path of the secret URL"));
            }
            Some(held) => {
                let base = Url::parse(held.value.to_text().trim())
                    .ok()
                    .filter(|url| matches!(url.scheme(), "http" | "https"));
                let what = format!("send a request to the secret `{}`", held.name);
                let reason = "it is not a whole URL, or has no `http` in its `to`";
                extended(base.ok_or_else(|| Refusal::always(what, reason))?, &rest)
            }
            None if self.placeholders.are_in(authority.as_bytes()) || authority.contains('@') => {
                return Err(refuse(
                    "a password or a secret goes into a header, and not into the host",
                ));
            }
            None => Url::parse(&format!("{scheme}://{authority}{rest}"))
                .map_err(|_| refuse("it is not valid"))?,
        };
        Ok(Target {
            url,
            is_secret: whole.is_some() || !within.is_empty(),
            whole,
            within,
        })
    }

    /// Returns the grants that allow the request, of which there is at least one.
    pub fn grants(&self, asked: &Asked, target: &Target) -> Result<Vec<&'a HttpGrant>, Refusal> {
        let method = &asked.method;
        let what = format!("send {method} {}", target.shown());
        if method == Method::CONNECT {
            return Err(Refusal::always(what, "it would open a tunnel"));
        }

        let overrides = METHOD_OVERRIDES
            .iter()
            .flat_map(|name| asked.headers.get_all(*name));
        let mut methods = vec![method.clone()];
        for value in overrides {
            let named = Method::from_bytes(&value.as_bytes().to_ascii_uppercase());
            methods.push(named.unwrap_or(Method::CONNECT));
        }
        let grants = self.state.step.grants.http.iter();
        let grants: Vec<_> = grants
            .filter(|grant| {
                methods
                    .iter()
                    .all(|method| grant.allows(method, &target.url))
            })
            .collect();
        if grants.is_empty() {
            let line = format!("http = {}", list(&[target.pattern()]));
            return Err(Refusal::unless(what, &line));
        }
        Ok(grants)
    }

    /// `asked` gives all but the URL.
    pub fn prepare(&self, asked: &Asked, target: Target) -> Result<Outbound, Refusal> {
        let grants = self.grants(asked, &target)?;
        let mut carried: Vec<_> = target
            .within
            .iter()
            .map(|held| (held.clone(), Place::Url))
            .collect();
        carried.extend(target.whole.clone().map(|held| (held, Place::WholeUrl)));

        if self.placeholders.are_in(asked.method.as_str().as_bytes()) {
            return Err(misplaced("a request's method"));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &asked.headers {
            let (value, held) = self.header(name, value)?;
            carried.extend(held.into_iter().map(|held| (held, Place::Header)));
            headers.append(name, value);
        }
        carried.extend(
            self.held_in(&asked.body)?
                .into_iter()
                .map(|held| (held, Place::Body)),
        );

        for (held, place) in &carried {
            let permitted = self.permit(held, *place, &target, &grants);
            let grant = if held.is_declared {
                "secrets"
            } else {
                "sensitive"
            };
            let sent = format!("{} to {}", held.name, target.origin());
            self.state.audit(grant, &sent, permitted.is_ok());
            permitted?;
        }

        // An echo of a secret must arrive whole and plain, to be found.
        if !carried.is_empty() && headers.contains_key(RANGE) {
            let what = "ask for a `Range` in a request that holds a secret".to_owned();
            return Err(Refusal::always(what, "the reply could echo it in pieces"));
        }
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(CONTENT_LENGTH);

        Ok(Outbound {
            method: asked.method.clone(),
            body: self.body(asked)?,
            secrets: carried.into_iter().map(|(held, _)| held.value).collect(),
            may_be_private: !self.state.scope.network.is_bounded
                || grants.iter().any(|grant| grant.may_be_private()),
            target,
            headers,
        })
    }

    /// Returns the header's filled value, and the secrets in it.
    fn header(
        &self,
        name: &HeaderName,
        value: &HeaderValue,
    ) -> Result<(HeaderValue, Vec<Held>), Refusal> {
        if self.placeholders.are_in(name.as_str().as_bytes()) {
            return Err(misplaced("a header's name"));
        }
        let text = value.as_bytes();
        if !self.placeholders.are_in(text) {
            return Ok((value.clone(), Vec::new()));
        }

        // Libraries encode a user and a password themselves, with the placeholder inside.
        let credentials = text
            .split_at_checked("Basic ".len())
            .filter(|(scheme, _)| name == AUTHORIZATION && scheme.eq_ignore_ascii_case(b"Basic "))
            .and_then(|(_, encoded)| STANDARD.decode(encoded).ok());
        let plain = credentials.as_deref().unwrap_or(text);
        let mut filled = self.fill(plain, MAX_LINE_BYTES, None)?;
        if credentials.is_some() {
            let encoded = STANDARD.encode(filled);
            // Whatever encodings are within it, its echo must be found.
            let learnt = self.state.traffic.sent.add_text(&encoded);
            learnt.map_err(|_| unfillable(FillError::TooLarge))?;
            filled = format!("Basic {encoded}").into();
        }

        let mut value = HeaderValue::from_bytes(&filled).map_err(|_| {
            let what = format!("put that secret into the header `{name}`");
            Refusal::always(what, "it has a line break or a control character")
        })?;
        value.set_sensitive(true);
        Ok((value, self.held_in(plain)?))
    }

    /// Fills in the body so that each secret stays one value of its JSON or its form.
    fn body(&self, asked: &Asked) -> Result<Bytes, Refusal> {
        if !self.placeholders.are_in(&asked.body) {
            return Ok(asked.body.clone());
        }
        let budget = usize::try_from(self.state.step.limits.output).unwrap_or(usize::MAX);
        let document = str::from_utf8(&asked.body)
            .ok()
            .and_then(|text| Json::parse(text).ok());
        if let Some(document) = document {
            let filled = self.placeholders.fill_json(&document, budget);
            return Ok(filled.map_err(unfillable)?.value.into());
        }

        let is_form = asked.headers.get(CONTENT_TYPE).is_some_and(|kind| {
            let kind = kind.as_bytes().to_ascii_lowercase();
            kind.starts_with(b"application/x-www-form-urlencoded")
        });
        Ok(self
            .fill(&asked.body, budget, is_form.then_some(Encoding::Url))?
            .into())
    }

    fn permit(
        &self,
        held: &Held,
        place: Place,
        target: &Target,
        grants: &[&HttpGrant],
    ) -> Result<(), Refusal> {
        let name = &held.name;
        let kind = if held.is_declared {
            "secret"
        } else {
            "sensitive value"
        };
        let origin = target.origin();
        let what = format!("send the {kind} `{name}` to {origin}");
        if target.url.scheme() != "https" && !is_loopback(&target.url) {
            return Err(Refusal::always(what, "only loopback does without https"));
        }

        if !held.is_declared {
            if place != Place::Body {
                return Err(Refusal::always(
                    what,
                    "it can go only into a request's body",
                ));
            }
            if self.state.scope.network.values == SecretValues::StandIns {
                return Err(Refusal::always(
                    what,
                    "this command has only a stand-in for it",
                ));
            }
            if grants.iter().any(|grant| grant.sensitive) {
                return self
                    .declared_within(held)
                    .try_for_each(|name| self.permit_declared(name, place, target));
            }
            let url = json::quote(&target.pattern());
            let line = format!("http = [{{ url = {url}, sensitive = true }}]");
            return Err(Refusal::unless(what, &line));
        }

        self.permit_declared(name, place, target)
    }

    /// The declared secrets that a step has put into the sensitive value `held`.
    fn declared_within(&self, held: &Held) -> impl Iterator<Item = &str> {
        let is_within = |sendable: &SendableSecret| {
            let alone = Secrets::default();
            let is_known = |value: &Json| alone.add_declared(value.node()).is_ok();
            !sendable.is_for_module
                && sendable
                    .value
                    .as_ref()
                    .is_some_and(|value| !is_known(value) || alone.are_in(held.value.node()))
        };
        let secrets = self.state.scope.network.secrets.iter();
        secrets
            .filter(move |(_, sendable)| is_within(sendable))
            .map(|(name, _)| &**name)
    }

    /// Holds the declared secret `name` against its `to`.
    fn permit_declared(&self, name: &str, place: Place, target: &Target) -> Result<(), Refusal> {
        let origin = target.origin();
        let what = format!("send the secret `{name}` to {origin}");
        let unless = |place: &str, line: &str| Refusal {
            message: format!("may not {what}{place}"),
            help: Some(format!(
                "to allow it, add `{line}` to the `to` of `[secrets.{name}]`"
            )),
        };

        let goes_there = |secret: &&SendableSecret| {
            secret
                .to
                .origins
                .iter()
                .any(|origin| origin.matches(&target.url))
        };
        let Some(SendableSecret { to, value, .. }) = self
            .state
            .scope
            .network
            .secrets
            .get(name)
            .filter(goes_there)
        else {
            return Err(unless("", &format!("http = {}", list(&[&origin]))));
        };
        match place {
            _ if value.is_none() => Err(Refusal::always(what.clone(), "it could not be fetched")),
            Place::Url if !to.url => Err(unless(" in a URL", "url = true")),
            Place::Body if !to.body => Err(unless(" in a body", "body = true")),
            _ => Ok(()),
        }
    }

    fn held_in(&self, text: &[u8]) -> Result<Vec<Held>, Refusal> {
        let held = self.placeholders.held_in(text).map_err(unfillable)?;
        Ok(held.into_iter().cloned().collect())
    }

    fn fill(
        &self,
        text: &[u8],
        budget: usize,
        default: Option<Encoding>,
    ) -> Result<Vec<u8>, Refusal> {
        if AFTER_OPEN_ESCAPE.is_match(&String::from_utf8_lossy(text)) {
            let what = "put a secret right after `%` or `\\`".to_owned();
            return Err(Refusal::always(
                what,
                "the server would read its start as an escape",
            ));
        }
        let filled = self.placeholders.fill_as(text, budget, default);
        Ok(filled.map_err(unfillable)?.value)
    }
}

/// Appends the path and the query in `rest` to those of `url`.
fn extended(mut url: Url, rest: &str) -> Url {
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    if !matches!(path, "" | "/") {
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    }
    if !query.is_empty() {
        let own = url.query().map(|own| format!("{own}&")).unwrap_or_default();
        url.set_query(Some(&(own + query)));
    }
    url
}

fn misplaced(place: &str) -> Refusal {
    Refusal::always(
        format!("put a secret into {place}"),
        "only a value can hold one",
    )
}

fn unfillable(error: FillError) -> Refusal {
    let reason = match error {
        FillError::Altered => "it has altered a placeholder; `secrets.encode` can encode one",
        FillError::Nul => "a secret holds a NUL character, which its encoding cannot",
        FillError::TooLarge => {
            "its URL or a header is above 64 KiB, or its body above the `output` limit"
        }
    };
    Refusal::always("send that request".to_owned(), reason)
}
