//! Every parser of a user's input, with samples and their mutation. `properties` and the crate in `fuzz/` share it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mynah::algo::Actor;
use mynah::check::{self, Baseline};
use mynah::demos::{Bundle, Demonstrations, Inferred, Reading, Recording, Shelves, write};
use mynah::env::traffic::{Traffic, TrafficSettings};
use mynah::env::{Actions, Blueprint, End, Episode, PolicyHeader, Random, Starts, roll_out};
use mynah::export::{Portable, onnx};
use mynah::report::{self, Report};
use mynah::run::{Plan, Results, Runner, Shard, Store, load_episodes};
use mynah::seed::{Rng, Seed};
use mynah::settings::{Settings, typed};
use mynah::suite::{BUILTIN, Loaded, Pattern, Source};
use mynah::tracks::{self, Camera, Tracking};
use mynah::trajectory::{Aligning, Course};
use mynah::{Registry, codec};
use serde::de::DeserializeOwned;

type Bytes = Vec<u8>;

/// A name, valid inputs, and a way of reading that gives `None` for a refusal.
pub type Parser = (&'static str, fn(&Desk) -> Vec<Bytes>, fn(&Desk, &[u8]) -> Option<()>);

pub const PARSERS: [Parser; 17] = [
    ("suite", Desk::suites, Desk::suite),
    ("csv", |desk| desk.fixtures("cartpole.csv"), Desk::file),
    (
        "jsonl",
        |desk| desk.fixtures("formats/dictionaries.jsonl formats/episodes.jsonl formats/steps.jsonl"),
        Desk::file,
    ),
    (
        "numpy",
        |desk| desk.fixtures("formats/bare.npy formats/imitation.npz formats/stacked.npz cartpole.npz"),
        Desk::file,
    ),
    ("hdf5", |desk| desk.fixtures("formats/d4rl.hdf5 formats/named-groups.hdf5 formats/robomimic.hdf5"), Desk::file),
    ("arrow", |desk| desk.fixtures(ARROW), Desk::file),
    ("folder", Desk::folders, Desk::folder),
    ("reading", Desk::readings, Desk::reading),
    ("tracks", |_| tracks_samples(), |_, bytes| read_tracks(bytes)),
    ("landmarks", |_| vec![LANDMARKS.into()], |_, bytes| calibrate(bytes).map(drop)),
    ("detections", |_| detections(), |_, bytes| follow(bytes)),
    ("alignment", |_| vec![ALIGNING.into()], Desk::align),
    ("results", |desk| desk.trained("results"), Desk::results),
    ("baseline", |desk| desk.fixtures("format-1/baseline.toml"), Desk::baseline),
    ("policy", |desk| [desk.fixtures("format-1/policy.cbor"), desk.trained("policy.cbor")].concat(), Desk::policy),
    ("episodes", |desk| desk.fixtures("format-1/episodes.cbor"), |_, bytes| episodes(bytes)),
    ("pattern", |_| vec!["cart*/gail/demos=?".into(), "2/8".into()], |_, bytes| pick(bytes)),
];

const ARROW: &str =
    "formats/steps.arrow formats/imitation/data-00000-of-00001.arrow formats/minari-arrow-dict-v0/data/0/part-0.arrow";
const ENVS: [&str; 6] = ["CartPole-v1", "Pendulum-v1", "Landing-v0", "Helicopter-v0", "Doors-v0", "TreeChop-v0"];
const LANDMARKS: &str = "0,0,-6,7\n700,0,6,7\n700,400,4,0\n0,400,-4,0\n350,0,0,7\n350,400,0,0\n";
const ALIGNING: &str = "positions = [0, 1, 2]\nvelocities = [3, 4, 5]\nrotations = [[6, 7, 8, 9]]\nrates = [10, 11, 12]\n\
    outlier = 3\ndrift_steps = 4\nbandwidth = 3\nshrinkage = 100\nmodel_window = 3\npriors = [\n\
    { stay = 'in-plane', within = 1, normal = [0, 0, 1] },\n\
    { stay = 'in-place', within = 2, values = [0, 1], during = [0, 0.5], point = [0, 0] },\n]\n";

/// Parts an input that is several files, or settings and a file.
const CUT: &[u8] = b"\n-8<-\n";

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::builtin);

