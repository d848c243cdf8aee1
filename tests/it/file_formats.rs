//! The files that `scripts/fixtures/formats.py` wrote with other people's tools, and `mynah demos`.

use std::fmt::Write;
use std::path::Path;

use mynah::demos::{Bundle, Demonstrations, Reading};
use mynah::env::Episode;

use crate::support::{Sandbox, blueprint, fixture, project};

fn open(path: &Path, settings: &str) -> Result<Vec<Episode>, String> {
    let reading: Reading = toml::from_str(settings).unwrap();
    let file = Demonstrations::parse(Bundle::read(path)?, &*blueprint("CartPole-v1"), &reading)?;
    file.misfit.map_or(Ok(file.episodes), Err)
}

#[track_caller]
fn assert_is_the_fixture(found: Result<Vec<Episode>, String>, name: &str) {
    let (found, whole) = (
        found.unwrap_or_else(|cause| panic!("{name}: {cause}")),
        open(&project("tests/fixtures/cartpole.csv"), "").unwrap(),
    );
    assert_eq!(found.len(), 3, "{name}");
    for (found, whole) in found.iter().zip(&whole) {
        assert_eq!((&found.actions, &found.rewards, found.end), (&whole.actions, &whole.rewards, whole.end), "{name}");
        let (ours, theirs) = (found.observations.features(), whole.observations.features());
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-6),
            "{name}"
        );
    }
}

const FILES: [(&str, &str); 17] = [
    ("minari-hdf5-v0", ""),
    ("minari-hdf5-dict-v0", ""),
    ("minari-hdf5-v0/data/main_data.hdf5", ""),
    ("minari-arrow-v0", ""),
    ("minari-arrow-dict-v0", ""),
    ("imitation", ""),
    ("imitation.npz", ""),
    ("d4rl.hdf5", ""),
    ("robomimic.hdf5", "columns.observations = ['obs/cart', 'obs/pole']"),
    ("bare.npy", ""),
    ("folders", ""),
    ("large-ids.npz", "columns.episode = []"),
    ("named-groups.hdf5", ""),
    ("steps.arrow", ""),
    ("dictionaries.jsonl", ""),
    ("steps.jsonl", ""),
    ("episodes.jsonl", ""),
];

#[test]
fn every_format_gives_the_same_episodes() {
    for (name, settings) in FILES {
        assert_is_the_fixture(open(&project("tests/fixtures/formats").join(name), settings), name);
    }
}

#[test]
fn a_cut_or_damaged_file_is_refused_or_read_and_never_crashes() {
    let more = ["imitation/data-00000-of-00001.arrow", "minari-arrow-v0/data/0/part-0.arrow"].map(|name| (name, ""));
    for (name, settings) in FILES.into_iter().filter(|(name, _)| name.contains('.')).chain(more) {
        let (bytes, reading) = (fixture(&format!("formats/{name}")), toml::from_str::<Reading>(settings).unwrap());
        let read = |bytes: Vec<u8>| {
            Demonstrations::parse(bytes, &*blueprint("CartPole-v1"), &reading).map(|file| file.episodes)
        };
        assert!(read(bytes[..bytes.len() * 2 / 3].to_vec()).is_err(), "{name}");
        let mut rng = mynah::seed::Seed::new(0).stream(name);
        for _ in 0..300 {
            let mut damaged = bytes.clone();
            damaged[rng.below(bytes.len())] = rng.bits() as u8;
            drop(read(damaged));
        }
    }
    let message = open(&project("tests/fixtures/formats/false-shape.hdf5"), "").unwrap_err();
    assert!(
        message.contains("`observations`: it declares the shape [100000000000, 4]")
            && message.contains("limit of 2 GiB"),
        "{message}"
    );
    let message =
        open(&project("tests/fixtures/formats/robomimic.hdf5"), "columns.observations = 'obs/crat'").unwrap_err();
    assert!(message.contains("episode demo_1: unknown column `obs/crat`; the nearest is `obs/cart`"), "{message}");
}

#[test]
fn damage_that_a_library_would_panic_or_hang_on_is_refused() {
    for (name, at, new, cause) in [
        // The length of a block in the footer.
        ("steps.arrow", 6371, &[0xff][..], "it is not a whole Arrow file"),
        ("steps.arrow", 6371, &[0x7f], "its footer is damaged"),
        ("bare.npy", 71, &[b'{'; 50], "its header is damaged"),
        ("bare.npy", 6, &[2, 0, 0xff, 0xff, 0xff, 0xff], "it declares a header of 4294967295 bytes"),
    ] {
        let (sandbox, mut bytes) = (Sandbox::new(), fixture(&format!("formats/{name}")));
        bytes[at..][..new.len()].copy_from_slice(new);
        sandbox.write(name, bytes);
        assert_eq!(sandbox.mynah(&format!("demos info {name}")).exits(2).says(cause).err.lines().count(), 1);
    }
}

