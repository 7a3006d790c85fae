//! Whom the client trusts, and which proxy it goes through.

use std::cell::OnceCell;

use anyhow::{Result, anyhow};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, redirect};
use url::{Host, Url};

/// A builder that trusts nobody yet, and so costs nothing. Add roots with `tls_certs_only`.
pub fn client_builder() -> ClientBuilder {
    // Fails only when it has been done before.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds for every target")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().tls_certs_only([]).user_agent(concat!("porter-kubernetes/", env!("CARGO_PKG_VERSION")))
}

/// The client for downloads. It follows no redirects, since who may see credentials is for `Request` to say.
pub(super) fn shared() -> Result<Client> {
    thread_local! {
        // Pooled connections belong to the runtime of the thread that opened them.
        static CLIENT: OnceCell<Client> = const { OnceCell::new() };
    }
    CLIENT.with(|cell| {
        if let Some(client) = cell.get() {
            return Ok(client.clone());
        }
        let client =
            client_builder().tls_certs_only(roots()).proxy(proxy()).redirect(redirect::Policy::none()).build()?;
        Ok(cell.get_or_init(|| client).clone())
    })
}

/// The system's trust store, which may be absent or hold certificates that rustls cannot read, and Mozilla's roots.
fn roots() -> impl Iterator<Item = Certificate> {
    let system = rustls_native_certs::load_native_certs().certs.into_iter();
    system
        .filter(|root| rustls::RootCertStore::empty().add(root.clone()).is_ok())
        .chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned())
        .filter_map(|root| Certificate::from_der(&root).ok())
}

fn proxy() -> Proxy {
    let exceptions = first_set(["NO_PROXY", "no_proxy"]).and_then(|(_, list)| NoProxy::from_string(&list));
    Proxy::custom(|url| proxy_for(url).ok().flatten()).no_proxy(exceptions)
}

/// The proxy that the environment names for `url`. As with kubectl, this machine is always reached directly.
pub(super) fn proxy_for(url: &Url) -> Result<Option<Url>> {
    let local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => true,
    };
    let names = if url.scheme() == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    let named = first_set(names).or_else(|| first_set(["ALL_PROXY", "all_proxy"]));
    let Some((name, value)) = named.filter(|_| !local) else { return Ok(None) };
    let value = if value.contains("://") { value } else { format!("http://{value}") };
    Url::parse(&value).map(Some).map_err(|error| anyhow!("`{name}` is not a URL: {error}"))
}

/// Porter sets a variable to nothing for a parameter that was left out, so empty means unset.
fn first_set(names: [&'static str; 2]) -> Option<(&'static str, String)> {
    names
        .into_iter()
        .filter_map(|name| Some((name, std::env::var(name).ok()?.trim().to_owned())))
        .find(|(_, value)| !value.is_empty())
}
