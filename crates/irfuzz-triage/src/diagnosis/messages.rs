//! What LLVM's messages say, without what differs between the repeats of one bug.

use std::sync::LazyLock;

use irfuzz_llvm::{ASSEMBLING, Ending, FailureLog};
use regex::Regex;

use crate::{
    Class::{self, *},
    signature::Symptom,
};

/// A signature has at most this many characters of a message.
const LONGEST_MESSAGE: usize = 200;

/// A pattern, the class that it gives, and the text of the symptom, in which `$1` is the pattern's first group.
type MessageRule = (&'static str, Class, &'static str);
type MakeSymptom = fn(String) -> Symptom;

/// What the C library, assertions and sanitizers print. These are tried first.
#[rustfmt::skip]
const RUNTIME_MESSAGES: &[(MessageRule, MakeSymptom)] = &[
    ((r"out of memory|std::bad_alloc|Sanitizer: (?:out-of-memory|allocation-size-too-big)", OutOfMemory, ""), Symptom::Message),
    ((r"Assertion [`'](.*)' failed", Assertion, "assertion $1"), failed_check),
    // The node that LLVM dumps just before shares the message's line.
    ((r"(?m)^t\d+: [^=\n]* = (\S+) .*?([A-Z][a-z]+ [a-z].*)\nUNREACHABLE executed at (?:.*/)?([^/:\n]+)", Assertion, "unreachable in $3: $2 ($1)"), failed_check),
    ((r"(?m)^(?:(.+)\n)?UNREACHABLE executed(?: at (?:.*/)?([^/:\n]+))?", Assertion, "unreachable in $2: $1"), failed_check),
    ((r"SUMMARY: (\w+Sanitizer): ([\w-]+) \S+ in ([^(\n]+)", Crash, "$1: $2 in $3"), Symptom::Message),
    ((r"([^/:\s]+):\d+:\d+: runtime error: (.*)", Crash, "undefined behaviour in $1: $2"), Symptom::Message),
    ((r"(\w+Sanitizer): ([\w-]+)", Crash, "$1: $2"), failed_check),
    ((r"(?m)^(?:double free or corruption|corrupted (?:size|double)|(?:free|realloc)\(\): (?:corrupted|invalid \w* ?size)|malloc\(\): |malloc_consolidate|munmap_chunk)", Crash, ""),
        |_| Symptom::CorruptHeap),
];

fn failed_check(check: String) -> Symptom {
    Symptom::FailedCheck { check, function: None }
}

