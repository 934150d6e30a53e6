//! Calls of functions and intrinsics.

use irfuzz_ir::{Attribute, Attributes, Call, Constant, Function, InlineAsm, Inst, Op, Operand, Type, ValueId};

use super::Editor;
use crate::{
    feature::Feature,
    restrictions,
    tables::intrinsics::{GenericIntrinsic, LiteralRule},
};

impl<'a> Editor<'a> {
    /// Adds a declaration to the module, unless it has one of that name.
    pub fn declare(&mut self, function: Function) {
        if self.module.symbols().all(|name| name != function.name.as_str()) {
            self.module.functions.push(function);
        }
    }

    /// A function of another module that takes these arguments. It gets a new name if it is given none.
    pub fn external(&self, name: Option<&str>, result: &Type, arguments: &[Operand]) -> Function {
        let name = name.map_or_else(|| self.module.fresh_symbol("f"), Into::into);
        let mut callee = Function::new(name, result.clone(), self.capabilities.layout.program_space);
        arguments.iter().for_each(|argument| _ = callee.add_param(self.type_of(argument), Attributes::default()));
        callee
    }

    /// Declares a function, and calls it.
    pub fn call(&mut self, callee: Function, arguments: Vec<Operand>) -> ValueId {
        let call = Inst::call_of(&callee, arguments);
        self.declare(callee);
        self.emit(call)
    }

    /// Calls a function or an intrinsic whose signature is that of these arguments.
    pub fn call_named(&mut self, name: &str, result: &Type, arguments: Vec<Operand>) -> ValueId {
        self.call(self.external(Some(name), result, &arguments), arguments)
    }

    /// Calls a new function that LLVM knows nothing about, if the target has calls.
    pub fn call_unknown(&mut self, arguments: Vec<Operand>) -> Option<ValueId> {
        let callee = self.external(None, &Type::Void, &arguments);
        self.capabilities.has(Feature::Calls).then(|| self.call(callee, arguments))
    }

    /// A call of inline assembly that is in no block yet. Each argument comes with its attributes.
    pub fn assembly(&self, assembly: &InlineAsm, result: Type, arguments: Vec<(Operand, Attributes)>) -> Inst {
        let (operands, attributes): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        let callee = assembly.callee(self.capabilities.layout.program_space).into();
        let call = Call { arguments: attributes, ..Call::default() };
        Inst::new(Op::Call(Box::new(call)), result, [vec![callee], operands].concat())
    }

    /// Emits assembly that has no operands.
    pub fn directive(&mut self, template: String, clobbers: Vec<String>) {
        let assembly = InlineAsm { keywords: ["sideeffect"].into_iter().collect(), template, constraints: clobbers };
        self.emit(self.assembly(&assembly, Type::Void, Vec::new()));
    }

    /// Calls an intrinsic, named without `llvm.`, if it has an overload with this result and these arguments.
    pub fn intrinsic(&mut self, name: &str, result: &Type, arguments: Vec<Operand>) -> Option<Operand> {
        let call = self.intrinsic_call(name, result, arguments)?;
        Some(self.emit_with_flags(call))
    }

    /// Declares the intrinsic, and makes a call that is in no block yet.
    pub fn intrinsic_call(&mut self, name: &str, result: &Type, arguments: Vec<Operand>) -> Option<Inst> {
        let intrinsic = self.capabilities.intrinsic(name)?;
        let types: Vec<_> = arguments.iter().map(|argument| self.type_of(argument)).collect();
        let callee =
            intrinsic.declare(&intrinsic.overloads_for(result, &types)?, self.capabilities.layout.program_space)?;
        if callee.return_type != *result || !callee.param_types().eq(&types) {
            return None;
        }
        let call = Inst::call_of(&callee, arguments);
        self.declare(callee);
        Some(call)
    }

    /// Calls a generic intrinsic with valid literals. `argument` supplies the rest, given each one's position and type.
    pub fn generic_intrinsic(
        &mut self,
        row: &'a GenericIntrinsic,
        overloads: &[Type],
        mut argument: impl FnMut(&mut Self, usize, &Type) -> Operand,
    ) -> Option<Operand> {
        let callee = row.signature.declare(overloads, self.capabilities.layout.program_space)?;
        let is_fine = |ty: &Type| restrictions::is_workable(ty) || *ty == Type::Void || *ty == Type::metadata();
        let results = (0..callee.return_type.member_count()).filter_map(|index| callee.return_type.member(index));
        let results: Vec<_> =
            if callee.return_type.is_aggregate() { results.collect() } else { vec![&callee.return_type] };
        if !row.accepts(overloads) || !callee.param_types().chain(results).all(is_fine) {
            return None;
        }
        let arguments = callee.param_types().enumerate().map(|(position, ty)| match row.literal(position) {
            Some(literal) if row.needs_literal(position) || self.random.percent(80) => {
                self.literal(literal, ty, overloads).into()
            }
            // Any other constant might be a length that takes for ever to expand.
            Some(literal) => match argument(self, position, ty) {
                Operand::Constant(_) => self.literal(literal, ty, overloads).into(),
                variable => variable,
            },
            None => argument(self, position, ty),
        });
        let mut inst = Inst::call_of(&callee, arguments.collect());
        if let Op::Call(call) = &mut inst.op {
            let pointers = call.arguments.iter_mut().zip(callee.param_types()).filter(|(_, ty)| ty.is_pointer());
            for (attributes, _) in pointers {
                if self.random.flip() {
                    attributes.push(Attribute::clause("align", self.random.one_of([1, 2, 4, 8, 16, 64])));
                }
            }
        }
        self.declare(callee);
        let result = self.emit_with_flags(inst);
        Some(self.unpack(result))
    }

    /// Takes out the members of a result that has several, and gives the last. Anything else is given as it is.
    pub fn unpack(&mut self, result: Operand) -> Operand {
        let mut members: Vec<u32> = (0..self.type_of(&result).member_count() as u32).collect();
        self.random.shuffle(&mut members);
        members.truncate(self.random.one_of([1, usize::MAX, usize::MAX]));
        let extracted =
            members.into_iter().map(|index| self.compute(Op::ExtractValue(vec![index]), vec![result.clone()]));
        extracted.flatten().last().unwrap_or(result)
    }

    fn literal(&mut self, literal: LiteralRule, ty: &Type, overloads: &[Type]) -> Constant {
        let random = &mut self.random;
        let number = match literal {
            LiteralRule::Word(words) => return Constant::metadata_string(words[random.below(words.len())]),
            LiteralRule::UpTo(most) if most > 255 && random.flip() => {
                (random.bits() & random.bits()) as u32 % (most + 1)
            }
            LiteralRule::UpTo(most) => random.between(0..=most),
            LiteralRule::Alignment => random.one_of([1, 2, 4, 8, 16]),
            LiteralRule::Length => {
                random.one_of([0, 1, 2, 3, 4, 7, 8, 12, 15, 16, 17, 31, 32, 64, 100, 256, 257, 1024])
            }
            LiteralRule::Scale => random.between(0..=overloads[0].scalar_bits().map_or(0, |bits| bits - 1)),
            LiteralRule::Lane => random.between(0..=overloads[0].lanes().map_or(0, |lanes| lanes.count - 1)),
        };
        Constant::int(ty, number)
    }
}
