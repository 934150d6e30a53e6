//! The operations, types, conventions and attributes that a campaign keeps to.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use irfuzz_ir::{Attributes, CallKind, Constant, Function, Inst, Literal, Module, Op, Operand, Type};

use crate::diagnosis::without_overloads;

/// By default it has every word.
#[derive(Default)]
pub struct IrVocabulary {
    /// The words of the user's own IR, if the campaign keeps to those.
    only: Option<BTreeSet<String>>,
    /// Each with whether it has matched a word.
    excluded: Vec<(String, AtomicBool)>,
}

impl IrVocabulary {
    /// From now on it has only the words of the modules that it has learned.
    pub fn learn(&mut self, module: &Module) {
        self.only.get_or_insert_default().extend(words_of(module));
    }

    /// Leaves out a word, and those that continue it after a dot. An intrinsic's `llvm.` may be left off.
    pub fn exclude(&mut self, name: &str) {
        let name = name.trim_start_matches('@').trim_matches('"').trim_end_matches(['*', '.']);
        self.excluded.push((name.into(), false.into()));
    }

    /// The excluded names that have matched no word so far, and so may be misspelt.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.excluded.iter().filter(|(_, has_matched)| !has_matched.load(Relaxed)).map(|(name, _)| name.as_str())
    }

    /// Tells it from other vocabularies.
    pub fn identity(&self) -> String {
        format!("{:?} {:?}", self.only, Vec::from_iter(self.excluded.iter().map(|(name, _)| name)))
    }

    pub fn admits(&self, module: &Module) -> bool {
        self.foreign_words(module).is_empty()
    }

    /// The words of a module that it lacks.
    pub(crate) fn foreign_words(&self, module: &Module) -> BTreeSet<String> {
        if self.only.is_none() && self.excluded.is_empty() {
            return BTreeSet::new();
        }
        let mut words = words_of(module);
        words.retain(|word| self.excludes(word) || self.only.as_ref().is_some_and(|only| !only.contains(word)));
        words
    }

    fn excludes(&self, word: &str) -> bool {
        let short = word.trim_start_matches("llvm.");
        let spellings = [word, short, short.trim_start_matches("experimental.")];
        let starts = |spelling: &str, name: &str| {
            spelling.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let matching = self.excluded.iter().filter(|(name, _)| spellings.iter().any(|spelling| starts(spelling, name)));
        matching.map(|(_, has_matched)| has_matched.store(true, Relaxed)).count() > 0
    }
}

fn words_of(module: &Module) -> BTreeSet<String> {
    let mut words = Words { module, all: BTreeSet::new(), types: Vec::new() };
    module.globals.iter().for_each(|global| words.add_type(&global.ty));
    module.globals.iter().flat_map(|global| &global.initialiser).for_each(|it| words.add_constant(it));
    module.functions.iter().filter(|function| !function.name.is_reserved()).for_each(|it| words.add_function(it));
    words.all.extend(module.has_debug_info().then(|| "llvm.dbg".into()));
    words.all
}

/// The attributes whose argument is a type.
const TYPED_ATTRIBUTES: [&str; 6] = ["byref", "byval", "elementtype", "inalloca", "preallocated", "sret"];

struct Words<'a> {
    module: &'a Module,
    all: BTreeSet<String>,
    /// Most types are met many times, and named structs share their parts.
    types: Vec<Type>,
}

