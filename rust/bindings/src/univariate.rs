//! Transport on the line.

use equiport_core::univariate::{self as line, Distribution, Domain, Sample};
use equiport_core::{Job, numeric};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::runtime::{run, to_python_error};

pub type Numbers<'py> = PyReadonlyArray1<'py, f64>;
pub type Floats<'py> = Bound<'py, PyArray1<f64>>;

pub fn optional_slice<'a, T: numpy::Element>(
    array: &'a Option<PyReadonlyArray1<'_, T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

#[pyfunction]
pub fn bounds(values: Numbers<'_>) -> PyResult<(f64, f64)> {
    Ok(numeric::bounds(values.as_slice()?))
}

#[pyfunction]
pub fn wasserstein_1d(
    x: Numbers<'_>,
    y: Numbers<'_>,
    a: Option<Numbers<'_>>,
    b: Option<Numbers<'_>>,
    p: f64,
) -> PyResult<f64> {
    let samples = [
        Sample::ungrouped(x.as_slice()?, optional_slice(&a)?),
        Sample::ungrouped(y.as_slice()?, optional_slice(&b)?),
    ];
    run(x.py(), samples[0].values.len() + samples[1].values.len(), |job| {
        let sorted = job.try_map(samples, |sample| line::Distributions::new(sample, job))?;
        line::wasserstein(sorted[0].get(0), sorted[1].get(0), p, job)
    })
}

/// Methods give one result for each group that has weight.
#[pyclass(frozen, module = "equiport._core")]
pub struct Distributions(line::Distributions);

impl Distributions {
    fn groups(&self) -> Vec<Distribution<'_>> {
        self.0.iter().filter(|group| !group.atoms.is_empty()).collect()
    }

    fn work(&self) -> usize {
        self.0.iter().map(|group| group.atoms.len()).sum()
    }

    fn each<T: Send>(
        &self,
        py: Python<'_>,
        measure: impl Fn(Distribution) -> T + Sync,
    ) -> PyResult<Vec<T>> {
        run(py, self.work() / 8, |job: &Job| job.map(self.groups(), &measure))
    }
}

#[pymethods]
impl Distributions {
    #[new]
    #[pyo3(signature = (values, weights, groups=None, group_count=1))]
    fn new(
        values: Numbers<'_>,
        weights: Option<Numbers<'_>>,
        groups: Option<PyReadonlyArray1<'_, u32>>,
        group_count: usize,
    ) -> PyResult<Self> {
        let sample = Sample {
            values: values.as_slice()?,
            weights: optional_slice(&weights)?,
            groups: optional_slice(&groups)?,
            group_count,
        };
        run(values.py(), sample.values.len(), |job| line::Distributions::new(sample, job)).map(Self)
    }

    #[getter]
    fn totals(&self) -> Vec<f64> {
        self.0.totals.clone()
    }

    fn ranges(&self) -> Vec<(f64, f64)> {
        self.groups().into_iter().map(Distribution::range).collect()
    }

    fn distinct_counts(&self) -> Vec<usize> {
        self.groups().iter().map(|group| group.atoms.len()).collect()
    }

    fn support(&self) -> Vec<f64> {
        self.0.iter().flat_map(|group| group.atoms).map(|atom| atom.value).collect()
    }

    fn ranks<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_iter(py, self.0.iter().flat_map(|group| group.atoms).map(|atom| atom.rank))
    }

    fn means(&self, py: Python<'_>) -> PyResult<Vec<f64>> {
        self.each(py, |group| group.mean())
    }

    fn cdfs(&self, value: f64) -> Vec<f64> {
        self.groups().iter().map(|group| group.cdf(value)).collect()
    }

    fn quantiles<'py>(&self, levels: Numbers<'py>) -> PyResult<Floats<'py>> {
        let (py, levels) = (levels.py(), levels.as_slice()?);
        let quantiles = run(py, levels.len(), |_| {
            let groups = self.groups().into_iter();
            Ok(groups.flat_map(|group| levels.iter().map(move |&u| group.quantile(u))).collect())
        })?;
        Ok(PyArray1::from_vec(py, quantiles))
    }

    fn wasserstein_powers(&self, py: Python<'_>, pooled: &Self, p: f64) -> PyResult<Vec<f64>> {
        run(py, self.work(), |job| {
            line::wasserstein_powers(&self.groups(), pooled.0.get(0), p, job)
        })
    }

    fn kolmogorov_smirnov(&self, py: Python<'_>, pooled: &Self) -> PyResult<Vec<f64>> {
        self.each(py, |group| line::kolmogorov_smirnov(group, pooled.0.get(0)))
    }

    fn total_variation(
        &self,
        py: Python<'_>,
        pooled: &Self,
        edges: Vec<f64>,
    ) -> PyResult<Vec<f64>> {
        self.each(py, |group| line::total_variation(group, pooled.0.get(0), &edges))
    }

    fn dispersion(&self, py: Python<'_>, shares: Vec<f64>) -> PyResult<f64> {
        run(py, self.work(), |job| Ok(line::barycenter(&self.groups(), &shares, job)?.dispersion))
    }
}

/// Knots' x and y, offsets and slopes; then the absolute and relative error, and the dispersion.
type Fitted<'py> = ((Floats<'py>, Floats<'py>, Vec<usize>, Floats<'py>), (f64, f64, f64));

#[pyfunction]
pub fn fit_maps<'py>(
    py: Python<'py>,
    samples: Vec<Bound<'py, Distributions>>,
    shares: Vec<f64>,
    mapped: usize,
    max_knots: usize,
    domain: &str,
) -> PyResult<Fitted<'py>> {
    let domain = match domain {
        "probability" => Domain::Probability,
        "positive" => Domain::Positive,
        _ => Domain::Real,
    };
    let groups: Vec<_> = samples.iter().flat_map(|sample| sample.get().groups()).collect();
    let work = samples.iter().map(|sample| sample.get().work()).sum();
    let maps =
        run(py, work, |job| line::fit_maps(&groups, &shares, mapped, max_knots, domain, job))?;
    let [x, y, slopes] = [maps.x, maps.y, maps.slopes].map(|numbers| numbers.into_pyarray(py));
    Ok(((x, y, maps.offsets, slopes), (maps.error.absolute, maps.error.relative, maps.dispersion)))
}

#[pyclass(frozen, module = "equiport._core")]
pub struct MonotoneMaps(line::MonotoneMaps);

#[pymethods]
impl MonotoneMaps {
    #[new]
    fn new(
        x: Numbers<'_>,
        y: Numbers<'_>,
        offsets: Vec<usize>,
        slopes: Numbers<'_>,
    ) -> PyResult<Self> {
        line::MonotoneMaps::new(x.as_slice()?, y.as_slice()?, &offsets, slopes.as_slice()?)
            .map(Self)
            .map_err(to_python_error)
    }

    fn apply<'py>(
        &self,
        values: Numbers<'py>,
        groups: Option<PyReadonlyArray1<'py, u32>>,
        stay: f64,
    ) -> PyResult<Floats<'py>> {
        let (py, values, groups) = (values.py(), values.as_slice()?, optional_slice(&groups)?);
        let images = run(py, values.len() / 2, |job| self.0.apply(values, groups, stay, job))?;
        Ok(images.into_pyarray(py))
    }
}
