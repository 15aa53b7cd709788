//! Each module at the top of a crate imports only those that come before it in the crate's list.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[test]
fn save_core_imports_only_downwards() {
    assert_layered(
        "save-core",
        "field_path error non_exhaustive prefetch sort parallel origin text pasted serde_facts json_text
         storage web codec section baseline envelope packs stored checksums body no_json json diff
         snapshot file summary rescue documents slots key_file cloud service store",
    );
}

#[test]
fn save_hecs_imports_only_downwards() {
    assert_layered(
        "save-hecs",
        "ecs type_map markers untaken report context values reference registry state world extension relink
         capture restore structure levels migrate rollback save_world service compat",
    );
}

/// The types that a feature of `save-hecs` may give a public method, which installs that feature.
const EXTENDED: [&str; 4] = ["Registry", "Registration", "SnapshotOptions", "RestoreOptions"];
const FEATURES: [&str; 4] = ["structure", "levels", "migrate", "rollback"];

fn assert_layered(name: &str, lowest_first: &str) {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
    let found = violations(&src, lowest_first);
    assert!(found.is_empty(), "in {name}/src:\n{}", found.join("\n"));
}

/// What breaks the order in the crate whose sources are in `src`. Test modules may import anything.
fn violations(src: &Path, lowest_first: &str) -> Vec<String> {
    let order: Vec<&str> = lowest_first.split_whitespace().collect();
    let files = scan_folder(src, &[]);
    let root = files.iter().find(|file| file.module.is_empty()).expect("there is a lib.rs");
    let homes = homes_of_root_names(root, &files, &order);
    let rank = |module: &str| order.iter().position(|listed| *listed == module);
    let test_modules = Vec::from_iter(files.iter().flat_map(|file| &file.test_modules));

    let mut found = Vec::new();
    for module in &order {
        if !files.iter().any(|file| file.top() == Some(module)) {
            found.push(format!("`{module}` is listed and does not exist"));
        }
    }
    for file in &files {
        let Some(own) = file.top() else { continue };
        if test_modules.iter().any(|module| file.module.starts_with(module)) {
            continue;
        }
        let path = file.path.strip_prefix(src).unwrap().display().to_string().replace('\\', "/");
        if rank(own).is_none() {
            found.push(format!("{path}: `{own}` is not listed"));
            continue;
        }
        for name in &file.names_in_root {
            let home = if rank(name).is_some() { Some(name) } else { homes.get(name) };
            match home {
                Some(home) if rank(home) > rank(own) => {
                    found.push(format!("{path}: `{name}` is in `{home}`, above `{own}`"));
                }
                None if name == "*" || root.modules.contains(name) => {
                    found.push(format!("{path}: `crate::{name}` could lead anywhere"));
                }
                // What is left comes from another crate, or is defined in lib.rs itself.
                _ => {}
            }
        }
        // A method that a higher module adds to a lower one's type is called with no import.
        // `key_file` says why it must.
        for name in &file.inherent_impls {
            let installs = FEATURES.contains(&own) && EXTENDED.contains(&name.as_str());
            if installs || own == "key_file" && name == "Key" {
                continue;
            }
            if !files.iter().any(|other| other.top() == Some(own) && other.types.contains(name)) {
                found.push(format!("{path}: `{name}` gets methods outside its own module"));
            }
        }
    }
    found.sort();
    found.dedup();
    found
}

/// The module that each re-export in lib.rs, and each macro, comes from.
fn homes_of_root_names(root: &File, files: &[File], order: &[&str]) -> HashMap<String, String> {
    let mut homes = HashMap::new();
    for (path, name) in &root.imports {
        let mut segments = path.iter().skip_while(|it| *it == "crate" || *it == "self");
        if let Some(module) = segments.next().filter(|first| order.contains(&first.as_str())) {
            assert_ne!(name, "*", "a glob in lib.rs hides which names come from `{module}`");
            homes.insert(name.clone(), module.clone());
        }
    }
    for file in files {
        for name in &file.macros {
            homes.extend(file.top().map(|module| (name.clone(), module.to_owned())));
        }
    }
    homes
}

