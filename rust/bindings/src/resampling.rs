//! Bootstrap and permutation resamples.

use equiport_core::resampling::{self, Membership, Rows};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, Numbers, optional_slice};
use crate::runtime::run;

#[derive(FromPyObject)]
enum Members<'py> {
    Codes(PyReadonlyArray1<'py, u32>),
    Probabilities(Numbers<'py>),
}

#[pyclass(frozen, module = "equiport._core")]
pub struct Resampler(resampling::Resampler);

impl Resampler {
    fn work(&self, resamples: u64) -> usize {
        self.0.rows() * resamples as usize / 16
    }
}

#[pymethods]
impl Resampler {
    #[new]
    fn new(
        scores: Numbers<'_>,
        weights: Option<Numbers<'_>>,
        outcomes: Option<Numbers<'_>>,
        members: Members<'_>,
        groups: usize,
        edges: Vec<f64>,
    ) -> PyResult<Self> {
        let rows = Rows {
            scores: scores.as_slice()?,
            weights: optional_slice(&weights)?,
            outcomes: optional_slice(&outcomes)?,
            membership: match &members {
                Members::Codes(codes) => Membership::Known(codes.as_slice()?),
                Members::Probabilities(all) => Membership::Likely(all.as_slice()?),
            },
            groups,
        };
        run(scores.py(), rows.scores.len(), |job| resampling::Resampler::new(&rows, &edges, job))
            .map(Self)
    }

    fn observed<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        Ok(run(py, self.work(1), |_| Ok(self.0.observed()))?.into_pyarray(py))
    }

    fn permuted<'py>(
        &self,
        py: Python<'py>,
        start: u64,
        end: u64,
        seed: u64,
    ) -> PyResult<Floats<'py>> {
        let sums = run(py, self.work(end - start), |job| self.0.permuted(start..end, seed, job))?;
        Ok(sums.into_pyarray(py))
    }

    fn bootstrapped<'py>(
        &self,
        py: Python<'py>,
        start: u64,
        end: u64,
        seed: u64,
    ) -> PyResult<Floats<'py>> {
        let sums =
            run(py, self.work(end - start), |job| self.0.bootstrapped(start..end, seed, job))?;
        Ok(sums.into_pyarray(py))
    }
}
