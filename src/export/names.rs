//! The file name of a run's exports.
//!
//! A name depends only on the run's own labels, and no two runs share one even on a case-insensitive file system.
//! It is the run's name in lowercase words. Where those words alone would not determine the labels, it has a hash too.

use crate::codec::sha256;
use crate::suite::CellId;

const MAX_SLUG_LENGTH: usize = 100;
/// The words that separate the labels in a name.
const KEYWORDS: [&str; 4] = ["expert", "demos", "budget", "seed"];

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_version(word: &str) -> bool {
    word.strip_prefix('v').is_some_and(is_number)
}

/// Returns true if `word` is unchanged by [`create_slug`] and cannot be mistaken for a keyword, version or value.
fn is_plain_word(word: &str) -> bool {
    let has_plain_characters = word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    has_plain_characters && !word.is_empty() && !is_number(word) && !is_version(word) && !KEYWORDS.contains(&word)
}

/// Returns true if the labels of `id` can be recovered from its slug.
fn has_unambiguous_slug(id: &CellId, env_id: &str) -> bool {
    let is_versioned_id = id.env == env_id && id.env.rsplit_once('-').is_some_and(|(_, word)| is_version(word));
    let is_decimal = |value: &str| value.splitn(2, '.').all(is_number);
    (is_versioned_id || is_plain_word(&id.env))
        && id.algorithm.split('-').all(is_plain_word)
        && (id.expert.is_empty() || id.expert.split('-').all(is_plain_word))
        && id.sweep.iter().all(|(key, value)| is_plain_word(key) && is_decimal(value))
}

fn create_slug(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

/// Returns the file name, without extension, of the run of `id` with `seed`. `env_id` is the registered ID of its
/// environment.
pub fn get_file_stem(id: &CellId, env_id: &str, seed: u64) -> String {
    let mut slug = create_slug(&id.to_string());
    if slug.len() > MAX_SLUG_LENGTH || !has_unambiguous_slug(id, env_id) {
        let labels = (&id.env, &id.algorithm, &id.expert, id.demos, id.budget, &id.sweep);
        let hash = sha256(&serde_json::to_vec(&labels).expect("labels are plain data"));
        slug.truncate(MAX_SLUG_LENGTH);
        // No other slug has two hyphens in a row.
        slug = format!("{}--{}", if slug.is_empty() { "run" } else { &slug }, &hash[..12]);
    }
    format!("{slug}-seed-{seed}")
}
