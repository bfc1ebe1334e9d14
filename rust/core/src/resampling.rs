//! Bootstrap and permutation resamples of a portfolio, as sums by group and bin of score.
//!
//! Rows are put in an order of their own first, so the draws do not depend on the order given.

use std::cmp::Ordering;
use std::ops::Range;

use bytemuck::Zeroable;

use crate::job::split_lengths;
use crate::memory::zeroed;
use crate::simd::vectorized;
use crate::univariate::{Keyed, Sorter};
use crate::{Job, Result};

/// The sums kept: of weight, of weight times (score - the bin's upper edge), and of weight times outcome.
pub const SUMS: usize = 3;
/// Bootstrap resamples are drawn this many at a time.
const LANES: usize = 32;
const CHECKED_ROWS: usize = 1 << 16;
/// The distribution function of a Poisson count with mean 1, in 65,536ths.
const POISSON: [u16; 8] = [24109, 48219, 60273, 64292, 65296, 65497, 65531, 65535];

#[derive(Clone, Copy)]
pub enum Membership<'a> {
    Known(&'a [u32]),
    /// Row-major probabilities of the groups.
    Likely(&'a [f64]),
}

pub struct Rows<'a> {
    pub scores: &'a [f64],
    pub weights: Option<&'a [f64]>,
    pub outcomes: Option<&'a [f64]>,
    pub membership: Membership<'a>,
    pub groups: usize,
}

#[derive(Clone, Copy, Zeroable)]
struct Record {
    score: f64,
    weight: f64,
    outcome: f64,
    /// The group if it is known, and else the row.
    member: usize,
}

impl Keyed for Record {
    #[inline(always)]
    fn key(&self) -> f64 {
        self.score
    }
}

pub struct Resampler {
    records: Vec<Record>,
    bins: Vec<(Range<usize>, f64)>,
    groups: usize,
    probabilities: Option<Vec<f64>>,
}

impl Resampler {
    /// Bin `k` holds the scores above `edges[k - 1]` up to `edges[k]`. Rows of weight 0 are left out.
    pub fn new(rows: &Rows, edges: &[f64], job: &Job) -> Result<Self> {
        let weight = |row: usize| rows.weights.map_or(1.0, |weights| weights[row]);
        let bin = |row: usize| edges.partition_point(|&edge| edge < rows.scores[row]) as u16;
        let mut bin_of = zeroed::<u16>(rows.scores.len())?;
        job.map(bin_of.chunks_mut(CHECKED_ROWS).enumerate(), |(block, bins)| {
            (block * CHECKED_ROWS..).zip(bins).for_each(|(row, slot)| *slot = bin(row));
        })?;
        let weighted = || (0..rows.scores.len()).filter(|&row| weight(row) > 0.0);
        let mut sizes = vec![0; edges.len()];
        weighted().for_each(|row| sizes[usize::from(bin_of[row])] += 1);
        let mut end = 0;
        let spans = sizes.iter().map(|size| {
            end += size;
            end - size..end
        });
        let bins: Vec<_> = spans.zip(edges.iter().copied()).collect();

        let mut records = zeroed::<Record>(end)?;
        let mut vacant: Vec<usize> = bins.iter().map(|(span, _)| span.start).collect();
        for row in weighted() {
            let place = &mut vacant[usize::from(bin_of[row])];
            records[*place] = Record {
                score: rows.scores[row],
                weight: weight(row),
                outcome: rows.outcomes.map_or(0.0, |outcomes| outcomes[row]),
                member: match rows.membership {
                    Membership::Known(groups) => groups[row] as usize,
                    Membership::Likely(_) => row,
                },
            };
            *place += 1;
        }
        let by_member = |a: usize, b: usize| match rows.membership {
            Membership::Known(_) => a.cmp(&b),
            Membership::Likely(all) => {
                let of = |row: usize| &all[row * rows.groups..][..rows.groups];
                of(a).partial_cmp(of(b)).unwrap_or(Ordering::Equal)
            }
        };
        job.map_with(split_lengths(&mut records, sizes), Sorter::new, |sorter, records| {
            sorter.sort(records);
            for tied in records.chunk_by_mut(|a, b| a.score == b.score) {
                tied.sort_unstable_by(|a, b| {
                    let by_weight = a.weight.total_cmp(&b.weight);
                    by_weight
                        .then_with(|| by_member(a.member, b.member))
                        .then_with(|| a.outcome.total_cmp(&b.outcome))
                });
            }
        })?;
        let probabilities = match rows.membership {
            Membership::Known(_) => None,
            Membership::Likely(all) => Some(all.to_vec()),
        };
        Ok(Self { records, bins, groups: rows.groups, probabilities })
    }

    pub fn rows(&self) -> usize {
        self.records.len()
    }

    /// Visits each group that `member` belongs to, with its share.
    #[inline(always)]
    fn for_each_group(&self, member: usize, mut visit: impl FnMut(usize, f64)) {
        match &self.probabilities {
            None => visit(member, 1.0),
            Some(all) => {
                for (group, &share) in all[member * self.groups..][..self.groups].iter().enumerate()
                {
                    visit(group, share);
                }
            }
        }
    }

    /// The sums of the rows as they are, laid out by bin, group and sum.
    pub fn observed(&self) -> Vec<f64> {
        self.tally(|position| self.records[position].member, true)
    }

