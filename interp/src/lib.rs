//! The reference semantics of CUDA and HIP graphs.
//!
//! A [`Case`](case::Case) is plain data: buffers, graphs and a list of API calls. [`predict`] says
//! what each call answers and what memory holds at each sync, or why the case is
//! [`Undefined`]. Every answer names the [`Rule`](rules::Rule) that it follows from.
//!
//! ```
//! let text = "format 1
//!     case fill {
//!         buffer a size=4
//!         graph g { memset clear dst=a value=7; }
//!         instantiate exec graph=g
//!         launch exec
//!     }";
//! let parsed = graphcts_interp::text::parse(text)?;
//! let prediction = graphcts_interp::predict(&parsed[0].case)?;
//! assert_eq!(prediction.sights[0].buffers[0].bytes, [7, 7, 7, 7]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The crate is pure: it has no driver, clock, environment or unseeded randomness.

#![forbid(unsafe_code)]

#[macro_use]
mod keyword;

pub mod case;
pub mod dataflow;
mod device;
pub mod expectations;
mod graph;
pub mod kernels;
pub mod limits;
mod machine;
mod name;
pub mod op;
pub mod prediction;
pub mod route;
pub mod rules;
pub mod text;
pub mod trace;
mod undefined;

pub use keyword::Keyword;
pub use machine::{GraphView, Inspector, NodeView, Simulator, survey};
pub use name::{Name, Path};
pub use prediction::{follow, predict};
pub use undefined::{Undefined, suggest};
