//! Inserts inline assembly with the labels, sections and macros that kernels and language runtimes write.

use crate::editor::Editor;

/// Each records the address of some code in a section of its own, as a table of fix-ups or of probes does.
const SECTIONS: [&str; 3] = [
    r"1: ; .pushsection .fixups,\22aw\22,%progbits ; .balign 8 ; .dc.a 1b ; .popsection",
    r"1: ; .pushsection .probes,\22aw\22 ; .dc.a 1b, 2f ; .2byte 0x10 | 1 ; .org . + 2 ; .popsection ; 2:",
    r".section .names,\22aMS\22,%progbits,1 ; .asciz \22a\5Cn\22 ; .ascii \22b\22 ; .byte 0 ; .previous",
];
/// None emits more instructions than it has lines, since LLVM estimates its size from those.
const MACROS: [&str; 4] = [
    r".macro pad count, size=4 ; .rept \5Ccount ; .if \5Csize > 2 ; nop ; .endif ; .endr ; .endm ; pad 2 ; .purgem pad",
    r".irp name, one, two ; .ifc \5Cname, two ; nop ; .else ; .endif ; .endr",
    r".set .Lsize, (1 << 3) - 0b11 * 2 ; .if .Lsize == 2 && !0 ; nop ; .elseif -1 ; .endif",
    r".ifndef .Lonce ; .equ .Lonce, ~010 ; .endif ; /* a comment */ nop",
];

pub fn section(editor: &mut Editor) -> Option<()> {
    insert(editor, &SECTIONS)
}

pub fn macros(editor: &mut Editor) -> Option<()> {
    insert(editor, &MACROS)
}

fn insert(editor: &mut Editor, templates: &[&str]) -> Option<()> {
    let template = editor.random.pick(templates)?;
    editor.directive(template.replace(" ; ", r"\0A"), Vec::new());
    Some(())
}
