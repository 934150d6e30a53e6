//! A stage sees the inputs that have compiled, and does its work in steps between batches. No stage knows of another.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Llvm, Trace};

use crate::{
    focus::{Flagged, Relevance},
    sources::{Input, Runnable, Source},
    state::State,
    sweep::SweptCell,
};

/// Starts a stage, or gives `None` if the run's options or its target have no use for it.
pub type StartStage = fn(&Llvm, &mut State) -> Result<Option<Box<dyn Stage>>>;

pub trait Stage {
    /// Tells its part of a checkpoint from the others.
    fn name(&self) -> &'static str {
        std::any::type_name::<Self>()
    }

    /// Hears which source the next batch comes from.
    fn begin_batch(&mut self, _source: &dyn Source) {}

    /// Says whether a new input is worth compiling, and may give it a runnable form.
    fn admit(&mut self, _input: &mut Input) -> bool {
        true
    }

    fn see(&mut self, _batch: &CompiledBatch, _state: &mut State) -> Result<()> {
        Ok(())
    }

    fn see_flagged(&mut self, _flagged: &mut Flagged) {}

    /// The share of the campaign's time that it may have for its steps now, from [`weights`](crate::weights).
    fn share(&self, _state: &State) -> f64 {
        0.0
    }

    /// Works for about a [slice](crate::examinations::SLICE). Says whether there was anything to do.
    fn step(&mut self, _state: &mut State) -> Result<bool> {
        Ok(false)
    }

    /// Does what must not wait for the campaign's next turn, since there may be none.
    fn end_turn(&mut self, _state: &mut State) -> Result<()> {
        Ok(())
    }

    /// Works on the user's seeds whatever its share, and says whether any still wait.
    fn check_seeds(&mut self, _state: &mut State) -> Result<bool> {
        Ok(false)
    }

    /// What it needs in order to go on after a checkpoint.
    fn save(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn restore(&mut self, _saved: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Ends its processes until they are needed again.
    fn sleep(&mut self) {}
}

/// Inputs that have compiled as one module.
pub struct CompiledBatch<'a> {
    pub arrival: Arrival,
    pub inputs: Vec<CompiledInput>,
    pub text: &'a str,
    /// The module's object, if its inputs have runnable forms.
    pub object: Option<Rc<[u8]>>,
    /// The work on the module as a whole, if that has covered something new.
    pub new_overhead: Option<Trace>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// From a source.
    Generated,
    /// From a file that an earlier run has added to the corpus.
    Replayed,
    Seed,
}

pub struct CompiledInput {
    pub module: Rc<Module>,
    /// What was compiled in place of the module.
    pub runnable: Option<Runnable>,
    pub trace: Trace,
    /// Whether it has covered something new. A file of the corpus and a seed count as having done so.
    pub is_new: bool,
    /// Only with a focus.
    pub relevance: Option<Relevance>,
    pub cell: Option<SweptCell>,
}

impl CompiledInput {
    pub fn as_compiled(&self) -> &Module {
        self.runnable.as_ref().map_or(&self.module, |runnable| &runnable.module)
    }
}
