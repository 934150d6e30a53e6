//! The features without which Clang rejects a scalable vector.

use anyhow::Result;
use irfuzz_ir::{Architecture, FloatKind, Function, Module, Scalar, Type};
use irfuzz_llvm::Target;

use crate::Compiler;

/// Each list has features of which one is needed.
fn needs(family: &str, ty: &Type) -> Vec<&'static [&'static str]> {
    let (Some(lanes), Some(element)) = (ty.lanes().filter(|it| it.scalable), ty.scalar()) else { return Vec::new() };
    let of_element: &[&str] = match element {
        Scalar::Float(FloatKind::Half) => &["zvfhmin", "xandesvpackfph"],
        Scalar::Float(FloatKind::BFloat) => &["zvfbfmin", "xandesvbfhcvt"],
        Scalar::Float(FloatKind::Float) => &["zve32f"],
        Scalar::Float(_) => &["zve64d"],
        Scalar::Int(..=32) => &["zve32x"],
        _ => &["zve64x"],
    };
    match family {
        "riscv" => vec![of_element, if lanes.count == 1 { &["zve64x"] } else { &["zve32x"] }],
        "aarch64" => vec![&["sve", "sme"]],
        _ => Vec::new(),
    }
}

/// A scalable type of the module, with a feature that it needs and the target lacks. A function with features of its own
/// gets the benefit of the doubt.
pub fn lacking_feature(
    module: &Module,
    target: &Target,
    compiler: &mut dyn Compiler,
) -> Result<Option<(Type, &'static str)>> {
    let family = Architecture::of(&target.triple).map_or("", |it| it.family);
    let has_own = |it: &&Function| it.attributes.has_any(&[r#""target-cpu""#, r#""target-features""#]);
    let types = module.definitions().filter(|it| !has_own(it)).flat_map(Function::types);
    let needed = Vec::from_iter(types.flat_map(|ty| needs(family, ty).into_iter().map(move |any| (ty, any))));
    if needed.is_empty() {
        return Ok(None);
    }
    let names = Vec::from_iter(needed.iter().flat_map(|(_, any)| *any).map(|&name| name.to_owned()));
    let Some(enabled) = compiler.enabled_features(&names, target)? else { return Ok(None) };
    let lacking = needed.into_iter().find(|(_, any)| !any.iter().any(|name| enabled.iter().any(|it| it == name)));
    Ok(lacking.map(|(ty, any)| (ty.clone(), any[0])))
}
