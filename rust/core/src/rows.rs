//! Arithmetic on row-major points. A row's rounding depends on neither the other rows nor the processor.

use crate::job::blocks;
use crate::memory::zeroed;
use crate::numeric::greater;
use crate::simd::vectorized;
use crate::{Job, Result};

const BLOCK_ROWS: usize = 4096;
/// Wide rows are worked on in tiles of this many rows and columns, which stay in registers.
const TILE: [usize; 2] = [4, 16];
const MAX_PARTS: usize = 64;

/// Runs `$work` with `$width` bound to a constant where rows are narrow, so that their loops unroll.
macro_rules! for_width {
    ($width:ident, $work:expr) => {
        vectorized(
            #[inline(always)]
            || match $width {
                2 => {
                    let $width: usize = 2;
                    $work
                }
                3 => {
                    let $width: usize = 3;
                    $work
                }
                4 => {
                    let $width: usize = 4;
                    $work
                }
                _ => $work,
            },
        )
    };
}

/// Fills a matrix of `outputs` columns from one of `inputs`, some rows at a time.
fn map_blocks(
    points: &[f64],
    [inputs, outputs]: [usize; 2],
    job: &Job,
    work: impl Fn(&[f64], &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let mut images = zeroed(points.len() / inputs * outputs)?;
    let parts = points.chunks(BLOCK_ROWS * inputs).zip(images.chunks_mut(BLOCK_ROWS * outputs));
    job.map(parts, |(points, images)| work(points, images))?;
    Ok(images)
}

/// Adds up the outer products of `factors` and `values` over the steps.
#[inline(always)]
fn tile_product<const WIDTH: usize>(
    steps: usize,
    factors: impl Fn(usize) -> [f64; TILE[0]],
    values: impl Fn(usize) -> [f64; WIDTH],
) -> [[f64; WIDTH]; TILE[0]] {
    let mut sums = [[0.0; WIDTH]; TILE[0]];
    for step in 0..steps {
        let (factors, values) = (factors(step), values(step));
        for row in 0..TILE[0] {
            for lane in 0..WIDTH {
                sums[row][lane] += factors[row] * values[lane];
            }
        }
    }
    sums
}

/// `(point - origin) * matrix + destination` for each point.
pub fn affine_map(
    points: &[f64],
    origin: &[f64],
    matrix: &[f64],
    destination: &[f64],
    job: &Job,
) -> Result<Vec<f64>> {
    match destination.len() {
        ..=4 => affine_in_tiles::<4>(points, origin, matrix, destination, job),
        5..=8 => affine_in_tiles::<8>(points, origin, matrix, destination, job),
        _ => affine_in_tiles::<{ TILE[1] }>(points, origin, matrix, destination, job),
    }
}

fn affine_in_tiles<const WIDTH: usize>(
    points: &[f64],
    origin: &[f64],
    matrix: &[f64],
    destination: &[f64],
    job: &Job,
) -> Result<Vec<f64>> {
    let (inputs, outputs) = (origin.len(), destination.len());
    let strips: Vec<Vec<[f64; WIDTH]>> = blocks(outputs, WIDTH)
        .map(|columns| matrix.chunks(outputs).map(|row| padded(&row[columns.clone()])).collect())
        .collect();
    let ends: Vec<[f64; WIDTH]> = destination.chunks(WIDTH).map(padded).collect();
    map_blocks(points, [inputs, outputs], job, |points, images| {
        let mut offsets = vec![[0.0; TILE[0]]; inputs];
        let tiles = points.chunks(TILE[0] * inputs).zip(images.chunks_mut(TILE[0] * outputs));
        for_width!(inputs, {
            let (offsets, origin) = (&mut offsets[..inputs], &origin[..inputs]);
            for (points, images) in tiles {
                for (row, point) in points.chunks_exact(inputs).enumerate() {
                    for ((offsets, x), origin) in offsets.iter_mut().zip(point).zip(origin) {
                        offsets[row] = x - origin;
                    }
                }
                for (strip, entries) in strips.iter().enumerate() {
                    let entries = &entries[..inputs];
                    let sums = tile_product(
                        inputs,
                        #[inline(always)]
                        |k| offsets[k],
                        #[inline(always)]
                        |k| entries[k],
                    );
                    let (first, end) = (strip * WIDTH, ends[strip]);
                    for (image, sums) in images.chunks_mut(outputs).zip(&sums) {
                        let moved: [f64; WIDTH] =
                            std::array::from_fn(|lane| sums[lane] + end[lane]);
                        match image[first..].first_chunk_mut() {
                            Some(whole) => *whole = moved,
                            None => {
                                image[first..].iter_mut().zip(moved).for_each(|(y, new)| *y = new)
                            }
                        }
                    }
                }
            }
        });
    })
}

fn padded<const WIDTH: usize>(values: &[f64]) -> [f64; WIDTH] {
    std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(0.0))
}

