//! The hot loops of equiport. Callers validate their input; this crate knows nothing of Python.

pub mod error;
pub mod job;
pub mod labels;
mod memory;
pub mod numeric;
pub mod univariate;

pub use error::{Error, Result};
pub use job::Job;
