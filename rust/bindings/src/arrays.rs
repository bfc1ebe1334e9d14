//! The NumPy arrays that cross to and from the core.

use std::ops::Deref;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub type Numbers<'py> = PyReadonlyArray1<'py, f64>;
pub type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// A row-major matrix. `as_slice` alone would hand over a column-major one, transposed.
#[derive(FromPyObject)]
pub struct Matrix<'py>(#[pyo3(from_py_with = row_major)] PyReadonlyArray2<'py, f64>);

fn row_major<'py>(object: &Bound<'py, PyAny>) -> PyResult<PyReadonlyArray2<'py, f64>> {
    let matrix: PyReadonlyArray2<f64> = object.extract()?;
    if !matrix.is_c_contiguous() {
        return Err(PyValueError::new_err("the matrix is not row-major"));
    }
    Ok(matrix)
}

impl<'py> Deref for Matrix<'py> {
    type Target = PyReadonlyArray2<'py, f64>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub fn optional_slice<'a, T: numpy::Element>(
    array: &'a Option<PyReadonlyArray1<'_, T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}
