//! CSV, as people and spreadsheets save it.

use csv::{ReaderBuilder, StringRecord};

use super::Hints;
use super::table::{Cell, Table};
use crate::demos::Recording;
use crate::demos::columns::plain;

/// The header must be among this many first lines.
const PREAMBLE: usize = 20;

pub fn read(text: &str, hints: Hints) -> Result<Recording, String> {
    let mut refusal = None;
    for delimiter in *b",;\t|" {
        let mut reader =
            ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
        let mut row = StringRecord::new();
        for _ in 0..PREAMBLE {
            if !reader.read_record(&mut row).map_err(|cause| cause.to_string())? {
                break;
            }
            let names: Vec<String> = row.iter().map(plain).collect();
            if names.iter().filter(|name| !name.is_empty()).count() < 2 || !hints.columns.could_head(&names) {
                continue;
            }
            // A title line may hold one of the names too.
            let mut table = match Table::new("CSV", names, hints.columns, delimiter != b',') {
                Ok(table) => table,
                Err(cause) => {
                    refusal.get_or_insert(cause);
                    continue;
                }
            };
            while reader.read_record(&mut row).map_err(|cause| cause.to_string())? {
                let is_unended = reader.position().byte() as usize == text.len() && !text.ends_with(['\n', '\r']);
                add(&mut table, &row, is_unended).map_err(|cause| {
                    // The reader's own line count trails by one after CRLF or a blank line.
                    let start = row.position().map_or(0, |position| position.byte() as usize);
                    let first = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
                    format!("line {}: {cause}", text[..first].lines().count() + 1)
                })?;
            }
            return Ok(table.finish());
        }
    }
    let first: String = text.trim_start().chars().take(200).take_while(|c| !c.is_control() || *c == '\t').collect();
    Err(refusal.unwrap_or_else(|| {
        format!(
            "it is not npz, npy, HDF5, Arrow or JSON Lines, nor a CSV with the columns `obs_0`… (it starts \"{first}\"); \
             name a CSV's own with `columns.observations` and `columns.actions`"
        )
    }))
}

fn add(table: &mut Table, row: &StringRecord, is_unended: bool) -> Result<(), String> {
    if row.iter().all(|text| text.trim().is_empty()) {
        return Ok(());
    }
    if row.iter().skip(table.names.len()).any(|text| !text.trim().is_empty()) {
        return Err(format!("it has {} fields, and the header has {}", row.len(), table.names.len()));
    }
    if is_unended && row.len() < table.names.len() {
        return Err(format!(
            "the file ends in the middle of this row, after {} of {} fields, as if it were cut",
            row.len(),
            table.names.len()
        ));
    }
    table.add(|place| Cell::Text(row.get(place).unwrap_or("").trim()))
}
