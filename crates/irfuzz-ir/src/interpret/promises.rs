//! Removes what lets LLVM assume something that the interpreter does not check. That only makes a module more defined.

use crate::{Attribute, Attributes, Flags, Function, Module, Op};

/// These attributes say how a value is passed, so a call and its callee must agree on them.
pub const PASSING: [&str; 9] =
    ["zeroext", "signext", "noext", "inreg", "byval", "sret", "nest", "swiftself", "alignstack"];
/// These also bind a call to its callee, and have further rules of their own.
pub const BINDING: [&str; 5] = ["swifterror", "swiftasync", "inalloca", "preallocated", "byref"];
const CHECKED: [&str; 7] = ["noundef", "nonnull", "align", "dereferenceable", "range", "immarg", "elementtype"];
/// These are checked too, but may leave a function with no well-defined run.
const NARROWING: [&str; 5] = ["noalias", "range", "!range", "!nonnull", "!noundef"];
const HINTS: [&str; 3] = ["!nontemporal", "!prof", "!unpredictable"];

const OF_FUNCTIONS: [&str; 11] = [
    r#""no-realign-stack""#,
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

/// Says whether there were any.
pub fn remove(module: &mut Module, vscale: u32) -> bool {
    let of_value = |it: &Attribute| [&PASSING[..], &BINDING, &CHECKED].iter().any(|kept| kept.contains(&it.name()));
    let of_function = |it: &Attribute| holds(it, vscale);
    let mut has_removed = false;
    for function in module.functions.iter_mut().filter(|function| !function.name.is_reserved()) {
        has_removed |= keep_only(&mut function.attributes, of_function);
        has_removed |= keep_only(&mut function.return_attributes, of_value);
        for param in &mut function.params {
            has_removed |= keep_only(&mut param.attributes, |it| of_value(it) || it.name() == "noalias");
        }
        for (_, id) in function.positions().collect::<Vec<_>>() {
            let inst = &mut function[id];
            has_removed |=
                keep_only(&mut inst.metadata, |it| HINTS.contains(&it.name()) || NARROWING.contains(&it.name()));
            // A weak `cmpxchg` may fail for no reason.
            has_removed |= inst.flags.contains(Flags::WEAK);
            inst.flags.remove(Flags::WEAK);
            let is_assumption = inst.callee().is_some_and(|it| it.as_str() == "llvm.assume");
            if let Op::Call(call) = &mut inst.op {
                if is_assumption {
                    has_removed |= !call.bundles.is_empty();
                    call.bundles.clear();
                    inst.operands.truncate(1 + call.arguments.len());
                }
                has_removed |= keep_only(&mut call.attributes, of_function);
                for list in call.arguments.iter_mut().chain([&mut call.return_attributes]) {
                    has_removed |= keep_only(list, of_value);
                }
            }
        }
    }
    has_removed
}

/// Says whether the list had others.
fn keep_only(list: &mut Attributes, is_kept: impl Fn(&Attribute) -> bool) -> bool {
    let has_others = !list.iter().all(&is_kept);
    list.retain(is_kept);
    has_others
}

/// Says whether there were any.
pub fn remove_narrowing(module: &mut Module) -> bool {
    let mut has_removed = false;
    for function in module.functions.iter_mut().filter(|function| !function.name.is_reserved()) {
        for_each_list(function, |list| {
            has_removed |= list.has_any(&NARROWING);
            list.remove(&NARROWING);
        });
    }
    has_removed
}

/// The attributes and the metadata of each value.
fn for_each_list(function: &mut Function, mut visit: impl FnMut(&mut Attributes)) {
    visit(&mut function.return_attributes);
    function.params.iter_mut().for_each(|param| visit(&mut param.attributes));
    for (_, id) in function.positions().collect::<Vec<_>>() {
        let inst = &mut function[id];
        visit(&mut inst.metadata);
        if let Op::Call(call) = &mut inst.op {
            call.arguments.iter_mut().chain([&mut call.return_attributes]).for_each(&mut visit);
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