/// A file for each episode under a lab's own names, where `action` gives each row's from the episode's and its step.
fn logs(sandbox: &Sandbox, action: impl Fn(&[f32], usize) -> f32) {
    for (episode, name) in
        open(&project("tests/fixtures/cartpole.csv"), "").unwrap().iter().zip(["run 1", "run 2", "run 10"])
    {
        let mut text = String::from("Time (s);Force;Angle;Angle rate;Cart x;Cart v\r\n");
        for step in 0..episode.steps() {
            let [x, v, angle, rate] = episode.observations.row(step).floats[..] else { panic!() };
            write!(text, "{step};{};{angle};{rate};{x};{v}\r\n", action(&episode.actions, step)).unwrap();
        }
        sandbox.write(&format!("logs/{name}.CSV"), text.replace('.', ","));
    }
    sandbox.write("logs/README.md", "not data");
    sandbox.write("logs/._run 1.csv", [0, 5, 22, 7]);
}

const OWN: &str = "columns = { observations = ['Cart *', 'Angle', 'Angle rate'], actions = 'force' }";

#[test]
fn a_folder_of_logs_is_read_by_its_own_column_names() {
    let sandbox = Sandbox::new();
    logs(&sandbox, |actions, step| actions[step]);
    assert_is_the_fixture(open(&sandbox.path("logs"), OWN), "logs");
    assert!(open(&sandbox.path("logs"), "").unwrap_err().contains("run 1.CSV: it is not npz"));

    let grid =
        "seeds = 1\n[[grid]]\nenvs = 'CartPole-v1'\nalgorithms = 'bc'\nexperts = 'lab'\n[algorithms.bc]\nupdates = 1\n";
    sandbox.write("suite.toml", format!("{grid}[experts.lab]\nfile = 'logs'\n{OWN}"));
    assert_eq!([sandbox.run().exits(0).trained(), sandbox.run().trained()], [1, 0]);
    sandbox.mynah("verify out").exits(0);
    std::fs::remove_file(sandbox.path("logs/run 2.CSV")).unwrap();
    sandbox.mynah("verify out").exits(2).says("input missing");

    sandbox.edit("suite.toml", "actions = 'force' }", "actions = [] }\nend = 'terminated'");
    sandbox.run().exits(2).says("`bc` needs actions, and `lab` has none");
    sandbox.edit("logs/run 10.CSV", ";0;", ";left;");
    let message = open(&sandbox.path("logs"), OWN).unwrap_err();
    assert!(message.starts_with("run 10.CSV: line ") && message.contains("`force` is not a number"), "{message}");
}

#[test]
fn actions_that_are_a_row_late_are_noticed_and_mended() {
    let sandbox = Sandbox::new();
    logs(&sandbox, |actions, step| actions[step.saturating_sub(1)]);
    let info = "demos info logs --env CartPole-v1 --set columns.observations=['cart*','angle','angle_rate'] -s columns.actions=force -s end=terminated";
    sandbox.mynah(info).exits(1).says("`action_offset = 1` would fix");
    sandbox.mynah(&format!("{info} -s action_offset=1")).exits(0).says("It fits CartPole-v1.");
}

#[test]
fn a_wrong_scale_is_named_with_its_factor() {
    let sandbox = Sandbox::with("seeds = 1\n[[grid]]\nenvs = 'Landing-v0'\nalgorithms = 'bc'\nexperts = 'sloppy'");
    sandbox.run().exits(0);
    sandbox.mynah("replay out -n 3 --save flights.csv").exits(0);
    let info = "demos info flights.csv --env Landing-v0";
    sandbox.mynah(info).exits(0).says("Episodes      3").says("It fits Landing-v0.");
    sandbox.mynah(&format!("{info} -s action_scale=[0.25,1,1]")).exits(1).says("`action_scale = [1.0, 1.0, 1.0]`");
    sandbox
        .mynah(&format!("{info} -s action_scale=[57.3,57.3,1]"))
        .exits(1)
        .says("Out of bounds")
        .says("another scale");
    sandbox.mynah(&format!("{info} -s action_scael=[1,1,1]")).exits(2).says("the nearest is `action_scale`");
}

