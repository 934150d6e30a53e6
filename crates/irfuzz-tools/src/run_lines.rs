//! Reads the targets that a lit test's RUN lines give to `llc`.

use irfuzz_llvm::Target;
use regex::Regex;
use std::sync::LazyLock;

/// These options only say what to print, or stop before the code is made.
const IGNORED: [&str; 14] = [
    "-o",
    "-stop-after",
    "-stop-before",
    "-debug",
    "-print",
    "-pass-remarks",
    "-stats",
    "-simplify-mir",
    "-verify-",
    "-show-mc-encoding",
    "-asm-show",
    "-asm-verbose",
    "-filetype",
    "-time-passes",
];
/// These may have their value in the next word.
const WITH_VALUE: [&str; 8] =
    ["-o", "-stop-after", "-stop-before", "-filetype", "-mtriple", "-mcpu", "-mattr", "-relocation-model"];

/// `default` is the triple for a line that has none, if the file has none either. A line that is meant to fail is left
/// out, and so is one that is not understood.
pub fn targets_in(text: &str, default: &str) -> Vec<Target> {
    static TRIPLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^target triple = "(.+)""#).expect("it is valid"));
    let triple = TRIPLE.captures(text).map_or(default, |groups| groups.get(1).map_or(default, |it| it.as_str()));
    let mut targets = Vec::new();
    let mut command = String::new();
    for line in text.lines().filter_map(|line| Some(line.split_once("RUN:")?.1.trim())) {
        command += line.strip_suffix('\\').unwrap_or(line);
        command.push(' ');
        if !line.ends_with('\\') {
            let found = command.split(['|', '&', ';']).filter_map(|step| target_of(step, triple));
            targets.extend(found.filter(|target| !targets.contains(target)).collect::<Vec<_>>());
            command.clear();
        }
    }
    targets
}

fn target_of(step: &str, triple: &str) -> Option<Target> {
    let mut words = shlex::split(step)?.into_iter();
    words.next().filter(|program| program == "llc")?;
    let mut arguments = vec![format!("-mtriple={triple}")];
    while let Some(word) = words.next() {
        let Some(name) = word.strip_prefix('-').map(|rest| format!("-{}", rest.trim_start_matches('-'))) else {
            continue;
        };
        let option = if WITH_VALUE.contains(&name.as_str()) { format!("{name}={}", words.next()?) } else { name };
        let is_ignored =
            |start: &&str| if *start == "-o" { option.starts_with("-o=") } else { option.starts_with(start) };
        if option != "-" && !IGNORED.iter().any(is_ignored) {
            arguments.push(option);
        }
    }
    Target::from_llc_args(&arguments).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_of_llc_gives_a_target() {
        let text = "; RUN: llc < %s -mcpu=z13 -verify-machineinstrs -o - | FileCheck %s\r\n\
                    ; RUN: llc --mtriple s390x-zos \\\n; RUN:   -O0 %s 2>&1 | FileCheck %s\n\
                    ; RUN: not llc < %s -mcpu=z10\n; RUN: opt < %s | llc -mcpu=z13\n";
        let targets: Vec<_> = targets_in(text, "s390x").iter().map(Target::to_string).collect();
        assert_eq!(targets, ["s390x:z13", "s390x-zos -O0"]);
    }
}
