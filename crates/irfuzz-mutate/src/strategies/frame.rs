//! Adds objects to the frame whose sizes are at the limits of what instructions can address.

use irfuzz_ir::{Constant, Inst, Op, Operand, Type};

use super::attribute;
use crate::{editor::Editor, feature::Feature, rule::Rule};

/// The widths of the offsets that instructions have, and of a page that must be probed.
const LIMIT_BITS: [u32; 18] = [3, 5, 7, 8, 8, 9, 10, 11, 12, 12, 13, 15, 16, 20, 24, 31, 31, 32];
/// A frame stays this many bits below the size of the address space.
const SPARE_BITS: u32 = 4;

/// These act only on a function that has a frame.
const GUARDS: [&str; 3] = ["safestack", "sspstrong", "sanitize_memtag"];
/// rustc asks for these in every function, and they act on a frame that is larger than a page.
const PROBES: [&str; 1] = [r#""probe-stack""#];

pub fn apply(editor: &mut Editor) -> Option<()> {
    let has_lifetimes = editor.random.flip();
    for names in [&GUARDS[..], &PROBES] {
        if editor.random.percent(35) {
            attribute::add_one_of(names, editor);
        }
    }
    for _ in 0..editor.random.one_of([1, 1, 2, 3, 5]) {
        let size = size(editor);
        let scalable = editor.ty(Rule::Any).filter(Type::is_scalable);
        let object = Operand::from(editor.stack_slot(scalable.as_ref().unwrap_or(&Type::array(size, Type::I8))));
        if has_lifetimes {
            mark(editor, "lifetime.start", &object);
        }
        touch(editor, &object, scalable, size)?;
        if editor.random.percent(30) {
            editor.move_further();
        }
        if editor.random.percent(30) || editor.call_unknown(vec![object.clone()]).is_none() {
            editor.store(object.clone());
        }
        if has_lifetimes {
            mark(editor, "lifetime.end", &object);
        }
    }
    if editor.capabilities.has(Feature::DynamicAlloca) && editor.random.percent(20) {
        variable_length_array(editor);
    }
    Some(())
}

fn size(editor: &mut Editor) -> u64 {
    let layout = &editor.capabilities.layout;
    let bits = editor.random.one_of(LIMIT_BITS).min(layout.pointer_bits(layout.stack_space) - SPARE_BITS);
    let limit = 1u64 << bits;
    editor.random.one_of([limit, limit - 1, limit + 8, limit.saturating_sub(16).max(1), limit + limit / 8])
}

/// Accesses the object at its start or its end.
fn touch(editor: &mut Editor, object: &Operand, whole: Option<Type>, size: u64) -> Option<()> {
    let ty = whole.or_else(|| editor.ty(Rule::Any).filter(|ty| !ty.is_scalable()))?;
    let last = if ty.is_scalable() { 0 } else { size.saturating_sub(ty.bits().unwrap_or(64).div_ceil(8)) };
    let offset = Constant::int(&Type::I64, editor.random.one_of([0, last, last & !15]));
    let address = editor.element(object, &Type::I8, offset);
    let value = editor.operand(&ty);
    editor.store_volatile(value, address.clone());
    if editor.random.flip() {
        editor.load_volatile(&ty, address);
    }
    Some(())
}

/// Until LLVM 22 a marker has a size, in which -1 stands for the whole object.
fn mark(editor: &mut Editor, marker: &str, object: &Operand) -> Option<Operand> {
    let has_size = editor.capabilities.intrinsic(marker)?.params.len() == 2;
    let size = has_size.then(|| Constant::int(&Type::I64, -1).into());
    editor.intrinsic(marker, &Type::Void, size.into_iter().chain([object.clone()]).collect())
}

fn variable_length_array(editor: &mut Editor) -> Option<Operand> {
    let pointer = Type::pointer(editor.capabilities.layout.stack_space);
    let saved = editor.intrinsic("stacksave", &pointer, Vec::new())?;
    let count = editor.variable(&Type::I32);
    let op = Op::Alloca { allocated: editor.plain_type(), align: editor.random.one_of([None, Some(16), Some(128)]) };
    let array = editor.emit(Inst::new(op, pointer, vec![count]));
    editor.call_unknown(vec![array.into()]);
    editor.intrinsic("stackrestore", &Type::Void, vec![saved])
}
