//! Entropic transport.

use equiport_core::cost::{Cost, Dense, Sparse};
use equiport_core::entropic::{self, Potentials, Solution};
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Floats, Matrix, Numbers};
use crate::exact::parse_metric;
use crate::runtime::run;

/// The two parts of the potentials, then the cost and the marginal error.
type Solved<'py> = ([[Floats<'py>; 2]; 2], [f64; 2]);

fn to_python(py: Python<'_>, solution: Solution) -> Solved<'_> {
    let Potentials { bases, logs, .. } = solution.potentials;
    let parts = [bases, logs].map(|part| part.map(|values| PyArray1::from_vec(py, values)));
    (parts, [solution.cost, solution.marginal_error])
}

/// A matrix, or the row starts, columns and values of a sparse one.
#[derive(FromPyObject)]
pub enum AnyMatrix<'py> {
    Dense(Matrix<'py>),
    Sparse(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>, Numbers<'py>),
}

impl AnyMatrix<'_> {
    fn as_cost(&self, columns: usize) -> PyResult<Box<dyn Cost + '_>> {
        Ok(match self {
            Self::Dense(costs) => Box::new(Dense { costs: costs.as_slice()?, columns }),
            Self::Sparse(starts, indices, costs) => Box::new(Sparse::new(
                starts.as_slice()?,
                indices.as_slice()?,
                costs.as_slice()?,
                columns,
            )),
        })
    }
}

#[pyfunction]
pub fn sinkhorn<'py>(
    cost: AnyMatrix<'py>,
    a: Numbers<'py>,
    b: Numbers<'py>,
    reg: f64,
    tol: f64,
) -> PyResult<Solved<'py>> {
    let masses = [a.as_slice()?, b.as_slice()?];
    let cost = &*cost.as_cost(b.len())?;
    let solution =
        run(a.py(), a.len() * b.len(), |job| entropic::solve(cost, masses, reg, tol, job))?;
    Ok(to_python(a.py(), solution))
}

#[pyfunction]
pub fn sinkhorn_points<'py>(
    points: [Matrix<'py>; 2],
    a: Numbers<'py>,
    b: Numbers<'py>,
    metric: &str,
    reg: f64,
    tol: f64,
) -> PyResult<Solved<'py>> {
    let (dims, metric) = (points[0].shape()[1], parse_metric(metric)?);
    let (points, masses) =
        ([points[0].as_slice()?, points[1].as_slice()?], [a.as_slice()?, b.as_slice()?]);
    let solution = run(a.py(), a.len() * b.len(), |job| {
        entropic::solve_points(points, dims, metric, masses, reg, tol, job)
    })?;
    Ok(to_python(a.py(), solution))
}

type Parts = [[Vec<f64>; 2]; 2];

fn build_plan(
    py: Python<'_>,
    cost: impl Fn(usize, usize) -> f64 + Sync + Send,
    [bases, logs]: Parts,
    reg: f64,
) -> PyResult<(Floats<'_>, f64)> {
    let work = bases[0].len() * bases[1].len() / 2;
    let (plan, cost) =
        run(py, work, |job| entropic::plan(cost, &Potentials { reg, bases, logs }, job))?;
    Ok((PyArray1::from_vec(py, plan), cost))
}

/// The flat plan and its cost, from potentials whose logs include the masses.
#[pyfunction]
pub fn entropic_plan<'py>(
    py: Python<'py>,
    cost: AnyMatrix<'py>,
    parts: Parts,
    reg: f64,
) -> PyResult<(Floats<'py>, f64)> {
    let cost = &*cost.as_cost(parts[0][1].len())?;
    build_plan(py, |row, column| cost.at(row, column), parts, reg)
}

#[pyfunction]
pub fn entropic_plan_points<'py>(
    points: [Matrix<'py>; 2],
    metric: &str,
    parts: Parts,
    reg: f64,
) -> PyResult<(Floats<'py>, f64)> {
    let (dims, metric) = (points[0].shape()[1], parse_metric(metric)?);
    let (x, y) = (points[0].as_slice()?, points[1].as_slice()?);
    build_plan(
        points[0].py(),
        |i, j| metric.between(&x[i * dims..][..dims], &y[j * dims..][..dims]),
        parts,
        reg,
    )
}
