//! Finds and reads the tracks of `Traffic-v0`, once for each process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::codec;
use crate::demos::Shelves;
use crate::env::Blueprint;
use crate::env::traffic::{Traffic, TrafficSettings};
use crate::settings::{Settings, typed, untyped};

/// The environment, and its settings with the hash of its file, which is found from `folder` or on `shelves`.
pub fn open(settings: &Settings, folder: &Path, shelves: &Shelves) -> Result<(Settings, Box<dyn Blueprint>), String> {
    type Known = BTreeMap<(PathBuf, String), (Settings, Traffic)>;
    static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());
    let mut own: TrafficSettings = typed(settings)?;
    let key =
        |settings: &Settings| (folder.to_owned(), serde_json::to_string(settings).expect("settings are plain data"));
    let mut known = KNOWN.lock().expect("reading tracks does not panic");
    // A file without its hash may have changed since it was last read.
    if let Some((settings, traffic)) = known.get(&key(&untyped(&own))) {
        return Ok((settings.clone(), Box::new(traffic.clone())));
    }
    let is_scripted = [&own.file, &own.url, &own.sha256].iter().all(|text| text.is_empty());
    let usual = TrafficSettings::default();
    if is_scripted && untyped(&own.reading) != untyped(&usual.reading)
        || !is_scripted && own.roundabouts != usual.roundabouts
    {
        return Err(
            "`roundabouts` is for scripted tracks, and the settings that read a file need a `file` or a `url`".into()
        );
    }
    let bytes = (!is_scripted).then(|| shelves.find(folder, &own.file, &own.url, &own.sha256)).transpose()?;
    own.sha256 = bytes.as_deref().map(codec::sha256).unwrap_or_default();
    let name = if own.file.is_empty() { &own.url } else { &own.file };
    let traffic = Traffic::new(&own, bytes.as_deref().map(codec::text).as_deref());
    let traffic = traffic.map_err(|cause| if name.is_empty() { cause } else { format!("{name}: {cause}") })?;
    known.insert(key(&untyped(&own)), (untyped(&own), traffic.clone()));
    Ok((untyped(&own), Box::new(traffic)))
}