fn join<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Bytes {
    Vec::from_iter(parts.into_iter().map(|part| part.as_ref().to_vec())).join(CUT)
}

/// The part before the first cut, and the rest.
fn part(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.windows(CUT.len()).position(|own| own == CUT).map(|at| (&bytes[..at], &bytes[at + CUT.len()..]))
}

fn settings<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    typed(&toml::from_slice::<Settings>(bytes).ok()?).ok()
}

fn blueprint(id: &str, overrides: &str) -> Box<dyn Blueprint> {
    REGISTRY.environments()[id].configure(&toml::from_str(overrides).unwrap()).unwrap().1
}

fn random_episodes(env: &dyn Blueprint, count: usize) -> Vec<Episode> {
    let (mut policy, mut episodes) = (Random(env.spec().actions), Vec::new());
    roll_out(env, &mut policy, Actions::Sampled, Seed::new(0), Starts::Drawn(count), |_, own| episodes.push(own))
        .unwrap();
    episodes
}

/// Whether none of its strings names a Python environment, or a path outside its folder.
fn stays_at_home(data: &impl std::fmt::Debug) -> bool {
    let text = format!("{data:?}");
    !["gym:", "\"/", "../", "..\""].iter().any(|mark| text.contains(mark))
}

/// The fixtures, and a scratch folder.
pub struct Desk {
    fixtures: PathBuf,
    scratch: tempfile::TempDir,
}

impl Desk {
    pub fn new(project: &Path) -> Self {
        let desk = Self { fixtures: project.join("tests/fixtures"), scratch: tempfile::tempdir().unwrap() };
        desk.write("cartpole.csv", &desk.fixtures("cartpole.csv")[0]);
        desk
    }

    fn fixtures(&self, names: &str) -> Vec<Bytes> {
        names.split(' ').map(|name| fs::read(self.fixtures.join(name)).unwrap()).collect()
    }

    fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)).map(|()| path).unwrap()
    }

    /// A folder with each part under the next of these names.
    fn unpack(&self, names: &str, mut bytes: &[u8]) -> PathBuf {
        let folder = self.scratch.path().join("unpacked");
        _ = fs::remove_dir_all(&folder);
        for name in names.split(' ') {
            let (own, rest) = part(bytes).unwrap_or((bytes, &[]));
            if !own.is_empty() {
                self.write(&format!("unpacked/{name}"), own);
            }
            bytes = rest;
        }
        folder
    }

    fn small_suites(&self) -> Vec<Bytes> {
        let names = ["crafting", "doors", "landing", "pendulum", "tables"];
        self.fixtures(&names.map(|name| format!("samples/{name}.toml")).join(" "))
    }

    fn suites(&self) -> Vec<Bytes> {
        let names = ["quickstart", "doors", "transfer", "helicopter", "minecraft", "tune/rl"];
        let shipped = BUILTIN.iter().filter(|(name, _)| names.contains(name)).map(|(_, text)| text.as_bytes().into());
        shipped.chain(self.fixtures("tiny.toml")).chain(self.small_suites()).collect()
    }

    fn load(&self, bytes: &[u8]) -> Option<(Loaded, Plan)> {
        let source = Source { folder: self.scratch.path().into(), ..Source::inline("suite.toml", &codec::text(bytes)) };
        if source.text.parse::<toml::Table>().is_ok_and(|table| !stays_at_home(&table)) {
            return None;
        }
        let loaded = Loaded::new(&source, &REGISTRY, &Shelves { offline: true, ..Shelves::default() }).ok()?;
        Plan::new(&loaded.suite, &REGISTRY).ok().map(|plan| (loaded, plan))
    }

    fn suite(&self, bytes: &[u8]) -> Option<()> {
        self.load(bytes).map(drop)
    }

    /// Each small suite's `results`, or else their jobs' files of this name.
    fn trained(&self, name: &str) -> Vec<Bytes> {
        let train = |suite: Bytes| {
            let ((loaded, plan), store) =
                (self.load(&suite).unwrap(), Store::lock(&self.scratch.path().join("runs")).unwrap());
            let runner = Runner { plan: &plan, store: &store, registry: &REGISTRY, files: &loaded.files };
            runner.run(&runner.pending(&plan.runs), 1, &|_, _| {}).unwrap();
            let files = runner.collect(&loaded.suite, self.scratch.path()).files();
            let file = |name| files.iter().find(|file| file.0 == name).map_or(&[][..], |file| &file.1);
            let outputs = plan.jobs.iter().filter_map(|job| store.output(&job.key, &store.record(&job.key)?));
            match name {
                "results" => vec![join(RESULTS.split(' ').map(file))],
                _ => outputs.filter(|bytes| PolicyHeader::read(bytes).is_ok()).take(2).collect(),
            }
        };
        self.small_suites().into_iter().flat_map(train).collect()
    }

    /// With no environment, and for each that has its shapes.
    fn demonstrations(bundle: impl Fn() -> Option<Bundle>, reading: &Reading) -> Option<()> {
        _ = Demonstrations::parse(bundle()?, &*blueprint(ENVS[0], ""), reading);
        let recording = Recording::read(bundle()?, reading, None).ok()?;
        for id in &ENVS[1..] {
            _ = Demonstrations::complete(&recording, &*blueprint(id, ""), reading);
        }
        Demonstrations::complete(&recording, &Inferred::new(&recording), reading).ok().map(drop)
    }

    fn file(&self, bytes: &[u8]) -> Option<()> {
        Self::demonstrations(
            || Some(bytes.to_vec().into()),
            &Reading { end: Some(End::Truncated), ..Reading::default() },
        )
    }

    fn folders(&self) -> Vec<Bytes> {
        vec![join(self.fixtures("formats/folders/run0/observations.npy formats/folders/run0/actions.npy"))]
    }

    fn folder(&self, bytes: &[u8]) -> Option<()> {
        let folder = self.unpack("obs.npy actions.npy rewards.npy terminals.npy episode.npy indices.npy", bytes);
        Self::demonstrations(
            || Bundle::read(&folder).ok(),
            &Reading { end: Some(End::Truncated), ..Reading::default() },
        )
    }

    /// Settings, and a few steps in each environment.
    fn readings(&self) -> Vec<Bytes> {
        let sample = |id| {
            let env = blueprint(id, "horizon = 3");
            let episodes = write::encoded(&random_episodes(&*env, 1), &env.encoding());
            let settings = "end = 'truncated'\naction_offset = 0\ntime_step = 0\naction_scale = []\nfilter.length.min = 1\n\
                columns.episode = 'episode'\n";
            let switches = if id == "Landing-v0" { "replay = true\nrescore = true" } else { "" };
            join([(settings.to_owned() + switches).into(), write::csv(&episodes, Default::default(), true)])
        };
        ENVS.map(sample).into()
    }

    fn reading(&self, bytes: &[u8]) -> Option<()> {
        let (own, file) = part(bytes)?;
        let reading: Reading = settings(own)?;
        let parse = |id| Demonstrations::parse(file.to_vec(), &*blueprint(id, ""), &reading).ok().map(drop);
        ENVS.map(parse).into_iter().flatten().next()
    }

    fn align(&self, bytes: &[u8]) -> Option<()> {
        let own: Aligning = settings(bytes)?;
        let episodes = random_episodes(&*blueprint("Helicopter-v0", "horizon = 6"), 3);
        let shown = Vec::from_iter(episodes.iter().map(|episode| episode.shown()));
        // More of these is slow by request.
        let course = Course::infer(&shown, &Aligning { iterations: 1, rounds: own.rounds.min(1), ..own }).ok()?;
        course.study(&shown).ok().map(|study| drop((course.table(), report::alignment(&study))))
    }

    /// What `verify`, `check` and `report` do with a folder, short of training.
    fn results(&self, bytes: &[u8]) -> Option<()> {
        let mut results = Results::read(&self.unpack(RESULTS, bytes)).ok()?;
        // `check` takes its rules from a suite, and never from a manifest.
        results.manifest.suite.check = Default::default();
        let suite = &results.manifest.suite;
        if stays_at_home(&Vec::from_iter(suite.cells.iter().flat_map(|cell| cell.evaluated_in()))) {
            _ = Plan::new(suite, &REGISTRY);
        }
        check::check(&results, Some(&Baseline::of(&results)));
        // Rasterising would take most of the time, so it is kept for what may be no valid SVG.
        let png = |svg: &str| {
            let is_odd =
                svg.starts_with("<svg width=\"0\"") || svg.contains(|c| c < ' ' && c != '\n' || c > '\u{fffd}');
            if is_odd { report::png(svg) } else { Vec::new() }
        };
        let merged = bytes
            .len()
            .is_multiple_of(4)
            .then(|| report::merge(["a", "b"].map(|name| (name.into(), results.clone())).into()));
        Report::with(merged.as_ref().unwrap_or(&results), png);
        Some(())
    }

    fn baseline(&self, bytes: &[u8]) -> Option<()> {
        let baseline = Baseline::read(&self.write("baseline.toml", bytes)).ok()?;
        let results = Results::read(&self.fixtures.join("format-1")).unwrap();
        let findings = check::check(&results, Some(&baseline));
        check::table("", &findings, &results.manifest.suite.check).terminal();
        check::junit("", &findings);
        Some(())
    }

    /// Exports it, and acts wherever it fits.
    fn policy(&self, bytes: &[u8]) -> Option<()> {
        let mut policy = REGISTRY.load_policy(bytes).ok()?;
        if let Ok(actor) = PolicyHeader::read(bytes).and_then(|(header, body)| header.decode::<Actor>(body)) {
            let portable = Portable::of(&actor);
            drop((onnx(&portable), portable.safetensors()));
        }
        let mut act = |env: &dyn Blueprint, actions| {
            policy.fits(&env.spec()).ok()?;
            roll_out(env, &mut *policy, actions, Seed::new(0), Starts::Drawn(2), |_, _| {}).ok()
        };
        let envs = ENVS.map(|id| blueprint(id, "horizon = 3\nobfuscated = true"));
        envs.iter().flat_map(|env| act(&**env, Actions::Sampled).and(act(&**env, Actions::MostLikely))).last()
    }
}

