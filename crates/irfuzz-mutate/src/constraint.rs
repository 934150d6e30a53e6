//! One way of giving inline assembly an operand, and the ways that are worth a trial on a target.

use irfuzz_ir::{Constant, DataLayout, FloatKind, Lanes, Scalar, Type};

use crate::tables::constraints;

/// At the edges of the fields that instructions have.
const IMMEDIATES: [i32; 6] = [0, 1, 31, 255, -1, 65536];

#[derive(Clone, Debug)]
pub(crate) enum Constraint {
    /// A class of registers, with a type that fits them.
    Class(&'static str, Type),
    /// Any one of a range of registers.
    Register(&'static str, Type),
    Memory(&'static str),
    Immediate(&'static str, Constant),
    Flag(&'static str),
    /// With a letter that changes how the operand is printed, such as the `w` of `${0:w}`.
    Modified(Box<Self>, char),
    /// This is for `llvm.read_register` and `llvm.write_register`, and not for assembly.
    Named(String),
}

impl Constraint {
    /// What nearly every target has. A mutator starts with these.
    pub fn basic(layout: &DataLayout) -> Vec<Self> {
        let word = Type::int(layout.pointer_bits(Default::default()).min(32));
        vec![Self::Class("r", word.clone()), Self::Memory("m"), Self::Immediate("i", Constant::int(&word, 1))]
    }

    pub fn candidates(triple: &str, has_scalable: bool) -> Vec<Self> {
        let row = constraints::of(triple);
        let words = |list: &'static str| list.split_whitespace();
        let mut all = Vec::new();
        for ty in operand_types().filter(|ty| has_scalable || !ty.is_scalable()) {
            all.extend(words(row.classes).map(|code| Self::Class(code, ty.clone())));
            all.extend(words(row.registers).map(|range| Self::Register(range, ty.clone())));
        }
        for value in IMMEDIATES {
            all.extend(words(row.immediates).map(|code| Self::Immediate(code, Constant::int(&Type::I32, value))));
        }
        all.extend(words(row.memory).map(Self::Memory));
        let modified = words(row.modifiers).filter_map(|word| word.split_once(':')).flat_map(|(code, letters)| {
            let plain = all.iter().filter(move |it| it.is_typical_of(code));
            plain.flat_map(|it| letters.chars().map(|letter| Self::Modified(it.clone().into(), letter)))
        });
        all.extend(Vec::from_iter(modified));
        all.extend(words(row.flags).map(Self::Flag));
        all.extend(words(row.named).flat_map(constraints::registers).map(Self::Named));
        all
    }

    fn is_typical_of(&self, wanted: &str) -> bool {
        match self {
            Self::Class(code, ty) => *code == wanted && ty.is_int() && matches!(ty.bits(), Some(32 | 64 | 128)),
            Self::Immediate(code, value) => *code == wanted && value.as_int() == Some(&1.into()),
            Self::Memory(code) => *code == wanted,
            _ => false,
        }
    }
}

/// One for each kind and size of register.
fn operand_types() -> impl Iterator<Item = Type> {
    let integers = [8, 16, 32, 64, 128].map(Type::int);
    let floats = [FloatKind::Half, FloatKind::Float, FloatKind::Double].map(|kind| Scalar::Float(kind).into());
    let fixed = [(2, 32), (4, 32), (8, 32), (16, 32)].map(|(count, bits)| (Lanes::fixed(count), bits));
    let scalable = [(4, 32), (16, 1)].map(|(count, bits)| (Lanes { count, scalable: true }, bits));
    let vectors = fixed.into_iter().chain(scalable).map(|(lanes, bits)| Type::Vector(lanes, Scalar::Int(bits)));
    integers.into_iter().chain(floats).chain(vectors)
}