    #[inline(always)]
    fn tally(&self, mut member_at: impl FnMut(usize) -> usize, with_outcomes: bool) -> Vec<f64> {
        let mut sums = vec![[0.0; SUMS]; self.bins.len() * self.groups];
        for ((span, edge), sums) in self.bins.iter().zip(sums.chunks_mut(self.groups)) {
            for (position, record) in span.clone().zip(&self.records[span.clone()]) {
                self.for_each_group(member_at(position), |group, share| {
                    let (sums, weight) = (&mut sums[group], record.weight * share);
                    sums[0] += weight;
                    sums[1] += weight * (record.score - edge);
                    if with_outcomes {
                        sums[2] += weight * record.outcome;
                    }
                });
            }
        }
        sums.into_flattened()
    }

    /// The sums with the groups shuffled among the rows, for each of some resamples in turn.
    pub fn permuted(&self, resamples: Range<u64>, seed: u64, job: &Job) -> Result<Vec<f64>> {
        // Shuffling is bound by the cache, so labels take as few bytes as they can.
        if self.probabilities.is_none() && self.groups <= 256 {
            self.permuted_as(|member| member as u8, usize::from, resamples, seed, job)
        } else {
            self.permuted_as(|member| member as u32, |label| label as usize, resamples, seed, job)
        }
    }

    fn permuted_as<Label: Copy + Sync>(
        &self,
        narrow: impl Fn(usize) -> Label,
        widen: impl Fn(Label) -> usize + Sync,
        resamples: Range<u64>,
        seed: u64,
        job: &Job,
    ) -> Result<Vec<f64>> {
        let labels: Vec<Label> = self.records.iter().map(|record| narrow(record.member)).collect();
        let sums = job.map_with(resamples, Vec::new, |pool: &mut Vec<Label>, resample| {
            pool.clone_from(&labels);
            let (pool, stream, widen) = (&mut pool[..], mixed(mixed(seed) ^ resample), &widen);
            let draw = move |position: usize| {
                let left = (pool.len() - position) as u128;
                let chosen =
                    position + ((u128::from(random(stream, position)) * left) >> 64) as usize;
                let unused = pool[position];
                widen(std::mem::replace(&mut pool[chosen], unused))
            };
            self.tally(draw, false)
        })?;
        Ok(sums.concat())
    }

    /// The sums with each row counted a Poisson number of times, for each of some resamples in turn.
    pub fn bootstrapped(&self, resamples: Range<u64>, seed: u64, job: &Job) -> Result<Vec<f64>> {
        let batches = resamples.start / LANES as u64..resamples.end.div_ceil(LANES as u64);
        let (count, per_bin) = ((resamples.end - resamples.start) as usize, self.groups * SUMS);
        let mut output = zeroed(count * self.bins.len() * per_bin)?;
        for batch in batches {
            let stream = mixed(!mixed(seed) ^ batch);
            let by_bin = job.try_map(&self.bins, |(span, edge)| {
                let mut sums = vec![[0.0; LANES]; per_bin];
                for start in span.clone().step_by(CHECKED_ROWS) {
                    job.check()?;
                    let positions = start..span.end.min(start + CHECKED_ROWS);
                    vectorized(
                        #[inline(always)]
                        || self.add_copies(positions, *edge, stream, &mut sums),
                    );
                }
                Ok(sums)
            })?;
            for (lane, resample) in (0..LANES).zip(batch * LANES as u64..) {
                if resamples.contains(&resample) {
                    let start = (resample - resamples.start) as usize * self.bins.len() * per_bin;
                    let sums = by_bin.iter().flatten().map(|lanes| lanes[lane]);
                    output[start..].iter_mut().zip(sums).for_each(|(slot, sum)| *slot = sum);
                }
            }
        }
        Ok(output)
    }

    #[inline(always)]
    fn add_copies(
        &self,
        positions: Range<usize>,
        edge: f64,
        stream: u64,
        sums: &mut [[f64; LANES]],
    ) {
        for position in positions {
            let mut words = [0u64; LANES / 4];
            for (word, slot) in words.iter_mut().enumerate() {
                *slot = random(stream, position * (LANES / 4) + word).to_le();
            }
            let draws: [u16; LANES] = bytemuck::cast(words);
            let mut copies = [0u16; LANES];
            for level in POISSON {
                for lane in 0..LANES {
                    copies[lane] += u16::from(u16::from_le(draws[lane]) >= level);
                }
            }
            let record = self.records[position];
            self.for_each_group(
                record.member,
                #[inline(always)]
                |group, share| {
                    let weight = record.weight * share;
                    let terms = [weight, weight * (record.score - edge), weight * record.outcome];
                    for (sums, term) in sums[group * SUMS..][..SUMS].iter_mut().zip(terms) {
                        for lane in 0..LANES {
                            sums[lane] += f64::from(copies[lane]) * term;
                        }
                    }
                },
            );
        }
    }
}

/// The finaliser of SplitMix64.
#[inline(always)]
fn mixed(key: u64) -> u64 {
    let key = (key ^ (key >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let key = (key ^ (key >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    key ^ (key >> 31)
}

/// SplitMix64's output number `index`, which needs none of those before it.
#[inline(always)]
fn random(stream: u64, index: usize) -> u64 {
    mixed(stream.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}
