//! The bytes of a file of demonstrations, or of a folder of them.

use std::path::Path;

use walkdir::WalkDir;

use super::MAX_BYTES;
use crate::codec::sha256;
use crate::env::EnvSpec;

/// The endings of the files that count in a folder.
const EXTENSIONS: [&str; 9] = ["csv", "tsv", "jsonl", "ndjson", "npz", "npy", "hdf5", "h5", "arrow"];

/// One file, or the data files of a folder with their paths from it, in natural order.
pub struct Bundle {
    pub(super) files: Vec<(String, Vec<u8>)>,
    /// The `env_spec` of the Minari dataset that the files belong to. It is not part of the hash.
    pub(super) env_spec: Option<EnvSpec>,
}

impl From<Vec<u8>> for Bundle {
    fn from(bytes: Vec<u8>) -> Self {
        Self { files: vec![(String::new(), bytes)], env_spec: None }
    }
}

/// Orders names as a person would, with `episode_2` before `episode_10`.
pub(super) fn natural(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}

fn too_large(path: &Path) -> String {
    format!("{} is larger than the limit of {} GiB", path.display(), MAX_BYTES >> 30)
}

/// Reads the `env_spec` from the `metadata.json` of the Minari dataset that `data_file` belongs to, if there is one.
fn read_minari_env_spec(data_file: &Path) -> Option<EnvSpec> {
    let directory = match data_file.file_name()?.to_str()? {
        "main_data.hdf5" => data_file.parent()?,
        "part-0.arrow" => data_file.parent()?.parent()?,
        _ => return None,
    };
    let metadata: serde_json::Value =
        serde_json::from_slice(&read_file(&directory.join("metadata.json")).ok()?).ok()?;
    // Minari stores the spec as JSON text within the JSON.
    serde_json::from_str(metadata.get("env_spec")?.as_str()?).ok()
}

impl Bundle {
    /// Reads a file or a folder, within [`MAX_BYTES`].
    pub fn read(path: &Path) -> Result<Self, String> {
        if !path.is_dir() {
            return Ok(Self { env_spec: read_minari_env_spec(path), ..read_file(path)?.into() });
        }
        // Editors, macOS and Hugging Face's library leave copies beside the data.
        let is_stray = |name: &str| [".", "~$", "__MACOSX", "cache-"].iter().any(|start| name.starts_with(start));
        let entries = WalkDir::new(path).follow_links(true).min_depth(1).into_iter();
        let (mut names, mut size) = (Vec::new(), 0);
        for entry in entries.filter_entry(|entry| !is_stray(&entry.file_name().to_string_lossy())) {
            let entry = entry.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
            let extension = entry.path().extension().unwrap_or_default();
            if entry.file_type().is_file() && EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
                size += entry.metadata().map_or(0, |data| data.len());
                let name = entry.path().strip_prefix(path).expect("found under it").to_string_lossy().into_owned();
                names.push((name, entry.into_path()));
            }
        }
        if names.is_empty() {
            return Err(format!("{} holds no file that ends in .{}", path.display(), EXTENSIONS.join(", .")));
        }
        if size > MAX_BYTES {
            return Err(too_large(path));
        }
        names.sort_by(|a, b| natural(&a.0).cmp(&natural(&b.0)));
        let env_spec = read_minari_env_spec(&names[0].1);
        let files = names.into_iter().map(|(name, path)| Ok((name, read_file(&path)?)));
        Ok(Self { files: files.collect::<Result<_, String>>()?, env_spec })
    }

    /// A file's SHA-256. A folder's is that of a line for each file, as `sha256sum` prints them.
    pub fn sha256(&self) -> String {
        match &self.files[..] {
            [(name, bytes)] if name.is_empty() => sha256(bytes),
            files => sha256(
                files.iter().map(|(name, bytes)| sha256(bytes) + "  " + name + "\n").collect::<String>().as_bytes(),
            ),
        }
    }
}

/// The bytes of a file within [`MAX_BYTES`].
pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let describe = |cause| format!("cannot read {}: {cause}", path.display());
    let metadata = std::fs::metadata(path).map_err(describe)?;
    if !metadata.is_file() {
        return Err(format!("{} is not a file", path.display()));
    }
    if metadata.len() > MAX_BYTES {
        return Err(too_large(path));
    }
    std::fs::read(path).map_err(describe)
}
