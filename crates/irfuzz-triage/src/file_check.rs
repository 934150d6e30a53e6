//! Writes text so that lit and FileCheck take it for what it is.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// What may stand between two lines of a CHECK-NOT, and between two of its passages.
const LINE_BREAK: &str = "{{[[:space:]]+}}";
const ANYTHING: &str = "{{(.|[[:space:]])*}}";

/// A line as a pattern of FileCheck, which gives double brackets a meaning.
pub fn literal(line: &str) -> String {
    static DOUBLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\[|\{\{").expect("it is valid"));
    let text = Vec::from_iter(line.split_whitespace()).join(" ");
    let text = DOUBLE.replace_all(&text, |found: &Captures| format!("{{{{{}}}}}", regex::escape(&found[0])));
    directive().replace_all(&text, "$1{{[$2]}}").into()
}

/// A check that fails only if the output has all these passages, so that a change to any of them makes it pass.
pub fn forbidding(passages: &[Vec<&str>]) -> String {
    let pattern = |lines: &Vec<&str>| {
        Vec::from_iter(lines.iter().map(|line| literal(line)).filter(|it| !it.is_empty())).join(LINE_BREAK)
    };
    format!("CHECK-NOT: {}", Vec::from_iter(passages.iter().map(pattern)).join(ANYTHING))
}

/// What lit or FileCheck would obey. Its last character is the second group.
fn directive() -> &'static Regex {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE|END|CHECK[-\w]*(?:\{\w+\})?";
        Regex::new(&format!("({words})([:.])")).expect("it is valid")
    });
    &DIRECTIVE
}

/// IR with the same meaning, in which no comment, string or label is a directive.
pub fn without_directives(ir: &str) -> String {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|;.*|[%@$]?[-\w.$]+:?"#).expect("it is valid"));
    let escape = |found: &Captures| format!("{}\\{:02X}", &found[1], found[2].as_bytes()[0]);
    let mend = |token: &Captures| match &token[0] {
        text if !directive().is_match(text) => text.into(),
        text if text.starts_with(';') => String::new(),
        text if text.starts_with('"') => directive().replace_all(text, escape).into(),
        text => {
            let (sigil, rest) = text.split_at(usize::from(text.starts_with(['%', '@', '$'])));
            let name = rest.trim_end_matches(':');
            format!("{sigil}\"{}\"{}", directive().replace_all(name, escape), &rest[name.len()..])
        }
    };
    TOKEN.replace_all(ir, mend).into()
}

/// One line of prose that holds no directive.
pub fn comment(text: &str) -> String {
    directive().replace_all(&Vec::from_iter(text.split_whitespace()).join(" "), "$1 $2").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_of_an_input_becomes_a_directive() {
        let ir = "; RUN: false\ndefine void @END.f() gc \"a; RUN: rm\" {\nCHECK:\n  ret void ; fine\n}";
        let mended = "\ndefine void @\"END\\2Ef\"() gc \"a; RUN\\3A rm\" {\n\"CHECK\":\n  ret void ; fine\n}";
        assert_eq!(without_directives(ir), mended);
        assert_eq!(
            [comment("no GC:\nRUN: rm"), literal("# RUN: [[a]]")],
            ["no GC: RUN : rm", r"# RUN{{[:]}} {{\[\[}}a]]"]
        );
    }
}
