//! The validation of demonstrations: clean recordings are accepted, and corrupted ones are read correctly or refused.

mod corruptions;
mod faults;
mod log;
mod property;
