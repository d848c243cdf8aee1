//! A person plays episodes.

use std::time::Duration;

use super::controls::Controls;
use super::screen::{Press, Screen};
use super::{sketch, step_seconds, verdict};
use crate::Error;
use crate::env::{Blueprint, End, Episode, Failure, Observations, Outcome};

/// When the world moves.
#[derive(Clone, Copy)]
pub enum Pace {
    /// On its own, at this share of real time.
    Live(f64),
    /// One step for each key.
    Turns,
}

/// Lets a person play until they leave or `keep` has had enough. `start` gives the seed of each try, and `keep` is
/// handed each episode as it ends and says whether to go on.
pub fn record(
    blueprint: &dyn Blueprint,
    title: &str,
    pace: Pace,
    mut start: impl FnMut() -> u64,
    mut keep: impl FnMut(&Episode) -> Result<bool, Error>,
) -> Result<(), Error> {
    let failed = |failure: Failure| Error::Machine(failure.to_string());
    let (mut controls, mut env) = (Controls::new(blueprint).map_err(Error::Input)?, blueprint.open(1).map_err(failed)?);
    let (mut screen, mut news) = (Screen::open("only a person's play is recorded")?, String::new());
    #[cfg(feature = "gamepad")]
    let mut gamepads = super::gamepad::Gamepads::open();
    let (mut seen, mut outcome) =
        (Observations::zeros(blueprint.spec().observations.layout(), 1), [Outcome::default()]);
    'episodes: loop {
        env.reset(0, start(), seen.row_mut(0)).map_err(failed)?;
        controls.apply(Press::Centre);
        let rewards = Some(Vec::new());
        let mut episode =
            Episode { observations: seen.clone(), actions: Vec::new(), rewards, end: End::Truncated, success: None };
        let mut is_begun = false;
        loop {
            let state = if is_begun { verdict(&episode) } else { format!("{news}Enter starts.") };
            let lines = [vec![format!("{title}: {state}")], controls.describe()].concat();
            screen.show(&sketch(blueprint, seen.row(0)), &lines)?;
            let presses = match pace {
                Pace::Live(speed) if !controls.has_keys() => {
                    screen.presses(Duration::from_secs_f64(step_seconds(blueprint) / speed))?
                }
                _ => vec![screen.press()?],
            };
            #[cfg(feature = "gamepad")]
            let presses = [presses, gamepads.poll(&mut controls)].concat();
            let was_begun = is_begun;
            if controls.has_keys() {
                controls.action.clear();
            }
            for press in presses {
                match press {
                    Press::Leave => return Ok(()),
                    Press::Discard => {
                        news = "That one was not saved. ".into();
                        continue 'episodes;
                    }
                    Press::Enter => is_begun = true,
                    // Keys that were meant for the episode before must not steer this one.
                    press if is_begun => controls.apply(press),
                    _ => {}
                }
            }
            if !was_begun || controls.action.is_empty() {
                continue;
            }
            let mut action = controls.action.clone();
            if let Some(quantization) = blueprint.quantization() {
                quantization.apply(&mut action);
            }
            env.step(&action, &mut seen, &mut outcome).map_err(failed)?;
            episode.observations.push(seen.row(0));
            episode.actions.extend_from_slice(&action);
            episode.rewards.get_or_insert_default().push(outcome[0].reward);
            if let Some(end) = outcome[0].end {
                (episode.end, episode.success) = (end, outcome[0].success);
                news = format!("Saved: {}. ", verdict(&episode));
                if keep(&episode)? { continue 'episodes } else { return Ok(()) }
            }
        }
    }
}
