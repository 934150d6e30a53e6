//! The harnesses that call through a pointer. Each is compiled once, for all the functions with its signature.

use std::rc::Rc;

use irfuzz_ir::{Module, Symbol};
use rustc_hash::FxHashMap;

use crate::{
    Result, Subject,
    compilers::{Compilers, Role},
    harness::indirect_harness,
};

/// This many harnesses share an object file.
const PER_OBJECT: usize = 48;
/// When there are this many, all are forgotten, since a program links the whole object of each that it needs.
const MOST_HARNESSES: usize = 4096;

#[derive(Clone)]
pub struct SharedHarness {
    pub name: String,
    pub object: Rc<[u8]>,
}

/// By their text. A harness that LLVM fails on is `None`.
#[derive(Default)]
pub struct SharedHarnesses(FxHashMap<String, Option<SharedHarness>>);

impl SharedHarnesses {
    /// The harness of each function, which is given by its subject and its number.
    pub fn for_each<'a>(
        &mut self,
        functions: impl Iterator<Item = (&'a Subject, usize)>,
        compilers: &mut Compilers,
    ) -> Result<Vec<Option<SharedHarness>>> {
        if self.0.len() > MOST_HARNESSES {
            self.0.clear();
        }
        let mut texts = Vec::new();
        let mut new = Vec::new();
        for (subject, number) in functions {
            let mut module = indirect_harness(subject.module(), subject.function(number), subject.machine());
            let text = module.to_string();
            if !self.0.contains_key(&text) {
                let name = format!("run.{}", self.0.len());
                module.functions.last_mut().expect("it has the harness").name = Symbol::from(name.as_str());
                self.0.insert(text.clone(), None);
                new.push((text.clone(), name, module));
            }
            texts.push(text);
        }
        new.chunks(PER_OBJECT).try_for_each(|chunk| self.compile(chunk, compilers))?;
        Ok(texts.iter().map(|text| self.0[text].clone()).collect())
    }

    /// Each harness comes with its text and its name. If LLVM fails, each half gets another try.
    fn compile(&mut self, harnesses: &[(String, String, Module)], compilers: &mut Compilers) -> Result<()> {
        let module = Module::link(harnesses.iter().map(|(.., module)| module));
        match compilers.objects([(Role::Tested, module)])? {
            Ok(mut objects) => {
                let object = Rc::<[u8]>::from(objects.remove(0));
                for (text, name, _) in harnesses {
                    self.0.insert(text.clone(), Some(SharedHarness { name: name.clone(), object: Rc::clone(&object) }));
                }
                Ok(())
            }
            Err(_) if harnesses.len() == 1 => Ok(()),
            Err(_) => harnesses.chunks(harnesses.len().div_ceil(2)).try_for_each(|half| self.compile(half, compilers)),
        }
    }
}
