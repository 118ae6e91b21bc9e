//! The suite as its users meet it. All modules share one test binary, since each one costs a link.

mod baselines;
mod bench;
mod common;
mod dataflow;
mod divergences;
mod dumps;
mod export;
mod formats;
mod generator;
mod hip;
mod history;
mod judging;
mod limits;
mod messages;
mod mishaps;
mod reducing;
mod reports;
mod saving;
mod selftest;
mod shards;
mod traces;
mod workers;
