//! An affine map of rows, whose rounding for one row does not depend on the others.

use crate::memory::zeroed;
use crate::simd::vectorized;
use crate::{Job, Result};

/// `(point - origin) * matrix + destination` for each row-major point.
pub fn affine_map(
    points: &[f64],
    origin: &[f64],
    matrix: &[f64],
    destination: &[f64],
    job: &Job,
) -> Result<Vec<f64>> {
    const BLOCK_ROWS: usize = 4096;
    let (inputs, outputs) = (origin.len(), destination.len());
    let mut images = zeroed(points.len() / inputs * outputs)?;
    let blocks = points.chunks(BLOCK_ROWS * inputs).zip(images.chunks_mut(BLOCK_ROWS * outputs));
    job.map(blocks, |(points, images): (&[f64], &mut [f64])| {
        vectorized(
            #[inline(always)]
            || {
                for (point, image) in
                    points.chunks_exact(inputs).zip(images.chunks_exact_mut(outputs))
                {
                    for ((x, origin), row) in
                        point.iter().zip(origin).zip(matrix.chunks_exact(outputs))
                    {
                        image.iter_mut().zip(row).for_each(|(y, entry)| *y += (x - origin) * entry);
                    }
                    image
                        .iter_mut()
                        .zip(destination)
                        .for_each(|(y, destination)| *y += destination);
                }
            },
        );
    })?;
    Ok(images)
}
