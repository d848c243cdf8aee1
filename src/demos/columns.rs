//! Which of a file's columns or arrays hold what.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::error::unknown;

/// The user's own names for each part of a step. A part with none is looked for under its usual names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Columns {
    /// What tells episodes apart.
    pub episode: Option<Names>,
    /// The observation, in the environment's order.
    pub observations: Option<Names>,
    /// The action. An empty list means that there is none.
    pub actions: Option<Names>,
    /// The reward.
    pub reward: Option<Names>,
    /// Whether the step ended its episode by the task's rule.
    pub terminated: Option<Names>,
    /// Whether it was cut off there.
    pub truncated: Option<Names>,
    /// Where the step led.
    pub next_observations: Option<Names>,
}

/// Names of columns, or their numbers in a bare array.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Names(pub Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let name = |value: Value| match value {
            Value::String(name) => Ok(name),
            Value::Number(number) if number.is_u64() => Ok(number.to_string()),
            other => Err(D::Error::custom(format!("expected a column's name or number, found {other}"))),
        };
        match Value::deserialize(from)? {
            Value::Array(items) => items.into_iter().map(name).collect::<Result<_, _>>().map(Self),
            one => Ok(Self(vec![name(one)?])),
        }
    }
}

/// The places of each part among a file's names.
#[derive(Default)]
pub(super) struct Places {
    pub episode: Option<usize>,
    /// Flags each episode's first step, where nothing numbers the episodes.
    pub starts: Option<usize>,
    pub observations: Vec<usize>,
    pub actions: Vec<usize>,
    pub reward: Option<usize>,
    pub terminated: Option<usize>,
    pub truncated: Option<usize>,
    pub next_observations: Vec<usize>,
}

impl Places {
    /// The names of the observation and the action.
    pub fn named(&self, names: &[String]) -> Vec<String> {
        self.observations.iter().chain(&self.actions).map(|&place| names[place].clone()).collect()
    }

    /// Every place that is used.
    pub fn all(&self) -> impl Iterator<Item = usize> {
        let single = [self.episode, self.starts, self.reward, self.terminated, self.truncated].into_iter().flatten();
        single.chain([&self.observations, &self.actions, &self.next_observations].into_iter().flatten().copied())
    }
}

/// Refuses episode numbers that single precision could not keep apart.
pub(super) fn check_numbers(name: &str, mut numbers: impl Iterator<Item = f32>) -> Result<(), String> {
    match numbers.find(|number| number.abs() >= (1 << f32::MANTISSA_DIGITS) as f32) {
        Some(number) => Err(format!(
            "`{name}` has {number}, which is too large to tell from the next; number the episodes from 0, or {UNNUMBERED}"
        )),
        None => Ok(()),
    }
}

pub(super) const UNNUMBERED: &str = "say `columns.episode = []` to split them at their flags";
pub(super) const UNSTARTED: &str =
    "`episode_starts` is false on the first row; it must mark each episode's first step, not its last";
pub(super) const OBSERVATIONS: [&str; 5] = ["obs", "observations", "observation", "states", "state"];
const ACTIONS: [&str; 4] = ["action", "actions", "acts", "act"];
pub(super) const REWARDS: [&str; 3] = ["reward", "rewards", "rews"];
pub(super) const TERMINATED: [&str; 6] = ["terminated", "terminations", "terminals", "terminal", "dones", "done"];
pub(super) const TRUNCATED: [&str; 4] = ["truncated", "truncations", "timeouts", "timeout"];

