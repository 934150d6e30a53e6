//! Finds the format of a matcher table, the names of what is in it, and the predicates that hold for the target.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use irfuzz_patterns::{Catalogue, Format, Kind, Names, Quiz, SETTINGS, Settings, Survey, Table, Vocabulary};
use irfuzz_probe::{Probe, Symbol};

use super::{
    api::Api,
    names,
    trial::{entries_read, samples, trial_after},
};
use crate::{IntrinsicNames, Selector, Target, symbols};

/// Names a file to use in place of the formats that irfuzz has.
const FORMAT_VARIABLE: &str = "IRFUZZ_TABLE_FORMAT";

pub struct Surveyor<'a> {
    pub api: &'static Api,
    pub probe: &'static Probe,
    pub headers: &'a [PathBuf],
    pub tables: &'a [Symbol<'a>],
}

impl Surveyor<'_> {
    /// `target` must be one that selects with this table. Gives the reason if no format suits it.
    pub fn survey(&self, table: usize, target: &Target) -> Result<Survey, String> {
        let formats = self.formats()?;
        let mut first_error = None;
        for format in &formats {
            // Building a catalogue checks more than decoding does, which matters only if there is a choice.
            let check = |survey: Survey| match formats.len() {
                1 => Ok(survey),
                _ => Catalogue::new(survey.clone()).map(|_| survey).map_err(|error| error.to_string()),
            };
            match self.survey_as(table, target, format).and_then(check) {
                Ok(survey) => return Ok(survey),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_default())
    }

    fn formats(&self) -> Result<Vec<Format>, String> {
        if let Some(path) = env::var_os(FORMAT_VARIABLE) {
            let about = |error: &dyn std::error::Error| format!("{FORMAT_VARIABLE} is {}: {error}", path.display());
            let text = fs::read_to_string(&path).map_err(|error| about(&error))?;
            return Ok(vec![Format::parse(&text).map_err(|error| about(&error))?]);
        }
        let major = self.api.version().major;
        Ok(Format::of_version(major).map_or_else(|| Format::candidates(major, self.headers), |format| vec![format]))
    }

    fn survey_as(&self, table: usize, target: &Target, format: &Format) -> Result<Survey, String> {
        let symbol = &self.tables[table];
        let kind =
            if symbols::table_selector(symbol.name) == Some(Selector::Global) { Kind::Global } else { Kind::Dag };
        let bytes = self.api.library().image().bytes(symbol).to_vec();
        let vocabulary = Table::decode(kind, &bytes, format).map_err(|error| error.to_string())?.vocabulary(format);
        let names = self.names(symbol, kind, target, &vocabulary).ok_or("LLVM does not give the names of its parts")?;
        let quiz = Quiz::new(kind, format, vocabulary.features.into_iter()).filter(|it| it.table.len() <= bytes.len());
        let predicates = quiz.and_then(|quiz| self.ask(&quiz, table, target)).unwrap_or_default();
        Ok(Survey { kind, bytes, format: format.clone(), names, predicates })
    }

    fn names(&self, table: &Symbol, kind: Kind, target: &Target, vocabulary: &Vocabulary) -> Option<Names> {
        let print = || match kind {
            Kind::Dag => _ = names::print_for_dag(self.api, self.probe, &vocabulary.opcodes, &vocabulary.types),
            Kind::Global => _ = names::print_for_global(self.api, table),
        };
        let printed = trial_after(print, self.api, target, samples(&[]).pop()?).ok()?.printed;
        self.probe.take();
        let all = |kind: &str| -> BTreeMap<u16, String> {
            let lines = printed.lines().filter_map(|line| line.strip_prefix(kind)?.split_once(' '));
            lines.filter_map(|(number, name)| Some((number.parse().ok()?, name.into()))).collect()
        };
        let IntrinsicNames { generic, own } = names::intrinsics(self.api, self.api.look_up(&target.triple)?.1);
        Some(Names {
            opcodes: Some(all("opcode ")).filter(|opcodes| opcodes.len() == vocabulary.opcodes.len())?,
            types: all("type "),
            instructions: names::instructions(self.api, symbols::backend_of(table.name)?)?,
            intrinsics: generic.into_iter().chain(own).collect(),
        })
    }

    /// Has the selector run the quiz once for each setting. There are no answers if it never got to its table.
    fn ask(&self, quiz: &Quiz, table: usize, target: &Target) -> Option<BTreeMap<u16, Settings>> {
        let mut answers: BTreeMap<u16, Settings> = BTreeMap::new();
        for (setting, attributes) in SETTINGS.iter().enumerate() {
            let overwrite = || self.probe.overwrite_table(table, &quiz.table);
            let read =
                entries_read(overwrite, self.api, self.probe, target, attributes).ok().filter(|it| !it.is_empty())?;
            for &(predicate, proof) in &quiz.proofs {
                let holds_with = answers.entry(predicate).or_default();
                if read.iter().any(|entry| entry.table == table && entry.offset == proof) {
                    holds_with.insert(setting);
                }
            }
        }
        Some(answers)
    }
}
