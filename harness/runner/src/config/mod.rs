//! `gputest.toml`: reading it, and working out what it says about one test under one pass.

mod file;
mod load;
mod settings;
mod unmatched;

pub use load::Config;
pub use settings::Settings;
