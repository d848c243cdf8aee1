//! The options that `submit` passes to a mock of Slurm. tests/python has a real Slurm.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Sandbox, finish};

const SUITE: &str = "seeds = 2\n[[grid]]\nenvs = 'CartPole-v0'\nalgorithms = 'bc'\nexperts = 'ppo'\ndemos = 1";

fn write_script(sandbox: &Sandbox, name: &str, body: &str) {
    let path = format!("bin/{name}");
    sandbox.write(&path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(sandbox.path(&path), Permissions::from_mode(0o755)).unwrap();
}

/// Returns a sandbox whose `sbatch` logs its arguments and numbers the jobs from 1.
fn create_cluster(suite: &str) -> Sandbox {
    let sandbox = Sandbox::with(suite);
    write_script(&sandbox, "sbatch", "echo \"$* $SBATCH_ARRAY_INX\" >> calls; grep -c . calls");
    write_script(&sandbox, "squeue", "");
    write_script(&sandbox, "scontrol", "exit 1");
    sandbox
}

fn create_submit_command(sandbox: &Sandbox, options: &str) -> Command {
    sandbox.write("calls", "");
    let mut command = sandbox.command(&format!("submit suite.toml {options}"));
    command.env("PATH", format!("{}:/usr/bin:/bin", sandbox.path("bin").display()));
    command
}

/// Returns, for each call of `sbatch`, its arguments that start with `prefix`, without the prefix.
fn get_values(sandbox: &Sandbox, prefix: &str) -> Vec<String> {
    let get_line_values =
        |line: &str| line.split(' ').filter_map(|word| word.strip_prefix(prefix)).collect::<Vec<_>>().join(" ");
    sandbox.read("calls").lines().map(get_line_values).collect()
}

#[test]
fn every_spelling_of_a_dependency_keeps_the_order_of_stages() {
    let sandbox = create_cluster(SUITE);
    for options in [
        "--dependency=afterok:77",
        "--dependency afterok:77",
        "--dep=afterok:77",
        "--depend afterok:77 --mem 1G",
        "-d afterok:77",
        "-dafterok:77",
        "-Hd afterok:77",
        "-d singleton -vdafterok:77",
    ] {
        finish(&mut create_submit_command(&sandbox, &format!("-- {options}"))).exits(0);
        let expected = ["afterok:77", "afterany:1,afterok:77", "afterany:2,afterok:77"];
        assert_eq!(get_values(&sandbox, "--dependency="), expected, "{options}");
        assert_eq!(sandbox.read("calls").matches("afterok").count(), 3, "{options}");
    }
    for (list, expected) in [("afterok:7?afterok:8", "afterany:1"), ("7,singleton", "afterany:1,afterany:7,singleton")]
    {
        finish(&mut create_submit_command(&sandbox, &format!("-- -d {list}"))).exits(0);
        assert_eq!(get_values(&sandbox, "--dependency=")[..2], [list, expected]);
    }
}

#[test]
fn rejects_options_that_break_the_stages() {
    let sandbox = create_cluster(SUITE);
    for options in ["--array=1-2", "-a 1", "--arr 1", "--wrap=true", "-vQ", "--test-only", "-M a,b", "job.sh", "-d"] {
        finish(&mut create_submit_command(&sandbox, &format!("-- {options}"))).exits(2).says("cannot pass");
        assert_eq!(sandbox.read("calls"), "");
    }
}

#[test]
fn passes_other_options_to_the_stages_that_they_suit() {
    let sandbox = create_cluster(SUITE);
    let mut command = create_submit_command(&sandbox, "-- -W --deadline now+1hour -pdebug -D /");
    finish(command.env("SBATCH_ARRAY_INX", "inherited-array")).exits(0);
    let calls = sandbox.read("calls");
    assert_eq!(calls.matches(" --deadline now+1hour -pdebug -D / ").count(), 3);
    assert_eq!(calls.matches("/suite.toml ").count(), 3);
    assert!(!calls.contains("inherited-array"));
    assert_eq!(get_values(&sandbox, "--wa"), ["", "", "it"]);
}

#[test]
fn detects_queued_jobs_with_another_name() {
    let sandbox = create_cluster(SUITE);
    write_script(&sandbox, "squeue", "[ \"$2\" = --name ] || echo \"41 $(pwd -P)/results/suite/slurm/task.sh 2\"");
    finish(&mut create_submit_command(&sandbox, "-- -J mine")).exits(2).says("scancel 41");
}

#[test]
fn limits_an_array_to_the_cluster_maximum() {
    let sandbox = create_cluster(&SUITE.replace("seeds = 2", "seeds = 1100"));
    for (configuration, task_count) in [
        ("exit 1", 1000),
        ("echo 'MaxArraySize            = 11'", 10),
        ("echo 'MaxArraySize = 5001'", 1100),
        ("echo 'MaxArraySize = 5001'; echo 'SchedulerParameters = defer,max_array_tasks=7'", 7),
    ] {
        write_script(&sandbox, "scontrol", configuration);
        finish(&mut create_submit_command(&sandbox, "--tasks 2000")).exits(0);
        assert_eq!(get_values(&sandbox, "--array=")[1], format!("1-{task_count}"));
        assert!(sandbox.read("calls").contains(&format!("task.sh {task_count} ")));
    }
    finish(&mut create_submit_command(&sandbox, "--tasks 2000 --dry-run")).exits(0).says("--array=1-1000\"");
}
