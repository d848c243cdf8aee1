//! The doors grid against the figures of the code that defines it.

use mynah::env::{Actions, Episode, Observations, Outcome, Starts, roll_out};
use mynah::math::mean;
use mynah::metrics::mode_of;
use mynah::seed::Seed;

use crate::support::{Sandbox, Trained, blueprint};

fn episodes(script: &str, count: usize) -> Vec<Episode> {
    let (doors, mut all) = (blueprint("Doors-v0"), vec![None; count]);
    let mut policy = doors.scripts().into_iter().find(|(name, _)| *name == script).unwrap().1;
    let keep = |number, episode| all[number] = Some(episode);
    roll_out(&*doors, &mut *policy, Actions::Sampled, Seed::new(0), Starts::Drawn(count), keep).unwrap();
    all.into_iter().flatten().collect()
}

#[test]
fn the_expert_has_the_published_moves_and_return() {
    let all = episodes("nearest-door", 15);
    let moves = all.iter().map(|episode| episode.actions.iter().filter(|&&action| action != 0.0).count());
    assert_eq!(Vec::from_iter(moves), [28, 26, 24, 22, 20, 20, 20, 18, 18, 18, 20, 22, 28, 28, 28]);
    let returns = Vec::from_iter(all.iter().map(|episode| episode.total_reward().unwrap()));
    let deviation =
        mean(&Vec::from_iter(returns.iter().map(|total| (total - mean(&returns)) * (total - mean(&returns))))).sqrt();
    assert!((mean(&returns) - 16.333486).abs() < 1e-6 && (deviation - 1.970760).abs() < 1e-6);
    assert!(all.iter().all(|episode| episode.steps() == 32 && episode.success == Some(true)));
}

#[test]
fn each_one_door_expert_reaches_every_goal_by_its_door() {
    let modes = blueprint("Doors-v0").modes();
    for (door, script) in ["left-door", "middle-door", "right-door"].into_iter().enumerate() {
        let is_right = |episode: &Episode| episode.success == Some(true) && mode_of(episode, &modes) == Some(door);
        assert!(episodes(script, 15).iter().all(is_right), "{script}");
    }
    let doors = Vec::from_iter(episodes("any-door", 900).iter().map(|episode| mode_of(episode, &modes).unwrap()));
    assert!((0..3).all(|door| (250..350).contains(&doors.iter().filter(|&&taken| taken == door).count())));
}

#[test]
fn edges_walls_and_the_start_block_a_move_and_the_marker_stays() {
    let doors = blueprint("Doors-v0");
    let (mut env, mut seen) = (doors.open(1).unwrap(), doors.starts().unwrap().select(&[2]));
    env.set(0, 0, seen.row(0), 0).unwrap();
    let marks = |seen: &Observations, mark| {
        Vec::from_iter((0..225).filter(|&at| seen.row(0).floats[at] == mark).map(|at| (at / 15, at % 15)))
    };
    assert_eq!(marks(&seen, -1.0), [0, 1, 2, 3, 5, 6, 7, 8, 10, 11, 12, 13].map(|column| (7, column)));
    let walk = [
        (&[2][..], None),
        (&[1], Some((14, 3))),
        (&[3], Some((14, 3))),
        (&[4; 9], Some((8, 3))),
        (&[1, 4, 3, 1], Some((7, 4))),
    ];
    for (actions, at) in walk {
        actions
            .iter()
            .for_each(|&action: &u8| env.step(&[action.into()], &mut seen, &mut [Outcome::default()]).unwrap());
        assert_eq!((marks(&seen, 1.0), marks(&seen, 2.0)), (Vec::from_iter(at), vec![(14, 2)]));
    }
}

#[test]
fn its_table_is_its_dynamics() {
    let doors = blueprint("Doors-v0");
    let (table, mut env) = (doors.table().unwrap(), doors.open(1).unwrap());
    assert_eq!(table.states.rows(), 15 * 213);
    for (pair, next) in table.successors.iter().enumerate() {
        let mut seen = table.states.select(&[pair / 5]);
        env.set(0, 0, seen.row(0), 0).unwrap();
        env.step(&[(pair % 5) as f32], &mut seen, &mut [Outcome::default()]).unwrap();
        assert_eq!((seen.row(0), next.len(), next[0].1), (table.states.row(next[0].0), 1, 1.0));
    }
}

#[test]
fn half_the_demonstrations_are_the_first_240_pairs() {
    let suite = "seeds = 1\ncurves.points = 0\n[[grid]]\nenvs = 'Doors-v0'\nalgorithms = 'bc'\nexperts = 'half'\ndemos = [8, 9]\n\
                 [experts.half]\nscripted = 'nearest-door'\nfirst_steps = 240\n[algorithms.bc]\nupdates = 1";
    let trained = Trained::new(suite);
    let (shown, whole) =
        (trained.episodes(trained.plan.jobs[trained.plan.runs[0].train].inputs[0]), episodes("nearest-door", 8));
    assert_eq!((&shown[..7], &shown[7].actions[..], shown[7].steps()), (&whole[..7], &whole[7].actions[..16], 16));
    assert_eq!(trained.results.runs[1].text("failure"), "`first_steps = 240` leaves 8 of the 9 demonstrations");
}

#[test]
fn infogail_finds_the_doors_and_they_are_drawn() {
    let sandbox = Sandbox::with(
        "seeds = 2\ncurves.points = 0\n[[grid]]\nenvs = 'Doors-v0'\nalgorithms = ['infogail', 'blind']\nexperts = 'any-door'\ndemos = 45\n\
         [algorithms.blind]\nbase = 'infogail'\ninformation = 0\nsteps = 20000",
    );
    sandbox.run().exits(0);
    let results = sandbox.results("out");
    let found = |algorithm: &str, metric| {
        let runs = results.runs.iter().filter(|run| run.id.algorithm == algorithm);
        runs.map(|run| run.metric(metric).unwrap()).fold(0.0, f64::max)
    };
    assert!(found("infogail", "modes_found") == 3.0 && found("infogail", "mode_accuracy") > 0.8);
    assert!(found("blind", "modes_found") < 3.0 && found("blind", "mode_accuracy") < 0.7);
    let gallery =
        results.drawings.galleries.iter().find(|gallery| gallery.title.contains("modes of Doors-v0/infogail")).unwrap();
    assert!(gallery.panels.len() == 4 && gallery.panels[1..].iter().all(|panel| panel.paths.len() == 15));
    sandbox.mynah("export out --only infogail/seed=0 --format onnx").exits(0).says(".onnx");
}
