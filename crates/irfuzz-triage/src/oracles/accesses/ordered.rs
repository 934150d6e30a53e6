//! Finds the volatile and atomic accesses in IR, and says which of them every target must make whole.

use irfuzz_ir::{Flags, Function, Inst, Literal, Module, Op, Operand, Position, Scalar, Type, ValueId};

use super::operands::Direction;

/// A volatile or atomic load or store of an aligned integer or pointer that fits a register.
pub struct WholeAccess {
    pub id: ValueId,
    pub direction: Direction,
    pub bits: u32,
    /// As the printed IR spells it. This is `None` for a constant expression.
    pub pointer: Option<String>,
    pub is_atomic: bool,
    /// Whether it is volatile, and nothing else in the function can access memory by the name of its pointer.
    pub is_sole_volatile: bool,
}

pub fn is_ordered(inst: &Inst) -> bool {
    match &inst.op {
        Op::Load(access) | Op::Store(access) => access.ordering.is_some() || inst.flags.contains(Flags::VOLATILE),
        Op::AtomicRmw(..) | Op::CmpXchg(..) => true,
        _ => is_ordered_transfer(inst),
    }
}

/// Whether it is a `memcpy`, a `memmove` or a `memset` that is atomic, or whose last argument makes it volatile.
fn is_ordered_transfer(inst: &Inst) -> bool {
    let Some(callee) = inst.callee().filter(|it| it.as_str().starts_with("llvm.mem")) else { return false };
    let flag = inst.operands.last().and_then(Operand::as_constant);
    callee.as_str().contains(".atomic") || flag.is_some_and(|it| *it.literal() == Literal::Int((-1).into()))
}

/// Each ordered access of a function, or the reason why the target may choose its width.
pub fn ordered_accesses(module: &Module, function: &Function) -> Vec<Result<WholeAccess, &'static str>> {
    let uses = function.use_counts();
    let ordered = function.positions().map(|(_, id)| id).filter(|&id| is_ordered(&function[id]));
    ordered.map(|id| whole_access(module, function, id, &uses)).collect()
}

fn whole_access(module: &Module, function: &Function, id: ValueId, uses: &[u32]) -> Result<WholeAccess, &'static str> {
    let inst = &function[id];
    let (direction, access, ty, pointer) = match (&inst.op, &inst.operands[..]) {
        (Op::Load(access), [pointer]) => (Direction::Load, access, &inst.ty, pointer),
        (Op::Store(access), [value, pointer]) => (Direction::Store, access, function.type_of(value), pointer),
        (Op::Call(_), _) => return Err("the target chooses the widths of a volatile or atomic copy or fill"),
        _ => return Err("the target chooses the width of an atomic update"),
    };
    if *function.type_of(pointer) != Type::PTR {
        return Err("the widths that another address space allows are not known");
    }
    let word = module.data_layout.pointer_bits(Default::default());
    let bits = match ty {
        Type::Scalar(Scalar::Int(bits)) if bits.is_power_of_two() && (8..=word).contains(bits) => *bits,
        _ if *ty == Type::PTR => word,
        _ => return Err("the target may split an access of anything but an integer or a pointer that fits a register"),
    };
    if access.align.is_none_or(|align| align < u64::from(bits / 8)) {
        return Err("the target may split a misaligned access");
    }
    let is_sole_use = pointer.as_value().is_some_and(|it| function[it].op == Op::Parameter && uses[it.index()] == 1);
    Ok(WholeAccess {
        id,
        direction,
        bits,
        pointer: printed_name(function, pointer),
        is_atomic: access.ordering.is_some(),
        is_sole_volatile: is_sole_use && inst.flags.contains(Flags::VOLATILE),
    })
}

/// The printer numbers the parameters from `%a0`, and the results from `%v0`.
fn printed_name(function: &Function, pointer: &Operand) -> Option<String> {
    let Some(id) = pointer.as_value() else {
        let Literal::Address(symbol) = pointer.as_constant()?.literal() else { return None };
        return Some(symbol.to_string());
    };
    if let Some(number) = function.params.iter().position(|param| param.value == id) {
        return Some(format!("%a{number}"));
    }
    let mut results = function.positions().map(|(_, id)| id).filter(|&id| function[id].ty != Type::Void);
    results.position(|it| it == id).map(|number| format!("%v{number}"))
}

/// The volatile accesses that must leave a trace in the code, and that can be removed to see whether they do. Each
/// always runs, has no result that is used, and accesses a scalar through a parameter or in a variable.
pub fn removable_accesses(function: &Function) -> Vec<Position> {
    let uses = function.use_counts();
    let is_removable = |id: ValueId| {
        let inst = &function[id];
        let (ty, pointer) = match (&inst.op, &inst.operands[..]) {
            (Op::Load(_), [pointer]) => (&inst.ty, pointer),
            (Op::Store(_), [value, pointer]) => (function.type_of(value), pointer),
            _ => return false,
        };
        // A computed pointer may be poison.
        let is_named = match pointer {
            Operand::Value(id) => function[*id].op == Op::Parameter,
            Operand::Constant(constant) => matches!(constant.literal(), Literal::Address(_)),
        };
        let is_plain = matches!(ty, Type::Scalar(_)) && *function.type_of(pointer) == Type::PTR;
        inst.flags.contains(Flags::VOLATILE) && uses[id.index()] == 0 && is_named && is_plain
    };
    let entry = function.positions().filter(|(at, _)| at.block == function.layout[0]);
    entry.filter(|&(_, id)| is_removable(id)).map(|(at, _)| at).collect()
}

/// Makes a load or a store neither volatile nor atomic.
pub fn make_plain(inst: &mut Inst) {
    inst.flags.remove(Flags::VOLATILE);
    if let Op::Load(access) | Op::Store(access) = &mut inst.op {
        access.ordering = None;
        access.scope = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_width_counts_only_if_every_target_can_keep_it() {
        let widths = |access: &str| {
            let module = irfuzz_ir::parse(&format!("define void @f(ptr %p) {{\n%v = {access}\nret void\n}}")).unwrap();
            Vec::from_iter(
                ordered_accesses(&module, &module.functions[0]).iter().map(|it| Some(it.as_ref().ok()?.bits)),
            )
        };
        assert_eq!(widths("load i32, ptr %p, align 4"), []);
        assert_eq!(widths("load volatile i32, ptr %p, align 4"), [Some(32)]);
        assert_eq!(widths("load atomic i16, ptr %p acquire, align 2"), [Some(16)]);
        assert_eq!(widths("load volatile i32, ptr %p, align 1"), [None]);
        assert_eq!(widths("load volatile i128, ptr %p, align 16"), [None]);
        assert_eq!(widths("atomicrmw add ptr %p, i8 1 seq_cst, align 1"), [None]);
    }

    #[test]
    fn a_pointer_has_the_name_that_the_printer_gives_it() {
        let text = "define void @f(i8 %x, ptr %p) {\nfence seq_cst\n%q = load volatile ptr, ptr %p, align 8\n\
                    store volatile i8 %x, ptr %q, align 1\nret void\n}";
        let module = irfuzz_ir::parse(text).unwrap();
        for (access, before) in ordered_accesses(&module, &module.functions[0]).into_iter().zip(["ptr", "i8 %a0"]) {
            let printed = format!("volatile {before}, ptr {},", access.unwrap().pointer.unwrap());
            assert!(module.to_string().contains(&printed), "{printed}");
        }
    }
}
