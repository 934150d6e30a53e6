//! Plain code on the types of a failing input. What LLVM uses for the part that passes is not the culprit.

use irfuzz_ir::{AddressSpace, Attributes, BinaryOp, Function, Inst, Module, Op, Type};

use super::{parts, tracer::ORDINARY};

/// Most operations are lowered to these. `frem` stands for the calls of library routines.
const OPERATIONS: [BinaryOp; 13] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Shl, LShr, AShr, And, Or, Xor, FAdd, FSub, FMul, FRem]
};

/// One module for each function. All can be linked.
pub fn plain_code(like: &Module) -> Vec<Module> {
    let with =
        |functions| Module { functions, syntax: like.syntax, ..Module::new(&like.triple, like.data_layout.clone()) };
    let results = like.definitions().take(1).map(|it| &it.return_type);
    let mut types = Vec::from_iter(parts::main_type(like).into_iter().chain(results));
    types.dedup();
    let suits = |ty: &Type, op: &BinaryOp| if op.is_float() { ty.is_float() } else { ty.is_int() };
    let pairs =
        types.into_iter().flat_map(|ty| OPERATIONS.into_iter().filter(move |op| suits(ty, op)).map(move |op| (op, ty)));
    let ordinary = with(irfuzz_ir::parse(ORDINARY).expect("it is valid").functions);
    pairs.map(|(op, ty)| with(vec![applying(op, ty)])).chain(ordinary.split()).collect()
}

fn applying(op: BinaryOp, ty: &Type) -> Function {
    let mut function = Function::new("f".into(), ty.clone(), AddressSpace(0));
    let operands = [(); 2].map(|()| function.add_param(ty.clone(), Attributes::default()).into());
    let block = function.add_block(None);
    let result = function.append(block, Inst::new(Op::Binary(op), ty.clone(), operands.into()));
    function.append(block, Inst::new(Op::Ret, Type::Void, vec![result.into()]));
    function
}
