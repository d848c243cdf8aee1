//! Rolls out and scores a policy or a file.

use super::{Bench, EVALUATION, file_order};
use crate::demos::Demonstrations;
use crate::env::{Actions, Blueprint, Crowd, End, Episode, Failure, Noisy, Policy, Random, Starts, roll_out};
use crate::metrics::{Details, LIKENESS, Measures, Scores, compared_episodes, likeness};
use crate::run::job::{Demonstrator, Player, Record};
use crate::run::rollout_limit::{LimitedPolicy, StepCounter};
use crate::seed::Seed;
use crate::suite::{Choice, Manner};

/// A policy in an environment, ready to act.
pub struct Performer<'a> {
    pub blueprint: &'a dyn Blueprint,
    pub policy: Box<dyn Policy>,
    pub actions: Actions,
}

impl Performer<'_> {
    /// The measures of an episode from each start, and the first `keep` of them whole. `also` is shown each.
    pub fn perform(
        &mut self,
        seed: Seed,
        starts: Starts,
        keep: usize,
        mut also: impl FnMut(usize, &Episode),
    ) -> Result<(Vec<Measures>, Vec<Episode>), Failure> {
        let (space, count) = (self.blueprint.spec().actions, starts.count());
        let (mut measures, mut kept) = (vec![Measures::default(); count], vec![None; keep.min(count)]);
        let counter = StepCounter::default();
        let mut policy = LimitedPolicy::new(&mut *self.policy, &counter, &self.blueprint.spec());
        roll_out(self.blueprint, &mut policy, self.actions, seed, starts, |number, episode| {
            counter.finish_episode(if number < keep { 0 } else { episode.steps() });
            measures[number] = Measures::of(&episode, &space);
            also(number, &episode);
            if let Some(place) = kept.get_mut(number) {
                *place = Some(episode);
            }
        })?;
        Ok((measures, kept.into_iter().flatten().collect()))
    }

    /// An episode from each start.
    pub fn episodes(&mut self, seed: Seed, starts: Starts) -> Result<Vec<Episode>, Failure> {
        Ok(self.perform(seed, starts, usize::MAX, |_, _| {})?.1)
    }
}

impl Bench<'_> {
    /// `Ok(None)` for a policy whose training failed.
    pub(super) fn performer<'b>(
        &self,
        env: &Choice,
        blueprint: &'b dyn Blueprint,
        player: &Player,
    ) -> Result<Option<Performer<'b>>, Failure> {
        let space = blueprint.spec().actions;
        let (mut policy, Manner { mut actions, noise }): (Box<dyn Policy>, _) = match player {
            Player::Random => (Box::new(Random(space.clone())), Manner { actions: Actions::Sampled, noise: 0.0 }),
            Player::Trained(key, manner) => match self.inputs.get(key) {
                Some(bytes) => (self.registry.load_policy(bytes).map_err(Failure::Machine)?, *manner),
                None => return Ok(None),
            },
            Player::Script(name, manner) => {
                let script = blueprint.scripts().into_iter().find(|(known, _)| known == name);
                (script.ok_or_else(|| Failure::Run(format!("this environment has no script `{name}`")))?.1, *manner)
            }
            Player::File(..) => unreachable!("a file is not played"),
        };
        policy.attach(&env.folder);
        if noise > 0.0 {
            let sampled = std::mem::replace(&mut actions, Actions::Sampled) == Actions::Sampled;
            policy = Box::new(Noisy { policy, sampled, space, noise });
        }
        Ok(Some(Performer { blueprint, policy, actions }))
    }

    /// Scores `count` episodes, and returns the first `keep`.
    pub(super) fn score_policy(
        &self,
        (env, performer): (&Choice, &mut Performer),
        (seed, count, keep): (u64, usize, usize),
        demonstrator: Option<&Demonstrator>,
        record: &mut Record,
    ) -> Result<Vec<Episode>, Failure> {
        let (mut details, starts) =
            (Details::new(performer.blueprint).following(performer.policy.course()), Seed::new(seed).child(EVALUATION));
        let is_crowd = performer.blueprint.crowd().is_some();
        let compared =
            demonstrator.and(if is_crowd { Some(count) } else { compared_episodes(count, count) }).unwrap_or(0);
        let (measures, mut kept) =
            performer.perform(starts, Starts::Drawn(count), keep.max(compared), |number, episode| {
                details.add(number, episode)
            })?;
        record.scores = Some(Scores::of(&measures));
        record.returns = measures.iter().filter_map(|episode| episode.total_reward).map(|total| total as f32).collect();
        record.details.extend(details.summary().map(|(name, mean, _)| (name.into(), mean)));

        let alike = match demonstrator {
            Some(_) if is_crowd => like_recording(&kept, performer.blueprint)?,
            Some(Demonstrator { player: Player::File(hash, reading), shown }) => {
                like_file(performer, self.file(hash, reading, env), seed, *shown)?
            }
            Some(Demonstrator { player, .. }) if compared > 0 => {
                match self.performer(env, performer.blueprint, player)? {
                    Some(source) => like_policy(&kept[..compared], source, starts)?,
                    None => None,
                }
            }
            _ => None,
        };
        record.details.extend(LIKENESS.into_iter().map(String::from).zip(alike.into_iter().flatten()));
        let labelled = match demonstrator.filter(|_| performer.policy.modal().is_some()) {
            Some(Demonstrator { player: Player::File(hash, reading), .. }) => {
                self.file(hash, reading, env).in_step().to_vec()
            }
            Some(Demonstrator { player, .. }) => match self.performer(env, performer.blueprint, player)? {
                Some(mut source) => source.episodes(starts, Starts::Drawn(count))?,
                None => Vec::new(),
            },
            None => Vec::new(),
        };
        performer.inspect(seed, &labelled, record)?;
        kept.truncate(keep);
        Ok(kept)
    }
}

