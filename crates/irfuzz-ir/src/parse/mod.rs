//! Reads IR text as LLVM or irfuzz prints it.
//!
//! Text from anywhere else goes through LLVM first, which upgrades it and puts it in this form: one entity or
//! instruction to a line, with every result named.

mod body;
mod call;
mod instruction;
mod keywords;
pub(crate) mod lexer;
mod top_level;
mod value;

use std::{mem, str::FromStr};

use rustc_hash::{FxHashMap, FxHashSet};

use self::lexer::{Token, TokenKind, Tokens};
use crate::{AddressSpace, Attributes, Module, Text, Type, function::ADDRESSED};

/// How deeply types and constants may nest.
pub const MAX_NESTING: usize = 200;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

type Result<T> = std::result::Result<T, ParseError>;

impl crate::Syntax {
    /// Reads text in any syntax, and gives a module that is printed in this one.
    pub fn parse(self, source: &str) -> Result<Module> {
        parse(source).map(|module| Module { syntax: self, ..module })
    }
}

impl Module {
    /// Parses a fragment of IR that may use this module's named types.
    pub(crate) fn read_fragment(&self, fragment: &str) -> Option<Module> {
        let types = self.entities.iter().filter(|entity| entity.line.starts_with('%'));
        let lines: Vec<_> = types.map(|entity| &*entity.line).chain([fragment]).collect();
        parse(&lines.join("\n")).ok()
    }

    /// The type with this spelling, such as the argument of a `byval`.
    pub fn type_named(&self, text: &str) -> Option<Type> {
        Some(self.read_fragment(&format!("declare {text} @f()"))?.functions.pop()?.return_type)
    }
}

pub fn parse(source: &str) -> Result<Module> {
    let source = &*crate::debug_info::strip(source);
    let mut tokens = Tokens::new(source, 0);
    let mut parser = Parser {
        source,
        token: tokens.advance(),
        tokens,
        previous_end: 0,
        depth: 0,
        program_space: AddressSpace(0),
        type_definitions: FxHashMap::default(),
        named_types: FxHashMap::default(),
        attribute_groups: FxHashMap::default(),
        addressed_blocks: FxHashSet::default(),
    };
    parser.look_ahead()?;
    let mut module = parser.module()?;
    // LLVM leaves these declarations behind when it strips debug information.
    if module.has_debug_info() {
        module.functions.retain(|function| !function.name.as_str().starts_with("llvm.dbg."));
    }
    Ok(module)
}

struct Parser<'a> {
    source: &'a str,
    tokens: Tokens<'a>,
    /// The next token to be consumed.
    token: Token<'a>,
    previous_end: usize,
    depth: usize,
    program_space: AddressSpace,
    /// Where the body of each named type is written.
    type_definitions: FxHashMap<&'a str, usize>,
    named_types: FxHashMap<&'a str, Type>,
    attribute_groups: FxHashMap<&'a str, Attributes>,
    /// The function and block of each `blockaddress`.
    addressed_blocks: FxHashSet<(&'a str, &'a str)>,
}

impl<'a> Parser<'a> {
    /// Notes the things that may be used before they are defined, and goes back to the start.
    fn look_ahead(&mut self) -> Result<()> {
        while self.token.kind != TokenKind::End {
            let token = self.next();
            if token.kind == TokenKind::Local && self.eat("=") && self.eat("type") {
                self.type_definitions.insert(token.text, self.token.start);
            } else if token.text == "attributes" && token.first_on_line {
                self.attribute_group()?;
            } else if token.text == "blockaddress" && self.eat("(") {
                let [function, _, block] = [(); 3].map(|()| self.next().text);
                self.addressed_blocks.insert((function, block.trim_start_matches('%')));
            }
        }
        self.seek(0);
        Ok(())
    }

    fn seek(&mut self, offset: usize) {
        self.tokens = Tokens::new(self.source, offset);
        self.token = self.tokens.advance();
    }

