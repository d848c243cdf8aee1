//! How often the check of `suites/ci.toml` is right, by resampling the 100 seeds a cell in `results/ci-seeds`.

use mynah::Registry;
use mynah::check::{Baseline, Status, check};
use mynah::run::{Results, Row};
use mynah::seed::Seed;
use mynah::suite::Loaded;

use crate::support::project;

const RESAMPLES: usize = 1000;
const DROP: f64 = 0.2;

#[test]
fn it_passes_what_is_unchanged_and_catches_a_drop() {
    let suite = Loaded::open(&project("suites/ci.toml"), &Registry::builtin()).unwrap().suite;
    let stored = Results::read(&project("results/ci-seeds")).unwrap();
    let pools = stored.groups();
    let settings = |cells: &[mynah::suite::Cell]| {
        cells.iter().map(|cell| (cell.algorithm.clone(), cell.env.clone())).collect::<Vec<_>>()
    };
    assert_eq!(settings(&stored.manifest.suite.cells), settings(&suite.cells), "results/ci-seeds is of another suite");
    assert!(pools.iter().all(|pool| pool.runs.len() == 100));

    let blank = Results {
        drawings: Default::default(),
        runs: vec![],
        curves: vec![],
        timings: vec![],
        experts: stored.experts.clone(),
        manifest: stored.manifest.clone(),
    };
    let (mut before, mut after) = (blank.clone(), blank);
    after.manifest.suite = suite.clone();
    let (mut rng, mut passed, mut caught) = (Seed::new(0).stream("gate"), 0, vec![0; pools.len()]);
    for _ in 0..RESAMPLES {
        // The baseline and the check share no seed, as if a change of code had given every run other draws.
        (before.runs, after.runs) = (Vec::new(), Vec::new());
        for (pool, cell) in pools.iter().zip(&suite.cells) {
            let mut drawn = rng.permutation(100).into_iter().map(|index| pool.runs[index].clone());
            before.runs.extend(drawn.by_ref().take(cell.seeds.len()));
            after.runs.extend(drawn.take(cell.seeds.len()));
        }
        let baseline = Baseline::of(&before);
        passed += usize::from(check(&after, Some(&baseline)).iter().all(|finding| finding.status.passes()));

        // Cells are judged one by one, so lowering them all measures a drop in each.
        let lower = |run: &mut Row| {
            *run.metrics.get_mut("return_mean").unwrap() -= DROP * baseline.cells[&run.id.to_string()].unit
        };
        after.runs.iter_mut().for_each(lower);
        caught
            .iter_mut()
            .zip(check(&after, Some(&baseline)))
            .for_each(|(count, finding)| *count += usize::from(finding.status == Status::Regressed));
    }
    println!("with nothing changed, the suite passed {passed} of {RESAMPLES} times");
    pools
        .iter()
        .zip(&caught)
        .for_each(|(pool, count)| println!("{}: a drop of {DROP} was called a regression {count} times", pool.id));
    assert!(passed >= 950 && caught.iter().all(|&count| count >= 900));
}
