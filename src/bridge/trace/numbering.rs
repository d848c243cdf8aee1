//! Recognizes a process that lists a directory only to number its next output, as in `PPO_1`, `PPO_2`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use crate::bridge::dependencies::{FileState, Listing, mask_numbers};

/// The listings of one directory by one process. A template is a name after [`mask_numbers`].
#[derive(Clone)]
pub struct ListingHistory {
    first: Arc<Listing>,
    /// The templates of the entries in which a later listing differed from the first.
    changed_templates: BTreeSet<OsString>,
}

impl ListingHistory {
    pub fn new(first: Listing) -> Self {
        Self { first: first.into(), changed_templates: BTreeSet::new() }
    }

    pub fn add_listing(&mut self, listing: &Listing) {
        let changed_entries = self.first.entries.symmetric_difference(&listing.entries);
        self.changed_templates.extend(changed_entries.map(|entry| mask_numbers(&entry.name)));
    }

    /// Returns the directory that was listed, given the `path` of the listing.
    pub fn get_directory<'a>(&self, path: &'a Path) -> &'a Path {
        path.parent().filter(|_| self.first.is_pattern).unwrap_or(path)
    }

    /// Returns the state without the entries that differ from one of `created_names` only in their numbers.
    ///
    /// The process must have seen such an entry, and read none. It could otherwise be looking for a checkpoint.
    pub fn exclude_numbered_outputs(&self, created_names: &[&OsStr], read_names: &[&OsStr]) -> Option<FileState> {
        let numbered_names = created_names.iter().filter(|name| mask_numbers(name) != **name);
        let mut templates: BTreeSet<OsString> = numbered_names.map(|name| mask_numbers(name)).collect();
        if templates.is_empty() {
            return None;
        }
        for name in read_names {
            templates.remove(&mask_numbers(name));
        }
        let listed_templates: BTreeSet<OsString> =
            self.first.entries.iter().map(|entry| mask_numbers(&entry.name)).collect();
        templates.retain(|template| listed_templates.contains(template) || self.changed_templates.contains(template));
        (!templates.is_empty() && self.changed_templates.is_subset(&templates))
            .then(|| self.first.compute_state_without(templates.iter().map(|name| Path::new(name).into()).collect()))
    }
}
