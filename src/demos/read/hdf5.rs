//! HDF5: arrays at the top as in D4RL, or a group an episode as in Minari and robomimic.

use hdf5_pure::{File, Group};

use super::Hints;
use super::arrays::{Allowance, Array, Arrays, Holds, episodes};
use crate::demos::bundle::natural;
use crate::demos::columns::plain;
use crate::demos::{Columns, Recording};

/// Links can form a cycle, so the search for arrays stops at this depth and at this many names.
const MAX_DEPTH: usize = 4;
const MAX_NAMES: usize = 10_000;

struct Store<'a> {
    group: &'a Group,
    names: Vec<String>,
    allowance: &'a mut Allowance,
}

fn collect(group: &Group, prefix: &str, depth: usize, names: &mut Vec<String>) -> Result<(), hdf5_pure::Error> {
    names.extend(group.datasets()?.iter().map(|name| format!("{prefix}{name}")));
    for name in group.groups()? {
        if depth < MAX_DEPTH && names.len() < MAX_NAMES {
            names.push(String::new());
            collect(&group.group(&name)?, &format!("{prefix}{name}/"), depth + 1, names)?;
        }
    }
    Ok(())
}

fn damaged(cause: hdf5_pure::Error) -> String {
    format!("it is not a whole HDF5 file ({cause})")
}

impl<'a> Store<'a> {
    fn new(group: &'a Group, allowance: &'a mut Allowance) -> Result<Self, String> {
        let mut names = Vec::new();
        collect(group, "", 0, &mut names).map_err(damaged)?;
        names.retain(|name| !name.is_empty());
        names.sort_by(|a, b| a.split('/').cmp(b.split('/')));
        Ok(Self { group, names, allowance })
    }
}

impl Arrays for Store<'_> {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn read(&mut self, name: &str) -> Result<Option<Array>, String> {
        let dataset = self.group.dataset(name).map_err(damaged)?;
        let shape = dataset.shape().map_err(damaged)?;
        self.allowance.take(&shape)?;
        let values = dataset.read_f32().map_err(|cause| format!("it cannot be read as numbers ({cause})"))?;
        Ok(Some(Array::shaped(&shape.iter().map(|&len| len as usize).collect::<Vec<_>>(), values)))
    }
}

pub fn read(bytes: Vec<u8>, hints: Hints) -> Result<Recording, String> {
    let (file, allowance) = (File::from_bytes(bytes).map_err(damaged)?, &mut Allowance::default());
    let (root, data) = (file.root(), file.group("data").ok());
    let parent = data.as_ref().unwrap_or(&root);
    let mut groups = parent.groups().map_err(damaged)?;
    // A numbered group is taken for an episode even if it lacks observations, so that this is reported.
    let is_episode = |name: &String| {
        let within =
            parent.group(name).ok().and_then(|group| Some([group.datasets().ok()?, group.groups().ok()?].concat()));
        let within: Vec<String> = within.iter().flatten().map(|name| plain(name)).collect();
        name.ends_with(|c: char| c.is_ascii_digit())
            || hints.columns.could_head(&within)
            || Columns::default().could_head(&within)
    };
    groups.retain(is_episode);
    groups.sort_by(|a, b| natural(a).cmp(&natural(b)));

    let top: Vec<String> = parent.datasets().map_err(damaged)?.iter().map(|name| plain(name)).collect();
    if groups.is_empty() || hints.columns.could_head(&top) {
        return episodes(&mut Store::new(parent, allowance)?, Holds::Episodes, hints, "HDF5");
    }
    let mut all = Recording::default();
    for name in groups {
        let group = parent.group(&name).map_err(damaged)?;
        let part = episodes(&mut Store::new(&group, allowance)?, Holds::Episode, hints, "HDF5");
        all.append_episode(part, &name)?;
    }
    // Before version 0.5, Minari kept its metadata in attributes of the root group.
    let attributes = root.attrs().unwrap_or_default();
    all.env_spec = attributes.get("env_spec").and_then(|value| serde_json::from_str(value.as_str()?).ok());
    Ok(all)
}
