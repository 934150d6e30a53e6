//! The IR that gives rise to each of SelectionDAG's generic nodes. A node that is not here needs a recipe.

use std::sync::LazyLock;

use irfuzz_ir::{
    BinaryOp::{self, *},
    CastOp::{self, *},
    Operand, RmwOp, Type,
};
use irfuzz_patterns::{Node, NodeOp};
use rustc_hash::FxHashMap;

use super::{
    accesses,
    builder::{Builder, Site},
    compound,
    kinds::{self, name},
    leaves, narrowing, value_type,
};
use crate::{editor::Editor, rule::*, strategies::operation::shift_amount};

type Make = for<'a> fn(&mut Builder<'a>, &mut Editor<'a>, &Site) -> Option<Operand>;

enum How {
    Binary(BinaryOp),
    /// Any one of these casts.
    Cast(&'static [CastOp]),
    /// A generic intrinsic whose operands have the type of its result.
    Lanewise(&'static str),
    /// Any generic intrinsic, and the children that are its arguments, without its literals.
    Call(&'static str, &'static [usize]),
    Atomic(RmwOp),
    /// A function that builds it, and how many of its first children have the node's own type.
    Compound(usize, Make),
}
use How::*;

pub struct NodeRow {
    /// Separated by spaces.
    pub names: &'static str,
    /// For a node with no result, the type that it works on.
    pub result: Rule,
    how: How,
}

const fn row(names: &'static str, result: Rule, how: How) -> NodeRow {
    NodeRow { names, result, how }
}

const LONG: Rule = Rule::Value(Element::Exactly(irfuzz_ir::Scalar::Int(64)), Form::Any);
const NUMBERS: Rule = Rule::Value(Element::Number, Form::Vector);
const FIXED: Rule = Rule::Value(Element::Number, Form::FixedVector);
const SCALAR: Rule = Rule::Value(Element::Number, Form::Scalar);

#[rustfmt::skip]
pub const NODES: &[NodeRow] = &[
    row("add ptradd addc", INT, Binary(Add)), row("sub subc", INT, Binary(Sub)), row("mul", INT, Binary(Mul)),
    row("sdiv", INT, Binary(SDiv)), row("udiv", INT, Binary(UDiv)),
    row("srem", INT, Binary(SRem)), row("urem", INT, Binary(URem)),
    row("and", INT, Binary(And)), row("or", INT, Binary(Or)), row("xor", INT, Binary(Xor)),
    row("shl", INT, Binary(Shl)), row("srl", INT, Binary(LShr)), row("sra", INT, Binary(AShr)),
    row("fadd", FLOAT, Binary(FAdd)), row("fsub", FLOAT, Binary(FSub)), row("fmul", FLOAT, Binary(FMul)),
    row("fdiv", FLOAT, Binary(FDiv)), row("frem", FLOAT, Binary(FRem)),

    row("zero_extend", INT, Cast(&[ZExt])), row("sign_extend", INT, Cast(&[SExt])),
    row("any_extend", INT, Cast(&[ZExt, SExt])), row("truncate", INT, Cast(&[Trunc])),
    row("fp_extend", FLOAT, Cast(&[FPExt])), row("fp_round", FLOAT, Cast(&[FPTrunc])),
    row("fp_to_sint", INT, Cast(&[FPToSI])), row("fp_to_uint", INT, Cast(&[FPToUI])),
    row("sint_to_fp", FLOAT, Cast(&[SIToFP])), row("uint_to_fp", FLOAT, Cast(&[UIToFP])),
    row("bitcast", NUMBER, Cast(&[BitCast])),

    row("smin", INT, Lanewise("smin")), row("smax", INT, Lanewise("smax")),
    row("umin", INT, Lanewise("umin")), row("umax", INT, Lanewise("umax")),
    row("saddsat", INT, Lanewise("sadd.sat")), row("uaddsat", INT, Lanewise("uadd.sat")),
    row("ssubsat", INT, Lanewise("ssub.sat")), row("usubsat", INT, Lanewise("usub.sat")),
    row("abs abs_min_poison", INT, Lanewise("abs")), row("ctpop", INT, Lanewise("ctpop")),
    row("ctlz ctlz_zero_undef ctlz_zero_poison", INT, Lanewise("ctlz")),
    row("cttz cttz_zero_undef cttz_zero_poison", INT, Lanewise("cttz")),
    row("pdep", INT, Lanewise("pdep")), row("pext", INT, Lanewise("pext")),
    row("bswap", INT, Lanewise("bswap")), row("bitreverse", INT, Lanewise("bitreverse")),
    row("fshl", INT, Lanewise("fshl")), row("fshr", INT, Lanewise("fshr")), row("clmul", INT, Lanewise("clmul")),
    row("fma", FLOAT, Lanewise("fma")), row("fmad fmuladd", FLOAT, Lanewise("fmuladd")),
    row("fabs", FLOAT, Lanewise("fabs")), row("fsqrt", FLOAT, Lanewise("sqrt")),
    row("fcopysign", FLOAT, Lanewise("copysign")), row("fcanonicalize", FLOAT, Lanewise("canonicalize")),
    row("fminnum fminnum_ieee", FLOAT, Lanewise("minnum")), row("fmaxnum fmaxnum_ieee", FLOAT, Lanewise("maxnum")),
    row("fminimum", FLOAT, Lanewise("minimum")), row("fmaximum", FLOAT, Lanewise("maximum")),
    row("fminimumnum", FLOAT, Lanewise("minimumnum")), row("fmaximumnum", FLOAT, Lanewise("maximumnum")),
    row("ffloor", FLOAT, Lanewise("floor")), row("fceil", FLOAT, Lanewise("ceil")),
    row("ftrunc", FLOAT, Lanewise("trunc")), row("frint", FLOAT, Lanewise("rint")),
    row("fnearbyint", FLOAT, Lanewise("nearbyint")), row("fround", FLOAT, Lanewise("round")),
    row("froundeven", FLOAT, Lanewise("roundeven")), row("fsin", FLOAT, Lanewise("sin")),
    row("fcos", FLOAT, Lanewise("cos")), row("fexp2", FLOAT, Lanewise("exp2")), row("flog2", FLOAT, Lanewise("log2")),

    row("fp_to_sint_sat", INT, Call("fptosi.sat", &[0])), row("fp_to_uint_sat", INT, Call("fptoui.sat", &[0])),
    row("lrint", INT, Call("lrint", &[0])), row("llrint", LONG, Call("llrint", &[0])),
    row("lround", INT, Call("lround", &[0])), row("llround", LONG, Call("llround", &[0])),
    row("fldexp", FLOAT, Call("ldexp", &[0, 1])), row("is_fpclass", INT, Call("is.fpclass", &[0])),
    row("vecreduce_add", SCALAR_INT, Call("vector.reduce.add", &[0])),
    row("masked_sdiv", INT_VECTOR, Call("masked.sdiv", &[0, 1, 2])),
    row("masked_udiv", INT_VECTOR, Call("masked.udiv", &[0, 1, 2])),
    row("masked_srem", INT_VECTOR, Call("masked.srem", &[0, 1, 2])),
    row("masked_urem", INT_VECTOR, Call("masked.urem", &[0, 1, 2])),
    row("masked_load", NUMBERS, Compound(0, accesses::masked_load)),
    row("masked_store", NUMBERS, Compound(0, accesses::masked_store)),
    row("masked_gather", NUMBERS, Compound(0, accesses::gather)),
    row("masked_scatter", NUMBERS, Compound(0, accesses::scatter)),
    row("vector_compress", NUMBERS, Call("experimental.vector.compress", &[0, 1, 2])),

    row("fneg", FLOAT, Compound(1, compound::negate)), row("freeze", NUMBER, Compound(1, compound::freeze)),
    row("rotl rotr", INT, Compound(1, compound::rotate)),
    row("mulhs mulhu", INT, Compound(2, compound::in_double_width)),
    row("avgfloors avgflooru avgceils avgceilu abds abdu", INT, Compound(2, compound::in_double_width)),
    row("truncate_ssat_s truncate_ssat_u truncate_usat_u", INT, Compound(0, compound::saturate)),
    row("sign_extend_inreg AssertSext AssertZext", INT, Compound(1, compound::extend_in_place)),
    row("setcc fsetcc fsetccs", INT, Compound(0, compound::compare)),
    row("select vselect select_cc", NUMBER, Compound(0, compound::select)),
    row("brcond br_cc", SCALAR_INT, Compound(0, compound::branch)),
    row("extract_vector_elt", SCALAR, Compound(0, compound::extract_element)),
    row("insert_vector_elt", NUMBERS, Compound(1, compound::insert_element)),
    row("BUILD_VECTOR scalar_to_vector", FIXED, Compound(0, compound::build_vector)),
    row("splat_vector", NUMBERS, Compound(0, compound::splat)),
    row("vector_shuffle", FIXED, Compound(2, compound::shuffle)),
    row("extract_subvector", NUMBERS, Compound(0, compound::extract_subvector)),
    row("insert_subvector concat_vectors", NUMBERS, Compound(0, compound::insert_subvector)),
    row("zero_extend_vector_inreg sign_extend_vector_inreg", FIXED, Compound(0, compound::extend_low_lanes)),

    row("load", NUMBER, Compound(0, accesses::load)), row("store", NUMBER, Compound(0, accesses::store)),
    row("AtomicLoad", SCALAR, Compound(0, accesses::load)), row("AtomicStore", SCALAR, Compound(0, accesses::store)),
    row("AtomicCmpSwap", SCALAR_INT, Compound(0, accesses::compare_and_swap)),
    row("AtomicSwap", SCALAR, Atomic(RmwOp::Xchg)),
    row("AtomicLoadAdd", SCALAR_INT, Atomic(RmwOp::Add)), row("AtomicLoadSub", SCALAR_INT, Atomic(RmwOp::Sub)),
    row("AtomicLoadAnd AtomicLoadClr", SCALAR_INT, Atomic(RmwOp::And)),
    row("AtomicLoadOr", SCALAR_INT, Atomic(RmwOp::Or)), row("AtomicLoadXor", SCALAR_INT, Atomic(RmwOp::Xor)),
    row("AtomicLoadNand", SCALAR_INT, Atomic(RmwOp::Nand)),
    row("AtomicLoadMin", SCALAR_INT, Atomic(RmwOp::Min)), row("AtomicLoadMax", SCALAR_INT, Atomic(RmwOp::Max)),
    row("AtomicLoadUMin", SCALAR_INT, Atomic(RmwOp::UMin)), row("AtomicLoadUMax", SCALAR_INT, Atomic(RmwOp::UMax)),
    row("AtomicLoadUIncWrap", SCALAR_INT, Atomic(RmwOp::UIncWrap)),
    row("AtomicLoadUDecWrap", SCALAR_INT, Atomic(RmwOp::UDecWrap)),
    row("AtomicLoadFAdd", SCALAR_FLOAT, Atomic(RmwOp::FAdd)),
    row("AtomicLoadFMin", SCALAR_FLOAT, Atomic(RmwOp::FMin)), row("AtomicLoadFMax", SCALAR_FLOAT, Atomic(RmwOp::FMax)),
];

const STRICT: &str = "strict_";

/// A strict node has the row of its plain twin.
pub fn find(name: &str) -> Option<&'static NodeRow> {
    static ROWS: LazyLock<FxHashMap<&str, &NodeRow>> =
        LazyLock::new(|| NODES.iter().flat_map(|row| row.names.split(' ').map(move |name| (name, row))).collect());
    ROWS.get(name.trim_start_matches(STRICT)).copied()
}

/// The table's own copy of a node's name.
pub fn known_name(name: &str) -> Option<&'static str> {
    find(name)?.names.split(' ').find(|own| *own == name)
}

