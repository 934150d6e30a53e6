//! Adds or removes an attribute of a function, of one of its parameters, or of its result.

use irfuzz_ir::{Attribute, Attributes, Function, Type};

use crate::{
    Dialect,
    dice::Dice,
    editor::Editor,
    rule::Rule,
    tables::{
        attributes::{ATTRIBUTES, Argument, AttributeRow, Place, REQUIREMENTS, UNIQUE, fits},
        conventions,
    },
};

pub fn apply(editor: &mut Editor) -> Option<()> {
    if editor.dice.percent(15) {
        return remove(&mut editor.function.attributes, &mut editor.dice);
    }
    // Callers repeat the attributes of parameters, so those change only while there are none.
    let whole_signature = editor.signature_is_open();
    add(&mut editor.function, whole_signature, &mut editor.dice, editor.dialect)
}

pub fn add(function: &mut Function, whole_signature: bool, dice: &mut Dice, dialect: &Dialect) -> Option<()> {
    let possible = |row: &&AttributeRow| {
        row.suits(dialect)
            && (whole_signature || matches!(row.place, Place::Function))
            && sites(function, row).next().is_some()
    };
    let row = dice.choose(ATTRIBUTES.iter().filter(possible))?;
    let attribute = match row.argument {
        Argument::None => Attribute::from(row.name),
        Argument::Suffix(suffixes) => format!("{}{}", row.name, dice.pick(suffixes)?).as_str().into(),
        Argument::Type => Attribute::with_argument(row.name, Rule::Aggregate.invent(dice, dialect, &[])?),
    };
    let attributes = match dice.pick(sites(function, row))? {
        Site::Function => &mut function.attributes,
        Site::Result => &mut function.return_attributes,
        Site::Parameter(number) => &mut function.params[number].attributes,
    };
    attributes.push(attribute);
    for (_, needed) in REQUIREMENTS.iter().filter(|(name, _)| *name == row.name) {
        if !attributes.has(needed) {
            attributes.push(*needed);
        }
    }
    Some(())
}

enum Site {
    Function,
    Result,
    Parameter(usize),
}

/// Everywhere that the attribute can go.
fn sites(function: &Function, row: &AttributeRow) -> impl Iterator<Item = Site> {
    let (name, result) = (row.name, &function.return_type);
    let on_function = matches!(row.place, Place::Function) && fits(name, &function.attributes);
    let on_result = matches!(row.place, Place::Value(suits) if *result != Type::Void && suits(result))
        && fits(name, &function.return_attributes);
    let on_parameter = move |number: &usize| {
        let (Place::Value(suits) | Place::Parameter(suits)) = row.place else { return false };
        let (param, is_callable) = (&function.params[*number], conventions::of(function).is_some_and(|it| it.callable));
        let ty = &function[param.value].ty;
        let is_taken = UNIQUE.contains(&name) && function.params.iter().any(|param| param.attributes.has(name));
        let fits_signature = match name {
            "returned" => ty == result,
            "sret" => *number == 0 && *result == Type::Void && is_callable,
            "byval" => is_callable,
            _ => true,
        };
        suits(ty) && fits(name, &param.attributes) && !is_taken && fits_signature
    };
    let parameters = (0..function.params.len()).filter(on_parameter).map(Site::Parameter);
    on_function.then_some(Site::Function).into_iter().chain(on_result.then_some(Site::Result)).chain(parameters)
}

/// Removes one of the attributes that the table has, unless something depends on it.
fn remove(attributes: &mut Attributes, dice: &mut Dice) -> Option<()> {
    let is_needed = |name: &str| {
        name == "strictfp" || REQUIREMENTS.iter().any(|&(by, needed)| needed == name && attributes.has(by))
    };
    let name =
        dice.pick(ATTRIBUTES.iter().map(|row| row.name).filter(|name| attributes.has(name) && !is_needed(name)))?;
    attributes.remove(&[name]);
    Some(())
}
