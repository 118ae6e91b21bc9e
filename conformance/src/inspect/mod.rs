//! Reading users' own graphs.

pub mod dump;
pub mod watch;
