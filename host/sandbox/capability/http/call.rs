//! One request of a step, with its redirects, as a call to the host.

use http::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, LOCATION, TRANSFER_ENCODING,
};
use http::{HeaderMap, Method, Response, StatusCode};
use reqwest::Url;
use tokio::sync::Mutex;
use wasmtime_wasi_http::Error;

use super::grant::SecretValues;
use super::intake::{Queue, Waiting};
use super::message::{self, Asked};
use super::outbound::{Outbound, Preparer};
use super::transport::{self, failed};
use super::{echo, service};
use crate::http::MAX_REDIRECTS;
use crate::sandbox::capability::host_call::{self, CallError, HostCall};
use crate::sandbox::exchange::{CallFormat, Part, Parts, Replay, Shape};
use crate::sandbox::grants::Refusal;
use crate::sandbox::state::CallState;
use crate::sandbox::wit::types::Failure;
use crate::secret::Secrets;

/// The request's headers and body belong to the step's result. Those here are the reply's.
pub(in crate::sandbox::capability) const SEND: CallFormat = CallFormat {
    request: &[("send", Shape::Text)],
    answer: &[
        ("status", Shape::Status),
        ("headers", Shape::Texts),
        ("body", Shape::Bytes),
    ],
    replay: Replay::FromRecordingsAndCases,
};

/// Answers a call's requests, one at a time. It returns only the error that ends the step.
pub(in crate::sandbox) async fn serve(
    mut queue: Queue,
    state: &Mutex<CallState>,
) -> wasmtime::Error {
    while let Some(waiting) = queue.recv().await {
        let answered = match waiting {
            Ok(waiting) => answer(waiting, &mut *state.lock().await).await,
            Err(limit) => Err(limit.into()),
        };
        if let Err(trap) = answered {
            return trap;
        }
    }
    std::future::pending().await
}

async fn answer(
    Waiting { asked, reply_to }: Waiting,
    state: &mut CallState,
) -> wasmtime::Result<()> {
    state.traffic.count_request()?;
    if let Some(tape) = &mut state.tape {
        tape.transcript
            .requests
            .push(asked.transcribe(&state.placeholders));
    }

    let call = Request {
        line: asked.line(&state.placeholders),
        asked,
    };
    let reply = match host_call::answer(state, call).await? {
        Ok(answer) => {
            message::from_parts(answer).map_err(|cause| Error::InternalError(Some(cause)))
        }
        Err(Failure::Denied(message)) => {
            state.denied_request = Some(message);
            Err(Error::HttpRequestDenied)
        }
        Err(Failure::NotFound(cause) | Failure::Failed(cause)) => {
            Err(Error::InternalError(Some(cause)))
        }
    };
    // The step need not wait for the reply.
    let _ = reply_to.send(reply);
    Ok(())
}

struct Request {
    asked: Asked,
    line: String,
}

impl HostCall for Request {
    const FORMAT: &'static CallFormat = &SEND;
    const HAS_EFFECTS: bool = true;

    /// `None` for a request with a secret in a case, which only a `[[call]]` can answer.
    type Permit = Option<Outbound>;

    fn arguments(&self) -> Parts {
        Parts::new([("send", Part::Text(self.line.clone()))])
    }

    fn permit(&self, state: &CallState) -> Result<Option<Outbound>, Refusal> {
        let Asked {
            uri, headers, body, ..
        } = &self.asked;
        let preparer = Preparer::new(state);
        if state.scope.network.values == SecretValues::Absent {
            let holds_secret = |bytes: &[u8]| state.placeholders.are_in(bytes);
            if holds_secret(uri.to_string().as_bytes()) {
                return Ok(None);
            }
            if holds_secret(body) || headers.values().any(|value| holds_secret(value.as_bytes())) {
                return preparer
                    .grants(&self.asked, &preparer.target(&self.asked)?)
                    .map(|_| None);
            }
        }
        preparer
            .prepare(&self.asked, preparer.target(&self.asked)?)
            .map(Some)
    }

    fn audited_as(&self, permit: Option<&Option<Outbound>>) -> (&'static str, String) {
        let target = match permit {
            Some(Some(request)) => audit_target(request),
            _ => self.line.split('?').next().unwrap_or_default().to_owned(),
        };
        ("http", target)
    }

    async fn perform(
        &self,
        permit: Option<Outbound>,
        state: &mut CallState,
    ) -> Result<Parts, CallError> {
        let request = permit.ok_or_else(|| Refusal {
            message: "may not send a secret in a case, which has none".to_owned(),
            help: Some(format!(
                "answer it with a `[[call]]` that has `send = {:?}`",
                self.line
            )),
        })?;

        let outcome = follow(self.asked.clone(), request, state).await;
        let secrets = secrets_of(state);
        match outcome {
            Ok(response) => Ok(masked(response, &secrets)),
            Err(CallError::Failed(Failure::Failed(cause))) => {
                Err(failed(echo::mask_text(&secrets, &cause)))
            }
            Err(error) => Err(error),
        }
    }
}

