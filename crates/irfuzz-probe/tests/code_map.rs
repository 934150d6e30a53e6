//! Comparing two builds of a library, and naming their lines.

use std::{fs, process::Command};

use irfuzz_probe::{CodeMap, Image};

const SOURCE: &str = r#"
#include <assert.h>
#include <stdio.h>
PADDING
int shared;
__attribute__((noinline)) int helper(int a) { return a * shared; }
int checks(int a) { assert(a > 0); puts("checked"); return helper(a) + 1; }
int decides(int a, int b) {
    if (a > 7) puts("large");
    if (b CONDITION 3) puts("second");
    return helper(b) + 1;
}
int limits(int a) { return a & LIMIT; }
"#;

fn build(directory: &tempfile::TempDir, name: &str, [padding, condition, limit]: [&str; 3]) -> Image {
    let source = directory.path().join(format!("{name}.c"));
    let library = source.with_extension("so");
    let text = SOURCE.replace("PADDING", padding).replace("CONDITION", condition).replace("LIMIT", limit);
    // Functions that do not change keep the changed ones under half.
    let others: String =
        (0..8).map(|number| format!("int other{number}(int a) {{ return a + {number}; }}\n")).collect();
    fs::write(&source, text + &others).unwrap();
    let status = Command::new("cc").args(["-shared", "-fPIC", "-g", "-O1", "-o"]).args([&library, &source]).status();
    assert!(status.unwrap().success());
    Image::open(&library).unwrap()
}

#[test]
fn only_what_has_changed_differs_wherever_it_lies() {
    let directory = tempfile::tempdir().unwrap();
    let old = build(&directory, "old", ["", "==", "1000"]);
    let padding = "int table[99] = {1};\nint added(int a) { puts(\"more\"); return table[a]; }";
    let new = CodeMap::of(build(&directory, "new", [padding, "!=", "1001"]));
    let changes = new.changes_since(&old).unwrap();
    let found: Vec<_> = changes.iter().map(|it| (new.name(it.function), it.has_same_shape)).collect();
    assert_eq!(found, [("added".into(), false), ("decides".into(), false), ("limits".into(), true)]);

    let decides = &changes[1];
    assert!(decides.blocks.len() < new.blocks(decides.function).len());
    let start = new.source_lines([new.blocks(decides.function).start]).remove(0).unwrap();
    assert!(start.file.ends_with("new.c") && start.line == 9, "{start:?}");
}