/// Likeness to the episodes of a file that this seed's learner was not shown, from their own starts.
fn like_file(
    learner: &mut Performer,
    file: &Demonstrations,
    seed: u64,
    shown: usize,
) -> Result<Option<[f64; 6]>, Failure> {
    let (all, blueprint) = (file.in_step(), learner.blueprint);
    let count = compared_episodes(all.len(), all.len() - shown).filter(|_| blueprint.spec().settable);
    let Some((count, motion)) = count.zip(blueprint.motion()) else { return Ok(None) };
    // From the far end of the order, so that learners of one seed are held to the same episodes.
    let unseen: Vec<&Episode> = file_order(seed, all.len()).into_iter().rev().map(|index| &all[index]).collect();
    let mut starts = all[0].observations.select(&[]);
    unseen[..count].iter().for_each(|episode| starts.push(episode.observations.row(0)));
    let ours = learner.episodes(Seed::new(seed).child("likeness"), Starts::Given(&starts))?;
    Ok(Some(likeness(&Vec::from_iter(&ours), &unseen[..count], &unseen[count..2 * count], &motion)))
}

/// Likeness to a policy that is rolled out from the same starts.
fn like_policy(ours: &[Episode], mut source: Performer, starts: Seed) -> Result<Option<[f64; 6]>, Failure> {
    let Some(motion) = source.blueprint.motion() else { return Ok(None) };
    let theirs = source.episodes(starts, Starts::Drawn(2 * ours.len()))?;
    let (matched, other) = theirs.split_at(ours.len());
    Ok(Some(likeness(&Vec::from_iter(ours), &Vec::from_iter(matched), &Vec::from_iter(other), &motion)))
}

/// Likeness to the held-out agents of a [`Crowd`], from their own starts. The floor is that of as many that may be shown.
pub(super) fn like_recording(ours: &[Episode], blueprint: &dyn Blueprint) -> Result<Option<[f64; 6]>, Failure> {
    let recorded = blueprint.scripts().into_iter().find(|(name, _)| *name == Crowd::RECORDED);
    let Some(((_, policy), (crowd, motion))) = recorded.zip(blueprint.crowd().zip(blueprint.motion())) else {
        return Ok(None);
    };
    let (mut source, shown) = (Performer { blueprint, policy, actions: Actions::MostLikely }, crowd.first(ours.len()));
    let [theirs, other] =
        [Starts::Drawn(ours.len()), Starts::Given(&shown)].map(|starts| source.episodes(Seed::new(0), starts));
    Ok(Some(likeness(&Vec::from_iter(ours), &Vec::from_iter(&theirs?), &Vec::from_iter(&other?), &motion)))
}

/// Scores a whole file.
pub(super) fn score_file(file: &Demonstrations, blueprint: &dyn Blueprint, record: &mut Record) {
    let (spec, mut details, mut measures) = (blueprint.spec(), Details::new(blueprint), Vec::new());
    let measure = |(logged, in_step): (&Episode, &Episode)| Measures {
        action_rate: Measures::of(in_step, &spec.actions).action_rate,
        ..Measures::of(logged, &spec.actions)
    };
    let episodes = file.episodes.iter().zip(file.in_step());
    // An episode that was cut short says nothing of its maker's return or success.
    for pair in episodes
        .clone()
        .filter(|(_, episode)| episode.end == End::Terminated || episode.steps() + file.lost >= spec.horizon)
    {
        details.add(measures.len(), pair.1);
        measures.push(measure(pair));
    }
    if measures.is_empty() {
        measures.extend(episodes.map(|pair| Measures { total_reward: None, success: None, ..measure(pair) }));
    }
    record.scores = Some(Scores::of(&measures));
    for (name, mean, deviation) in details.summary() {
        record.details.insert(name.into(), mean);
        record.details.extend(deviation.map(|deviation| (format!("{name}_std"), deviation)));
    }
    let changes = [
        ("clipped_actions", file.clipped),
        ("cut_steps", file.cut),
        ("repeated_last", file.repeated),
        ("filtered_episodes", file.in_file - file.episodes.len()),
    ];
    record
        .details
        .extend(changes.into_iter().filter(|(_, count)| *count > 0).map(|(name, count)| (name.into(), count as f64)));
}
