//! libFuzzer on the parser that `MYNAH_PARSER` names. `scripts/fuzz.sh` runs it on each.

#![no_main]

#[path = "../../tests/it/parsers.rs"]
mod parsers;

use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic, process};

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use mynah::seed::Rng;
use parsers::{Desk, PARSERS, Parser, mutant};

static DESK: LazyLock<Desk> = LazyLock::new(|| Desk::new(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..")));
static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let name = env::var("MYNAH_PARSER").unwrap_or_default();
    PARSERS.into_iter().find(|parser| parser.0 == name).expect("MYNAH_PARSER names a parser")
});
/// Refused inputs soon crowd out the valid ones, whose mutants alone reach what comes after reading.
static ONLY_VALID: LazyLock<bool> = LazyLock::new(|| env::var("MYNAH_KEEP").is_ok_and(|kept| kept == "valid"));
/// The file and the line of the last panic.
static PLACE: Mutex<String> = Mutex::new(String::new());

/// With `MYNAH_SAMPLES`, only writes each parser's samples to a folder of its name there.
fn start() {
    assert!(mynah::demos::Shelves::from_environment().offline, "set MYNAH_OFFLINE=1");
    if let Some(root) = env::var_os("MYNAH_SAMPLES") {
        for (name, samples, read) in PARSERS {
            let folder = Path::new(&root).join(name);
            fs::create_dir_all(&folder).unwrap();
            for (place, sample) in samples(&DESK).iter().enumerate() {
                assert!(read(&DESK, sample).is_some(), "{name}-{place}");
                fs::write(folder.join(format!("sample-{place}")), sample).unwrap();
            }
        }
        process::exit(0);
    }
    // libFuzzer's own hook would abort even on a panic that mynah catches.
    panic::set_hook(Box::new(|info| {
        eprintln!("{info}");
        let place = info.location().map(|at| format!("{}-{}", at.file().rsplit('/').next().unwrap(), at.line()));
        *PLACE.lock().unwrap() = place.unwrap_or_default();
    }));
}

// A panic does not end the search. The shortest input for each place is kept in the working folder.
fuzz_target!(init: start(), |bytes: &[u8]| -> Corpus {
    let (name, _, read) = *PARSER;
    let outcome = panic::catch_unwind(|| read(&DESK, bytes));
    if outcome.is_err() {
        let path = format!("{name}-panic-{}", PLACE.lock().unwrap());
        if !fs::metadata(&path).is_ok_and(|known| known.len() <= bytes.len() as u64) {
            fs::write(path, bytes).unwrap();
        }
    }
    if matches!(outcome, Ok(None)) && *ONLY_VALID { Corpus::Reject } else { Corpus::Keep }
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    if seed.is_multiple_of(2) {
        return fuzzer_mutate(data, size, most);
    }
    let bytes = mutant(&data[..size], &mut Rng::from_bits(seed.into()));
    let size = bytes.len().min(most);
    data[..size].copy_from_slice(&bytes[..size]);
    size
});
