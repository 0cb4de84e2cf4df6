//! HTTP with limits on size and time, which never leaves TLS and never shows a URL's query.

use std::error::Error as _;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use bytesize::ByteSize;
use reqwest::header::{AUTHORIZATION, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, NoProxy, Proxy, Request, RequestBuilder, Response, Url};

use super::trust;
use crate::os::Environment;
use crate::report::Result;
use crate::{Error, ErrorKind};

const MAX_SILENCE: Duration = Duration::from_secs(60);
const MAX_TIME: Duration = Duration::from_secs(600);
pub(crate) const MAX_REDIRECTS: usize = 10;

/// The pause before each repetition of a request that only reads.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// Whether what began at `origin` may go on to `next`: only loopback does without TLS.
pub(crate) fn may_follow(origin: &Url, next: &Url) -> bool {
    next.scheme() == "https" || (origin.scheme() == "http" && is_loopback(next))
}

/// Builds a client for requests to `origin`.
pub(crate) fn client(environment: &Environment, origin: &Url) -> Result<Client> {
    client_at(environment, origin, &[])
}

/// As [`client`]. With any `addresses`, it connects to those, and does not look up the origin's name.
pub(crate) fn client_at(
    environment: &Environment,
    origin: &Url,
    addresses: &[SocketAddr],
) -> Result<Client> {
    let tls = trust::client_config().map_err(|cause| Error::system("set up TLS", cause))?;

    // `no_proxy` keeps reqwest from looking for proxies in the process's environment.
    let mut builder = Client::builder()
        .no_proxy()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("tfbox/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .connect_timeout(MAX_SILENCE)
        .timeout(MAX_TIME);
    if let Some(name) = origin.domain().filter(|_| !addresses.is_empty()) {
        builder = builder.resolve_to_addrs(name, addresses);
    }
    if !is_loopback(origin) {
        for proxy in proxies(environment) {
            builder = builder.proxy(proxy);
        }
    }
    builder
        .build()
        .map_err(|cause| Error::system("set up HTTP", cause))
}

/// The proxies that `environment` names, in the order in which to try them. A name in upper case
/// goes before the same in lower case, and an empty or invalid value is ignored.
fn proxies(environment: &Environment) -> Vec<Proxy> {
    let values = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .into_iter()
            .filter_map(|name| environment.non_empty(&name)?.to_str())
    };
    // Go has a SOCKS proxy look up the name under either scheme, and reqwest only under the second.
    let urls = |name| values(name).map(|url| url.replacen("socks5://", "socks5h://", 1));
    let exceptions = values("NO_PROXY").find_map(NoProxy::from_string);

    let named = [
        urls("HTTPS_PROXY").find_map(|url| Proxy::https(url).ok()),
        urls("HTTP_PROXY").find_map(|url| Proxy::http(url).ok()),
        urls("ALL_PROXY").find_map(|url| Proxy::all(url).ok()),
    ];
    named
        .into_iter()
        .flatten()
        .map(|proxy| proxy.no_proxy(exceptions.clone()))
        .collect()
}

pub(crate) async fn download(environment: &Environment, url: &Url, limit: u64) -> Result<Vec<u8>> {
    download_with_progress(environment, url, limit, |_, _| ()).await
}

/// As [`download`]. `progress` gets the number of bytes so far, and the number that the server has
/// announced.
pub(crate) async fn download_with_progress(
    environment: &Environment,
    url: &Url,
    limit: u64,
    progress: impl FnMut(u64, Option<u64>),
) -> Result<Vec<u8>> {
    let response = send(client(environment, url)?.get(url.clone())).await?;
    if !response.status().is_success() {
        return Err(failed(format!(
            "{} answered {}",
            host(url),
            response.status()
        )));
    }
    body_with_progress(response, limit, progress).await
}

/// The URL's host with its port, and without any password.
pub(crate) fn host(url: &Url) -> &str {
    url.authority().rsplit('@').next().unwrap_or_default()
}

/// Sends the request and follows redirects. reqwest's own handling of them brings `Authorization`
/// back once a second server redirects within itself.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response> {
    let (client, request) = request.build_split();
    let mut request = request.map_err(|cause| failed(root_cause(cause)))?;
    for _ in 0..=MAX_REDIRECTS {
        let url = request.url().clone();
        let again = request.try_clone();
        let host = url.host_str().unwrap_or_default();
        let response = execute_with_retries(&client, request)
            .await
            .map_err(|cause| unreachable(host, cause))?;

        if !response.status().is_redirection() {
            return Ok(response);
        }
        let (Some(next), Some(again)) = (location(&response), again) else {
            return Ok(response);
        };

        request = again;
        if !may_follow(&url, &next) {
            return Err(failed(format!(
                "{host} redirects to an address without TLS"
            )));
        }
        if next.origin() != url.origin() {
            if request.body().is_some() {
                return Err(failed(format!(
                    "{host} redirects what it was sent to another server"
                )));
            }
            request.headers_mut().remove(AUTHORIZATION);
        }
        *request.url_mut() = next;
    }
    Err(failed("the server redirects too often"))
}

/// Repeats a request that only reads, if the server is overloaded or drops the connection.
async fn execute_with_retries(client: &Client, request: Request) -> reqwest::Result<Response> {
    for delay in RETRY_DELAYS {
        let Some(copy) = request.try_clone().filter(|copy| copy.method().is_safe()) else {
            break;
        };
        match client.execute(copy).await {
            Ok(response) if matches!(response.status().as_u16(), 429 | 500 | 502..=504) => {}
            Err(cause) if !cause.is_connect() && !cause.is_timeout() => {}
            ended => return ended,
        }
        tokio::time::sleep(delay).await;
    }
    client.execute(request).await
}

/// Where the response's `Location` header leads.
pub(crate) fn location(response: &Response) -> Option<Url> {
    response
        .url()
        .join(response.headers().get(LOCATION)?.to_str().ok()?)
        .ok()
}

pub(crate) async fn body(response: Response, limit: u64) -> Result<Vec<u8>> {
    body_with_progress(response, limit, |_, _| ()).await
}

async fn body_with_progress(
    mut response: Response,
    limit: u64,
    mut progress: impl FnMut(u64, Option<u64>),
) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let announced = response.content_length();
    while announced.unwrap_or_default().max(content.len() as u64) <= limit {
        progress(content.len() as u64, announced);
        match tokio::time::timeout(MAX_SILENCE, response.chunk()).await {
            Ok(Ok(Some(chunk))) => content.extend(chunk),
            Ok(Ok(None)) => return Ok(content),
            Ok(Err(cause)) => {
                return Err(failed(format!(
                    "the download was cut short: {}",
                    root_cause(cause)
                )));
            }
            Err(_) => return Err(failed("the server sent nothing for a minute")),
        }
    }
    Err(failed(format!(
        "the server sent more than {}",
        ByteSize(limit)
    )))
}

fn unreachable(host: &str, cause: reqwest::Error) -> Error {
    let cause = root_cause(cause);
    let help = cause.contains("UnknownIssuer").then(|| {
        "if you trust the server, add its certificate or its issuer's to the system's, or name a file with it in SSL_CERT_FILE".to_owned()
    });
    failed(format!("cannot reach {host}: {cause}")).with_help(help)
}

/// The innermost cause, without the URL, whose query may be a credential.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
    root.map_or_else(|| error.to_string(), ToString::to_string)
}

pub(crate) fn failed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::System, message)
}
