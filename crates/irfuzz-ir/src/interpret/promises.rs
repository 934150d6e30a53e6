//! Removes what lets LLVM assume something that the interpreter does not check. That only makes a module more defined.

use crate::{Attribute, Attributes, Flags, Module, Op};

/// These attributes say how a value is passed, so a call and its callee must agree on them.
pub const PASSING: [&str; 9] =
    ["zeroext", "signext", "noext", "inreg", "byval", "sret", "nest", "swiftself", "alignstack"];
/// These also bind a call to its callee, and have further rules of their own.
pub const BINDING: [&str; 5] = ["swifterror", "swiftasync", "inalloca", "preallocated", "byref"];
const CHECKED: [&str; 6] = ["noundef", "nonnull", "align", "dereferenceable", "immarg", "elementtype"];

const OF_FUNCTIONS: [&str; 10] = [
    "memory",
    "noreturn",
    "norecurse",
    "nosync",
    "nofree",
    "nocallback",
    "willreturn",
    "mustprogress",
    "speculatable",
    "denormal_fpenv",
];

pub fn remove(module: &mut Module, vscale: u32) {
    let of_value = |attributes: &mut Attributes| {
        attributes.retain(|it| [&PASSING[..], &BINDING, &CHECKED].iter().any(|kept| kept.contains(&it.name())))
    };
    let of_function = |attributes: &mut Attributes| attributes.retain(|it| holds(it, vscale));
    for function in module.functions.iter_mut().filter(|function| !function.name.is_reserved()) {
        of_function(&mut function.attributes);
        of_value(&mut function.return_attributes);
        function.params.iter_mut().for_each(|param| of_value(&mut param.attributes));
        for (_, id) in function.positions().collect::<Vec<_>>() {
            let inst = &mut function[id];
            inst.metadata.retain(|attachment| matches!(attachment.name(), "!nontemporal" | "!prof" | "!unpredictable"));
            // A weak `cmpxchg` may fail for no reason.
            inst.flags.remove(Flags::WEAK);
            if let Op::Call(call) = &mut inst.op {
                of_function(&mut call.attributes);
                call.arguments.iter_mut().chain([&mut call.return_attributes]).for_each(of_value);
            }
        }
    }
}

fn holds(attribute: &Attribute, vscale: u32) -> bool {
    match attribute.name() {
        "vscale_range" => {
            let ends: Vec<u32> = attribute.argument().split(',').flat_map(|end| end.trim().parse()).collect();
            ends.first().is_some_and(|least| *least <= vscale)
                && ends.last().is_some_and(|most| *most == 0 || vscale <= *most)
        }
        name => !(OF_FUNCTIONS.contains(&name) || name.contains("fp-math") || name.contains("fpmad")),
    }
}
