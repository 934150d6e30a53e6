//! The generic intrinsics that we call.
//!
//! Signatures, and which arguments must be literals, come from the loaded LLVM. A row adds what only the language
//! reference says: how overloads relate, and what a literal means. A name that the LLVM lacks is passed over, and
//! so is one whose signature asks for more than its row knows.

use irfuzz_ir::{Intrinsic, Scalar, Shape, Type};

use self::LiteralRule::*;
use crate::{
    feature::Feature,
    random::table_row,
    rule::{Element::*, *},
};

/// What a literal argument stands for.
#[derive(Clone, Copy, Debug)]
pub enum LiteralRule {
    /// A number from zero to this.
    UpTo(u32),
    Alignment,
    /// A length in bytes.
    Length,
    /// Fewer than the bits of the first overload.
    Scale,
    /// Fewer than the lanes of the first overload.
    Lane,
    /// One of these, as metadata.
    Word(&'static [&'static str]),
}

struct Group {
    /// Separated by spaces, and without `llvm.`.
    names: &'static str,
    /// For each name.
    weight: u32,
    /// The first LLVM whose verifier accepts these overloads.
    since: u32,
    needs: Option<Feature>,
    overloads: &'static [Rule],
    /// By the position of the argument.
    literals: &'static [(usize, LiteralRule)],
}

const fn group(weight: u32, overloads: &'static [Rule], names: &'static str) -> Group {
    Group { names, weight, since: 0, needs: None, overloads, literals: &[] }
}

impl Group {
    const fn with(self, literals: &'static [(usize, LiteralRule)]) -> Self {
        Self { literals, ..self }
    }

    const fn needs(self, feature: Feature) -> Self {
        Self { needs: Some(feature), ..self }
    }

    const fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }
}

const FLAG: LiteralRule = UpTo(1);
const FROM_FLOAT: &[Rule] = &[INT, lanewise(Float)];
const ONE_ADDRESS_A_LANE: &[Rule] = &[VECTOR, lanewise(Pointer)];
const SIZE: Rule = Rule::Value(MultipleOf(32), Form::Scalar);
const I32_LANES: Rule = lanewise(Exactly(Scalar::Int(32)));
const MASK: Rule = Rule::Value(Exactly(Scalar::Int(1)), Form::Vector);
const BYTES: Rule = Rule::Value(MultipleOf(8), Form::Vector);
const INT_PREDICATE: LiteralRule = Word(&["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"]);
const FLOAT_PREDICATE: LiteralRule =
    Word(&["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"]);

