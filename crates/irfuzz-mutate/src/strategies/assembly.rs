//! Inserts inline assembly with the operands that the target is known to accept. Its text is only a comment, so it
//! needs nothing of the target's syntax.

use irfuzz_ir::{Attribute, Attributes, CallKind, InlineAsm, Inst, Op, Operand, Type};

use crate::{constraint::Constraint, editor::Editor, feature::Feature, tables::constraints};

/// The operands of one call, in the order of their constraints.
#[derive(Default)]
struct AsmOperands {
    outputs: Vec<String>,
    results: Vec<Type>,
    /// Each with its constraint. The outputs to memory are among them, and come first.
    arguments: Vec<(String, Operand, Attributes)>,
    /// Whether one names a register, which another operand or a clobber could then conflict with.
    has_register: bool,
    /// A flag cannot be printed.
    has_flag: bool,
    /// Says how each operand is printed, such as `:w`.
    modifier: String,
}

pub fn apply(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::Assembly).then_some(())?;
    let mut operands = AsmOperands::default();
    for _ in 0..editor.random.one_of([1, 1, 2, 3, 5]) {
        let constraint = editor.random.pick(&editor.capabilities.constraints)?;
        if let Constraint::Modified(..) = constraint {
            only(editor, constraint);
        }
        operands.add(editor, constraint, true);
    }
    let clobbers = if operands.has_register { Vec::new() } else { clobbers(editor, 10) };
    let call = operands.call(editor, Vec::new(), clobbers);
    let result = editor.emit(call);
    editor.unpack(result.into());
    Some(())
}

/// Assembly that has this operand alone, as an output and an input if it can be both.
pub fn only(editor: &mut Editor, constraint: &Constraint) {
    let mut operands = AsmOperands::default();
    operands.add(editor, constraint, false);
    if let Constraint::Modified(_, letter) = constraint {
        operands.modifier = format!(":{letter}");
    }
    let call = operands.call(editor, Vec::new(), Vec::new());
    editor.emit(call);
}

/// Has every value in some of the register files spilled, and every callee-saved register among them saved.
pub fn clobber(editor: &mut Editor) -> Option<()> {
    editor.capabilities.has(Feature::Assembly).then_some(())?;
    let chance = editor.random.one_of([50, 90, 100, 100]);
    let clobbers = clobbers(editor, chance);
    editor.directive(String::new(), clobbers);
    Some(())
}

/// Each convention has its own callee-saved registers.
pub fn clobber_in_convention(editor: &mut Editor) -> Option<()> {
    let function = &editor.function;
    if function.convention.is_none() && !function.variadic && editor.signature_is_open() && editor.random.percent(70) {
        let conventions = editor.capabilities.conventions().filter(|it| it.callable);
        editor.function.convention = editor.random.pick(conventions).map(|it| it.name.into());
    }
    clobber(editor)
}

/// `asm goto`
pub fn jump(editor: &mut Editor) -> Option<()> {
    let mut operands = AsmOperands::default();
    let constraint = editor.random.pick(&editor.capabilities.constraints)?;
    operands.add(editor, constraint, true);
    let exit = editor.split();
    let targets: Vec<_> = (0..editor.random.between(2..=3)).map(|_| editor.block_before(exit)).collect();
    let mut call = operands.call(editor, vec!["!i".into(); targets.len() - 1], Vec::new());
    if let Op::Call(call) = &mut call.op {
        call.kind = CallKind::CallBr;
    }
    let result = editor.terminate(Inst { targets: targets.clone(), ..call });
    if editor.function[result].ty != Type::Void {
        editor.move_to_end(targets[0])?;
        editor.store(result.into());
    }
    editor.move_to_end(targets[1])?;
    super::operation::insert(editor).map(drop)
}

/// Each register has this chance in a hundred.
fn clobbers(editor: &mut Editor, chance: u32) -> Vec<String> {
    let random = &mut editor.random;
    let mut ranges = Vec::from_iter(constraints::of(&editor.capabilities.triple).registers.split_whitespace());
    ranges.retain(|range| !range.contains('-') || random.percent(chance.max(50)));
    let names = ranges.into_iter().flat_map(constraints::registers).chain(["memory", "cc"].map(String::from));
    names.filter(|_| random.percent(chance)).map(|name| format!("~{{{name}}}")).collect()
}

