//! `mynah check`.

use crate::support::{CLONING, Sandbox};

const CHECK: &str = "check suite.toml --baseline base.toml --out out";

fn with_baseline() -> Sandbox {
    let sandbox = Sandbox::with(&CLONING.replace("seeds = 3", "seeds = 6"));
    sandbox.mynah("check suite.toml --save-baseline base.toml --out out").exits(0);
    sandbox
}

#[test]
fn it_passes_what_is_the_same_and_fails_what_is_worse() {
    let sandbox = with_baseline();
    assert!(sandbox.read("base.toml").lines().count() < 12);
    sandbox.mynah(CHECK).exits(0).says("identical").says("Detectable drop");
    sandbox.edit("suite.toml", "updates = 200", "updates = 210");
    sandbox.mynah(CHECK).exits(0).says("unchanged within noise");
    assert!(sandbox.read("out/check.xml").contains("tests=\"1\" failures=\"0\""));

    sandbox.edit("suite.toml", "updates = 210", "updates = 1\nlearning_rate = 1e-9");
    sandbox.mynah(CHECK).exits(1).says("REGRESSED").says("return_mean ").says(", by -");
    assert!(
        sandbox.read("out/check.xml").contains("<failure message=\"REGRESSED")
            && sandbox.read("out/check.md").contains("**Failed")
    );

    // A retry must not pass, and a later run with other results must not stand beside this verdict.
    sandbox.mynah(&format!("{CHECK} --save-baseline base.toml")).exits(1).says("No baseline was saved");
    sandbox.mynah(CHECK).exits(1);
    sandbox.mynah("run suite.toml --out out --seeds 20").exits(0);
    assert!(!sandbox.path("out/check.md").exists());

    sandbox.mynah("check suite.toml --save-baseline base.toml --out out").exits(0);
    sandbox.edit("suite.toml", "updates = 1\nlearning_rate = 1e-9", "updates = 200");
    sandbox.mynah(CHECK).exits(0).says("improved");
}

#[test]
fn a_worse_expert_cannot_hide_a_worse_imitator() {
    let sandbox = with_baseline();
    sandbox.edit("suite.toml", "[algorithms.bc]", "[experts.balance]\nscripted = 'wobble'\n[algorithms.bc]");
    sandbox.mynah(CHECK).exits(1).says("REGRESSED");
}

#[test]
fn a_missing_cell_too_few_seeds_or_a_failed_run_fails_it() {
    let sandbox = with_baseline();
    sandbox.edit("suite.toml", "seeds = 6", "seeds = 1");
    sandbox.mynah(CHECK).exits(1).says("UNDECIDED");
    sandbox.edit("suite.toml", "demos = [2]", "demos = [3]");
    sandbox.mynah(CHECK).exits(1).says("the baseline lacks it").says("the suite does not");

    let before = sandbox.read("base.toml");
    sandbox.edit("suite.toml", "updates = 200", "learning_rate = 1e38\nactivation = 'relu'");
    sandbox
        .mynah("check suite.toml --save-baseline base.toml --out out")
        .exits(1)
        .says("FAILED")
        .says("No baseline was saved");
    assert_eq!(sandbox.read("base.toml"), before);
}

#[test]
fn expectations_need_no_baseline() {
    let sandbox = Sandbox::with(CLONING);
    sandbox.mynah("check suite.toml").exits(2).says("nothing to check");
    sandbox.write(
        "suite.toml",
        format!("{CLONING}[expect.bc]\nsuccess_rate.min = 0.9\nreturn_mean = {{ min = 150, max = 200 }}"),
    );
    sandbox.mynah("check suite.toml").exits(0).says("as expected");
    sandbox.edit("suite.toml", "max = 200", "max = 160");
    sandbox.mynah("check suite.toml").exits(1).says("expected at least 150 and at most 160").says("Failed: 1 of 2");
}

#[test]
fn only_a_baseline_is_read_or_replaced() {
    let sandbox = with_baseline();
    let suite = sandbox.read("suite.toml");
    sandbox.mynah("check suite.toml --save-baseline suite.toml").exits(2).says("replaces only a baseline");
    assert_eq!(sandbox.read("suite.toml"), suite);
    sandbox.mynah("check suite.toml --baseline absent.toml").exits(2).says("cannot read absent.toml");
    sandbox.edit("base.toml", "unit = ", "unit = -");
    sandbox.mynah(CHECK).exits(2).says("is damaged");
    sandbox.edit("base.toml", "format = 1", "format = 2");
    sandbox.mynah(CHECK).exits(2).says("newer version");
}
