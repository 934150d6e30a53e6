//! A backend's own loads and stores that say, in an operand, which narrower type they have in memory.
//!
//! `(AArch64ISD::LD1_MERGE_ZERO:nxv2i64 …, nxv2i8)` comes from `llvm.aarch64.sve.ld1.nxv2i8` and an extension. No
//! pattern has that overload, since its type is illegal. The intrinsic is known from the node's recipe for another type.

use irfuzz_ir::{CastOp, Operand, Type};
use irfuzz_patterns::{Node, NodeOp};

use super::{Builder, kinds, outline::Outline, value_type};
use crate::editor::Editor;

/// The type that an access has in memory, as LLVM prints it.
pub fn memory_type<'n>(node: &Node<'n>) -> Option<&'n str> {
    let named =
        node.children.iter().find_map(|child| if let NodeOp::Type(name) = child.op { Some(name) } else { None });
    named.filter(|_| kinds::is_chain(node.child(0)))
}

impl<'a> Builder<'a> {
    /// The address and the other operands are left open. Their forms follow from the recipe that this becomes.
    pub(super) fn narrow_access(&mut self, editor: &mut Editor<'a>, node: &Node, ty: Option<&Type>) -> Option<Operand> {
        let capabilities = self.synthesiser.capabilities;
        let name = memory_type(node)?;
        let wanted = Outline::of(node, capabilities);
        let recipe = self.synthesiser.recipes.choose(&mut editor.random, kinds::name(node), &wanted)?;
        let mut called = recipe.function().insts().filter_map(|inst| capabilities.intrinsic_called(inst.callee()?));
        let signature = called.find(|signature| capabilities.owns(signature))?;
        let Some(ty) = ty else {
            let stored = Node { ty: Some(name), ..Node::default() };
            return self.call(editor, signature, None, &[&stored], false);
        };
        let loaded = self.call(editor, signature, Some(&value_type(name, capabilities)?), &[], false)?;
        let extend = editor.random.one_of([CastOp::ZExt, CastOp::SExt]);
        editor.cast(extend, loaded.clone(), ty).or(Some(loaded))
    }
}
