//! `report`, in a real browser.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use serde_json::{Value, json};

use crate::common::{self, Scratch, wait_until};

const HOSTILE: &str = "</script><script>document.title='owned'</script>``` $(x)";

/// Headless Chromium with one page, driven over its DevTools pipe.
struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
}

impl Browser {
    fn open(scratch: &Scratch, page: &str) -> Self {
        // Chromium refuses to use its sandbox as root.
        let script = r#"[ "$(id -u)" = 0 ] && set -- --no-sandbox
            exec chromium "$@" --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --user-data-dir=profile --remote-debugging-pipe 3<&0 4>&1 >log 2>&1"#;
        let mut command = scratch.command("sh", "-c");
        let mut process = command.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut browser = Self { answers: BufReader::new(process.stdout.take().unwrap()), process, session: None };
        let url = format!("file://{}", scratch.path(page).display());
        let target = browser.call("Target.createTarget", json!({ "url": url }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        wait_until(|| browser.evaluate("document.querySelectorAll('#rows tr').length > 0") == true);
        browser
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": parameters });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        let mut messages =
            (&mut self.answers).split(0).map(|it| serde_json::from_slice::<Value>(&it.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).expect("Chromium has ended")["result"].take()
    }

    fn evaluate(&mut self, code: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": code, "returnByValue": true }))["result"]["value"].take()
    }

    fn texts(&mut self, selector: &str) -> Vec<String> {
        let code = format!("[...document.querySelectorAll('{selector}')].map(element => element.textContent)");
        serde_json::from_value(self.evaluate(&code)).unwrap()
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe is closed, which waiting does.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs chromium"]
fn the_report_can_be_searched_and_what_users_wrote_stays_text() {
    let scratch = Scratch::new();
    let text = HOSTILE.replace('$', "$$");
    let crash =
        format!("define i32 @\"{HOSTILE}\"() {{\n  %a = call i32 asm \"// {text}\", \"=rm\"()\n  ret i32 %a\n}}");
    scratch.write("crash.ll", crash);
    scratch.succeed("fuzz -t aarch64 -global-isel --runs 0 -o out -i crash.ll");
    let folder = format!("out/findings/{}", scratch.names_in("out/findings")[0]);
    let (markdown, ir) = (scratch.read(format!("{folder}/report.md")), scratch.read(format!("{folder}/reduced.ll")));
    assert!(ir.contains(HOSTILE) && markdown.contains(&format!("\n````llvm\n{}\n````\n", ir.trim())), "{markdown}");

    let mut finding = scratch.json(format!("{folder}/finding.json"));
    (finding["signature"], finding["component"]) = (HOSTILE.into(), HOSTILE.into());
    scratch.write(&format!("{folder}/finding.json"), finding.to_string());
    scratch.succeed("fuzz -t aarch64 --runs 100 --seed 1 --triage-share 0 -o out");
    let mut sweep = scratch.json("out/targets/aarch64/sweep.json");
    sweep["operations"][HOSTILE]["failed"]["i8"] = json!({ "class": "crash", "signature": format!("\"{HOSTILE}") });
    scratch.write("out/targets/aarch64/sweep.json", sweep.to_string());
    scratch.succeed("report out -o report.html");
    let mut browser = Browser::open(&scratch, "report.html");
    assert!(browser.evaluate("document.title").as_str().unwrap().starts_with("irfuzz"));
    assert!(browser.texts("pre").contains(&ir.trim().into()) && browser.texts(".bars th").contains(&HOSTILE.into()));
    assert_eq!(browser.texts("polyline title").len(), 4);
    assert!(browser.texts(".matrix th").contains(&HOSTILE.into()));
    assert_eq!(browser.evaluate("document.querySelector('td.failing').title"), format!("i8: crash, \"{HOSTILE}"));

    let shown = "document.querySelectorAll('body > details.finding:not([hidden])').length";
    let mut filtered = |control: &str, value: &str, event: &str| {
        let set = format!("document.getElementById('{control}').value = '{value}'");
        browser.evaluate(&format!(
            "{set}; document.getElementById('{control}').dispatchEvent(new Event('{event}')); {shown}"
        ))
    };
    assert_eq!(["filed", "new"].map(|state| filtered("finding-state", state, "change")), [0, 1]);
    assert_eq!(["nowhere", "ASM owned"].map(|words| filtered("finding-search", words, "input")), [0, 1]);

    let stats = scratch.json("out/targets/aarch64/stats.json");
    assert_eq!(browser.texts("#count"), [format!("{0} of {0} reachable patterns", stats["patterns_reachable"])]);
    browser.evaluate("document.getElementById('search').focus()");
    browser.call("Input.insertText", json!({ "text": "sqdmulh V4I32" }));
    let rows = browser.texts("#rows tr");
    assert!(!rows.is_empty() && rows.iter().all(|row| row.to_lowercase().contains("sqdmulh") && row.contains("v4i32")));
    browser.evaluate("kind.value = 23; search.value = ''; kind.dispatchEvent(new Event('change'))");
    assert_eq!(browser.texts("#count"), [format!("{0} of {0} covered patterns", stats["patterns_selected"])]);
}

#[test]
fn a_printed_command_is_quoted_for_the_shell() {
    let (scratch, name) = (Scratch::new(), "it's `a` $(file).ll");
    scratch.write(name, "define void @f() {\n  ret void\n}");
    let repro = common::output(scratch.command(common::IRFUZZ, "repro -t x86_64 --json").arg(name)).stdout;
    let command = serde_json::from_str::<Value>(&repro).unwrap()["command"].take();
    let script = format!("llc() {{ printf '%s\\n' \"$@\"; }}; {}", command.as_str().unwrap());
    assert!(common::output(scratch.command("sh", "-c").arg(script)).stdout.lines().any(|word| word == name));
}
