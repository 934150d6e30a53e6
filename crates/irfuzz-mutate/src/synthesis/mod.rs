//! Turns the tree of a pattern into a function that should make the selector meet that tree.
//!
//! A table leaves much unsaid: types that TableGen could infer, and whatever a check in C++ wants. Those are guessed.
//! Each node draws its guesses from a *gene* of its own, so that a good guess can be kept while others are changed.

mod accesses;
mod builder;
mod calls;
mod compound;
mod copy;
mod leaves;
mod nodes;
mod palette;
mod recipes;

use irfuzz_ir::{Module, Operand, Type};
use irfuzz_patterns::Node;
use rustc_hash::FxHashMap;

use self::builder::{Builder, branch, coerce};
pub use self::{
    builder::{Doubt, Synthesiser, name as node_name},
    nodes::{NODES, needs_recipe},
    palette::{Palette, value_type},
    recipes::Recipes,
};
use crate::{editor::Editor, random::Random, strategies::function, strict};

pub struct Blueprint<'a> {
    pub root: &'a Node<'a>,
    /// One for each of the root's descendants, and a last one for the function around them.
    pub genes: &'a [u64],
    pub attributes: &'a [&'a str],
    /// The chance in percent that an operand which the tree leaves open is more than a plain parameter.
    pub looseness: u32,
}

impl Synthesiser<'_> {
    /// There is no module if some node is one that we cannot make, or cannot make yet.
    pub fn build(self, blueprint: &Blueprint) -> Option<(Module, Doubt)> {
        let mut module = self.capabilities.empty_module();
        let mut random = Random::new(*blueprint.genes.last()?, self.weights);
        let number = function::add_empty(&mut module, &mut random, self.capabilities);
        let mut editor = Editor::new(module, number, self.capabilities, random, None);
        editor.function.attributes = blueprint.attributes.iter().copied().collect();
        let mut builder = Builder {
            synthesiser: self,
            genes: blueprint.root.descendants().into_iter().zip(blueprint.genes.iter().copied()).collect(),
            labelled: FxHashMap::default(),
            looseness: blueprint.looseness,
            doubt: Doubt::None,
        };
        let result = builder.value(&mut editor, blueprint.root, None)?;
        keep_alive(&mut editor, result);
        strict::constrain(&mut editor);
        editor.settle();
        Some((editor.finish().0, builder.doubt))
    }
}

/// Most results are returned, since a store might be folded into the pattern.
fn keep_alive(editor: &mut Editor, result: Operand) {
    let ty = editor.type_of(&result);
    let is_used = ty == Type::Void
        || ty == Type::BOOL && editor.random.percent(30) && branch(editor, result.clone()).is_some()
        || (ty.scalar().is_none() || editor.random.percent(85)) && editor.make_result(&result).is_some();
    if !is_used {
        editor.store(result);
    }
}
