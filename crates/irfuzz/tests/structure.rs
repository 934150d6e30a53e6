//! The files of each crate import each other in no cycle, and no two types of the workspace have one name.
//!
//! A file depends on the file that defines what it names, through any re-exports. A module and its parent count as two
//! files like any others. Unit tests may use anything.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemEnum, ItemStruct, ItemTrait, UseTree, Visibility};
use walkdir::WalkDir;

/// The segments of a path. That of a module starts at the crate's root.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// The structs, enums and traits that it defines.
    types: Vec<String>,
    /// The number of fields of each of its structs.
    fields: Vec<(String, usize)>,
    imports: BTreeMap<String, Segments>,
    /// Each path in its code and in its private imports.
    mentions: Vec<Segments>,
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read(source: &Path) -> Self {
        let mut modules = BTreeMap::new();
        for entry in WalkDir::new(source).into_iter().map(Result::unwrap) {
            let path = entry.path().strip_prefix(source).unwrap().to_str().unwrap();
            if let Some(stem) = path.strip_suffix(".rs").filter(|stem| !stem.ends_with("tests")) {
                let name = stem.split('/').filter(|part| !["mod", "lib", "main"].contains(part)).map(String::from);
                modules.insert(name.collect(), Self::read_module(entry.path()));
            }
        }
        Self(modules)
    }

    fn read_module(file: &Path) -> Module {
        let mut module = Module::default();
        for item in syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items {
            if let Item::Struct(ItemStruct { ident, .. })
            | Item::Enum(ItemEnum { ident, .. })
            | Item::Trait(ItemTrait { ident, .. }) = &item
            {
                module.types.push(ident.to_string());
            }
            if let Item::Struct(ItemStruct { ident, fields, .. }) = &item {
                module.fields.push((ident.to_string(), fields.len()));
            }
            match item {
                Item::Mod(_) => {}
                Item::Use(import) => {
                    for (name, path) in flatten(&import.tree, Vec::new()) {
                        if matches!(import.vis, Visibility::Inherited) {
                            module.mentions.push(path.clone());
                        }
                        module.imports.insert(name, path);
                    }
                }
                other => collect_paths(other.into_token_stream(), &mut module.mentions),
            }
        }
        module
    }

    /// The module that defines the item at this path. Gives `None` for a module, or for an item of another crate.
    fn definer(&self, from: &Segments, path: &[String]) -> Option<&Segments> {
        let (first, rest) = path.split_first()?;
        let child = [from.clone(), vec![first.clone()]].concat();
        match first.as_str() {
            "crate" => self.definer_within(&Vec::new(), rest),
            "super" => self.definer_within(&from[..from.len() - 1].to_vec(), rest),
            "self" => self.definer_within(from, rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.definer_within(&child, rest),
            _ => {
                self.definer(from, &[&self.0[from].imports.get(first).filter(|it| it[0] != *first)?[..], rest].concat())
            }
        }
    }

    fn definer_within(&self, module: &Segments, path: &[String]) -> Option<&Segments> {
        let first = path.first()?;
        let child = [module.clone(), vec![first.clone()]].concat();
        match self.0[module].imports.get(first) {
            _ if first == "super" || path.len() > 1 && self.0.contains_key(&child) => self.definer(module, path),
            Some(import) => self.definer(module, &[import, &path[1..]].concat()),
            None if self.0.contains_key(&child) => None,
            None => self.0.get_key_value(module).map(|(name, _)| name),
        }
    }

    /// Each import that is part of a cycle.
    fn cycles(&self) -> Vec<String> {
        let mut graph = DiGraphMap::<_, _>::new();
        for (name, module) in &self.0 {
            for path in &module.mentions {
                if let Some(definer) = self.definer(name, path).filter(|it| *it != name) {
                    graph.add_edge(name, definer, path.join("::"));
                }
            }
        }
        let components = tarjan_scc(&graph);
        let is_cyclic = |from, to| components.iter().any(|it| it.contains(&from) && it.contains(&to));
        let edges = graph.all_edges().filter(|(from, to, _)| is_cyclic(*from, *to));
        edges.map(|(from, to, path)| format!("{} -> {} ({path})", from.join("::"), to.join("::"))).collect()
    }
}

/// Each name that an import binds, with its path.
fn flatten(tree: &UseTree, prefix: Segments) -> Vec<(String, Segments)> {
    let extended = |segment: &dyn ToString| [prefix.clone(), vec![segment.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, extended(&path.ident)),
        UseTree::Name(name) if name.ident == "self" => vec![(prefix[prefix.len() - 1].clone(), prefix)],
        UseTree::Name(name) => vec![(name.ident.to_string(), extended(&name.ident))],
        UseTree::Rename(alias) => vec![(alias.rename.to_string(), extended(&alias.ident))],
        UseTree::Glob(_) => vec![("**".into(), extended(&"*"))],
        UseTree::Group(group) => group.items.iter().flat_map(|item| flatten(item, prefix.clone())).collect(),
    }
}

/// Works on tokens, so that it sees into macros.
fn collect_paths(tokens: TokenStream, paths: &mut Vec<Segments>) {
    let mut punctuation = String::new();
    for token in tokens {
        match &token {
            TokenTree::Ident(name) if punctuation == "::" => paths.last_mut().unwrap().push(name.to_string()),
            // A method or a field is no path.
            TokenTree::Ident(_) if punctuation == "." => paths.push(Vec::new()),
            TokenTree::Ident(name) => paths.push(vec![name.to_string()]),
            TokenTree::Group(group) => collect_paths(group.stream(), paths),
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
        match token {
            TokenTree::Punct(mark) => punctuation.push(mark.as_char()),
            _ => punctuation.clear(),
        }
    }
}

fn workspace() -> Vec<(PathBuf, Crate)> {
    let crates = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap().map(|entry| entry.unwrap().path());
    crates.map(|path| (path.clone(), Crate::read(&path.join("src")))).collect()
}

#[test]
fn no_crate_has_an_import_cycle() {
    for (path, modules) in workspace() {
        assert!(modules.cycles().is_empty(), "{}:\n{}", path.display(), modules.cycles().join("\n"));
    }
}

#[test]
fn a_type_has_a_name_of_its_own() {
    let mut types: Vec<_> =
        workspace().into_iter().flat_map(|(_, it)| it.0.into_values()).flat_map(|it| it.types).collect();
    // Each command has its `Args`, and a crate may have its `Error`.
    types.retain(|name| name != "Args" && name != "Error");
    types.sort();
    assert_eq!(Vec::from_iter(types.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| &pair[0])), [""; 0]);
}

#[test]
fn no_struct_of_the_engine_has_more_than_nine_fields() {
    let (_, engine) = workspace().into_iter().find(|(path, _)| path.ends_with("irfuzz-engine")).unwrap();
    let mut structs = Vec::from_iter(engine.0.into_values().flat_map(|module| module.fields));
    assert!(structs.iter().any(|(name, _)| name == "Campaign"));
    structs.retain(|&(_, fields)| fields > 9);
    assert_eq!(structs, []);
}

#[test]
fn a_cycle_is_seen_through_a_re_export_a_parent_and_a_macro() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(directory.path().join(name), text).unwrap();
    write("lib.rs", "mod a; mod b; pub use a::A; pub fn root() { b::g() }");
    write("a.rs", "pub struct A; fn f() { println!(\"{}\", crate::b::g()) }");
    for (b, imports) in [("pub fn g() {}", 0), ("use crate::A;", 2), ("fn g() { super::root() }", 2)] {
        write("b.rs", b);
        assert_eq!(Crate::read(directory.path()).cycles().len(), imports, "{b}");
    }
}
