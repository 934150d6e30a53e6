//! Short sequences that DAG combines and larger patterns look for. Random operations seldom line up in these ways.

mod arithmetic;
mod bits;
mod memory;
mod parts;
mod selection;
mod shuffles;
mod vectors;

use irfuzz_ir::{Operand, Type};

use crate::{
    editor::Editor,
    random::table_row,
    rule::{Element, FIXED_VECTOR, FLOAT, Form, INT, INT_VECTOR, NUMBER, Rule, VECTOR},
};

pub struct Idiom {
    name: &'static str,
    weight: u32,
    /// The type that `emit` is given.
    pub rule: Rule,
    pub emit: Emitter,
}
table_row!(Idiom, Idiom);

type Emitter = fn(&mut Editor, &Type) -> Option<Operand>;

const fn idiom(name: &'static str, weight: u32, rule: Rule, emit: Emitter) -> Idiom {
    Idiom { name, weight, rule, emit }
}

const BYTES: Rule = Rule::Value(Element::MultipleOf(8), Form::Any);
const SCALAR_BYTES: Rule = Rule::Value(Element::MultipleOf(8), Form::Scalar);
const NUMBER_VECTOR: Rule = Rule::Value(Element::Number, Form::Vector);
const FIXED_NUMBERS: Rule = Rule::Value(Element::Number, Form::FixedVector);

pub const IDIOMS: &[Idiom] = &[
    idiom("multiply-add", 10, INT, arithmetic::multiply_add),
    idiom("fused multiply-add", 12, FLOAT, arithmetic::fused_multiply_add),
    idiom("extend-operate-truncate", 16, BYTES, arithmetic::extend_operate_truncate),
    idiom("average", 4, BYTES, arithmetic::average),
    idiom("absolute difference", 4, BYTES, arithmetic::absolute_difference),
    idiom("carry", 4, INT, arithmetic::carry),
    idiom("remainder test", 2, BYTES, arithmetic::remainder_test),
    idiom("convert", 8, FLOAT, arithmetic::convert),
    idiom("reciprocal", 2, FLOAT, arithmetic::reciprocal),
    idiom("shared divisor", 2, NUMBER, arithmetic::shared_divisor),
    idiom("compare-select", 18, NUMBER, selection::compare_select),
    idiom("compare-extend", 8, NUMBER, selection::compare_extend),
    idiom("two comparisons", 6, NUMBER, selection::two_comparisons),
    idiom("masked operation", 10, NUMBER, selection::masked_operation),
    idiom("clamp", 5, BYTES, selection::clamp),
    idiom("absolute value", 2, INT, selection::absolute_value),
    idiom("saturate", 3, BYTES, selection::saturate),
    idiom("cascade", 4, NUMBER, selection::cascade),
    idiom("halves", 4, BYTES, bits::halves),
    idiom("merge", 2, BYTES, bits::merge),
    idiom("flags", 10, BYTES, bits::flags),
    idiom("rotate", 6, BYTES, bits::rotate),
    idiom("shift and mask", 10, BYTES, bits::shift_and_mask),
    idiom("shifted operand", 8, BYTES, bits::shifted_operand),
    idiom("field insert", 4, BYTES, bits::field_insert),
    idiom("bit trick", 8, INT, bits::trick),
    idiom("bit test", 5, BYTES, bits::test),
    idiom("load-operate-store", 8, NUMBER, memory::load_operate_store),
    idiom("extending load", 8, NUMBER, memory::extending_load),
    idiom("truncating store", 6, NUMBER, memory::truncating_store),
    idiom("neighbouring accesses", 5, NUMBER, memory::neighbours),
    idiom("bytewise access", 2, SCALAR_BYTES, memory::bytewise),
    idiom("stepping access", 5, NUMBER, memory::stepping),
    idiom("field store", 2, SCALAR_BYTES, memory::field_store),
    idiom("splat operand", 10, NUMBER_VECTOR, vectors::splat_operand),
    idiom("build vector", 5, FIXED_VECTOR, vectors::build),
    idiom("first lane", 5, NUMBER_VECTOR, vectors::first_lane),
    idiom("pairwise", 4, FIXED_NUMBERS, vectors::pairwise),
    idiom("widen half", 6, FIXED_NUMBERS, vectors::widen_half),
    idiom("narrow and join", 3, FIXED_NUMBERS, vectors::narrow_and_join),
    idiom("dot product", 3, Rule::Value(Element::MultipleOf(8), Form::Vector), vectors::dot_product),
    idiom("mask to bits", 3, FIXED_NUMBERS, vectors::mask_to_bits),
    idiom("narrow reduction", 4, INT_VECTOR, vectors::narrow_reduction),
    idiom("shuffle chain", 14, FIXED_NUMBERS, shuffles::chain),
    idiom("variable permute", 2, FIXED_NUMBERS, shuffles::variable_permute),
    idiom("scalar pairs", 2, FIXED_NUMBERS, shuffles::scalar_pairs),
    idiom("halving", 3, FIXED_NUMBERS, shuffles::halving),
    idiom("product pairs", 3, Rule::Value(Element::MultipleOf(8), Form::FixedVector), shuffles::product_pairs),
    idiom("subvector", 5, VECTOR, shuffles::subvector),
];
