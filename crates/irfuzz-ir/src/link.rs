//! Joins modules into one, which a backend compiles much faster than it does each of them.

use std::collections::{HashMap, HashSet};

use crate::{Attributes, Constant, Function, Literal, Module, Op, Operand, Symbol, module::NON_TEMPORAL};

impl Module {
    /// Whether its symbols can be renamed, and it has nothing that would affect other functions beside its own.
    pub fn is_linkable(&self) -> bool {
        let names_nothing = |clauses: &Attributes| clauses.iter().all(|it| matches!(it.name(), "align"));
        let is_plain = |function: &Function| {
            names_nothing(&function.clauses)
                && function.insts().all(|inst| {
                    !matches!(inst.op, Op::LandingPad(_) | Op::Funclet(_))
                        && inst.operands.iter().filter_map(Operand::as_constant).all(is_renamable)
                })
        };
        self.entities.iter().all(|entity| entity.line.strip_suffix(NON_TEMPORAL) == Some("!0"))
            && !self.symbols().any(|name| name.starts_with(|first: char| first.is_ascii_digit()))
            && self.functions.iter().all(is_plain)
            && self.globals.iter().all(|global| {
                !global.name.is_reserved()
                    && names_nothing(&global.clauses)
                    && global.initialiser.iter().all(is_renamable)
            })
    }

    /// The definitions keep their order. There must be a part, and if there are more, each must be linkable.
    pub fn link<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut parts = parts.into_iter();
        let mut whole = parts.next().expect("there is a part").clone();
        let mut taken: HashSet<Symbol> = whole.symbols().map(Symbol::from).collect();
        for mut part in parts.cloned() {
            part.functions.retain(|function| !whole.function(&function.name).is_some_and(|it| is_same(it, function)));
            let functions = part.functions.iter_mut().map(|function| ("f", &mut function.name));
            let names = functions.chain(part.globals.iter_mut().map(|global| ("g", &mut global.name)));
            let clashing: Vec<_> = names.filter(|(_, name)| !taken.insert((*name).clone())).collect();
            let mut renamed = HashMap::new();
            for (prefix, name) in clashing {
                let mut fresh = (taken.len()..).map(|number| Symbol::from(format!("{prefix}{number}").as_str()));
                let new = fresh.find(|new| taken.insert(new.clone())).expect("there is no end of names");
                renamed.insert(std::mem::replace(name, new.clone()), new);
            }
            part.rename_uses(&renamed);
            if whole.entities.is_empty() {
                whole.entities = part.entities;
            }
            whole.globals.extend(part.globals);
            whole.functions.extend(part.functions);
        }
        whole
    }

    /// Renames every symbol but LLVM's own. The module must be linkable.
    pub fn add_prefix(&mut self, prefix: &str) {
        let names =
            self.functions.iter_mut().map(|it| &mut it.name).chain(self.globals.iter_mut().map(|it| &mut it.name));
        let renamed = names
            .filter(|name| !name.is_reserved())
            .map(|name| (std::mem::replace(name, name.with_prefix(prefix)), name.clone()))
            .collect();
        self.rename_uses(&renamed);
    }

    /// Changes the uses of symbols, and not their definitions.
    pub fn rename_uses(&mut self, names: &HashMap<Symbol, Symbol>) {
        self.globals.iter_mut().filter_map(|global| global.initialiser.as_mut()).for_each(|it| rename(it, names));
        for function in &mut self.functions {
            for (_, id) in function.positions().collect::<Vec<_>>() {
                for operand in &mut function[id].operands {
                    if let Operand::Constant(constant) = operand {
                        rename(constant, names);
                    }
                }
            }
        }
    }
}

/// Whether two functions of one name declare the same thing. LLVM itself gives an intrinsic its attributes.
fn is_same(a: &Function, b: &Function) -> bool {
    let keywords = |it: &'_ Function| {
        let own = [&it.linkage, &it.return_attributes, &it.attributes].into_iter();
        own.chain(it.params.iter().map(|param| &param.attributes)).cloned().collect::<Vec<_>>()
    };
    a.name.is_reserved()
        || !(a.is_definition() || b.is_definition())
            && (&a.return_type, a.variadic, &a.convention) == (&b.return_type, b.variadic, &b.convention)
            && a.param_types().eq(b.param_types())
            && keywords(a) == keywords(b)
}

fn is_renamable(constant: &Constant) -> bool {
    match constant.literal() {
        Literal::Elements(elements) => elements.iter().all(is_renamable),
        Literal::Address(_) => true,
        _ => constant.is_portable(),
    }
}

fn rename(constant: &mut Constant, names: &HashMap<Symbol, Symbol>) {
    let literal = match constant.literal() {
        Literal::Address(old) if names.contains_key(old) => Literal::Address(names[old].clone()),
        Literal::Elements(elements) if constant.ty().bits().is_none() => {
            let mut elements = elements.clone();
            elements.iter_mut().for_each(|element| rename(element, names));
            Literal::Elements(elements)
        }
        _ => return,
    };
    *constant = Constant::new(constant.ty().clone(), literal);
}
