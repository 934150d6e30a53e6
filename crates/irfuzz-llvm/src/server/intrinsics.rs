//! Lists the loaded LLVM's intrinsics, and has it confirm their signatures. All of this is through the C interface.

use std::{collections::BTreeMap, ffi::c_uint, ptr};

use irfuzz_ir::{AddressSpace, FloatKind, Intrinsic, Lanes, Overload, Scalar, Type};

use super::api::{Api, Ref, c_string};
use crate::IntrinsicNames;

pub fn id_of(api: &Api, name: &str) -> Option<c_uint> {
    // SAFETY: the name is that long.
    Some(unsafe { (api.LLVMLookupIntrinsicID)(c_string(name).as_ptr(), name.len()) }).filter(|&id| id != 0)
}

/// The generic ones, and those that start with one of the prefixes.
///
/// LLVM does not say how many there are. But each name is a string in the library, and LLVM says which strings are
/// names.
pub fn names<'p>(api: &Api, prefixes: impl IntoIterator<Item = &'p str>) -> IntrinsicNames {
    let mut strings = api.library().image().strings("llvm.");
    // A longer string with the same number is an overload of the name, so the shortest goes in last.
    strings.sort_by_key(|name| std::cmp::Reverse(name.len()));
    let mut by_id = BTreeMap::new();
    by_id.extend(strings.into_iter().filter_map(|name| Some((id_of(api, name)?, name.to_owned()))));
    let mut all = Vec::from_iter(by_id);
    // The generic ones come first, in alphabetical order, and then each target's.
    let generic = all.windows(2).position(|pair| pair[0].1 > pair[1].1).map_or(all.len(), |last| last + 1);
    let prefixes = Vec::from_iter(prefixes);
    let own = all.drain(generic..).filter(|(_, name)| prefixes.iter().any(|prefix| name.starts_with(prefix))).collect();
    IntrinsicNames { own, generic: all.into_iter().collect() }
}

/// Has LLVM declare one instance, checks its type, and notes which of its arguments must be literals.
pub fn confirm(api: &Api, id: c_uint, mut intrinsic: Intrinsic) -> Option<Intrinsic> {
    // This many lanes can be divided in every way that a signature asks for.
    let lanes = Lanes::fixed(840);
    let example = |overload: &Overload| match overload {
        Overload::Any | Overload::Int | Overload::Vector | Overload::IntVector => Type::Vector(lanes, Scalar::Int(32)),
        Overload::IntScalar => Type::I32,
        Overload::FloatScalar => Scalar::Float(FloatKind::Float).into(),
        Overload::Float | Overload::FloatVector => Type::Vector(lanes, Scalar::Float(FloatKind::Float)),
        Overload::Pointer => Type::PTR,
        Overload::PointersLike(_) | Overload::PointerVector => Type::Vector(lanes, Scalar::Pointer(AddressSpace(0))),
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
    intrinsic.is_convergent = declared.attributes.has("convergent");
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
