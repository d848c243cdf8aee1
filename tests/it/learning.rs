//! GAIL imitates, and does not just survive. `suites/ci.toml` checks that every algorithm learns.

use mynah::run::Group;

use crate::support::Trained;

fn gail(env: &str, expert: &str, rest: &str) -> Trained {
    let grid = format!("envs = '{env}'\nalgorithms = 'gail'\nexperts = '{expert}'\ndemos = 5");
    Trained::new(&format!("seeds = 5\ncurves.points = 0\neval.keep = 100\n[[grid]]\n{grid}\n{rest}"))
}

fn expert_return(trained: &Trained) -> f64 {
    mynah::math::mean(&Group::all(&trained.results.experts)[0].values("return_mean"))
}

#[test]
fn it_pushes_one_way_if_the_expert_does() {
    for (expert, action) in [("push-left", 0.0), ("push-right", 1.0)] {
        let trained = gail("CartPole-v1", expert, "");
        for run in &trained.plan.runs {
            let actions: Vec<f32> =
                trained.episodes(run.evaluate).into_iter().flat_map(|episode| episode.actions).collect();
            let share = actions.iter().filter(|&&taken| taken == action).count() as f64 / actions.len() as f64;
            println!("{expert}, seed {}: the same way on {share} of steps", run.seed);
            assert!(share >= 0.95);
        }
    }
}

#[test]
fn it_falls_when_the_expert_does() {
    let early = "[experts.early]\nalgorithm = 'ppo'\nrollout_steps = 16\nlearning_rate = 1e-4\nstop_at_return = 90";
    for expert in ["wobble", "early"] {
        let trained = gail("CartPole-v1", expert, early);
        let (theirs, ours) = (expert_return(&trained), trained.mean("gail", "return_mean"));
        println!("{expert}: the expert's return is {theirs:.1}, and GAIL's {ours:.1}");
        assert!((85.0..115.0).contains(&theirs) && (ours / theirs - 1.0).abs() <= 0.25);
    }
}

#[test]
fn the_same_reward_reaches_the_goal() {
    let trained = gail("MountainCar-v0", "ppo", "");
    let [success, score] = ["success_rate", "normalized_score"].map(|metric| trained.mean("gail", metric));
    println!("MountainCar: a success rate of {success:.3} and a normalised score of {score:.3}");
    assert!(success >= 0.99 && score >= 0.9);
}

#[test]
fn a_positive_reward_just_survives_unless_it_has_absorbing_states() {
    let length = |absorbing| {
        let settings = format!(
            "[algorithms.gail]\nreward = 'positive'\nabsorbing = {absorbing}\ndiscount = 0.99\ngradient_penalty = 1\nsteps = 60000"
        );
        gail("CartPole-v1", "push-left", &settings).mean("gail", "length_mean")
    };
    let [without, with] = [false, true].map(length);
    println!(
        "from an expert that falls at step 9: {without:.0} steps without absorbing states, and {with:.0} with them"
    );
    assert!(without > 100.0 && with < 12.0);
}

#[test]
fn noise_makes_an_expert_worse_and_its_executed_actions_are_recorded() {
    let suite = "seeds = 1\n[[grid]]\nenvs = 'MountainCarContinuous-v0'\nalgorithms = 'bc'\nexperts = ['noisy', 'rock']\n\
                 [experts.noisy]\nscripted = 'rock'\nnoise = 1\n[algorithms.bc]\nupdates = 1";
    let trained = Trained::new(suite);
    let length = |label: &str| {
        trained.results.experts.iter().find(|row| row.id.expert == label).unwrap().metric("length_mean").unwrap()
    };
    assert!(length("noisy") > 1.2 * length("rock"));
    let episode = &trained.episodes(trained.plan.jobs[trained.plan.runs[0].train].inputs[0])[0];
    assert!(
        episode.actions.iter().all(|action| action.abs() <= 1.0)
            && episode.actions.iter().any(|action| action.abs() < 0.5)
    );
    let cost = episode.actions.iter().map(|&action| 0.1 * f64::from(action * action)).sum::<f64>();
    assert!((episode.total_reward().unwrap() - (100.0 - cost)).abs() < 1e-3);
}
