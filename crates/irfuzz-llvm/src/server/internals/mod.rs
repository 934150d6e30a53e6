//! Every use of LLVM's C++ internals: mangled names, the layouts of objects, and the numbering of enums.
//!
//! None of it is stable, and a mangled name does not even fix a return type. So each use runs first in a child that
//! may die, and its answer is checked: see `checks` and `survey`. Nothing here is called unless it passed.

mod checked;
mod function;
pub mod machine;
pub mod names;
pub mod options;
pub mod signatures;
pub mod stack_dump;
pub mod subtarget;
pub mod symbols;

use self::function::StringRef;
pub use self::{
    checked::Checked,
    function::{Cause, CxxFunction},
};
