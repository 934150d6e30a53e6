//! Reads what stands at the top level of a module.

use super::{Parser, Result, TokenKind, body::Body, keywords::Prefix, stable_name, value::symbol};
use crate::{Attributes, DataLayout, Entity, Function, Global, Module};

impl Parser<'_> {
    pub(super) fn module(&mut self) -> Result<Module> {
        let mut module = Module::default();
        loop {
            match (self.token.kind, self.token.text) {
                (TokenKind::End, _) => return Ok(module),
                (_, "source_filename" | "attributes") => self.skip_line()?,
                (_, "target") => self.target(&mut module)?,
                (_, "define" | "declare") => module.functions.push(self.function()?),
                (TokenKind::Global, _) => match self.global()? {
                    Some(global) => module.globals.push(global),
                    None => module.entities.push(self.entity()?),
                },
                (TokenKind::Local | TokenKind::Comdat | TokenKind::Metadata, _) => module.entities.push(self.entity()?),
                (_, "module") => self.assembly(&mut module)?,
                _ => return self.expected("a function, a global or another top-level entity"),
            }
        }
    }

    fn target(&mut self, module: &mut Module) -> Result<()> {
        self.next();
        let is_triple = self.eat("triple");
        if !is_triple {
            self.expect("datalayout")?;
        }
        self.expect("=")?;
        let text = self.expect_kind(TokenKind::String, "a string")?.trim_start_matches('c').trim_matches('"');
        if is_triple {
            module.triple = text.into();
        } else {
            module.data_layout = DataLayout::new(text);
            self.program_space = module.data_layout.program_space;
        }
        Ok(())
    }

    /// From LLVM 23 on, one `module asm` may have properties in brackets, and many lines.
    fn assembly(&mut self, module: &mut Module) -> Result<()> {
        let keywords = self.capture(|parser| {
            parser.expect("module")?;
            parser.expect("asm")?;
            if parser.at("(") { parser.skip_group() } else { Ok(()) }
        })?;
        while self.token.kind == TokenKind::String {
            module.entities.push(Entity { name: None, line: format!("{keywords} {}", self.next().text).into() });
        }
        Ok(())
    }

    fn entity(&mut self) -> Result<Entity> {
        let name = match self.token.kind {
            _ if self.second().text != "=" => return self.expected("a definition"),
            TokenKind::Local | TokenKind::Global => stable_name(self.token.text),
            _ => self.token.text.into(),
        };
        Ok(Entity { name: Some(name), line: self.capture(Self::skip_line)? })
    }

    /// Consumes nothing if the line is an alias or an ifunc.
    fn global(&mut self) -> Result<Option<Global>> {
        let name = self.next();
        self.expect("=")?;
        let mut linkage = self.attributes(|parser| {
            matches!(
                parser.token.text,
                "addrspace" | "externally_initialized" | "global" | "constant" | "alias" | "ifunc"
            )
        })?;
        if self.at("alias") || self.at("ifunc") {
            self.seek(name.start);
            return Ok(None);
        }
        let is_declaration = linkage.has_any(&["external", "extern_weak"]);
        linkage.remove(&["external"]);
        let address_space = self.address_space()?.unwrap_or_default();
        let externally_initialised = self.eat("externally_initialized");
        let constant = self.eat("constant");
        if !constant {
            self.expect("global")?;
        }
        let ty = self.ty()?;
        let initialiser = if is_declaration { None } else { Some(self.constant(ty.clone())?) };
        let mut clauses = Attributes::default();
        while self.eat(",") {
            clauses.push(self.attribute()?);
        }
        let attributes = self.attributes(|_| false)?;
        let name = symbol(name.text);
        Ok(Some(Global {
            name,
            linkage,
            address_space,
            externally_initialised,
            constant,
            ty,
            initialiser,
            clauses,
            attributes,
        }))
    }

    fn function(&mut self) -> Result<Function> {
        let is_definition = self.next().text == "define";
        let early_metadata = self.attachments()?;
        let Prefix { linkage, convention, return_attributes } = self.prefix()?;
        let return_type = self.ty()?;
        let name = self.expect_kind(TokenKind::Global, "a function's name")?;

        let mut body = Body::new(Function::new(symbol(name), return_type, self.program_space), name);
        self.expect("(")?;
        self.list(")", |parser| {
            if parser.eat("...") {
                body.function.variadic = true;
                return Ok(());
            }
            let ty = parser.ty()?;
            let attributes = parser.attributes(|_| false)?;
            let value = body.function.add_param(ty, attributes);
            if parser.token.kind == TokenKind::Local {
                body.name_param(parser.next().text, value);
            }
            Ok(())
        })?;

        let function = &mut body.function;
        (function.linkage, function.convention, function.return_attributes) = (linkage, convention, return_attributes);
        if self.token.text.ends_with("unnamed_addr") {
            function.unnamed_address = Some(self.attribute()?);
        }
        function.address_space = self.address_space()?.unwrap_or(self.program_space);
        function.attributes = self.function_attributes()?;
        function.clauses = self.attributes(|_| false)?;
        function.metadata = if is_definition { self.attachments()? } else { early_metadata };
        if is_definition {
            self.body(&mut body)?;
        }
        Ok(body.function)
    }
}
