//! Sends one request, to a server or to a service, and reads the whole reply.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use http::header::CONTENT_ENCODING;
use http::{Method, Request, Response};
use reqwest::Client;

use super::outbound::Outbound;
use super::service::{self, ServiceCaller};
use crate::http::{client_at, is_public, root_cause};
use crate::os::disk;
use crate::sandbox::capability::host_call::CallError;
use crate::sandbox::grants::Refusal;
use crate::sandbox::limits::Exceeded;
use crate::sandbox::state::CallState;
use crate::sandbox::wit::types::Failure;
use crate::value::json;

pub(super) fn failed(message: impl Into<String>) -> CallError {
    CallError::Failed(Failure::Failed(message.into()))
}

/// Follows no redirect. `patience` is how long the reply may take to begin.
pub(super) async fn send(
    state: &mut CallState,
    request: &Outbound,
    patience: Option<Duration>,
) -> Result<Response<Vec<u8>>, CallError> {
    let mut response = match service::name_in(&request.target.url) {
        Some(name) => to_service(state, name, request).await?,
        None => to_server(state, request, patience).await?,
    };
    decompress(state, &mut response)?;
    Ok(response)
}

async fn to_service(
    state: &CallState,
    name: &str,
    request: &Outbound,
) -> Result<Response<Vec<u8>>, CallError> {
    let scope = &state.scope;
    let service = scope.network.services.get(name);
    let service = service.ok_or_else(|| failed(format!("there is no service `{name}` here")))?;
    let caller = ServiceCaller {
        tenant: scope.network.tenant.clone(),
        step: state.step.name.clone(),
        sha256: state.step.sha256.clone(),
        stack: scope.stack.clone(),
        workspace: scope.workspace.clone(),
        context: scope.context.clone(),
    };

    let mut given = Request::new(request.body.to_vec());
    *given.method_mut() = request.method.clone();
    *given.headers_mut() = request.headers.clone();
    *given.uri_mut() = request
        .target
        .url
        .as_str()
        .parse()
        .map_err(|_| failed("the URL is not valid"))?;
    let response = service.handle(given, &caller).await;
    let response =
        response.map_err(|cause| failed(format!("the service `{name}` failed: {cause}")))?;
    state.traffic.budget.spend(response.body().len())?;
    Ok(response)
}

async fn to_server(
    state: &mut CallState,
    request: &Outbound,
    patience: Option<Duration>,
) -> Result<Response<Vec<u8>>, CallError> {
    let origin = request.target.origin();
    let mut sending = client(state, request)
        .await?
        .request(request.method.clone(), request.target.url.clone())
        .headers(request.headers.clone());
    if !request.body.is_empty() {
        sending = sending.body(request.body.clone());
    } else if matches!(request.method, Method::POST | Method::PUT | Method::PATCH) {
        sending = sending.header(http::header::CONTENT_LENGTH, 0);
    }

    let mut reply = tokio::time::timeout(patience.unwrap_or(Duration::MAX), sending.send())
        .await
        .map_err(|_| failed(format!("{origin} did not answer in time")))?
        .map_err(|cause| failed(format!("cannot reach {origin}: {}", root_cause(cause))))?;

    let mut response = Response::new(Vec::new());
    *response.status_mut() = reply.status();
    *response.headers_mut() = std::mem::take(reply.headers_mut());
    let cut_short = |cause| {
        failed(format!(
            "the reply of {origin} was cut short: {}",
            root_cause(cause)
        ))
    };
    while let Some(chunk) = reply.chunk().await.map_err(cut_short)? {
        state.traffic.budget.spend(chunk.len())?;
        response.body_mut().extend(chunk);
    }
    Ok(response)
}

/// Returns a client for the request's origin. The last one is kept, with its connection.
async fn client(state: &mut CallState, request: &Outbound) -> Result<Client, CallError> {
    let key = (request.target.origin(), request.may_be_private);
    if let Some((_, client)) = state
        .traffic
        .client
        .as_ref()
        .filter(|(last, _)| *last == key)
    {
        return Ok(client.clone());
    }

    // The client connects to the addresses that were judged, whatever the name resolves to later.
    let addresses = if request.may_be_private {
        Vec::new()
    } else {
        public_addresses(request).await?
    };
    let client = client_at(
        &state.scope.host.environment,
        &request.target.url,
        &addresses,
    )
    .map_err(|error| failed(error.to_string()))?;
    state.traffic.client = Some((key, client.clone()));
    Ok(client)
}

/// Looks up the request's host, and refuses it if any of its addresses is not public.
async fn public_addresses(request: &Outbound) -> Result<Vec<SocketAddr>, CallError> {
    let url = request.target.url.clone();
    let origin = request.target.origin();
    let addresses = disk::off_executor(move || url.socket_addrs(|| None))
        .await
        .map_err(|error| failed(error.to_string()))?
        .map_err(|cause| failed(format!("cannot find the address of {origin}: {cause}")))?;
    if !addresses.is_empty() && addresses.iter().all(|address| is_public(address.ip())) {
        return Ok(addresses);
    }

    let line = format!(
        "{{ url = {}, private = true }}",
        json::quote(&request.target.pattern())
    );
    Err(CallError::Refused(Refusal {
        message: format!("may not reach {origin}, whose address is not public"),
        help: Some(format!("to allow it, add `{line}` to `http` in the policy")),
    }))
}

/// Undoes a content encoding, within which a secret could not be found. None was asked for, but a
/// store serves an object as it was uploaded.
fn decompress(state: &CallState, response: &mut Response<Vec<u8>>) -> Result<(), CallError> {
    let encodings = response.headers().get_all(CONTENT_ENCODING).iter();
    let encodings: Vec<_> = encodings
        .map(|encoding| encoding.as_bytes().to_ascii_lowercase())
        .filter(|encoding| encoding != b"identity")
        .collect();
    if encodings.is_empty() || response.body().is_empty() {
        return Ok(());
    }
    if encodings != [b"gzip"] {
        return Err(failed("the reply has a content encoding other than gzip"));
    }

    let limit = state.step.limits.output;
    let plain = disk::read_at_most(MultiGzDecoder::new(&response.body()[..]), limit);
    let plain = plain.map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => Exceeded::Output(limit).into(),
        _ => failed(format!("the reply cannot be decompressed: {cause}")),
    })?;
    state
        .traffic
        .budget
        .spend(plain.len().saturating_sub(response.body().len()))?;
    response.headers_mut().remove(CONTENT_ENCODING);
    *response.body_mut() = plain;
    Ok(())
}