/// Whether a node of this name gives floating point, or `None` if it may give integers too.
pub fn gives_float(name: &str) -> Option<bool> {
    match find(name).map(|row| row.result) {
        Some(Rule::Value(Element::Float, _)) => Some(true),
        Some(Rule::Value(Element::Int | Element::Exactly(_), _)) => Some(false),
        _ => ["Constant", "ConstantFP"].contains(&name).then_some(name == "ConstantFP"),
    }
}

/// Whether only a backend's C++ creates this node.
pub fn needs_recipe(node: &Node) -> bool {
    !name(node).is_empty() && !kinds::is_leaf(node) && find(name(node)).is_none()
}

/// The children that have the node's own type.
pub fn alike_children<'n>(node: &'n Node<'n>) -> &'n [Node<'n>] {
    let first = usize::from(name(node).starts_with(STRICT));
    let positions = match (name(node), find(name(node)).map(|row| &row.how)) {
        ("select" | "vselect", _) => 1..3,
        (_, Some(Binary(Shl | LShr | AShr) | Lanewise("copysign"))) => 0..1,
        (_, Some(Binary(_) | Lanewise(_))) => first..first + 2,
        (_, Some(Compound(count, _))) => 0..*count,
        _ => 0..0,
    };
    node.children.get(positions.start..positions.end.min(node.children.len())).unwrap_or_default()
}

