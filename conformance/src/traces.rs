//! Stored traces: what a runtime answered, kept so that it can be judged again without it.
//!
//! A file is gzipped JSON lines: a [`Header`], and then a [`Record`] for each case.

use std::io::{BufRead, BufReader, Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use graphcts_backends::RuntimeInfo;
use graphcts_interp::case::Case;
use graphcts_interp::prediction::Prediction;
use graphcts_interp::text;
use graphcts_interp::trace::{Contents, Trace};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::judge::{self, Verdict};

/// The version of the format.
pub const FORMAT: u32 = 1;

/// The most bytes that a file may unpack to.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    pub format: u32,
    pub runtime: RuntimeInfo,
}

/// One case as it was played.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// A case file, with the route spelt out.
    pub case: String,
    /// With a digest in place of each buffer.
    pub trace: Trace,
    /// What the judge said when it was recorded.
    pub verdict: Verdict,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("line {0} does not belong in a file of traces: {1}")]
    Line(usize, serde_json::Error),
    #[error("it has format {0}, and this graphcts reads {FORMAT}")]
    Format(u32),
    #[error("it unpacks to more than the limit of {MAX_BYTES} bytes")]
    TooLarge,
}

impl Record {
    pub fn new(played: &Case, prediction: &Prediction, trace: &Trace, verdict: Verdict) -> Self {
        let (prediction, mut trace) = (judge::beside(played, prediction, trace), trace.clone());
        for (sight, snapshot) in prediction.sights.iter().zip(&mut trace.snapshots) {
            for (expected, contents) in sight.buffers.iter().zip(&mut snapshot.buffers) {
                if let Contents::Bytes(bytes) = contents {
                    *contents = Contents::Digest(expected.digest(bytes));
                }
            }
        }
        Self { case: text::print([played]), trace, verdict }
    }
}

/// Packs records into the bytes of a file.
pub struct Recorder(GzEncoder<Vec<u8>>);

impl Recorder {
    pub fn new(runtime: &RuntimeInfo) -> Result<Self, TraceError> {
        let mut recorder = Self(GzEncoder::new(Vec::new(), Compression::best()));
        recorder.line(&Header { format: FORMAT, runtime: runtime.clone() })?;
        Ok(recorder)
    }

    pub fn add(&mut self, record: &Record) -> Result<(), TraceError> {
        self.line(record)
    }

    pub fn finish(self) -> Result<Vec<u8>, TraceError> {
        Ok(self.0.finish()?)
    }

    fn line(&mut self, value: &impl Serialize) -> Result<(), TraceError> {
        Ok(writeln!(self.0, "{}", serde_json::to_string(value)?)?)
    }
}

/// Reads a file of traces.
pub fn read(file: impl Read) -> Result<(Header, Vec<Record>), TraceError> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let mut unpacked = BufReader::new(MultiGzDecoder::new(file).take(MAX_BYTES + 1));
    let mut next_line = || {
        let mut line = String::new();
        unpacked.read_line(&mut line)?;
        if unpacked.get_ref().limit() == 0 { Err(TraceError::TooLarge) } else { Ok(line) }
    };
    let first = next_line()?;
    let header = match parse::<Version>(1, &first)?.format {
        FORMAT => parse(1, &first)?,
        other => return Err(TraceError::Format(other)),
    };
    let mut records = Vec::new();
    while let Some(line) = Some(next_line()?).filter(|line| !line.is_empty()) {
        records.push(parse(records.len() + 2, &line)?);
    }
    Ok((header, records))
}

fn parse<T: DeserializeOwned>(number: usize, line: &str) -> Result<T, TraceError> {
    serde_json::from_str(line.trim_end()).map_err(|error| TraceError::Line(number, error))
}