/// What one source file declares and names.
#[derive(Default)]
struct File {
    path: PathBuf,
    /// Its path from the root of the crate.
    module: Vec<String>,
    /// For each path that leads through the root of the crate, the name that it takes there.
    names_in_root: Vec<String>,
    /// The path and the new name of each `use` outside any block.
    imports: Vec<(Vec<String>, String)>,
    modules: Vec<String>,
    test_modules: Vec<Vec<String>>,
    macros: Vec<String>,
    types: Vec<String>,
    inherent_impls: Vec<String>,
}

fn scan_folder(folder: &Path, module: &[String]) -> Vec<File> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut module = module.to_vec();
        if stem != "mod" && stem != "lib" {
            module.push(stem);
        }
        if path.is_dir() {
            files.extend(scan_folder(&path, &module));
        } else if path.extension() == Some("rs".as_ref()) {
            let tokens = fs::read_to_string(&path).unwrap().parse().unwrap();
            let mut file = File { path, module: module.clone(), ..File::default() };
            file.scan(tokens, &module, true);
            files.push(file);
        }
    }
    files
}

impl File {
    fn top(&self) -> Option<&str> {
        self.module.first().map(String::as_str)
    }

    /// Works on tokens, so that it sees into macros and not into comments or strings.
    fn scan(&mut self, tokens: TokenStream, module: &[String], is_outermost: bool) {
        let tokens = Vec::from_iter(tokens);
        let mut is_test_only = false;
        let mut at = 0;
        while at < tokens.len() {
            let next = text(&tokens, at + 1);
            match (&tokens[at], &*text(&tokens, at)) {
                (TokenTree::Group(group), _) => {
                    let content = group.stream().to_string().replace(' ', "");
                    if content == "cfg(test)" || content.starts_with("cfg(all(test,") {
                        is_test_only = true;
                    } else if group.delimiter() == Delimiter::Brace {
                        is_test_only = false;
                    }
                    self.scan(group.stream(), module, false);
                }
                (_, "mod") => {
                    let inner = [module, std::slice::from_ref(&next)].concat();
                    self.modules.push(next);
                    if std::mem::take(&mut is_test_only) {
                        self.test_modules.push(inner);
                    } else if let Some(TokenTree::Group(body)) = tokens.get(at + 2) {
                        self.scan(body.stream(), &inner, false);
                    }
                    at += 2;
                }
                (_, ";") => is_test_only = false,
                (_, "use") if is_outermost => self.imports.extend(paths(&tokens, &mut (at + 1))),
                // What follows `$crate` is resolved where the macro is used.
                (_, "$") if next == "crate" => at += 1,
                (_, "crate" | "super" | "self") if next == ":" || next == "as" => {
                    for (path, _) in paths(&tokens, &mut at) {
                        self.names_in_root.extend(name_in_root(&path, module));
                    }
                    continue;
                }
                (_, "macro_rules") => self.macros.push(text(&tokens, at + 2)),
                (_, "struct" | "enum" | "union" | "type" | "trait") => self.types.push(next),
                (_, "impl") if is_outermost && starts_item(&tokens, at) => {
                    self.inherent_impls.extend(type_of_inherent_impl(&tokens[at + 1..]));
                }
                _ => {}
            }
            at += 1;
        }
    }
}

/// The word or punctuation at `at`; empty for anything else.
fn text(tokens: &[TokenTree], at: usize) -> String {
    match tokens.get(at) {
        Some(token @ (TokenTree::Ident(_) | TokenTree::Punct(_))) => token.to_string(),
        _ => String::new(),
    }
}

/// Reads the path or tree of paths at `at`, as each path with the name that it is given.
fn paths(tokens: &[TokenTree], at: &mut usize) -> Vec<(Vec<String>, String)> {
    let mut path = Vec::new();
    loop {
        match tokens.get(*at) {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
                *at += 1;
                let inside = Vec::from_iter(group.stream());
                let mut found = Vec::new();
                for branch in inside.split(|token| token.to_string() == ",") {
                    for (rest, name) in paths(branch, &mut 0) {
                        found.push(([&path[..], &rest].concat(), name));
                    }
                }
                return found;
            }
            Some(token) => path.push(token.to_string()),
            None => return Vec::new(),
        }
        *at += 1;
        if text(tokens, *at) != ":" || text(tokens, *at + 1) != ":" {
            let is_renamed = text(tokens, *at) == "as";
            let name =
                if is_renamed { text(tokens, *at + 1) } else { path[path.len() - 1].clone() };
            return vec![(path, name)];
        }
        *at += 2;
    }
}