const RESULTS: &str = "runs.csv experts.csv curves.csv timings.csv manifest.json paths.json";

/// Twelve steps of two road users.
fn rows(row: impl Fn(usize, usize) -> String) -> String {
    (0..24).map(|index| row(index / 2, index % 2) + "\n").collect()
}

fn tracks_samples() -> Vec<Bytes> {
    let csv = "track,time,x,y\n".to_owned() + &rows(|step, user| format!("{user},{step},{step}.5,{user}"));
    let trajnet = rows(|step, user| format!("{} {user} {step}.5 {user}", 12 * step));
    let stanford = rows(|step, user| format!("{user} {step} 5 {} 25 {step} 0 0 0 \"Biker\"", step + 9));
    vec![
        join(["join = 1\ntime_step = 0.5\nheld_out = 0.3\nradius = 0\nrange = 0", &csv]),
        join(["smoothing = 0.1\nframe_rate = 30", &trajnet]),
        join(["scale = 0.04", &stanford]),
    ]
}

/// Settings and a file, as `mynah tracks` and `Traffic-v0` read them.
fn read_tracks(bytes: &[u8]) -> Option<()> {
    let (own, file) = part(bytes)?;
    let (own, text): (TrafficSettings, _) = (settings(own)?, codec::text(file));
    let tracks = own.reading.read(&text).ok()?;
    tracks.speed(0.5);
    // Many points are slow by request.
    if tracks.end() < 1000 {
        _ = report::birds_eye("", &tracks, |_| Ok(None));
        _ = Traffic::new(&own, Some(&text)).map(|traffic| (traffic.spec(), traffic.starts()));
    }
    Some(())
}

