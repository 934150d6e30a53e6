//! Inserts an `invoke` with the pads of Windows' or WebAssembly's exceptions: a cleanup, a catch, or one after the
//! other.

use irfuzz_ir::{BlockId, CallKind, Constant, Funclet, Inst, Op, Operand, Piece, Position, Type, ValueId};

use super::{call, unwind};
use crate::editor::Editor;

/// The flag of a `catch (...)` in Microsoft's tables.
const CATCH_ALL: i32 = 64;

pub fn apply(editor: &mut Editor) -> Option<()> {
    let null = Operand::from(Constant::zero(&Type::PTR));
    let triple = &editor.capabilities.triple;
    let (personality, arguments) = match triple.ends_with("msvc") {
        false if triple.starts_with("wasm") => ("__gxx_wasm_personality_v0", vec![null]),
        true if editor.capabilities.layout.pointer_bits(Default::default()) == 64 && editor.random.percent(30) => {
            ("__C_specific_handler", vec![null])
        }
        true => ("__CxxFrameHandler3", vec![null.clone(), Constant::int(&Type::I32, CATCH_ALL).into(), null]),
        false => return None,
    };
    // A second one could land inside the first, whose pad it would have to name.
    (!editor.function.clauses.has("personality")).then_some(())?;
    let mut invoke = call::any(editor)?;
    if let Op::Call(call) = &mut invoke.op {
        call.kind = CallKind::Invoke;
    }
    unwind::add_personality(&mut editor.module, &mut editor.function, personality);
    let exit = editor.split();
    let from = editor.at;
    let normal = editor.block_before(exit);
    let mut pad = editor.random.percent(70).then(|| catch(editor, exit, arguments));
    if pad.is_none() || editor.random.flip() {
        pad = Some(cleanup(editor, exit, pad));
    }
    editor.at = from;
    editor.terminate(Inst { targets: vec![normal, pad?], ..invoke });
    Some(())
}

/// In `syntax`, `%` is the next operand and `&` the next target.
fn instruction(syntax: &str, operands: Vec<Operand>, targets: Vec<BlockId>) -> Inst {
    let (opcode, rest) = syntax.split_once(' ').expect("something follows the opcode");
    let piece = |word| match word {
        "%" => Piece::Operand,
        "&" => Piece::Target,
        _ => Piece::Text(word.into()),
    };
    let funclet = Funclet { opcode: opcode.into(), pieces: rest.split(' ').map(piece).collect() };
    let ty = if opcode.ends_with("ret") { Type::Void } else { Type::Other("token".into()) };
    Inst { targets, ..Inst::new(Op::Funclet(funclet.into()), ty, operands) }
}

fn catch(editor: &mut Editor, exit: BlockId, arguments: Vec<Operand>) -> BlockId {
    let [dispatch, handler, resumed] = [(); 3].map(|()| editor.block_before(exit));
    editor.at = Position { block: dispatch, index: 0 };
    let switch =
        editor.terminate(instruction("catchswitch within none [ & ] unwind to caller", Vec::new(), vec![handler]));
    let typed = Vec::from_iter(arguments.iter().map(|argument| format!("{} %", editor.type_of(argument))));
    let operands = [vec![switch.into()], arguments].concat();
    let pad = open(
        editor,
        handler,
        instruction(&format!("catchpad within % [ {} ]", typed.join(" , ")), operands, Vec::new()),
    );
    if editor.capabilities.triple.starts_with("wasm") {
        let exception = editor.call_named("llvm.wasm.get.exception", &Type::PTR, vec![pad.into()]);
        // The handler does not dominate the cleanup, which is made next.
        editor.visible.retain(|&id| id != exception);
    }
    editor.terminate(instruction("catchret from % to &", vec![pad.into()], vec![resumed]));
    dispatch
}

fn cleanup(editor: &mut Editor, exit: BlockId, next: Option<BlockId>) -> BlockId {
    let block = editor.block_before(exit);
    let pad = open(editor, block, instruction("cleanuppad within none [ ]", Vec::new(), Vec::new()));
    let syntax = if next.is_some() { "cleanupret from % unwind &" } else { "cleanupret from % unwind to caller" };
    editor.terminate(instruction(syntax, vec![pad.into()], Vec::from_iter(next)));
    block
}

/// Starts a block with a pad, and calls a function inside it that takes a value from outside.
fn open(editor: &mut Editor, block: BlockId, pad: Inst) -> ValueId {
    editor.at = Position { block, index: 0 };
    let pad = editor.emit(pad);
    let ty = editor.plain_type();
    let arguments = editor.existing(&ty).map(Operand::from).into_iter().collect();
    if let Some(id) = editor.call_unknown(arguments) {
        let inst = &mut editor.function[id];
        inst.operands.push(pad.into());
        if let Op::Call(call) = &mut inst.op {
            call.bundles.push((r#""funclet""#.into(), 1));
        }
    }
    pad
}
