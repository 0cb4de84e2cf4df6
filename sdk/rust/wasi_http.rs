//! Sends a request through `wasi:http`.

use std::io::{Read, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
};

use crate::Failure;
use crate::http::{Request, Response};

/// `wasi:http` has no room for a refusal's reason. The host puts it in place of these words.
const DENIED: &str = "the request was denied";

pub fn send(request: &Request) -> Result<Response, Failure> {
    let outgoing = head(request).map_err(Failure::Failed)?;
    let body = outgoing.body().expect("a new request has its body");
    let reply = outgoing_handler::handle(outgoing, None).map_err(lift)?;

    // The body can be written only while the request is under way, and before its stream is dropped.
    let mut stream = body.write().expect("a new body has its stream");
    let written = stream
        .write_all(&request.body)
        .and_then(|()| Write::flush(&mut stream));
    drop(stream);
    let finished = OutgoingBody::finish(body, None);

    reply.subscribe().block();
    let response = reply
        .get()
        .and_then(Result::ok)
        .expect("the reply is ready, and is taken once");
    let response = response.map_err(lift)?;
    written.map_err(|cause| Failure::Failed(format!("cannot send the body: {cause}")))?;
    finished.map_err(lift)?;
    read(&response)
}

/// All of the request but its body.
fn head(request: &Request) -> Result<OutgoingRequest, String> {
    let headers = Fields::new();
    for (name, value) in &request.headers {
        headers.append(name, value.as_bytes()).map_err(|_| {
            format!("the header `{name}` is not valid, or is one that the host sets")
        })?;
    }

    let url = request.url.trim().split('#').next().unwrap_or_default();
    let (scheme, rest) = match url.split_once("://") {
        // The host takes a placeholder in place of the authority for a whole URL.
        _ if url.starts_with("tfbox_secret_") => (Scheme::Https, url),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (Scheme::Https, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (Scheme::Http, rest),
        _ => return Err("a URL must begin with `https://` or `http://`".to_owned()),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let path = format!("/{}", escape(path.strip_prefix('/').unwrap_or(path)));

    let outgoing = OutgoingRequest::new(headers);
    outgoing
        .set_method(&Method::Other(request.method.clone()))
        .map_err(|()| format!("`{}` is not a method of HTTP", request.method))?;
    outgoing
        .set_scheme(Some(&scheme))
        .and_then(|()| outgoing.set_authority(Some(authority)))
        .and_then(|()| outgoing.set_path_with_query(Some(&path)))
        .map_err(|()| "the URL is not valid")?;
    Ok(outgoing)
}

/// Percent-encodes what a path or a query cannot hold as it is, as a browser does.
fn escape(text: &str) -> String {
    let escape_byte = |byte: u8| {
        if byte.is_ascii_graphic() && !b"\"<>`".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    text.bytes().map(escape_byte).collect()
}

fn read(response: &IncomingResponse) -> Result<Response, Failure> {
    let headers = response.headers().entries().into_iter();
    let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()));

    let incoming = response.consume().expect("a new reply has its body");
    let mut body = Vec::new();
    incoming
        .stream()
        .expect("a new body has its stream")
        .read_to_end(&mut body)
        .map_err(|cause| Failure::Failed(format!("cannot read the reply: {cause}")))?;
    Ok(Response {
        status: response.status(),
        headers: headers.collect(),
        body,
    })
}

fn lift(code: ErrorCode) -> Failure {
    match code {
        ErrorCode::HttpRequestDenied => Failure::Denied(DENIED.to_owned()),
        ErrorCode::InternalError(Some(message)) => Failure::Failed(message),
        other => Failure::Failed(format!("the request failed: {other}")),
    }
}