fn calibrate(bytes: &[u8]) -> Option<String> {
    let landmarks = tracks::read_landmarks(&codec::text(bytes)).ok()?;
    Some(toml::to_string(&Camera::calibrate(&landmarks, [700.0, 400.0]).ok()?.camera).unwrap())
}

fn detections() -> Vec<Bytes> {
    let boxes = rows(|step, user| {
        format!("{},-1,{},{},20,40,0.9,-1,-1,-1,{user},1", step + 1, 100 + 3 * step, 50 + 200 * user)
    });
    let own = "confidence = 0.5\nagility = 1\npatience = 2\nleast_detections = 2";
    vec![join([own, &calibrate(LANDMARKS.as_bytes()).unwrap(), &boxes])]
}

/// Settings, a camera and detections.
fn follow(bytes: &[u8]) -> Option<()> {
    let (own, rest) = part(bytes)?;
    let (camera, boxes) = part(rest)?;
    let (camera, boxes) =
        (Camera::parse(&codec::text(camera)).ok()?, tracks::read_detections(&codec::text(boxes)).ok()?);
    let followed = settings::<Tracking>(own)?.follow(&boxes, &camera, 10.0).ok()?;
    drop((tracks::write_boxes(&followed), followed.tracks.speed(0.5)));
    Some(())
}

fn episodes(bytes: &[u8]) -> Option<()> {
    for episode in load_episodes(bytes).ok()? {
        episode.observations.row(episode.steps());
    }
    Some(())
}

/// As `--only` and `--shard`.
fn pick(bytes: &[u8]) -> Option<()> {
    let text = codec::text(bytes);
    (Pattern::new(&text).matches("CartPole-v1/gail/expert=İß/demos=5/seed=0") || text.parse::<Shard>().is_ok())
        .then_some(())
}

const WORDS: [&str; 22] = [
    "0",
    "-1",
    "1",
    "0.5",
    "1e-40",
    "1e30",
    "1e308",
    "nan",
    "inf",
    "4294967296",
    "9223372036854775807",
    "",
    "[]",
    "[0]",
    "{}",
    "\"\"",
    "true",
    "é",
    "\n",
    ",",
    "\"",
    "*",
];

/// The sample with a few changes. In text, most put an awkward value in the place of a number.
pub fn mutant(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut bytes, is_text) = (sample.to_vec(), str::from_utf8(sample).is_ok());
    for _ in 0..=rng.below(3) {
        // Half fall near the ends, where binary formats keep their structure.
        let near = rng.below(bytes.len().min(400) + 1);
        let at = [near, bytes.len() - near, rng.below(bytes.len() + 1), rng.below(bytes.len() + 1)][rng.below(4)];
        let until =
            |test: fn(&u8) -> bool, from: usize| from + bytes[from..].iter().take_while(|byte| !test(byte)).count();
        let (range, new): (_, Vec<u8>) = match rng.below(if is_text { 10 } else { 4 }) {
            0 => (at..bytes.len().min(at + 1), vec![rng.bits() as u8]),
            1 => (
                at..bytes.len().min(at + 4),
                [[0xff; 4], [0; 4], [0xff, 0xff, 0xff, 0x7f], [1, 0, 0, 0]][rng.below(4)].into(),
            ),
            2 if rng.below(4) == 0 => (at..bytes.len(), Vec::new()),
            2 | 3 => (
                at..bytes.len().min(at + 1),
                bytes.get(at).map(|byte| byte ^ (1 << rng.below(8))).into_iter().collect(),
            ),
            4 | 5 => {
                let [start, other] = [at, rng.below(bytes.len() + 1)].map(|from| until(|&byte| byte == b'\n', from));
                let [line, copy] =
                    [start, other].map(|from| from..until(|&byte| byte == b'\n', bytes.len().min(from + 1)));
                if rng.below(2) == 0 { (line, Vec::new()) } else { (start..start, bytes[copy].into()) }
            }
            _ => {
                let start = until(u8::is_ascii_digit, at);
                (start..until(|byte| !b"0123456789._e".contains(byte), start), WORDS[rng.below(WORDS.len())].into())
            }
        };
        bytes.splice(range, new);
    }
    bytes
}
