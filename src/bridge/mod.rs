//! Environments and algorithms that live in another process.

mod child;
mod command;
mod dependencies;
mod gym;
mod permission;
mod python;
mod trace;
mod trusted;

pub use command::{Command, CommandPolicy};
pub use dependencies::{Dependencies, Freshness, collect_dependencies};
pub use gym::{GYM, Gym, GymSettings};
pub use permission::ExecPermission;
pub use trusted::{describe_command, describe_env_code};
