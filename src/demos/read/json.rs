//! JSON Lines: an object for each step, or for each episode.

use std::ops::Range;

use serde_json::{Map, Value};

use super::Hints;
use super::arrays::{Array, Holds, Loaded, episodes};
use super::table::{Cell, Table};
use crate::demos::Recording;
use crate::demos::columns::{Names, OBSERVATIONS, REWARDS, TERMINATED, TRUNCATED, plain};

const FORMAT: &str = "JSON Lines";

type Object = Map<String, Value>;

/// Visits the plain values within a value, with an object's in the order of their keys.
fn flatten<'a>(value: &'a Value, visit: &mut impl FnMut(Cell<'a>)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| flatten(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| flatten(field, visit)),
        Value::Number(number) => visit(Cell::Number(number.as_f64().unwrap_or(f64::NAN))),
        Value::Bool(flag) => visit(Cell::Number(f64::from(*flag))),
        Value::String(text) => visit(Cell::Text(text)),
        Value::Null => visit(Cell::EMPTY),
    }
}

/// Names what [`flatten`] visits.
fn name_columns(name: &str, value: &Value, names: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| name_columns(&format!("{name}/{key}"), field, names))
        }
        Value::Array(_) => {
            let mut numbers = 0..;
            flatten(value, &mut |_| names.extend(numbers.next().map(|number| plain(&format!("{name}_{number}")))));
        }
        _ => names.push(plain(name)),
    }
}

pub fn read(text: &str, hints: Hints) -> Result<Recording, String> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let mut objects = lines.map(|(line, number)| {
        let object =
            serde_json::from_str::<Object>(line).map_err(|cause| format!("it is not one whole JSON object ({cause})"));
        (object, move |cause: String| format!("line {number}: {cause}"))
    });
    let (first, at_first) = objects.next().expect("the text starts with a brace");
    let first = first.map_err(at_first)?;

    let own = hints.columns.observations.iter().flat_map(|Names(own)| own).map(|name| plain(name));
    let seen: Vec<String> = own.chain(OBSERVATIONS.map(String::from)).collect();
    // An episode's observations are a list of rows, or a dictionary of such lists beside a list of rewards.
    let is_nested = |value: &Value| value.get(0).is_some_and(|row| row.is_array() || row.is_object());
    let has = |keys: &[&str], test: &dyn Fn(&Value) -> bool| {
        first.iter().any(|(key, value)| keys.contains(&&*plain(key)) && test(value))
    };
    let is_episodes = has(&REWARDS, &|value| value.get(1).is_some())
        || first.iter().any(|(key, value)| seen.contains(&plain(key)) && is_nested(value))
            && !has(&["action", "reward"], &Value::is_number);
    let mut steps = if is_episodes { None } else { Some(Steps::new(&first, hints)?) };
    let mut all = Recording::default();
    for (number, (object, within)) in [(Ok(first), at_first)].into_iter().chain(objects).enumerate() {
        let added = object.and_then(|object| match &mut steps {
            Some(steps) => steps.add(&object),
            None => all.append(episode(&object, hints)?, &number.to_string()),
        });
        added.map_err(within)?;
    }
    Ok(steps.map_or(all, |steps| steps.table.finish()))
}

fn episode(object: &Object, hints: Hints) -> Result<Recording, String> {
    let array = |value: &Value| {
        let (rows, mut values) = (value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice), Vec::new());
        let mut width = None;
        for (number, row) in rows.iter().enumerate() {
            flatten(row, &mut |cell| values.push(if let Cell::Number(value) = cell { value as f32 } else { f32::NAN }));
            if values.len() != (number + 1) * *width.get_or_insert(values.len()) {
                return Err(format!("its row {number} is not as long as its first"));
            }
        }
        Ok(Array::new(rows.len(), values))
    };
    let (mut arrays, mut waiting) =
        (Loaded::new(), object.iter().map(|(key, value)| (key.clone(), value)).collect::<Vec<_>>());
    while let Some((name, value)) = waiting.pop() {
        match value.as_object() {
            Some(fields) => waiting.extend(fields.iter().map(|(key, field)| (format!("{name}/{key}"), field))),
            None => drop(arrays.insert(name, array(value))),
        }
    }
    episodes(&mut arrays, Holds::Episode, hints, FORMAT)
}

/// A table whose columns are those of the first line.
struct Steps {
    table: Table,
    /// Each key that is used, with its columns.
    keys: Vec<(String, Range<usize>)>,
}

impl Steps {
    fn new(first: &Object, hints: Hints) -> Result<Self, String> {
        // A flag may be written only where it is set.
        let mut first = first.clone();
        for (own, usual) in [(&hints.columns.terminated, &TERMINATED[..]), (&hints.columns.truncated, &TRUNCATED)] {
            if own.is_none() && !first.keys().any(|key| usual.contains(&&*plain(key))) {
                first.insert(usual[0].into(), Value::Null);
            }
        }
        let (mut names, mut keys) = (Vec::new(), Vec::new());
        for (key, value) in &first {
            let start = names.len();
            name_columns(key, value, &mut names);
            keys.push((key.clone(), start..names.len()));
        }
        let table = Table::new(FORMAT, names, hints.columns, false)?;
        keys.retain(|(key, range)| key == "kind" || table.places.all().any(|place| range.contains(&place)));
        Ok(Self { table, keys })
    }

    fn add(&mut self, object: &Object) -> Result<(), String> {
        let mut cells = Vec::with_capacity(self.table.names.len());
        for (key, range) in &self.keys {
            let Some(value) = object.get(key).filter(|value| !value.is_null()) else { continue };
            cells.resize(range.start, Cell::EMPTY);
            flatten(value, &mut |cell| cells.push(cell));
            if cells.len() != range.end {
                return Err(format!(
                    "`{key}` has {} values, and on the first line it has {}",
                    cells.len() - range.start,
                    range.len()
                ));
            }
        }
        self.table.add(|place| cells.get(place).copied().unwrap_or(Cell::EMPTY))
    }
}
