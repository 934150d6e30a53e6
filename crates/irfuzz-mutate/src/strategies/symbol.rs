//! Gives functions and variables the linkages, sections and aliases that front ends give them.

use irfuzz_ir::{Attribute, Constant, Global, Literal, Type};

use crate::{editor::Editor, rule::Rule};

const FUNCTION_LINKAGES: [&str; 7] = ["internal", "private", "weak", "weak_odr", "linkonce_odr", "hidden", "protected"];
const VARIABLE_LINKAGES: [&str; 7] =
    ["private", "private", "internal", "common", "weak_odr", "linkonce_odr", "protected"];

pub fn apply(editor: &mut Editor) -> Option<()> {
    match editor.random.below(5) {
        0 if editor.function.linkage.is_empty() => {
            editor.function.linkage.push(editor.random.one_of(FUNCTION_LINKAGES))
        }
        1 => editor.function.add_clause(Attribute::clause("align", editor.random.one_of([2, 16, 64]))),
        _ => {
            let variable = variable(editor)?;
            keep(editor, variable);
        }
    }
    Some(())
}

/// As an inline function or a template has.
pub fn comdat(editor: &mut Editor) -> Option<()> {
    let function = &mut editor.function;
    (function.linkage.is_empty() && !function.clauses.has("comdat")).then_some(())?;
    let has_comdat = |name: &str| name.strip_prefix('$') == Some(function.name.as_str());
    (!editor.module.entities.iter().filter_map(|it| it.name.as_deref()).any(has_comdat)).then_some(())?;
    function.linkage.push("linkonce_odr");
    function.add_clause("comdat".into());
    editor.module.add_comdat(&function.name);
    Some(())
}

pub fn section(editor: &mut Editor) -> Option<()> {
    if editor.random.flip() {
        editor.function.add_clause(Attribute::clause("section", r#"".text.hot""#));
        return Some(());
    }
    let mut variable = variable(editor).filter(|it| !it.linkage.has("common"))?;
    variable
        .clauses
        .push(Attribute::clause("section", if variable.constant { r#"".rodata.a""# } else { r#"".data.a""# }));
    keep(editor, variable);
    Some(())
}

pub fn alias(editor: &mut Editor) -> Option<()> {
    let variable = variable(editor).filter(|it| !it.linkage.has("common"))?;
    editor.module.globals.push(variable.clone());
    let alias = editor.module.add_alias(&variable);
    editor.load_from(&Type::I32, alias.into());
    Some(())
}

/// A value, a string or a table of addresses.
fn variable(editor: &mut Editor) -> Option<Global> {
    let initialiser = match editor.random.below(4) {
        0 => Constant::bytes(&b"text\0"[editor.random.below(5)..]),
        1 => {
            let address = editor.global(&Type::I32);
            let inner = address.as_symbol().filter(|_| *address.ty() == Type::PTR).map(|it| Constant::displaced(it, 2));
            let ty = Type::array(2, address.ty().clone());
            Constant::new(ty, Literal::Elements(vec![inner.unwrap_or(address.clone()), address]))
        }
        _ => {
            let ty = editor.ty(Rule::Any).filter(|ty| !ty.is_scalable())?;
            editor.constant(&ty)
        }
    };
    let space = editor.capabilities.layout.global_space;
    let mut variable = Global::new(editor.module.fresh_symbol("g"), initialiser.ty().clone(), space);
    let linkage = editor.random.one_of(VARIABLE_LINKAGES);
    variable.linkage.push(linkage);
    variable.constant = linkage != "common" && editor.random.flip();
    variable.initialiser = Some(if linkage == "common" { Constant::zero(&variable.ty) } else { initialiser });
    if editor.random.flip() {
        variable.linkage.push("unnamed_addr");
    }
    Some(variable)
}

fn keep(editor: &mut Editor, variable: Global) {
    let address = variable.address();
    editor.module.globals.push(variable);
    editor.store(address.into());
}