/// What LLVM itself prints. The first that matches decides.
#[rustfmt::skip]
const LLVM_MESSAGES: &[MessageRule] = &[
    (r"(?ms)^# After ([^\n]+).*?\*\*\* Bad machine code: ([^\n]*?) \*\*\*", Verifier, "$2, after $1"),
    (r"\*\*\* Bad machine code: (.*?) \*\*\*", Verifier, "$1"),
    (r"(?s)^(?:warning: [^\n]*\n)*([^\n]*).*LLVM ERROR: Broken (?:function|module) found", Verifier, "a pass leaves invalid IR: $1"),

    // These are the failures on which GlobalISel falls back to SelectionDAG, unless it is told to abort.
    (r"LLVM ERROR: cannot select: .*G_INTRINSIC\w* intrinsic\(", MissingPattern, "cannot select an intrinsic"),
    (r"LLVM ERROR: unable to (legalize|map) instruction: (?:[^=\n]*= )?(?:[a-z]+ )*([A-Z]\w+)", FatalError, "unable to $1 $2"),
    (r"LLVM ERROR: (unable to (?:translate [a-z]+|lower (?:arguments|function))(?:: [a-z]+)?)", FatalError, "$1"),

    (r"LLVM ERROR: Cannot select: (?:target )?intrinsic", MissingPattern, "cannot select an intrinsic"),
    // These are WebAssembly's references, which are no addresses.
    (r"LLVM ERROR: Cannot select: .*= (?:load|store)<(?:.*addrspace [12]0\b|.*\n(?:  .*\n)*?  [^ =]+: (?:extern|func)ref)", MissingPattern,
        "cannot use a reference with memory"),
    // These are the constant, private and parameter spaces of GPUs.
    (r"LLVM ERROR: [Cc]annot select: .*(?:Atomic|ATOMIC|= store|G_STORE).*addrspace (?:[4-9]|\d\d+)\b", MissingPattern,
        "cannot write to this address space in this way"),
    (r"LLVM ERROR: Cannot select: .*? = (?:addrspacecast|GlobalTLSAddress|ExternalSymbol|TargetExternalSymbol)\b", MissingPattern,
        "cannot make this kind of address"),
    // Where bfloat is no legal type, every operation on it goes through these.
    (r"LLVM ERROR: Cannot select: .*? = (?:strict_)?(?:fp_to_bf16|bf16_to_fp)\b", MissingPattern, "Cannot select: a conversion of bfloat"),
    // A backend that has not thought of bfloat fails on every operation that has it as a result or an operand.
    (r"LLVM ERROR: Cannot select: (?:.*bf16|.*\n(?:  .*\n)*?  [^ =]+: \S*bf16)", MissingPattern, "Cannot select: an operation on bfloat"),
    // Only VE has these types, and it calls every operation on them legal.
    (r"LLVM ERROR: Cannot select: (?:.*\n  )*?.*\bv(?:256|512)(?:i1|[if]32|[if]64)\b", MissingPattern,
        "Cannot select: an operation on long vectors"),
    (r"LLVM ERROR: Cannot select: .*? = (?:load|store)<.*(?:\(<vscale x (?:1 x s[1-9]|\d+ x s1)>\))", MissingPattern,
        "Cannot select: an access of a short scalable mask"),
    (r"LLVM ERROR: Cannot select: \S+: f\d+ = Constant<", MissingPattern, "Cannot select: an integer constant of a floating-point type"),
    // A GPU has no libm to call.
    (r"LLVM ERROR: Cannot select: .*? = (?:strict_)?f(?:sin|cos|tan|sincos|powi?|(?:exp|log)(?:2|10)?|modf|ldexp|frexp)\b", MissingPattern,
        "cannot select a function of libm"),
    (r"LLVM ERROR: Cannot select: .*? = (?:<<Unknown [^>]*>>|([\w:]+))", MissingPattern, "Cannot select: $1"),
    (r"LLVM ERROR: cannot select: (?:[^=\n]*= )?(?:[a-z]+ )*(G_\w+|COPY|PHI)", MissingPattern, "cannot select: $1"),
    (r"LLVM ERROR: cannot select: ", MissingPattern, "cannot select: a half-selected instruction"),
    (r"LLVM ERROR: (Undefined external symbol)", FatalError, "$1"),
    (r"LLVM ERROR: (.*)", FatalError, "$1"),
];

/// Symptoms which suggest that the backend is not meant to take the input. They are no evidence, so they only lower a
/// finding's priority.
#[rustfmt::skip]
const DOUBTS: &[(&str, &str)] = &[
    (r"(?i)unsupported|not (?:yet )?(?:supported|implemented|allowed)|(?:does not|doesn't) support|only supported|unimplemented",
        "LLVM's message says that it lacks this"),
    (r"(?i)address space|addrspace|memory space|need scope|with memory$|kind of address$", "the backend may not allow this use of an address"),
    (r"(?i)function of libm$|Undefined external symbol|no libcall|libcall.*available", "the target may have no library routine for this"),
    (r"(?i)(?:scalarize|legalize this) scalable|expand.* for scalable", "a scalable vector cannot be taken apart"),
    (r"(?i)unaligned atomic|lower than the Zvl|Cannot lower callbase|must reserve|requires|must be|only valid",
        "LLVM's message names a rule that the input breaks"),
];