    fn next(&mut self) -> Token<'a> {
        self.previous_end = self.token.end();
        mem::replace(&mut self.token, self.tokens.advance())
    }

    fn second(&self) -> Token<'a> {
        self.tokens.clone().advance()
    }

    fn at(&self, text: &str) -> bool {
        self.token.text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.next();
        }
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn expect_kind(&mut self, kind: TokenKind, what: &str) -> Result<&'a str> {
        if self.token.kind == kind { Ok(self.next().text) } else { self.expected(what) }
    }

    /// Consumes the token if it spells a `T`.
    fn eat_as<T: FromStr>(&mut self) -> Option<T> {
        let parsed = self.token.text.parse().ok()?;
        self.next();
        Some(parsed)
    }

    fn expect_as<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.eat_as().map_or_else(|| self.expected(what), Ok)
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        match self.token.kind {
            TokenKind::End => self.fail(format!("expected {what}, but the text ends")),
            _ => self.fail(format!("expected {what}, found `{:.40}`", self.token.text)),
        }
    }

    fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        let line = 1 + self.source.as_bytes()[..self.token.start].iter().filter(|&&byte| byte == b'\n').count();
        Err(ParseError { line, message: message.into() })
    }

    /// Items with commas between them, up to and including `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_depth(self.depth + 1)?;
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            self.fail(format!("types or constants nest more than {MAX_NESTING} deep"))
        } else {
            Ok(())
        }
    }

    /// Skips one token, or everything up to the matching bracket if it opens one.
    fn skip_group(&mut self) -> Result<()> {
        let mut open = 0usize;
        loop {
            match (self.token.kind, self.token.text) {
                (TokenKind::End | TokenKind::Unknown, _) => return self.expected("more IR"),
                (_, "(" | "[" | "{" | "<") => open += 1,
                (_, ")" | "]" | "}" | ">") if open == 0 => return self.expected("an opening bracket"),
                (_, ")" | "]" | "}" | ">") => open -= 1,
                _ => {}
            }
            self.next();
            if open == 0 {
                return Ok(());
            }
        }
    }

    fn skip_line(&mut self) -> Result<()> {
        self.skip_group()?;
        while !self.token.first_on_line {
            self.skip_group()?;
        }
        Ok(())
    }

    /// The text that `consume` goes over, on one line and with stable names.
    fn capture(&mut self, consume: impl FnOnce(&mut Self) -> Result<()>) -> Result<Text> {
        let start = self.token.start;
        consume(self)?;
        let text = &self.source[start..self.previous_end.max(start)];
        if !text.contains(['%', '@', '\n']) {
            return Ok(text.into());
        }
        let mut result = String::new();
        let mut recent = [""; 4];
        let mut end = 0;
        for token in Tokens::new(text, 0) {
            if token.start > end {
                result.push(' ');
            }
            match token.kind {
                TokenKind::Local if recent[0] == "blockaddress" => {
                    result.extend(["%", &addressed_label(&token.text[1..])])
                }
                TokenKind::Local | TokenKind::Global => result.push_str(&stable_name(token.text)),
                _ => result.push_str(token.text),
            }
            (recent, end) = ([recent[1], recent[2], recent[3], token.text], token.end());
        }
        Ok(result.into())
    }
}

/// LLVM numbers unnamed globals and types by their position, which does not survive an edit. They get names like
/// those that they would get in assembly.
fn stable_name(written: &str) -> Text {
    let (sigil, name) = written.split_at(1);
    name.parse::<u32>()
        .map_or_else(|_| written.into(), |number| format!("{sigil}__unnamed_{}", u64::from(number) + 1).into())
}

/// The label for a block whose address is taken.
fn addressed_label(written: &str) -> Text {
    match written.strip_prefix('"') {
        _ if written.trim_start_matches('"').starts_with(ADDRESSED) => written.into(),
        Some(rest) => format!("\"{ADDRESSED}{rest}").into(),
        None => format!("{ADDRESSED}{written}").into(),
    }
}
