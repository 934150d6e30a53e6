//! Plain code on the types of a failing input. What LLVM uses for the part that passes is not the culprit.

use irfuzz_ir::{AddressSpace, Attributes, BinaryOp, Constant, Function, Inst, Module, Op, Operand, Type};

use super::{parts, tracer::ORDINARY};

/// Most operations are lowered to these. `frem` stands for the calls of library routines.
const OPERATIONS: [BinaryOp; 13] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Shl, LShr, AShr, And, Or, Xor, FAdd, FSub, FMul, FRem]
};

/// Fits in any immediate field, and is no power of two.
const IMMEDIATE: i128 = 5;

/// One module for each function. All can be linked.
pub fn plain_code(like: &Module) -> Vec<Module> {
    let with =
        |functions| Module { functions, syntax: like.syntax, ..Module::new(&like.triple, like.data_layout.clone()) };
    let results = like.definitions().take(1).map(|it| &it.return_type);
    let mut types = Vec::from_iter(parts::main_type(like).into_iter().chain(results));
    types.dedup();
    let mut functions = Vec::new();
    for (ty, op) in types.into_iter().flat_map(|ty| OPERATIONS.map(|op| (ty, op))) {
        if op.is_float() && ty.is_float() {
            functions.push(applying(op, ty, None));
        } else if !op.is_float() && ty.is_int() {
            functions.extend([None, Some(Constant::int(ty, IMMEDIATE))].map(|it| applying(op, ty, it)));
        }
    }
    let ordinary = with(irfuzz_ir::parse(ORDINARY).expect("it is valid").functions);
    functions.into_iter().map(|it| with(vec![it])).chain(ordinary.split()).collect()
}

/// The second operand is the constant, or else a parameter.
fn applying(op: BinaryOp, ty: &Type, constant: Option<Constant>) -> Function {
    let mut function = Function::new("f".into(), ty.clone(), AddressSpace(0));
    let [left, right] = [(); 2].map(|()| Operand::from(function.add_param(ty.clone(), Attributes::default())));
    let block = function.add_block(None);
    let operands = vec![left, constant.map_or(right, Operand::from)];
    let result = function.append(block, Inst::new(Op::Binary(op), ty.clone(), operands));
    function.append(block, Inst::new(Op::Ret, Type::Void, vec![result.into()]));
    function
}