/// Values, types, symbols and numbers.
const INCIDENTAL: &[(&str, &str)] = &[
    (r"^(?:<[^<>]*>:\d+(?::\d+)?: )+|in function:? \S+.*?\): | \(in function: .*", ""),
    (r#"<[^<>]*>|\B'[^']*'|"[^"]*"|[%@$][\w.]+"#, "_"),
    (r"\b(?:nx)?(?:v\d+)?(?:i|f|bf|s|p)\d+\b", "_"),
    // A message may end with a real number, or with a generated variable that has no sigil.
    (r": (?:[+-]?(?:\d+\.\d+e[+-]\d+|inf|[qs]?nan\S*)|(?:_\.)?g\d+)$", ": _"),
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
    (r"^no libcall available for \w+$", "no libcall available for _"),
    (r"select: masked_(?:load|store|gather|scatter)$", "select: a masked access"),
];

/// Shared code should have expanded or removed these, whatever the backend.
pub fn is_left_by_shared_code(message: &str) -> bool {
    let node = message.strip_prefix("Cannot select: ");
    matches!(node, Some("fmaximum or fminimum" | "a condition code" | "an integer constant of a floating-point type"))
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the tables hold valid patterns")
}

/// The class and the symptom that a failure's message gives it, if it says anything.
pub fn recognise(log: &FailureLog) -> Option<(Class, Symptom)> {
    static RULES: LazyLock<Vec<(Regex, &MessageRule, MakeSymptom)>> = LazyLock::new(|| {
        let of_runtime = RUNTIME_MESSAGES.iter().map(|(rule, make)| (compile(rule.0), rule, *make));
        let of_llvm = LLVM_MESSAGES.iter().map(|rule| (compile(rule.0), rule, Symptom::Message as MakeSymptom));
        of_runtime.chain(of_llvm).collect()
    });
    static COLOURS: LazyLock<Regex> = LazyLock::new(|| compile(r"\x1b\[[\d;]*m|\r"));
    let message = COLOURS.replace_all(&log.message, "");
    for (pattern, (_, class, template), make) in RULES.iter() {
        if let Some(groups) = pattern.captures(&message) {
            let mut text = String::new();
            groups.expand(template, &mut text);
            // An assertion's text is source code, and is the same each time.
            let text = if *class == Assertion { text } else { normalise(text) };
            return Some((class.clone(), make(shorten(&text))));
        }
    }

    let line = diagnostic_in(&message).filter(|_| matches!(log.ending, Ending::Exit(_)))?;
    let diagnostic = normalise(line.rsplit_once("error: ")?.1.into());
    if message.contains(ASSEMBLING) {
        let text = normalise(format!("the assembler rejects the output: {diagnostic}"));
        return Some((Verifier, Symptom::RejectedAssembly(shorten(&text))));
    }
    Some((FatalError, Symptom::Message(shorten(&normalise(diagnostic)))))
}

/// The line of the first error that LLVM's handler of diagnostics printed.
pub fn diagnostic_in(message: &str) -> Option<&str> {
    message.lines().find(|line| line.contains("error: "))
}

/// Why a failure with this symptom may be no bug.
pub fn doubt_about(symptom: &Symptom) -> Option<&'static str> {
    static RULES: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| DOUBTS.iter().map(|&(pattern, reason)| (compile(pattern), reason)).collect());
    let Symptom::Message(text) = symptom else { return None };
    RULES.iter().find(|(pattern, _)| pattern.is_match(text)).map(|&(_, reason)| reason)
}

/// The first result's type and the name of the node that SelectionDAG could not select.
pub fn unselected_node(message: &str) -> Option<(&str, &str)> {
    static NODE: LazyLock<Regex> = LazyLock::new(|| compile(r"Cannot select: \S+: (\w+)\S* = ([\w:]+)"));
    let (_, [ty, name]) = NODE.captures(message)?.extract();
    Some((ty, name))
}

/// Takes out what differs between the repeats of one bug.
fn normalise(text: String) -> String {
    static REPLACEMENTS: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| INCIDENTAL.iter().chain(FAMILIES).map(|&(pattern, with)| (compile(pattern), with)).collect());
    REPLACEMENTS.iter().fold(text, |text, (pattern, with)| pattern.replace_all(&text, *with).into())
}

fn shorten(text: &str) -> String {
    text.trim().chars().take(LONGEST_MESSAGE).collect()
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

/// The function of the input that the innermost pass was running on.
pub fn ir_function(message: &str) -> Option<String> {
    let (_, rest) = message.rsplit_once("' on function '@")?;
    Some(rest.lines().next()?.strip_suffix('\'')?.into())
}

/// An intrinsic's name without the suffixes that name types.
pub fn without_overloads(name: &str) -> String {
    static SUFFIXES: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:\.(?:nx)?(?:v\d+)?(?:i|f|bf|p)\d+)+$"));
    SUFFIXES.replace(name, "").into()
}
