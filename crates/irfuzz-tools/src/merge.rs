//! Combines output directories.
//!
//! A count in the result is the sum over the sources, or what it was before if that is more. So merging the same
//! directories again, as they grow, counts nothing twice.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use irfuzz_engine::{
    marks::PatternMarks,
    output::{self, OutputDirectory, TargetDirectory},
    progress::Progress,
    stats::{RunDescription, Stats, TIMELINE},
    sweep::SweepMatrix,
};
use irfuzz_triage::{ExcusedFailures, Folder, files};

/// How many directories were read, and what the result has.
pub struct Merged {
    pub directories: usize,
    pub targets: usize,
    pub files: usize,
    pub bugs: usize,
}

/// Each path is an output directory, or a directory of shards.
pub fn merge(paths: &[PathBuf], into: &Path) -> Result<Merged> {
    let mut sources = Vec::new();
    for path in paths {
        let shards = OutputDirectory::shards_in(path)?;
        sources.extend(if shards.is_empty() { Some(OutputDirectory::open(path)?) } else { OutputDirectory::at(path)? });
        sources.extend(shards);
    }
    let output = OutputDirectory::create(into)?;
    let mut seen = vec![fs::canonicalize(output.path())?];
    sources.retain(|source| {
        fs::canonicalize(source.path()).is_ok_and(|path| (!seen.contains(&path)).then(|| seen.push(path)).is_some())
    });

    let mut targets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for source in &sources {
        source.targets()?.into_iter().for_each(|path| targets.entry(files::name_of(&path)).or_default().push(path));
        copy_missing(&source.tables(), &output.tables())?;
    }
    let mut progress = Progress::new("merging", targets.len());
    let mut files = 0;
    for (name, parts) in &targets {
        progress.step();
        let directory = output.claim(name)?;
        parts.iter().try_for_each(|part| copy_missing(&output::corpus_of(part), &directory.corpus()))?;
        directory.recount()?;
        merge_figures(parts, &directory)?;
        files += directory.corpus_size();
    }
    drop(progress);
    ExcusedFailures::merge(&Vec::from_iter(sources.iter().map(OutputDirectory::excused)), &output.excused())?;
    let bugs = merge_findings(&sources, &output)?;
    Ok(Merged { directories: sources.len(), targets: targets.len(), files, bugs })
}

/// For files whose names stand for their contents.
fn copy_missing(from: &Path, to: &Path) -> Result<()> {
    fs_err::create_dir_all(to)?;
    for file in files::list(from)?.into_iter().filter(|file| file.is_file()) {
        let copy = to.join(file.file_name().unwrap_or_default());
        // A campaign that is still running may have replaced the file.
        if !copy.exists() {
            files::copy(&file, &copy).or_else(|error| if file.exists() { Err(error) } else { Ok(()) })?;
        }
    }
    Ok(())
}

/// Only LLVM could say what the files cover together, so the coverage is that of the best part. The patterns are known
/// one by one, and are joined. Coverage under another version of LLVM than the newest is left out.
fn merge_figures(parts: &[PathBuf], directory: &TargetDirectory) -> Result<()> {
    let load = |path: &PathBuf| Some(Stats::load(path).transpose()?.map(|stats| (stats, path.clone())));
    let before = load(&directory.path().into()).transpose()?;
    let mut parts = parts.iter().filter_map(load).collect::<Result<Vec<_>>>()?;
    let sum = parts.iter().fold(Stats::default(), |sum, (stats, _)| Stats {
        seconds: sum.seconds.max(stats.seconds),
        ..stats.after(&sum)
    });
    let counts = before
        .iter()
        .map(|(stats, _)| stats.clone())
        .find(|before| before.inputs.runs > sum.inputs.runs)
        .unwrap_or(sum);
    parts.extend(before);
    let rank = |stats: &Stats| (irfuzz_llvm::Version::parse(&stats.about.llvm_version), stats.coverage.table_read);
    let Some((best, best_path)) = parts.iter().max_by_key(|(stats, _)| rank(stats)) else { return Ok(()) };

    let mut coverage = best.coverage;
    let mut marks = PatternMarks::load(best_path)?;
    let mut matrix = SweepMatrix::load(best_path)?;
    for (stats, path) in parts.iter().filter(|(stats, _)| stats.about.llvm_version == best.about.llvm_version) {
        coverage = coverage.or_more(stats.coverage);
        if let Some(other) = PatternMarks::load(path)? {
            marks = marks.map(|it| it.join(&other));
        }
        matrix = matrix.into_iter().chain(SweepMatrix::load(path)?).reduce(SweepMatrix::join);
    }
    coverage.patterns_selected = coverage.patterns_selected.max(marks.as_ref().map(PatternMarks::covered));
    let checked = marks.as_ref().map(|it| it.checked.len()).filter(|&count| count > 0);
    coverage.patterns_checked = coverage.patterns_checked.max(checked);
    marks.iter().try_for_each(|marks| marks.save(directory))?;
    matrix.iter().try_for_each(|matrix| matrix.save(directory))?;
    if best_path.join(TIMELINE).exists() {
        files::copy(&best_path.join(TIMELINE), &directory.path().join(TIMELINE))?;
    }
    let about = RunDescription { llvm_version: best.about.llvm_version.clone(), ..counts.about };
    Stats { coverage, about, ..counts }.save(directory)
}

/// Gives the number of bugs. Two findings with one cause become one, whatever their ids.
fn merge_findings(sources: &[OutputDirectory], output: &OutputDirectory) -> Result<usize> {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    let mut merged =
        BTreeMap::from_iter(Folder::all_in(&output.findings())?.into_iter().map(|(it, finding)| (it.name(), finding)));
    for source in sources {
        let _lock = files::lock(&source.findings());
        for (from, finding) in
            Folder::all_in(&source.findings())?.into_iter().chain(Folder::samples_in(&source.findings())?)
        {
            let same = merged.iter().find(|(_, other)| other.has_cause_of(&finding)).map(|(name, _)| name.clone());
            let name = same.filter(|_| !merged.contains_key(&from.name())).unwrap_or_else(|| from.name());
            let count = counts.entry(name.clone()).or_default();
            *count += finding.count;
            let folder = Folder(output.findings().join(&name));
            folder.merge_from(&from, finding, *count)?;
            merged.extend(folder.load()?.map(|finding| (name, finding)));
        }
    }
    Ok(merged.values().filter(|finding| finding.is_confirmed_bug()).count())
}