impl Words<'_> {
    fn add(&mut self, word: impl ToString) {
        self.all.insert(word.to_string());
    }

    fn add_function(&mut self, function: &Function) {
        function.types().for_each(|ty| self.add_type(ty));
        function.convention.iter().for_each(|convention| self.add(convention.as_str()));
        let of_params = function.params.iter().map(|param| &param.attributes);
        of_params.chain([&function.attributes, &function.return_attributes]).for_each(|list| self.add_attributes(list));
        function.insts().for_each(|inst| self.add_instruction(inst));
    }

    fn add_attributes(&mut self, list: &Attributes) {
        for attribute in list.iter() {
            self.add(attribute.name().trim_matches('"'));
            if TYPED_ATTRIBUTES.contains(&attribute.name()) {
                self.module.type_named(attribute.argument()).inspect(|ty| self.add_type(ty));
            }
        }
    }

    fn add_type(&mut self, ty: &Type) {
        if self.types.contains(ty) {
            return;
        }
        self.types.push(ty.clone());
        match ty {
            Type::Void => {}
            Type::Array(_, element) => self.add_type(element),
            Type::Struct(it) => it.fields.iter().for_each(|field| self.add_type(field)),
            Type::Vector(lanes, element) => {
                self.add(ty);
                self.add(Type::from(*element));
                self.add(if lanes.scalable { "vscale" } else { "vector" });
            }
            Type::Scalar(_) | Type::Other(_) => self.add(ty),
        }
    }

    /// The words of a constant expression are its opcode and its integer types.
    fn add_constant(&mut self, constant: &Constant) {
        match constant.literal() {
            Literal::Elements(elements) => elements.iter().for_each(|element| self.add_constant(element)),
            Literal::Other(text) if text.ends_with(')') && !text.starts_with('!') => {
                let mut parts = text.split([' ', '(', ',']);
                self.all.extend(parts.next().map(String::from));
                let is_integer_type = |part: &&str| part.strip_prefix('i').is_some_and(|it| it.parse::<u32>().is_ok());
                self.all.extend(parts.filter(is_integer_type).map(String::from));
            }
            _ => {}
        }
    }

    fn add_instruction(&mut self, inst: &Inst) {
        inst.operands.iter().filter_map(Operand::as_constant).for_each(|it| self.add_constant(it));
        match &inst.op {
            Op::Binary(op) => self.add(op),
            Op::Cast(op) => self.add(op),
            Op::AtomicRmw(op, _) => self.add(format_args!("atomicrmw.{op}")),
            Op::Funclet(funclet) => self.add(&funclet.opcode),
            Op::VaArg => self.add("va_arg"),
            Op::Call(call) => {
                self.add(match (inst.callee(), call.kind) {
                    (Some(callee), _) if callee.is_reserved() => without_overloads(callee.as_str()),
                    (_, CallKind::MustTail) => "musttail".into(),
                    (_, CallKind::Invoke | CallKind::CallBr) => call.kind.to_string(),
                    _ => "call".into(),
                });
                self.all.extend(inst.inline_asm().map(|_| "asm".into()));
                call.convention.iter().for_each(|convention| self.add(convention.as_str()));
                call.arguments
                    .iter()
                    .chain([&call.attributes, &call.return_attributes])
                    .for_each(|it| self.add_attributes(it));
            }
            op => self.add(op.name()),
        }
        match &inst.op {
            Op::Alloca { allocated: ty, .. } | Op::GetElementPtr(ty) => self.add_type(ty),
            Op::Load(access) | Op::Store(access) if access.ordering.is_some() => self.add("atomic"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(ty: &str, operation: &str) -> Module {
        let declaration = "declare i32 @llvm.vp.abs.i32(i32)";
        let body = format!("%b = {}\nret {ty} %b", operation.replace('T', ty));
        irfuzz_ir::parse(&format!("define {ty} @f({ty} %a) {{\n{body}\n}}\n{declaration}")).unwrap()
    }

    #[test]
    fn it_keeps_to_the_words_that_it_has_learned_in_any_combination() {
        let mut vocabulary = IrVocabulary::default();
        assert!(vocabulary.admits(&module("i7", "udiv T %a, %a")));
        vocabulary.learn(&module("i32", "add T %a, %a"));
        vocabulary.learn(&module("<4 x i8>", "mul T %a, %a"));
        assert!(vocabulary.admits(&module("i8", "add T %a, %a")));
        let foreign = vocabulary.foreign_words(&module("<2 x i32>", "udiv T %a, %a"));
        assert_eq!(Vec::from_iter(foreign), ["<2 x i32>", "udiv"]);
    }

    #[test]
    fn the_type_in_an_attribute_is_a_word() {
        let module = irfuzz_ir::parse("%s = type { <1 x float> }\ndeclare void @f(ptr byval([2 x %s]))").unwrap();
        assert_eq!(Vec::from_iter(words_of(&module)), ["<1 x float>", "byval", "float", "ptr", "vector"]);
    }

    #[test]
    fn a_constant_expression_has_words_too() {
        let mut vocabulary = IrVocabulary::default();
        vocabulary.learn(&irfuzz_ir::parse("@a = global [1 x ptr] [ptr @a]").unwrap());
        let displaced = irfuzz_ir::parse("@a = global [1 x ptr] [ptr getelementptr (i8, ptr @a, i64 2)]").unwrap();
        assert_eq!(Vec::from_iter(vocabulary.foreign_words(&displaced)), ["getelementptr", "i64", "i8"]);
    }

    #[test]
    fn an_excluded_name_stands_for_whole_words_and_for_families() {
        let call = module("i32", "call T @llvm.vp.abs.i32(T %a)");
        for (name, is_excluded) in
            [("vp", true), ("llvm.vp.*", true), ("@llvm.vp.abs", true), ("i3", false), ("v", false)]
        {
            let mut vocabulary = IrVocabulary::default();
            vocabulary.exclude(name);
            assert_eq!(vocabulary.admits(&call), !is_excluded, "{name}");
            assert_eq!(vocabulary.unmatched().count(), usize::from(!is_excluded), "{name}");
        }
    }
}
