//! Prints modules. The text depends only on the module's structure and its [`Syntax`].

mod body;
mod pieces;
mod value;

use std::fmt::{self, Display, Formatter, Write};

use self::body::BodyPrinter;
pub(crate) use self::pieces::{Shown, list};
use self::pieces::{Spaced, ellipsis};
pub(crate) use self::value::mangle;
use crate::{
    AddressSpace, Attribute, Attributes, Function, Global, Module, Syntax,
    debug_info::{self, DebugScope, DebugUnit},
};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if !self.data_layout.as_str().is_empty() {
            writeln!(f, "target datalayout = \"{}\"", self.data_layout.as_str())?;
        }
        if !self.triple.is_empty() {
            writeln!(f, "target triple = \"{}\"", self.triple)?;
        }
        let lines = |metadata: bool| {
            self.entities.iter().map(|entity| &entity.line).filter(move |line| line.starts_with('!') == metadata)
        };
        paragraph(f, lines(false))?;
        let unit = DebugUnit::of(self);
        let global = |(number, global): (usize, &Global)| {
            let variable = unit.and_then(|_| debug_info::variable(global, number, self));
            let attachment = variable.map(|it| format!(", !dbg {it}")).unwrap_or_default();
            format!("{}{attachment}", Shown(|f: &mut Formatter| global.print(f, self.syntax)))
        };
        paragraph(f, self.globals.iter().enumerate().map(global))?;
        let mut after_declaration = false;
        for (number, function) in self.functions.iter().enumerate() {
            if function.is_definition() || !after_declaration {
                f.write_char('\n')?;
            }
            after_declaration = !function.is_definition();
            InModule { function, module: self, scope: unit.map(|unit| unit.scope(number)) }.fmt(f)?;
        }
        paragraph(f, lines(true))?;
        unit.map_or(Ok(()), |unit| unit.print(f, self))
    }
}

fn paragraph(f: &mut Formatter, lines: impl Iterator<Item = impl Display>) -> fmt::Result {
    for (number, line) in lines.enumerate() {
        writeln!(f, "{}{line}", if number == 0 { "\n" } else { "" })?;
    }
    Ok(())
}

/// In the default syntax.
impl Display for Global {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.print(f, Syntax::default())
    }
}

impl Global {
    fn print(&self, f: &mut Formatter, syntax: Syntax) -> fmt::Result {
        write!(f, "{} =", self.name)?;
        if self.initialiser.is_none() && !self.linkage.has("extern_weak") {
            f.write_str(" external")?;
        }
        write!(f, "{}{}", self.linkage, self.address_space.unless(AddressSpace(0)))?;
        if self.externally_initialised {
            f.write_str(" externally_initialized")?;
        }
        write!(f, " {} {}", if self.constant { "constant" } else { "global" }, self.ty)?;
        if let Some(initialiser) = &self.initialiser {
            write!(f, " {}", initialiser.untyped(syntax))?;
        }
        self.clauses.iter().try_for_each(|clause| write!(f, ", {clause}"))?;
        self.attributes.fmt(f)
    }
}

/// A function, and the module whose layout and syntax its text depends on.
pub(crate) struct InModule<'a> {
    pub function: &'a Function,
    pub module: &'a Module,
    /// There is one if it is printed with debug information.
    pub scope: Option<DebugScope>,
}

impl Display for InModule<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let function = self.function;
        let program_space = self.module.data_layout.program_space;
        let body = function.is_definition().then(|| BodyPrinter::new(function, self.module, self.scope));
        match body {
            Some(_) => f.write_str("define")?,
            None => write!(f, "declare{}", function.metadata)?,
        }
        write!(f, "{}{}{}", function.linkage, Spaced(&function.convention), function.return_attributes)?;
        write!(f, " {} {}(", function.return_type, function.name)?;
        list(f, &function.params, |f, param| {
            write!(f, "{}{}", function[param.value].ty, param.attributes)?;
            body.as_ref().map_or(Ok(()), |body| write!(f, " {}", body.name(param.value)))
        })?;
        if function.variadic {
            ellipsis(f, function.params.len())?;
        }
        write!(f, "){}{}", Spaced(&function.unnamed_address), function.address_space.unless(program_space))?;
        write!(f, "{}{}", function.attributes, function.clauses)?;
        match body {
            Some(body) => {
                let subprogram = self.scope.map(|scope| format!("!dbg !{}", scope.subprogram));
                write!(f, "{}{} {{\n{body}}}\n", function.metadata, Spaced(&subprogram))
            }
            None => f.write_char('\n'),
        }
    }
}

impl AddressSpace {
    /// Prints ` addrspace(N)`, unless that is the default.
    fn unless(self, default: Self) -> impl Display {
        struct Unless(AddressSpace, AddressSpace);
        impl Display for Unless {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                if self.0 == self.1 { Ok(()) } else { write!(f, " addrspace({})", self.0.0) }
            }
        }
        Unless(self, default)
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Each has a space before it.
impl Display for Attributes {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.iter().try_for_each(|attribute| write!(f, " {attribute}"))
    }
}
