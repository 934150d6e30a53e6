//! Gives a value that exists another use, which ties separate computations together.

use crate::editor::Editor;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let value = editor.random.pick_late(editor.visible.iter().copied())?;
    if editor.feed_later(value).is_none() {
        editor.sink(value);
    }
    Some(())
}
