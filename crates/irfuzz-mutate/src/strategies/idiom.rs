//! Inserts one of the idioms that DAG combines and larger patterns look for.

use crate::{editor::Editor, tables::idioms::IDIOMS};

pub fn apply(editor: &mut Editor) -> Option<()> {
    let idiom = editor.random.choose(IDIOMS)?;
    let ty = editor.ty(idiom.rule)?;
    (idiom.emit)(editor, &ty).map(drop)
}
