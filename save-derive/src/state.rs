//! `#[derive(SavedState)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Ident, LitInt, LitStr, Result, Token};

use crate::attr::{key, once, version};
use crate::expand::submit;

const USAGE: &str = "a field of the state takes `skip`, or any of `\"key\"` and `default`; \
                     after a key also `version = N` and `alias = \"old\"`";

#[derive(Default)]
struct FieldOptions {
    key: Option<LitStr>,
    version: Option<LitInt>,
    aliases: Vec<LitStr>,
    default: Option<()>,
    skip: Option<()>,
}

impl FieldOptions {
    fn of(field: &Field) -> Result<Self> {
        let mut options = Self::default();
        for attr in field.attrs.iter().filter(|attr| attr.path().is_ident("saveable")) {
            attr.parse_args_with(|input: ParseStream| options.parse(input))?;
            let needs_key = options.version.is_some() || !options.aliases.is_empty();
            let is_saved = options.key.is_some() || options.default.is_some();
            if needs_key && options.key.is_none() || is_saved && options.skip.is_some() {
                return Err(Error::new_spanned(attr, USAGE));
            }
        }
        Ok(options)
    }

    fn parse(&mut self, input: ParseStream) -> Result<()> {
        while !input.is_empty() {
            if input.peek(LitStr) && self.key.is_none() {
                self.key = Some(key(input, USAGE)?);
            } else {
                let name: Ident = input.parse().map_err(|error| Error::new(error.span(), USAGE))?;
                let has_value = input.parse::<Option<Token![=]>>()?.is_some();
                match (name.to_string().as_str(), has_value) {
                    ("default", false) => once(&mut self.default, (), &name)?,
                    ("skip", false) => once(&mut self.skip, (), &name)?,
                    ("version", true) => once(&mut self.version, version(input)?, &name)?,
                    ("alias", true) => self.aliases.push(key(input, USAGE)?),
                    _ => return Err(Error::new_spanned(name, USAGE)),
                }
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    }
}

pub fn derive(input: &DeriveInput) -> TokenStream {
    expand(input).unwrap_or_else(Error::into_compile_error)
}

fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let state = &input.ident;
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(state, "the state must be a struct"));
    };
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(&input.generics, "the state cannot be generic"));
    }
    let is_manual = is_manual(input)?;

    let private = quote!(::save_hecs::__private);
    let mut saved = Vec::new();
    let mut skipped = Vec::new();
    let mut declarations = Vec::new();
    let mut loaded = Vec::new();
    let mut submissions = Vec::new();
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        let options = FieldOptions::of(field)?;
        if options.skip.is_some() {
            skipped.push(member);
            continue;
        }
        let (ty, position) = (&field.ty, saved.len());
        let name = format!("{state}::{}", quote!(#member));
        let is_required = options.default.is_none();
        let taken = match &options.key {
            None => {
                declarations.push(quote_spanned!(ty.span()=> ::save_hecs::__private::StateField::of::<#ty>(#name, #is_required)));
                quote!(__restored.take_resource::<#ty>())
            }
            Some(key) => {
                let keyed = quote!(#private::Keyed<#ty, #state, #position>);
                let aliases = &options.aliases;
                let version = options.version.as_ref().map_or(quote!(1), |it| quote!(#it));
                declarations.push(
                    quote!(<#keyed>::field(#name, #is_required, #key, &[#(#aliases),*], #version)),
                );
                if !is_manual {
                    let fields = quote!(<#state as ::save_hecs::SavedState>::FIELDS);
                    submissions.push(submit(&quote!(#fields[#position].registration), key));
                }
                quote!(__restored.take_resource::<#keyed>().map(|__keyed| __keyed.0))
            }
        };
        if is_required {
            loaded.push(quote!(#taken.expect("the restore has checked it")));
        } else {
            loaded.push(quote_spanned!(ty.span()=> #taken.unwrap_or_default()));
        }
        saved.push(member);
    }
    if !is_manual {
        let name = state.to_string();
        let declaration = quote! {
            #private::Declaration(#name, |__registry| {
                #private::declare_required(__registry, <#state as ::save_hecs::SavedState>::FIELDS);
                ::core::result::Result::Ok(())
            })
        };
        submissions.push(submit(&declaration, &format!("state {state}")));
    }
    Ok(quote! {
        #[automatically_derived]
        impl ::save_hecs::SavedState for #state {
            const FIELDS: &'static [#private::StateField] = &[#(#declarations),*];

            fn values(&self) -> ::core::option::Option<::std::vec::Vec<&dyn ::core::any::Any>> {
                ::core::option::Option::Some(::std::vec![#(&self.#saved),*])
            }

            fn from_restored(__restored: &mut ::save_hecs::Restored) -> Self {
                Self { #(#saved: #loaded,)* #(#skipped: ::core::default::Default::default(),)* }
            }

            fn fill(&mut self, __restored: &mut ::save_hecs::Restored) {
                #(self.#saved = #loaded;)*
            }
        }
        #(#submissions)*
    })
}

fn is_manual(input: &DeriveInput) -> Result<bool> {
    let mut is_manual = false;
    for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("saveable")) {
        if !attr.parse_args::<Ident>().is_ok_and(|option| option == "manual") {
            let message = "the state itself takes only `manual`; keys go on its fields";
            return Err(Error::new_spanned(attr, message));
        }
        is_manual = true;
    }
    Ok(is_manual)
}
