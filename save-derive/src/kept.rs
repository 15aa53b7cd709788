//! The fields that writing a value and reading it back would change: those that serde skips, and
//! those with an `Arc`. When a reference is linked, the new value takes them over from the old.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput};

/// The call that tells a registration about them. It is empty for a type that has none.
pub fn call(input: &DeriveInput) -> TokenStream {
    let Data::Struct(data) = &input.data else { return TokenStream::new() };
    // The fields of a packed struct cannot be borrowed.
    if has_attribute(&input.attrs, "repr", &["packed"]) {
        return TokenStream::new();
    }
    let name = &input.ident;
    let mut swaps = Vec::new();
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        let skips = ["skip", "skip_serializing", "skip_deserializing"];
        if has_attribute(&field.attrs, "serde", &skips)
            || mentions(field.ty.to_token_stream(), &["Arc"])
        {
            swaps.push(quote! {
                |one, other| ::save_hecs::__private::with_both::<#name>(one, other, |one, other| {
                    ::core::mem::swap(&mut one.#member, &mut other.#member)
                })
            });
        }
    }
    if swaps.is_empty() { TokenStream::new() } else { quote!(.keeping(&[#(#swaps),*])) }
}

fn has_attribute(attributes: &[Attribute], name: &str, words: &[&str]) -> bool {
    let mut named = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    named.any(|attribute| mentions(attribute.meta.to_token_stream(), words))
}

fn mentions(tokens: TokenStream, words: &[&str]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => words.iter().any(|word| ident == word),
        TokenTree::Group(group) => mentions(group.stream(), words),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
