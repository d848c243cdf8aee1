//! Tuned defaults, kept as data.

use serde::Deserialize;
use serde_json::Value;

use crate::settings::Settings;

/// Layers of settings. Later layers override earlier ones, and a layer with a `when` applies only where it matches.
///
/// ```toml
/// [[defaults]]
/// steps = 100_000
///
/// [[defaults]]
/// when = { env = ["CartPole-v0", "CartPole-v1"], optimizer = "ppo" }
/// steps = 50_000
/// ```
#[derive(Deserialize)]
pub struct Defaults {
    defaults: Vec<Layer>,
}

#[derive(Deserialize)]
struct Layer {
    #[serde(default)]
    when: Settings,
    #[serde(flatten)]
    values: Settings,
}

/// An environment of Gymnasium's gets the defaults of its bare id.
fn bare(env: &str) -> Value {
    env.strip_prefix("gym:").unwrap_or(env).into()
}

fn admits(wanted: &Value, found: &Value) -> bool {
    wanted == found || wanted.as_array().is_some_and(|choices| choices.contains(found))
}

impl Defaults {
    /// Reads the layers from TOML.
    pub fn parse(text: &str) -> Result<Self, toml::de::Error> {
        toml::from_str(text)
    }

    /// The defaults for an environment, under the user's overrides.
    pub fn resolve(&self, env: &str, overrides: &Settings) -> Settings {
        let mut settings = overrides.clone();
        for Layer { when, values } in &self.defaults {
            let holds = |(key, wanted): (&String, &Value)| match key.as_str() {
                "env" => admits(wanted, &bare(env)),
                _ => settings.get(key).is_some_and(|found| admits(wanted, found)),
            };
            if when.iter().all(holds) {
                settings.extend(values.clone().into_iter().filter(|(key, _)| !overrides.contains_key(key)));
            }
        }
        settings
    }

    /// Whether a layer names this environment.
    pub fn is_tuned_for(&self, env: &str) -> bool {
        self.defaults.iter().any(|layer| layer.when.get("env").is_some_and(|wanted| admits(wanted, &bare(env))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_wins_and_selects_layers() {
        let defaults = Defaults::parse(
            "defaults = [{ kind = 'a', x = 1, y = 1 }, { when = { kind = 'b' }, x = 2, y = 2 }, { when = { env = ['E'] }, x = 3 }]",
        );
        let resolve = |env, overrides| {
            let found = defaults.as_ref().unwrap().resolve(env, &toml::from_str(overrides).unwrap());
            [found["x"].as_u64().unwrap(), found["y"].as_u64().unwrap()]
        };
        assert_eq!(resolve("F", ""), [1, 1]);
        assert_eq!(resolve("F", "kind = 'b'"), [2, 2]);
        assert_eq!(resolve("E", "kind = 'b'"), [3, 2]);
        assert_eq!(resolve("E", "x = 9"), [9, 1]);
    }
}
