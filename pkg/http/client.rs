//! Whom the client trusts, and which proxy it goes through.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Result, bail};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, redirect};
use url::{Host, Url};

use crate::error::Problem;

/// A builder that trusts nobody yet, and so costs nothing. Add roots with `tls_certs_only`.
pub fn client_builder() -> ClientBuilder {
    // Fails only when it has been done before.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it builds for every target"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .tls_certs_only([])
        .user_agent(concat!("porter-kubernetes/", env!("CARGO_PKG_VERSION")))
}

/// The client that downloads `url`. It follows no redirects, since who may see credentials is for `Request` to say.
pub(super) fn client_for(url: &Url) -> Result<Client> {
    thread_local! {
        // One for each proxy. Pooled connections belong to the runtime of the thread that opened them.
        static CLIENTS: RefCell<HashMap<Option<Url>, Client>> = RefCell::default();
    }
    let proxy = proxy_for(url)?;
    CLIENTS.with_borrow_mut(|clients| {
        if let Some(client) = clients.get(&proxy) {
            return Ok(client.clone());
        }
        let mut builder = client_builder()
            .tls_certs_only(roots())
            .redirect(redirect::Policy::none())
            .no_proxy();
        if let Some(proxy) = &proxy {
            let proxy = Proxy::all(proxy.clone()).map_err(reqwest::Error::without_url)?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&exceptions())));
        }
        Ok(clients.entry(proxy).or_insert(builder.build()?).clone())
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

fn exceptions() -> String {
    first_set(["NO_PROXY", "no_proxy"])
        .map(|(_, list)| list)
        .unwrap_or_default()
}

/// The proxy that the environment names for `url`. As with kubectl, this machine is always reached directly.
fn proxy_for(url: &Url) -> Result<Option<Url>> {
    let local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => true,
    };
    let names = if url.scheme() == "https" {
        ["HTTPS_PROXY", "https_proxy"]
    } else {
        ["HTTP_PROXY", "http_proxy"]
    };
    if local || exceptions() == "*" {
        return Ok(None);
    }
    let named = first_set(names).or_else(|| first_set(["ALL_PROXY", "all_proxy"]));
    let Some((name, value)) = named else {
        return Ok(None);
    };
    let value = if value.contains("://") {
        value
    } else {
        format!("http://{value}")
    };
    match Url::parse(&value) {
        Ok(proxy)
            if matches!(
                proxy.scheme(),
                "http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h"
            ) =>
        {
            Ok(Some(proxy))
        }
        _ => bail!(
            Problem::new(format!("`{name}` is not the URL of a proxy"))
                .hint("write one like `http://proxy.example.com:3128`")
        ),
    }
}

/// Porter sets a variable to nothing for a parameter that was left out, so empty means unset.
fn first_set(names: [&'static str; 2]) -> Option<(&'static str, String)> {
    names
        .into_iter()
        .filter_map(|name| Some((name, std::env::var(name).ok()?.trim().to_owned())))
        .find(|(_, value)| !value.is_empty())
}
