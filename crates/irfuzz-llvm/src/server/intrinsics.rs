//! Asks the loaded LLVM for the signatures of its intrinsics.
//!
//! LLVM describes a signature as a list of descriptors, whose numbering changes between versions. So the known
//! numberings are tried, the nearest first, and a reading is accepted only if LLVM, asked to declare the
//! intrinsic, gives the type that we expect.

use std::{
    ffi::{c_uint, c_void},
    mem, ptr, slice,
};

use irfuzz_ir::{AddressSpace, FloatKind, Intrinsic, IntrinsicParam, Lanes, Overload, Scalar, Shape, Type};

use super::api::{Api, Ref, c_string};
use crate::symbols;

/// The names of `IITDescriptor::IITDescriptorKind` in order, by the first LLVM known to number them so.
const NUMBERINGS: [(u32, &str); 3] = [
    (16, include_str!("../../data/descriptors-16.txt")),
    (19, include_str!("../../data/descriptors-19.txt")),
    (21, include_str!("../../data/descriptors-21.txt")),
];

#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    kind: u32,
    value: u32,
    /// Set only for a vector.
    scalable: u8,
}

/// The named intrinsics, leaving out those that LLVM lacks and those whose signature we cannot model.
pub fn describe(api: &Api, names: &[String]) -> Vec<Intrinsic> {
    let major = api.version().major;
    let mut numberings = NUMBERINGS.map(|(since, text)| (since, text.lines().skip(1).collect::<Vec<_>>()));
    numberings.sort_by_key(|(since, _)| since.abs_diff(major));
    let described = names.iter().filter_map(|name| {
        // SAFETY: the name is that long.
        let id = unsafe { (api.LLVMLookupIntrinsicID)(c_string(name).as_ptr(), name.len()) };
        let descriptors = (id != 0).then(|| descriptors(api, id))?;
        numberings.iter().find_map(|(_, kinds)| {
            confirm(api, id, Decoder { major, kinds, rest: descriptors.iter(), overloads: Vec::new() }.intrinsic(name)?)
        })
    });
    described.collect()
}

fn descriptors(api: &Api, id: c_uint) -> Vec<Descriptor> {
    /// LLVM's `SmallVectorImpl`, with so much room that it never has to grow.
    #[repr(C)]
    struct SmallVector {
        begin: *mut Descriptor,
        size: u32,
        capacity: u32,
    }
    const ROOM: usize = 4096;
    let Some(address) = api.library().export(symbols::INTRINSIC_DESCRIPTORS) else { return Vec::new() };
    let mut list = Vec::with_capacity(ROOM);
    let mut vector = SmallVector { begin: list.as_mut_ptr(), size: 0, capacity: ROOM as u32 };
    // SAFETY: the mangled name fixes the signature, and LLVM initialises the `size` descriptors that it appends.
    unsafe {
        mem::transmute::<*const c_void, unsafe extern "C" fn(c_uint, *mut SmallVector)>(address)(id, &mut vector);
        list.set_len(vector.size as usize);
    }
    list
}

struct Decoder<'a> {
    major: u32,
    kinds: &'a [&'a str],
    rest: slice::Iter<'a, Descriptor>,
    overloads: Vec<(usize, Overload)>,
}

