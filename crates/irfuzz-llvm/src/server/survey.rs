//! Finds the format of a matcher table, the names of what is in it, and the predicates that hold for the target.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use irfuzz_patterns::{
    Catalogue, Format, Names, PredicateProbe, SETTINGS, Settings, Survey, Table, TableKind, Vocabulary,
};
use irfuzz_probe::{ElfSymbol, Probe};

use super::{
    compiler,
    internals::{Cause, names, symbols},
    intrinsics,
    trial::{Trial, Trials, samples},
};
use crate::{Capability, Emit, IntrinsicNames, Loss, Selector, Target};

/// Names a file to use in place of the formats that irfuzz has.
const FORMAT_VARIABLE: &str = "IRFUZZ_TABLE_FORMAT";

pub struct Surveyor<'a> {
    pub trials: Trials<'a>,
    pub probe: &'static Probe,
    pub headers: &'a [PathBuf],
    pub tables: &'a [ElfSymbol<'a>],
    pub losses: &'a mut Vec<Loss>,
}

impl Surveyor<'_> {
    /// `target` must be one that selects with this table. Gives the reason if no format suits it.
    pub fn survey(&mut self, table: usize, target: &Target) -> Result<Survey, Cause> {
        if let Some(path) = env::var_os(FORMAT_VARIABLE) {
            let about = |error: &dyn std::error::Error| format!("{FORMAT_VARIABLE} is {}: {error}", path.display());
            let text = fs::read_to_string(&path).map_err(|error| about(&error))?;
            return self.survey_as(table, target, &Format::parse(&text).map_err(|error| about(&error))?);
        }
        // A fork of LLVM, or a build from before the release, may not have the format of its version.
        let major = self.trials.api.version().major;
        let mut first_error = match Format::of_version(major).map(|format| self.survey_as(table, target, &format)) {
            Some(Ok(survey)) => return Ok(survey),
            failed => failed.and_then(Result::err),
        };
        for format in Format::candidates(major, self.headers) {
            // Building a catalogue checks more than decoding does, which matters when the format is a guess.
            let check = |survey: Survey| Catalogue::new(survey.clone()).map(|_| survey).map_err(|it| it.to_string());
            match self.survey_as(table, target, &format).and_then(check) {
                Ok(survey) => return Ok(survey),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_default())
    }

    fn survey_as(&mut self, table: usize, target: &Target, format: &Format) -> Result<Survey, Cause> {
        let symbol = &self.tables[table];
        let kind = if symbols::table_selector(symbol.name) == Some(Selector::Global) {
            TableKind::Global
        } else {
            TableKind::Dag
        };
        let bytes = self.trials.api.library().image().bytes(symbol).to_vec();
        let vocabulary = Table::decode(kind, &bytes, format).map_err(|error| error.to_string())?.vocabulary(format);
        let names = self.names(symbol, kind, target, &vocabulary)?;
        let questions = PredicateProbe::new(kind, format, vocabulary.features.into_iter())
            .filter(|it| it.table.len() <= bytes.len());
        let predicates = questions.and_then(|questions| self.ask(&questions, table, target)).unwrap_or_default();
        Ok(Survey { kind, bytes, format: format.clone(), names, predicates })
    }

    fn names(
        &mut self,
        table: &ElfSymbol,
        kind: TableKind,
        target: &Target,
        words: &Vocabulary,
    ) -> Result<Names, Cause> {
        let api = self.trials.api;
        let probe = self.probe;
        let (_, backend) = api.look_up(&target.triple).expect("the triple was checked");
        let instructions = names::instructions(api, table, &api.backend_name(backend))?;
        let (mut opcodes, mut types) = Default::default();
        if kind == TableKind::Dag {
            // SAFETY: only the child calls it.
            let trial =
                self.print(target, || unsafe { names::print_for_dag(api, probe, &words.opcodes, &words.types) })?;
            (opcodes, types) = (printed("opcode ", &trial), printed("type ", &trial));
            let has = |all: &BTreeMap<u16, String>, (number, name)| all.get(&number).is_some_and(|it| it == name);
            trial.check(|_| has(&opcodes, names::KNOWN_NODE), symbols::NODE_NAME.misbehaves())?;
            trial.check(|_| has(&types, names::KNOWN_TYPE), symbols::VALUE_TYPE_NAME.misbehaves())?;
        }
        match self.further_types(table, kind, target, words) {
            Ok(further) => types.extend(further),
            Err(cause) => self.losses.push(Loss { capability: Capability::PatternTypes, cause }),
        }
        // If the target's own intrinsics cannot be told apart, those of every target are named.
        let every_target = (!self.trials.checked.has(Capability::TargetIntrinsics)).then(|| "llvm.".into());
        let prefix = compiler::intrinsic_prefix(api, self.trials.checked, backend).or(every_target);
        let IntrinsicNames { generic, own } = intrinsics::names(api, prefix.as_deref());
        Ok(Names { opcodes, types, instructions, intrinsics: generic.into_iter().chain(own).collect() })
    }

    /// The types without which patterns are still of use.
    fn further_types(
        &self,
        table: &ElfSymbol,
        kind: TableKind,
        target: &Target,
        words: &Vocabulary,
    ) -> Result<BTreeMap<u16, String>, Cause> {
        let api = self.trials.api;
        let probe = self.probe;
        let by_mode = &words.types_by_mode;
        let (trial, wanted, cause) = match kind {
            TableKind::Dag if by_mode.is_empty() => return Ok(BTreeMap::new()),
            TableKind::Dag => (
                // SAFETY: only the child calls it.
                self.print(target, || unsafe { names::print_types_by_mode(api, probe, table, by_mode) })?,
                by_mode.keys().copied().collect(),
                "this LLVM's getValueTypeForHwMode does not behave as irfuzz expects".into(),
            ),
            TableKind::Global => (
                // SAFETY: only the child calls it.
                self.print(target, || unsafe { names::print_for_global(api, table) })?,
                words.types.clone(),
                symbols::PRINT_LOW_LEVEL_TYPE.misbehaves(),
            ),
        };
        let types = printed("type ", &trial);
        let is_named = |number| types.get(number).is_some_and(|name| !name.is_empty());
        trial.check(|_| wanted.iter().all(is_named), cause).map(|()| types)
    }

    /// Compiles a sample in a child that has first called `prepare`.
    fn print(&self, target: &Target, prepare: impl Fn() -> Result<(), Cause>) -> Result<Trial, Cause> {
        let target = Target { emit: Emit::Assembly, ..target.clone() };
        let trial = self.trials.compile(prepare, &target, &samples(&[]).pop().expect("there are samples"));
        self.probe.take();
        trial.map_err(|error| error.to_string())
    }

    /// Has the selector run the predicate probe once for each setting. There are no answers if it never got to its
    /// table. A setting that this LLVM cannot read gets the answers of the first, which has no attributes.
    fn ask(&self, questions: &PredicateProbe, table: usize, target: &Target) -> Option<BTreeMap<u16, Settings>> {
        let mut answers: BTreeMap<u16, Settings> = BTreeMap::new();
        let mut plain = None;
        for (setting, attributes) in SETTINGS.iter().enumerate() {
            let overwrite = || self.probe.overwrite_table(table, &questions.table);
            let read = self.trials.entries_read(overwrite, target, attributes).ok()?;
            let read = Some(read).filter(|read| !read.is_empty()).or_else(|| plain.clone())?;
            plain.get_or_insert_with(|| read.clone());
            for &(predicate, proof) in &questions.proofs {
                let holds_with = answers.entry(predicate).or_default();
                if read.iter().any(|entry| entry.table == table && entry.offset == proof) {
                    holds_with.insert(setting);
                }
            }
        }
        Some(answers)
    }
}

/// The numbers and names on the lines of one kind.
fn printed(kind: &str, trial: &Trial) -> BTreeMap<u16, String> {
    let lines = trial.printed.lines().filter_map(|line| line.strip_prefix(kind)?.split_once(' '));
    lines.filter_map(|(number, name)| Some((number.parse().ok()?, name.into()))).collect()
}
