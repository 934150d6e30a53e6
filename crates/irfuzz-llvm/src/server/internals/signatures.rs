//! Reads the signatures of intrinsics from LLVM's lists of descriptors.
//!
//! The descriptors' numbering, their packing and the function that gives them all change between versions.

use std::{ffi::c_uint, fs, path::PathBuf, slice};

use irfuzz_ir::{AddressSpace, FloatKind, Intrinsic, IntrinsicParam, Lanes, Overload, Scalar, Shape, Type};
use serde::{Deserialize, Serialize};

use super::symbols;
use crate::server::{api::Api, intrinsics::id_of};

/// The names of `IITDescriptor::IITDescriptorKind` in order, by the first LLVM known to number them so.
const NUMBERINGS: [(u32, &str); 3] = [
    (16, include_str!("../../../data/descriptors-16.txt")),
    (17, include_str!("../../../data/descriptors-17.txt")),
    (23, include_str!("../../../data/descriptors-23.txt")),
];
/// The first LLVM that returns the number of arguments, and whether more may follow.
const RETURNS_TUPLE_SINCE: u32 = 23;

/// One way in which an LLVM may give its descriptors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    kinds: Vec<String>,
    returns_tuple: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    kind: u32,
    value: u32,
    /// Set only for a vector.
    scalable: u8,
}

/// LLVM's `SmallVectorImpl`.
#[repr(C)]
struct SmallVector {
    begin: *mut Descriptor,
    size: u32,
    capacity: u32,
}

/// libstdc++'s `std::tuple<ArrayRef<IITDescriptor>, unsigned, bool>`, which lays its members out backwards.
#[repr(C)]
#[derive(Default)]
struct Tuple {
    is_variadic: u8,
    arguments: u32,
    descriptors: [usize; 2],
    /// Spare room, in case a later LLVM returns more.
    spare: [usize; 8],
}

impl Reading {
    /// The likeliest first: the numbering of the headers, then that of the newest version up to `major`.
    pub fn candidates(major: u32, headers: &[PathBuf]) -> Vec<Self> {
        let mut known = NUMBERINGS;
        known.sort_by_key(|(since, _)| (*since > major, u32::MAX - since));
        let known = known.map(|(_, text)| text.lines().skip(1).map(String::from).collect());
        let header = headers.iter().find_map(|it| fs::read_to_string(it.join("llvm/IR/Intrinsics.h")).ok());
        let numberings = header.as_deref().and_then(kinds_in).into_iter().chain(known);
        let likely = major >= RETURNS_TUPLE_SINCE;
        let both =
            |kinds: Vec<String>| [likely, !likely].map(|returns_tuple| Self { kinds: kinds.clone(), returns_tuple });
        numberings.flat_map(both).collect()
    }

    /// The signature of an intrinsic, if LLVM has it and irfuzz can model it.
    ///
    /// # Safety
    /// The process must be free to die, unless this reading has passed its check.
    pub unsafe fn describe(&self, api: &Api, name: &str) -> Option<Intrinsic> {
        /// The vector gets so much room that LLVM never has to grow it.
        const ROOM: usize = 4096;
        let id = id_of(api, name)?;
        let mut list = Vec::with_capacity(ROOM);
        let mut tuple = Tuple::default();
        let mut vector = SmallVector { begin: list.as_mut_ptr(), size: 0, capacity: ROOM as u32 };
        // SAFETY: by the caller's promise. LLVM initialises the `size` descriptors that it appends.
        unsafe {
            if self.returns_tuple {
                let fill: extern "C" fn(&mut Tuple, c_uint, &mut SmallVector) =
                    symbols::INTRINSIC_DESCRIPTORS.get(api).ok()?;
                fill(&mut tuple, id, &mut vector);
            } else {
                let fill: extern "C" fn(c_uint, &mut SmallVector) = symbols::INTRINSIC_DESCRIPTORS.get(api).ok()?;
                fill(id, &mut vector);
            }
            list.set_len(ROOM.min(vector.size as usize));
        }
        let decoder = DescriptorReader {
            major: api.version().major,
            kinds: &self.kinds,
            rest: list.iter(),
            overloads: Vec::new(),
        };
        decoder.intrinsic(name).map(|it| Intrinsic { variadic: it.variadic || tuple.is_variadic == 1, ..it })
    }
}

fn kinds_in(header: &str) -> Option<Vec<String>> {
    let (body, _) = header.split_once("enum IITDescriptorKind {")?.1.split_once('}')?;
    let code: String = body.lines().map(|line| line.split("//").next().unwrap_or_default()).collect();
    Some(code.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
}

struct DescriptorReader<'a> {
    major: u32,
    kinds: &'a [String],
    rest: slice::Iter<'a, Descriptor>,
    overloads: Vec<(usize, Overload)>,
}

