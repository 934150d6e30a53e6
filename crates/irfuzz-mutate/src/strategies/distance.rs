//! Pads the code, so that branches, jump tables and constant pools are beyond their range. A directive of inline
//! assembly stands in for the many instructions that would take long to compile.

use crate::editor::Editor;

/// The ranges of branches and of loads from a pool, in bytes.
const RANGES: [u32; 10] = [1 << 7, 1 << 8, 1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 15, 1 << 17, 1 << 18, 1 << 20];
/// No instruction needs more alignment than this.
const UNIT: u32 = 16;

pub fn apply(editor: &mut Editor) -> Option<()> {
    if editor.function.layout.len() == 1 || editor.random.percent(30) {
        let exit = editor.split();
        let condition = editor.condition();
        editor.leave_if(condition, exit);
    }
    let range = editor.random.one_of(RANGES);
    let template = match editor.random.below(8) {
        0 => format!(".p2align {}", editor.random.between(2..=8)),
        _ => format!(".space {}", range - 2 * UNIT + UNIT * editor.random.between(0..=4)),
    };
    editor.directive(template, Vec::new());
    Some(())
}
