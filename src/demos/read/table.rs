//! Rows of cells into episodes, a row a step. An episode's last observation may follow as a row with no action.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::demos::columns::{Places, UNSTARTED};
use crate::demos::recording::{NextMismatch, SourceField};
use crate::demos::{Columns, Kind, Recorded, Recording};
use crate::env::End;

/// One value of a row.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(&'a str),
    Number(f64),
}

impl Cell<'_> {
    pub const EMPTY: Self = Self::Text("");

    fn is_absent(self) -> bool {
        match self {
            Self::Text(text) => ["", "nan", "na", "none", "null"].iter().any(|word| text.eq_ignore_ascii_case(word)),
            Self::Number(number) => number.is_nan(),
        }
    }

    fn flag(self) -> Option<bool> {
        let is_one_of = |text: &str, words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        let number = match self {
            Self::Text(text) if is_one_of(text, &["0", "false", "no", ""]) => 0.0,
            Self::Text(text) if is_one_of(text, &["true", "yes"]) => 1.0,
            Self::Text(text) => text.replace(',', ".").parse().ok()?,
            Self::Number(number) => number,
        };
        (number == 0.0 || number == 1.0).then_some(number == 1.0)
    }

    fn text(self) -> String {
        match self {
            Self::Text(text) => text.into(),
            Self::Number(number) => number.to_string(),
        }
    }
}

/// Reads numbers, holding a file to one decimal mark.
struct Numbers {
    commas_allowed: bool,
    mark: Option<u8>,
}

impl Numbers {
    fn parse(&mut self, cell: Cell) -> Result<f32, &'static str> {
        let text = match cell {
            Cell::Number(number) => return Ok(number as f32),
            Cell::Text(text) => text,
        };
        if text.starts_with(['[', '(']) && text.contains(' ') {
            return Err("holds a list; give each value a column of its own, or save the table as JSON Lines");
        }
        let mark = text.bytes().find(|byte| b".,".contains(byte));
        if mark == Some(b',') && !self.commas_allowed {
            return Err("has a comma, which in a comma-separated file could mark decimals or thousands");
        }
        if mark.is_some_and(|mark| *self.mark.get_or_insert(mark) != mark) {
            return Err("has another decimal mark than the numbers before it");
        }
        let number = text.parse().or_else(|_| text.replace(',', ".").replace('−', "-").parse());
        number.map_err(|_| if text.is_empty() { "is empty" } else { "is not a number" })
    }
}

pub struct Table {
    pub names: Vec<String>,
    pub places: Places,
    numbers: Numbers,
    recording: Recording,
    seen: BTreeSet<String>,
    /// The current episode's number, where its name is one.
    number: Option<f64>,
    /// Whether the current episode's last observation has been read.
    closed: bool,
    /// Where the latest step led, if the table says.
    next: Vec<f32>,
}

impl Table {
    /// A table under these plain names.
    pub fn new(
        format: &'static str,
        names: Vec<String>,
        columns: &Columns,
        commas_allowed: bool,
    ) -> Result<Self, String> {
        let places = columns.places(&names)?;
        let (observation_width, action_width) = (places.observations.len(), places.actions.len());
        if ![0, observation_width].contains(&places.next_observations.len()) {
            return Err(format!(
                "it has {observation_width} columns of observations, and {} of next ones",
                places.next_observations.len()
            ));
        }
        let fields = places.observations.iter().map(|&index| SourceField { name: names[index].clone(), width: 1 });
        let recording = Recording {
            format,
            names: places.named(&names),
            observation_fields: fields.collect(),
            has_next_observations: !places.next_observations.is_empty(),
            observation_width,
            action_width,
            ..Recording::default()
        };
        let numbers = Numbers { commas_allowed, mark: None };
        Ok(Self {
            names,
            places,
            numbers,
            recording,
            seen: BTreeSet::new(),
            number: None,
            closed: false,
            next: Vec::new(),
        })
    }

    /// Ends the current episode, and begins one of this name.
    pub fn begin(&mut self, name: String) -> Result<(), String> {
        if !self.seen.insert(name.clone()) {
            return Err(format!("episode {name} appears again after another; keep each episode's rows together"));
        }
        self.close();
        self.recording.episodes.push(Recorded {
            name,
            rewards: self.places.reward.map(|_| Vec::new()),
            ..Recorded::default()
        });
        self.closed = false;
        Ok(())
    }

