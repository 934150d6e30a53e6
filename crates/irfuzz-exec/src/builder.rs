//! Makes small functions, one instruction after another.

use irfuzz_ir::{
    Access, AddressSpace, Attributes, BlockId, CallKind, Constant, Function, Inst, Op, Operand, Symbol, Type,
};

pub struct FunctionBuilder(pub Function);

impl FunctionBuilder {
    pub fn new(name: Symbol, result: Type) -> Self {
        let mut function = Function::new(name, result, AddressSpace(0));
        function.attributes.push("nounwind");
        Self::inside(function)
    }

    /// Gives a declaration its body.
    pub fn inside(mut function: Function) -> Self {
        function.add_block(None);
        Self(function)
    }

    pub fn param(&mut self, ty: &Type) -> Operand {
        self.0.add_param(ty.clone(), Attributes::default()).into()
    }

    /// To the last block.
    pub fn append(&mut self, inst: Inst) -> Operand {
        self.0.append(*self.0.layout.last().expect("it has a block"), inst).into()
    }

    pub fn add(&mut self, op: Op, ty: &Type, operands: Vec<Operand>) -> Operand {
        self.append(Inst::new(op, ty.clone(), operands))
    }

    pub fn displace(&mut self, base: &Operand, offset: u64) -> Operand {
        match offset {
            0 => base.clone(),
            _ => self.add(
                Op::GetElementPtr(Type::I8),
                &Type::PTR,
                vec![base.clone(), Constant::int(&Type::I32, offset).into()],
            ),
        }
    }

    pub fn load(&mut self, ty: &Type, from: Operand, align: u64) -> Operand {
        self.add(Op::Load(Access { align: Some(align), ..Access::default() }), ty, vec![from])
    }

    pub fn store(&mut self, value: Operand, to: Operand, align: u64) {
        self.add(Op::Store(Access { align: Some(align), ..Access::default() }), &Type::Void, vec![value, to]);
    }

    /// The call agrees with the callee on how everything is passed.
    pub fn call(&mut self, callee: &Function, arguments: Vec<Operand>) -> Operand {
        self.append(Inst::call_of(callee, arguments))
    }

    /// Like `call`. Goes on in a new block, and also gives the block in which an exception lands.
    pub fn invoke(&mut self, callee: &Function, arguments: Vec<Operand>) -> (Operand, BlockId) {
        let from = *self.0.layout.last().expect("it has a block");
        let pad = self.0.add_block(None);
        let targets = vec![self.0.add_block(None), pad];
        let mut invoke = Inst { targets, ..Inst::call_of(callee, arguments) };
        if let Op::Call(call) = &mut invoke.op {
            call.kind = CallKind::Invoke;
        }
        (self.0.append(from, invoke).into(), pad)
    }

    /// A function that returns nothing ignores the result.
    pub fn finish(mut self, result: Operand) -> Function {
        let results = if self.0.return_type == Type::Void { Vec::new() } else { vec![result] };
        self.append(Inst::terminator(Op::Ret, results, Vec::new()));
        self.0
    }
}
