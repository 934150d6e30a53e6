//! A job that does one examination after another, so that its processes outlast each.

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::Duration,
};

use anyhow::Result;
use irfuzz_llvm::job::{self, SlicedJob};

use super::{
    Finding,
    conclusion::{Conclusion, ExaminationTask, Examiner},
};
use crate::{ExaminationOptions, Workshop};

pub struct ExaminerThread {
    pub job: SlicedJob<()>,
    tasks: Sender<ExaminationTask>,
    conclusions: Receiver<Result<Conclusion>>,
    /// The oracle and the `llc_args` of its latest task.
    latest: (String, Vec<String>),
}

impl ExaminerThread {
    /// All its tasks must have these options.
    pub fn new(examiner: Examiner, options: ExaminationOptions) -> Result<Self> {
        let (tasks, given) = mpsc::channel();
        let (done, conclusions) = mpsc::channel();
        let job = SlicedJob::new(options.clock, move || {
            let mut workshop = Workshop::new(Arc::clone(&examiner.toolchain), options.limits);
            while let Ok(task) = given.try_recv() {
                let _ = done.send(examiner.examine(&task, &mut workshop));
                job::pause();
            }
        })?;
        Ok(Self { job, tasks, conclusions, latest: Default::default() })
    }

    /// Higher if more of the processes that it has kept would serve this finding.
    pub fn suitability_for(&self, finding: &Finding) -> impl Ord + use<> {
        (self.latest.0 == finding.oracle, self.latest.1 == finding.llc_args)
    }

    /// The last task must be over.
    pub fn begin(&mut self, task: ExaminationTask, finding: &Finding) {
        self.latest = (finding.oracle.clone(), finding.llc_args.clone());
        self.tasks.send(task).expect("the job waits for its next slice");
    }

    /// Works for about this long, and gives the conclusion if the task is over.
    pub fn run(&mut self, slice: Duration) -> Option<Result<Conclusion>> {
        self.job.run(slice);
        self.conclusions.try_recv().ok()
    }
}
