//! Reprints a module in the syntax of another LLVM.

use crate::Syntax;

impl Syntax {
    /// The same module in this syntax, if irfuzz printed the text in another. Anyone else's text is left alone, since
    /// our parser overlooks mistakes that LLVM's reports.
    pub fn translate(self, text: &str) -> Option<String> {
        let mut module = crate::parse(text).ok()?;
        let mut print = |syntax| {
            module.syntax = syntax;
            module.to_string()
        };
        let all =
            [(false, false), (true, false), (true, true)].map(|(splats, exact_floats)| Self { splats, exact_floats });
        let is_ours = all.into_iter().any(|syntax| syntax != self && body(&print(syntax)).eq(body(text)));
        is_ours.then(|| print(self))
    }
}

fn body(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("target "))
}
