//! Neither the library nor a test depends on the network or on the caller's environment variables.

use std::net::TcpListener;

use mynah::Registry;
use mynah::codec::sha256;
use mynah::demos::Shelves;
use mynah::suite::{Loaded, Source};

use crate::support::{CLONING, Sandbox, Trained, finish, load};

fn create_traffic_suite(url: &str, hash: &str) -> String {
    format!(
        "[[grid]]\nenvs = 'Traffic-v0'\nalgorithms = 'constant-velocity'\n\
         [envs.Traffic-v0]\nurl = '{url}'\nsha256 = '{hash}'"
    )
}

#[test]
fn offline_shelves_forbid_downloading_tracks() {
    // The listener is dropped, so an attempted download fails at once with a different message.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let suite = create_traffic_suite(&format!("http://{address}/tracks.csv"), &sha256(b"absent"));
    let message = load(&suite, &Registry::builtin()).err().unwrap().to_string();
    assert!(message.contains("MYNAH_OFFLINE forbids downloading"), "{message}");
}

#[test]
fn tracks_are_found_on_the_given_shelves() {
    let sandbox = Sandbox::new();
    let contents = "not a table of tracks";
    sandbox.write("data/tracks.csv", contents);
    let shelves = Shelves { data: Some(sandbox.path("data")), cache: None, offline: true };
    let suite = create_traffic_suite("", &sha256(contents.as_bytes()));
    let result = Loaded::new(&Source::inline("suite.toml", &suite), &Registry::builtin(), &shelves);
    // The file is found, and then fails to parse.
    let message = result.err().unwrap().to_string();
    assert!(!message.contains("SHA-256"), "{message}");
}

#[test]
fn trains_in_process_and_in_a_child_process() {
    let suite = CLONING.replace("seeds = 3", "seeds = 1");
    assert_eq!(Trained::new(&suite).results.runs[0].text("status"), "ok");
    Sandbox::with(&suite).mynah("run suite.toml --shard 1/1").exits(0);
}

#[test]
fn tests_ignore_invalid_environment_variables() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.create_isolated_command(std::env::current_exe().unwrap().to_str().unwrap());
    command.args(["isolation::trains_in_process", "isolation::offline_shelves", "downloads::"]);
    command.env_remove("MYNAH_OFFLINE").env_remove("NO_PROXY");
    for name in ["MYNAH_SIMD", "MYNAH_CHECKPOINT", "MYNAH_DATA", "MYNAH_CACHE", "MYNAH_PYTHON", "HOME", "TERM"] {
        command.env(name, "invalid");
    }
    let proxy_address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    command.env("ALL_PROXY", format!("http://{proxy_address}"));
    finish(&mut command).exits(0).says("isolation::trains_in_process_and_in_a_child_process ... ok");
}