impl DescriptorReader<'_> {
    fn intrinsic(mut self, name: &str) -> Option<Intrinsic> {
        let result = self.shape()?;
        let mut params = Vec::new();
        let mut variadic = false;
        while let Some(next) = self.rest.as_slice().first() {
            if self.kinds.get(next.kind as usize).is_some_and(|kind| kind == "VarArg") {
                variadic = true;
                break;
            }
            params.push(IntrinsicParam { shape: self.shape()?, immediate: false, range: None });
        }
        self.overloads.sort_by_key(|(number, _)| *number);
        let overloads = self.overloads.into_iter().map(|(_, overload)| overload).collect();
        Some(Intrinsic { name: name.into(), overloads, result, params, variadic, is_convergent: false })
    }

    fn shape(&mut self) -> Option<Shape> {
        let Descriptor { kind, value, scalable } = *self.rest.next()?;
        let high = value >> 16;
        let low = value as usize & 0xffff;
        // The number of an overload has a byte to itself where its kind is called `Overloaded`.
        let overload = if self.has_kind("Overloaded") { low & 0xff } else { value as usize >> 3 };
        let scalar = |scalar| Shape::Fixed(Type::Scalar(scalar));
        let float = |kind| scalar(Scalar::Float(kind));
        let kind = self.kinds.get(kind as usize)?;
        Some(match kind.strip_suffix("Argument").filter(|rest| !rest.is_empty()).unwrap_or(kind) {
            "Void" => Shape::Fixed(Type::Void),
            "Metadata" => Shape::Fixed(Type::metadata()),
            "MMX" if self.major < 20 => Shape::Fixed(Type::Other("x86_mmx".into())),
            "MMX" => Shape::Fixed(Type::Vector(Lanes::fixed(1), Scalar::Int(64))),
            "AMX" => Shape::Fixed(Type::Other("x86_amx".into())),
            "AArch64Svcount" => Shape::Fixed(Type::Other(r#"target("aarch64.svcount")"#.into())),
            "Half" => float(FloatKind::Half),
            "BFloat" => float(FloatKind::BFloat),
            "Float" => float(FloatKind::Float),
            "Double" => float(FloatKind::Double),
            "Quad" => float(FloatKind::Fp128),
            "PPCQuad" => float(FloatKind::PpcFp128),
            "Integer" => scalar(Scalar::Int(value)),
            "Pointer" => {
                // While LLVM had typed pointers, the pointee followed.
                if self.has_kind("PtrToElt") {
                    self.shape()?;
                }
                scalar(Scalar::Pointer(AddressSpace(value)))
            }
            "PtrTo" | "PtrToElt" => Shape::Fixed(Type::PTR),
            "Vector" => Shape::Fixed(Type::Vector(Lanes { count: value, scalable: scalable != 0 }, self.element()?)),
            "Struct" => Shape::Tuple((0..value).map(|_| self.shape()).collect::<Option<_>>()?),
            "Argument" => {
                let choices = [Overload::Any, Overload::Int, Overload::Float, Overload::Vector, Overload::Pointer];
                self.overloads.extend(choices.get(value as usize & 7).map(|&choice| (overload, choice)));
                Shape::Same(overload)
            }
            "Overloaded" => self.introduce(overload, constrained(low >> 8)?),
            "Match" => Shape::Same(overload),
            "VecOfAnyPtrsToElt" if self.has_kind("Overloaded") => {
                self.introduce(overload, Overload::PointersLike(high as usize))
            }
            "VecOfAnyPtrsToElt" => self.introduce(high as usize, Overload::PointersLike(low)),
            "AnyPtrToElt" => self.introduce(high as usize, Overload::Pointer),
            "Extend" => Shape::Extended(overload),
            "Trunc" => Shape::Truncated(overload),
            "HalfVec" | "OneNthEltsVec" if high > 0 => Shape::Fraction(low & 0xff, high),
            "HalfVec" => Shape::Fraction(overload, 2),
            "SameVecWidth" => Shape::SameLanes(overload, self.element()?),
            "VecElement" => Shape::Element(overload),
            "Subdivide2" => Shape::Subdivided(overload, 2),
            "Subdivide4" => Shape::Subdivided(overload, 4),
            "VecOfBitcastsToInt" => Shape::AsInt(overload),
            _ => return None,
        })
    }

    fn has_kind(&self, name: &str) -> bool {
        self.kinds.iter().any(|kind| kind == name)
    }

    fn introduce(&mut self, number: usize, overload: Overload) -> Shape {
        self.overloads.push((number, overload));
        Shape::Same(number)
    }

    fn element(&mut self) -> Option<Scalar> {
        match self.shape()? {
            Shape::Fixed(Type::Scalar(scalar)) => Some(scalar),
            _ => None,
        }
    }
}

/// The high half of the byte says whether the type must be a vector or a scalar, and the low half what its elements
/// are.
fn constrained(constraints: usize) -> Option<Overload> {
    Some(match (constraints >> 4, constraints & 0xf) {
        (0, 0) => Overload::Any,
        (0, 1) => Overload::Int,
        (0, 2) => Overload::Float,
        (0 | 2, 3) => Overload::Pointer,
        (1, 0) => Overload::Vector,
        (1, 1) => Overload::IntVector,
        (1, 2) => Overload::FloatVector,
        (1, 3) => Overload::PointerVector,
        (2, 1) => Overload::IntScalar,
        (2, 2) => Overload::FloatScalar,
        _ => return None,
    })
}
