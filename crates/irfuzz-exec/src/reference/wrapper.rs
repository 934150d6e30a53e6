//! A wrapper makes one call of a target's intrinsic, with operands from its frame.

use std::cell::Cell;

use irfuzz_ir::{
    Attribute, Attributes, BinaryOp, Call, Constant, Function, Inst, Module, Op, Operand, Symbol, Type,
    interpret::Machine,
};

use crate::{builder::FunctionBuilder, frame::HarnessFrame, harness::cpu_attributes};

/// No instruction can take in an `xor` with this.
const PROBE_MASK: u32 = 5;

/// One call in a subject.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    pub module: &'a Module,
    pub caller: &'a Function,
    pub inst: &'a Inst,
}

/// What LLVM says of an intrinsic, and what compiling it has shown.
#[derive(Clone)]
pub struct IntrinsicUsage {
    /// For each parameter, whether it must be a constant. Not all of those are `immarg`: the lane of AArch64's
    /// `st2lane` is not.
    pub immediates: Vec<bool>,
    /// Whether the others have been seen to take a value.
    pub is_probed: bool,
}

/// Calls with the same key share a wrapper.
#[derive(PartialEq, Eq, Hash)]
pub struct WrapperKey {
    intrinsic: Symbol,
    constants: Vec<Option<Operand>>,
    cpu: Vec<String>,
    vscale: u32,
}

pub struct Wrapper {
    pub name: Symbol,
    pub object: Vec<u8>,
    pub frame: HarnessFrame,
    /// The positions of the arguments that it loads.
    pub loaded: Vec<usize>,
    /// How often it has been called.
    pub calls: Cell<u32>,
}

impl<'a> CallSite<'a> {
    pub fn all_in(module: &'a Module) -> impl Iterator<Item = Self> {
        let sites =
            module.definitions().flat_map(move |caller| caller.insts().map(move |inst| Self { module, caller, inst }));
        sites.filter(|site| site.inst.callee().is_some_and(Symbol::is_target_intrinsic))
    }

