//! Episodes into the formats that other tools read.

mod minari;
mod numpy;

pub use minari::minari;
pub use numpy::npz;

use super::Kind;
use crate::env::{Encoding, End, Episode};

/// Episodes with the environment's own values, as its users' files have them.
pub fn encoded(episodes: &[Episode], encoding: &Encoding) -> Vec<Episode> {
    let encode = |episode: &Episode| Episode {
        observations: encoding.write(&episode.observations),
        actions: episode.actions.iter().map(|action| action + encoding.first_action as f32).collect(),
        rewards: episode.rewards.clone(),
        ..*episode
    };
    episodes.iter().map(encode).collect()
}

/// The plain CSV. With `last`, each episode's last observation follows as a row with no action.
pub fn csv(episodes: &[Episode], kind: Kind, last: bool) -> Vec<u8> {
    let (seen, acted) = (episodes[0].observations.layout().floats, episodes[0].action_width());
    let numbered = |prefix: &'static str, count| (0..count).map(move |number| format!("{prefix}_{number}"));
    let has_rewards = episodes.iter().all(|episode| episode.rewards.is_some());
    let mut header: Vec<String> =
        ["episode".into()].into_iter().chain(numbered("obs", seen)).chain(numbered("action", acted)).collect();
    header.extend(has_rewards.then_some("reward").into_iter().chain(["terminated", "truncated"]).map(String::from));
    let (columns, said) = (header.len(), (kind != Kind::Unknown).then(|| kind.name()));
    header.extend(said.map(|_| "kind".into()));

    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |row: &[String]| writer.write_record(row).expect("rows of one length, to memory");
    write(&header);
    for (number, episode) in episodes.iter().enumerate() {
        for step in 0..episode.steps() + usize::from(last) {
            let mut row = vec![number.to_string()];
            row.extend(episode.observations.row(step).floats.iter().map(f32::to_string));
            if step < episode.steps() {
                let reward = episode.rewards.iter().filter(|_| has_rewards).map(|rewards| &rewards[step]);
                row.extend(episode.actions[step * acted..][..acted].iter().chain(reward).map(f32::to_string));
                row.extend([End::Terminated, End::Truncated].map(|end| u8::from(ends(episode, step, end)).to_string()));
            }
            row.resize(columns, String::new());
            row.extend(said.map(String::from));
            write(&row);
        }
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

/// Whether this step ends its episode in this way.
fn ends(episode: &Episode, step: usize, end: End) -> bool {
    step + 1 == episode.steps() && episode.end == end
}
