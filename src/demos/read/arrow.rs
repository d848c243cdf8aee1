//! Arrow: a row an episode as imitation saves it, a file an episode as Minari does, or a row a step.

use std::io::Cursor;

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef, RecordBatch, downcast_primitive_array};
use arrow_buffer::ArrowNativeType;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::{ArrowError, DataType};

use super::Hints;
use super::arrays::{Array, Holds, Loaded, episodes};
use crate::demos::Recording;
use crate::error::catch_panic;

/// The items of a row of a column of lists.
fn item(column: &ArrayRef, row: usize) -> Option<ArrayRef> {
    match column.data_type() {
        DataType::List(_) => Some(column.as_list::<i32>().value(row)),
        DataType::LargeList(_) => Some(column.as_list::<i64>().value(row)),
        DataType::FixedSizeList(..) => Some(column.as_fixed_size_list().value(row)),
        _ => None,
    }
}

/// Appends all numbers of a column, however they are nested.
fn numbers(column: &ArrayRef, values: &mut Vec<f32>) -> Result<(), String> {
    match column.data_type() {
        _ if column.null_count() > 0 => return Err("it has missing values".into()),
        DataType::Float32 => {
            values.extend_from_slice(column.as_primitive::<arrow_array::types::Float32Type>().values())
        }
        DataType::Float64 => values.extend(
            column.as_primitive::<arrow_array::types::Float64Type>().values().iter().map(|&value| value as f32),
        ),
        DataType::Boolean => values.extend(column.as_boolean().values().iter().map(f32::from)),
        DataType::FixedSizeList(..) => numbers(column.as_fixed_size_list().values(), values)?,
        DataType::List(_) | DataType::LargeList(_) => {
            let (start, mut width) = (values.len(), None);
            for row in 0..column.len() {
                numbers(&item(column, row).expect("a list"), values)?;
                if values.len() - start != (row + 1) * *width.get_or_insert(values.len() - start) {
                    return Err(format!("its row {row} is not as long as its first"));
                }
            }
        }
        other if other.is_integer() => {
            let column = column.as_ref();
            downcast_primitive_array!(
                column => values.extend(column.values().iter().map(|value| value.to_i64().map_or(f32::NAN, |value| value as f32))),
                _ => unreachable!("an integer is primitive"),
            )
        }
        other => return Err(format!("it holds {other}, not numbers")),
    }
    Ok(())
}

/// Adds a column's rows to the array of its name, or a structure's fields to `name/field`.
fn load(name: &str, column: &ArrayRef, arrays: &mut Loaded) {
    if let Some(structure) = column.as_struct_opt() {
        return structure
            .column_names()
            .iter()
            .zip(structure.columns())
            .for_each(|(field, column)| load(&format!("{name}/{field}"), column, arrays));
    }
    let known = arrays.remove(name).unwrap_or(Ok(Array::default()));
    let grown = known.and_then(|Array { rows, mut values, .. }| {
        numbers(column, &mut values).map(|()| Array::new(rows + column.len(), values))
    });
    arrays.insert(name.into(), grown);
}

/// Whether a file holds what its footer declares. The library would allocate that first.
fn holds_its_blocks(bytes: &[u8]) -> Option<bool> {
    let (before, &tail) = bytes.split_last_chunk()?;
    let start = before.len().checked_sub(read_footer_length(tail).ok()?)?;
    let footer = arrow_ipc::root_as_footer(&before[start..]).ok()?;
    let blocks = [footer.recordBatches(), footer.dictionaries()].into_iter().flatten().flatten();
    let mut lengths = blocks.flat_map(|block| [block.bodyLength(), block.metaDataLength().into()]);
    Some(lengths.all(|length| (0..bytes.len() as i64).contains(&length)))
}

pub fn read(bytes: &[u8], hints: Hints) -> Result<Recording, String> {
    // The library panics on some damage.
    let batches = catch_panic(|| match bytes.starts_with(b"ARROW1") {
        true if holds_its_blocks(bytes) != Some(true) => Err(ArrowError::IpcError("its footer is damaged".into())),
        true => FileReader::try_new(Cursor::new(bytes), None).and_then(Iterator::collect),
        false => StreamReader::try_new(bytes, None).and_then(Iterator::collect),
    });
    let batches: Vec<RecordBatch> = batches
        .and_then(|read: Result<_, ArrowError>| read.map_err(|cause| cause.to_string()))
        .map_err(|cause| format!("it is not a whole Arrow file ({cause})"))?;
    let columns = |batch: &RecordBatch| -> Vec<(String, ArrayRef)> {
        batch.schema().fields().iter().map(|field| field.name().clone()).zip(batch.columns().iter().cloned()).collect()
    };
    let has = |name| batches.first().is_some_and(|batch| batch.column_by_name(name).is_some());

    let (mut all, mut arrays) = (Recording::default(), Loaded::new());
    if !(has("obs") && has("acts") && has("terminal")) {
        batches.iter().flat_map(columns).for_each(|(name, column)| load(&name, &column, &mut arrays));
        // Minari flags only the row before the padding.
        let flags = ["terminations", "truncations"].map(|name| arrays.get(name).and_then(|flag| flag.as_ref().ok()));
        let is_padded =
            |flag: &Array| flag.values.iter().enumerate().all(|(row, &set)| set == 0.0 || row + 2 == flag.rows);
        let is_minari =
            flags.iter().all(|flag| flag.is_some_and(is_padded)) && !has("next_observations") && !has("episode");
        return episodes(&mut arrays, if is_minari { Holds::PaddedEpisode } else { Holds::Episodes }, hints, "Arrow");
    }
    for (number, (batch, row)) in
        batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row))).enumerate()
    {
        arrays.clear();
        for (name, column) in columns(batch) {
            load(&name, &item(&column, row).unwrap_or_else(|| column.slice(row, 1)), &mut arrays);
        }
        let part = episodes(&mut arrays, Holds::Episode, hints, "Arrow");
        all.append_episode(part, &number.to_string())?;
    }
    Ok(all)
}
