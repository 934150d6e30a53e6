//! Finds where symbols are used, in modelled IR and in the text that is carried along.

use rustc_hash::FxHashSet;

use crate::{
    Constant, Function, Literal, Module, Op, Operand, Symbol,
    parse::lexer::{TokenKind, Tokens},
};

type Visitor<'a, 'v> = &'v mut dyn FnMut(&'a str);

impl Module {
    /// Calls `visit` with the name of the symbol at each use of one.
    pub fn visit_uses<'a>(&'a self, visit: Visitor<'a, '_>) {
        self.entities.iter().for_each(|entity| in_text(&entity.line, visit));
        for global in &self.globals {
            global.initialiser.iter().for_each(|initialiser| in_constant(initialiser, visit));
        }
        self.functions.iter().for_each(|function| function.visit_uses(visit));
    }

    /// The declarations and variables that nothing uses, and that have no effect of their own.
    pub fn unused_symbols(&self) -> FxHashSet<Symbol> {
        let mut used = FxHashSet::default();
        self.visit_uses(&mut |name| _ = used.insert(name));
        // A variable in a section or a comdat may exist for the sake of the object file.
        let globals = self.globals.iter().filter(|global| global.clauses.iter().all(|clause| clause.name() == "align"));
        let declarations = self.functions.iter().filter(|function| !function.is_definition());
        let names = globals.map(|global| &global.name).chain(declarations.map(|function| &function.name));
        names.filter(|name| !used.contains(name.as_str())).cloned().collect()
    }

    pub fn remove_symbols(&mut self, symbols: &FxHashSet<Symbol>) {
        self.globals.retain(|global| !symbols.contains(&global.name));
        self.functions.retain(|function| !symbols.contains(&function.name));
    }
}

impl Function {
    /// Calls `visit` with the name of the symbol at each use of one.
    pub fn visit_uses<'a>(&'a self, visit: Visitor<'a, '_>) {
        self.clauses.iter().for_each(|clause| in_text(clause.as_str(), visit));
        for inst in self.insts() {
            inst.operands.iter().filter_map(Operand::as_constant).for_each(|constant| in_constant(constant, visit));
            if let Op::LandingPad(clauses) = &inst.op {
                in_text(clauses, visit);
            }
        }
    }
}

fn in_constant<'a>(constant: &'a Constant, visit: Visitor<'a, '_>) {
    match constant.literal() {
        Literal::Address(symbol) => visit(symbol.as_str()),
        Literal::Elements(elements) => elements.iter().for_each(|element| in_constant(element, visit)),
        Literal::Splat(element) => in_constant(element, visit),
        Literal::Other(text) => in_text(text, visit),
        _ => {}
    }
}

fn in_text<'a>(text: &'a str, visit: Visitor<'a, '_>) {
    if text.contains('@') {
        Tokens::new(text, 0).filter(|token| token.kind == TokenKind::Global).for_each(|token| visit(&token.text[1..]));
    }
}
