//! The demonstration files of a suite, read once.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Choice, Labelled};
use crate::demos::{Address, Bundle, Demonstrations, Reading, Shelves};
use crate::env::Blueprint;

/// Files by their hash, how they were read, and the environment that completed them.
#[derive(Default)]
pub struct Files(BTreeMap<String, Vec<(Reading, Choice, Demonstrations)>>);

impl Files {
    /// The episodes of a file that was loaded in this way for this environment.
    pub fn get(&self, sha256: &str, reading: &Reading, env: &Choice) -> Option<&Demonstrations> {
        self.0.get(sha256)?.iter().find(|known| (&known.0, &known.1) == (reading, env)).map(|known| &known.2)
    }

    /// Reads a file from its path, or else by its hash from the shelves or its address. Returns its hash.
    pub fn load(
        &mut self,
        (path, url, expected): (Option<&Path>, Option<&str>, Option<&str>),
        reading: &Reading,
        env: &Labelled,
        blueprint: &dyn Blueprint,
        shelves: &Shelves,
    ) -> Result<String, String> {
        let name = path.map_or_else(|| url.unwrap_or_default().to_owned(), |path| path.display().to_string());
        let bundle = match (path.map(Bundle::read), expected) {
            (Some(Ok(bundle)), _) => bundle,
            (Some(Err(cause)), None) => return Err(cause),
            (None, None) => return Err("a `url` needs a `sha256`, so that the file cannot change unnoticed".into()),
            (_, Some(sha256)) if self.get(sha256, reading, &env.choice).is_some() => return Ok(sha256.into()),
            (Some(Err(cause)), Some(sha256)) => {
                shelves.fetch(Address { url, sha256 }).map_err(|also| format!("{cause}, and {also}"))?.into()
            }
            (None, Some(sha256)) => shelves.fetch(Address { url, sha256 })?.into(),
        };
        let found = bundle.sha256();
        if let Some(expected) = expected.filter(|&expected| expected != found) {
            return Err(format!("{name} has the SHA-256 {found}, not {expected}"));
        }
        if self.get(&found, reading, &env.choice).is_none() {
            let demonstrations = Demonstrations::parse(bundle, blueprint, reading)
                .map_err(|cause| format!("{name}, for {}: {cause}", env.label))?;
            self.0.entry(found.clone()).or_default().push((reading.clone(), env.choice.clone(), demonstrations));
        }
        Ok(found)
    }
}
