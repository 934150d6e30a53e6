//! Takes the text, the clobbers and the inputs out of inline assembly.

use irfuzz_ir::{InlineAsm, Inst, Module, Op};

use super::{Changes, definitions, positions};

pub fn simplify(module: &mut Module, changes: &mut Changes) {
    for function in definitions(module) {
        for (_, id) in positions(function) {
            let Some(mut assembly) = function[id].inline_asm() else { continue };
            if assembly.template.is_empty() {
                remove_inputs(&mut assembly, &mut function[id], changes);
            } else if changes.takes_next() {
                assembly.template.clear();
            }
            assembly.constraints.retain(|it| !it.starts_with('~') || !changes.takes_next());
            function[id].operands[0] = assembly.callee(function.address_space).into();
        }
    }
}

/// The inputs are the last arguments.
fn remove_inputs(assembly: &mut InlineAsm, inst: &mut Inst, changes: &mut Changes) {
    let Op::Call(call) = &mut inst.op else { return };
    let is_input = |code: &String| !code.starts_with(['=', '~', '!']);
    let inputs: Vec<_> = (0..assembly.constraints.len()).filter(|&at| is_input(&assembly.constraints[at])).collect();
    for (constraint, argument) in inputs.into_iter().rev().zip((0..call.arguments.len()).rev()) {
        if changes.takes_next() {
            assembly.constraints.remove(constraint);
            call.arguments.remove(argument);
            inst.operands.remove(argument + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn assembly_and_flags_keep_only_what_the_failure_needs() {
        let text = r#"
            define void @f(i8 %a, i64 %b) {
              call void asm sideeffect "; $0 $1", "r,w,~{x1},~{x2},~{x3}"(i8 %a, i64 %b), !note !2
              ret void
            }
            !llvm.module.flags = !{!0, !1}
            !0 = !{i32 7, !"PIC Level", i32 2}
            !1 = !{i32 7, !"uwtable", i32 2}
            !2 = !{}"#;
        let has_all = &mut |it: &super::Module| {
            Some(
                ["w,", "~{x2}"].iter().all(|part| it.to_string().contains(part))
                    && it.flags().any(|key| key == "uwtable"),
            )
        };
        let reduced = crate::reduce(irfuzz_ir::parse(text).unwrap(), has_all);
        assert!(reduced.to_string().contains(r#""", "w,~{x2}"(i32 %"#), "{reduced}");
        assert_eq!(reduced.entities.len(), 2, "{reduced}");
    }
}
