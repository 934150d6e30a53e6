//! The types that a backend's patterns use, which are the ones that it has registers for.

use std::collections::BTreeMap;

use irfuzz_ir::{
    AddressSpace, FloatKind, Lanes,
    Scalar::{self, Float, Int},
    Type,
};
use irfuzz_patterns::{Catalogue, NodeOp, Obstacle};

use crate::{TargetCapabilities, feature::Feature, random::Random};

/// The elements that every backend can widen or narrow.
pub const NUMBERS: [Scalar; 8] = [
    Int(1),
    Int(8),
    Int(16),
    Int(32),
    Int(64),
    Float(FloatKind::Half),
    Float(FloatKind::Float),
    Float(FloatKind::Double),
];

/// The IR type for one of SelectionDAG's, such as `nxv4f32`.
pub fn value_type(name: &str, capabilities: &TargetCapabilities) -> Option<Type> {
    if let Some(rest) = name.trim_start_matches("nx").strip_prefix('v') {
        let (count, element) = rest.split_at(rest.find(|letter: char| letter.is_ascii_alphabetic())?);
        let lanes = Lanes { count: count.parse().ok()?, scalable: name.starts_with("nx") };
        return Some(Type::Vector(lanes, value_type(element, capabilities)?.scalar()?));
    }
    Some(Type::Scalar(match name {
        "iPTR" => Int(capabilities.layout.pointer_bits(AddressSpace(0))),
        "f16" => Float(FloatKind::Half),
        "bf16" => Float(FloatKind::BFloat),
        "f32" => Float(FloatKind::Float),
        "f64" => Float(FloatKind::Double),
        "f80" => Float(FloatKind::X86Fp80),
        "f128" => Float(FloatKind::Fp128),
        "ppcf128" => Float(FloatKind::PpcFp128),
        _ => Int(name.strip_prefix('i')?.parse().ok()?),
    }))
}

/// The first three parts of an intrinsic's name, such as `llvm.aarch64.sve`. Relatives take the same kinds of type.
fn family(intrinsic: &str) -> &str {
    intrinsic.match_indices('.').nth(2).map_or(intrinsic, |(end, _)| &intrinsic[..end])
}

#[derive(Default)]
pub struct Palette {
    /// A type appears more often the more patterns use it.
    types: Vec<Type>,
    /// The types that the patterns of each family of intrinsics use.
    families: BTreeMap<String, Vec<Type>>,
}

impl Palette {
    pub fn new(catalogue: &Catalogue, capabilities: &TargetCapabilities) -> Self {
        let mut counts: BTreeMap<Option<&str>, BTreeMap<&str, u32>> = BTreeMap::new();
        let has_illegal_type = |id| matches!(catalogue.obstacle(id), Some(Obstacle::IllegalType(_)));
        for pattern in catalogue.reachable().filter(|&id| !has_illegal_type(id)).map(|id| catalogue.pattern(id)) {
            let family = if let NodeOp::Intrinsic(name) = pattern.root.op { Some(family(name)) } else { None };
            for ty in pattern.root.descendants().into_iter().filter_map(|node| node.ty) {
                for key in [None].into_iter().chain(family.map(Some)) {
                    *counts.entry(key).or_default().entry(ty).or_default() += 1;
                }
            }
        }
        let is_usable = |ty: &Type| !ty.is_scalable() || capabilities.has(Feature::Scalable);
        let list = |counts: BTreeMap<&str, u32>| {
            let repeated = |(name, count): (&str, u32)| {
                Some(vec![value_type(name, capabilities).filter(is_usable)?; count.ilog(6) as usize + 1])
            };
            counts.into_iter().filter_map(repeated).flatten().collect()
        };
        let types = counts.remove(&None).map(list).unwrap_or_default();
        Self { types, families: counts.into_iter().filter_map(|(key, it)| Some((key?.into(), list(it)))).collect() }
    }

    pub fn has(&self, ty: &Type) -> bool {
        self.types.contains(ty)
    }

    pub fn pick(&self, random: &mut Random, test: impl Fn(&Type) -> bool) -> Option<Type> {
        random.pick(self.types.iter().filter(|ty| test(ty))).cloned()
    }

    /// Most often one that the intrinsic's relatives use.
    pub fn pick_for(&self, intrinsic: &str, random: &mut Random, test: impl Fn(&Type) -> bool) -> Option<Type> {
        let usual = self.families.get(family(intrinsic)).filter(|_| random.percent(92));
        random.pick(usual.into_iter().flatten().filter(|ty| test(ty))).cloned().or_else(|| self.pick(random, test))
    }
}
