//! The fields that writing a value and reading it back would change: those that serde skips, and
//! those with an `Arc`. When a reference is linked, the new value takes them over from the old.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput, Field};

/// The call that tells a registration about them. It is empty for a type that has none.
pub fn call(input: &DeriveInput) -> TokenStream {
    // The fields of a packed struct cannot be borrowed.
    if has_attribute(&input.attrs, "repr", &["packed"]) {
        return TokenStream::new();
    }
    let name = &input.ident;
    let mut variants = Vec::new();
    match &input.data {
        Data::Struct(data) => variants.push((quote!(#name), &data.fields)),
        Data::Enum(data) => {
            for syn::Variant { ident, fields, .. } in &data.variants {
                variants.push((quote!(#name::#ident), fields));
            }
        }
        Data::Union(_) => {}
    }
    let mut swaps = Vec::new();
    for (path, fields) in variants {
        for (_, member) in fields.iter().zip(fields.members()).filter(|(field, _)| is_kept(field)) {
            swaps.push(quote! {
                |one, other| ::save_hecs::__private::with_both::<#name>(one, other, |one, other| {
                    #[allow(irrefutable_let_patterns)]
                    if let (#path { #member: __one, .. }, #path { #member: __other, .. }) = (one, other) {
                        ::core::mem::swap(__one, __other)
                    }
                })
            });
        }
    }
    if swaps.is_empty() { TokenStream::new() } else { quote!(.keeping(&[#(#swaps),*])) }
}

fn is_kept(field: &Field) -> bool {
    has_attribute(&field.attrs, "serde", &["skip", "skip_serializing", "skip_deserializing"])
        || mentions(field.ty.to_token_stream(), &["Arc"])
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
