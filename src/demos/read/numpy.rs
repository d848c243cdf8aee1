//! NumPy's npy arrays and npz archives.

use std::io::{BufReader, Cursor, Read};

use npyz::{DType, NpyFile, Order, TypeChar};
use zip::ZipArchive;

use super::Hints;
use super::arrays::{Allowance, Array, Arrays, Holds, episodes};
use super::table::{Cell, Table};
use crate::demos::columns::{Names, check_numbers, plain};
use crate::demos::{Columns, MAX_BYTES, Recording};

struct Archive<'a>(ZipArchive<Cursor<&'a [u8]>>, Allowance);

impl Arrays for Archive<'_> {
    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.0.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.into())).collect();
        names.sort();
        names
    }

    fn read(&mut self, name: &str) -> Result<Option<Array>, String> {
        let file = self.0.by_name(&format!("{name}.npy")).map_err(|cause| cause.to_string())?;
        let size = file.size();
        named(BufReader::new(file), size, &mut self.1)
    }
}

pub fn archive(bytes: &[u8], hints: Hints) -> Result<Recording, String> {
    let archive =
        ZipArchive::new(Cursor::new(bytes)).map_err(|cause| format!("it is not a whole npz archive ({cause})"))?;
    let mut archive = Archive(archive, Allowance::default());
    if archive.names().is_empty() {
        return Err(
            "it is a zip archive with no npy array, such as a spreadsheet or a model; save it as CSV or npz".into()
        );
    }
    episodes(&mut archive, Holds::Episodes, hints, "npz")
}

/// A folder of npy files that are named as the arrays of an archive would be.
struct Unpacked<'a>(&'a [(String, Vec<u8>)], Allowance);

impl Arrays for Unpacked<'_> {
    fn names(&self) -> Vec<String> {
        self.0.iter().filter_map(|(name, _)| Some(name.strip_suffix(".npy")?.into())).collect()
    }

    fn read(&mut self, name: &str) -> Result<Option<Array>, String> {
        let (_, bytes) =
            self.0.iter().find(|(own, _)| own.strip_suffix(".npy") == Some(name)).expect("one of its names");
        named(&bytes[..], bytes.len() as u64, &mut self.1)
    }
}

pub fn is_unpacked_archive(files: &[(String, Vec<u8>)], columns: &Columns) -> bool {
    let names: Vec<String> = Unpacked(files, Allowance::default()).names().iter().map(|name| plain(name)).collect();
    // Numbered files are episodes.
    !names.iter().all(|name| name.ends_with(|c: char| c.is_ascii_digit())) && columns.could_head(&names)
}

pub fn unpacked_archive(files: &[(String, Vec<u8>)], holds: Holds, hints: Hints) -> Result<Recording, String> {
    episodes(&mut Unpacked(files, Allowance::default()), holds, hints, "npy")
}

/// An array of steps by columns, or of episodes by steps by columns.
pub fn bare(bytes: &[u8], hints: Hints) -> Result<Recording, String> {
    let read = read(bytes, bytes.len() as u64, &mut Allowance::default()).map_err(|cause| cause.to_string())?;
    let (shape, values) = read.ok_or("it holds pickled Python objects, which mynah never loads")?;
    let ([steps, width] | [_, steps, width]) = shape[..] else {
        return Err(format!("its shape is {shape:?}, and must be (steps, columns) or (episodes, steps, columns)"));
    };
    if values.is_empty() {
        return Err(format!("its shape is {shape:?}, so it is empty"));
    }
    let (mut columns, numbered) =
        (hints.columns.clone(), |places: std::ops::Range<usize>| places.map(|place| place.to_string()).collect());
    if columns.observations.is_none() {
        let [seen, acted] = hints.widths.unwrap_or([width, 0]);
        if ![seen, seen + acted].contains(&width) {
            return Err(format!(
                "it has {width} columns, and the environment's observations have {seen} and its actions {acted}; \
                 give their numbers in `columns.observations` and `columns.actions`"
            ));
        }
        columns.observations = Some(Names(numbered(0..seen)));
        columns.actions.get_or_insert(Names(numbered(seen..width)));
    }
    let mut table = Table::new("npy", numbered(0..width), &columns, false)?;
    table
        .places
        .episode
        .iter()
        .try_for_each(|&place| check_numbers("columns.episode", values.iter().copied().skip(place).step_by(width)))?;
    for (number, episode) in values.chunks_exact(steps * width).enumerate() {
        if shape.len() == 3 && columns.episode.is_none() {
            table.begin(number.to_string())?;
        }
        // Episodes of other lengths are padded with NaN.
        let rows = episode.chunks_exact(width).enumerate().filter(|(_, row)| !row.iter().all(|value| value.is_nan()));
        for (step, row) in rows {
            table.add(|place| Cell::Number(row[place].into())).map_err(|cause| format!("row {step}: {cause}"))?;
        }
    }
    Ok(table.finish())
}

