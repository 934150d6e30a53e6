//! Reads attributes, linkage and clauses. They are told apart by their form, so new ones need no change here.

use super::{Parser, Result, TokenKind};
use crate::{Attribute, Attributes};

const LINKAGE: &[&str] = &[
    "private",
    "internal",
    "available_externally",
    "linkonce",
    "weak",
    "common",
    "appending",
    "extern_weak",
    "linkonce_odr",
    "weak_odr",
    "external",
    "dso_local",
    "dso_preemptable",
    "default",
    "hidden",
    "protected",
    "dllimport",
    "dllexport",
];

/// What may follow a function's attributes.
const CLAUSES: &[&str] =
    &["section", "partition", "comdat", "align", "prefalign", "gc", "prefix", "prologue", "personality"];

fn is_convention(word: &str) -> bool {
    word.ends_with("cc")
        || word.strip_prefix("cc").is_some_and(|number| number.parse::<u32>().is_ok())
        || ["amdgpu_", "aarch64_", "ptx_", "spir_", "hhvm_"].iter().any(|prefix| word.starts_with(prefix))
}

/// What stands between `define` or `call` and the result's type.
#[derive(Default)]
pub struct Prefix {
    pub linkage: Attributes,
    pub convention: Option<Attribute>,
    pub return_attributes: Attributes,
}

impl Parser<'_> {
    /// A keyword with its argument.
    pub(super) fn attribute(&mut self) -> Result<Attribute> {
        let text = self.capture(|parser| {
            let keyword = parser.next();
            match keyword.text {
                "prefix" | "prologue" | "personality" => parser.typed_constant().map(drop),
                "align" | "cc" | "section" | "partition" | "gc" | "code_model" => parser.skip_group(),
                _ if keyword.kind == TokenKind::Metadata => {
                    parser.expect_kind(TokenKind::Metadata, "a metadata node").map(drop)
                }
                _ if parser.eat("=") || parser.at("(") => parser.skip_group(),
                _ => Ok(()),
            }
        })?;
        // A group spells `alignstack(16)` as `alignstack=16`.
        Ok(match text.strip_prefix("alignstack=") {
            Some(alignment) => Attribute::with_argument("alignstack", alignment),
            None => (*text).into(),
        })
    }

    fn at_attribute(&self) -> bool {
        self.token.kind == TokenKind::Word || self.token.kind == TokenKind::String && self.token.text.starts_with('"')
    }

    /// Attributes up to the end of the line, or to the first token for which `stop` holds.
    pub(super) fn attributes(&mut self, stop: impl Fn(&Self) -> bool) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        while !self.token.first_on_line && !stop(self) {
            if self.token.kind == TokenKind::AttributeGroup {
                let Some(group) = self.attribute_groups.get(self.token.text) else {
                    return self.expected("a defined attribute group");
                };
                group.iter().for_each(|attribute| attributes.push(attribute.clone()));
                self.next();
            } else if self.at_attribute() {
                attributes.push(self.attribute()?);
            } else {
                break;
            }
        }
        Ok(attributes)
    }

    pub(super) fn attribute_group(&mut self) -> Result<()> {
        let name = self.expect_kind(TokenKind::AttributeGroup, "an attribute group")?;
        self.expect("=")?;
        self.expect("{")?;
        let attributes = self.attributes(|parser| !parser.at_attribute())?;
        self.attribute_groups.insert(name, attributes);
        self.expect("}")
    }

    pub(super) fn function_attributes(&mut self) -> Result<Attributes> {
        self.attributes(|parser| CLAUSES.contains(&parser.token.text) || parser.at("to"))
    }

    /// Metadata attached to a function.
    pub(super) fn attachments(&mut self) -> Result<Attributes> {
        let mut attachments = Attributes::default();
        while self.token.kind == TokenKind::Metadata && !self.token.first_on_line {
            attachments.push(self.attribute()?);
        }
        Ok(attachments)
    }

    pub(super) fn prefix(&mut self) -> Result<Prefix> {
        let mut prefix = Prefix::default();
        for keyword in self.attributes(|parser| parser.at_type() || parser.at("addrspace"))?.iter().cloned() {
            match keyword.name() {
                name if LINKAGE.contains(&name) => prefix.linkage.push(keyword),
                name if is_convention(name) => prefix.convention = Some(keyword),
                _ => prefix.return_attributes.push(keyword),
            }
        }
        Ok(prefix)
    }
}
