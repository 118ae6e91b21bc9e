//! The reference semantics of CUDA and HIP graphs.

#![forbid(unsafe_code)]

pub mod kernels;
