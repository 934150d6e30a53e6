//! Attaches the metadata that front ends and profiles give: branch weights, ranges and aliasing information.

use irfuzz_ir::{Attribute, Constant, Metadata, Module, Op, Type, ValueId};

use crate::{editor::Editor, random::Random};

const WEIGHTS: [i64; 5] = [0, 1, 1, 50, 2000];
/// Accesses with different ones of these do not alias.
const ALIAS_CLASSES: [&str; 3] = ["first", "second", "third"];

pub fn apply(editor: &mut Editor) -> Option<()> {
    if editor.random.percent(15) && !editor.function.metadata.has("!prof") {
        let count = Metadata::int(&Type::I64, editor.random.one_of(WEIGHTS));
        editor.function.metadata.push(editor.module.attachment("!prof", vec!["function_entry_count".into(), count]));
    }
    let ids: Vec<_> = editor.function.positions().map(|(_, id)| id).collect();
    let chance = editor.random.one_of([30, 100]);
    let annotated = ids.into_iter().filter(|&id| editor.random.percent(chance) && instruction(editor, id).is_some());
    (annotated.count() > 0).then_some(())
}

pub fn instruction(editor: &mut Editor, id: ValueId) -> Option<()> {
    let Editor { function, module, random, .. } = editor;
    let inst = &function[id];
    let attachment = match &inst.op {
        Op::Br | Op::Switch if inst.targets.len() > 1 => branch_weights(inst.targets.len(), module, random),
        Op::Select => branch_weights(2, module, random),
        Op::Load(_) if random.percent(10) => module.attachment("!invariant.load", Vec::new()),
        Op::Load(_) if inst.ty.is_scalar() && inst.ty.is_int() && random.flip() => range(&inst.ty, module, random)?,
        Op::Load(_) | Op::Store(_) => aliasing(module, random),
        _ => return None,
    };
    let metadata = &mut function[id].metadata;
    (!metadata.has(attachment.name())).then(|| metadata.push(attachment))
}

fn branch_weights(count: usize, module: &mut Module, random: &mut Random) -> Attribute {
    if random.percent(15) {
        return module.attachment("!unpredictable", Vec::new());
    }
    let weights = (0..count).map(|_| Metadata::int(&Type::I32, random.one_of(WEIGHTS)));
    module.attachment("!prof", ["branch_weights".into()].into_iter().chain(weights).collect())
}

fn range(ty: &Type, module: &mut Module, random: &mut Random) -> Option<Attribute> {
    let ends = random.one_of([[0, 2], [0, 100], [1, 0], [-1, 2], [0, 1 << 16]]).map(|end| Constant::int(ty, end));
    (ends[0] != ends[1]).then(|| module.attachment("!range", ends.map(Metadata::Constant).into()))
}

fn aliasing(module: &mut Module, random: &mut Random) -> Attribute {
    let root = Metadata::Node(vec!["root".into()]);
    let name = Metadata::from(random.one_of(ALIAS_CLASSES));
    let offset = Metadata::int(&Type::I64, 0);
    if random.flip() {
        let ty = Metadata::Node(vec![name, root, offset.clone()]);
        module.attachment("!tbaa", vec![ty.clone(), ty, offset])
    } else {
        module.attachment(random.one_of(["!alias.scope", "!noalias"]), vec![Metadata::Node(vec![name, root])])
    }
}
