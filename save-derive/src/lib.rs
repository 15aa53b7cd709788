//! The macros of `save-hecs`. Their documentation is there.

mod attr;
mod expand;
mod function;
mod kept;
mod mirror;
mod state;

use proc_macro::TokenStream;
use syn::{DeriveInput, ItemFn, parse_macro_input};

/// Registers a struct or enum under the key in its `#[saveable("key")]`.
#[proc_macro_derive(Saveable, attributes(saveable, serde))]
pub fn derive_saveable(input: TokenStream) -> TokenStream {
    expand::derive(&parse_macro_input!(input as DeriveInput)).into()
}

/// Declares the fields of a struct as the game's state outside its world.
#[proc_macro_derive(SavedState, attributes(saveable))]
pub fn derive_saved_state(input: TokenStream) -> TokenStream {
    state::derive(&parse_macro_input!(input as DeriveInput)).into()
}

/// Registers a type that cannot derive: `register!(Type, "key", options)`.
#[proc_macro]
pub fn register(input: TokenStream) -> TokenStream {
    let attr::Call { ty, options } = parse_macro_input!(input);
    expand::submit(&expand::registration(&ty, &options), &options.key).into()
}

/// Makes a `Registration` for an explicit registry: `registration!(Type, "key", options)`.
#[proc_macro]
pub fn registration(input: TokenStream) -> TokenStream {
    let attr::Call { ty, options } = parse_macro_input!(input);
    expand::registration(&ty, &options).into()
}

/// Registers a function as a migration step.
#[proc_macro_attribute]
pub fn migration(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    beside(&function, function::migration(arguments.into(), &function))
}

/// Registers a function as a check of whole saves.
#[proc_macro_attribute]
pub fn save_check(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    beside(&function, function::save_check(arguments.into(), &function))
}

/// The function stays even after an error, so that the one real error is the only one.
fn beside(function: &ItemFn, added: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    let added = added.unwrap_or_else(syn::Error::into_compile_error);
    quote::quote!(#function #added).into()
}