impl<'a> Builder<'a> {
    pub(super) fn make(&mut self, editor: &mut Editor<'a>, node: &Node, want: Option<&Type>) -> Option<Operand> {
        let own = self.type_of(node);
        if needs_recipe(node) && narrowing::memory_type(node).is_some() && editor.random.flip() {
            return self.narrow_access(editor, node, own.as_ref());
        }
        if let Some(choice) = self.recipe_for(editor, node, own.as_ref().or(want)) {
            return self.by_recipe(editor, node, choice);
        }
        match node.op {
            NodeOp::Intrinsic(name) => {
                let signature = self.synthesiser.capabilities.intrinsic(name.strip_prefix("llvm.")?)?;
                let arguments: Vec<_> = node.children.iter().collect();
                self.call(editor, signature, own.as_ref().or(want), &arguments, !node.predicates.is_empty())
            }
            NodeOp::Named(name) if !kinds::is_leaf(node) => {
                let row = find(name)?;
                let ty = own.into_iter().chain(want.cloned()).find(|ty| row.result.accepts(ty, &[]));
                self.generic(editor, row, node, ty)
            }
            _ => {
                // A narrow scalar is widened before selection, so the type that is wanted is the truer one.
                let ty = want.cloned().or(own).or_else(|| self.any_type(editor, leaves::rule(node)))?;
                self.leaf(editor, node, &ty)
            }
        }
    }

