//! RISC-V's segment loads and stores, which take a tuple of vectors. A blind guess would never make their types agree.

use irfuzz_ir::{Intrinsic, Lanes, Overload, Scalar, Type};

use crate::editor::Editor;

/// The bits of a vector register for each unit of `vscale`.
const REGISTER_BITS: u32 = 64;
/// No operand may have more registers.
const MOST_REGISTERS: u32 = 8;

pub struct SegmentAccess {
    pub overloads: Vec<Type>,
    /// The intrinsic's last argument.
    pub element_bits_log: u32,
}

impl SegmentAccess {
    /// Chooses the types for a call, if the intrinsic is a segment access. Before LLVM 20 it took each vector apart.
    pub fn choose(editor: &mut Editor, signature: &Intrinsic) -> Option<Self> {
        let name = signature
            .name
            .strip_prefix("llvm.riscv.v")
            .filter(|_| signature.overloads.first() == Some(&Overload::Any))?;
        let (kind, rest) = name.split_once("seg")?;
        let fields = rest.chars().next()?.to_digit(10)?;
        let element_bits: u32 = editor.random.one_of([8, 16, 32, 64]);
        let fits = |lanes: u32, bits: u32, count| (lanes * bits).div_ceil(REGISTER_BITS) * count <= MOST_REGISTERS;
        let lanes =
            editor.random.pick((0..7).map(|log| 1 << log).filter(|&lanes| fits(lanes, element_bits, fields)))?;
        let index_bits = editor.random.pick([8, 16, 32, 64].into_iter().filter(|&bits| fits(lanes, bits, 1)))?;

        let vector = |count, bits| Type::Vector(Lanes { count, scalable: true }, Scalar::Int(bits));
        let field = vector(lanes * element_bits / 8, 8);
        let mut index = kind.ends_with('x').then(|| vector(lanes, index_bits));
        let overload = |overload: &Overload| match overload {
            Overload::Any => Type::Other(format!(r#"target("riscv.vector.tuple", {field}, {fields})"#).into()),
            Overload::Pointer => Type::PTR,
            Overload::Vector => index.take().unwrap_or(vector(lanes, 1)),
            _ => Type::int(editor.capabilities.layout.pointer_bits(Default::default())),
        };
        Some(Self {
            overloads: signature.overloads.iter().map(overload).collect(),
            element_bits_log: element_bits.ilog2(),
        })
    }
}
