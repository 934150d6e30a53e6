//! Reads a function's table of call sites, as C++'s personality routine does for an exception of no known type.

use gimli::{DW_EH_PE_omit, DwEhPe, EndianSlice, Error, Reader, RunTimeEndian, constants::*};

pub type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

pub enum Action {
    /// The pad's distance from the start of the function, and the selector.
    Land(u64, i64),
    Pass,
    /// The table has no entry for the call, which says that it cannot throw.
    Terminate,
}

/// `offset` is that of a call in its function.
pub fn action_at(mut table: Bytes, offset: u64, pointer_size: u8) -> gimli::Result<Action> {
    let pads_start = DwEhPe(table.read_u8()?);
    if pads_start != DW_EH_PE_omit {
        return Err(Error::UnknownPointerEncoding(pads_start));
    }
    let type_encoding = DwEhPe(table.read_u8()?);
    let types_end = if type_encoding == DW_EH_PE_omit { 0 } else { table.read_uleb128()? as usize };
    let types = table.slice().get(..types_end).unwrap_or_default();
    let encoding = DwEhPe(table.read_u8()?);
    let length = table.read_uleb128()?;
    let mut sites = table.split(length as usize)?;
    while !sites.is_empty() {
        let mut field = || match size_of(encoding, pointer_size) {
            Some(size) => sites.read_uint(size),
            None => sites.read_uleb128(),
        };
        let [start, length, pad] = [field()?, field()?, field()?];
        let action = sites.read_uleb128()? as usize;
        if !(start..start + length).contains(&offset) {
            continue;
        }
        let size = size_of(type_encoding, pointer_size).unwrap_or(1);
        let catches_all =
            |index: usize| types.rchunks(size).nth(index - 1).is_some_and(|it| it.iter().all(|&it| it == 0));
        let selector = match (pad, action) {
            (0, _) => None,
            (_, 0) => Some(0),
            _ => first_selector(table, action - 1, catches_all)?,
        };
        return Ok(selector.map_or(Action::Pass, |selector| Action::Land(pad, selector)));
    }
    Ok(Action::Terminate)
}

/// Follows a chain of actions. A catch-all or a filter takes the exception, and otherwise a cleanup does.
fn first_selector(actions: Bytes, mut start: usize, catches_all: impl Fn(usize) -> bool) -> gimli::Result<Option<i64>> {
    let mut selector = None;
    for _ in 0..actions.len() {
        let mut record = actions;
        record.skip(start)?;
        match record.read_sleb128()? {
            0 => selector = Some(0),
            index if index < 0 || catches_all(index as usize) => return Ok(Some(index)),
            _ => {}
        }
        let link = record.offset_from(actions);
        match record.read_sleb128()? {
            0 => break,
            distance => start = link.wrapping_add_signed(distance as isize),
        }
    }
    Ok(selector)
}

/// A LEB128 number has none.
#[allow(non_upper_case_globals)]
fn size_of(encoding: DwEhPe, pointer_size: u8) -> Option<usize> {
    match encoding.format() {
        DW_EH_PE_absptr => Some(pointer_size.into()),
        DW_EH_PE_udata4 | DW_EH_PE_sdata4 => Some(4),
        DW_EH_PE_udata8 | DW_EH_PE_sdata8 => Some(8),
        _ => None,
    }
}
