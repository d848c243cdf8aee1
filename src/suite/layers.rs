//! Chains of `base`, and layers of overrides.

use std::collections::BTreeMap;

use super::grid::Context;
use super::source::with_nearest;
use crate::bridge::GYM;
use crate::error::{Error, unknown};
use crate::settings::Settings;

/// Sections with their labels, base first.
type Chain<'a, S> = Vec<(&'a str, &'a S)>;

/// Overrides from one place in the suite.
#[derive(Clone)]
pub struct Layer<'a> {
    /// The path of their table.
    pub path: Vec<&'a str>,
    pub settings: Settings,
    /// The other keys that the table may have.
    pub own_keys: &'a [&'a str],
}

impl<'a> Context<'a> {
    /// The sections that a label leads through, base first, and the registered name at their root.
    pub fn lineage<'n, S>(
        &self,
        (table, what): (&str, &str),
        sections: &'a BTreeMap<String, S>,
        base: impl Fn(&'a S) -> Option<&'a str>,
        registered: impl Iterator<Item = &'n String> + Clone,
        (label, at): (&str, &[&str]),
    ) -> Result<(Chain<'a, S>, String), Error> {
        let is_registered =
            |name: &str| registered.clone().any(|known| known == name) || table == "envs" && name.starts_with(GYM);
        let (mut chain, mut name) = (Vec::<(&str, &S)>::new(), label);
        while let Some((key, section)) = sections.get_key_value(name) {
            if chain.iter().any(|(earlier, _)| earlier == key) {
                return Err(self
                    .source
                    .error(&[table, key, "base"], format!("`{key}` is its own base, by way of others")));
            }
            chain.insert(0, (key, section));
            match base(section).filter(|base| base != key) {
                Some(base) if is_registered(key) => {
                    let message = format!("`{key}` is a built-in {what}, and cannot be the label of `{base}`");
                    return Err(self.source.error(&[table, key, "base"], message));
                }
                Some(base) => name = base,
                None => break,
            }
        }
        if is_registered(name) {
            return Ok((chain, name.into()));
        }
        let labels = sections.keys().filter(|key| *key != name && !is_registered(key));
        let mut message = unknown(what, name, registered.clone().cloned().chain(labels.cloned()));
        message.extend((table == "envs").then(|| format!("; one of Gymnasium's is named `{GYM}{name}`")));
        Err(match chain.first() {
            Some(&(key, _)) if key == name => {
                self.source.error(&[table, key], format!("{message}; a new label needs a `base`"))
            }
            Some(&(key, _)) => self.source.error(&[table, key, "base"], message),
            None => self.source.error(at, message),
        })
    }

    /// Applies layers of overrides in turn, blaming the key at which one stops being valid. `defaults` has
    /// every key that is valid under some choice of the others.
    pub fn apply(
        &self,
        layers: &[Layer],
        defaults: &Settings,
        configure: impl Fn(&Settings) -> Result<Settings, String>,
    ) -> Result<Settings, Error> {
        let mut overrides = Settings::new();
        for Layer { path, settings, own_keys } in layers.iter().filter(|layer| !layer.settings.is_empty()) {
            let blame = |key: &str, message: String| self.source.error(&[path.as_slice(), &[key]].concat(), message);
            let mut all = Settings::new();
            for (key, value) in settings {
                overrides.insert(key.clone(), value.clone());
                all =
                    configure(&overrides).map_err(|cause| blame(key, format!("`{key}`: {}", with_nearest(&cause))))?;
            }
            if let Some(key) = settings.keys().find(|key| !all.contains_key(*key) && !own_keys.contains(&key.as_str()))
            {
                if defaults.contains_key(key) {
                    return Err(blame(
                        key,
                        format!("`{key}` has no effect with the other settings here, such as the choice of optimiser"),
                    ));
                }
                return Err(blame(
                    key,
                    unknown("key", key, all.keys().map(String::as_str).chain(own_keys.iter().copied())),
                ));
            }
        }
        configure(&overrides)
            .map_err(|cause| self.source.error(&[], format!("the registered defaults are wrong: {cause}")))
    }
}
