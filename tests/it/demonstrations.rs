//! Reading the files that `scripts/fixtures/demonstrations.py` wrote, and variants of them.

use mynah::demos::Demonstrations;
use mynah::env::{End, Episode};

use crate::support::{Sandbox, blueprint, fixture};

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Episode>, String> {
    Demonstrations::parse(bytes.as_ref().to_vec(), &*blueprint("CartPole-v1"), &Default::default())
        .map(|file| file.episodes)
}

fn csv() -> String {
    String::from_utf8(fixture("cartpole.csv")).unwrap()
}

/// The CSV with only its first columns, and without the rows of last observations.
fn bare(columns: usize) -> String {
    let rows = csv()
        .lines()
        .filter(|line| !line.ends_with(",,"))
        .map(|line| line.split(',').take(columns).collect::<Vec<_>>().join(","))
        .collect::<Vec<_>>();
    rows.join("\n")
}

#[test]
fn what_a_file_leaves_out_is_worked_out_by_the_environment() {
    let whole = read(csv()).unwrap();
    assert!(
        whole.len() == 3
            && whole.iter().all(|episode| episode.end == End::Terminated && episode.success == Some(false))
    );
    for bytes in [fixture("cartpole.npz"), fixture("cartpole-awkward.npz"), bare(6).into(), bare(7).into()] {
        let found = read(bytes).unwrap();
        assert_eq!(found.len(), 3);
        for (found, whole) in found.iter().zip(&whole) {
            assert_eq!((&found.actions, &found.rewards, found.end), (&whole.actions, &whole.rewards, whole.end));
            let (ours, theirs) = (found.observations.features(), whole.observations.features());
            assert!(
                ours.len() == theirs.len()
                    && ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-6)
            );
        }
    }
}

#[test]
fn a_csv_as_people_save_it_reads_the_same() {
    let (clean, expected) = (csv(), read(csv()).unwrap());
    let semicolons = clean.replace(',', ";").replace('.', ",");
    let indexed = clean.lines().enumerate().map(|(row, line)| format!("{row},{line}\n")).collect::<String>();
    let variants: [Vec<u8>; 8] = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        format!("sep=;\n{}", semicolons.replace("True", "TRUE")).into(),
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("My flights\n\n{}", clean.replace("\n1,", "\n,,,\n\n1,")).into(),
        clean.replace("obs_", "Obs_").replace("episode", "EPISODE").replace(',', " , ").into(),
        clean.replace("True", "1").replace("False", "0").replace(",,,,", ",NaN,NaN,,").into(),
        clean.replace(",,,,", "").into(),
        indexed.into(),
    ];
    for (index, bytes) in variants.into_iter().enumerate() {
        assert!(read(bytes).unwrap() == expected, "variant {index}");
    }
}

