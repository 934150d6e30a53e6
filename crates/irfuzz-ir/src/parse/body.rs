//! Reads the blocks of a function, and resolves the names of its values and blocks.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Parser, Result, TokenKind, addressed_label};
use crate::{BlockId, Function, Inst, Op, Operand, Type, ValueId};

/// A function that is being read. Names are kept without their `%`.
pub struct Body<'a> {
    pub function: Function,
    /// As written, with its `@`.
    name: &'a str,
    values: FxHashMap<&'a str, ValueId>,
    blocks: FxHashMap<&'a str, BlockId>,
    /// Values and blocks that have been used and not yet defined.
    awaited: BTreeSet<&'a str>,
}

impl<'a> Body<'a> {
    pub fn new(function: Function, name: &'a str) -> Self {
        Self { function, name, values: FxHashMap::default(), blocks: FxHashMap::default(), awaited: BTreeSet::new() }
    }

    pub fn name_param(&mut self, written: &'a str, value: ValueId) {
        self.values.insert(&written[1..], value);
    }

    /// A value that is used before its definition has the type of that use until then.
    pub fn value(&mut self, written: &'a str, ty: Type) -> ValueId {
        *self.values.entry(&written[1..]).or_insert_with(|| {
            self.awaited.insert(&written[1..]);
            self.function.create(Inst::new(Op::Parameter, ty, Vec::new()))
        })
    }

    fn block(&mut self, name: &'a str) -> BlockId {
        *self.blocks.entry(name).or_insert_with(|| {
            self.awaited.insert(name);
            self.function.create_block()
        })
    }

    /// LLVM prints no label for an unnamed entry block. It takes the number after the last unnamed parameter's.
    fn is_implicit_entry(&self, name: &str) -> bool {
        let numbered = |name: &str| name.parse::<usize>().ok();
        let params = self.values.iter().filter(|(_, value)| self.function[**value].op == Op::Parameter);
        numbered(name) == Some(params.filter_map(|(name, _)| numbered(name)).count())
    }
}

impl<'a> Parser<'a> {
    pub(super) fn body(&mut self, body: &mut Body<'a>) -> Result<()> {
        self.expect("{")?;
        let unlabelled_entry = (self.token.kind != TokenKind::Label).then(|| body.function.add_block(None));
        while !self.at("}") {
            if self.token.kind == TokenKind::Label {
                self.start_block(body)?;
            } else {
                self.statement(body)?;
            }
        }
        if let Some(entry) = unlabelled_entry
            && let Some(&name) = body.awaited.first()
            && let Some(&stand_in) = body.blocks.get(name).filter(|_| body.is_implicit_entry(name))
        {
            body.awaited.remove(name);
            for (_, id) in body.function.positions().collect::<Vec<_>>() {
                body.function[id].targets.iter_mut().filter(|to| **to == stand_in).for_each(|to| *to = entry);
            }
        }
        match body.awaited.first() {
            Some(name) => self.fail(format!("`%{name:.40}` is used in {} but never defined", body.name)),
            None => self.expect("}"),
        }
    }

    fn start_block(&mut self, body: &mut Body<'a>) -> Result<()> {
        let name = &self.token.text[..self.token.text.len() - 1];
        let block = body.block(name);
        if body.values.contains_key(name) || !body.awaited.remove(name) {
            return self.expected("a new label");
        }
        self.next();
        body.function.layout.push(block);
        body.function[block].label = self.addressed_blocks.contains(&(body.name, name)).then(|| addressed_label(name));
        Ok(())
    }

    fn statement(&mut self, body: &mut Body<'a>) -> Result<()> {
        let written = (self.token.kind == TokenKind::Local).then(|| self.next().text);
        if written.is_some() {
            self.expect("=")?;
        }
        let mut inst = self.instruction(body)?;
        while self.eat(",") {
            if self.token.kind != TokenKind::Metadata {
                return self.expected("metadata");
            }
            inst.metadata.push(self.attribute()?);
        }
        let id = match written {
            None => body.function.create(inst),
            Some(written) => {
                let id = body.value(written, inst.ty.clone());
                let name = &written[1..];
                if inst.ty == Type::Void || body.blocks.contains_key(name) || !body.awaited.remove(name) {
                    return self.fail(format!("`{written:.40}` cannot be defined here"));
                }
                body.function[id] = inst;
                id
            }
        };
        let block = *body.function.layout.last().expect("`body` starts a block first");
        body.function[block].insts.push(id);
        Ok(())
    }

    pub(super) fn operand(&mut self, body: &mut Body<'a>, ty: Type) -> Result<Operand> {
        if self.token.kind != TokenKind::Local {
            return self.constant(ty).map(Operand::from);
        }
        let id = body.value(self.token.text, ty.clone());
        // The operands of funclets come with no type, so only the definition can tell theirs.
        if body.function[id].ty != ty && !matches!(ty, Type::Other(_)) && !body.awaited.contains(&self.token.text[1..])
        {
            return self.expected(&format!("a value of type {ty}"));
        }
        self.next();
        Ok(id.into())
    }

    pub(super) fn typed_operand(&mut self, body: &mut Body<'a>) -> Result<Operand> {
        let ty = self.ty()?;
        self.operand(body, ty)
    }

    pub(super) fn block(&mut self, body: &mut Body<'a>) -> Result<BlockId> {
        Ok(body.block(&self.expect_kind(TokenKind::Local, "a block")?[1..]))
    }

    pub(super) fn target_block(&mut self, body: &mut Body<'a>) -> Result<BlockId> {
        self.expect("label")?;
        self.block(body)
    }
}