    pub fn intrinsic(self) -> &'a Symbol {
        self.inst.callee().expect("it calls an intrinsic")
    }

    pub fn argument_types(self) -> impl Iterator<Item = &'a Type> {
        self.inst.operands[1..].iter().map(move |it| self.caller.type_of(it))
    }

    pub fn has_pointer(self) -> bool {
        self.argument_types().any(Type::is_pointer)
    }

    /// Whether it takes and gives only numbers, but for one pointer that it may take.
    pub fn has_plain_types(self) -> bool {
        let is_number = |ty: &Type| ty.is_int() || ty.is_float();
        let result = &self.inst.ty;
        let mut members = (0..result.member_count()).filter_map(|index| result.member(index));
        let mut others = self.argument_types().filter(|ty| !is_number(ty));
        (is_number(result) || *result == Type::Void || result.is_aggregate() && members.all(is_number))
            && others.next().is_none_or(|ty| *ty == Type::PTR)
            && others.next().is_none()
    }

    /// A module that declares the intrinsic with no attributes.
    pub fn declaration(self) -> Module {
        let mut function = Function::new(self.intrinsic().clone(), self.inst.ty.clone(), Default::default());
        self.argument_types().for_each(|ty| _ = function.add_param(ty.clone(), Attributes::default()));
        let types = self.module.entities.iter().filter(|entity| entity.line.starts_with('%'));
        Module { functions: vec![function], entities: types.cloned().collect(), ..Module::default() }
    }

    /// With the attributes of another CPU than the caller's, if there are any.
    pub fn wrap(self, name: Symbol, usage: &IntrinsicUsage, cpu: &[&str], machine: &Machine) -> (Module, Wrapper) {
        let constants = usage.constants_of(self.inst);
        let loaded: Vec<_> = (0..constants.len()).filter(|&place| constants[place].is_none()).collect();
        let types: Vec<_> = self.argument_types().collect();
        let mut signature = Function::new(name.clone(), self.inst.ty.clone(), Default::default());
        loaded.iter().for_each(|&place| _ = signature.add_param(types[place].clone(), Attributes::default()));
        let frame = HarnessFrame::of(&signature, machine);

        let mut builder = FunctionBuilder::new(name.clone(), Type::Void);
        let own = cpu_attributes(self.caller).filter(|_| cpu.is_empty()).cloned();
        own.chain(cpu.iter().map(|&it| Attribute::from(it))).for_each(|it| builder.0.attributes.push(it));
        let memory = builder.param(&Type::PTR);
        let mut slots = frame.arguments.iter();
        let mut operands = vec![self.inst.operands[0].clone()];
        for (constant, ty) in constants.into_iter().zip(types) {
            operands
                .push(constant.unwrap_or_else(|| builder.gather(ty, slots.next().expect("it has a slot"), &memory)));
        }
        let call = Call { arguments: vec![Attributes::default(); operands.len() - 1], ..Call::default() };
        let result = builder.add(Op::Call(call.into()), &self.inst.ty, operands);
        builder.scatter(&result, &frame.result, &memory);
        let mut module = self.declaration();
        module.functions.push(builder.finish(result));
        (module, Wrapper { name, object: Vec::new(), frame, loaded, calls: Cell::new(0) })
    }

    /// For each argument, whether it is a constant integer.
    pub fn constant_integers(self) -> Vec<bool> {
        self.inst.operands[1..].iter().map(|it| it.as_constant().is_some_and(|it| it.ty().is_int())).collect()
    }

    /// Two modules that make the call with a value as one of its integers. The second first changes that value. The
    /// other arguments stay as they are where `kept` says so.
    pub fn probes(self, place: usize, mut kept: Vec<bool>, machine: &Machine) -> [Module; 2] {
        kept[place] = false;
        let (plain, _) = self.wrap("probe".into(), &IntrinsicUsage { immediates: kept, is_probed: true }, &[], machine);
        let mut changed = plain.clone();
        let function = changed.functions.last_mut().expect("it has the wrapper");
        let (at, call) =
            function.positions().find(|&(_, id)| function[id].callee().is_some()).expect("it has the call");
        let value = function[call].operands[place + 1].clone();
        let ty = function.type_of(&value).clone();
        let operands = vec![value, Constant::int(&ty, PROBE_MASK).into()];
        function[call].operands[place + 1] =
            function.insert(at, Inst::new(Op::Binary(BinaryOp::Xor), ty, operands)).into();
        [plain, changed]
    }
}

impl IntrinsicUsage {
    /// Whether the call has a constant wherever it needs one.
    pub fn suits(&self, inst: &Inst) -> bool {
        inst.operands[1..]
            .iter()
            .zip(&self.immediates)
            .all(|(it, &is_immediate)| !is_immediate || it.as_constant().is_some())
    }

    /// Each argument that stays a constant in the wrapper.
    fn constants_of(&self, inst: &Inst) -> Vec<Option<Operand>> {
        let kept = |(operand, is_immediate): (&Operand, &bool)| is_immediate.then(|| operand.clone());
        inst.operands[1..].iter().zip(&self.immediates).map(kept).collect()
    }

    pub fn key(&self, caller: &Function, inst: &Inst, machine: &Machine) -> WrapperKey {
        let is_scalable = |ty: &Type| ty.is_scalable() || ty.member(0).is_some_and(Type::is_scalable);
        let has_scalable = inst.operands.iter().map(|it| caller.type_of(it)).chain([&inst.ty]).any(is_scalable);
        WrapperKey {
            intrinsic: inst.callee().expect("it calls an intrinsic").clone(),
            constants: self.constants_of(inst),
            cpu: cpu_attributes(caller).map(|it| it.as_str().into()).collect(),
            vscale: if has_scalable { machine.vscale } else { 0 },
        }
    }
}
