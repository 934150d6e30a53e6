//! The elements and shapes that types are made of.
//!
//! The paper's set has eight kinds of number, a pointer, and vectors with 1 to 32 lanes in powers of two.

use irfuzz_ir::{
    AddressSpace, FloatKind, Lanes,
    Scalar::{self, Float, Int, Pointer},
};

use crate::{
    OperationSet::{self, All, Paper},
    TargetCapabilities,
    feature::Feature,
    random::{Random, table_row},
};

pub struct ElementRow {
    name: &'static str,
    weight: u32,
    set: OperationSet,
    /// Empty for the pointers into the target's other address spaces.
    scalars: &'static [Scalar],
}
table_row!(ElementRow, Element);

const fn element(name: &'static str, weight: u32, set: OperationSet, scalars: &'static [Scalar]) -> ElementRow {
    ElementRow { name, weight, set, scalars }
}

pub const ELEMENTS: &[ElementRow] = &[
    element("i1", 12, Paper, &[Int(1)]),
    element("i8", 30, Paper, &[Int(8)]),
    element("i16", 30, Paper, &[Int(16)]),
    element("i32", 45, Paper, &[Int(32)]),
    element("i64", 45, Paper, &[Int(64)]),
    element("half", 14, Paper, &[Float(FloatKind::Half)]),
    element("float", 30, Paper, &[Float(FloatKind::Float)]),
    element("double", 30, Paper, &[Float(FloatKind::Double)]),
    element("ptr", 10, Paper, &[Pointer(AddressSpace(0))]),
    element("i128", 5, All, &[Int(128)]),
    element(
        "odd width",
        4,
        All,
        &[Int(2), Int(3), Int(4), Int(7), Int(9), Int(17), Int(24), Int(33), Int(48), Int(63)],
    ),
    element("very wide", 1, All, &[Int(65), Int(96), Int(129), Int(256), Int(512)]),
    element("bfloat", 5, All, &[Float(FloatKind::BFloat)]),
    element("fp128", 3, All, &[Float(FloatKind::Fp128)]),
    element("x86_fp80", 3, All, &[Float(FloatKind::X86Fp80)]),
    element("ppc_fp128", 3, All, &[Float(FloatKind::PpcFp128)]),
    element("ptr addrspace", 3, All, &[]),
];

impl ElementRow {
    /// The row's scalars that the target has.
    pub fn scalars(&self, capabilities: &TargetCapabilities) -> impl Iterator<Item = Scalar> {
        let spaces = self.scalars.is_empty().then(|| capabilities.address_spaces().map(Pointer));
        let known = |scalar: &Scalar| {
            self.set <= capabilities.operations && !matches!(scalar, Float(kind) if !capabilities.has_float(*kind))
        };
        self.scalars.iter().copied().chain(spaces.into_iter().flatten()).filter(known)
    }
}

/// Whether a scalable vector may hold this. No target can split or widen any other element.
pub fn can_scale(scalar: Scalar) -> bool {
    matches!(scalar.bits(), Some(1 | 8 | 16 | 32 | 64)) || scalar == Pointer(AddressSpace(0))
}

pub fn most_lanes(capabilities: &TargetCapabilities) -> u32 {
    if capabilities.is_full() { 256 } else { 32 }
}

enum VectorSize {
    Scalar,
    /// As many lanes as make one of these sizes in bits.
    Bits(&'static [u32]),
    ScalableBits(&'static [u32]),
    Lanes(&'static [u32]),
}

pub struct ShapeRow {
    name: &'static str,
    weight: u32,
    set: OperationSet,
    size: VectorSize,
}
table_row!(ShapeRow, Shape);

const fn shape(name: &'static str, weight: u32, set: OperationSet, size: VectorSize) -> ShapeRow {
    ShapeRow { name, weight, set, size }
}

/// Vectors the size of some register are the ones that patterns are written for.
pub const SHAPES: &[ShapeRow] = &[
    shape("scalar", 90, Paper, VectorSize::Scalar),
    shape("32 bits", 4, Paper, VectorSize::Bits(&[32])),
    shape("64 bits", 14, Paper, VectorSize::Bits(&[64])),
    shape("128 bits", 44, Paper, VectorSize::Bits(&[128])),
    shape("256 bits", 14, Paper, VectorSize::Bits(&[256])),
    shape("512 bits", 6, Paper, VectorSize::Bits(&[512])),
    shape("few lanes", 8, Paper, VectorSize::Lanes(&[1, 2, 2, 4, 4, 8])),
    shape("many lanes", 1, Paper, VectorSize::Lanes(&[16, 32])),
    shape("1024 bits or more", 1, All, VectorSize::Bits(&[1024, 1024, 2048])),
    shape("odd lanes", 5, All, VectorSize::Lanes(&[3, 3, 3, 5, 6, 7, 9, 12, 15, 17])),
    shape("scalable", 45, All, VectorSize::ScalableBits(&[128])),
    shape("scalable, small", 22, All, VectorSize::ScalableBits(&[8, 16, 32, 32, 64, 64, 64])),
    shape("scalable, large", 12, All, VectorSize::ScalableBits(&[256, 256, 512])),
];

impl ShapeRow {
    pub fn suits(&self, capabilities: &TargetCapabilities) -> bool {
        self.set <= capabilities.operations
            && (!matches!(self.size, VectorSize::ScalableBits(_)) || capabilities.has(Feature::Scalable))
    }

    /// Tells whether the row makes scalars, fixed vectors or scalable vectors.
    pub fn example(&self) -> Option<Lanes> {
        let scalable = matches!(self.size, VectorSize::ScalableBits(_));
        (!matches!(self.size, VectorSize::Scalar)).then_some(Lanes { count: 1, scalable })
    }

    pub fn lanes(&self, random: &mut Random, capabilities: &TargetCapabilities, scalar: Scalar) -> Option<Lanes> {
        let count = match self.size {
            VectorSize::Scalar => return None,
            VectorSize::Lanes(counts) => *random.pick(counts)?,
            VectorSize::Bits(sizes) | VectorSize::ScalableBits(sizes) => {
                // A mask has as many lanes as the vector that it goes with.
                let width = scalar.bits().filter(|&bits| bits > 1).unwrap_or_else(|| random.one_of([8, 16, 32, 64]));
                (random.pick(sizes)? / width.next_power_of_two()).clamp(1, most_lanes(capabilities))
            }
        };
        Some(self.example()?.with_count(count))
    }
}
