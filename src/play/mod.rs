//! Episodes for a person to watch or to play: in a terminal, or as a GIF.

mod animation;
mod controls;
#[cfg(feature = "gamepad")]
mod gamepad;
mod record;
mod screen;

use std::time::Duration;

pub use animation::Animation;
pub use record::{Pace, record};
use screen::{Press, Screen};

use crate::Error;
use crate::env::{Blueprint, Episode, Observation, Sketch};

/// The seconds of a step on screen. An environment that counts time in steps is shown at 30 a second.
pub fn step_seconds(blueprint: &dyn Blueprint) -> f64 {
    blueprint.motion().map(|motion| motion.time_step).filter(|&step| step < 1.0).unwrap_or(1.0 / 30.0)
}

/// The environment's drawing of an observation, or else its values as bars.
pub fn sketch(blueprint: &dyn Blueprint, observation: Observation) -> Sketch {
    blueprint.sketch(observation).unwrap_or_else(|| Sketch::bars(observation.floats))
}

/// How an episode went, in a few words.
pub fn verdict(episode: &Episode) -> String {
    let total = episode.total_reward().map(|total| format!(", return {total:.1}")).unwrap_or_default();
    let outcome = episode.success.map_or("", |success| if success { ", a success" } else { ", not a success" });
    format!("{} steps{total}{outcome}", episode.steps())
}

/// Plays episodes in the terminal until they end or the viewer leaves.
pub fn watch(blueprint: &dyn Blueprint, episodes: &[Episode], title: &str, speed: f64) -> Result<(), Error> {
    let (mut screen, step_time) =
        (Screen::open("give --gif FILE")?, Duration::from_secs_f64(step_seconds(blueprint) / speed));
    'episodes: for (number, episode) in episodes.iter().enumerate() {
        for step in 0..=episode.steps() {
            let heading = format!("{title}: episode {} of {}, step {step}", number + 1, episodes.len());
            let lines = [heading, verdict(episode), "space: pause   enter: next episode   q: leave".into()];
            screen.show(&sketch(blueprint, episode.observations.row(step)), &lines)?;
            for press in screen.presses(if step == episode.steps() { Duration::from_millis(500) } else { step_time })? {
                match if press == Press::Centre { screen.press()? } else { press } {
                    Press::Leave => return Ok(()),
                    Press::Enter => continue 'episodes,
                    _ => {}
                }
            }
        }
    }
    Ok(())
}
