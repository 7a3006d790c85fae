//! URLs as they may be shown.

/// `url` without its credentials, query and fragment, which may all be secret. It need not be a valid URL.
pub fn printable(url: impl AsRef<str>) -> String {
    let url = url.as_ref();
    if let Ok(mut parsed) = url::Url::parse(url)
        && parsed
            .set_password(None)
            .and(parsed.set_username(""))
            .is_ok()
    {
        parsed.set_query(None);
        parsed.set_fragment(None);
        return parsed.into();
    }
    // An unescaped password may hold any delimiter, and a query may hold an `@`: keep only what can be neither.
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let start = rest.rfind('@').map_or(0, |at| at + 1);
    let end = rest.find(['?', '#']).unwrap_or(rest.len());
    if scheme.contains(['?', '#', '@']) {
        return "...".to_owned();
    }
    format!("{scheme}{}", rest.get(start..end).unwrap_or("..."))
}
