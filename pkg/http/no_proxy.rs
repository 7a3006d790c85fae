//! The hosts that `NO_PROXY` names, in the forms that Go and curl take.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

pub fn exempts(list: &str, url: &Url) -> bool {
    list.split([',', ' ', '\t'])
        .any(|entry| !entry.is_empty() && names(&entry.to_lowercase(), url))
}

fn names(entry: &str, url: &Url) -> bool {
    if entry == "*" {
        return true;
    }
    let (host, port) = split_port(entry);
    if port.is_some() && port != url.port_or_known_default() {
        return false;
    }
    match url.host() {
        Some(Host::Domain(name)) => covers_name(host.trim_end_matches('.'), name),
        Some(Host::Ipv4(address)) => covers_address(host, address.into()),
        Some(Host::Ipv6(address)) => covers_address(host, address.into()),
        None => false,
    }
}

fn split_port(entry: &str) -> (&str, Option<u16>) {
    // An IPv6 address has a port only after brackets.
    if let Some((host, port)) = entry.rsplit_once(':')
        && (host.ends_with(']') || !host.contains(':'))
        && let Ok(port) = port.parse()
    {
        return (host, Some(port));
    }
    (entry, None)
}

fn covers_name(pattern: &str, name: &str) -> bool {
    let (domain, is_itself_covered) = match pattern.strip_prefix("*.") {
        Some(domain) => (domain, false),
        None => (pattern.trim_start_matches('.'), true),
    };
    // A URL holds an international name in its ASCII form.
    let Ok(Host::Domain(domain)) = Host::parse(domain) else {
        return false;
    };
    match name.trim_end_matches('.').strip_suffix(&domain) {
        Some("") => is_itself_covered,
        Some(front) => front.ends_with('.'),
        None => false,
    }
}

fn covers_address(pattern: &str, address: IpAddr) -> bool {
    match pattern.parse::<IpNet>() {
        Ok(network) => network.contains(&address),
        Err(_) => pattern.trim_matches(['[', ']']).parse() == Ok(address),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{jumble, samples};

    #[test]
    fn an_entry_covers_its_hosts_and_no_others() {
        for (list, covered, other) in [
            ("*.corp.test", "a.b.corp.test", "corp.test"),
            (".corp.test", "corp.test", "acorp.test"),
            ("x, CORP.test.", "a.corp.test.", "corp.test.x.test"),
            ("a.test:8080", "b.a.test:8080", "a.test"),
            ("*.a.test:443", "b.a.test", "b.a.test:80"),
            ("bücher.test", "bücher.test", "bucher.test"),
            ("192.0.2.0/25", "192.0.2.7:1", "192.0.2.128"),
            ("192.0.2.1:443", "192.0.2.1", "192.0.2.1:1"),
            ("2001:db8::1", "[2001:db8::1]:1", "[2001:db8::]:1"),
            ("[2001:db8::1]:1", "[2001:db8::1]:1", "[2001:db8::1]"),
            ("2001:db8::/32", "[2001:db8::5]", "[2001:db9::5]"),
        ] {
            let is_exempt = |host| exempts(list, &format!("https://{host}").parse().unwrap());
            assert!(is_exempt(covered) && !is_exempt(other), "{list}");
        }
    }

    #[test]
    fn only_a_star_covers_a_host_that_the_list_does_not_name() {
        let url = "https://a.example".parse().unwrap();
        let pieces = ["*.", ".", ",", " ", ":", "443", "[", "]", "/0", "é", "b"];
        for list in samples(jumble(&pieces, 0..=6), 500) {
            assert!(!exempts(&list, &url), "{list}");
            assert!(exempts(&format!("{list},*"), &url), "{list}");
        }
    }
}
