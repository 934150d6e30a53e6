//! Renames symbols and metadata nodes, in modelled IR and in the text that is carried along.

use rustc_hash::FxHashMap;

use crate::{
    Attributes, Constant, Literal, Module, Op, Operand, Symbol, Text,
    metadata::node_number,
    parse::lexer::{Token, TokenKind, Tokens},
};

/// Gives what takes the place of a text, if anything does.
type Rewriter<'a> = &'a mut dyn FnMut(&str) -> Option<String>;

impl Module {
    /// Renames every symbol but LLVM's own. The module must be linkable.
    pub fn add_prefix(&mut self, prefix: &str) {
        let names =
            self.functions.iter_mut().map(|it| &mut it.name).chain(self.globals.iter_mut().map(|it| &mut it.name));
        let renamed = names
            .filter(|name| !name.is_reserved())
            .map(|name| (std::mem::replace(name, name.with_prefix(prefix)), name.clone()))
            .collect();
        self.rename_uses(&renamed);
    }

    /// Changes the uses of symbols, and not the definitions of functions and variables. Aliases and comdats follow.
    pub fn rename_uses(&mut self, names: &FxHashMap<Symbol, Symbol>) {
        if names.is_empty() {
            return;
        }
        let renamed = |token: Token| {
            let (sigil, name) = token.text.split_at_checked(1)?;
            let is_symbol = matches!(token.kind, TokenKind::Global | TokenKind::Comdat);
            is_symbol.then(|| names.get(&name.into()))?.map(|new| format!("{sigil}{}", new.as_str()))
        };
        self.rewrite(names, &mut |text| text.contains(['@', '$']).then(|| with_tokens(text, renamed)));
    }

    /// Adds to the number of each metadata node.
    pub(crate) fn shift_nodes(&mut self, offset: u64) {
        let shifted = |token: Token| Some(format!("!{}", node_number(token.text)? + offset));
        self.rewrite_texts(&mut |text| text.contains('!').then(|| with_tokens(text, shifted)));
    }

    /// Offers each carried text that can name a symbol or a node.
    pub(crate) fn rewrite_texts(&mut self, rewriter: Rewriter) {
        self.rewrite(&FxHashMap::default(), rewriter);
    }

    fn rewrite(&mut self, names: &FxHashMap<Symbol, Symbol>, rewriter: Rewriter) {
        for entity in &mut self.entities {
            entity.name.iter_mut().chain([&mut entity.line]).for_each(|text| in_text(text, rewriter));
        }
        for global in &mut self.globals {
            global.initialiser.iter_mut().for_each(|constant| in_constant(constant, names, rewriter));
            in_attributes(&mut global.clauses, rewriter);
        }
        for function in &mut self.functions {
            in_attributes(&mut function.clauses, rewriter);
            in_attributes(&mut function.metadata, rewriter);
            for (_, id) in function.positions().collect::<Vec<_>>() {
                let inst = &mut function[id];
                in_attributes(&mut inst.metadata, rewriter);
                if let Op::LandingPad(clauses) = &mut inst.op {
                    in_text(clauses, rewriter);
                }
                for operand in &mut inst.operands {
                    if let Operand::Constant(constant) = operand {
                        in_constant(constant, names, rewriter);
                    }
                }
            }
        }
    }
}

fn with_tokens(text: &str, replace: impl Fn(Token) -> Option<String>) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for (token, new) in Tokens::new(text, 0).filter_map(|token| Some((token, replace(token)?))) {
        result.extend([&text[copied..token.start], &new]);
        copied = token.end();
    }
    result + &text[copied..]
}

fn in_text(text: &mut Text, rewriter: Rewriter) {
    if let Some(new) = rewriter(text) {
        *text = new.into();
    }
}

fn in_attributes(attributes: &mut Attributes, rewriter: Rewriter) {
    if !attributes.is_empty() {
        *attributes =
            attributes.iter().map(|it| rewriter(it.as_str()).map_or(it.clone(), |new| (*new).into())).collect();
    }
}

fn in_constant(constant: &mut Constant, names: &FxHashMap<Symbol, Symbol>, rewriter: Rewriter) {
    let mut changed = |element: &Constant| {
        let mut element = element.clone();
        in_constant(&mut element, names, rewriter);
        element
    };
    let literal = match constant.literal() {
        Literal::Address(old) => names.get(old).cloned().map(Literal::Address),
        Literal::Elements(elements) if !constant.is_portable() => {
            Some(Literal::Elements(elements.iter().map(changed).collect()))
        }
        Literal::Splat(element) => Some(Literal::Splat(changed(element))),
        Literal::Other(text) => rewriter(text).map(|new| Literal::Other(new.into())),
        _ => None,
    };
    if let Some(literal) = literal {
        *constant = Constant::new(constant.ty().clone(), literal);
    }
}
