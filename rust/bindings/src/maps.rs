//! Applying maps to points.

use equiport_core::{cost, entropic};
use numpy::{PyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Floats, Matrix, Numbers};
use crate::runtime::run;

/// The number of coordinates of `sites`, which may have come from a file, once they are checked.
fn checked_dims(sites: &Matrix, values: &[&[f64]]) -> PyResult<usize> {
    let finite =
        sites.as_slice()?.iter().chain(values.iter().copied().flatten()).all(|x| x.is_finite());
    if sites.is_empty() || !finite || values.iter().any(|values| values.len() != sites.shape()[0]) {
        return Err(PyValueError::new_err("the map's points and potentials do not agree"));
    }
    Ok(sites.shape()[1])
}

#[pyclass(frozen, module = "equiport._core")]
pub struct SoftProjection {
    map: entropic::SoftProjection,
    targets: usize,
}

#[pymethods]
impl SoftProjection {
    #[new]
    fn new(
        targets: Matrix<'_>,
        values: Matrix<'_>,
        bases: Numbers<'_>,
        logs: Numbers<'_>,
        reg: f64,
    ) -> PyResult<Self> {
        let (bases, logs) = (bases.as_slice()?, logs.as_slice()?);
        checked_dims(&targets, &[bases, logs])?;
        checked_dims(&values, &[bases])?;
        let map = entropic::SoftProjection::new(
            targets.as_slice()?,
            values.as_slice()?,
            bases.to_vec(),
            logs.to_vec(),
            reg,
        );
        Ok(Self { map, targets: bases.len() })
    }

    fn apply<'py>(&self, points: Matrix<'py>) -> PyResult<Floats<'py>> {
        let (py, values) = (points.py(), points.as_slice()?);
        let images =
            run(py, points.shape()[0] * self.targets / 8, |job| self.map.apply(values, job))?;
        Ok(PyArray1::from_vec(py, images))
    }
}

#[pyclass(frozen, module = "equiport._core")]
pub struct PowerDiagram(cost::PowerDiagram);

#[pymethods]
impl PowerDiagram {
    #[new]
    fn new(sites: Matrix<'_>, potentials: Numbers<'_>) -> PyResult<Self> {
        let (values, potentials) = (sites.as_slice()?, potentials.as_slice()?);
        let dims = checked_dims(&sites, &[potentials])?;
        run(sites.py(), 4 * values.len(), |job| {
            cost::PowerDiagram::new(values, dims, potentials, job)
        })
        .map(Self)
    }

    fn locate<'py>(&self, points: Matrix<'py>, limit: f64) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let (py, values) = (points.py(), points.as_slice()?);
        let sites = run(py, 20 * values.len(), |job| self.0.locate(values, limit, job))?;
        Ok(PyArray1::from_vec(py, sites))
    }
}
