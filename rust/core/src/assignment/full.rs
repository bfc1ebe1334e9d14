//! Augmenting paths for small matrices, where each step scans a whole row in vectors.

use pulp::{Simd, WithSimd};

use super::matching::{FREE, Matching};
use super::{Problem, invalid_cost};
use crate::Result;
use crate::cost::LOWEST_COST;
use crate::simd::{dispatch, mask_bits};

pub fn solve(problem: Problem) -> Result<Vec<usize>> {
    dispatch(problem)
}

impl WithSimd for Problem<'_> {
    type Output = Result<Vec<usize>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let columns = self.matrix.columns;
        let vectors = columns.div_ceil(S::F64_LANES);
        let infinite = vec![simd.splat_f64s(f64::INFINITY); vectors];
        let mut costs = infinite.repeat(self.rows);
        let mut valid = true;
        for (row, padded) in costs.chunks_exact_mut(vectors).enumerate() {
            for (padded, cost) in numbers_mut::<S>(padded).iter_mut().zip(self.matrix.row(row)) {
                *padded = self.sign * cost;
                valid &= *padded >= LOWEST_COST;
            }
        }
        if !valid {
            return Err(invalid_cost());
        }

        let mut matching = Matching::new(self.rows, vectors * S::F64_LANES);
        if self.rows == columns {
            // Every column will be taken, so each may start at its least cost.
            let mut least = infinite.clone();
            for row in costs.chunks_exact(vectors) {
                for (least, &cost) in least.iter_mut().zip(row) {
                    *least = simd.min_f64s(*least, cost);
                }
            }
            for (potential, &mut least) in
                matching.column_potentials.iter_mut().zip(numbers_mut::<S>(&mut least))
            {
                *potential = if least.is_finite() { least } else { 0.0 };
            }
        }
        let mut search = Search::<S> {
            simd,
            distances: infinite.clone(),
            potentials: infinite.clone(),
            sources: infinite.clone(),
            taken: vec![simd.splat_f64s(0.0); vectors],
        };
        for start in 0..self.rows {
            search.distances.copy_from_slice(&infinite);
            numbers_mut::<S>(&mut search.potentials).copy_from_slice(&matching.column_potentials);
            let (mut row, mut distance) = (start, 0.0);
            let end = loop {
                let offset = distance - matching.row_potentials[row];
                let (column, nearest) =
                    search.relax(row, &costs[row * vectors..][..vectors], offset);
                if !nearest.is_finite() {
                    return Err(matching.infeasible(start));
                }
                distance = nearest;
                matching.reached_from[column] =
                    numbers_mut::<S>(&mut search.sources)[column] as usize;
                row = matching.row_of[column];
                if row == FREE {
                    break column;
                }
                matching.settled.push((column, distance));
                search.close(column);
            };
            numbers_mut::<S>(&mut search.taken)[end] = f64::INFINITY;
            matching.augment(start, end, distance);
        }
        Ok(matching.column_of)
    }
}

#[inline(always)]
fn numbers_mut<S: Simd>(vectors: &mut [S::f64s]) -> &mut [f64] {
    bytemuck::cast_slice_mut(vectors)
}

#[inline(always)]
fn lanes_equal<S: Simd>(simd: S, values: S::f64s, value: f64) -> u32 {
    mask_bits(simd.equal_f64s(values, simd.splat_f64s(value)), S::F64_LANES)
}

/// Dijkstra's state for each column. A settled column's distance is infinite and stays so.
struct Search<S: Simd> {
    simd: S,
    distances: Vec<S::f64s>,
    potentials: Vec<S::f64s>,
    sources: Vec<S::f64s>,
    /// Infinite for a taken column, and 0 for a free one.
    taken: Vec<S::f64s>,
}

impl<S: Simd> Search<S> {
    /// Relaxes a row's pairs, and returns the nearest column, a free one among equals.
    #[inline(always)]
    fn relax(&mut self, row: usize, costs: &[S::f64s], offset: f64) -> (usize, f64) {
        let simd = self.simd;
        let (offset, row) = (simd.splat_f64s(offset), simd.splat_f64s(row as f64));
        let mut least = simd.splat_f64s(f64::INFINITY);
        let (mut least_free, mut places) = (least, simd.splat_u64s(0));
        let state = self.distances.iter_mut().zip(&mut self.sources).zip(&self.taken);
        let pairs = costs.iter().zip(&self.potentials);
        for (vector, (((distance, source), &taken), (&cost, &potential))) in
            state.zip(pairs).enumerate()
        {
            let through = simd.add_f64s(simd.sub_f64s(cost, potential), offset);
            *source = simd.select_f64s(simd.less_than_f64s(through, *distance), row, *source);
            *distance = simd.min_f64s(through, *distance);
            let nearer = simd.less_than_f64s(*distance, least);
            places = simd.select_u64s(nearer, simd.splat_u64s(vector as u64), places);
            least = simd.min_f64s(least, *distance);
            least_free = simd.min_f64s(least_free, simd.add_f64s(*distance, taken));
        }
        let nearest = simd.reduce_min_f64s(least);
        if lanes_equal(simd, least_free, nearest) != 0 {
            for (vector, (&distance, &taken)) in self.distances.iter().zip(&self.taken).enumerate()
            {
                let lanes = lanes_equal(simd, simd.add_f64s(distance, taken), nearest);
                if lanes != 0 {
                    return (vector * S::F64_LANES + lanes.trailing_zeros() as usize, nearest);
                }
            }
        }
        let lane = lanes_equal(simd, least, nearest).trailing_zeros() as usize % S::F64_LANES;
        (bytemuck::cast_slice::<_, u64>(&[places])[lane] as usize * S::F64_LANES + lane, nearest)
    }

    /// Writes whole vectors, since a narrow store would stall the wide load that follows.
    #[inline(always)]
    fn close(&mut self, column: usize) {
        let (simd, vector) = (self.simd, column / S::F64_LANES);
        let lanes: [f64; 8] = std::array::from_fn(|lane| lane as f64);
        let chosen = simd.equal_f64s(
            S::as_simd_f64s(&lanes).0[0],
            simd.splat_f64s((column % S::F64_LANES) as f64),
        );
        self.distances[vector] =
            simd.select_f64s(chosen, simd.splat_f64s(f64::INFINITY), self.distances[vector]);
        self.potentials[vector] =
            simd.select_f64s(chosen, simd.splat_f64s(f64::NEG_INFINITY), self.potentials[vector]);
    }
}
