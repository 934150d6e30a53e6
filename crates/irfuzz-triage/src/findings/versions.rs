//! Tries a finding on other versions of LLVM, and puts the results in its files.

use std::{borrow::Cow, sync::Arc};

use anyhow::{Context, Result};
use irfuzz_llvm::{Limits, Version};

use super::{
    Finding, Folder, Status,
    folder::{RIGHT_CODE, TEST, WRONG_CODE},
    lit::LitTest,
};
use crate::{
    Class, Depth, Report, Reproducer, Toolchain, Verdict,
    assembly::code_of,
    files,
    import::{self, Refusal},
    versions::{Trend, VersionResult},
};

/// The input as one version needs it written, and that version's assembly.
struct VersionOutput {
    version: Version,
    is_right: bool,
    ir: String,
    assembly: String,
}

impl Folder {
    /// Gives the finding as it is afterwards. `limits` gives those for an input of some size.
    pub fn try_versions(&self, toolchains: &[Arc<dyn Toolchain>], limits: impl Fn(usize) -> Limits) -> Result<Finding> {
        let mut finding = self.load()?.context("it is gone")?;
        let path = self.best_input();
        let input = import::read(&path).with_context(|| format!("cannot try {}", path.display()))?;
        let kind = finding.oracle()?;
        let target = finding.target()?;
        let seen = finding.report(String::new());
        let mut outputs = Vec::new();
        for toolchain in toolchains {
            let version = toolchain.version().to_string();
            let started = Reproducer::start(Arc::clone(toolchain), kind, &target, limits(input.len()));
            let tried = started.and_then(|mut reproducer| judge(&mut reproducer, &seen, &input, &mut outputs));
            let details = &mut finding.details;
            details.version_reasons.remove(&version);
            details.version_reasons.extend(tried.as_ref().err().map(|error| (version.clone(), format!("{error:#}"))));
            details.versions.insert(version, tried.unwrap_or(VersionResult::NotApplicable));
        }

        let _lock = self.lock();
        let mut saved = self.load()?.context("it is gone")?;
        saved.set_versions(finding);
        if saved.details.status == Status::Confirmed {
            self.use_outputs(&saved, &outputs)?;
        }
        self.write_report(&saved)?;
        self.save(&saved).map(|()| saved)
    }

    /// The test forbids each version's wrong code. It has the input as the oldest right version spells it, which the
    /// newer ones read too.
    fn use_outputs(&self, finding: &Finding, outputs: &[VersionOutput]) -> Result<()> {
        let right = || outputs.iter().filter(|it| it.is_right);
        let Some(oldest) = right().min_by_key(|it| it.version).or(outputs.iter().min_by_key(|it| it.version)) else {
            return Ok(());
        };
        let others = outputs.iter().filter(|it| !it.is_right).map(|it| it.assembly.clone());
        let wrong = Vec::from_iter(self.read(WRONG_CODE)?.into_iter().chain(others));
        files::write(
            &self.0.join(TEST),
            LitTest { finding, target: &finding.target()?, ir: &oldest.ir }.write(&wrong),
        )?;
        match right().max_by_key(|it| it.version) {
            Some(newest) if finding.class == Class::WrongCode && self.read(RIGHT_CODE)?.is_none() => {
                let module = irfuzz_ir::parse(&newest.ir).unwrap_or_default();
                files::write(&self.0.join(RIGHT_CODE), code_of(&newest.assembly, &module))
            }
            _ => Ok(()),
        }
    }
}

/// The error says why this version cannot judge the input.
fn judge(
    reproducer: &mut Reproducer,
    seen: &Report,
    input: &[u8],
    outputs: &mut Vec<VersionOutput>,
) -> Result<VersionResult> {
    let refused = |refusal: Refusal| anyhow::anyhow!(refusal.about("the input".as_ref()));
    let input: Cow<_> = reproducer.adapt(input)?.map_err(refused)?;
    let mut verdict = reproducer.oracle.check_for(seen, &input, reproducer.limits, Depth::Full)?;
    // A stray read may do no harm in our process, and still end `llc`.
    if matches!(verdict, Verdict::Passes) && reproducer.kind.is_llc() {
        let of_llc = reproducer.oracle.corroborate(&input, seen, reproducer.limits)?.llc_failure;
        verdict = of_llc.map_or(verdict, |report| Verdict::Fails(report.into()));
    }
    let result = match verdict {
        Verdict::Refused(refusal) => return Err(refused(refusal)),
        Verdict::Fails(report) => VersionResult::of_failure(&reproducer.classify(&input, *report)?.1),
        Verdict::Unchecked(_) => VersionResult::Unchecked,
        Verdict::Passes => VersionResult::Ok,
    };
    let is_right = result == VersionResult::Ok;
    if is_right || result == VersionResult::Fails(Class::WrongCode) {
        let version = reproducer.toolchain.version();
        let assembly = reproducer.oracle.compiler().assembly(&input, reproducer.limits)?;
        let syntax = reproducer.backend().syntax;
        let ir = String::from_utf8(input.into()).ok().map(|text| syntax.translate(&text).unwrap_or(text));
        outputs.extend(ir.zip(assembly).map(|(ir, assembly)| VersionOutput { version, is_right, ir, assembly }));
    }
    Ok(result)
}

impl Finding {
    fn set_versions(&mut self, tried: Self) {
        let details = &mut self.details;
        details.version_reasons = tried.details.version_reasons;
        details.versions = tried.details.versions;
        details.versions.entry(self.llvm_version.clone()).or_insert(VersionResult::Fails(self.class.clone()));
        let standings =
            details.versions.iter().filter_map(|(version, it)| Some((Version::parse(version)?, it.clone())));
        let trend = Trend::of(standings.collect());
        details.trend = trend.map(|trend| trend.to_string());
        trend.into_iter().for_each(|trend| trend.apply_to(&mut self.rank));
    }
}
