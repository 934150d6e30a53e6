//! Lays out scores as Markdown and CSV.

use std::collections::BTreeSet;

use irfuzz_llvm::Target;

use super::{Bench, Contest, Entrant, Fuzzer, Score, Speed, Study};
use crate::{plan::paper, view};

pub fn heading(Bench { version, time, trials, seeds, .. }: &Bench) -> String {
    let (time, seeds) = (view::whole_seconds(*time), seeds.len());
    format!("# LLVM {version}\n\nTime on one core: {time}. Trials: {trials}. Seeds: {seeds}.\n")
}

fn markdown<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.into_iter().map(line).collect();
    format!("{}{}|\n{body}", line(headings.map(String::from)), "|---".repeat(N))
}

fn or_blank(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map(show).unwrap_or_default()
}

/// With commas between thousands.
fn count(value: f64) -> String {
    indicatif::HumanCount(value.round() as u64).to_string()
}

/// The mean, and the range if there are several trials.
fn spread(entrant: &Entrant, figure: fn(&Score) -> usize) -> String {
    let (all, mean) = (entrant.scores.iter().map(figure), count(entrant.mean(|score| figure(score) as f64)));
    match (all.clone().min(), all.max()) {
        (Some(least), Some(most)) if entrant.scores.len() > 1 => {
            format!("{mean} ({} to {})", count(least as f64), count(most as f64))
        }
        _ => mean,
    }
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn against_paper(contests: &[Contest]) -> String {
    let mut ratios = Vec::new();
    let row = |Contest { target, entrants }: &Contest| {
        let (ours, paper) = (&entrants[0], paper::row_of(target));
        let (percent, size) = (ours.percent_at(usize::MAX), ours.mean(|score| score.coverage.table_size as f64));
        let (goal, last) = (paper.as_ref().map(|row| row.irfuzzer), ours.scores.iter().map(|it| it.curve.len()).max());
        let passed = |goal| (0..last.unwrap_or(0)).find(|&second| ours.percent_at(second) >= goal);
        ratios.extend(goal.map(|goal| percent / goal));
        [
            format!("`{target}`"),
            or_blank(paper.map(|row| size / row.table_size - 1.0), |change| format!("{:+.1}%", 100.0 * change)),
            or_blank(goal, |goal| format!("{goal}%")),
            format!("{percent:.2}%"),
            or_blank(goal, |goal| format!("{:.2}", percent / goal)),
            or_blank(goal, |goal| passed(goal).map_or("never".into(), |second| format!("{second} s"))),
        ]
    };
    let headings = ["Target", "Our table's size", "Paper, 24 h", "irfuzz", "Ratio", "Passed after"];
    let table = markdown(headings, contests.iter().map(row));
    if ratios.is_empty() {
        return table;
    }
    let (passed, all, mean) = (ratios.iter().filter(|&&it| it >= 1.0).count(), ratios.len(), geometric_mean(&ratios));
    format!("{table}\n{passed} of {all} are at or above the paper. The geometric mean of the ratios is {mean:.2}.\n")
}

pub fn comparison(study: Study, contests: &[Contest]) -> String {
    let mut rows = Vec::new();
    for Contest { target, entrants } in contests {
        let entries = |entrant: &Entrant| entrant.mean(|score| score.coverage.table_read as f64);
        let ours = entrants.iter().find(|it| it.fuzzer == Fuzzer::Irfuzz).map(entries);
        for (place, entrant) in entrants.iter().enumerate() {
            let bugs: BTreeSet<_> = entrant.scores.iter().flat_map(|score| &score.bugs).collect();
            rows.push([
                if place == 0 { format!("`{target}`") } else { String::new() },
                entrant.fuzzer.to_string(),
                spread(entrant, |score| score.coverage.table_read),
                or_blank(ours, |ours| format!("{:.2}", ours / entries(entrant))),
                format!("{:.2}%", entrant.percent_at(usize::MAX)),
                or_blank(study.published(target, entrant.fuzzer), |percent| format!("{percent}%")),
                spread(entrant, |score| score.coverage.blocks),
                count(entrant.mean(|score| score.effort.runs as f64)),
                bugs.len().to_string(),
            ]);
        }
        if let Some(percent) = study.grayc(target) {
            rows.push(["", "GrayC (not run)", "", "", "", &format!("{percent}%"), "", "", ""].map(String::from));
        }
    }
    let headings =
        ["Target", "Fuzzer", "Entries", "irfuzz's lead", "Of the table", "In the paper", "Blocks", "Inputs", "Bugs"];
    markdown(headings, rows)
}

pub fn speeds(speeds: &[(&Target, Speed)]) -> String {
    let row = |(target, speed): &(&Target, Speed)| {
        let against_llc = |llc| format!("{} ({:.1} times)", count(llc), speed.functions_a_second / llc);
        [
            format!("`{target}`"),
            format!("{:.1} s", speed.start_seconds),
            or_blank(speed.llvm_share, |share| format!("{:.1}%", 100.0 * share)),
            format!("{:+.1}%", 100.0 * speed.instrumentation),
            count(speed.functions_a_second),
            or_blank(speed.llc_functions_a_second, against_llc),
            speed.early_and_late.map(|speeds| speeds.map(count).join(", ")).unwrap_or_default(),
        ]
    };
    let headings = [
        "Target",
        "First input",
        "Time in workers",
        "Instrumentation",
        "Functions a second",
        "With `llc`",
        "Inputs a second: second minute, last",
    ];
    markdown(headings, speeds.iter().map(row))
}

/// A row for each trial, however many studies it was in.
pub fn csv(contests: &[Contest]) -> String {
    let mut rows = BTreeSet::new();
    for Contest { target, entrants } in contests {
        for Entrant { fuzzer, scores } in entrants {
            rows.extend(scores.iter().zip(1..).map(|(Score { effort, coverage: it, bugs, .. }, trial)| {
                let figures = [it.table_size, it.table_read, it.blocks, effort.runs as usize, bugs.len()];
                format!("\"{target}\",{fuzzer},{trial},{}\n", figures.map(|it| it.to_string()).join(","))
            }));
        }
    }
    "target,fuzzer,trial,table_size,table_read,blocks,runs,bugs\n".to_owned() + &String::from_iter(rows)
}
