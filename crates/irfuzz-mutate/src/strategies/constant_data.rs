//! Reads a string or a table of constants. The backend may turn a copy or a comparison of those into immediates.

use irfuzz_ir::{Constant, Literal, Operand, Type};

use crate::{editor::Editor, feature::Feature};

const TEXT: &[u8] = b"a text that is longer than the widest register of most processors\0";

pub fn apply(editor: &mut Editor) -> Option<()> {
    let (table, element, bytes) = table(editor);
    let size = Type::int(editor.capabilities.layout.pointer_bits(Default::default()));
    let length = Operand::from(Constant::int(&size, editor.random.one_of([bytes, bytes, bytes.min(8), bytes / 2])));
    match editor.random.below(4) {
        0 => {
            let index = editor.operand(&size);
            let address = editor.element(&table, &element, index);
            editor.load_from(&element, address);
        }
        1 if editor.capabilities.has(Feature::Calls) && editor.type_of(&table) == Type::PTR => {
            let arguments = vec![editor.unknown(&Type::PTR), table, length];
            let name = editor.random.one_of(["memcmp", "bcmp"]);
            let order = editor.call_named(name, &Type::I32, arguments);
            editor.compare(order.into(), Constant::zero(&Type::I32));
        }
        _ => {
            let arguments = vec![editor.address(&element), table, length, Constant::zero(&Type::BOOL).into()];
            editor.intrinsic("memcpy", &Type::Void, arguments)?;
        }
    }
    Some(())
}

/// A constant table's address, the type of its elements, and its size in bytes.
fn table(editor: &mut Editor) -> (Operand, Type, u64) {
    let count = editor.random.one_of([2, 3, 4, 7, 8, 16, 33]);
    let element = Some(editor.plain_type()).filter(|ty| !ty.is_pointer() && editor.random.flip());
    let contents = match &element {
        Some(ty) => {
            let elements = (0..count).map(|_| editor.constant(ty)).collect();
            Constant::new(Type::array(count, ty.clone()), Literal::Elements(elements))
        }
        None => Constant::bytes(&TEXT[TEXT.len() - count as usize..]),
    };
    let element = element.unwrap_or(Type::I8);
    let bytes = count * element.bits().unwrap_or_default() / 8;
    (editor.constant_global(contents).into(), element, bytes)
}
