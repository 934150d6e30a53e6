//! Modules, and what they hold besides functions.

use std::fmt::Display;

use crate::{
    AddressSpace, Attributes, Constant, DataLayout, Function, Symbol, Syntax, Text, Type, attribute::suits_declaration,
};

/// A global variable, or its declaration if it has no initialiser.
#[derive(Clone, Debug)]
pub struct Global {
    pub name: Symbol,
    /// Linkage, visibility, `thread_local` and the like. `external` goes without saying.
    pub linkage: Attributes,
    pub address_space: AddressSpace,
    pub externally_initialised: bool,
    pub constant: bool,
    pub ty: Type,
    pub initialiser: Option<Constant>,
    /// `section`, `comdat`, `align`, metadata and the like.
    pub clauses: Attributes,
    pub attributes: Attributes,
}

impl Global {
    pub fn new(name: Symbol, ty: Type, address_space: AddressSpace) -> Self {
        Self {
            name,
            linkage: Attributes::default(),
            address_space,
            externally_initialised: false,
            constant: false,
            ty,
            initialiser: None,
            clauses: Attributes::default(),
            attributes: Attributes::default(),
        }
    }

    pub fn address(&self) -> Constant {
        Constant::address(&self.name, self.address_space)
    }

    /// What another module needs in order to use this variable.
    pub fn declaration(&self) -> Self {
        let mut declaration = Self { initialiser: None, ..self.clone() };
        declaration.linkage.retain(suits_declaration);
        declaration.clauses.retain(|clause| clause.name() == "align");
        declaration
    }
}

/// A top-level line that is kept as it came: a type, comdat, alias, metadata node or piece of assembly.
#[derive(Clone, Debug)]
pub struct Entity {
    /// What the line defines, with its sigil. Module assembly has no name.
    pub name: Option<Text>,
    pub line: Text,
}

impl Entity {
    pub(crate) fn new(name: &str, body: impl Display) -> Self {
        Self { name: Some(name.into()), line: format!("{name} = {body}").into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// Empty if the module names none.
    pub triple: Text,
    pub data_layout: DataLayout,
    pub syntax: Syntax,
    pub entities: Vec<Entity>,
    pub globals: Vec<Global>,
    pub functions: Vec<Function>,
}

impl Module {
    pub fn new(triple: &str, data_layout: DataLayout) -> Self {
        Self { triple: triple.into(), data_layout, ..Self::default() }
    }

    /// How many instructions there are.
    pub fn size(&self) -> usize {
        self.functions.iter().map(Function::size).sum()
    }

    pub fn definitions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.is_definition())
    }

    pub fn function(&self, name: &Symbol) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == *name)
    }

    /// Everything that `@` can name.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        let aliases = self.entities.iter().filter_map(|entity| entity.name.as_deref()?.strip_prefix('@'));
        let globals = self.globals.iter().map(|global| global.name.as_str());
        aliases.chain(globals).chain(self.functions.iter().map(|function| function.name.as_str()))
    }

    /// `prefix` and a number that no symbol has yet.
    pub fn fresh_symbol(&self, prefix: &str) -> Symbol {
        format!("{prefix}{}", next_number(self.symbols(), prefix)).as_str().into()
    }

    /// Adds a line of assembly, which must have no quotes or backslashes.
    pub fn add_assembly(&mut self, line: &str) {
        self.entities.push(Entity { name: None, line: format!("module asm \"{line}\"").into() });
    }

    /// Adds the comdat that a bare `comdat` clause of this symbol stands for.
    pub fn add_comdat(&mut self, owner: &Symbol) {
        self.entities.push(Entity::new(&format!("${}", owner.as_str()), "comdat any"));
    }

    /// Adds another name for a variable, and gives its address.
    pub fn add_alias(&mut self, variable: &Global) -> Constant {
        let name = self.fresh_symbol("g");
        self.entities
            .push(Entity::new(&name.to_string(), format_args!("alias {}, {}", variable.ty, variable.address())));
        Constant::address(&name, variable.address_space)
    }
}

pub(crate) fn next_number<'a>(names: impl Iterator<Item = &'a str>, prefix: &str) -> u64 {
    let numbers = names.filter_map(|name| name.strip_prefix(prefix)?.parse::<u32>().ok());
    numbers.max().map_or(0, |highest| u64::from(highest) + 1)
}
