//! A suite's text, and errors that point into it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use super::BUILTIN;
use crate::codec;
use crate::error::{Error, unknown};

/// The most bytes in a suite.
const MAX_BYTES: u64 = 4 << 20;

/// The text of a suite and where it came from.
#[derive(Clone)]
pub struct Source {
    /// The file that it was read from. `None` for a shipped or inline suite.
    pub path: Option<PathBuf>,
    /// How messages name it.
    pub title: String,
    /// The name of a suite that gives none.
    pub stem: String,
    /// The folder that its paths start from.
    pub folder: PathBuf,
    /// The TOML.
    pub text: String,
}

impl Source {
    /// Text that is in no file. Its paths start from the working folder.
    pub fn inline(name: &str, text: &str) -> Self {
        Self { path: None, title: name.into(), stem: name.replace('/', "-"), folder: PathBuf::new(), text: text.into() }
    }

    /// The file at this path, or else the shipped suite of this name.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let title = path.display().to_string();
        if !path.is_file() {
            return match BUILTIN.iter().find(|(name, _)| *name == title) {
                Some((name, text)) => Ok(Self::inline(name, text)),
                None if path.extension().is_some() => Err(Error::Input(format!("there is no file {title}"))),
                None => {
                    Err(Error::Input(unknown("file or shipped suite", &title, BUILTIN.iter().map(|(name, _)| name))))
                }
            };
        }
        if path.metadata().map_err(Error::reading(path))?.len() > MAX_BYTES {
            return Err(Error::Input(format!("{title} is larger than a suite's limit of {} MiB", MAX_BYTES >> 20)));
        }
        let text = codec::text(&std::fs::read(path).map_err(Error::reading(path))?).into_owned();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { path: Some(path.into()), title, stem, folder: path.parent().unwrap_or(path).into(), text })
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(&self.text).map_err(|error| self.error_in(error.span(), &with_nearest(error.message())))
    }

    /// An error at the key or list item that `path` leads to, or at as much of the path as exists.
    pub(super) fn error(&self, path: &[&str], message: impl AsRef<str>) -> Error {
        let root = DeTable::parse(&self.text).map(|table| DeValue::Table(table.into_inner()));
        let (mut value, mut span) = (root.as_ref().ok(), None);
        for &part in path {
            let found = match value {
                Some(DeValue::Table(table)) => {
                    table.iter().find(|(key, _)| key.get_ref() == part).map(|(key, value)| (key.span(), value))
                }
                Some(DeValue::Array(items)) => {
                    let named = items.iter().find(|item| item.get_ref().as_str() == Some(part));
                    named.or_else(|| items.get(part.parse::<usize>().ok()?)).map(|item| (item.span(), item))
                }
                _ => None,
            };
            let Some((place, next)) = found else { break };
            (span, value) = (Some(place), Some(next.get_ref()));
        }
        self.error_in(span, message.as_ref())
    }

    fn error_in(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let Some(before) = span.and_then(|span| self.text.get(..span.start)) else {
            return Error::Input(format!("{}: {message}", self.title));
        };
        let number = before.matches('\n').count() + 1;
        let line = self.text.lines().nth(number - 1).unwrap_or_default().trim();
        let line: String = line.chars().filter(|c| !c.is_control()).take(200).collect();
        Error::Input(format!("{}:{number}: {message}\n  {number} | {line}", self.title))
    }
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" to give the nearest name.
pub(super) fn with_nearest(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(' ').take(2).collect::<Vec<_>>().as_slice(), quoted.next()) {
        (["unknown", "field"], Some(name)) => unknown("key", name, quoted),
        (["unknown", "variant"], Some(name)) => unknown("value", name, quoted),
        _ => message.into(),
    }
}
