//! What LLVM's messages say, without what differs between the repeats of one bug.

use std::sync::LazyLock;

use irfuzz_llvm::{ASSEMBLING, Ending, Failure};
use regex::Regex;

use super::Class::{self, *};

/// The first that matches decides. The last column is the gist, in which `$1` is the first group.
#[rustfmt::skip]
const MESSAGES: &[(&str, Class, &str)] = &[
    (r"out of memory|std::bad_alloc|Sanitizer: (?:out-of-memory|allocation-size-too-big)", OutOfMemory, ""),
    (r"Assertion [`'](.*)' failed", Assertion, "assertion $1"),
    (r"(?m)^(?:(.+)\n)?UNREACHABLE executed(?: at (?:.*/)?([^/:\n]+))?", Assertion, "unreachable in $2: $1"),
    (r"SUMMARY: (\w+Sanitizer): ([\w-]+) \S+ in ([^(\n]+)", Crash, "$1: $2 in $3"),
    (r"([^/:\s]+):\d+:\d+: runtime error: (.*)", Crash, "undefined behaviour in $1: $2"),
    (r"(\w+Sanitizer): ([\w-]+)", Crash, "$1: $2"),
    // The C library notices this long after the fault, wherever memory is next freed.
    (r"(?m)^(?:double free or corruption|corrupted (?:size|double)|(?:free|realloc)\(\): (?:corrupted|invalid \w* ?size)|malloc\(\): |malloc_consolidate|munmap_chunk)", Crash,
        CORRUPTION),
    (r"(?ms)^# After ([^\n]+).*?\*\*\* Bad machine code: ([^\n]*?) \*\*\*", Verifier, "$2, after $1"),
    (r"\*\*\* Bad machine code: (.*?) \*\*\*", Verifier, "$1"),
    (r"(?s)^(?:warning: [^\n]*\n)*([^\n]*).*LLVM ERROR: Broken (?:function|module) found", Verifier, "a pass leaves invalid IR: $1"),

    (r"LLVM ERROR: Cannot select: (?:target )?intrinsic", Unsupported, "cannot select an intrinsic"),
    (r"LLVM ERROR: cannot select: .*G_INTRINSIC\w* intrinsic\(", Unsupported, "cannot select an intrinsic"),
    // These are WebAssembly's references, which are no addresses.
    (r"LLVM ERROR: Cannot select: .*= (?:load|store)<(?:.*addrspace [12]0\b|.*\n(?:  .*\n)*?  [^ =]+: (?:extern|func)ref)", Unsupported,
        "cannot use a reference with memory"),
    // These are the constant, private and parameter spaces of GPUs.
    (r"LLVM ERROR: [Cc]annot select: .*(?:Atomic|ATOMIC|= store|G_STORE).*addrspace (?:[4-9]|\d\d+)\b", Unsupported,
        "cannot write to this address space in this way"),
    (r"LLVM ERROR: Cannot select: .*? = (?:addrspacecast|GlobalTLSAddress|ExternalSymbol|TargetExternalSymbol)\b", Unsupported,
        "cannot make this kind of address"),
    // A backend that has not thought of bfloat fails on every operation that has it as a result or an operand.
    (r"LLVM ERROR: Cannot select: (?:.*bf16|.*\n(?:  .*\n)*?  [^ =]+: \S*bf16)", MissingPattern, "Cannot select: an operation on bfloat"),
    // Only VE has these types, and it calls every operation on them legal.
    (r"LLVM ERROR: Cannot select: (?:.*\n  )*?.*\bv(?:256|512)(?:i1|[if]32|[if]64)\b", MissingPattern,
        "Cannot select: an operation on long vectors"),
    (r"LLVM ERROR: Cannot select: .*? = (?:load|store)<.*(?:\(<vscale x (?:1 x s[1-9]|\d+ x s1)>\))", MissingPattern,
        "Cannot select: an access of a short scalable mask"),
    (r"LLVM ERROR: Cannot select: \S+: f\d+ = Constant<", MissingPattern, "Cannot select: an integer constant of a floating-point type"),
    // A GPU has no libm to call.
    (r"LLVM ERROR: Cannot select: .*? = (?:strict_)?f(?:sin|cos|tan|sincos|powi?|(?:exp|log)(?:2|10)?|modf|ldexp|frexp)\b", Unsupported,
        "cannot select a function of libm"),
    (r"LLVM ERROR: Cannot select: .*? = (?:<<Unknown [^>]*>>|([\w:]+))", MissingPattern, "Cannot select: $1"),
    (r"LLVM ERROR: cannot select: (?:[^=\n]*= )?(?:[a-z]+ )*(G_\w+|COPY|PHI)", MissingPattern, "cannot select: $1"),
    (r"LLVM ERROR: cannot select: ", MissingPattern, "cannot select: a half-selected instruction"),
    (r"LLVM ERROR: unable to (legalize|map) instruction: (?:[^=\n]*= )?(?:[a-z]+ )*([A-Z]\w+)", Unsupported, "unable to $1 $2"),
    (r"LLVM ERROR: (unable to (?:translate|lower|allocate function) [a-z]+(?:: [a-z]+)?)", Unsupported, "$1"),
    (r#"LLVM ERROR: (Undefined external symbol)"#, Unsupported, "$1"),
    (r"LLVM ERROR: (.*(?i:unsupported|not (?:yet )?(?:supported|implemented|allowed)|(?:does not|doesn't) support|only supported|unimplemented).*)",
        Unsupported, "$1"),
    (r"LLVM ERROR: (.*(?i:address space|addrspace|memory space|need scope|unaligned atomic|tail call|lower than the Zvl|ran out of registers|Cannot lower callbase|must reserve).*)",
        Unsupported, "$1"),
    (r"LLVM ERROR: (?:(?:Cannot scalarize|Don't know how to legalize this) scalable|(?:Cannot expand|Expanding) .* for scalable)",
        Unsupported, "cannot take a scalable vector apart"),
    (r"LLVM ERROR: (.*)", FatalError, "$1"),
];

/// Values, types, symbols and numbers.
const INCIDENTAL: &[(&str, &str)] = &[
    (r"^(?:<[^<>]*>:\d+:\d+: )+|in function:? \S+.*?\): | \(in function: .*", ""),
    (r#"<[^<>]*>|\B'[^']*'|"[^"]*"|[%@$][\w.]+"#, "_"),
    (r"\b(?:nx)?(?:v\d+)?(?:i|f|bf|s|p)\d+\b", "_"),
    (r"\b(?:0x[0-9a-fA-F]+|\d+)\b", "N"),
];

/// Operations that a backend handles or forgets together.
const FAMILIES: &[(&str, &str)] = &[
    (r"select: (?:strict_|G_STRICT_(F))", "select: $1"),
    (r"select: F", "select: G_F"),
    (r"select: (?:Atomic(?:Load[A-Z]\w*|Swap|CmpSwap\w*)|G_ATOMIC\w+)$", "select: an atomic update"),
    (r"select: (?:experimental_)?vp_\w+$", "select: a vector-predicated operation"),
    (r"select: (?:fp_to_fp16|fp16_to_fp)$", "select: a conversion of fp16"),
    (r"select: f(?:max|min)imum$", "select: fmaximum or fminimum"),
    (r"select: set[ou]?(?:eq|ne|[gl][te])$", "select: a condition code"),
    (r"select: ll?(?:rint|round)$", "select: lrint or lround"),
    (r"select: (?:v?select|select_cc|setcc|fsetccs?)$", "select: a comparison or a choice"),
    (r"select: [su](div|divrem|rem|divfix|divfixsat|mul_lohi)$", "select: $1"),
    (r"select: masked_(?:load|store|gather|scatter)$", "select: a masked access"),
];

pub const CORRUPTION: &str = "the heap is corrupt";

/// Shared code should have expanded or removed these, whatever the backend.
pub fn is_of_shared_code(gist: &str) -> bool {
    let node = gist.strip_prefix("Cannot select: ");
    matches!(node, Some("fmaximum or fminimum" | "a condition code" | "an integer constant of a floating-point type"))
}

fn replace_all(rules: &[(Regex, &str)], text: String) -> String {
    rules.iter().fold(text, |text, (pattern, with)| pattern.replace_all(&text, *with).into())
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the tables hold valid patterns")
}

/// The class that a failure's message gives it, and its gist.
pub fn recognise(failure: &Failure) -> Option<(Class, String)> {
    static KNOWN: LazyLock<Vec<(Regex, Class, &str)>> =
        LazyLock::new(|| MESSAGES.iter().map(|&(pattern, class, gist)| (compile(pattern), class, gist)).collect());
    static RULES: LazyLock<[Vec<(Regex, &str)>; 2]> = LazyLock::new(|| {
        [INCIDENTAL, FAMILIES].map(|rules| rules.iter().map(|&(pattern, with)| (compile(pattern), with)).collect())
    });

    let message = failure.message.replace("\r\n", "\n");
    let known = KNOWN.iter().find_map(|(pattern, class, template)| {
        let mut gist = String::new();
        pattern.captures(&message)?.expand(template, &mut gist);
        Some((*class, gist))
    });
    let (class, gist) = known.or_else(|| {
        let (_, diagnostic) = message
            .lines()
            .find_map(|line| line.rsplit_once("error: "))
            .filter(|_| matches!(failure.ending, Ending::Exit(_)))?;
        let diagnostic = replace_all(&RULES[0], diagnostic.into());
        Some(match message.contains(ASSEMBLING) {
            true => (Verifier, format!("the assembler rejects the output: {diagnostic}")),
            false => (Unsupported, diagnostic),
        })
    })?;
    // An assertion's text is source code, and is the same each time.
    let gist = if class == Assertion { gist } else { RULES.iter().fold(gist, |gist, rules| replace_all(rules, gist)) };
    Some((class, gist.trim().chars().take(200).collect()))
}

/// The function that has a failed assertion, as the C library prints it after the file and the line.
pub fn asserting_function(message: &str) -> Option<&str> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| compile(r"(?m)^.*?:\d+: (.+): Assertion [`']"));
    Some(PLACE.captures(message)?.get(1)?.as_str())
}

/// The innermost pass of LLVM's "stack dump".
pub fn running_pass(message: &str) -> Option<String> {
    let (_, rest) = message.rsplit_once("Running pass '")?;
    Some(rest.split_once("' on ").or(rest.split_once('\''))?.0.into())
}

/// An intrinsic's name without the suffixes that name types.
pub fn without_overloads(name: &str) -> String {
    static SUFFIXES: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:\.(?:nx)?(?:v\d+)?(?:i|f|bf|p)\d+)+$"));
    SUFFIXES.replace(name, "").into()
}
