//! The attributes that register a function: `#[migration]` and `#[save_check]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{
    Error, FnArg, Ident, ItemFn, LitInt, LitStr, Result, ReturnType, Signature, Token, Type,
};

const USAGE: &str = "write `#[migration(\"key\", to = 2)]` for a component, or \
                     `#[migration(to = 1, description = \"..\")]` for the whole save";

struct Step {
    key: Option<LitStr>,
    to: LitInt,
    description: Option<LitStr>,
    /// The calls of `Migration`'s methods that the options about nested types stand for.
    nesting: TokenStream,
}

impl Parse for Step {
    fn parse(input: ParseStream) -> Result<Self> {
        let usage = |error: Error| Error::new(error.span(), USAGE);
        let key: Option<LitStr> = input.parse()?;
        let (mut to, mut description, mut first) = (None::<LitInt>, None, key.is_none());
        let mut nesting = TokenStream::new();
        while !input.is_empty() {
            if !std::mem::take(&mut first) {
                input.parse::<Token![,]>().map_err(usage)?;
            }
            let Some(name) = input.parse::<Option<Ident>>()? else { continue };
            input.parse::<Token![=]>().map_err(usage)?;
            match name.to_string().as_str() {
                "to" if to.is_none() => to = Some(input.parse().map_err(usage)?),
                "description" if description.is_none() => {
                    description = Some(input.parse().map_err(usage)?);
                }
                "before" | "after" | "converts" | "nested" => {
                    let arguments = nesting_arguments(&name, input)?;
                    nesting.extend(quote!(.#name(#arguments)));
                }
                _ => return Err(Error::new_spanned(name, USAGE)),
            }
        }
        let to = to.filter(|_| key.is_some() || description.is_some());
        let to = to.ok_or_else(|| input.error(USAGE))?;
        let lowest = 1 + u32::from(key.is_some());
        if !to.base10_parse::<u32>().is_ok_and(|to| to >= lowest) {
            let message = format!("`to` is the version after the step, so {lowest} or more");
            return Err(Error::new_spanned(to, message));
        }
        Ok(Self { key, to, description, nesting })
    }
}

/// Parses the value of the option `name`, which is about nested types.
fn nesting_arguments(name: &Ident, input: ParseStream) -> Result<TokenStream> {
    let key_and_version = || {
        let pair;
        syn::parenthesized!(pair in input);
        let (key, _, to): (LitStr, Token![,], LitInt) =
            (pair.parse()?, pair.parse()?, pair.parse()?);
        Ok(quote!(#key, #to))
    };
    let (parsed, example) = match name.to_string().as_str() {
        "converts" => (key_and_version(), "(\"key\", 2)"),
        "nested" => (input.parse().map(|it: syn::LitBool| quote!(#it)), "false"),
        _ => (input.parse().map(|it: LitStr| quote!(#it)), "\"key\""),
    };
    parsed.map_err(|error: Error| Error::new(error.span(), format!("write `{name} = {example}`")))
}

pub fn migration(arguments: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let Step { key, to, description, nesting } = syn::parse2(arguments)?;
    let (signature, name) = (&function.sig, &function.sig.ident);
    let Some(FnArg::Typed(input)) =
        signature.inputs.first().filter(|_| signature.inputs.len() <= 2)
    else {
        let message =
            "a step takes the old value or `&mut SaveData`, and then may take the context";
        return Err(Error::new_spanned(signature, message));
    };
    let (constructor, argument) = match (&key, &*input.ty) {
        (Some(key), Type::Reference(_)) => ("component_untyped", quote!(#key,)),
        (Some(key), _) => ("component", quote!(#key,)),
        (None, Type::Reference(_)) => ("save", quote!()),
        (None, other) => {
            let message = "a step of the whole save takes `&mut SaveData`; for one component, \
                           put its key first: `#[migration(\"key\", to = 2)]`";
            return Err(Error::new_spanned(other, message));
        }
    };
    let description = description.map_or_else(|| name.to_string(), |text| text.value());
    let (constructor, parameters) = match signature.inputs.len() {
        1 => (format_ident!("{constructor}"), quote!(__old)),
        _ => (format_ident!("{constructor}_with"), quote!(__old, __context)),
    };
    let constructor = quote!(::save_hecs::migrate::Migration::#constructor);
    let call = call(signature, &parameters);
    let add = quote_spanned! {signature.span()=>
        __registry.add_migration(#constructor(#argument #to, #description, |#parameters| #call) #nesting)
    };
    Ok(declare(name, &add))
}

pub fn save_check(arguments: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let signature = &function.sig;
    if !arguments.is_empty() {
        return Err(Error::new_spanned(arguments, "`#[save_check]` takes no options"));
    }
    if signature.inputs.len() != 2 {
        return Err(Error::new_spanned(signature, "a check takes `&SaveView` and `&mut Findings`"));
    }
    let call = call(signature, &quote!(__save, __findings));
    let add = quote_spanned! {signature.span()=>
        ::core::result::Result::Ok(__registry.add_check(|__save, __findings| #call))
    };
    Ok(declare(&signature.ident, &add))
}

/// Calls the function and gives a `Result`, whether or not it returns one.
fn call(signature: &Signature, arguments: &TokenStream) -> TokenStream {
    let name = &signature.ident;
    let returned = match &signature.output {
        ReturnType::Type(_, ty) => match &**ty {
            Type::Path(ty) => ty.path.segments.last(),
            _ => None,
        },
        ReturnType::Default => None,
    };
    // A component may well be called `MatchResult`.
    match returned.is_some_and(|ty| ty.ident == "Result" || ty.ident == "StepResult") {
        true => quote!(#name(#arguments).map_err(::core::convert::Into::into)),
        false => quote!(::core::result::Result::Ok(#name(#arguments))),
    }
}

fn declare(name: &Ident, add: &TokenStream) -> TokenStream {
    let name = name.to_string();
    quote! {
        #[allow(clippy::unit_arg, clippy::useless_conversion)]
        const _: () = {
            ::save_hecs::__submit! {
                #name,
                ::save_hecs::__private::Declaration(
                    ::core::concat!(::core::module_path!(), "::", #name),
                    |__registry| #add,
                )
            }
        };
    }
}