    fn close(&mut self) {
        if let Some(episode) = self.recording.episodes.last_mut().filter(|_| !self.closed) {
            episode.observations.append(&mut self.next);
        }
        self.next.clear();
    }

    pub fn finish(mut self) -> Recording {
        self.close();
        self.recording
    }

    /// Starts another episode if this row does.
    fn follow_episode(&mut self, label: Option<Cell>, is_step: bool, starts: Option<bool>) -> Result<(), String> {
        let current = self.recording.episodes.last();
        match label {
            Some(Cell::Number(number)) if self.number.replace(number) == Some(number) => Ok(()),
            Some(Cell::Text(name)) if current.is_some_and(|episode| episode.name == name) => Ok(()),
            Some(Cell::Text("")) => Err(format!("`{}` is empty", self.names[self.places.episode.unwrap_or(0)])),
            Some(label) => self.begin(label.text()),
            None if starts == Some(false) && current.is_none() => Err(UNSTARTED.into()),
            None if starts != Some(true)
                && current.is_some_and(|episode| !(is_step && (self.closed || episode.end.is_some()))) =>
            {
                Ok(())
            }
            None => self.begin(self.recording.episodes.len().to_string()),
        }
    }

    pub fn add<'a>(&mut self, cell: impl Fn(usize) -> Cell<'a>) -> Result<(), String> {
        // Without actions, a row that has no reward is the last observation.
        let telling = if self.places.actions.is_empty() { self.places.reward.as_slice() } else { &self.places.actions };
        let is_step = telling.is_empty() || !telling.iter().all(|&place| cell(place).is_absent());
        let flag = |place: usize| {
            cell(place).flag().ok_or_else(|| format!("`{}` is not 0, 1, true or false", self.names[place]))
        };
        let starts = self.places.starts.filter(|_| is_step).map(flag).transpose()?;
        self.follow_episode(self.places.episode.map(&cell), is_step, starts)?;

        let Self { names, places, numbers, recording, closed, next, .. } = self;
        let wrong = |place: usize, cause| format!("`{}` {cause} (\"{}\")", names[place], cell(place).text());
        if let ([only], Some(place)) = (&recording.episodes[..], names.iter().position(|name| name == "kind"))
            && only.observations.is_empty()
        {
            let said = cell(place).text().to_lowercase();
            recording.kind =
                Kind::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(said)).ok();
        }
        let episode = recording.episodes.last_mut().expect("one was begun");
        let may_follow_end = places.actions.is_empty() && places.reward.is_none();
        if *closed || (is_step && episode.end.is_some() && !may_follow_end) {
            let why = if *closed { "a row with no action" } else { "a step that is marked as its end" };
            return Err(format!("episode {} goes on after {why}", episode.name));
        }
        *closed = !is_step || episode.end.is_some();

        let mut read = |places: &[usize], into: &mut Vec<f32>| {
            places
                .iter()
                .try_for_each(|&at| numbers.parse(cell(at)).map(|n| into.push(n)).map_err(|cause| wrong(at, cause)))
        };
        let row_start = episode.observations.len();
        read(&places.observations, &mut episode.observations)?;
        if !next.is_empty() {
            let previous_step = row_start / next.len() - 1;
            episode.next_mismatches.extend(NextMismatch::detect(
                previous_step,
                next,
                &episode.observations[row_start..],
            ));
        }
        if is_step {
            next.clear();
            read(&places.next_observations, next)?;
            read(&places.actions, &mut episode.actions)?;
            read(places.reward.as_slice(), episode.rewards.as_mut().unwrap_or(&mut Vec::new()))?;
        }
        for (place, end) in [(places.terminated, End::Terminated), (places.truncated, End::Truncated)] {
            let Some(place) = place.filter(|&place| is_step || !cell(place).is_absent()) else { continue };
            if cell(place).flag().ok_or_else(|| wrong(place, "is not 0, 1, true or false"))? {
                episode.end.get_or_insert(end);
            }
        }
        Ok(())
    }
}
