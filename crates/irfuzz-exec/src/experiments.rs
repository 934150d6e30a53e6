//! Runs one function again under other conditions, to find out where its wrong code comes from.

use irfuzz_ir::{Function, Module};
use irfuzz_llvm::{Emit, Instrumentation, OptLevel, Outcome, Selector, Target, Worker};

use crate::{Executor, FunctionVerdict, Result, Skip, Subject, harness::harness, runtime, session::Session};

impl Executor {
    /// Compiles a subject and the harness of one of its functions, with more of LLVM's options. Gives the output, and
    /// what LLVM printed.
    pub fn emit_with(
        &mut self,
        subject: &Subject,
        function: usize,
        emit: Emit,
        options: &[String],
    ) -> Result<Option<(Vec<u8>, String)>> {
        let module = Module { syntax: self.worker.backend().syntax, ..subject.harnessed(&[function]) };
        let outcome = self.worker.emit_with_options(module.to_string().as_bytes(), emit, options)?;
        Ok(if let Outcome::Done(output) = outcome { Some(output) } else { None })
    }

    /// The verdict on one function when LLVM has more options.
    pub fn check_with(&mut self, subject: &Subject, function: usize, options: &[String]) -> Result<FunctionVerdict> {
        match self.emit_with(subject, function, Emit::Object, options)? {
            Some((object, _)) => self.run_objects(subject, function, &[&object]),
            None => Ok(FunctionVerdict::Skipped(Skip::DoesNotCompile(options.join(" ")))),
        }
    }

    /// Finds out whether a function goes wrong only because LLVM miscompiles the harness that calls it. The two are
    /// compiled apart, each for the target and at another level, and the fault must follow the harness.
    ///
    /// If it does, this gives the verdict on the function itself, and the module with that caller in it.
    pub fn blame_harness(&mut self, subject: &Subject, function: usize) -> Result<Option<(FunctionVerdict, Module)>> {
        let halves = halves(subject, function);
        let mut reference = self.reference.take().map_or_else(|| self.start_reference(), Ok)?;
        let tested = objects_of(&mut self.worker, &halves)?;
        let other = objects_of(&mut reference, &halves)?;
        self.reference = Some(reference);
        let (Some([callee, caller]), Some([other_callee, other_caller])) = (tested, other) else { return Ok(None) };

        let of_callee = self.run_objects(subject, function, &[&callee, &other_caller])?;
        if !matches!(of_callee, FunctionVerdict::Agrees(_))
            || !matches!(self.run_objects(subject, function, &[&other_callee, &caller])?, FunctionVerdict::Wrong(_))
        {
            return Ok(None);
        }
        let mut module = subject.module().clone();
        let mut caller = harness(subject.function(function), self.machine());
        caller.name = module.fresh_symbol("caller");
        module.functions.push(caller);
        Ok(Some((of_callee, module)))
    }

    fn start_reference(&self) -> Result<Worker> {
        let is_usual =
            self.target.opt_level != OptLevel::O0 && matches!(self.target.selector, None | Some(Selector::Dag));
        let opt_level = if is_usual { OptLevel::O0 } else { OptLevel::O2 };
        let target = Target { opt_level, selector: Some(Selector::Dag), ..self.target.clone() };
        let mut worker = Worker::start(&self.llvm, &target, Instrumentation::Off)?;
        worker.limits = self.worker.limits;
        Ok(worker)
    }

    fn run_objects(&mut self, subject: &Subject, function: usize, objects: &[&[u8]]) -> Result<FunctionVerdict> {
        match self.runtime.link(objects)? {
            Ok(linked) => Session::new(&self.runtime, linked).check(subject, function, ""),
            Err(complaint) => Ok(FunctionVerdict::Skipped(Skip::DoesNotLink(complaint))),
        }
    }
}

/// The subject without the function's harness, and that harness alone.
fn halves(subject: &Subject, function: usize) -> [Module; 2] {
    let mut callees = subject.harnessed(&[function]);
    let harness = callees.functions.pop().expect("the harness is the last");
    callees.functions.iter_mut().for_each(|it| it.linkage.remove(&["internal"]));
    let functions = callees.functions.iter().map(Function::declaration).chain([harness]).collect();
    let mut caller = Module { functions, globals: Vec::new(), ..callees.clone() };
    caller.entities.retain(|entity| entity.name.as_ref().is_some_and(|name| name.starts_with('%')));
    [callees, caller]
}

fn objects_of(worker: &mut Worker, [first, second]: &[Module; 2]) -> Result<Option<[Vec<u8>; 2]>> {
    let first = runtime::compile(worker, first.clone(), Emit::Object)?.ok();
    let second = runtime::compile(worker, second.clone(), Emit::Object)?.ok();
    Ok(first.zip(second).map(Into::into))
}
