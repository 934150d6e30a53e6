//! Finds the format of a matcher table, the names of what is in it, and the predicates and types that the target has.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::PathBuf,
};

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

/// Every backend combines this addition, even one that drops what a function returns.
const STORED_SUM: &str = "
define void @stored(i32 %a, i32 %b, ptr %place) {
  %sum = add i32 %a, %b
  store i32 %sum, ptr %place
  ret void
}";
/// The selector reads its table for the addition, if the function gets that far.
const SCALABLE_SAMPLE: &str = "
define <vscale x 4 x i32> @scalable(<vscale x 4 x i32> %vector, i32 %a, i32 %b, ptr %place) {
  %sum = add i32 %a, %b
  store i32 %sum, ptr %place
  ret <vscale x 4 x i32> %vector
}";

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
        let questions = PredicateProbe::new(kind, format, vocabulary.features.iter().copied())
            .filter(|it| it.table.len() <= bytes.len());
        let predicates = questions.and_then(|questions| self.ask(&questions, table, target)).unwrap_or_default();
        let illegal_types = match kind {
            TableKind::Dag => self.illegal_dag_types(target, &names, &vocabulary.types),
            TableKind::Global => self.illegal_global_types(table, target, &names),
        };
        let illegal_types = illegal_types.unwrap_or_else(|cause| {
            self.losses.push(Loss { capability: Capability::LegalTypes, cause });
            BTreeSet::new()
        });
        Ok(Survey { kind, bytes, format: format.clone(), names, predicates, illegal_types })
    }

    /// Asks the type legaliser about the numbers and vectors among these types.
    fn illegal_dag_types(
        &self,
        target: &Target,
        names: &Names,
        types: &BTreeSet<u16>,
    ) -> Result<BTreeSet<String>, Cause> {
        let is_sized = |ty: &u16| names.types.get(ty).is_some_and(|name| name.ends_with(|it: char| it.is_numeric()));
        let asked: Vec<_> = types.iter().copied().filter(is_sized).collect();
        // SAFETY: only the child calls it.
        let prepare = || unsafe { names::print_type_actions(self.trials.api, self.probe, asked.clone()) };
        let trial = self.print_on(target, STORED_SUM, prepare)?;
        let actions = printed("action ", &trial);
        let is_plausible = actions.len() == asked.len() && actions.values().any(|it| it == names::LEGAL_ACTION);
        trial.check(|_| is_plausible, symbols::TYPE_CONVERSION.misbehaves())?;
        Ok(actions.iter().filter(|(_, it)| *it != names::LEGAL_ACTION).map(|(ty, _)| names.types[ty].clone()).collect())
    }

    /// GlobalISel has no legal types as such. But a backend may turn down each function that has a scalable vector.
    fn illegal_global_types(&self, table: usize, target: &Target, names: &Names) -> Result<BTreeSet<String>, Cause> {
        let mut scalable: BTreeSet<_> = names.types.values().filter(|name| name.contains("vscale")).cloned().collect();
        if !scalable.is_empty() {
            let target = Target { emit: Emit::Assembly, ..target.clone() };
            self.trials.compile(|| Ok(()), &target, SCALABLE_SAMPLE).map_err(|error| error.to_string())?;
            if self.probe.take().entries.iter().any(|entry| entry.table == table) {
                scalable.clear();
            }
        }
        Ok(scalable)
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
        Ok(Names { opcodes, types, instructions, intrinsics: self.intrinsics(&api.backend_name(backend)) })
    }

    /// The generic ones, and those of each architecture of the backend: R600's table has some of AMDGCN's. If a
    /// target's own intrinsics cannot be told apart, those of every target are named.
    fn intrinsics(&self, backend: &str) -> BTreeMap<u32, String> {
        let Trials { api, checked, .. } = self.trials;
        let siblings = api.architectures().into_iter().filter(|it| it.backend == backend);
        let registered = siblings.filter_map(|it| api.look_up(&it.triple));
        let mut prefixes: BTreeSet<_> =
            registered.filter_map(|(_, target)| compiler::intrinsic_prefix(api, checked, target)).collect();
        prefixes.extend((!checked.has(Capability::TargetIntrinsics)).then(|| "llvm.".into()));
        let IntrinsicNames { generic, own } = intrinsics::names(api, prefixes.iter().map(String::as_str));
        generic.into_iter().chain(own).collect()
    }

    /// The tables of the backend's combiners that have the format of its selector's. Their types are not named.
    pub fn combiners(&self, table: usize, selector: &Survey) -> Vec<Survey> {
        let image = self.trials.api.library().image();
        let survey = |symbol: &ElfSymbol| Survey {
            kind: TableKind::Global,
            bytes: image.bytes(symbol).to_vec(),
            format: selector.format.clone(),
            names: Names { types: BTreeMap::new(), ..selector.names.clone() },
            predicates: BTreeMap::new(),
            illegal_types: BTreeSet::new(),
        };
        symbols::combiner_tables(image, self.tables[table].name).iter().map(survey).collect()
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
        self.print_on(target, &samples(&[]).pop().expect("there are samples"), prepare)
    }

    fn print_on(&self, target: &Target, sample: &str, prepare: impl Fn() -> Result<(), Cause>) -> Result<Trial, Cause> {
        let target = Target { emit: Emit::Assembly, ..target.clone() };
        let trial = self.trials.compile(prepare, &target, sample);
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