    /// The type that the table gives a node, or one of the operands that must have the same.
    pub(super) fn type_of(&self, node: &Node) -> Option<Type> {
        let same_label =
            || self.genes.iter().find_map(|(it, _)| it.ty.filter(|_| it.label == node.label && it.label.is_some()));
        let stated = node.ty.or_else(same_label).and_then(|name| value_type(name, self.synthesiser.capabilities));
        stated.or_else(|| alike_children(node).iter().find_map(|child| self.type_of(child)))
    }

    pub(super) fn generic(
        &mut self,
        editor: &mut Editor<'a>,
        row: &NodeRow,
        node: &Node,
        ty: Option<Type>,
    ) -> Option<Operand> {
        let is_strict = name(node).starts_with(STRICT);
        if is_strict {
            editor.require_attribute("strictfp");
        }
        let first = usize::from(is_strict);
        let ty = ty.or_else(|| self.result_type(editor, row, node.child(first)))?;
        let site = Site { node, first, ty };
        let ty = &site.ty;
        let capabilities = self.synthesiser.capabilities;
        match row.how {
            Binary(op) => {
                let left = self.operand(editor, site.child(0), ty)?;
                let right = if matches!(op, Shl | LShr | AShr) { Self::shift } else { Self::operand }(
                    self,
                    editor,
                    site.child(1),
                    ty,
                )?;
                editor.binary(op, left, right)
            }
            Cast(casts) => {
                let cast = *editor.random.pick(casts)?;
                let from =
                    self.operand_type(editor, site.child(0), ty, |from| from != ty && cast.converts(from, ty))?;
                let value = self.operand(editor, site.child(0), &from)?;
                editor.cast(cast, value, ty)
            }
            Lanewise(name) => {
                self.call_generic(editor, capabilities.intrinsic(name)?, ty, [0, 1, 2].map(|it| site.child(it)))
            }
            Call(name, children) => {
                self.call_generic(editor, capabilities.intrinsic(name)?, ty, children.iter().map(|&it| site.child(it)))
            }
            Atomic(op) => accesses::update(self, editor, &site, op),
            Compound(_, make) => make(self, editor, &site),
        }
    }

    /// Guesses the type of a node when neither the table nor the node's user gives one.
    fn result_type(&self, editor: &mut Editor, row: &NodeRow, first: &Node) -> Option<Type> {
        match (&row.how, self.type_of(first)) {
            (Cast(casts), Some(from)) => {
                self.operand_type(editor, &Node::default(), &from, |to| *to != from && casts[0].converts(&from, to))
            }
            _ => self.any_type(editor, row.result),
        }
    }

    /// An operand that says how far to shift.
    pub(super) fn shift(&mut self, editor: &mut Editor<'a>, node: &Node, ty: &Type) -> Option<Operand> {
        match node.op {
            NodeOp::Named(_) if kinds::is_literal(node) => {
                self.with_gene(editor, node, |_, editor| Some(shift_amount(editor, ty)?.into()))
            }
            _ => self.operand(editor, node, ty),
        }
    }
}
