//! The suite as its users meet it. All modules share one test binary, since each one costs a link.

mod baselines;
mod bench;
mod common;
mod dataflow;
mod divergences;
mod dumps;
mod export;
mod generator;
mod hip;
mod history;
mod judging;
mod messages;
mod reducing;
mod reports;
mod selftest;
mod shards;
mod traces;
mod workers;
