//! Users' text as text, in each format.

use std::collections::BTreeSet;

/// Text on one line, with nothing that would drive a terminal or that XML forbids.
pub fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// Text for Markdown, within a table's cell too.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '\\' | '|' | '*' | '_' | '`' | '[' | ']' | '~' | '$' | '#' | '>' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Text for XML, within an attribute too.
pub fn xml(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Text for LaTeX, in any font encoding and with no package.
pub fn latex(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', c]),
            // Either would be read as an argument of the row's end before it.
            '[' | ']' | '*' => escaped.extend(['{', c, '}']),
            '\\' => escaped += "\\textbackslash{}",
            '~' => escaped += "\\textasciitilde{}",
            '^' => escaped += "\\textasciicircum{}",
            '<' => escaped += "\\textless{}",
            '>' => escaped += "\\textgreater{}",
            '|' => escaped += "\\textbar{}",
            '±' => escaped += "$\\pm$",
            '−' => escaped += "$-$",
            '≥' => escaped += "$\\geq$",
            'µ' => escaped += "$\\mu$",
            '–' => escaped += "--",
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Gives each table or plot a file name that is safe on every system, and its own.
#[derive(Default)]
pub struct FileNames(BTreeSet<String>);

impl FileNames {
    /// A name like the one wanted that has not been given out.
    pub fn claim(&mut self, wanted: &str) -> String {
        let words = wanted.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let stem: String = words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(120).collect();
        let mut names = (1..).map(|count| if count == 1 { stem.clone() } else { format!("{stem}-{count}") });
        names.find(|name| self.0.insert(name.clone())).expect("the numbers do not run out")
    }
}
