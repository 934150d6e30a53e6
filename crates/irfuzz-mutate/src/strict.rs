//! Constrained floating point. In a `strictfp` function every floating-point operation must be a constrained
//! intrinsic, so strategies emit the plain ones and this turns them into their constrained twins.

use irfuzz_ir::{CastOp, Constant, Flags, FloatPredicate, Inst, Op, Operand, ValueId};

use crate::editor::Editor;

/// The twins of instructions. Those of intrinsics have the intrinsic's name.
pub const INSTRUCTIONS: [&str; 13] = [
    "fadd", "fsub", "fmul", "fdiv", "frem", "fcmp", "fcmps", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
];

const ROUNDING: [&str; 4] = ["round.dynamic", "round.dynamic", "round.tonearest", "round.towardzero"];
const EXCEPTIONS: [&str; 4] = ["fpexcept.strict", "fpexcept.strict", "fpexcept.maytrap", "fpexcept.ignore"];

pub fn constrain(editor: &mut Editor) {
    if !editor.function.attributes.has("strictfp") {
        return;
    }
    for (_, id) in editor.function.positions().collect::<Vec<_>>() {
        if let Some(twin) = twin(editor, id) {
            editor.function[id] = twin;
        }
        if let Op::Call(call) = &mut editor.function[id].op
            && !call.attributes.has("strictfp")
        {
            call.attributes.push("strictfp");
        }
    }
}

fn twin(editor: &mut Editor, id: ValueId) -> Option<Inst> {
    use CastOp::{FPExt, FPToSI, FPToUI, FPTrunc, SIToFP, UIToFP};
    let Inst { op, ty, mut operands, flags, .. } = editor.function[id].clone();
    let word = |word: &str| Operand::from(Constant::metadata_string(word));
    let name = match op {
        Op::Binary(op) if op.is_float() => op.to_string(),
        Op::Cast(op @ (FPTrunc | FPExt | FPToUI | FPToSI | UIToFP | SIToFP)) => op.to_string(),
        Op::FCmp(predicate) => {
            // The two predicates that ignore their operands have no constrained form.
            let is_trivial = matches!(predicate, FloatPredicate::True | FloatPredicate::False);
            operands.push(word(&if is_trivial { FloatPredicate::Ord } else { predicate }.to_string()));
            editor.random.one_of(["fcmp", "fcmps"]).into()
        }
        Op::Call(_) => {
            let name =
                editor.capabilities.intrinsic_called(editor.function[id].callee()?)?.name.strip_prefix("llvm.")?;
            operands.remove(0);
            // Their constrained forms take no vectors.
            if ty.is_vector() && matches!(name, "lrint" | "llrint" | "lround" | "llround") {
                return None;
            }
            name.into()
        }
        _ => return None,
    };
    let name = format!("experimental.constrained.{name}");
    if editor.capabilities.intrinsic(&name)?.params.len() == operands.len() + 2 {
        operands.push(word(editor.random.one_of(ROUNDING)));
    }
    operands.push(word(editor.random.one_of(EXCEPTIONS)));
    let call = editor.intrinsic_call(&name, &ty, operands)?;
    Some(Inst { flags: if ty.is_float() { flags & Flags::FAST } else { Flags::empty() }, ..call })
}
