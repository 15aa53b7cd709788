//! Writes the saved form of a component that has a `saved_form` on some of its fields: a copy of the
//! type with those fields replaced, and the conversions between the two.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, ExprLit, Field, Fields, Ident, Lit, Meta, Result,
    Token, Type,
};

use crate::attr::Options;

const USAGE: &str = "on a field, `#[saveable]` takes only `saved_form = Type`; for `skip`, \
                     `default` or `alias` use `#[serde(..)]`";

/// The mirror's type. It is declared inside the registration's constant, so it is in nobody's way.
pub fn name() -> Ident {
    Ident::new("__SavedForm", Span::call_site())
}

/// The mirror of `input` and its `SavedForm`, or `None` if no field needs the context.
pub fn of(input: &DeriveInput, options: &Options) -> Result<Option<TokenStream>> {
    let mut arms = Arms::default();
    let (component, mirror) = (&input.ident, name());
    let item = match &input.data {
        Data::Struct(data) => {
            let fields = arms.add(&quote!(#component), &quote!(#mirror), &data.fields)?;
            let end = data.semi_token;
            quote!(struct #mirror #fields #end)
        }
        Data::Enum(data) => {
            let mut variants = Vec::new();
            for variant in &data.variants {
                if let Some(attr) = variant.attrs.iter().find(|it| it.path().is_ident("saveable")) {
                    let message = "`#[saveable]` cannot go on a variant; use `#[serde(..)]`";
                    return Err(Error::new_spanned(attr, message));
                }
                let (name, attrs) = (&variant.ident, serde_attributes(&variant.attrs));
                let fields =
                    arms.add(&quote!(#component::#name), &quote!(#mirror::#name), &variant.fields)?;
                variants.push(quote!(#(#attrs)* #name #fields));
            }
            quote!(enum #mirror { #(#variants),* })
        }
        Data::Union(_) => return Ok(None),
    };
    let Arms { first_form: Some(first_form), save, load, release } = arms else { return Ok(None) };
    check_options(options)?;

    let attrs = serde_attributes(&input.attrs);
    // A struct with `tag` writes its own name.
    let is_renamed = serde_options(&input.attrs).iter().any(|it| it.path().is_ident("rename"));
    let rename = (!is_renamed).then(|| component.to_string()).into_iter();
    Ok(Some(quote! {
        #[derive(::save_hecs::__private::serde::Serialize, ::save_hecs::__private::serde::Deserialize)]
        #[serde(crate = "::save_hecs::__private::serde" #(, rename = #rename)*)]
        #(#attrs)*
        #[allow(dead_code)]
        #item

        #[allow(unused_variables, clippy::clone_on_copy)]
        impl ::save_hecs::SavedForm for #mirror {
            type Component = #component;
            type Context = <#first_form as ::save_hecs::SavedForm>::Context;

            fn save(__live: &#component, __context: &Self::Context) -> Self {
                match __live { #(#save,)* }
            }

            fn load(self, __entity: ::save_hecs::hecs::Entity, __context: &mut Self::Context) -> #component {
                match self { #(#load,)* }
            }

            fn release(__live: &#component, __context: &mut Self::Context) {
                match __live { #(#release,)* }
            }
        }
    }))
}

/// These options work on the value that is saved, and the game cannot name the mirror.
fn check_options(options: &Options) -> Result<()> {
    let spans = [
        options.role.as_ref().map(Spanned::span),
        options.with.as_ref().map(Spanned::span),
        options.validate.as_ref().map(Spanned::span),
    ];
    let Some(span) = spans.into_iter().flatten().next() else { return Ok(()) };
    let message =
        "this cannot go with a field's `saved_form`; write a saved form for the whole component";
    Err(Error::new(span, message))
}

/// The arms of the three conversions: one for a struct, or one for each variant.
#[derive(Default)]
struct Arms {
    /// It decides the type of the context.
    first_form: Option<Type>,
    save: Vec<TokenStream>,
    load: Vec<TokenStream>,
    release: Vec<TokenStream>,
}

impl Arms {
    /// Adds the arms between the paths `live` and `saved`, and returns the mirror of `fields`.
    fn add(
        &mut self,
        live: &TokenStream,
        saved: &TokenStream,
        fields: &Fields,
    ) -> Result<TokenStream> {
        let members: Vec<_> = fields.members().collect();
        let bound: Vec<_> = (0..fields.len()).map(|index| format_ident!("__{index}")).collect();
        let mut declared = Vec::new();
        let mut saves = Vec::new();
        let mut loads = Vec::new();
        let mut releases = Vec::new();
        for (field, value) in fields.iter().zip(&bound) {
            let form = saved_form(field)?;
            let (attrs, name) = (serde_attributes(&field.attrs), field.ident.iter());
            let ty = form.as_ref().unwrap_or(&field.ty);
            declared.push(quote!(#(#attrs)* #(#name:)* #ty));
            let Some(form) = form else {
                saves.push(copy_of(field, value)?);
                loads.push(quote!(#value));
                continue;
            };
            let convert = quote_spanned!(form.span()=> <#form as ::save_hecs::SavedForm>);
            saves.push(quote!(#convert::save(#value, __context)));
            loads.push(quote!(#convert::load(#value, __entity, __context)));
            releases.push(quote!(#convert::release(#value, __context);));
            self.first_form.get_or_insert(form);
        }
        let pattern = quote!({ #(#members: #bound),* });
        self.save.push(quote!(#live #pattern => #saved { #(#members: #saves),* }));
        self.load.push(quote!(#saved #pattern => #live { #(#members: #loads),* }));
        self.release.push(quote!(#live #pattern => { #(#releases)* }));
        Ok(match fields {
            Fields::Named(_) => quote!({ #(#declared),* }),
            Fields::Unnamed(_) => quote!((#(#declared),*)),
            Fields::Unit => TokenStream::new(),
        })
    }
}

fn saved_form(field: &Field) -> Result<Option<Type>> {
    let mut form = None;
    for attr in field.attrs.iter().filter(|attr| attr.path().is_ident("saveable")) {
        let parsed = attr.parse_args_with(|input: ParseStream| {
            let name: Ident = input.parse()?;
            input.parse::<Token![=]>()?;
            Ok((name, input.parse::<Type>()?))
        });
        match parsed {
            Ok((name, ty)) if name == "saved_form" && form.is_none() => form = Some(ty),
            _ => return Err(Error::new_spanned(attr, USAGE)),
        }
    }
    Ok(form)
}

/// What the mirror holds for a plain field. One that is skipped need not be `Clone`.
fn copy_of(field: &Field, value: &Ident) -> Result<TokenStream> {
    let options = serde_options(&field.attrs);
    if !options.iter().any(|option| option.path().is_ident("skip")) {
        return Ok(quote_spanned!(field.ty.span()=> ::core::clone::Clone::clone(#value)));
    }
    for option in &options {
        if let Meta::NameValue(option) = option
            && option.path.is_ident("default")
            && let Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) = &option.value
        {
            let function: Expr = path.parse()?;
            return Ok(quote!(#function()));
        }
    }
    Ok(quote!(::core::default::Default::default()))
}

fn serde_attributes(attrs: &[Attribute]) -> Vec<&Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("serde")).collect()
}

/// serde's own derive reports those that cannot be parsed.
fn serde_options(attrs: &[Attribute]) -> Vec<Meta> {
    let mut options = Vec::new();
    for attr in serde_attributes(attrs) {
        let parsed = attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
        options.extend(parsed.unwrap_or_default());
    }
    options
}