/// Overloads are in the order of the name's suffixes, so that of the result comes first.
const GROUPS: &[Group] = &[
    // Integers
    group(16, &[INT], "smax smin umax umin fshl fshr"),
    group(12, &[INT], "ctpop sadd.sat uadd.sat ssub.sat usub.sat"),
    group(8, &[INT], "bitreverse sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow"),
    group(4, &[INT], "smul.with.overflow umul.with.overflow sshl.sat ushl.sat clmul"),
    group(12, &[INT], "abs ctlz cttz").with(&[(1, FLAG)]),
    group(12, &[Rule::Value(MultipleOf(16), Form::Any)], "bswap"),
    group(1, &[INT], "smul.fix umul.fix smul.fix.sat umul.fix.sat sdiv.fix udiv.fix sdiv.fix.sat udiv.fix.sat")
        .with(&[(2, Scale)]),
    group(4, &[Rule::Value(MultipleOf(2), Form::Any), lanewise(Int)], "scmp ucmp"),
    // Floating point
    group(20, &[FLOAT], "fma"),
    group(12, &[FLOAT], "fabs sqrt copysign fmuladd minnum maxnum"),
    group(6, &[FLOAT], "minimum maximum minimumnum maximumnum floor ceil trunc rint nearbyint round roundeven"),
    group(3, &[FLOAT], "canonicalize"),
    group(1, &[FLOAT], "sin cos tan pow exp exp2 exp10 log log2 log10 sincos modf arithmetic.fence"),
    group(2, &[FLOAT, int(32)], "powi"),
    group(2, &[FLOAT, I32_LANES], "ldexp frexp"),
    group(8, &[FLOAT], "is.fpclass").with(&[(1, UpTo(0x3ff))]),
    group(8, FROM_FLOAT, "fptosi.sat fptoui.sat"),
    group(2, &[SIZE, SCALAR_FLOAT], "lrint lround"),
    group(2, &[int(64), SCALAR_FLOAT], "llrint llround"),
    group(2, &[Rule::Value(MultipleOf(32), Form::Vector), lanewise(Float)], "lrint").since(18),
    group(2, &[Rule::Value(Exactly(Scalar::Int(64)), Form::Vector), lanewise(Float)], "llrint").since(18),
    group(1, &[], "get.rounding"),
    // Vectors
    group(8, &[INT_VECTOR], "vector.reduce.add"),
    group(3, &[INT_VECTOR], "vector.reduce.mul vector.reduce.and vector.reduce.or vector.reduce.xor"),
    group(3, &[INT_VECTOR], "vector.reduce.smax vector.reduce.smin vector.reduce.umax vector.reduce.umin"),
    group(3, &[FLOAT_VECTOR], "vector.reduce.fadd vector.reduce.fmul vector.reduce.fmax vector.reduce.fmin"),
    group(2, &[FLOAT_VECTOR], "vector.reduce.fmaximum vector.reduce.fminimum"),
    group(3, &[VECTOR], "vector.reverse experimental.vector.reverse experimental.vector.compress"),
    group(3, &[VECTOR], "vector.interleave2 vector.deinterleave2"),
    group(3, &[VECTOR], "vector.splice experimental.vector.splice vector.splice.left vector.splice.right")
        .with(&[(2, Lane)]),
    group(3, &[BYTES], "stepvector experimental.stepvector"),
    group(3, &[MASK, SIZE], "get.active.lane.mask"),
    group(2, &[SIZE, MASK], "experimental.cttz.elts").with(&[(1, FLAG)]),
    group(1, &[VECTOR], "experimental.vector.extract.last.active"),
    group(6, &[SIZE], "vscale").needs(Feature::Scalable),
    // Memory
    group(10, &[VECTOR, POINTER], "masked.load").with(&[(1, Alignment)]),
    group(10, &[VECTOR, POINTER], "masked.store").with(&[(2, Alignment)]),
    group(6, ONE_ADDRESS_A_LANE, "masked.gather").with(&[(1, Alignment)]),
    group(6, ONE_ADDRESS_A_LANE, "masked.scatter").with(&[(2, Alignment)]),
    group(2, &[FIXED_VECTOR], "masked.expandload masked.compressstore"),
    group(6, &[POINTER, POINTER, SIZE], "memcpy memmove memcpy.inline").with(&[(2, Length), (3, FLAG)]),
    group(6, &[POINTER, SIZE], "memset memset.inline").with(&[(2, Length), (3, FLAG)]),
    group(3, &[POINTER], "prefetch").with(&[(1, FLAG), (2, UpTo(3)), (3, FLAG)]),
    // The frame and the machine
    group(1, &[POINTER], "frameaddress returnaddress").with(&[(0, UpTo(2))]),
    group(1, &[], "readcyclecounter thread.pointer trap debugtrap"),
    group(1, &[], "ubsantrap").with(&[(0, UpTo(127))]),
    // Vector predication
    group(1, &[INT_VECTOR], "vp.add vp.sub vp.mul vp.sdiv vp.udiv vp.srem vp.urem vp.and vp.or vp.xor vp.shl vp.lshr"),
    group(1, &[INT_VECTOR], "vp.ashr vp.smax vp.smin vp.umax vp.umin vp.ctpop vp.bitreverse vp.fshl vp.fshr"),
    group(1, &[INT_VECTOR], "vp.sadd.sat vp.uadd.sat vp.ssub.sat vp.usub.sat"),
    group(1, &[INT_VECTOR], "vp.abs vp.ctlz vp.cttz").with(&[(1, FLAG), (3, FLAG)]),
    group(1, &[INT_VECTOR], "vp.reduce.add vp.reduce.and vp.reduce.or vp.reduce.xor vp.reduce.smax vp.reduce.umin"),
    group(1, &[FLOAT_VECTOR], "vp.fadd vp.fsub vp.fmul vp.fdiv vp.fneg vp.fabs vp.sqrt vp.fma vp.fmuladd vp.copysign"),
    group(1, &[FLOAT_VECTOR], "vp.minnum vp.maxnum vp.minimum vp.maximum vp.ceil vp.floor vp.round vp.rint"),
    group(1, &[FLOAT_VECTOR], "vp.reduce.fadd vp.reduce.fmax vp.reduce.fmin"),
    group(2, &[INT_VECTOR], "vp.icmp").with(&[(2, INT_PREDICATE)]),
    group(2, &[FLOAT_VECTOR], "vp.fcmp").with(&[(2, FLOAT_PREDICATE)]),
    group(2, &[VECTOR], "vp.select vp.merge experimental.vp.reverse"),
    group(1, &[INT_VECTOR, lanewise(WiderThan(0))], "vp.trunc"),
    group(1, &[INT_VECTOR, lanewise(NarrowerThan(0))], "vp.zext vp.sext"),
    group(1, &[FLOAT_VECTOR, lanewise(WiderThan(0))], "vp.fptrunc"),
    group(1, &[FLOAT_VECTOR, lanewise(NarrowerThan(0))], "vp.fpext"),
    group(1, &[INT_VECTOR, lanewise(Float)], "vp.fptosi vp.fptoui"),
    group(1, &[FLOAT_VECTOR, lanewise(Int)], "vp.sitofp vp.uitofp"),
    group(2, &[VECTOR, POINTER], "vp.load vp.store"),
    group(1, &[VECTOR, POINTER, SIZE], "experimental.vp.strided.load experimental.vp.strided.store"),
    group(1, ONE_ADDRESS_A_LANE, "vp.gather vp.scatter"),
];

