//! Writes an input as an older LLVM needs it.

use std::{borrow::Cow, collections::BTreeSet};

use anyhow::Result;
use irfuzz_ir::{Attributes, Flags, Module, Op};
use irfuzz_llvm::Limits;
use rustc_hash::FxHashMap;

use super::rewrite;
use crate::{
    Compiler,
    import::{self, Refusal},
};

/// The input as an LLVM reads it, or why it cannot be written so.
type Adapted<'a> = Result<Cow<'a, [u8]>, Refusal>;

/// Gives the calls of intrinsics the form that this LLVM knows. An LLVM takes an intrinsic that it lacks for an ordinary
/// function, and so would pass an input that it knows nothing about.
pub fn adapt<'a>(compiler: &mut dyn Compiler, input: &'a [u8], limits: Limits) -> Result<Adapted<'a>> {
    let found = if import::may_call_intrinsics(input) { obstacle(compiler, input, limits)? } else { None };
    let Some(mut found) = found else { return Ok(Ok(input.into())) };
    let Some(mut module) = parse_for(compiler, input) else { return Ok(Err(found)) };
    rewrite::restore_names(&mut module, compiler)?;
    let renamed = module.to_string();
    rewrite::restore_signatures(&mut module);
    for text in [renamed, module.to_string()] {
        match obstacle(compiler, text.as_bytes(), limits)? {
            None => return Ok(Ok(text.into_bytes().into())),
            Some(unknown @ Refusal::UnknownIntrinsic(_)) => found = unknown,
            Some(_) => {}
        }
    }
    Ok(Err(found))
}

fn parse_for(compiler: &dyn Compiler, input: &[u8]) -> Option<Module> {
    let module = irfuzz_ir::parse(str::from_utf8(input).ok()?).ok()?;
    Some(Module { syntax: compiler.backend().syntax, ..module })
}

fn obstacle(compiler: &mut dyn Compiler, input: &[u8], limits: Limits) -> Result<Option<Refusal>> {
    match compiler.import(input, limits)? {
        Ok(module) => {
            let called = module.definitions().flat_map(|it| it.insts()).filter_map(|inst| inst.callee());
            let names = called.filter(|name| name.is_reserved()).map(|name| name.as_str().into()).collect();
            Ok(compiler.unknown_intrinsics(names)?.pop().map(Refusal::UnknownIntrinsic))
        }
        Err(invalid @ Refusal::Invalid(_)) => Ok(Some(invalid)),
        Err(_) => Ok(None),
    }
}

/// Does what [`adapt`] does, and also leaves out the attributes and flags that one LLVM cannot parse.
#[derive(Default)]
pub struct Translator {
    /// Whether that LLVM parses each that has been tried.
    words: FxHashMap<Word, bool>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Word {
    Attribute(String),
    /// With its opcode, since flags come to one instruction after another.
    Flag(String, u32),
}

impl Translator {
    pub fn translate<'a>(
        &mut self,
        compiler: &mut dyn Compiler,
        input: &'a [u8],
        limits: Limits,
    ) -> Result<Adapted<'a>> {
        let Some(refusal) = obstacle(compiler, input, limits)? else { return Ok(Ok(input.into())) };
        let Some(module) = parse_for(compiler, input) else { return Ok(Err(refusal)) };
        let mut parses = |module: Module| {
            let imported = compiler.import(module.to_string().as_bytes(), limits)?;
            anyhow::Ok(!imported.is_err_and(|refusal| refusal.is_syntax_error()))
        };
        let mut words = BTreeSet::new();
        let bare = keeping(&module, |word| {
            words.insert(word.clone());
            false
        });
        if !parses(bare)? {
            return Ok(Err(refusal));
        }
        words.retain(|word| !self.words.contains_key(word));
        for word in words {
            let is_parsed = parses(keeping(&module, |other| *other == word))?;
            self.words.insert(word, is_parsed);
        }
        let text = keeping(&module, |word| self.words[word]).to_string();
        Ok(adapt(compiler, text.as_bytes(), limits)?.map(|text| text.into_owned().into()))
    }
}

/// The module with only some of its attributes and flags.
fn keeping(module: &Module, mut is_kept: impl FnMut(&Word) -> bool) -> Module {
    let mut module = module.clone();
    for function in &mut module.functions {
        let of_parameters = function.params.iter_mut().map(|param| &mut param.attributes);
        retain(of_parameters.chain([&mut function.attributes, &mut function.return_attributes]), &mut is_kept);
        for (_, id) in Vec::from_iter(function.positions()) {
            let inst = &mut function[id];
            let opcode = match &inst.op {
                Op::Binary(op) => op.to_string(),
                Op::Cast(op) => op.to_string(),
                op => op.name().into(),
            };
            inst.flags =
                Flags::from_iter(inst.flags.iter().filter(|flag| is_kept(&Word::Flag(opcode.clone(), flag.bits()))));
            if let Op::Call(call) = &mut inst.op {
                retain(
                    call.arguments.iter_mut().chain([&mut call.attributes, &mut call.return_attributes]),
                    &mut is_kept,
                );
            }
        }
    }
    module
}

fn retain<'a>(lists: impl Iterator<Item = &'a mut Attributes>, is_kept: &mut impl FnMut(&Word) -> bool) {
    lists.for_each(|list| list.retain(|attribute| is_kept(&Word::Attribute(attribute.as_str().into()))));
}
