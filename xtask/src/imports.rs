//! Finds which source files of a crate import from which others.
//!
//! A re-export is followed to the file that defines the item, so a `mod.rs` that only declares and
//! re-exports its children imports nothing. Unit tests are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// For each file, the files that define what it names.
pub type Imports = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

/// A path such as `crate::os::disk`, split at each `::`.
type Segments = Vec<String>;

/// What one file declares and names.
#[derive(Default)]
struct SourceFile {
    path: PathBuf,
    /// The path behind each name that a `use` brings in.
    uses: BTreeMap<String, Segments>,
    /// Every path in the file's code, and those of its private `use` lines.
    named: Vec<Segments>,
}

/// The files of a crate, by the path of their module from the crate's root.
struct Crate(BTreeMap<Segments, SourceFile>);

/// Reads the crate whose `lib.rs` or `main.rs` is `root`.
pub fn of_crate(root: &Path) -> Result<Imports> {
    let mut modules = Crate(BTreeMap::new());
    modules.read(Vec::new(), root)?;

    let mut imports = Imports::new();
    for (module, file) in &modules.0 {
        let sources = file
            .named
            .iter()
            .filter_map(|path| modules.defining_file(module, path));
        let others = sources
            .filter(|&source| source != file.path)
            .map(Path::to_owned);
        imports.insert(file.path.clone(), others.collect());
    }
    Ok(imports)
}

/// The largest sets of files in which each leads to every other by imports.
pub fn circles(imports: &Imports) -> BTreeSet<BTreeSet<&Path>> {
    let reached: BTreeMap<_, _> = imports
        .keys()
        .map(|file| (file.as_path(), reached_from(imports, file)))
        .collect();
    let circle_through = |file: &Path| -> BTreeSet<_> {
        reached[file]
            .iter()
            .copied()
            .filter(|other| reached[other].contains(file))
            .collect()
    };
    imports
        .keys()
        .map(|file| circle_through(file))
        .filter(|circle| !circle.is_empty())
        .collect()
}

fn reached_from<'a>(imports: &'a Imports, start: &Path) -> BTreeSet<&'a Path> {
    let mut reached = BTreeSet::new();
    let mut pending = Vec::from_iter(&imports[start]);
    while let Some(file) = pending.pop() {
        if reached.insert(file.as_path()) {
            pending.extend(&imports[file]);
        }
    }
    reached
}

impl Crate {
    /// Reads the file of `module`, and those of the modules below it.
    fn read(&mut self, module: Segments, path: &Path) -> Result<()> {
        let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        let syntax = syn::parse_file(&text).with_context(|| path.display().to_string())?;
        let mut file = SourceFile {
            path: path.to_owned(),
            ..SourceFile::default()
        };

        for item in syntax.items {
            match item {
                Item::Use(line) => {
                    for (name, target) in flatten(&line.tree, Vec::new()) {
                        // A trait is imported for its methods, and may never be named again.
                        if matches!(line.vis, Visibility::Inherited) {
                            file.named.push(target.clone());
                        }
                        file.uses.insert(name, target);
                    }
                }
                Item::Mod(child) if child.ident == "tests" => {}
                // A file that is borrowed from another crate is checked there.
                Item::Mod(child)
                    if child
                        .attrs
                        .iter()
                        .any(|attribute| attribute.path().is_ident("path")) =>
                {
                    file.uses
                        .insert(child.ident.to_string(), vec![child.ident.to_string()]);
                }
                Item::Mod(child) if child.content.is_none() => {
                    let name = child.ident.to_string();
                    let single = path.with_file_name(format!("{name}.rs"));
                    let nested = path.with_file_name(&name).join("mod.rs");
                    let child_path = if single.exists() { single } else { nested };
                    self.read([&module[..], &[name]].concat(), &child_path)?;
                }
                item => collect_paths(item.into_token_stream(), &mut file.named),
            }
        }

        self.0.insert(module, file);
        Ok(())
    }

    /// `None` if `path`, as written in `module`, names a module or something of another crate.
    fn defining_file(&self, module: &[String], path: &[String]) -> Option<&Path> {
        let (first, rest) = path.split_first()?;
        let file = &self.0[module];
        let child = [module, std::slice::from_ref(first)].concat();

        match first.as_str() {
            "crate" => self.defining_file(&[], rest),
            "self" => self.defining_file(module, rest),
            "super" => self.defining_file(module.split_last()?.1, rest),
            // A function may have the name of the module that it comes from.
            _ if self.0.contains_key(&child)
                && !(rest.is_empty() && file.uses.contains_key(first)) =>
            {
                self.defining_file(&child, rest)
            }
            _ => match file.uses.get(first) {
                Some(target) if target[0] == *first && !self.0.contains_key(&child) => None,
                Some(target) => self.defining_file(module, &[target, rest].concat()),
                None => Some(&file.path),
            },
        }
    }
}

/// Each name that a `use` brings in, with its path.
fn flatten(tree: &UseTree, prefix: Segments) -> Vec<(String, Segments)> {
    let extended = |name: &syn::Ident| {
        let mut path = prefix.clone();
        path.extend((name != "self").then(|| name.to_string()));
        path
    };
    match tree {
        UseTree::Path(path) => flatten(
            &path.tree,
            [&prefix[..], &[path.ident.to_string()]].concat(),
        ),
        UseTree::Name(leaf) => {
            let path = extended(&leaf.ident);
            vec![(path.last().cloned().unwrap_or_default(), path)]
        }
        UseTree::Rename(leaf) => vec![(leaf.rename.to_string(), extended(&leaf.ident))],
        // No module has an item of that name, so it leads to the module's own file.
        UseTree::Glob(_) => vec![("*".to_owned(), [&prefix[..], &["*".to_owned()]].concat())],
        UseTree::Group(group) => group
            .items
            .iter()
            .flat_map(|tree| flatten(tree, prefix.clone()))
            .collect(),
    }
}

/// Works on tokens, so that it also sees the arguments of macros.
fn collect_paths(tokens: TokenStream, paths: &mut Vec<Segments>) {
    let mut punctuation = String::new();
    for token in tokens {
        match &token {
            TokenTree::Punct(mark) => {
                punctuation.push(mark.as_char());
                continue;
            }
            TokenTree::Ident(name) => match (punctuation.as_str(), paths.last_mut()) {
                ("::", Some(path)) => path.push(name.to_string()),
                // A field or a method.
                (".", _) => {}
                _ => paths.push(vec![name.to_string()]),
            },
            TokenTree::Group(group) => collect_paths(group.stream(), paths),
            TokenTree::Literal(_) => {}
        }
        punctuation.clear();
    }
}
