//! Draws coverage and bugs over time as SVG files. Each function gives the Markdown that shows its plots.

use anyhow::Result;
use irfuzz_engine::{output, plan::paper};
use irfuzz_triage::files;
use minijinja::{Environment, context};

use crate::{
    Bench, Study,
    chart::{Chart, Series},
    results::{FuzzerScores, TargetScores},
    tables::geometric_mean,
};

fn over_time(bench: &Bench, value: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
    (1..=bench.time.as_secs_f64().ceil() as usize).map(|second| [second as f64, value(second)]).collect()
}

fn save(bench: &Bench, name: &str, chart: &Chart) -> Result<String> {
    let mut environment = Environment::new();
    // The extension has every value escaped.
    environment.add_template("plot.xml", include_str!("plot.svg"))?;
    let picture = environment.get_template("plot.xml")?.render(context! { chart })?;
    let file = format!("{name}.svg");
    files::write(&bench.directory.join(&file), picture)?;
    Ok(format!("\n![{name}]({file})\n"))
}

pub fn against_paper(bench: &Bench, results: &[TargetScores]) -> Result<String> {
    let rows: Vec<_> =
        results.iter().filter_map(|it| Some((&it.fuzzers[0], paper::row_of(it.target)?.irfuzzer))).collect();
    if rows.is_empty() {
        return Ok(String::new());
    }
    let ratios = |second| rows.iter().map(|(ours, goal)| ours.percent_at(second) / goal).collect::<Vec<_>>();
    let lowest = |second| ratios(second).into_iter().fold(f64::MAX, f64::min);
    let series = [
        Series { name: "geometric mean", points: over_time(bench, |second| geometric_mean(&ratios(second))) },
        Series { name: "lowest CPU", points: over_time(bench, lowest) },
    ];
    save(bench, "paper", &Chart::new("Table entries, over the paper's after 24 hours", "×", &series))
}

pub fn comparison(bench: &Bench, study: Study, results: &[TargetScores]) -> Result<String> {
    let mut page = String::new();
    for TargetScores { target, fuzzers } in results {
        let names: Vec<_> = fuzzers.iter().map(|fuzzer_scores| fuzzer_scores.fuzzer.to_string()).collect();
        let plot = |suffix: &str, subject: &str, unit, figure: fn(&FuzzerScores, usize) -> f64| {
            let points = |fuzzer_scores| over_time(bench, |second| figure(fuzzer_scores, second));
            let series: Vec<_> =
                names.iter().zip(fuzzers).map(|(name, it)| Series { name, points: points(it) }).collect();
            let chart = Chart::new(&format!("{subject}: {target}, LLVM {}", bench.version), unit, &series);
            save(bench, &format!("{study}-{}{suffix}", output::directory_name(target)), &chart)
        };
        page += &plot("", "Matcher table read", "%", FuzzerScores::percent_at)?;
        page += &plot("-bugs", "Distinct bugs", "", FuzzerScores::bugs_at)?;
    }
    Ok(page)
}
