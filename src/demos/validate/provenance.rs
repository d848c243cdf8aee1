//! Compares the `env_spec` that a Minari dataset carries with the environment's own.

use serde_json::Value;

use crate::env::EnvSpec;

/// Constructor arguments that contain one of these affect drawing, seeding or file locations, and not the task.
const IGNORED_ARGUMENTS: [&str; 8] = ["render", "camera", "width", "height", "seed", "file", "path", "verbose"];

/// Returns an id without its module, namespace and version, in lowercase.
fn get_task_name(id: &str) -> String {
    let name = id.rsplit([':', '/']).next().unwrap_or(id);
    let versioned = name.rsplit_once("-v").filter(|(_, version)| version.parse::<u32>().is_ok());
    versioned.map_or(name, |(task, _)| task).to_lowercase()
}

fn is_same_value(first: &Value, second: &Value) -> bool {
    first == second || first.as_f64().is_some_and(|number| second.as_f64() == Some(number))
}

/// Describes how the task that a file was `recorded` in differs from the `expected` one. Versions may differ.
pub fn find_spec_mismatch(recorded: &EnvSpec, expected: &EnvSpec) -> Option<String> {
    if get_task_name(&recorded.id) != get_task_name(&expected.id) {
        return Some(format!("its `env_spec` says that it was recorded in {}, not {}", recorded.id, expected.id));
    }
    recorded.kwargs.iter().find_map(|(name, value)| {
        let is_ignored = IGNORED_ARGUMENTS.iter().any(|word| name.contains(word));
        let expected_value = expected.kwargs.get(name).filter(|_| !is_ignored)?;
        (!is_same_value(value, expected_value))
            .then(|| format!("its `env_spec` says that it was recorded with `{name}` = {value}, not {expected_value}"))
    })
}
