//! A whole request as a step has made it, and the reply that the step gets.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, Uri};

use crate::sandbox::exchange::{Part, Parts};
use crate::sandbox::transcript::SentRequest;
use crate::secret::Placeholders;

/// A request with its placeholders still in it.
#[derive(Clone)]
pub(in crate::sandbox) struct Asked {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// How long the step wants to wait for the reply to begin.
    pub patience: Option<Duration>,
}

impl Asked {
    /// The method and the URL, with a label for each placeholder. A recording knows a request by it.
    pub(super) fn line(&self, placeholders: &Placeholders) -> String {
        let host = self.uri.host().unwrap_or_default();
        let url = match (placeholders.held_by(host), self.uri.path_and_query()) {
            (Some(_), Some(rest)) if rest != "/" => format!("{host}{rest}"),
            (Some(_), _) => host.to_owned(),
            (None, _) => self.uri.to_string(),
        };
        let line = format!("{} {url}", self.method);
        String::from_utf8_lossy(&placeholders.label(line.as_bytes())).into_owned()
    }

    pub(super) fn transcribe(&self, placeholders: &Placeholders) -> SentRequest {
        let label = |line: String| {
            String::from_utf8_lossy(&placeholders.label(line.as_bytes())).into_owned()
        };
        let mut headers = self.headers.clone();
        headers.remove(CONTENT_LENGTH);
        let mut headers: Vec<_> = header_lines(&headers).map(label).collect();
        headers.sort();

        SentRequest {
            line: self.line(placeholders),
            headers,
            body: placeholders.label(&self.body),
        }
    }
}

/// Each header as `name: value`.
pub(super) fn header_lines(headers: &HeaderMap) -> impl Iterator<Item = String> {
    headers
        .iter()
        .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))
}

/// A reply as the answer to a call. `headers` are as from [`header_lines`].
pub(super) fn to_parts(status: StatusCode, headers: Vec<String>, body: Vec<u8>) -> Parts {
    Parts::new([
        ("status", Part::Status(status.as_u16().into())),
        ("headers", Part::Texts(headers)),
        ("body", Part::Bytes(body.into())),
    ])
}

/// The reply in an answer, which may be one that an author has written.
pub(super) fn from_parts(mut answer: Parts) -> Result<Response<Bytes>, String> {
    let mut response = Response::new(Bytes::from(answer.take_bytes("body")));
    let status = answer.take_status("status");
    if status != 0 {
        let known = u16::try_from(status)
            .ok()
            .and_then(|status| StatusCode::from_u16(status).ok());
        *response.status_mut() =
            known.ok_or_else(|| format!("{status} is not a status of HTTP"))?;
    }

    for line in answer.take_texts("headers") {
        let header = line.split_once(':').and_then(|(name, value)| {
            Some((
                HeaderName::try_from(name.trim()).ok()?,
                HeaderValue::from_bytes(value.trim().as_bytes()).ok()?,
            ))
        });
        let (name, value) = header.ok_or("a header of the reply is not `name: value`")?;
        response
            .headers_mut()
            .try_append(name, value)
            .map_err(|_| "the reply has too many headers")?;
    }
    Ok(response)
}
