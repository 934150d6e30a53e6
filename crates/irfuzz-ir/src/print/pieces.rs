//! What the printers share.

use std::fmt::{self, Display, Formatter};

pub fn list<T>(
    f: &mut Formatter,
    items: impl IntoIterator<Item = T>,
    mut print: impl FnMut(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    for (number, item) in items.into_iter().enumerate() {
        if number > 0 {
            f.write_str(", ")?;
        }
        print(f, item)?;
    }
    Ok(())
}

pub fn ellipsis(f: &mut Formatter, items_before: usize) -> fmt::Result {
    f.write_str(if items_before == 0 { "..." } else { ", ..." })
}

/// Turns a closure into something that can be printed.
pub struct Shown<F>(pub F);

impl<F: Fn(&mut Formatter) -> fmt::Result> Display for Shown<F> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0(f)
    }
}

/// Prints a space and the item, if there is one.
pub struct Spaced<'a, T>(pub &'a Option<T>);

impl<T: Display> Display for Spaced<'_, T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |item| write!(f, " {item}"))
    }
}
