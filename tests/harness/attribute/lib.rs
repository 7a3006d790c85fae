//! The harness's `#[test]`. Only a crate of its own can define an attribute.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

#[proc_macro_attribute]
pub fn test(_arguments: TokenStream, function: TokenStream) -> TokenStream {
    let mut call: TokenStream = "::harness::register!".parse().unwrap();
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, function))]);
    call
}
