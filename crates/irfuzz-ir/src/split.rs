//! Splits a module into one for each function, each with only what that function needs.
//!
//! What a thing needs is found from the names in its text, so the parts that we do not model are followed too.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    Function, Global, Module,
    parse::lexer::{TokenKind, Tokens},
    print::InModule,
};

/// A global whose text is longer than this is only declared, or every part would get a copy of every table.
const LONGEST_GLOBAL: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Member {
    Entity(usize),
    Global(usize),
    Function(usize),
}

/// How much of an item a part must have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Name,
    Definition,
}

impl Module {
    /// One module for each function definition, made when it is asked for.
    pub fn split(&self) -> impl Iterator<Item = Module> {
        let splitter = Splitter::new(self);
        let definitions = (0..self.functions.len()).filter(|&number| self.functions[number].is_definition());
        definitions.map(move |number| splitter.part([number]))
    }

    /// One module with the wanted definitions, and with what those need.
    pub fn extract(&self, is_wanted: impl Fn(&Function) -> bool) -> Module {
        let wanted = self.functions.iter().enumerate().filter(|(_, it)| it.is_definition() && is_wanted(it));
        Splitter::new(self).part(wanted.map(|(number, _)| number))
    }
}

struct Splitter<'a> {
    module: &'a Module,
    /// By name, with its sigil.
    items: FxHashMap<String, Member>,
    /// Whether the users of each global get its initialiser: if it is small and refers to no symbol, or if it is
    /// a table of blocks, without which an `indirectbr` would have nowhere to go.
    copied_whole: Vec<bool>,
}

impl<'a> Splitter<'a> {
    fn new(module: &'a Module) -> Self {
        let entities = module.entities.iter().enumerate();
        let mut items: FxHashMap<_, _> =
            entities.filter_map(|(n, entity)| Some((entity.name.as_deref()?.to_owned(), Member::Entity(n)))).collect();
        items.extend(module.globals.iter().enumerate().map(|(n, global)| (global.name.to_string(), Member::Global(n))));
        items.extend(module.functions.iter().enumerate().map(|(n, it)| (it.name.to_string(), Member::Function(n))));
        let copied_whole = module.globals.iter().map(|global| {
            let text = global.to_string();
            let has_symbols = || Tokens::new(&text, 0).skip(1).any(|token| token.kind == TokenKind::Global);
            text.contains("blockaddress(") || text.len() <= LONGEST_GLOBAL && !has_symbols()
        });
        Self { module, items, copied_whole: copied_whole.collect() }
    }

    fn part(&self, functions: impl IntoIterator<Item = usize>) -> Module {
        let mut wanted = Vec::from_iter(functions.into_iter().map(|it| (Member::Function(it), Need::Definition)));
        // Module flags choose such things as the ABI and the relocation model.
        wanted.extend(self.items.get(crate::metadata::FLAGS).map(|&flags| (flags, Need::Name)));
        let mut included = BTreeMap::new();
        while let Some((item, need)) = wanted.pop() {
            if included.get(&item).is_none_or(|had| *had < need) {
                included.insert(item, need);
                wanted.extend(self.needs(item, need));
            }
        }

        let mut part = Module::new(&self.module.triple, self.module.data_layout.clone());
        part.syntax = self.module.syntax;
        for (item, need) in included {
            match item {
                Member::Entity(number) => part.entities.push(self.module.entities[number].clone()),
                Member::Global(number) => part.globals.push(self.global(number, need)),
                Member::Function(number) => part.functions.push(self.function(number, need)),
            }
        }
        // Nothing else calls the function now, and LLVM may drop or skip one that no other module could call.
        for function in part.functions.iter_mut().filter(|function| function.is_definition()) {
            function.linkage.remove(&["private", "internal", "available_externally"]);
        }
        // The symbol that such a comdat is named for may have gone to another part.
        let clauses = part
            .functions
            .iter_mut()
            .map(|it| &mut it.clauses)
            .chain(part.globals.iter_mut().map(|it| &mut it.clauses));
        clauses.for_each(|clauses| clauses.retain(|clause| !clause.as_str().starts_with("comdat(")));
        part
    }

    fn global(&self, number: usize, need: Need) -> Global {
        let global = &self.module.globals[number];
        if need == Need::Definition || self.copied_whole[number] { global.clone() } else { global.declaration() }
    }

    fn function(&self, number: usize, need: Need) -> Function {
        let function = &self.module.functions[number];
        if need == Need::Name && function.is_definition() { function.declaration() } else { function.clone() }
    }

    fn needs(&self, item: Member, need: Need) -> Vec<(Member, Need)> {
        let text = match item {
            Member::Entity(number) => self.module.entities[number].line.to_string(),
            Member::Global(number) => self.global(number, need).to_string(),
            Member::Function(number) => {
                InModule { function: &self.function(number, need), module: self.module, scope: None }.to_string()
            }
        };
        let is_alias = matches!(item, Member::Entity(_)) && text.starts_with('@');
        let mut needs = Vec::new();
        let mut own_name = None;
        let mut recent = [""; 2];
        for token in Tokens::new(&text, 0) {
            let need = if is_alias || recent[0] == "blockaddress" { Need::Definition } else { Need::Name };
            let found = match token.kind {
                TokenKind::Global | TokenKind::Local | TokenKind::Comdat | TokenKind::Metadata => {
                    self.items.get(token.text)
                }
                // A bare `comdat` stands for the one with the same name as its owner.
                _ if token.text == "comdat" => own_name.and_then(|name| self.items.get(&format!("${name}"))),
                _ => None,
            };
            needs.extend(found.map(|&item| (item, need)));
            own_name = own_name.or(token.text.strip_prefix('@'));
            recent = [recent[1], token.text];
        }
        needs
    }
}
