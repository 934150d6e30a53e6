//! Joins modules into one, which a backend compiles much faster than it does each of them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Attributes, Constant, Entity, Function, Literal, Module, Op, Operand, Symbol,
    metadata::{FLAGS, nodes_in},
};

impl Module {
    /// Whether it is nothing but functions and variables, so that it can be linked with any other such module.
    pub fn is_linkable(&self) -> bool {
        let names_nothing = |clauses: &Attributes| clauses.iter().all(|it| matches!(it.name(), "align"));
        let is_plain = |function: &Function| {
            names_nothing(&function.clauses)
                && function.insts().all(|inst| {
                    !matches!(inst.op, Op::LandingPad(_) | Op::Funclet(_))
                        && inst.operands.iter().filter_map(Operand::as_constant).all(is_modelled)
                })
        };
        let marks_non_temporal = |entity: &Entity| entity.is_node() && entity.body() == "!{i32 1}";
        self.entities.iter().all(marks_non_temporal)
            && self.has_ordinary_names()
            && self.functions.iter().all(is_plain)
            && self.globals.iter().all(|it| names_nothing(&it.clauses) && it.initialiser.iter().all(is_modelled))
    }

    /// Modules of one group can be linked without a change to how any is compiled. They have the same module flags. A
    /// module has no group if something else in it, such as assembly, could affect the others.
    pub fn link_group(&self) -> Option<Vec<String>> {
        let is_own = |entity: &Entity| match entity.name.as_deref().map(|name| name.split_at(1)) {
            Some(("@", _)) => true,
            Some(("$", name)) => self.symbols().any(|symbol| symbol == name),
            _ => entity.is_node() || entity.name.as_deref() == Some(FLAGS),
        };
        let flags: Vec<String> = self.flag_nodes().map(|node| node.body().into()).collect();
        let can_share = self.entities.iter().all(is_own)
            && self.has_ordinary_names()
            && flags.iter().all(|flag| nodes_in(flag).next().is_none());
        can_share.then_some(flags)
    }

    fn has_ordinary_names(&self) -> bool {
        !self.symbols().any(|name| name.starts_with(|first: char| first.is_ascii_digit()))
            && !self.globals.iter().any(|global| global.name.is_reserved())
    }

    /// The definitions keep their order. There must be a part, and if there are more, all must be of one
    /// [group](Self::link_group).
    pub fn link<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut parts = parts.into_iter();
        let mut whole = parts.next().expect("there is a part").clone();
        let mut taken: FxHashSet<Symbol> = whole.symbols().map(Symbol::from).collect();
        for mut part in parts.cloned() {
            part.functions.retain(|function| !whole.function(&function.name).is_some_and(|it| is_same(it, function)));
            let clashing: Vec<_> =
                part.symbols().map(Symbol::from).filter(|name| !taken.insert(name.clone())).collect();
            let mut renamed = FxHashMap::default();
            for name in clashing {
                let prefix = if part.function(&name).is_some() { "f" } else { "g" };
                let mut fresh = (taken.len()..).map(|number| Symbol::from(format!("{prefix}{number}").as_str()));
                renamed.insert(name, fresh.find(|new| taken.insert(new.clone())).expect("there is no end of names"));
            }
            let functions = part.functions.iter_mut().map(|function| &mut function.name);
            for name in functions.chain(part.globals.iter_mut().map(|global| &mut global.name)) {
                *name = renamed.get(name).unwrap_or(name).clone();
            }
            part.rename_uses(&renamed);
            if !part.entities.is_empty() {
                part.retain_flags(|_| false);
                part.shift_nodes(whole.next_node_number());
            }
            whole.entities.extend(part.entities);
            whole.globals.extend(part.globals);
            whole.functions.extend(part.functions);
        }
        whole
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

fn is_modelled(constant: &Constant) -> bool {
    match constant.literal() {
        Literal::Elements(elements) => elements.iter().all(is_modelled),
        Literal::Address(_) => true,
        _ => constant.is_portable(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_comdats_aliases_and_addresses_follow_their_part() {
        let text = r#"
            $f = comdat any
            @table = global ptr blockaddress(@f, %next)
            @alias = alias ptr, ptr @table
            define void @f() comdat {
              br label %next, !note !1
            next:
              ret void
            }
            !llvm.module.flags = !{!0}
            !0 = !{i32 8, !"PIC Level", i32 2}
            !1 = distinct !{!1, ptr @alias, !"@f !1"}"#;
        let part = crate::parse(text).unwrap();
        assert_eq!(part.link_group(), Some(vec![r#"!{i32 8, !"PIC Level", i32 2}"#.into()]));
        let whole = Module::link([&part, &part]).to_string();
        let second = [
            "$f5 = comdat",
            "@g3 = alias ptr, ptr @g4",
            "blockaddress(@f5,",
            "!note !3",
            r#"!{!3, ptr @g3, !"@f !1"}"#,
        ];
        assert!(second.iter().all(|piece| whole.contains(piece)), "{whole}");
        assert_eq!(whole.matches("PIC Level").count(), 1);
        assert_eq!(crate::parse("module asm \"nop\"").unwrap().link_group(), None);
    }
}
