//! Rows of results as CSV, and back.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use super::Row;
use crate::codec;
use crate::error::Error;

/// The columns that hold text. Any other column that does not name the cell is a number.
const TEXT: [&str; 6] = ["status", "kind", "policy_sha256", "failure", "machine", "folder"];
const SWEEP: &str = "sweep.";
/// No run measures more, and sums of the squares of such numbers are still finite.
const LARGEST: f64 = 1e100;

/// One file of results.
pub struct Sheet {
    pub name: &'static str,
    /// The columns that it always has. `budget`, `eval_env`, swept values and other numbers follow where a row has them.
    columns: &'static str,
}

pub const RUNS: Sheet = Sheet {
    name: "runs.csv",
    columns: "env algorithm expert demos seed status steps return_mean return_std normalized_score success_rate \
              length_mean action_rate steps_to_solve policy_sha256 failure",
};
pub const EXPERTS: Sheet = Sheet {
    name: "experts.csv",
    columns: "env expert kind seed status episodes return_mean return_std success_rate length_mean action_rate failure",
};
pub const CURVES: Sheet = Sheet {
    name: "curves.csv",
    columns: "env algorithm expert demos seed progress steps return_mean normalized_score success_rate length_mean",
};
pub const TIMINGS: Sheet = Sheet {
    name: "timings.csv",
    columns: "env algorithm expert demos seed steps seconds train_seconds machine folder",
};

/// Text that a spreadsheet will not take for a formula: it gains a leading apostrophe where it would.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    let risky = text.trim_start().starts_with(['=', '+', '-', '@', '\'']) && text.parse::<f64>().is_err();
    if risky { format!("'{text}").into() } else { text.into() }
}

/// Rows of cells as CSV, each cell through [`spreadsheet_text`].
pub fn to_csv(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer
            .write_record(row.iter().map(|cell| spreadsheet_text(cell).into_owned()))
            .expect("rows of one length, to memory");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Sheet {
    pub fn write(&self, rows: &[Row]) -> Vec<u8> {
        let mut columns: Vec<String> = self.columns.split_whitespace().map(String::from).collect();
        columns.extend(rows.iter().find_map(|row| row.id.budget).map(|_| "budget".into()));
        if rows.iter().any(|row| row.id.eval_env != row.id.env) {
            columns.push("eval_env".into());
        }
        let swept: BTreeSet<&String> = rows.iter().flat_map(|row| row.id.sweep.keys()).collect();
        columns.extend(swept.iter().map(|key| format!("{SWEEP}{key}")));
        let mut others: BTreeSet<&String> = rows.iter().flat_map(|row| row.metrics.keys()).collect();
        others.retain(|name| !columns.contains(name));
        columns.extend(others.into_iter().cloned());

        let cell = |row: &Row, column: &str| match column {
            "env" => row.id.env.clone(),
            "algorithm" => row.id.algorithm.clone(),
            "expert" => row.id.expert.clone(),
            "eval_env" => row.id.eval_env.clone(),
            "demos" => optional(row.id.demos),
            "budget" => optional(row.id.budget),
            "seed" => optional(row.seed),
            _ if TEXT.contains(&column) => row.text(column).into(),
            _ => match column.strip_prefix(SWEEP) {
                Some(key) => optional(row.id.sweep.get(key)),
                None => optional(row.metric(column)),
            },
        };
        let lines = rows.iter().map(|row| columns.iter().map(|column| cell(row, column)).collect());
        to_csv([columns.clone()].into_iter().chain(lines))
    }

    /// Refuses a file that does not have the rows that are expected, if that is known.
    pub fn read(&self, folder: &Path, expected: Option<usize>) -> Result<Vec<Row>, Error> {
        let path = folder.join(self.name);
        let bytes = std::fs::read(&path).map_err(Error::reading(&path))?;
        let text = codec::text(&bytes);
        let rows = self.parse(&text).map_err(Error::reading(&path))?;
        let cause = match expected {
            Some(count) if count != rows.len() => format!("it has {} rows, and was written with {count}", rows.len()),
            Some(_) if !text.ends_with(['\n', '\r']) => "its last row has no end".into(),
            _ => return Ok(rows),
        };
        Err(Error::reading(&path)(format!("{cause}; restore it, or run the suite again")))
    }

    fn parse(&self, text: &str) -> Result<Vec<Row>, Box<dyn std::error::Error>> {
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let header = reader.headers()?.clone();
        // Every sheet starts with the five columns that name a row.
        if let Some(missing) =
            self.columns.split_whitespace().take(5).find(|&wanted| !header.iter().any(|name| name == wanted))
        {
            return Err(format!("it has no column `{missing}`").into());
        }
        let mut rows = Vec::new();
        for record in reader.records() {
            let (record, mut row) = (record?, Row::default());
            for (column, cell) in header.iter().zip(&record).filter(|(_, cell)| !cell.is_empty()) {
                let wrong = || format!("row {}: `{column}` is not a number (\"{cell}\")", rows.len() + 1);
                let text = || cell.strip_prefix('\'').unwrap_or(cell).to_owned();
                match (column, column.strip_prefix(SWEEP)) {
                    ("env", _) => row.id.env = text(),
                    ("algorithm", _) => row.id.algorithm = text(),
                    ("expert", _) => row.id.expert = text(),
                    ("eval_env", _) => row.id.eval_env = text(),
                    ("demos", _) => row.id.demos = Some(cell.parse().map_err(|_| wrong())?),
                    ("budget", _) => row.id.budget = Some(cell.parse().map_err(|_| wrong())?),
                    ("seed", _) => row.seed = Some(cell.parse().map_err(|_| wrong())?),
                    (_, Some(key)) => drop(row.id.sweep.insert(key.into(), text())),
                    _ if TEXT.contains(&column) => drop(row.text.insert(column.into(), text())),
                    _ => {
                        let number = cell.parse().ok().filter(|number: &f64| number.is_finite());
                        if number.is_some_and(|number| number.abs() > LARGEST) {
                            return Err(format!("row {}: `{column}` is beyond ±{LARGEST:e}", rows.len() + 1).into());
                        }
                        row.metrics.insert(column.into(), number.ok_or_else(wrong)?);
                    }
                }
            }
            if row.id.eval_env.is_empty() {
                row.id.eval_env = row.id.env.clone();
            }
            rows.push(row);
        }
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::CellId;

    #[test]
    fn awkward_labels_stay_text_and_come_back_the_same() {
        let id = CellId {
            env: "=1+1".into(),
            algorithm: "'quoted', \"twice\"".into(),
            expert: "@home".into(),
            demos: Some(5),
            budget: Some(0),
            sweep: [("shift".into(), "-0.5".into())].into(),
            eval_env: "-x".into(),
        };
        let rows = [Row {
            id,
            seed: Some(3),
            metrics: [("novel".into(), -1.5)].into(),
            text: [("status".into(), "ok".into())].into(),
        }];
        let text = String::from_utf8(RUNS.write(&rows)).unwrap();
        assert!(text.contains("\n'=1+1,") && text.contains(",'@home,") && text.ends_with(",'-x,-0.5,-1.5\n"), "{text}");
        assert_eq!(RUNS.parse(&text).unwrap(), rows);
    }
}