/// A name without the differences that people do not mean.
pub(super) fn plain(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// The places that a name stands for: its own; or those of `name_0`, `name_1`…; or those within `name/`; or those that
/// its `*` matches.
fn find(names: &[String], wanted: &str) -> Result<Vec<usize>, String> {
    let places =
        |test: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&place| test(&names[place])).collect::<Vec<_>>();
    let exact = |wanted: &str| match places(&|name| name == wanted)[..] {
        [_, _, ..] => Err(format!("the column `{wanted}` appears twice")),
        ref found => Ok(found.first().copied()),
    };
    if let Some(place) = exact(wanted)? {
        return Ok(vec![place]);
    }
    let after =
        |name: &str, mark: char| name.strip_prefix(wanted).and_then(|rest| rest.strip_prefix(mark)).map(str::to_owned);
    let numbered = places(&|name| after(name, '_').is_some_and(|rest| rest.parse::<usize>().is_ok())).len();
    if numbered > 0 {
        let each = (0..numbered).map(|number| format!("{wanted}_{number}"));
        return each.map(|name| exact(&name)?.ok_or_else(|| format!("the header has no column `{name}`"))).collect();
    }
    let pattern = WildMatch::new(wanted);
    let mut matches = places(&|name| after(name, '/').is_some() || pattern.matches(name));
    if matches.iter().any(|&index| names[index].split('/').skip(1).any(|key| parse_tuple_index(key).is_some())) {
        matches.sort_by_cached_key(|&index| {
            Vec::from_iter(names[index].split('/').map(|key| (parse_tuple_index(key), key)))
        });
    }
    Ok(matches)
}

/// Parses the key of a `Tuple` element, which Minari writes as `_index_3` in HDF5 and as `3` in Arrow.
pub(super) fn parse_tuple_index(key: &str) -> Option<usize> {
    key.strip_prefix("_index_").unwrap_or(key).parse().ok()
}

impl Columns {
    /// Finds each part among these [`plain`] names.
    pub(super) fn places(&self, names: &[String]) -> Result<Places, String> {
        let several = |own: &Option<Names>, usual: &[&str]| -> Result<Vec<usize>, String> {
            let Some(Names(own)) = own else {
                let mut found = usual.iter().map(|name| find(names, name));
                return found
                    .find(|found| found.as_ref().map_or(true, |places| !places.is_empty()))
                    .unwrap_or(Ok(Vec::new()));
            };
            let each = own.iter().map(|name| {
                Some(find(names, &plain(name))?)
                    .filter(|found| !found.is_empty())
                    .ok_or_else(|| unknown("column", name, names))
            });
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        };
        let single = |own, usual: &[&str]| match several(own, usual)?[..] {
            [first, second, ..] => {
                Err(format!("one column is wanted, and both `{}` and `{}` match", names[first], names[second]))
            }
            ref found => Ok(found.first().copied()),
        };
        let places = Places {
            episode: single(&self.episode, &["episode", "episode_id", "episode_index"])?,
            starts: single(&None, &["episode_starts", "episode_start", "is_first"])?,
            observations: several(&self.observations, &OBSERVATIONS)?,
            actions: several(&self.actions, &ACTIONS)?,
            reward: single(&self.reward, &REWARDS)?,
            terminated: single(&self.terminated, &TERMINATED)?,
            truncated: single(&self.truncated, &TRUNCATED)?,
            next_observations: match (&self.next_observations, &self.observations) {
                // The usual names would hold other parts than the user's choice of observation.
                (None, Some(Names(own))) => {
                    let next = own.iter().map(|name| format!("next_{name}")).collect();
                    several(&Some(Names(next)), &[]).unwrap_or_default()
                }
                (own, _) => several(own, &["next_obs", "next_observations", "next_observation", "next_state"])?,
            },
        };
        if places.observations.is_empty() {
            let advice = "say which with `columns.observations`";
            return Err(format!("it has no `obs` or `obs_0`… among its names ({}); {advice}", names.join(", ")));
        }
        let is_missed =
            |&(place, name): &(usize, &String)| name.starts_with("act") && places.all().all(|used| used != place);
        if let Some((_, name)) =
            names.iter().enumerate().find(is_missed).filter(|_| self.actions.is_none() && places.actions.is_empty())
        {
            return Err(format!(
                "it has no `action` or `action_0`…; if `{name}` is one, name it in `columns.actions`, or else say `columns.actions = []`"
            ));
        }
        Ok(places)
    }

    /// Whether a row of these names could be a table's header.
    pub(super) fn could_head(&self, names: &[String]) -> bool {
        let own = [&self.episode, &self.observations]
            .into_iter()
            .flatten()
            .flat_map(|Names(own)| own)
            .map(|name| plain(name));
        let mut wanted = own.chain(OBSERVATIONS.into_iter().chain(["episode"]).map(String::from));
        wanted.any(|name| find(names, &name).map_or(true, |found| !found.is_empty()))
    }
}