#[test]
fn a_wrong_file_is_refused_with_its_cause() {
    let lines: Vec<String> = csv().lines().map(String::from).collect();
    let with_third = |line: &str| [&lines[..2], &[line.into()], &lines[3..]].concat().join("\r\n").into_bytes();
    let mut damaged = fixture("cartpole.npz");
    damaged[300] ^= 1;
    let cases = [
        (with_third("0,0,0,x,0,1,1,0,0"), "line 3: `obs_2` is not a number (\"x\")"),
        (with_third("0,0,0,0,0,1,,0,0"), "line 3: `reward` is empty"),
        (with_third("0,0,\"1,234\",0,0,1,1,0,0"), "decimals or thousands"),
        (with_third("0,0,0,0,0,1,1,0,0,7"), "line 3: it has 10 fields"),
        (with_third("0,0,0,0,0,1,1,maybe,0"), "`terminated` is not 0, 1, true or false"),
        (with_third("0,0,0,0,0,1,1,1,0"), "line 4: episode 0 goes on after a step that is marked as its end"),
        (with_third("0,0,0,0,0,,,,"), "line 4: episode 0 goes on after a row with no action"),
        (with_third("7,0,0,0,0,1,1,0,0"), "line 4: episode 0 appears again"),
        (with_third("0,0,inf,0,0,1,1,0,0"), "episode 0: the observation of step 1 is inf"),
        (with_third("0,0,0,0,0,2,1,0,0"), "action 2 is not a whole number from 0 to 1"),
        (with_third("0,0,0,0,0,-1,1,0,0"), "action -1 is not a whole number"),
        (csv().replace(',', ";").replacen('.', ",", 3).into(), "another decimal mark"),
        (csv().replace("obs_3", "obs_4").into(), "no column `obs_3`"),
        (csv().replace("obs_3", "other").into(), "observations have 3 values, and the environment's have 4"),
        (lines[..9].join("\n").into(), "episode 0: the file does not say how it ended"),
        (lines[0].clone().into(), "no episodes"),
        (Vec::new(), "it is empty"),
        (fixture("cartpole.npz")[..900].into(), "not a whole npz archive"),
        (damaged, "`obs`: Invalid checksum"),
        (fixture("pickled.npz"), "`obs` holds pickled Python objects"),
        (fixture("false-shape.npz"), "declares the shape [1000000000000, 4]"),
    ];
    for (bytes, cause) in cases {
        let message = read(bytes).err().unwrap_or_else(|| panic!("accepted despite: {cause}"));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_time_limit_is_never_a_termination_and_actions_are_clipped() {
    let rows = |count: usize, last: &str| {
        let row = |step| {
            format!("a,-1,0,0,{},{}\n", if step < 3 { 5 } else { 0 }, if step + 1 == count { last } else { "0,0" })
        };
        let text = String::from("episode,obs_0,obs_1,obs_2,action_0,terminated,truncated\n")
            + &(0..count).map(row).collect::<String>();
        Demonstrations::parse(text.as_bytes().to_vec(), &*blueprint("Pendulum-v1"), &Default::default())
    };
    for (count, last) in [(200, "0,0"), (200, "1,0"), (10, "0,1"), (10, "1,0")] {
        let Demonstrations { episodes, clipped, .. } = rows(count, last).unwrap();
        assert_eq!(
            (episodes[0].end, episodes[0].steps(), episodes[0].actions[0], clipped),
            (End::Truncated, count, 2.0, 3)
        );
    }
    assert!(rows(201, "0,0").err().unwrap().contains("past the environment's horizon of 200"));
}

const FROM_FILE: &str = "seeds = 1\n[[grid]]\nenvs = 'CartPole-v1'\nalgorithms = 'bc'\nexperts = 'mine'\n[algorithms.bc]\nupdates = 1\n[experts.mine]\nfile = 'mine.csv'\n";

#[test]
fn a_file_that_the_environment_contradicts_is_refused_unless_it_is_called_foreign() {
    let sandbox = Sandbox::with(FROM_FILE);
    let round = |cell: &str| {
        cell.parse::<f32>().ok().filter(|_| cell.contains('.')).map_or(cell.into(), |number| format!("{number:.3}"))
    };
    let rounded: String =
        csv().lines().map(|line| line.split(',').map(round).collect::<Vec<_>>().join(",") + "\n").collect();
    sandbox.write("mine.csv", rounded);
    sandbox.mynah("run suite.toml --dry-run").exits(0);
    let wrong = [
        (
            csv().replace("obs_1,obs_2,obs_3", "obs_3,obs_2,obs_1"),
            r#"`columns.observations = ["obs_0", "obs_3", "obs_2", "obs_1"]`"#,
        ),
        (csv().replace(",1,1.0,", ",0,1.0,"), "another next `obs_1`"),
        (csv().replace(",1.0,", ",0.25,"), "on 100% of its steps the environment gives another reward"),
    ];
    for (text, cause) in wrong {
        sandbox.write("mine.csv", text);
        sandbox.mynah("run suite.toml --dry-run").exits(2).says(cause);
    }
    sandbox.write("suite.toml", format!("{FROM_FILE}foreign = true"));
    sandbox.mynah("run suite.toml --dry-run").exits(0);
}

#[test]
fn an_episode_that_was_cut_short_is_not_in_its_experts_score() {
    let sandbox = Sandbox::with(FROM_FILE);
    let (header, cut) = (csv().lines().next().unwrap().to_owned(), "\ncut,0,0,0,0,1,1,True,False");
    let score = |text: String| {
        sandbox.write("mine.csv", text);
        sandbox.run().exits(0);
        sandbox.results("out").experts[0].metric("return_mean")
    };
    assert!(score(csv()) > Some(30.0) && score(csv() + cut) == score(csv()));
    assert_eq!(score(header + cut), None);
}

#[test]
fn a_suite_learns_from_a_file_beside_it_and_executes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("study/demos/mine.npz", fixture("cartpole-awkward.npz"));
    sandbox.write("study/s.toml", "seeds = 2\n[[grid]]\nenvs = 'CartPole-v1'\nalgorithms = 'bc'\nexperts = 'mine'\n[experts.mine]\nfile = 'demos/mine.npz'");
    sandbox.mynah("run study/s.toml --out out").exits(0).says("unknown");
    assert!(!sandbox.path("executed").exists());
    assert!(sandbox.read("out/manifest.json").contains("\"../study/demos/mine.npz\""));
    assert_eq!(sandbox.results("out").runs[0].id.demos, Some(3));
    sandbox.mynah("verify out").exits(0).says("identical: 2");

    // The file's content decides, not its name.
    sandbox.write("study/demos/mine.npz", csv());
    sandbox.mynah("verify out").exits(2).says("input missing: 2");
    assert_eq!(sandbox.mynah("run study/s.toml --out out").exits(0).trained(), 2);
    sandbox.edit("study/s.toml", "experts = 'mine'", "experts = 'mine'\ndemos = 4");
    sandbox.mynah("run study/s.toml").exits(2).says("4 demonstrations are asked of `mine`, which has 3");
}
