//! Files named by address and hash, against a server on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use mynah::codec::sha256;

use crate::support::{Outcome, Sandbox, finish, fixture};

/// Answers one request, and returns its address.
fn serve(status: &'static str, body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/demos.npz", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len()).unwrap();
        stream.write_all(&body).unwrap();
    });
    url
}

fn suite(url: &str) -> Sandbox {
    let expert =
        format!("[experts.far]\nurl = '{url}'\nsha256 = '{}'", sha256(&fixture("cartpole.npz")).to_uppercase());
    Sandbox::with(&format!("[[grid]]\nenvs = 'CartPole-v1'\nalgorithms = 'bc'\nexperts = 'far'\n{expert}"))
}

fn online(sandbox: &Sandbox) -> Outcome {
    finish(sandbox.command("run suite.toml --dry-run").env_remove("MYNAH_OFFLINE"))
}

#[test]
fn a_download_is_verified_and_cached() {
    let url = serve("200 OK", fixture("cartpole.npz"));
    let sandbox = suite(&url);
    sandbox.mynah("run suite.toml --dry-run").exits(2).says(&url).says("MYNAH_DATA");
    online(&sandbox).exits(0);
    sandbox.mynah("run suite.toml --dry-run").exits(0);

    sandbox.write(&format!("cache/{}", sha256(&fixture("cartpole.npz"))), "damaged");
    sandbox.mynah("run suite.toml --dry-run").exits(2);
}

#[test]
fn a_wrong_download_is_refused_and_not_kept() {
    for (status, cause) in [("200 OK", "has the SHA-256"), ("404 Not Found", "404")] {
        let sandbox = suite(&serve(status, fixture("cartpole.csv")));
        online(&sandbox).exits(2).says(cause);
        assert!(!sandbox.path("cache").exists());
    }
}

#[test]
fn the_data_folder_is_searched_by_content() {
    let sandbox = suite("http://127.0.0.1/demos.npz");
    sandbox.write("data/demos.npz", "another file of the same name");
    sandbox.write("data/deep/down/renamed.bin", fixture("cartpole.npz"));
    finish(sandbox.command("run suite.toml --dry-run").env("MYNAH_DATA", "data")).exits(0);
}