fn audit_target(request: &Outbound) -> String {
    format!("{} {}", request.method, request.target.shown())
}

/// All that no reply may hold.
fn secrets_of(state: &CallState) -> Secrets {
    state.scope.known_secrets.with_texts_of(&state.traffic.sent)
}

/// Sends `request`, which was made from `asked`, and then each that a redirect calls for.
async fn follow(
    mut asked: Asked,
    mut request: Outbound,
    state: &mut CallState,
) -> Result<Response<Vec<u8>>, CallError> {
    // The body as the step wrote it was counted as it came in.
    let mut counted = asked.body.len();
    for _ in 0..=MAX_REDIRECTS {
        let bytes =
            request.target.url.as_str().len() + header_bytes(&request.headers) + request.body.len();
        state
            .traffic
            .budget
            .spend(bytes.saturating_sub(std::mem::take(&mut counted)))?;
        for secret in &request.secrets {
            echo::learn(&state.traffic.sent, secret).map_err(|error| failed(error.to_string()))?;
        }
        let response = transport::send(state, &request, asked.patience).await?;
        state
            .traffic
            .budget
            .spend(header_bytes(response.headers()))?;
        let Some(next) = redirection(&response, &request.target.url) else {
            return Ok(response);
        };

        state.traffic.count_request()?;
        request = redirect(&mut asked, &request, response.status(), next, state)?;
    }
    Err(failed("the server redirects too often"))
}

fn header_bytes(headers: &HeaderMap) -> usize {
    headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len())
        .sum()
}

/// Where a reply to a request for `url` redirects to, if it does.
fn redirection(response: &Response<Vec<u8>>, url: &Url) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    url.join(location).ok().filter(|_| is_redirect)
}

/// Changes `asked` as a redirect with `status` demands, and judges the request to `next` anew.
fn redirect(
    asked: &mut Asked,
    last: &Outbound,
    status: StatusCode,
    next: Url,
    state: &CallState,
) -> Result<Outbound, Refusal> {
    let becomes_get = match status.as_u16() {
        301 | 302 => asked.method == Method::POST,
        303 => asked.method != Method::HEAD,
        _ => false,
    };
    if becomes_get {
        asked.method = Method::GET;
        asked.body.clear();
        asked.headers.remove(CONTENT_TYPE);
    }

    let from = &last.target.url;
    let leaves_origin = next.origin() != from.origin();
    if leaves_origin {
        let is_credential = |name: &http::HeaderName, value: &http::HeaderValue| {
            [AUTHORIZATION, COOKIE].contains(name) || state.placeholders.are_in(value.as_bytes())
        };
        let headers = asked
            .headers
            .iter()
            .filter(|(name, value)| !is_credential(name, value));
        asked.headers = headers
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
    }

    let repeats_secret = secrets_of(state).are_in_bytes(next.as_str().as_bytes());
    let mut target = last.target.redirected(next);
    target.is_secret |= repeats_secret;
    let reason = if target.url.scheme() != "https" && target.url.scheme() != from.scheme() {
        Some("it does without TLS")
    } else if leaves_origin && service::name_in(&target.url).is_some() {
        Some("only the step itself may call a service")
    } else if leaves_origin && repeats_secret {
        Some("its URL holds a secret")
    } else {
        None
    };

    let shown = format!("{} {}", asked.method, target.shown());
    let permitted = match reason {
        Some(reason) => Err(Refusal::always(format!("send {shown}"), reason)),
        None => Preparer::new(state).prepare(asked, target),
    };
    state.audit("http", &shown, permitted.is_ok());
    permitted.map_err(|refusal| Refusal {
        message: format!(
            "{}, on a redirect from {}",
            refusal.message,
            last.target.origin()
        ),
        ..refusal
    })
}

/// The reply as the step may see it.
fn masked(response: Response<Vec<u8>>, secrets: &Secrets) -> Parts {
    let (mut head, body) = response.into_parts();
    let body = echo::mask_body(secrets, body);
    head.headers.remove(TRANSFER_ENCODING);
    // The reply to `HEAD` tells the length of a body that it does not have.
    if !body.is_empty() {
        head.headers.insert(CONTENT_LENGTH, body.len().into());
    }

    let headers = message::header_lines(&head.headers).filter_map(|line| {
        let (name, value) = line.split_once(": ")?;
        let is_plain = !secrets.are_in_bytes(name.as_bytes());
        is_plain.then(|| format!("{name}: {}", echo::mask_text(secrets, value)))
    });
    message::to_parts(head.status, headers.collect(), body)
}
