//! Calls a function of the C library that backends know by name.

use irfuzz_ir::{Constant, FloatKind, Op, Operand, Scalar, Type};

use crate::{editor::Editor, feature::Feature};

/// Each with its result and its parameters: `i` is `int`, `z` is `size_t`, `p` a pointer, `d` and `f` the reals.
const FUNCTIONS: [(&str, &str); 8] = [
    ("ippz", "memcmp bcmp"),
    ("pppz", "mempcpy"),
    ("zp", "strlen"),
    ("ipp", "strcmp"),
    ("ppp", "strcpy stpcpy"),
    ("ppiz", "memchr"),
    ("dd", "sqrt sin cos floor fabs exp2"),
    ("fff", "fminf fmaxf copysignf"),
];
/// Comparisons are expanded in line, so they get most of the calls.
const COMPARISON_CHANCE: u32 = 40;
const LENGTHS: [u32; 12] = [1, 2, 3, 4, 7, 8, 12, 16, 24, 32, 48, 64];

pub fn apply(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::Calls).then_some(())?;
    let (letters, names) =
        if editor.random.percent(COMPARISON_CHANCE) { FUNCTIONS[0] } else { editor.random.one_of(FUNCTIONS) };
    let name = editor.random.pick(names.split(' '))?;
    let size = Type::int(editor.capabilities.layout.pointer_bits(Default::default()));
    let type_of = |letter| match letter {
        'i' => Type::I32,
        'z' => size.clone(),
        'p' => Type::PTR,
        'd' => Scalar::Float(FloatKind::Double).into(),
        _ => Scalar::Float(FloatKind::Float).into(),
    };
    let argument = |letter| match letter {
        'z' if editor.random.percent(85) => Constant::int(&size, editor.random.one_of(LENGTHS)).into(),
        _ => editor.unknown(&type_of(letter)),
    };
    let arguments: Vec<Operand> = letters.chars().skip(1).map(argument).collect();
    let result = type_of(letters.chars().next()?);
    let call = editor.call_named(name, &result, arguments);
    if let Op::Call(call) = &mut editor.function[call].op
        && result.is_float()
        && editor.random.flip()
    {
        call.attributes.push("memory(none)");
    }
    if result.is_int() && editor.random.flip() {
        editor.compare(call.into(), Constant::zero(&result));
    }
    Some(())
}

/// Calls `setjmp`, which returns a second time with the registers of a later call.
pub fn set_jump(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::Calls).then_some(())?;
    let buffer = vec![editor.unknown(&Type::PTR)];
    let mut callee = editor.external(Some("setjmp"), &Type::I32, &buffer);
    callee.attributes.push("returns_twice");
    let result = editor.call(callee, buffer);
    after_set_jump(editor, result.into())
}

/// The same through `__builtin_setjmp` and `__builtin_longjmp`, which the backend expands.
pub fn builtin_set_jump(editor: &mut Editor) -> Option<()> {
    let buffer = vec![editor.unknown(&Type::PTR)];
    let result = editor.call_named("llvm.eh.sjlj.setjmp", &Type::I32, buffer.clone());
    after_set_jump(editor, result.into())?;
    editor.call_named("llvm.eh.sjlj.longjmp", &Type::Void, buffer);
    Some(())
}

fn after_set_jump(editor: &mut Editor, result: Operand) -> Option<()> {
    let exit = editor.split();
    let has_jumped = editor.compare(result, Constant::zero(&Type::I32))?;
    editor.leave_if(has_jumped, exit);
    editor.call_unknown(Vec::new()).map(drop)
}