/// The name that `path`, written in `module`, takes from the root; `*` for the root as a whole.
fn name_in_root(path: &[String], module: &[String]) -> Option<String> {
    let mut depth = module.len();
    for segment in path {
        match segment.as_str() {
            "crate" => depth = 0,
            "super" => depth -= 1,
            "self" => {}
            _ => return (depth == 0).then(|| segment.clone()),
        }
    }
    (depth == 0).then(|| "*".to_owned())
}

/// Whether the token at `at` follows an item or an attribute, and so is not part of a signature.
fn starts_item(tokens: &[TokenTree], at: usize) -> bool {
    at == 0 || matches!(&*text(tokens, at - 1), "" | ";")
}

/// The type that the tokens after an `impl` give methods, unless they implement a trait.
fn type_of_inherent_impl(tokens: &[TokenTree]) -> Option<String> {
    let mut name = None;
    let mut open_brackets = 0;
    for (at, token) in tokens.iter().enumerate() {
        match (token, &*text(tokens, at)) {
            (TokenTree::Group(group), _) if group.delimiter() == Delimiter::Brace => break,
            (_, "<") => open_brackets += 1,
            (_, ">") if text(tokens, at - 1) != "-" => open_brackets -= 1,
            _ if open_brackets > 0 => {}
            (_, "for") => return None,
            (_, "where") => break,
            (TokenTree::Ident(word), _) => name = Some(word.to_string()),
            _ => {}
        }
    }
    name
}

/// The violations in a crate of two modules, the lower of which has this file.
fn violations_with(path: &str, code: &str) -> Vec<String> {
    let src = tempfile::tempdir().unwrap();
    fs::create_dir(src.path().join("low")).unwrap();
    let root = "mod high; mod low; pub use high::{Up, Up as Renamed}; pub use low::Down;
                pub use other_crate::Foreign; pub mod prelude { pub use crate::Up; }";
    let files = [
        ("lib.rs", root),
        ("high.rs", "use crate::low::Down; pub struct Up; macro_rules! shout { () => {} }"),
        ("low/mod.rs", "pub struct Down; #[cfg(test)] mod tests; mod inner;"),
        (path, code),
    ];
    for (path, code) in files {
        fs::write(src.path().join(path), code).unwrap();
    }
    violations(src.path(), "low high")
}

#[test]
fn every_way_upwards_is_found() {
    for code in [
        "use crate::high::Up;",
        "use crate::{low::Down, high::{self, Up}};",
        "use {std::fmt, crate::high};",
        "use super::super::high;",
        "use super::{super::high::Up, Down};",
        "mod deeper { use super::super::super::high; }",
        "use crate::Up;",
        "use crate::{Down, Renamed as Other};",
        "use crate::prelude::Up;",
        "use crate::*;",
        "use crate as root;",
        "fn f() { let _ = vec![crate::high::Up]; }",
        "fn f(_: Vec<crate::Up>) { }",
        "fn f() { crate::shout!(); }",
        "#[cfg(test)] use std::fmt; mod not_a_test { use crate::high; }",
    ] {
        let found = violations_with("low/inner.rs", code);
        assert!(!found.is_empty() && found[0].starts_with("low/inner.rs: "), "{code}: {found:?}");
    }
    assert_eq!(
        violations_with("high.rs", "pub struct Up; impl<T: Fn() -> u8> crate::Down<T> { }"),
        ["high.rs: `Down` gets methods outside its own module"]
    );
    assert_eq!(violations_with("new.rs", ""), ["new.rs: `new` is not listed"]);
}

#[test]
fn what_does_not_lead_upwards_is_allowed() {
    for code in [
        "use crate::{Down, Foreign, low::inner}; use super::high; impl Down { }",
        "/// See [`crate::high`].\npub(crate) const TEXT: &str = \"crate::high\"; // crate::high",
        "#[cfg(test)] mod tests { use crate::high; }",
        "impl Clone for Foreign { } fn f() -> impl Sized { }",
    ] {
        assert_eq!(violations_with("low/inner.rs", code), [""; 0], "{code}");
    }
    assert_eq!(violations_with("low/tests.rs", "use crate::high;"), [""; 0]);
}
