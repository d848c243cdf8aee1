//! Tells Gymnasium's own environments from choices that run someone's code.

use serde_json::Value;

use super::GYM;
use crate::settings::Choice;

/// The environments that Gymnasium 0.29 to 1.4 implements itself, without their versions. `GymV21Environment` and
/// `GymV26Environment` are not among them, since they import the module that an argument names.
const GYMNASIUM_ENV_NAMES: [&str; 31] = [
    "Acrobot",
    "Ant",
    "BipedalWalker",
    "BipedalWalkerHardcore",
    "Blackjack",
    "CarRacing",
    "CartPole",
    "CliffWalking",
    "CliffWalkingSlippery",
    "FrozenLake",
    "FrozenLake8x8",
    "HalfCheetah",
    "Hopper",
    "Humanoid",
    "HumanoidStandup",
    "InvertedDoublePendulum",
    "InvertedPendulum",
    "LunarLander",
    "LunarLanderContinuous",
    "MountainCar",
    "MountainCarContinuous",
    "Pendulum",
    "Pusher",
    "Reacher",
    "Swimmer",
    "Taxi",
    "Walker2d",
    "phys2d/CartPole",
    "phys2d/Pendulum",
    "tabular/Blackjack",
    "tabular/CliffWalking",
];

/// Returns true if `value` holds a string that can name a module, a file or a URL.
fn can_name_code(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_'),
        Value::Array(items) => items.iter().any(can_name_code),
        Value::Object(entries) => entries.iter().any(|(key, value)| key == "xml_file" || can_name_code(value)),
        _ => false,
    }
}

fn is_gymnasium_id(env_id: &str) -> bool {
    let versioned = env_id.rsplit_once("-v").filter(|(_, version)| version.bytes().all(|byte| byte.is_ascii_digit()));
    GYMNASIUM_ENV_NAMES.contains(&versioned.map_or(env_id, |(name, _)| name))
}

/// Formats `value` as JSON in printable ASCII, so that it cannot rewrite or reorder a terminal's text.
fn escape_json(value: &Value) -> String {
    let escape = |character: char| match character {
        ' '..='~' => character.to_string(),
        _ => character.escape_unicode().to_string(),
    };
    value.to_string().chars().map(escape).collect()
}

/// Describes an external command by its `arguments`, escaped for a terminal.
pub fn describe_command(arguments: &Value) -> String {
    format!("the command {}", escape_json(arguments))
}

/// Describes the Python code that an environment runs, escaped for a terminal. Returns `None` if it runs only the code
/// of mynah and Gymnasium.
pub fn describe_env_code(choice: &Choice) -> Option<String> {
    let env_id = choice.name.strip_prefix(GYM)?;
    let kwargs = choice.settings.get("kwargs").filter(|kwargs| **kwargs != Value::Object(Default::default()));
    if is_gymnasium_id(env_id) && !kwargs.is_some_and(can_name_code) {
        return None;
    }
    let module =
        env_id.rsplit_once(':').map(|(module, _)| format!("the Python module {}, for ", escape_json(&module.into())));
    let arguments = kwargs.map(|kwargs| format!(" with kwargs {}", escape_json(kwargs)));
    Some(format!(
        "{}the environment {}{}",
        module.unwrap_or_default(),
        escape_json(&choice.name.as_str().into()),
        arguments.unwrap_or_default()
    ))
}
