//! The machine that runs the code is the target.