fn named(reader: impl Read, size: u64, allowance: &mut Allowance) -> Result<Option<Array>, String> {
    let read = read(reader, size, allowance).map_err(|cause| cause.to_string())?;
    Ok(read.map(|(shape, values)| Array::shaped(&shape, values)))
}

type Shaped = (Vec<usize>, Vec<f32>);

/// An array's bytes up to its values. The library would allocate any length that a header declares, and takes a time
/// that is exponential in the depth of its brackets.
fn header(reader: &mut impl Read) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    // NumPy's own limit.
    const MAX_HEADER: u32 = 10_000;
    let mut bytes = Vec::new();
    reader.take(12).read_to_end(&mut bytes)?;
    let (start, length) = match bytes[..] {
        [0x93, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [0x93, _, _, _, _, _, _, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return Ok(bytes),
    };
    if length > MAX_HEADER {
        return Err(format!("it declares a header of {length} bytes, past the limit of {MAX_HEADER}").into());
    }
    reader.take((start + length).saturating_sub(12).into()).read_to_end(&mut bytes)?;
    match bytes[start as usize..].iter().filter(|byte| b"{[(".contains(byte)).count() {
        0..=4 => Ok(bytes),
        _ => Err("it holds records, not numbers, or its header is damaged".into()),
    }
}

/// An array's shape, and its values in C order. `None` if it is pickled.
fn read(
    mut reader: impl Read,
    size: u64,
    allowance: &mut Allowance,
) -> Result<Option<Shaped>, Box<dyn std::error::Error>> {
    if size > MAX_BYTES {
        return Err(format!("it unpacks to more than the limit of {} GiB", MAX_BYTES >> 30).into());
    }
    let mut reader = Cursor::new(header(&mut reader)?).chain(reader);
    let file = NpyFile::new(&mut reader)?;
    let DType::Plain(element) = file.dtype() else { return Err("it holds records, not numbers".into()) };
    if file.uses_pickled_array() {
        return Ok(None);
    }
    let (shape, order, bytes) = (file.shape().to_vec(), file.order(), element.num_bytes().unwrap_or(0));
    if shape.iter().try_fold(bytes as u64, |total, &len| total.checked_mul(len)).is_none_or(|total| total > size) {
        return Err(format!("it declares the shape {shape:?}, which its {size} bytes cannot hold").into());
    }
    allowance.take(&shape)?;
    macro_rules! floats {
        ($type:ty) => {
            file.data::<$type>()?.map(|value| value.map(|value| value as f32)).collect::<Result<Vec<f32>, _>>()?
        };
    }
    let mut values = match (element.type_char(), bytes) {
        (TypeChar::Float, 4) => file.into_vec::<f32>()?,
        (TypeChar::Float, 8) => floats!(f64),
        (TypeChar::Int, 1) => floats!(i8),
        (TypeChar::Int, 2) => floats!(i16),
        (TypeChar::Int, 4) => floats!(i32),
        (TypeChar::Int, 8) => floats!(i64),
        (TypeChar::Uint, 1) => floats!(u8),
        (TypeChar::Uint, 2) => floats!(u16),
        (TypeChar::Uint, 4) => floats!(u32),
        (TypeChar::Uint, 8) => floats!(u64),
        (TypeChar::Bool, _) => file.into_vec::<bool>()?.into_iter().map(f32::from).collect(),
        _ => return Err(format!("its type is {element}; save it as float32, float64, an integer or bool").into()),
    };
    // The archive compares its checksum on reaching the end.
    std::io::copy(&mut reader.take(size), &mut std::io::sink())?;

    let shape: Vec<usize> = shape.iter().map(|&len| len as usize).collect();
    if order == Order::Fortran {
        // The same digits of a place, read from the other end.
        let source = |place: usize| {
            shape.iter().rev().fold((0, place), |(source, rest), len| (source * len + rest % len, rest / len)).0
        };
        values = (0..values.len()).map(|place| values[source(place)]).collect();
    }
    Ok(Some((shape, values)))
}
