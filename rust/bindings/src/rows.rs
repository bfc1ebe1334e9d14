//! Arithmetic on rows of points. Results are flat.

use equiport_core::rows;
use numpy::{IntoPyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Floats, Matrix, Numbers};
use crate::runtime::run;

/// This many plain operations take about as long as sorting a row.
const OPERATIONS_PER_WORK: usize = 8;

#[pyfunction]
pub fn affine_map<'py>(
    points: Matrix<'py>,
    origin: Numbers<'py>,
    matrix: Matrix<'py>,
    destination: Numbers<'py>,
) -> PyResult<Floats<'py>> {
    let (py, points, matrix) = (points.py(), points.as_slice()?, matrix.as_slice()?);
    let (origin, destination) = (origin.as_slice()?, destination.as_slice()?);
    let work = points.len() * destination.len().div_ceil(16) / OPERATIONS_PER_WORK;
    Ok(run(py, work, |job| rows::affine_map(points, origin, matrix, destination, job))?
        .into_pyarray(py))
}

#[pyfunction]
pub fn moments<'py>(
    points: Matrix<'py>,
    origin: Numbers<'py>,
    weights: Numbers<'py>,
) -> PyResult<[Floats<'py>; 2]> {
    let (py, points) = (points.py(), points.as_slice()?);
    let (origin, weights) = (origin.as_slice()?, weights.as_slice()?);
    let work = points.len() * origin.len().div_ceil(16) / OPERATIONS_PER_WORK;
    let sums = run(py, work, |job| rows::moments(points, origin, weights, job))?;
    Ok(sums.map(|sums| sums.into_pyarray(py)))
}

#[pyfunction]
pub fn shares(parts: Matrix<'_>) -> PyResult<Floats<'_>> {
    let (py, width, parts) = (parts.py(), parts.shape()[1], parts.as_slice()?);
    let work = parts.len() / OPERATIONS_PER_WORK;
    Ok(run(py, work, |job| rows::shares(parts, width, job))?.into_pyarray(py))
}

#[pyfunction]
pub fn below_peaks(points: Matrix<'_>) -> PyResult<Floats<'_>> {
    let (py, width, points) = (points.py(), points.shape()[1], points.as_slice()?);
    let work = points.len() / OPERATIONS_PER_WORK;
    Ok(run(py, work, |job| rows::below_peaks(points, width, job))?.into_pyarray(py))
}

#[pyfunction]
pub fn interleaved<'py>(py: Python<'py>, columns: Vec<Numbers<'py>>) -> PyResult<Floats<'py>> {
    let columns = columns.iter().map(|column| column.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let work = columns.len() * columns[0].len() / OPERATIONS_PER_WORK;
    Ok(run(py, work, |job| rows::interleaved(&columns, job))?.into_pyarray(py))
}
