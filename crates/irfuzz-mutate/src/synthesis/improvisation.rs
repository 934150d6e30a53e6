//! Guesses from its name how to make a backend's own node that has no recipe yet. A guess that works becomes one.
//!
//! `X86ISD::VPTERNLOG` comes from `llvm.x86.avx512.pternlog.d.128`. `X86ISD::FMSUBADD` is `X86ISD::FMADDSUB` with a negated
//! operand, and `X86ISD::FMAXC` is `X86ISD::FMAX` under fast math.

use irfuzz_ir::{Flags, Intrinsic, Operand, Shape, Type};
use irfuzz_patterns::{Node, NodeOp};

use super::{Builder, kinds, outline::Outline};
use crate::{TargetCapabilities, editor::Editor, tables::flags};

/// Together, they let LLVM ignore NaNs and the sign of zero in a whole function.
pub const FAST_MATH: [&str; 2] = [r#""no-nans-fp-math"="true""#, r#""no-signed-zeros-fp-math"="true""#];
/// A shorter word of an intrinsic's name says nothing.
const SHORTEST_WORD: usize = 4;
/// A node that has recipes is guessed this often all the same.
const AFRESH_PERCENT: u32 = 10;
/// A relative is one of this many nodes with the most similar names.
const RELATIVES: usize = 3;

impl<'a> Builder<'a> {
    /// A plain gene makes no guess, since a recipe tends to turn up during a pattern's first tries.
    pub(super) fn improvise(&mut self, editor: &mut Editor<'a>, node: &Node, ty: Option<&Type>) -> Option<Operand> {
        let ty = ty.filter(|_| !editor.random.is_plain() && !*OFF)?;
        match self.namesake(editor, node, ty).filter(|_| !ty.is_float() || editor.random.flip()) {
            Some(signature) => self.call_namesake(editor, signature, node, ty),
            None if ty.is_float() => self.vary_relative(editor, node, ty),
            None => None,
        }
    }

    /// A node's recipes may all stem from one that does something else besides. A guess gives a clean one.
    pub(super) fn start_afresh(&mut self, editor: &mut Editor<'a>, node: &Node, ty: Option<&Type>) -> Option<Operand> {
        let ty = ty.filter(|_| !*OFF && !editor.random.is_plain() && editor.random.percent(AFRESH_PERCENT))?;
        let signature = self.namesake(editor, node, ty)?;
        self.call_namesake(editor, signature, node, ty)
    }

    fn namesake(&self, editor: &mut Editor, node: &Node, ty: &Type) -> Option<&'a Intrinsic> {
        editor.random.pick(namesakes(node, ty, self.synthesiser.capabilities)).filter(|_| !self.blueprint.is_disabled)
    }

    fn call_namesake(
        &mut self,
        editor: &mut Editor<'a>,
        signature: &Intrinsic,
        node: &Node,
        ty: &Type,
    ) -> Option<Operand> {
        let arguments: Vec<_> = node.children.iter().skip_while(|child| kinds::is_chain(child)).collect();
        self.call(editor, signature, Some(ty), &arguments, false)
    }

    /// Follows the recipe of a node with a similar name, either under fast math or with some operands negated.
    fn vary_relative(&mut self, editor: &mut Editor<'a>, node: &Node, ty: &Type) -> Option<Operand> {
        let recipes = self.synthesiser.recipes;
        let relative = editor.random.pick(nearest_names(kinds::name(node), recipes.operations_giving(ty)))?;
        let mut wanted = Outline::of(&Node { op: NodeOp::Named(relative), ..node.clone() }, editor.capabilities);
        wanted.ty = Some(ty.clone());
        let recipe = recipes.choose(&mut editor.random, relative, &wanted)?;
        let negates = editor.random.flip();
        let value = self.copy_recipe(editor, recipe, recipe.outline.fit(&wanted, node), negates)?;
        if !negates {
            allow_fast_math(editor);
        }
        Some(value)
    }
}

/// Without its backend's prefix.
fn own_name(node: &str) -> Option<&str> {
    Some(node.split_once("::")?.1)
}

/// The target's intrinsics that can give this type, and that have a part of the node's name as a word of theirs. One
/// letter may differ, as `AArch64ISD::SRSHR_I` is `llvm.aarch64.neon.srshl` by a negative amount.
fn namesakes<'c>(node: &Node, ty: &Type, capabilities: &'c TargetCapabilities) -> Vec<&'c Intrinsic> {
    let name = own_name(kinds::name(node)).unwrap_or_default().to_lowercase();
    let stem = name.split('_').next().unwrap_or_default();
    let is_part = |word: &str| word.len() >= SHORTEST_WORD && name.contains(word);
    let is_near = |word: &str| word.len() > SHORTEST_WORD && strsim::hamming(word, stem) == Ok(1);
    let is_named = |intrinsic: &&String| intrinsic.split('.').any(|word| is_part(word) || is_near(word));
    let gives_type = |signature: &&Intrinsic| !matches!(&signature.result, Shape::Fixed(result) if result != ty);
    let named = capabilities.own_intrinsics.iter().filter(is_named);
    named.filter_map(|intrinsic| capabilities.intrinsics.get(intrinsic)).filter(gives_type).collect()
}

/// The other nodes of the backend whose names are most like this one's. They start with the same letter.
fn nearest_names<'n>(node: &str, others: impl Iterator<Item = &'n str>) -> Vec<&'n str> {
    let name = own_name(node).unwrap_or_default();
    let with_likeness = |other: &'n str| {
        let other_name = own_name(other).filter(|it| *it != name && it.get(..1) == name.get(..1))?;
        Some((strsim::sorensen_dice(name, other_name), other))
    };
    let mut ranked: Vec<_> = others.filter_map(with_likeness).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    ranked.into_iter().take(RELATIVES).map(|(_, other)| other).collect()
}

/// Some combines look at the function's attributes, and others at an instruction's flags.
fn allow_fast_math(editor: &mut Editor) {
    FAST_MATH.into_iter().for_each(|attribute| editor.require_attribute(attribute));
    for (_, id) in editor.function.positions().collect::<Vec<_>>() {
        let inst = &mut editor.function[id];
        inst.flags |= (Flags::NNAN | Flags::NSZ) & flags::allowed(inst, editor.capabilities.llvm);
    }
}
static OFF: std::sync::LazyLock<bool> =
    std::sync::LazyLock::new(|| std::env::var("ABLATE").is_ok_and(|it| it.contains("guessing")));
