//! The routines that LLVM calls for an atomic operation that the target lacks. A program has one thread, so they are
//! plain loads and stores. `driver.ll` has those that take a size as an argument.

use irfuzz_ir::{BinaryOp, Constant, Function, IntPredicate, Op, Operand, Type};

use crate::{builder::FunctionBuilder, platform::Abi};

/// Defines a routine such as `__atomic_fetch_add_4` or `__sync_val_compare_and_swap_1`. Its last parameters, which
/// give orderings, are left out.
pub fn definition(name: &str, abi: Abi) -> Option<Function> {
    let (operation, size) = name.strip_prefix("__atomic_").or(name.strip_prefix("__sync_"))?.rsplit_once('_')?;
    let size: u32 = size.parse().ok().filter(|size| [1, 2, 4, 8, 16].contains(size))?;
    let ty = Type::int(8 * size);
    let mut builder = FunctionBuilder::new(name.into(), ty.clone());
    let address = builder.param(&Type::PTR);
    let old = builder.load(&ty, address.clone(), 1);
    let mut result = old.clone();
    let new = match operation {
        "load" => None,
        "store" | "exchange" | "lock_test_and_set" => Some(builder.param(&ty)),
        "val_compare_and_swap" => {
            let expected = builder.param(&ty);
            Some(builder.swap_if_equal(&old, expected, &ty).0)
        }
        "compare_exchange" => {
            let place = builder.param(&Type::PTR);
            let expected = builder.load(&ty, place.clone(), 1);
            builder.store(old.clone(), place, 1);
            let (new, is_equal) = builder.swap_if_equal(&old, expected, &ty);
            builder.0.return_type = Type::BOOL;
            result = is_equal;
            Some(new)
        }
        _ => Some(builder.combine(operation.strip_prefix("fetch_")?, &old, &ty)?),
    };
    if let Some(new) = new {
        builder.store(new, address, 1);
    }
    // A caller that expects no result passes no place for a wide one.
    if operation == "store" {
        builder.0.return_type = Type::Void;
    }
    match builder.0.return_type.scalar_bits() {
        Some(32) if abi.sign_extends => builder.0.return_attributes.push("signext"),
        Some(..=32) => builder.0.return_attributes.push("zeroext"),
        _ => {}
    }
    Some(builder.finish(result))
}

impl FunctionBuilder {
    /// The next parameter is the desired value. Gives what to store, and whether that is it.
    fn swap_if_equal(&mut self, old: &Operand, expected: Operand, ty: &Type) -> (Operand, Operand) {
        let desired = self.param(ty);
        let is_equal = self.add(Op::ICmp(IntPredicate::Eq), &Type::BOOL, vec![old.clone(), expected]);
        (self.add(Op::Select, ty, vec![is_equal.clone(), desired, old.clone()]), is_equal)
    }

    /// The next parameter is the other operand. The `__sync` family has `and_` before each operation.
    fn combine(&mut self, operation: &str, old: &Operand, ty: &Type) -> Option<Operand> {
        let both = vec![old.clone(), self.param(ty)];
        let keeps_old = match operation.strip_prefix("and_").unwrap_or(operation) {
            "max" => IntPredicate::Sgt,
            "min" => IntPredicate::Slt,
            "umax" => IntPredicate::Ugt,
            "umin" => IntPredicate::Ult,
            "nand" => {
                let common = self.add(Op::Binary(BinaryOp::And), ty, both);
                return Some(self.add(Op::Binary(BinaryOp::Xor), ty, vec![common, Constant::int(ty, -1).into()]));
            }
            opcode => return Some(self.add(Op::Binary(opcode.parse().ok()?), ty, both)),
        };
        let condition = self.add(Op::ICmp(keeps_old), &Type::BOOL, both.clone());
        Some(self.add(Op::Select, ty, [vec![condition], both].concat()))
    }
}
