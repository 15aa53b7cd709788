//! Parses and checks `"key", option, option = value`.

use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{Data, DeriveInput, Error, Expr, Ident, LitInt, LitStr, Path, Result, Token, Type};

const OPTIONS: &str = "`version = N`, `alias = \"old\"`, `validate = path`, `with = module`, \
                       `drop_if_lost`, `lossy`, `whole`, `saved_form`, `system`, `shared` or \
                       `manual`";

pub struct Options {
    pub key: Expr,
    pub version: Option<LitInt>,
    pub aliases: Vec<LitStr>,
    pub validate: Option<Path>,
    pub with: Option<Path>,
    pub drop_if_lost: Option<Ident>,
    pub lossy: Option<Ident>,
    pub whole: Option<Ident>,
    /// `saved_form`, `system` or `shared`, which exclude each other.
    pub role: Option<Ident>,
    pub manual: Option<Ident>,
}

/// The arguments of `register!` and `registration!`.
pub struct Call {
    pub ty: Type,
    pub options: Options,
}

impl Parse for Call {
    fn parse(input: ParseStream) -> Result<Self> {
        let ty = input.parse()?;
        if input.parse::<Option<Token![,]>>()?.is_none() {
            return Err(Error::new_spanned(
                ty,
                "add the key that save files will hold: `Type, \"key\"`",
            ));
        }
        // A mod may know its keys only at run time, and a macro may build them.
        let options = if input.peek(LitStr) {
            input.parse()?
        } else {
            Options::after(input.parse()?, input)?
        };
        match &options.manual {
            Some(manual) => Err(Error::new_spanned(
                manual,
                "`manual` is for the derive; use `registration!` without it",
            )),
            None => Ok(Self { ty, options }),
        }
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let key = key(input, "expected the key first, as a string: `\"health\"`")?;
        Self::after(syn::parse_quote!(#key), input)
    }
}

impl Options {
    fn after(key: Expr, input: ParseStream) -> Result<Self> {
        let mut options = Self {
            key,
            version: None,
            aliases: Vec::new(),
            validate: None,
            with: None,
            drop_if_lost: None,
            lossy: None,
            whole: None,
            role: None,
            manual: None,
        };
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                options.parse_option(input)?;
            }
        }
        Ok(options)
    }

    /// The options of a type that derives.
    pub fn of(input: &DeriveInput) -> Result<Self> {
        check_item(input)?;
        let mut attrs = input.attrs.iter().filter(|attr| attr.path().is_ident("saveable"));
        let missing = || {
            let key = input.ident.to_string().to_lowercase();
            format!("add the key that save files will hold: `#[saveable(\"{key}\")]`")
        };
        match (attrs.next(), attrs.next()) {
            (None, _) => Err(Error::new_spanned(&input.ident, missing())),
            (Some(attr), None) if attr.meta.require_list().is_err() => {
                Err(Error::new_spanned(attr, missing()))
            }
            (Some(attr), None) => attr.parse_args(),
            (_, Some(second)) => {
                Err(Error::new_spanned(second, "put all options in one `#[saveable(..)]`"))
            }
        }
    }

    fn parse_option(&mut self, input: ParseStream) -> Result<()> {
        let name: Ident = input
            .parse()
            .map_err(|error| Error::new(error.span(), format!("expected {OPTIONS}")))?;
        let equals = |example: &str| {
            input
                .parse::<Token![=]>()
                .map_err(|_| Error::new_spanned(&name, format!("write `{name} = {example}`")))
        };
        let path = |example: &str| {
            equals(example)?;
            input.parse().map_err(|error| {
                Error::new(
                    error.span(),
                    format!("write a path without quotes: `{name} = {example}`"),
                )
            })
        };
        match name.to_string().as_str() {
            "version" => once(&mut self.version, equals("2").and_then(|_| version(input))?, &name),
            "validate" => once(&mut self.validate, path("check_health")?, &name),
            "with" => once(&mut self.with, path("my_module")?, &name),
            "drop_if_lost" => once(&mut self.drop_if_lost, name.clone(), &name),
            "lossy" => once(&mut self.lossy, name.clone(), &name),
            "whole" => once(&mut self.whole, name.clone(), &name),
            "saved_form" | "system" | "shared" => match self.role.replace(name.clone()) {
                Some(other) if other != name => Err(Error::new_spanned(
                    &name,
                    format!("`{name}` cannot go with `{other}`; remove one"),
                )),
                mut other => once(&mut other, name.clone(), &name),
            },
            "manual" => once(&mut self.manual, name.clone(), &name),
            "alias" => {
                equals("\"old\"")?;
                let alias = key(input, "expected the old key as a string: `alias = \"hp\"`")?;
                if self.aliases.iter().any(|other| other.value() == alias.value())
                    || self.key.to_token_stream().to_string() == alias.token().to_string()
                {
                    return Err(Error::new_spanned(
                        alias,
                        "this key is already given; remove the alias",
                    ));
                }
                self.aliases.push(alias);
                Ok(())
            }
            _ => Err(Error::new_spanned(
                &name,
                format!("unknown option `{name}`; expected {OPTIONS}"),
            )),
        }
    }
}

pub fn once<T>(slot: &mut Option<T>, value: T, name: &Ident) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::new_spanned(name, format!("`{name}` is given twice; remove one"))),
        None => Ok(()),
    }
}

pub fn key(input: ParseStream, expected: &str) -> Result<LitStr> {
    let key: LitStr = input.parse().map_err(|error| Error::new(error.span(), expected))?;
    match key.value().chars().next() {
        None => Err(Error::new_spanned(
            key,
            "a key cannot be empty; give a short name such as \"health\"",
        )),
        Some('$') => Err(Error::new_spanned(
            key,
            "keys that start with `$` are the library's; remove the `$`",
        )),
        Some(_) => Ok(key),
    }
}

pub fn version(input: ParseStream) -> Result<LitInt> {
    let expected = "a version is a whole number from 1 up: `version = 2`";
    let version: LitInt = input.parse().map_err(|error| Error::new(error.span(), expected))?;
    match version.base10_parse::<u32>() {
        Ok(1..) => Ok(version),
        _ => Err(Error::new_spanned(version, expected)),
    }
}

fn check_item(input: &DeriveInput) -> Result<()> {
    let name = &input.ident;
    if let Some(lifetime) = input.generics.lifetimes().next() {
        return Err(Error::new_spanned(
            lifetime,
            "a saved type must own its data; remove the lifetime",
        ));
    }
    if !input.generics.params.is_empty() {
        let message = format!(
            "each instance of a generic type needs its own key; remove the derive and write \
             `save_hecs::register!({name}<..>, \"key\");` for each"
        );
        return Err(Error::new_spanned(&input.generics, message));
    }
    match &input.data {
        Data::Union(data) => {
            Err(Error::new_spanned(data.union_token, "a union cannot be saved; use an enum"))
        }
        Data::Struct(_) | Data::Enum(_) => Ok(()),
    }
}