/// The weighted sums of `point - origin`, and of its products with itself as a full matrix.
pub fn moments(
    points: &[f64],
    origin: &[f64],
    weights: &[f64],
    job: &Job,
) -> Result<[Vec<f64>; 2]> {
    match origin.len() {
        ..=4 => moments_in_tiles::<4>(points, origin, weights, job),
        5..=8 => moments_in_tiles::<8>(points, origin, weights, job),
        _ => moments_in_tiles::<{ TILE[1] }>(points, origin, weights, job),
    }
}

fn moments_in_tiles<const WIDTH: usize>(
    points: &[f64],
    origin: &[f64],
    weights: &[f64],
    job: &Job,
) -> Result<[Vec<f64>; 2]> {
    const RUN: usize = 64;
    let dims = origin.len();
    let stride = dims.next_multiple_of(WIDTH);
    let part_rows = BLOCK_ROWS.max(weights.len().div_ceil(MAX_PARTS)).max(dims * dims / 4);
    let parts = job.try_map(blocks(weights.len(), part_rows), |rows| {
        let (mut firsts, mut seconds) = (vec![0.0; stride], zeroed::<f64>(stride * stride)?);
        let (mut offsets, mut weighted) = (vec![0.0; RUN * stride], vec![0.0; RUN * stride]);
        let runs = points[rows.start * dims..rows.end * dims].chunks(RUN * dims);
        for (points, weights) in runs.zip(weights[rows].chunks(RUN)) {
            job.check()?;
            for_width!(dims, {
                let stride = dims.next_multiple_of(WIDTH); // known, where `dims` is
                for (row, (point, weight)) in points.chunks_exact(dims).zip(weights).enumerate() {
                    let places =
                        offsets[row * stride..].iter_mut().zip(&mut weighted[row * stride..]);
                    for ((offset, weighted), (x, origin)) in
                        places.zip(point.iter().zip(&origin[..dims]))
                    {
                        (*offset, *weighted) = (x - origin, weight * (x - origin));
                    }
                }
                for column in (0..stride).step_by(WIDTH) {
                    let mut totals = [0.0; WIDTH];
                    for row in weighted.chunks_exact(stride).take(weights.len()) {
                        totals
                            .iter_mut()
                            .zip(&row[column..][..WIDTH])
                            .for_each(|(sum, term)| *sum += term);
                    }
                    firsts[column..].iter_mut().zip(totals).for_each(|(sum, term)| *sum += term);
                    for first in (0..dims.min(column + WIDTH)).step_by(TILE[0]) {
                        let sums = tile_product::<WIDTH>(
                            weights.len(),
                            #[inline(always)]
                            |k| *weighted[k * stride + first..].first_chunk().expect("padded"),
                            #[inline(always)]
                            |k| *offsets[k * stride + column..].first_chunk().expect("padded"),
                        );
                        for (row, sums) in (first..).zip(sums) {
                            let places = seconds[row * stride + column..].iter_mut();
                            places.zip(sums).for_each(|(sum, term)| *sum += term);
                        }
                    }
                }
            });
        }
        Ok([firsts, seconds])
    })?;
    let total = |moment: usize, at: usize| parts.iter().map(|part| part[moment][at]).sum();
    let upper = |at: usize| (at / dims).min(at % dims) * stride + (at / dims).max(at % dims);
    Ok([
        (0..dims).map(|at| total(0, at)).collect(),
        (0..dims * dims).map(|at| total(1, upper(at))).collect(),
    ])
}

/// Divides each row by its total.
pub fn shares(parts: &[f64], width: usize, job: &Job) -> Result<Vec<f64>> {
    map_blocks(parts, [width; 2], job, |parts, shares| {
        for_width!(width, {
            for (parts, shares) in parts.chunks_exact(width).zip(shares.chunks_exact_mut(width)) {
                let total = parts.iter().fold(0.0, |total, part| total + part);
                shares.iter_mut().zip(parts).for_each(|(share, part)| *share = part / total);
            }
        });
    })
}

/// Takes each row's largest value off all of them.
pub fn below_peaks(points: &[f64], width: usize, job: &Job) -> Result<Vec<f64>> {
    map_blocks(points, [width; 2], job, |points, gaps| {
        for_width!(width, {
            for (point, gaps) in points.chunks_exact(width).zip(gaps.chunks_exact_mut(width)) {
                let peak = point.iter().copied().fold(f64::NEG_INFINITY, greater);
                gaps.iter_mut().zip(point).for_each(|(gap, x)| *gap = x - peak);
            }
        });
    })
}

/// Lays columns of one length out row by row.
pub fn interleaved(columns: &[&[f64]], job: &Job) -> Result<Vec<f64>> {
    const RUN: usize = 128;
    let width = columns.len();
    let mut points = zeroed(width * columns[0].len())?;
    job.map(points.chunks_mut(BLOCK_ROWS * width).enumerate(), |(block, points)| {
        for (run, points) in points.chunks_mut(RUN * width).enumerate() {
            for (axis, column) in columns.iter().enumerate() {
                let values = &column[block * BLOCK_ROWS + run * RUN..];
                points[axis..]
                    .iter_mut()
                    .step_by(width)
                    .zip(values)
                    .for_each(|(x, value)| *x = *value);
            }
        }
    })?;
    Ok(points)
}
