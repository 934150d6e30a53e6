//! `irfuzz patterns`

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use irfuzz_engine::{seeds, setup};
use irfuzz_patterns::{Catalogue, Obstacle, PatternId};
use irfuzz_tools::{
    examples, gaps,
    measure::{Measurement, SelectedBy},
};
use regex::Regex;
use serde::Serialize;
use tracing::info;

use crate::cli::{self, LimitArgs, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    /// List only the reachable patterns that these .ll and .bc files, or directories of them, never select
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "covered")]
    uncovered: Vec<PathBuf>,
    /// List only the patterns that these files select, each with a function that does
    #[arg(long, value_name = "PATH", num_args = 1..)]
    covered: Vec<PathBuf>,
    /// Compile each of those files under its own RUN lines
    #[arg(long)]
    run_lines: bool,
    /// Write a lit test into this directory for each uncovered pattern that irfuzz can select, and list the others
    #[arg(long, value_name = "DIR", requires = "uncovered")]
    tests: Option<PathBuf>,
    /// The most time for finding and writing those tests
    #[arg(long, value_name = "DURATION", value_parser = cli::duration, default_value = "4m", requires = "tests")]
    time: Duration,
    /// List only the patterns that the CPU enables
    #[arg(long)]
    reachable: bool,
    /// List only the patterns that emit an instruction whose name matches this regular expression
    #[arg(long, value_name = "REGEX")]
    instruction: Option<Regex>,
    /// Print a module that selects the pattern with this id: one from --covered, or else a new one
    #[arg(long, value_name = "ID", conflicts_with_all = ["uncovered", "reachable", "instruction", "json"])]
    example: Option<usize>,
    /// Print a JSON array with one object for each pattern
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Serialize)]
struct PatternRow<'a> {
    id: usize,
    /// Of its leaf in the table.
    offset: u32,
    tree: String,
    instructions: Vec<&'a str>,
    predicates: Vec<u16>,
    reachable: bool,
    shadowed_by: Option<usize>,
    illegal_type: Option<&'a str>,
    /// What a function needs for the predicates to hold.
    attributes: &'a [&'a str],
    #[serde(flatten)]
    selected_by: Option<&'a SelectedBy>,
}

pub fn run(args: &Args) -> Result<()> {
    let paths = [&args.uncovered[..], &args.covered].concat();
    let files = seeds::find_files(&paths)?;
    let mut setup = args.target.setup()?;
    let mut worker = setup.instrumented()?;
    let catalogue = setup::catalogue(&mut worker)?;
    worker.limits = args.limits.for_files();
    let measured = match (paths.is_empty(), args.run_lines) {
        (true, _) => None,
        (_, true) => Some(Measurement::take_under_run_lines(&setup, &mut worker, Some(&catalogue), &files)?),
        (_, false) => Some(Measurement::take(&mut worker, Some(&catalogue), &files)?),
    };
    let source_of = |id: PatternId| measured.as_ref().and_then(|measured| measured.sources.get(&id));

    if let Some(number) = args.example {
        let count = catalogue.table().patterns().len();
        let id = catalogue.table().pattern(number).with_context(|| format!("the ids end at {}", count - 1))?;
        ensure!(catalogue.is_reachable(id), "pattern {number} is disabled for {}", setup.target);
        worker.limits = args.limits.for_mutants();
        let Some(module) = examples::find(&mut setup, &mut worker, &catalogue, id, source_of(id))? else {
            bail!("found no input that selects pattern {number}; try --covered with the corpus of a campaign")
        };
        return Ok(write!(io::stdout(), "{module}")?);
    }

    let is_wanted = |&id: &PatternId| match (args.uncovered.is_empty(), args.covered.is_empty()) {
        (false, _) => catalogue.is_reachable(id) && source_of(id).is_none(),
        (_, false) => source_of(id).is_some(),
        _ => catalogue.is_reachable(id) || !args.reachable,
    };
    let rows = catalogue.table().patterns().filter(is_wanted).map(|id| PatternRow::new(&catalogue, id, source_of(id)));
    let emits_wanted =
        |row: &PatternRow| args.instruction.iter().all(|it| row.instructions.iter().any(|name| it.is_match(name)));
    let mut rows: Vec<_> = rows.filter(emits_wanted).collect();
    if let Some(directory) = &args.tests {
        worker.limits = args.limits.for_mutants();
        let selectable = rows.iter().filter(|row| row.shadowed_by.is_none() && row.illegal_type.is_none());
        let missed = selectable.filter_map(|row| catalogue.table().pattern(row.id)).collect();
        let written = gaps::write_tests(&mut setup, worker, &catalogue, missed, directory, args.time)?;
        info!("wrote tests for {} of the {} uncovered patterns to {}", written.len(), rows.len(), directory.display());
        rows.retain(|row| written.iter().all(|id| id.index() != row.id));
    }

    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&rows)?)?;
    } else {
        rows.iter().try_for_each(|row| row.print(&mut out))?;
    }
    out.flush()?;
    info!("{} of {} patterns", rows.len(), catalogue.table().patterns().len());
    Ok(())
}

impl<'a> PatternRow<'a> {
    fn new(catalogue: &'a Catalogue, id: PatternId, selected_by: Option<&'a SelectedBy>) -> Self {
        let pattern = catalogue.pattern(id);
        let attributes = catalogue.attributes(id);
        Self {
            id: id.index(),
            offset: catalogue.table().leaf(id),
            tree: pattern.root.to_string(),
            instructions: pattern.instructions,
            predicates: pattern.predicates,
            reachable: attributes.is_some(),
            shadowed_by: catalogue.shadowed_by(id).map(PatternId::index),
            illegal_type: if let Some(Obstacle::IllegalType(name)) = catalogue.obstacle(id) {
                Some(name)
            } else {
                None
            },
            attributes: attributes.unwrap_or_default(),
            selected_by,
        }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let emitted = if self.instructions.is_empty() { "nothing".into() } else { self.instructions.join(", ") };
        write!(out, "{:>6}  {} -> {emitted}", self.id, self.tree)?;
        match (self.selected_by, self.shadowed_by, self.illegal_type, self.attributes) {
            (Some(source), ..) => writeln!(out, "  [{source}]"),
            _ if !self.reachable => writeln!(out, "  [disabled]"),
            (_, Some(other), ..) => writeln!(out, "  [shadowed by {other}]"),
            (.., Some(name), _) => writeln!(out, "  [{name} is illegal]"),
            (.., []) => writeln!(out),
            (.., attributes) => writeln!(out, "  [needs {}]", attributes.join(" ")),
        }
    }
}
