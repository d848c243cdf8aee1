//! The names of exports, and which files `export` and `run` may replace or delete among them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use mynah::export::get_file_stem;
use mynah::suite::CellId;

use crate::ownership::{SUITE, remove_ledger};
use crate::support::Sandbox;

const STEM: &str = "cartpole-v0-bc-expert-balance-demos-1-seed-0";

fn read_files(sandbox: &Sandbox, directory: &str) -> BTreeMap<String, Vec<u8>> {
    let root = sandbox.path(directory);
    let entries = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let read_entry = |entry: walkdir::DirEntry| {
        (entry.path().strip_prefix(&root).unwrap().display().to_string(), fs::read(entry.path()).unwrap())
    };
    entries.map(read_entry).collect()
}

#[test]
fn names_do_not_depend_on_the_order_or_presence_of_other_runs() {
    let sandbox = Sandbox::new();
    let mut exports = Vec::new();
    for (index, labels) in ["'bc', 'bc+', 'BC'", "'BC', 'bc+', 'bc'", "'bc+'"].iter().enumerate() {
        let variants = "[algorithms.'bc+']\nbase = 'bc'\nupdates = 30\n[algorithms.BC]\nbase = 'bc'\nupdates = 40";
        sandbox.write("suite.toml", SUITE.replace("'bc'", labels) + variants);
        sandbox.run().exits(0);
        sandbox.mynah(&format!("export out --format onnx --out export{index}")).exits(0);
        exports.push(read_files(&sandbox, &format!("export{index}")));
    }
    assert!(exports[0].len() == 3 && exports[0].contains_key(&format!("{STEM}.onnx")));
    assert!(exports[0] == exports[1]);
    assert!(exports[2].iter().all(|(name, bytes)| exports[0][name] == *bytes));
}

#[test]
fn distinct_labels_have_distinct_lowercase_names() {
    let long_labels = ["x".repeat(300), "x".repeat(301)];
    let mut labels = vec!["a", "A", "a+", "a-b", "a b", "b", "v0-a", "a-expert-b", "a-k-1", "a-demos-1", "é", "è"];
    labels.extend(long_labels.iter().map(String::as_str));
    let mut stems = BTreeSet::new();
    for env in labels.iter().copied().chain(["CartPole-v0", "cartpole-v0", "cartpole"]) {
        for &algorithm in &labels {
            for (expert, demos) in [("", None), ("b", None), ("b", Some(1)), ("B", Some(1)), ("b-demos-1", None)] {
                for value in [None, Some("1"), Some("-1"), Some("1.5"), Some("[1,5]"), Some("[1]")] {
                    let id = CellId {
                        env: env.into(),
                        eval_env: env.into(),
                        algorithm: algorithm.into(),
                        expert: expert.into(),
                        demos,
                        budget: None,
                        sweep: value.iter().map(|&value| ("k".into(), value.into())).collect(),
                    };
                    let stem = get_file_stem(&id, "CartPole-v0", 0);
                    assert!(stem.len() < 200 && stem == stem.to_lowercase() && stems.insert(stem), "{id}");
                }
            }
        }
    }
}

#[test]
fn never_replaces_user_files_or_exports_of_other_results() {
    let sandbox = Sandbox::with(SUITE);
    sandbox.run().exits(0);
    for directory in ["mine", "out/export"] {
        let path = format!("{directory}/{STEM}.safetensors");
        sandbox.write(&path, "mine");
        sandbox.mynah(&format!("export out -o {directory}")).exits(2).says("did not write");
        assert_eq!(read_files(&sandbox, directory).into_values().collect::<Vec<_>>(), [b"mine"]);
        fs::remove_file(sandbox.path(&path)).unwrap();
        sandbox.mynah(&format!("export out -o {directory}")).exits(0);
        sandbox.mynah(&format!("export out -o {directory}")).exits(0);
    }
    let original = read_files(&sandbox, "mine");
    sandbox.edit("suite.toml", "updates = 20", "updates = 30");
    sandbox.mynah("run suite.toml --out other").exits(0);
    sandbox.mynah("export other -o mine").exits(2).says("did not write");
    assert!(read_files(&sandbox, "mine") == original);

    // The same results update their own exports, unless one was edited.
    sandbox.run().exits(0);
    sandbox.mynah("export out -o mine --format onnx").exits(0);
    let name = format!("{STEM}.onnx");
    let updated = read_files(&sandbox, "mine");
    assert!(updated[&name] != original[&name] && !updated.contains_key(&format!("{STEM}.safetensors")));
    sandbox.write(&format!("mine/{name}"), "quantized");
    sandbox.mynah("export out -o mine").exits(2).says("was modified");
}

#[test]
fn run_deletes_only_stale_exports() {
    for has_ledger in [true, false] {
        let sandbox = Sandbox::with(&SUITE.replace("demos = [1]", "demos = [1, 2]"));
        sandbox.run().exits(0);
        sandbox.mynah("export out").exits(0);
        fs::copy(sandbox.path(&format!("out/export/{STEM}.onnx")), sandbox.path("out/export/best.onnx")).unwrap();
        if !has_ledger {
            remove_ledger(&sandbox, "out");
        }
        let mut expected = read_files(&sandbox, "out/export");
        assert_eq!(expected.len(), 7);

        sandbox.edit("suite.toml", "demos = [1, 2]", "demos = [1]");
        sandbox.run().exits(0);
        expected.retain(|name, _| !name.contains("demos-2"));
        assert!(read_files(&sandbox, "out/export") == expected);

        sandbox.edit("suite.toml", "updates = 20", "updates = 30");
        sandbox.run().exits(0);
        assert_eq!(read_files(&sandbox, "out/export").into_keys().collect::<Vec<_>>(), ["best.onnx"]);
    }
}
