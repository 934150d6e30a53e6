//! Splits IR text into tokens.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
#[logos(subpattern name = r#"[-a-zA-Z$._0-9\\]+|"[^"]*""#)]
pub enum TokenKind {
    #[regex("%(?&name)")]
    Local,
    #[regex("@(?&name)")]
    Global,
    #[regex(r"\$(?&name)")]
    Comdat,
    /// A node, a string, or the name of an attachment.
    #[regex("!(?&name)")]
    Metadata,
    #[regex("#[0-9]+")]
    AttributeGroup,
    /// A name with a colon after it, such as a block's.
    #[regex("(?&name):")]
    Label,
    #[regex(r#"c?"[^"]*""#)]
    String,
    #[regex(r"[-+]?[0-9][-+.0-9a-zA-Z]*")]
    #[regex(r"f0x[0-9a-fA-F]+|[-+](inf|qnan|s?nan\(0x[0-9a-fA-F]+\))", priority = 10)]
    Number,
    #[regex(r"[-+#]?[a-zA-Z_][.0-9a-zA-Z_]*")]
    Word,
    #[regex(r"[()\[\]{}<>,=*!|]|\.\.\.")]
    Punctuation,
    /// A character that starts no token.
    Unknown,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
    pub first_on_line: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// Tokens from some offset on, and then `End` for ever.
#[derive(Clone)]
pub struct Tokens<'a>(logos::Lexer<'a, TokenKind>);

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str, offset: usize) -> Self {
        let mut lexer = TokenKind::lexer(source);
        lexer.bump(offset);
        Self(lexer)
    }

    pub fn advance(&mut self) -> Token<'a> {
        let source = self.0.source();
        let previous_end = self.0.span().end;
        let Some(kind) = self.0.next() else {
            return Token { kind: TokenKind::End, text: "", start: source.len(), first_on_line: true };
        };
        let span = self.0.span();
        let first_on_line = previous_end == 0 || source.as_bytes()[previous_end..span.start].contains(&b'\n');
        let text = source.get(span.clone()).unwrap_or("?");
        Token { kind: kind.unwrap_or(TokenKind::Unknown), text, start: span.start, first_on_line }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        Some(self.advance()).filter(|token| token.kind != TokenKind::End)
    }
}
