//! The pairs of an operation and its types that the sweep goes through.

use std::collections::BTreeSet;

use irfuzz_ir::{CastOp, FloatKind, Lanes, Scalar, Type};

use crate::{
    TargetCapabilities,
    feature::Feature,
    random::{Random, TableRow},
    rule::Rule,
    tables::{
        operations::{OPERATIONS, Operation, OperationKind},
        types,
    },
};

const INTEGERS: [u32; 7] = [1, 8, 16, 32, 64, 128, 256];
const FLOATS: [FloatKind; 7] = {
    use FloatKind::*;
    [Half, BFloat, Float, Double, Fp128, X86Fp80, PpcFp128]
};
/// Such vectors are scalarised, widened, and split or promoted. Each element also has a vector of a register's size.
const LANE_COUNTS: [u32; 3] = [1, 3, 8];
const REGISTER_BITS: u32 = 128;
const SCALABLE_LANE_COUNTS: [u32; 3] = [1, 4, 32];
/// More than any of LLVM's simple value types has for some elements. Only changes of width are tried with so many.
const LONG: Lanes = Lanes::fixed(1024);
const RESIZING: [CastOp; 4] = [CastOp::Trunc, CastOp::SExt, CastOp::FPTrunc, CastOp::FPExt];

/// The operations of at least this weight have their turns first, and the others in proportion later.
const COMMON_WEIGHT: u32 = 6;
/// Wide types compile slowly. A cell's turn comes later in proportion to its types' bits over these, up to a limit.
const QUICK_BITS: u64 = 1024;
const MOST_SLOWNESS: u64 = 3;

#[derive(Clone, Copy)]
pub enum CellRow {
    Operation(&'static Operation),
    /// A position among the target's generic intrinsics.
    Intrinsic(usize),
}

#[derive(Clone)]
pub struct Cell {
    pub row: CellRow,
    /// The first of the row's types, and for a conversion the second too.
    pub types: Vec<Type>,
}

/// What a cell is called in a report, and from one run to the next.
#[derive(Clone)]
pub struct CellName {
    pub operation: &'static str,
    /// As in IR, with a comma between two.
    pub types: String,
}

impl CellRow {
    pub fn rules(self, capabilities: &TargetCapabilities) -> &'static [Rule] {
        match self {
            Self::Operation(row) => row.types,
            Self::Intrinsic(number) => capabilities.generic_intrinsics[number].overloads,
        }
    }

    fn name_and_weight(self, capabilities: &TargetCapabilities) -> (&'static str, u32) {
        match self {
            Self::Operation(row) => (row.name, row.weight()),
            Self::Intrinsic(number) => {
                let row = &capabilities.generic_intrinsics[number];
                (row.name, row.weight())
            }
        }
    }
}

impl Cell {
    pub fn name(&self, capabilities: &TargetCapabilities) -> CellName {
        let types = Vec::from_iter(self.types.iter().map(Type::to_string)).join(", ");
        CellName { operation: self.row.name_and_weight(capabilities).0, types }
    }

    /// The cells that have this in common tend to fail together.
    pub fn kin(&self, capabilities: &TargetCapabilities) -> String {
        let elements = Vec::from_iter(self.types.iter().map(Type::scalar));
        format!("{} {elements:?}", self.row.name_and_weight(capabilities).0)
    }

    /// The later its turn, the larger.
    fn delay(&self, capabilities: &TargetCapabilities, random: &mut Random) -> u64 {
        let weight = self.row.name_and_weight(capabilities).1.clamp(1, COMMON_WEIGHT);
        let bits = self.types.iter().filter_map(Type::bits).max().unwrap_or_default();
        let slowness = (bits / QUICK_BITS).clamp(1, MOST_SLOWNESS);
        u64::from(random.bits() as u32) * slowness / u64::from(weight)
    }
}

/// In the order of their turns.
pub fn all(capabilities: &TargetCapabilities, random: &mut Random) -> Vec<Cell> {
    let has_scalable = capabilities.has(Feature::Scalable);
    let is_swept = |number: &usize| has_scalable || !capabilities.generic_intrinsics[*number].name.contains("vp.");
    let intrinsics = (0..capabilities.generic_intrinsics.len()).filter(is_swept).map(CellRow::Intrinsic);
    let types = swept_types(capabilities);
    let long = Vec::from_iter(elements(capabilities).filter(is_usual).map(|element| Type::Vector(LONG, element)));

    let mut cells = Vec::new();
    for row in OPERATIONS.iter().map(CellRow::Operation).chain(intrinsics) {
        let cast = match row {
            CellRow::Operation(Operation { kind: OperationKind::Cast(cast), .. }) => Some(cast),
            _ => None,
        };
        let rules = row.rules(capabilities);
        for types in [&types].into_iter().chain(cast.filter(|cast| RESIZING.contains(cast)).map(|_| &long)) {
            for first in types.iter().filter(|ty| rules.first().is_some_and(|rule| rule.accepts(ty, &[]))) {
                let chosen = vec![first.clone()];
                match rules.get(1).filter(|rule| cast.is_some() || companions(**rule, &chosen).is_empty()) {
                    None => cells.push(Cell { row, types: chosen }),
                    Some(rule) => {
                        let seconds = types.iter().filter(|ty| rule.accepts(ty, &chosen));
                        cells.extend(seconds.map(|second| Cell { row, types: vec![first.clone(), second.clone()] }));
                    }
                }
            }
        }
    }
    cells.sort_by_cached_key(|cell| cell.delay(capabilities, random));
    cells
}

/// The plainest types that a rule accepts beside the first: those of an index, an address, a mask and the like.
pub fn companions(rule: Rule, earlier: &[Type]) -> Vec<Type> {
    let first = &earlier[0];
    let lanewise = [Type::BOOL, Type::I32, Type::PTR].map(|ty| ty.scalar().map(|scalar| first.with_scalar(scalar)));
    let own = [Some(first.clone()), first.scalar().map(Type::from)];
    let is_index = rule.accepts(&Type::I32, earlier) && rule.accepts(&Type::I64, earlier);
    let all = own.into_iter().chain(lanewise).flatten().chain([Type::BOOL, Type::PTR]).filter(|_| !is_index);
    all.chain([Type::I32]).filter(|ty| rule.accepts(ty, earlier)).collect()
}

fn elements(capabilities: &TargetCapabilities) -> impl Iterator<Item = Scalar> {
    let floats = FLOATS.into_iter().filter(|&kind| capabilities.has_float(kind)).map(Scalar::Float);
    INTEGERS.into_iter().map(Scalar::Int).chain(floats)
}

fn is_usual(element: &Scalar) -> bool {
    matches!(element.bits(), Some(8..=64))
}

fn swept_types(capabilities: &TargetCapabilities) -> Vec<Type> {
    let mut all = Vec::new();
    for element in elements(capabilities) {
        all.push(element.into());
        let filling = element.bits().map(|bits| REGISTER_BITS / bits.max(8)).filter(|&count| count > 1);
        let counts = BTreeSet::from_iter(LANE_COUNTS.into_iter().chain(filling));
        all.extend(counts.into_iter().map(|count| Type::Vector(Lanes::fixed(count), element)));
        if capabilities.has(Feature::Scalable) && types::can_scale(element) {
            all.extend(SCALABLE_LANE_COUNTS.map(|count| Type::Vector(Lanes { count, scalable: true }, element)));
        }
    }
    all
}