/// LLVM lets `vp.abs` have any flag, and then expands it into a call that its verifier rejects. So what a row calls a
/// flag is a literal, whatever the signature says.
pub fn with_literal_flags(mut signature: Intrinsic) -> Intrinsic {
    let is_named = |group: &&Group| group.names.split(' ').any(|it| signature.name.strip_prefix("llvm.") == Some(it));
    for (position, _) in GROUPS.iter().find(is_named).map_or(&[][..], |group| group.literals) {
        let flag = signature.params.get_mut(*position).filter(|it| it.shape == Shape::Fixed(Type::BOOL));
        flag.into_iter().for_each(|param| param.immediate = true);
    }
    signature
}

pub fn names() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|group| group.names.split(' '))
}

/// One name of a group, with the loaded LLVM's signature for it.
pub struct GenericIntrinsic {
    pub name: &'static str,
    weight: u32,
    pub signature: Intrinsic,
    /// One for each overload of the signature.
    pub overloads: &'static [Rule],
    literals: &'static [(usize, LiteralRule)],
}
table_row!(GenericIntrinsic, Intrinsic);

impl GenericIntrinsic {
    /// `signature` takes a name without `llvm.`.
    pub fn all_in<'a>(llvm: u32, features: &[Feature], signature: impl Fn(&str) -> Option<&'a Intrinsic>) -> Vec<Self> {
        let groups =
            GROUPS.iter().filter(|group| group.since <= llvm && group.needs.is_none_or(|it| features.contains(&it)));
        let rows = groups.flat_map(|group| group.names.split(' ').map(move |name| (group, name)));
        let bound = rows.filter_map(|(group, name)| {
            let signature = signature(name)?.clone();
            let overloads = group.overloads.get(..signature.overloads.len())?;
            Some(Self { name, weight: group.weight, signature, overloads, literals: group.literals })
        });
        bound
            .filter(|row| (0..row.signature.params.len()).all(|n| !row.needs_literal(n) || row.literal(n).is_some()))
            .collect()
    }

    pub fn needs_literal(&self, argument: usize) -> bool {
        let param = &self.signature.params[argument];
        param.immediate || param.shape == Shape::Fixed(Type::metadata())
    }

    /// What the argument means, if the row says so and LLVM agrees that it is a number or a word.
    pub fn literal(&self, argument: usize) -> Option<LiteralRule> {
        let (_, literal) = self.literals.iter().find(|(position, _)| *position == argument)?;
        (self.needs_literal(argument) || matches!(literal, Length)).then_some(*literal)
    }

    /// Whether the row allows these overloads.
    pub fn accepts(&self, overloads: &[Type]) -> bool {
        self.overloads.iter().zip(overloads).all(|(rule, ty)| rule.accepts(ty, overloads))
    }
}