#[test]
fn what_is_written_reads_back_the_same_and_replaces_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", fixture("cartpole.csv"));
    for name in ["out.csv", "out.npz", "out-v0"] {
        sandbox.mynah(&format!("demos convert in.csv {name}")).exits(0);
        assert_eq!(open(&sandbox.path(name), ""), open(&sandbox.path("in.csv"), ""), "{name}");
        sandbox.mynah(&format!("demos convert in.csv {name}")).exits(2).says("--force");
    }
    sandbox.write("in.npz", fixture("cartpole.npz"));
    sandbox.mynah("demos convert in.npz a.csv").exits(2).says("does not say how its episodes ended");
    sandbox.mynah("demos convert in.npz a-v0 --set end=terminated").exits(2).says("last observation");
    sandbox.mynah("demos convert in.npz a-v0 --env CartPole-v1").exits(0);
    assert_is_the_fixture(open(&sandbox.path("a-v0"), ""), "a-v0");
    sandbox.mynah("demos convert in.csv a.xlsx").exits(2).says("does not write .xlsx");
    sandbox.mynah("demos plot in.csv a.svg").exits(0);
    assert!(["obs_3", "action_0", "reward"].iter().all(|title| sandbox.read("a.svg").contains(title)));
}

#[test]
fn what_would_be_misread_in_silence_is_read_right_or_refused() {
    let (sandbox, text) = (Sandbox::new(), String::from_utf8(fixture("cartpole.csv")).unwrap());
    let read = |text: &str| {
        sandbox.write("a.csv", text);
        open(&sandbox.path("a.csv"), "")
    };
    let (mut flagged, mut previous) = (String::from("episode_starts,obs_0,obs_1,obs_2,obs_3,action_0\n"), "");
    for cells in
        text.lines().skip(1).filter(|line| !line.ends_with(",,")).map(|line| line.split(',').collect::<Vec<_>>())
    {
        writeln!(flagged, "{},{}", std::mem::replace(&mut previous, cells[0]) != cells[0], cells[1..6].join(","))
            .unwrap();
    }
    assert_is_the_fixture(read(&flagged), "episode_starts");
    assert!(read(&text[..text.len() - 9]).unwrap_err().contains("as if it were cut"));
    assert!(read(&text.replace("action_0", "action0")).unwrap_err().contains("if `action0` is one"));

    sandbox.write("two/a.csv", &text);
    sandbox.write("two/b.csv", text.replacen("obs_0,obs_1", "obs_1,obs_0", 1));
    assert!(
        open(&sandbox.path("two"), "columns.observations = 'obs_*'")
            .unwrap_err()
            .contains("its columns are obs_1, obs_0")
    );
    let message = open(&project("tests/fixtures/formats/large-ids.npz"), "").unwrap_err();
    assert!(message.contains("too large to tell from the next"), "{message}");
}

#[test]
fn an_episode_that_reached_the_horizon_still_counts_after_an_offset() {
    let sandbox = Sandbox::with(crate::support::CLONING);
    sandbox.run().exits(0);
    sandbox.mynah("replay out -n 2 --save whole.csv").exits(0);
    let (mut late, mut action) = (String::from("episode,obs_0,obs_1,obs_2,obs_3,action_0\n"), "0");
    let whole = sandbox.read("whole.csv");
    for cells in
        whole.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()).filter(|cells| !cells[5].is_empty())
    {
        writeln!(late, "{},{}", cells[..5].join(","), std::mem::replace(&mut action, cells[5])).unwrap();
    }
    sandbox.write("late.csv", late);
    sandbox.write(
        "suite.toml",
        format!("{}[experts.balance]\nfile = 'late.csv'\naction_offset = 1", crate::support::CLONING),
    );
    sandbox.run().exits(0);
    let expert = &sandbox.results("out").experts[0];
    assert_eq!(
        ["episodes", "return_mean", "success_rate"].map(|name| expert.metric(name)),
        [2.0, 199.0, 1.0].map(Some)
    );
}

#[test]
fn arrays_that_are_stacked_by_episode_are_split() {
    let found = open(&project("tests/fixtures/formats/stacked.npz"), "end = 'truncated'").unwrap();
    let whole = open(&project("tests/fixtures/cartpole.csv"), "").unwrap();
    assert!(found.iter().map(|episode| &episode.actions[..]).eq(whole.iter().map(|episode| &episode.actions[..20])));
}
