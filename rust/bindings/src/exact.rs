//! Exact transport and assignment.

use equiport_core::cost::{Dense, LOWEST_COST, Metric, Sparse};
use equiport_core::exact::{self, Solution};
use equiport_core::{assignment, cost};
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Floats, Matrix, Numbers};
use crate::runtime::run;

type Indices<'py> = Bound<'py, PyArray1<i64>>;

/// The plan's values, columns and row starts; the potentials; the cost, gap and marginal error.
type Solved<'py> = ((Floats<'py>, Indices<'py>, Indices<'py>), [Floats<'py>; 2], [f64; 3]);

fn indices(py: Python<'_>, values: impl IntoIterator<Item = usize>) -> Indices<'_> {
    PyArray1::from_iter(py, values.into_iter().map(|value| value as i64))
}

fn to_python(py: Python<'_>, solution: Solution) -> Solved<'_> {
    let columns = indices(py, solution.columns.into_iter().map(|column| column as usize));
    (
        (PyArray1::from_vec(py, solution.flows), columns, indices(py, solution.starts)),
        solution.potentials.map(|potentials| PyArray1::from_vec(py, potentials)),
        [solution.cost, solution.duality_gap, solution.marginal_error],
    )
}

/// In the unit of [`run`]: a member takes about as long as sorting this many rows.
pub fn transport_work(masses: [&[f64]; 2]) -> usize {
    40 * (masses[0].len() + masses[1].len())
}

pub fn parse_metric(name: &str) -> PyResult<Metric> {
    match name {
        "sqeuclidean" => Ok(Metric::SquaredEuclidean),
        "euclidean" => Ok(Metric::Euclidean),
        "dirichlet" => Ok(Metric::Dirichlet),
        "cityblock" => Ok(Metric::CityBlock),
        _ => Err(PyValueError::new_err(format!("unknown metric {name:?}"))),
    }
}

/// Whether no cost is NaN or below the lowest allowed.
#[pyfunction]
pub fn costs_are_valid(costs: Numbers<'_>) -> PyResult<bool> {
    let (py, costs) = (costs.py(), costs.as_slice()?);
    run(py, costs.len() / 64, |job| cost::all_at_least(costs, LOWEST_COST, job))
}

#[pyfunction]
pub fn solve_dense<'py>(
    cost: Matrix<'py>,
    a: Numbers<'py>,
    b: Numbers<'py>,
) -> PyResult<Solved<'py>> {
    let dense = Dense { costs: cost.as_slice()?, columns: cost.shape()[1] };
    let masses = [a.as_slice()?, b.as_slice()?];
    let solution =
        run(a.py(), transport_work(masses), |job| exact::solve_dense(dense, masses, job))?;
    Ok(to_python(a.py(), solution))
}

#[pyfunction]
pub fn solve_sparse<'py>(
    starts: PyReadonlyArray1<'py, i64>,
    columns: PyReadonlyArray1<'py, i64>,
    costs: Numbers<'py>,
    a: Numbers<'py>,
    b: Numbers<'py>,
) -> PyResult<Solved<'py>> {
    let (starts, columns, costs) = (starts.as_slice()?, columns.as_slice()?, costs.as_slice()?);
    let masses = [a.as_slice()?, b.as_slice()?];
    let solution = run(a.py(), transport_work(masses), |job| {
        exact::solve(&Sparse::new(starts, columns, costs, masses[1].len()), masses, job)
    })?;
    Ok(to_python(a.py(), solution))
}

#[pyfunction]
pub fn solve_points<'py>(
    x: Matrix<'py>,
    y: Matrix<'py>,
    a: Numbers<'py>,
    b: Numbers<'py>,
    metric: &str,
) -> PyResult<Solved<'py>> {
    let (points, dims, metric) =
        ([x.as_slice()?, y.as_slice()?], x.shape()[1], parse_metric(metric)?);
    let masses = [a.as_slice()?, b.as_slice()?];
    let work = transport_work(masses) * dims.div_ceil(32);
    let solution = run(a.py(), work, |job| exact::solve_points(points, dims, metric, masses, job))?;
    Ok(to_python(a.py(), solution))
}

/// The matched rows and columns, and their total cost.
#[pyfunction]
pub fn assign(cost: Matrix<'_>, maximize: bool) -> PyResult<([Indices<'_>; 2], f64)> {
    let (costs, columns) = (cost.as_slice()?, cost.shape()[1]);
    let pairs =
        run(cost.py(), costs.len() / 8, |job| assignment::assign(costs, columns, maximize, job))?;
    let matched = pairs[0].iter().zip(&pairs[1]).map(|(row, column)| costs[row * columns + column]);
    let total = equiport_core::numeric::sum(matched);
    Ok((pairs.map(|members| indices(cost.py(), members)), total))
}
