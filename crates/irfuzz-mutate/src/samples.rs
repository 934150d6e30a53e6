//! A small module for each feature, to try on the real backend.

use irfuzz_ir::{
    Access, BinaryOp, Call, CallKind, Constant, Function, Global, InlineAsm, Inst, Lanes, Module, Op, Operand,
    Ordering, Scalar, Type,
};

use crate::{TargetCapabilities, feature::Feature, strategies::unwind};

const MORE_THAN_REGISTERS: usize = 10;

/// A module that uses the feature and little else. A strategy makes its own.
pub fn sample(feature: Feature, capabilities: &TargetCapabilities) -> Option<Module> {
    let mut sample = Sample::new(capabilities);
    let number = Operand::from(sample.function.add_param(Type::I32, Default::default()));
    // Some GPUs cannot access memory through the default address space.
    let pointer = Type::pointer(capabilities.layout.global_space);
    let address = Operand::from(sample.function.add_param(pointer, Default::default()));
    let callee = |sample: &mut Sample| {
        let mut declaration = sample.function.declaration();
        declaration.name = "callee".into();
        let address = declaration.address();
        sample.module.functions.push(declaration);
        Operand::from(address)
    };
    let call = |callee: Operand, call: Call| {
        let call = Call { arguments: vec![Default::default(); 2], ..call };
        Inst::new(Op::Call(Box::new(call)), Type::Void, vec![callee, number.clone(), address.clone()])
    };
    match feature {
        Feature::Calls | Feature::MustTail => {
            let kind = if feature == Feature::Calls { CallKind::Plain } else { CallKind::MustTail };
            let callee = callee(&mut sample);
            sample.add(call(callee, Call { kind, ..Call::default() }));
        }
        Feature::StackArguments => {
            let more = (0..MORE_THAN_REGISTERS).map(|_| sample.function.add_param(Type::I32, Default::default()));
            let last = Vec::from_iter(more).pop()?;
            sample.store(last.into(), &address);
        }
        Feature::IndirectCalls => {
            let callee = sample.load(Type::pointer(capabilities.layout.program_space), &address);
            sample.add(call(callee, Call::default()));
        }
        Feature::VariadicCalls => {
            sample.function.variadic = true;
            let callee = callee(&mut sample);
            let mut call = call(callee, Call::default());
            call.operands.push(number.clone());
            let arguments = vec![Default::default(); 3];
            call.op = Op::Call(Box::new(Call { arguments, fixed_arguments: Some(2), ..Call::default() }));
            sample.add(call);
        }
        Feature::VaArg => {
            sample.function.variadic = true;
            let intrinsic = capabilities.intrinsic("va_start")?;
            let start =
                intrinsic.declare(&[Type::PTR][..intrinsic.overloads.len()], capabilities.layout.program_space)?;

            let list = Operand::from(sample.function.add_param(Type::PTR, Default::default()));
            sample.add(Inst::call_of(&start, vec![list.clone()]));
            sample.module.functions.push(start);
            let next = sample.add(Inst::new(Op::VaArg, Type::I32, vec![list]));
            sample.store(next, &address);
        }
        Feature::Exceptions => {
            let callee = callee(&mut sample);
            unwind::add_personality(&mut sample.module, &mut sample.function, unwind::PERSONALITY);
            let [pad, next] = [(); 2].map(|()| sample.function.add_block(None));
            let invoke = call(callee, Call { kind: CallKind::Invoke, ..Call::default() });
            sample.function.append(sample.function.layout[0], Inst { targets: vec![next, pad], ..invoke });
            let caught = sample.function.append(pad, unwind::landing_pad("cleanup"));
            sample.function.append(pad, Inst::terminator(Op::Resume, vec![caught.into()], Vec::new()));
        }
        Feature::BlockAddresses => {
            let target = sample.load(Type::pointer(capabilities.layout.program_space), &address);
            let [one, other] = [(); 2].map(|()| sample.function.add_block(None));
            let jump = Inst::terminator(Op::IndirectBr, vec![target], vec![one, other]);
            sample.function.append(sample.function.layout[0], jump);
            sample.function.append(one, Inst::terminator(Op::Ret, Vec::new(), Vec::new()));
            let place = sample.function.block_address(one);
            sample.store(place.into(), &address);
        }
        Feature::Assembly => {
            let callee = InlineAsm::default().callee(capabilities.layout.program_space);
            sample.add(Inst::new(Op::Call(Box::default()), Type::Void, vec![callee.into()]));
        }
        Feature::Attribute(attribute) => {
            sample.function.attributes.push(attribute);
            let op = Op::Alloca { allocated: Type::I32, align: None };
            let slot = sample.add(Inst::new(op, Type::pointer(capabilities.layout.stack_space), Vec::new()));
            sample.store(slot, &address);
        }
        Feature::Strategy(_) => return None,
        Feature::Handler(attribute) => {
            sample.function.params.clear();
            sample.function.attributes.push(attribute);
        }
        Feature::DynamicAlloca => {
            let op = Op::Alloca { allocated: Type::I8, align: None };
            let memory = sample.add(Inst::new(op, Type::pointer(capabilities.layout.stack_space), vec![number]));
            sample.store(memory, &address);
        }
        Feature::ThreadLocal => {
            let mut global = Global::new("local".into(), Type::I32, capabilities.layout.global_space);
            global.linkage.push("thread_local");
            sample.store(number, &global.address().into());
            sample.module.globals.push(global);
        }
        Feature::Atomics => {
            let access = Access { align: Some(4), ordering: Some(Ordering::Monotonic), scope: None };
            let operands = vec![address, number.clone(), Constant::zero(&Type::I32).into()];
            sample.add(Inst::new(
                Op::CmpXchg(access, Ordering::Monotonic),
                Type::tuple(vec![Type::I32, Type::BOOL]),
                operands,
            ));
        }
        Feature::Scalable => {
            let ty = Type::Vector(Lanes { count: 4, scalable: true }, Scalar::Int(32));
            sample.square(BinaryOp::Mul, ty, &address);
            // Some backends take such a vector for a fixed one without complaint, but none can fake this.
            let vscale = capabilities.intrinsic("vscale")?.declare(&[Type::I32], capabilities.layout.program_space)?;
            let factor = sample.add(Inst::call_of(&vscale, Vec::new()));
            sample.module.functions.push(vscale);
            sample.store(factor, &address);
        }
        Feature::Float(kind) => sample.square(BinaryOp::FMul, Scalar::Float(kind).into(), &address),
        Feature::StoresTo(space) => {
            let elsewhere = sample.function.add_param(Type::pointer(space), Default::default()).into();
            sample.store(number, &elsewhere);
        }
        Feature::LoadsFrom(space) => {
            let elsewhere = sample.function.add_param(Type::pointer(space), Default::default()).into();
            let value = sample.load(Type::I32, &elsewhere);
            sample.store(value, &address);
        }
        Feature::Convention(convention) => {
            sample.function.convention = Some(convention.name.into());
            if convention.callable {
                let callee = callee(&mut sample);
                sample.add(call(callee, Call { convention: Some(convention.name.into()), ..Call::default() }));
            }
            sample.store(number.clone(), &address);
        }
    }
    sample.add(Inst::terminator(Op::Ret, Vec::new(), Vec::new()));
    sample.module.functions.push(sample.function);
    Some(sample.module)
}

struct Sample {
    module: Module,
    function: Function,
}

impl Sample {
    fn new(capabilities: &TargetCapabilities) -> Self {
        let mut function = Function::new("sample".into(), Type::Void, capabilities.layout.program_space);
        function.add_block(None);
        Self { module: capabilities.empty_module(), function }
    }

    fn add(&mut self, inst: Inst) -> Operand {
        let last = *self.function.layout.last().expect("`new` adds a block");
        self.function.append(last, inst).into()
    }

    fn load(&mut self, ty: Type, from: &Operand) -> Operand {
        self.add(Inst::new(Op::Load(Access::default()), ty, vec![from.clone()]))
    }

    fn store(&mut self, value: Operand, to: &Operand) {
        self.add(Inst::new(Op::Store(Access::default()), Type::Void, vec![value, to.clone()]));
    }

    fn square(&mut self, multiply: BinaryOp, ty: Type, at: &Operand) {
        let value = self.load(ty.clone(), at);
        let square = self.add(Inst::new(Op::Binary(multiply), ty, vec![value.clone(), value]));
        self.store(square, at);
    }
}
