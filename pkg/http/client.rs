//! Clients, and which proxy they go through.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Result, bail};
use reqwest::{Client, ClientBuilder, Proxy, redirect};
use url::{Host, Url};

use super::{no_proxy, tls};
use crate::error::Problem;

/// For a client of `url`'s server alone, with trust as in [`tls::config`]. It follows no redirects, since who may see
/// credentials is for the caller to say.
pub fn client_builder(
    url: &Url,
    authority: &[u8],
    own_host: Option<&str>,
) -> Result<ClientBuilder> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::config(authority, own_host)?)
        .user_agent(concat!("porter-kubernetes/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy();
    Ok(match proxy_for(url)? {
        Some(proxy) => builder.proxy(Proxy::all(proxy).map_err(reqwest::Error::without_url)?),
        None => builder,
    })
}

/// The client that downloads `url`.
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
        let client = client_builder(url, &[], None)?.build()?;
        Ok(clients.entry(proxy).or_insert(client).clone())
    })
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
    let exceptions = first_set(["NO_PROXY", "no_proxy"]);
    if local || exceptions.is_some_and(|(_, list)| no_proxy::exempts(&list, url)) {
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
