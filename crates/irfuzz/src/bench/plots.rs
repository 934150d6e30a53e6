//! Draws coverage over time as SVG files. Each function gives the Markdown that shows its plots.

use anyhow::Result;
use minijinja::{Environment, context};

use super::{Bench, Contest, Entrant, Study, tables::geometric_mean};
use crate::{
    chart::{Chart, Series},
    plan::paper,
    store,
};

fn over_time(bench: &Bench, value: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
    (1..=bench.time.as_secs_f64().ceil() as usize).map(|second| [second as f64, value(second)]).collect()
}

fn save(bench: &Bench, name: &str, chart: &Chart) -> Result<String> {
    let mut environment = Environment::new();
    // The extension has every value escaped.
    environment.add_template("plot.xml", include_str!("plot.svg"))?;
    let (picture, file) = (environment.get_template("plot.xml")?.render(context! { chart })?, format!("{name}.svg"));
    store::write(&bench.directory.join(&file), picture)?;
    Ok(format!("\n![{name}]({file})\n"))
}

pub fn against_paper(bench: &Bench, contests: &[Contest]) -> Result<String> {
    let rows: Vec<_> =
        contests.iter().filter_map(|it| Some((&it.entrants[0], paper::row_of(it.target)?.irfuzzer))).collect();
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

pub fn comparison(bench: &Bench, study: Study, contests: &[Contest]) -> Result<String> {
    let plot = |Contest { target, entrants }: &Contest| {
        let names: Vec<_> = entrants.iter().map(|entrant| entrant.fuzzer.to_string()).collect();
        let points = |entrant: &Entrant| over_time(bench, |second| entrant.percent_at(second));
        let series: Vec<_> = names.iter().zip(entrants).map(|(name, it)| Series { name, points: points(it) }).collect();
        let title = format!("Matcher table read: {target}, LLVM {}", bench.version);
        save(bench, &format!("{study}-{}", store::directory_name(target)), &Chart::new(&title, "%", &series))
    };
    contests.iter().map(plot).collect()
}