impl AsmOperands {
    /// `varies` allows the modifiers and alternatives that a trial leaves out.
    fn add(&mut self, editor: &mut Editor, constraint: &Constraint, varies: bool) -> Option<()> {
        match constraint {
            Constraint::Class(code, ty) => self.add_register(editor, spelling(code), ty, varies),
            Constraint::Register(..) if self.has_register => {}
            Constraint::Register(range, ty) => {
                let name = editor.random.pick(constraints::registers(range))?;
                self.has_register = true;
                self.add_register(editor, format!("{{{name}}}"), ty, false);
            }
            Constraint::Memory(code) => {
                let ty = editor.plain_type();
                let address =
                    if editor.random.percent(30) { editor.stack_slot(&ty).into() } else { editor.address(&ty) };
                let attributes = [Attribute::with_argument("elementtype", ty)].into_iter().collect();
                match varies && editor.random.flip() {
                    true => self.arguments.insert(0, (format!("=*{}", spelling(code)), address, attributes)),
                    false => self.arguments.push((format!("*{}", spelling(code)), address, attributes)),
                }
            }
            Constraint::Immediate(code, value) => self.add_input(spelling(code), value.clone().into()),
            Constraint::Flag(code) => {
                self.has_flag = true;
                self.add_output(format!("={{{code}}}"), &Type::I32);
            }
            Constraint::Modified(plain, _) => return self.add(editor, plain, varies),
            Constraint::Named(name) => named_register(editor, name, varies),
        }
        Some(())
    }

    fn add_register(&mut self, editor: &mut Editor, code: String, ty: &Type, varies: bool) {
        let form = if varies { editor.random.below(8) } else { 0 };
        // Clang passes `rm` on as it is, and the backend chooses.
        let code = if varies && code == "r" && editor.random.percent(15) { "rm".into() } else { code };
        match form {
            0 | 1 => {
                let value = editor.variable(ty);
                self.add_input(self.outputs.len().to_string(), value);
                self.add_output(format!("={code}"), ty);
            }
            2 | 3 => self.add_output(format!("={code}"), ty),
            4 => self.add_output(format!("=&{code}"), ty),
            _ => self.add_input(code, editor.operand(ty)),
        }
    }

    fn add_output(&mut self, code: String, ty: &Type) {
        self.outputs.push(code);
        self.results.push(ty.clone());
    }

    fn add_input(&mut self, code: String, value: Operand) {
        self.arguments.push((code, value, Attributes::default()));
    }

    fn call(mut self, editor: &mut Editor, labels: Vec<String>, clobbers: Vec<String>) -> Inst {
        let (inputs, arguments): (Vec<_>, Vec<_>) =
            self.arguments.into_iter().map(|(code, value, attributes)| (code, (value, attributes))).unzip();
        let printed = if self.has_flag { 0 } else { self.outputs.len() + inputs.len() };
        let template = (0..printed)
            .fold("${:comment}".into(), |text: String, number| format!("{text} ${{{number}{}}}", self.modifier));
        let has_effect = self.results.is_empty() || !labels.is_empty() || editor.random.flip();
        let assembly = InlineAsm {
            keywords: has_effect.then_some("sideeffect").into_iter().collect(),
            template,
            constraints: [self.outputs, inputs, labels, clobbers].concat(),
        };
        let result =
            if self.results.len() > 1 { Type::tuple(self.results) } else { self.results.pop().unwrap_or(Type::Void) };
        editor.assembly(&assembly, result, arguments)
    }
}

/// A code of several letters says how long it is.
fn spelling(code: &str) -> String {
    match code.len() {
        1 => code.into(),
        2 => format!("^{code}"),
        length => format!("@{length}{code}"),
    }
}

/// A global register variable of C.
fn named_register(editor: &mut Editor, name: &str, may_write: bool) {
    let ty = Type::int(editor.capabilities.layout.pointer_bits(Default::default()));
    let mut arguments = vec![editor.module.metadata_argument(vec![name.into()]).into()];
    let writes = may_write && editor.random.percent(30);
    arguments.extend(writes.then(|| editor.variable(&ty)));
    let (verb, result) = if writes { ("write", &Type::Void) } else { ("read", &ty) };
    editor.call_named(&format!("llvm.{verb}_register.{ty}"), result, arguments);
}
