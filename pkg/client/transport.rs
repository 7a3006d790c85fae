//! The layers between the `kube` crate and the proxy.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, RETRY_AFTER, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use serde_json::Value;
use tower::layer::layer_fn;
use tower::util::BoxCloneService;
use tower::{Layer, ServiceBuilder, ServiceExt, service_fn};

use super::error::ApiError;
use super::notices::Notices;
use super::proxy::Proxy;
use super::throttle::Throttle;
use crate::event;
use crate::object::mask::Redactor;
use crate::settings::Timeout;

/// A little over the API server's own limit.
pub const REPLY_DEADLINE: Timeout = Timeout::seconds(70);

/// Marks a request whose reply goes on for long. It takes no turn, and only its start has a deadline.
#[derive(Clone)]
pub struct Streamed;

/// Marks a request for a kind that the user did not name, whose deprecation is no news to them.
#[derive(Clone)]
pub struct Unwarned;

type Reply = Result<Response<UnsyncBoxBody<Bytes, ApiError>>, ApiError>;
type Next = BoxCloneService<Request<Bytes>, Response<UnsyncBoxBody<Bytes, ApiError>>, ApiError>;

/// Every failure reaches kube as an [`ApiError`], and only a 401 is retried.
pub fn kube_client(proxy: Arc<Proxy>, notices: Arc<Notices>) -> kube::Client {
    let throttle = Arc::new(Throttle::new());
    let layers = ServiceBuilder::new()
        .layer(around(move |request, next| {
            in_turn(Arc::clone(&throttle), request, next)
        }))
        .layer(around(with_new_credentials))
        .layer(around(within_deadline))
        .layer(around(failing_by_status))
        .layer(around(move |request, next| {
            reported(Arc::clone(&notices), request, next)
        }))
        .service(BoxCloneService::new(service_fn(move |request| {
            through_proxy(Arc::clone(&proxy), request)
        })));
    let entry = service_fn(move |request| prepared(request, layers.clone()));
    // Each request names its namespace.
    kube::Client::new(entry, "")
}

fn around<Answering: Future<Output = Reply> + Send + 'static>(
    handle: impl Fn(Request<Bytes>, Next) -> Answering + Clone + Send + 'static,
) -> impl Layer<Next, Service = Next> {
    layer_fn(move |next: Next| {
        let handle = handle.clone();
        BoxCloneService::new(service_fn(move |request| handle(request, next.clone())))
    })
}

async fn prepared(request: Request<kube::client::Body>, next: Next) -> Reply {
    const AGENT: &str = concat!("porter-kubernetes/", env!("CARGO_PKG_VERSION"));
    let (mut head, body) = request.into_parts();
    let json = HeaderValue::from_static("application/json");
    head.headers.entry(ACCEPT).or_insert(json);
    head.headers
        .insert(USER_AGENT, HeaderValue::from_static(AGENT));
    let body = body.collect_bytes().await?;
    next.oneshot(Request::from_parts(head, body)).await
}

fn is_streamed(request: &Request<Bytes>) -> bool {
    request.extensions().get::<Streamed>().is_some()
}

async fn in_turn(throttle: Arc<Throttle>, request: Request<Bytes>, next: Next) -> Reply {
    if is_streamed(&request) {
        return next.oneshot(request).await;
    }
    throttle.in_turn(next.oneshot(request)).await
}

/// kubectl asks its auth plugin for a new token when it sees a 401, but passes the 401 on. The server has done nothing
/// by then, so even a write can go again.
async fn with_new_credentials(request: Request<Bytes>, next: Next) -> Reply {
    match next.clone().oneshot(request.clone()).await {
        Err(error) if error.is_unauthorized() => {}
        reply => return reply,
    }
    next.oneshot(request).await
}

async fn within_deadline(request: Request<Bytes>, next: Next) -> Reply {
    let exchange = async {
        if is_streamed(&request) {
            return next.oneshot(request).await;
        }
        let (head, body) = next.oneshot(request).await?.into_parts();
        let whole = Full::new(body.collect().await?.to_bytes());
        let body = whole.map_err(|never| match never {}).boxed_unsync();
        Ok(Response::from_parts(head, body))
    };
    let silence = || ApiError::no_reply(format!("no reply within {REPLY_DEADLINE}"));
    let reply = REPLY_DEADLINE.start().within(exchange).await;
    reply.ok_or_else(silence)?
}

async fn failing_by_status(request: Request<Bytes>, next: Next) -> Reply {
    let sent = SecretPart::of(&request);
    let response = next.oneshot(request).await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let mut error = ApiError::from_reply(head.status.as_u16(), &body.collect().await?.to_bytes());
    error.retry_after = retry_after(&head.headers);
    error.message = sent.redact(&error.message);
    Err(error)
}

async fn reported(notices: Arc<Notices>, request: Request<Bytes>, next: Next) -> Reply {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let is_unwarned = request.extensions().get::<Unwarned>().is_some();
    let sent = SecretPart::of(&request);
    let response = next.oneshot(request).await?;
    // kube starts a query with `?&`, and leaves the `?` of an empty one.
    let target = uri.to_string().replacen("?&", "?", 1);
    let (target, code) = (target.trim_end_matches('?'), response.status().as_u16());
    event::debug(format_args!("{method} {target}: {code}"));
    if is_unwarned {
        return Ok(response);
    }
    for header in response.headers().get_all(WARNING) {
        let warning = sent.redact(&warning_text(header));
        if notices.is_new(&warning) {
            event::warn(warning);
        }
    }
    Ok(response)
}

async fn through_proxy(proxy: Arc<Proxy>, request: Request<Bytes>) -> Reply {
    let response = proxy.send(request).await?;
    Ok(response.map(|body| body.map_err(|_| ApiError::dropped()).boxed_unsync()))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    match headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()? {
        0 => None,
        seconds => Some(Duration::from_secs(seconds)),
    }
}

/// From `299 - "text"`, with backslash escapes.
fn warning_text(header: &HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.find('"').map_or("", |start| &header[start..]);
    serde_json::from_str(quoted).unwrap_or_else(|_| header.to_string())
}

/// What a request sent of a Secret, which the server may echo.
struct SecretPart(Bytes);

impl SecretPart {
    fn of(request: &Request<Bytes>) -> Self {
        if request.uri().path().contains("/secrets") {
            Self(request.body().clone())
        } else {
            Self(Bytes::new())
        }
    }

    fn redact(&self, text: &str) -> String {
        let part = serde_json::from_slice::<Value>(&self.0).ok();
        Redactor::of_secret_parts(&part).redact(text)
    }
}
