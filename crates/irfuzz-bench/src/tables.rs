//! Lays out scores as Markdown and CSV.

use std::collections::BTreeSet;

use irfuzz_engine::{countdown::whole_seconds, plan::paper};
use irfuzz_llvm::Target;

use crate::{
    Bench, Fuzzer, Study,
    further::FurtherScores,
    results::{FuzzerScores, TargetScores},
    score::Score,
    speed::Speed,
};

pub fn heading(Bench { version, time, trials, seeds, .. }: &Bench) -> String {
    let time = whole_seconds(*time);
    let seeds = seeds.len();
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
fn spread(fuzzer_scores: &FuzzerScores, figure: fn(&Score) -> usize) -> String {
    let all = fuzzer_scores.scores.iter().map(figure);
    let mean = count(fuzzer_scores.mean(|score| figure(score) as f64));
    match (all.clone().min(), all.max()) {
        (Some(least), Some(most)) if fuzzer_scores.scores.len() > 1 => {
            format!("{mean} ({} to {})", count(least as f64), count(most as f64))
        }
        _ => mean,
    }
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn against_paper(results: &[TargetScores]) -> String {
    let mut ratios = Vec::new();
    let row = |TargetScores { target, fuzzers }: &TargetScores| {
        let ours = &fuzzers[0];
        let paper = paper::row_of(target);
        let percent = ours.percent_at(usize::MAX);
        let size = ours.mean(|score| score.coverage.table_size as f64);
        let goal = paper.as_ref().map(|row| row.irfuzzer);
        let last = ours.scores.iter().map(|it| it.curve.len()).max();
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
    let table = markdown(headings, results.iter().map(row));
    if ratios.is_empty() {
        return table;
    }
    let passed = ratios.iter().filter(|&&it| it >= 1.0).count();
    let all = ratios.len();
    let mean = geometric_mean(&ratios);
    format!("{table}\n{passed} of {all} are at or above the paper. The geometric mean of the ratios is {mean:.2}.\n")
}

pub fn comparison(study: Study, results: &[TargetScores]) -> String {
    let mut rows = Vec::new();
    for TargetScores { target, fuzzers } in results {
        let entries = |fuzzer_scores: &FuzzerScores| fuzzer_scores.mean(|score| score.coverage.table_read as f64);
        let ours = fuzzers.iter().find(|it| it.fuzzer == Fuzzer::Irfuzz).map(entries);
        for (place, fuzzer_scores) in fuzzers.iter().enumerate() {
            let bugs: BTreeSet<_> = fuzzer_scores.scores.iter().flat_map(|score| &score.bugs).collect();
            rows.push([
                if place == 0 { format!("`{target}`") } else { String::new() },
                fuzzer_scores.fuzzer.to_string(),
                spread(fuzzer_scores, |score| score.coverage.table_read),
                or_blank(ours, |ours| format!("{:.2}", ours / entries(fuzzer_scores))),
                format!("{:.2}%", fuzzer_scores.percent_at(usize::MAX)),
                or_blank(study.published(target, fuzzer_scores.fuzzer), |percent| format!("{percent}%")),
                spread(fuzzer_scores, |score| score.coverage.blocks),
                count(fuzzer_scores.mean(|score| score.effort.runs as f64)),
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

pub fn further<'a>(bench: &Bench, scores: impl Iterator<Item = &'a FurtherScores<'a>>) -> String {
    let row = |FurtherScores { target, fuzzer, reach, faults_caught }: &FurtherScores| {
        [
            format!("`{target}`"),
            fuzzer.to_string(),
            or_blank(*reach, |percent| format!("{percent:.1}%")),
            or_blank(*faults_caught, |caught| format!("{caught:.1} of {}", bench.faults)),
        ]
    };
    format!("\n{}", markdown(["Target", "Fuzzer", "Reach", "Planted faults caught"], scores.map(row)))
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
pub fn csv(results: &[TargetScores]) -> String {
    let mut rows = BTreeSet::new();
    for TargetScores { target, fuzzers } in results {
        for FuzzerScores { fuzzer, scores } in fuzzers {
            rows.extend(scores.iter().zip(1..).map(|(Score { effort, coverage: it, bugs, .. }, trial)| {
                let figures = [it.table_size, it.table_read, it.blocks, effort.runs as usize, bugs.len()];
                format!("\"{target}\",{fuzzer},{trial},{}\n", figures.map(|it| it.to_string()).join(","))
            }));
        }
    }
    "target,fuzzer,trial,table_size,table_read,blocks,runs,bugs\n".to_owned() + &String::from_iter(rows)
}
