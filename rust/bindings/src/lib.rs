//! `equiport._core`: converts arguments and errors, and runs the core without the GIL.

mod labels;
mod runtime;
mod univariate;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::labels::{encode_arrow_text, encode_bytes, encode_objects, recode};
    #[pymodule_export]
    use crate::runtime::{get_num_threads, set_num_threads};
    #[pymodule_export]
    use crate::univariate::{Distributions, MonotoneMaps, bounds, fit_maps, wasserstein_1d};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
