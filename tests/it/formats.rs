//! Files of each stored format version still open, whole, and are refused if damaged. The fixtures are never written again.

use mynah::Registry;
use mynah::check::{Baseline, Status, check};
use mynah::report::Report;
use mynah::run::{Results, load_episodes};

use crate::support::{Trained, fixture, project};

#[test]
fn version_1_results_and_baselines() {
    let results = Results::read(&project("tests/fixtures/format-1")).unwrap();
    assert_eq!([&results.runs, &results.experts, &results.curves, &results.timings].map(Vec::len), [2, 4, 4, 2]);
    assert!(Report::new(&results).terminal.contains("Pendulum-v1"));
    let baseline = Baseline::read(&project("tests/fixtures/format-1/baseline.toml")).unwrap();
    assert_eq!(check(&results, Some(&baseline))[0].status, Status::Identical);
}

#[test]
fn a_version_1_policy_takes_the_actions_of_its_stored_episode() {
    let mut policy = Registry::builtin().load_policy(&fixture("format-1/policy.cbor")).unwrap();
    let episode = &load_episodes(&fixture("format-1/episodes.cbor")).unwrap()[0];
    let mut actions = vec![0.0; 21];
    policy.act(&episode.observations, None, &mut actions).unwrap();
    assert_eq!((&actions[..20], episode.rewards.as_ref().map(Vec::len)), (&episode.actions[..], Some(20)));
}

fn edited(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let at = bytes.windows(from.len()).position(|own| own == from).unwrap();
    [&bytes[..at], to, &bytes[at + from.len()..]].concat()
}

#[test]
fn a_policy_or_an_episode_whose_parts_do_not_fit_is_refused() {
    let trained = Trained::new(include_str!("../fixtures/samples/pendulum.toml"));
    let (actor, autopilot) = (fixture("format-1/policy.cbor"), trained.output(trained.plan.runs[0].train));
    let [doors, crafting] =
        [include_str!("../fixtures/samples/doors.toml"), include_str!("../fixtures/samples/crafting.toml")]
            .map(Trained::new);
    let [table, seeing] = [doors, crafting].map(|own| own.output(own.plan.runs[0].train));
    for damaged in [
        edited(&edited(&table, b"plan\xa2", b"plan\xa3"), b"esteps\x83", b"esteps\x80dgone\x83"),
        edited(&edited(&seeing, b"encoder\xa3", b"encoder\xa4"), b"finputs", b"finputs\x1b\x7f\0\0\0\0\0\0\0dgone"),
        edited(
            &edited(&seeing, b"\xa2estart", b"\xa3estart"),
            b"eshape",
            b"eshape\x84\x1b\x7f\0\0\0\0\0\0\0\x09\x09\x09dgone",
        ),
        edited(&actor, b"\xa1hgaussian\x81\xfa\xbf@xo", b"hsquashed"),
        edited(&actor, b"gaussian\x81", b"gaussian\x82\xf9\0\0"),
        edited(&actor, b"continuous\x81", b"continuous\x82\x82\xf9\0\0\xf9\0\0"),
        edited(&actor, b"\xa3ecount\xf9P\x80dmean", b"\xa4ecount\xf9P\x80dmean\x80dgone"),
        edited(&autopilot, b"action_width\x01", b"action_width\x02"),
        edited(&autopilot, b"counts\x83\0", b"counts\x83\x04"),
        edited(&autopilot, b"plain\x83\0", b"plain\x83\x03"),
        edited(&autopilot, b"path\xa2ewidth\x04", b"path\xa2ewidth\0"),
        edited(&autopilot, b"knots\xa2ewidth\x0f", b"knots\xa2ewidth\x05"),
        edited(&autopilot, b"scatter\x84\xfb\x3f", b"scatter\x84\xfb\xbf"),
        edited(&autopilot, b"models", b"others"),
    ] {
        let message = Registry::builtin().load_policy(&damaged).err().unwrap();
        assert!(message.ends_with("do not fit together"), "{message}");
    }
    let message = load_episodes(&edited(&fixture("format-1/episodes.cbor"), b"rows\x15", b"rows\x16")).unwrap_err();
    assert_eq!(message, "the observations do not have the size that they declare");
}
