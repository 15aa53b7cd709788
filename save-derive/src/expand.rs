//! Generates registrations.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::DeriveInput;
use syn::spanned::Spanned;

use crate::attr::Options;
use crate::{kept, mirror};

pub fn derive(input: &DeriveInput) -> TokenStream {
    let name = &input.ident;
    let (registration, rest) = match Options::of(input).and_then(|it| derived(input, it)) {
        Ok((registration, options)) => {
            let constant = quote!(<#name as ::save_hecs::Saveable>::REGISTRATION);
            (registration, options.manual.is_none().then(|| submit(&constant, &options.key)))
        }
        // The impl is still there, so that the one real error is the only one.
        Err(error) => (quote!(::save_hecs::__private::STUB), Some(error.to_compile_error())),
    };
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    quote! {
        #[automatically_derived]
        impl #generics ::save_hecs::Saveable for #name #arguments #bounds {
            const REGISTRATION: ::save_hecs::Registration = #registration;
        }
        #rest
    }
}

/// The registration of the type itself, or of its mirror if a field has a saved form.
fn derived(input: &DeriveInput, mut options: Options) -> syn::Result<(TokenStream, Options)> {
    let Some(mirror) = mirror::of(input, &options)? else {
        let registration = registration(&input.ident, &options);
        let kept = options.role.is_none().then(|| kept::call(input));
        return Ok((quote!(#registration #kept), options));
    };
    options.role = Some(format_ident!("saved_form"));
    let registration = registration(&mirror::name(), &options);
    Ok((quote!({ #mirror #registration }), options))
}

/// A constant expression of type `Registration`.
pub fn registration(ty: &impl ToTokens, options: &Options) -> TokenStream {
    let Options { key, aliases, .. } = options;
    let (form_item, form) = match (&options.with, &options.validate) {
        (None, None) => (None, quote_spanned!(ty.span()=> ::save_hecs::__private::Plain<#ty>)),
        _ => (Some(custom_form(ty, options)), quote!(__SaveForm)),
    };
    let role = options.role.as_ref().map(ToString::to_string);
    let base = match role.as_deref() {
        Some("saved_form") => {
            quote_spanned!(ty.span()=> ::save_hecs::Registration::converted::<#form>(#key))
        }
        _ => quote_spanned! {ty.span()=>
            ::save_hecs::Registration::direct::<#form>(#key, ::save_hecs::__private::Copier::<#ty>::COPY)
        },
    };
    let structure = match role.as_deref() {
        Some("system") => quote_spanned!(ty.span()=> .system::<#ty>()),
        Some("shared") => {
            quote_spanned!(ty.span()=> .shared::<#ty>(::core::concat!(#key, "/same-as"), &[#(::core::concat!(#aliases, "/same-as")),*]))
        }
        _ => TokenStream::new(),
    };
    let version = options.version.iter();
    let drop_if_lost = options.drop_if_lost.iter();
    let lossy = options.lossy.iter();
    let whole = options.whole.iter();
    quote! {{
        #[allow(unused_imports)]
        use ::save_hecs::__private::NotCopy as _;
        #form_item
        #base #structure.aliases(&[#(#aliases),*]) #(.version(#version))* #(.#drop_if_lost())* #(.#lossy())* #(.#whole())*
    }}
}

fn custom_form(ty: &impl ToTokens, options: &Options) -> TokenStream {
    let private = quote!(::save_hecs::__private);
    let (serialize, deserialize) = match &options.with {
        Some(module) => (
            quote_spanned!(module.span()=> #module::serialize),
            quote_spanned!(module.span()=> #module::deserialize),
        ),
        None => (
            quote_spanned!(ty.span()=> <#ty as #private::serde::Serialize>::serialize),
            quote_spanned!(ty.span()=> <#ty as #private::serde::Deserialize>::deserialize),
        ),
    };
    let check = options.validate.iter();
    quote! {
        struct __SaveForm;
        impl #private::Form for __SaveForm {
            type Value = #ty;
            #(const CHECK: ::core::option::Option<fn(&#ty, &mut ::save_hecs::Findings)> = ::core::option::Option::Some(#check);)*
            #[inline]
            fn serialize<__S: #private::serde::Serializer>(value: &#ty, serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                #serialize(value, serializer)
            }
            #[inline]
            fn deserialize<'de, __D: #private::serde::Deserializer<'de>>(deserializer: __D) -> ::core::result::Result<#ty, __D::Error> {
                #deserialize(deserializer)
            }
        }
    }
}

/// Puts a constant in the program-wide registry.
pub fn submit(constant: &TokenStream, key: &impl ToTokens) -> TokenStream {
    quote!(::save_hecs::__submit! { #key, #constant })
}
