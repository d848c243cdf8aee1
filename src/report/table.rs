//! A table, and its forms for a terminal, Markdown, CSV and LaTeX.

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

use super::escape;
use crate::run::to_csv;

/// One cell of a table.
#[derive(Clone, Default, Serialize)]
pub struct Entry {
    /// As a reader sees it.
    pub text: String,
    /// Whether it is marked as among the best.
    pub bold: bool,
    /// The numbers behind the text, unrounded, for CSV. The first is what a page sorts by.
    pub numbers: Vec<(&'static str, f64)>,
}

impl<T: Into<String>> From<T> for Entry {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// A table with its caption.
#[derive(Clone, Default, Serialize)]
pub struct Table {
    /// Names its files.
    pub name: String,
    /// A few words above it.
    pub title: String,
    /// What its numbers are.
    pub caption: String,
    /// The columns' headings.
    pub header: Vec<String>,
    /// Each as long as the header.
    pub rows: Vec<Vec<Entry>>,
}

impl Table {
    /// A table without the columns in which every row is empty.
    pub fn new<H: Into<String>>(
        title: &str,
        caption: &str,
        header: impl IntoIterator<Item = H>,
        rows: Vec<Vec<Entry>>,
    ) -> Self {
        let header: Vec<String> = header.into_iter().map(H::into).collect();
        let used: Vec<bool> =
            (0..header.len()).map(|column| rows.iter().any(|row| !row[column].text.is_empty())).collect();
        fn keep<T>(row: Vec<T>, used: &[bool]) -> Vec<T> {
            row.into_iter().zip(used).filter(|(_, used)| **used).map(|(entry, _)| entry).collect()
        }
        let (header, rows) = (keep(header, &used), rows.into_iter().map(|row| keep(row, &used)).collect());
        Self { name: title.to_lowercase(), title: title.into(), caption: caption.into(), header, rows }
    }

    /// The same table without some columns.
    pub fn without(&self, headings: &[&str]) -> Self {
        let blank = |(entry, heading): (&Entry, &String)| {
            if headings.contains(&heading.as_str()) { Entry::default() } else { entry.clone() }
        };
        let rows = self.rows.iter().map(|row| row.iter().zip(&self.header).map(blank).collect());
        Self::new(&self.title, &self.caption, &self.header, rows.collect())
    }

    /// For each column, whether it holds numbers and so is set flush right.
    pub fn numeric(&self) -> Vec<bool> {
        (0..self.header.len()).map(|column| self.rows.iter().any(|row| !row[column].numbers.is_empty())).collect()
    }

    /// Aligned columns under the title, with a star for bold.
    pub fn terminal(&self) -> String {
        let starred: Vec<bool> =
            (0..self.header.len()).map(|column| self.rows.iter().any(|row| row[column].bold)).collect();
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(self.header.iter().map(|heading| escape::plain(heading)));
        for row in &self.rows {
            let mark = |entry: &Entry, starred| {
                if entry.bold {
                    "*"
                } else if starred {
                    " "
                } else {
                    ""
                }
            };
            table.add_row(
                row.iter().zip(&starred).map(|(entry, &starred)| escape::plain(&entry.text) + mark(entry, starred)),
            );
        }
        for (column, numeric) in table.column_iter_mut().zip(self.numeric()) {
            column.set_padding((2, 0)).set_cell_alignment(if numeric {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        let key = if starred.contains(&true) { "\n  * the best of its row, or not told apart from it" } else { "" };
        format!("{}\n{}{key}", escape::plain(&self.title), table.trim_fmt())
    }

    /// A GitHub-flavoured table, then the caption.
    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let cell = |entry: &Entry| {
            if entry.bold { format!("**{}**", escape::markdown(&entry.text)) } else { escape::markdown(&entry.text) }
        };
        let mut text = line(self.header.iter().map(|heading| escape::markdown(heading)).collect());
        text += &line(self.numeric().iter().map(|&numeric| if numeric { "---:" } else { "---" }.into()).collect());
        text.extend(self.rows.iter().map(|row| line(row.iter().map(cell).collect())));
        format!("{text}\n{}\n", escape::markdown(&self.caption))
    }

    /// A column for each label, and for each number behind a cell.
    pub fn csv(&self) -> Vec<u8> {
        let mut columns: Vec<(usize, Option<&str>)> = Vec::new();
        for (column, numeric) in self.numeric().into_iter().enumerate() {
            let names = self.rows.iter().flat_map(|row| &row[column].numbers).map(|&(name, _)| Some(name));
            for part in names.chain((!numeric).then_some(None)).map(|name| (column, name)) {
                if !columns.contains(&part) {
                    columns.push(part);
                }
            }
        }
        let header = columns
            .iter()
            .map(|&(column, name)| format!("{} {}", self.header[column], name.unwrap_or("")).trim_end().to_owned());
        let rows = self.rows.iter().map(|row| {
            let number = |column: usize, name| {
                row[column].numbers.iter().find(|number| number.0 == name).map(|&(_, n)| (n as f32).to_string())
            };
            columns
                .iter()
                .map(|&(column, name)| {
                    name.map_or_else(|| row[column].text.clone(), |name| number(column, name).unwrap_or_default())
                })
                .collect()
        });
        to_csv([header.collect()].into_iter().chain(rows))
    }

    /// A float for a document that loads `booktabs` and `graphicx`. It shrinks to the line if it is wider.
    pub fn latex(&self) -> String {
        let line = |cells: Vec<String>| format!("{} \\\\\n", cells.join(" & "));
        let cell = |entry: &Entry| {
            if entry.bold {
                format!("\\textbf{{\\boldmath {}}}", escape::latex(&entry.text))
            } else {
                escape::latex(&entry.text)
            }
        };
        let alignment: String = self.numeric().iter().map(|&numeric| if numeric { 'r' } else { 'l' }).collect();
        let header = line(self.header.iter().map(|heading| escape::latex(heading)).collect());
        let body: String = self.rows.iter().map(|row| line(row.iter().map(cell).collect())).collect();
        format!(
            "% Needs \\usepackage{{booktabs,graphicx}}\n\\begin{{table}}\n\\centering\n\\caption{{{}}}\n\\label{{tab:{}}}\n\
             \\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n\\begin{{tabular}}{{{alignment}}}\n\
             \\toprule\n{header}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}}}\n\\end{{table}}\n",
            escape::latex(&self.caption),
            self.name,
        )
    }
}
