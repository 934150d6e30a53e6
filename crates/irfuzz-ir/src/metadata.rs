//! Metadata nodes and module flags. A node is a numbered top-level line, and attachments refer to it by that number.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Attribute, Constant, Entity, Literal, Module, Text, Type,
    module::next_number,
    parse::lexer::{TokenKind, Tokens},
    print::list,
};

pub(crate) const FLAGS: &str = "!llvm.module.flags";

/// An operand of a node.
#[derive(Clone, Debug)]
pub enum Metadata {
    /// The string must have no quotes or backslashes.
    String(String),
    Constant(Constant),
    Node(Vec<Metadata>),
}

impl Metadata {
    pub fn int(ty: &Type, value: i64) -> Self {
        Self::Constant(Constant::int(ty, value))
    }
}

impl From<&str> for Metadata {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl fmt::Display for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::String(text) => write!(f, "!\"{text}\""),
            Self::Constant(constant) => constant.fmt(f),
            Self::Node(operands) => {
                f.write_str("!{")?;
                list(f, operands, |f, operand| operand.fmt(f))?;
                f.write_str("}")
            }
        }
    }
}

impl Entity {
    /// What follows its name and the equals sign.
    pub(crate) fn body(&self) -> &str {
        self.line.split_once(" = ").map_or("", |(_, body)| body)
    }

    pub(crate) fn is_node(&self) -> bool {
        self.name.as_deref().and_then(node_number).is_some()
    }
}

pub(crate) fn node_number(name: &str) -> Option<u64> {
    name.strip_prefix('!')?.parse().ok()
}

/// The numbered nodes that a text names.
pub(crate) fn nodes_in(text: &str) -> impl Iterator<Item = &str> {
    let names = Tokens::new(text, 0).filter(|token| token.kind == TokenKind::Metadata).map(|token| token.text);
    names.filter(|name| node_number(name).is_some())
}

impl Module {
    /// An attachment such as `!prof !3`. Its node is added if need be.
    pub fn attachment(&mut self, kind: &str, operands: Vec<Metadata>) -> Attribute {
        Attribute::clause(kind, self.node(operands))
    }

    /// A node as the argument of an intrinsic.
    pub fn metadata_argument(&mut self, operands: Vec<Metadata>) -> Constant {
        Constant::new(Type::metadata(), Literal::Other(self.node(operands)))
    }

    /// The attachment that marks a load or store as non-temporal.
    pub fn non_temporal(&mut self) -> Attribute {
        self.attachment("!nontemporal", vec![Metadata::int(&Type::I32, 1)])
    }

    fn node(&mut self, operands: Vec<Metadata>) -> Text {
        let body = Metadata::Node(operands).to_string();
        let existing = self.entities.iter().find(|entity| entity.is_node() && entity.body() == body);
        existing.and_then(|entity| entity.name.clone()).unwrap_or_else(|| {
            let name = format!("!{}", self.next_node_number());
            self.entities.push(Entity::new(&name, body));
            name.into()
        })
    }

    pub(crate) fn next_node_number(&self) -> u64 {
        next_number(self.entities.iter().filter_map(|entity| entity.name.as_deref()), "!")
    }

    pub(crate) fn entity(&self, name: &str) -> Option<&Entity> {
        self.entities.iter().find(|entity| entity.name.as_deref() == Some(name))
    }

    pub(crate) fn flag_nodes(&self) -> impl Iterator<Item = &Entity> {
        self.entity(FLAGS).into_iter().flat_map(|list| nodes_in(list.body())).filter_map(|name| self.entity(name))
    }

    /// The keys of the module flags.
    pub fn flags(&self) -> impl Iterator<Item = &str> {
        self.flag_nodes().map(key_of)
    }

    /// The value of a module flag, if that is an integer.
    pub fn integer_flag(&self, key: &str) -> Option<i64> {
        let flag = self.flag_nodes().find(|node| key_of(node) == key)?;
        flag.body().trim_end_matches('}').rsplit(' ').next()?.parse().ok()
    }

    /// `behaviour` is the language reference's number for how the linker merges the flag.
    pub fn set_flag(&mut self, behaviour: i64, key: &str, value: Metadata) {
        self.retain_flags(|other| other != key);
        let new = self.node(vec![Metadata::int(&Type::I32, behaviour), key.into(), value]);
        self.list_flags(self.flag_nodes().filter_map(|node| node.name.clone()).chain([new]).collect());
    }

    pub fn retain_flags(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let kept = self.flag_nodes().filter(|node| keep(key_of(node)));
        self.list_flags(kept.filter_map(|node| node.name.clone()).collect());
        self.remove_unused_nodes();
    }

    fn list_flags(&mut self, nodes: Vec<Text>) {
        self.entities.retain(|entity| entity.name.as_deref() != Some(FLAGS));
        if !nodes.is_empty() {
            self.entities.push(Entity::new(FLAGS, format_args!("!{{{}}}", nodes.join(", "))));
        }
    }

    pub fn remove_unused_nodes(&mut self) {
        if !self.entities.iter().any(Entity::is_node) {
            return;
        }
        let nodes: Vec<_> = self.entities.extract_if(.., |entity| entity.is_node()).collect();
        let mut wanted = Vec::new();
        self.rewrite_texts(&mut |text| {
            wanted.extend(nodes_in(text).map(String::from));
            None
        });
        let bodies: FxHashMap<_, _> = nodes.iter().map(|it| (it.name.as_deref(), it.body())).collect();
        let mut used = FxHashSet::default();
        while let Some(name) = wanted.pop() {
            if used.insert(name.clone()) {
                wanted.extend(bodies.get(&Some(&name[..])).into_iter().flat_map(|it| nodes_in(it)).map(String::from));
            }
        }
        self.entities.extend(nodes.into_iter().filter(|node| node.name.as_deref().is_some_and(|it| used.contains(it))));
    }
}

fn key_of(flag: &Entity) -> &str {
    flag.body().split('"').nth(1).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_replaces_its_namesake_and_only_used_nodes_stay() {
        let text = "@g = global i8 0, !note !4\n!4 = distinct !{!4, !7}\n!7 = !{}\n!9 = !{!7}";
        let mut module = crate::parse(text).unwrap();
        for (key, value) in [("PIC Level", 1), ("uwtable", 2), ("PIC Level", 2)] {
            module.set_flag(7, key, Metadata::int(&Type::I32, value));
        }
        module.retain_flags(|key| key != "uwtable");
        let bodies: Vec<_> = module.entities.iter().filter(|it| it.is_node()).map(Entity::body).collect();
        assert_eq!(bodies, ["distinct !{!4, !7}", "!{}", r#"!{i32 7, !"PIC Level", i32 2}"#]);
        assert_eq!(Vec::from_iter(module.flags()), ["PIC Level"]);
        assert_eq!(["PIC Level", "uwtable"].map(|key| module.integer_flag(key)), [Some(2), None]);
    }
}
