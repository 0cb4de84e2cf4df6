//! Requests that `allow.http` matches, sent through the standard `wasi:http`.
//!
//! ```
//! use tfbox_sdk::http::{Request, Response};
//! use tfbox_sdk::{Value, json, secrets, testing};
//!
//! # let reply = Response::new(201, r#"{"id": 7}"#);
//! # testing::Host::new().secret("chat").reply("POST", "https://chat.example.com/posts", reply).install();
//! let post: Value = Request::post("https://chat.example.com/posts")
//!     .bearer(&secrets::get("chat")?)
//!     .json(&json!({ "text": "Applied" }))?
//!     .send()?
//!     .require_success()?
//!     .json()?;
//! assert_eq!(post["id"], 7);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Failure, Placeholder, inputs};

/// How many characters of a reply's body an error shows.
const EXCERPT_LENGTH: usize = 500;

/// A request. The host fills in its placeholders as it sends it, and follows redirects.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The method, such as `POST`.
    pub method: String,
    /// The URL. It may also be, or begin with, the placeholder of a secret that is a whole URL.
    pub url: String,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body.
    pub body: Vec<u8>,
}

/// A whole reply, from which the host has taken every secret.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The status, such as 200.
    pub status: u16,
    /// The headers in their order, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: &str, url: impl Display) -> Self {
        Self {
            method: method.to_ascii_uppercase(),
            url: url.to_string(),
            headers: BTreeMap::new(),
            body: Vec::new(),
        }
    }

    /// A `GET` request.
    pub fn get(url: impl Display) -> Self {
        Self::new("GET", url)
    }

    /// A `POST` request.
    pub fn post(url: impl Display) -> Self {
        Self::new("POST", url)
    }

    /// Sets a header, in place of any with that name.
    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        self.headers
            .insert(name.to_ascii_lowercase(), value.to_string());
        self
    }

    /// Sets the header `authorization` to a bearer token.
    pub fn bearer(self, token: &Placeholder) -> Self {
        self.header("authorization", format_args!("Bearer {token}"))
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    /// Sets the body to `value` as JSON, and says so in `content-type`.
    pub fn json(self, value: &impl Serialize) -> Result<Self, serde_json::Error> {
        Ok(self
            .header("content-type", "application/json")
            .body(serde_json::to_vec(value)?))
    }
}

impl Response {
    /// Makes a reply with no headers, for tests of a step's logic.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    /// The value of the first header with that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }

    /// Fails, with the start of the body, unless the status is from 200 to 299.
    pub fn require_success(self) -> Result<Self, Failure> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let excerpt: String = self.text().trim().chars().take(EXCERPT_LENGTH).collect();
        let message = format!("the server answered {}: {excerpt}", self.status);
        Err(Failure::Failed(message.trim_end_matches(": ").to_owned()))
    }

    /// The body as text, with U+FFFD for what is not UTF-8.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as a [`Value`](crate::Value) or a type of your own.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let document: crate::Value = serde_json::from_slice(&self.body)
            .map_err(|cause| Failure::Failed(format!("the reply is not JSON: {cause}")))?;
        inputs::typed("reply", document).map_err(Failure::Failed)
    }
}