impl Decoder<'_> {
    fn intrinsic(mut self, name: &str) -> Option<Intrinsic> {
        let (result, mut params, mut variadic) = (self.shape()?, Vec::new(), false);
        while let Some(next) = self.rest.as_slice().first() {
            if self.kinds.get(next.kind as usize) == Some(&"VarArg") {
                variadic = true;
                break;
            }
            params.push(IntrinsicParam { shape: self.shape()?, immediate: false, range: None });
        }
        self.overloads.sort_by_key(|(number, _)| *number);
        let overloads = self.overloads.into_iter().map(|(_, overload)| overload).collect();
        Some(Intrinsic { name: name.into(), overloads, result, params, variadic })
    }

    fn shape(&mut self) -> Option<Shape> {
        let Descriptor { kind, value, scalable } = *self.rest.next()?;
        let (overload, high, low) = (value as usize >> 3, value >> 16, value as usize & 0xffff);
        let scalar = |scalar| Shape::Fixed(Type::Scalar(scalar));
        let float = |kind| scalar(Scalar::Float(kind));
        Some(match *self.kinds.get(kind as usize)? {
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
                if self.kinds.contains(&"PtrToElt") {
                    self.shape()?;
                }
                scalar(Scalar::Pointer(AddressSpace(value)))
            }
            "PtrToArgument" | "PtrToElt" => Shape::Fixed(Type::PTR),
            "Vector" => Shape::Fixed(Type::Vector(Lanes { count: value, scalable: scalable != 0 }, self.element()?)),
            "Struct" => Shape::Tuple((0..value).map(|_| self.shape()).collect::<Option<_>>()?),
            "Argument" => {
                let choices = [Overload::Any, Overload::Int, Overload::Float, Overload::Vector, Overload::Pointer];
                self.overloads.extend(choices.get(value as usize & 7).map(|&choice| (overload, choice)));
                Shape::Same(overload)
            }
            "VecOfAnyPtrsToElt" => self.introduce(high as usize, Overload::PointersLike(low)),
            "AnyPtrToElt" => self.introduce(high as usize, Overload::Pointer),
            "ExtendArgument" => Shape::Extended(overload),
            "TruncArgument" => Shape::Truncated(overload),
            "HalfVecArgument" => Shape::Fraction(overload, 2),
            "OneNthEltsVecArgument" if high > 0 => Shape::Fraction(low, high),
            "SameVecWidthArgument" => Shape::SameLanes(overload, self.element()?),
            "VecElementArgument" => Shape::Element(overload),
            "Subdivide2Argument" => Shape::Subdivided(overload, 2),
            "Subdivide4Argument" => Shape::Subdivided(overload, 4),
            "VecOfBitcastsToInt" => Shape::AsInt(overload),
            _ => return None,
        })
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

/// Has LLVM declare one instance, checks its type, and notes which of its arguments must be literals.
fn confirm(api: &Api, id: c_uint, mut intrinsic: Intrinsic) -> Option<Intrinsic> {
    // This many lanes can be divided in every way that a signature asks for.
    let lanes = Lanes::fixed(840);
    let example = |overload: &Overload| match overload {
        Overload::Any | Overload::Int | Overload::Vector => Type::Vector(lanes, Scalar::Int(32)),
        Overload::Float => Type::Vector(lanes, Scalar::Float(FloatKind::Float)),
        Overload::Pointer => Type::PTR,
        Overload::PointersLike(_) => Type::Vector(lanes, Scalar::Pointer(AddressSpace(0))),
    };
    let overloads: Vec<_> = intrinsic.overloads.iter().map(example).collect();
    let expected = intrinsic.declare(&overloads, AddressSpace(0))?;
    // SAFETY: every object belongs to the context, which is disposed of last, and there is one type for each overload.
    let printed = unsafe {
        let context = (api.LLVMContextCreate)();
        let module = (api.LLVMModuleCreateWithNameInContext)(c"".as_ptr(), context);
        let mut types: Vec<Ref> = overloads.iter().map(|ty| example_type(api, context, ty)).collect();
        let pointer = if types.is_empty() { ptr::null_mut() } else { types.as_mut_ptr() };
        (api.LLVMGetIntrinsicDeclaration)(module, id, pointer, types.len());
        let printed = api.take((api.LLVMPrintModuleToString)(module));
        (api.LLVMContextDispose)(context);
        printed
    };
    let declared = irfuzz_ir::parse(&printed).ok()?.functions.pop()?;
    for (param, declared) in intrinsic.params.iter_mut().zip(&declared.params) {
        param.immediate = declared.attributes.has("immarg");
        param.range = declared.attributes.iter().find_map(|attribute| {
            let (_, bounds) = attribute.as_str().strip_prefix("range(")?.strip_suffix(')')?.split_once(' ')?;
            let (start, end) = bounds.split_once(", ")?;
            Some(start.parse().ok()?..end.parse().ok()?).filter(|range| !range.is_empty())
        });
    }
    // The names differ if LLVM took ours for an overload of a shorter one.
    let agrees = declared.name == expected.name
        && declared.return_type == expected.return_type
        && declared.param_types().eq(expected.param_types());
    agrees.then_some(intrinsic)
}

/// # Safety
/// `context` must be valid, and `ty` one of the examples in `confirm`.
unsafe fn example_type(api: &Api, context: Ref, ty: &Type) -> Ref {
    // SAFETY: by the caller's promise.
    unsafe {
        let element = match ty.scalar() {
            Some(Scalar::Int(bits)) => (api.LLVMIntTypeInContext)(context, bits),
            Some(Scalar::Float(_)) => (api.LLVMFloatTypeInContext)(context),
            _ => (api.LLVMPointerTypeInContext)(context, 0),
        };
        ty.lanes().map_or(element, |lanes| (api.LLVMVectorType)(element, lanes.count))
    }
}
