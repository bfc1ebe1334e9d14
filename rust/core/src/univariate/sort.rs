//! Sorting records that fit in cache, by interpolation on their keys.

use crate::numeric::{greater, lesser};

/// A record with a finite sort key.
pub trait Keyed: Copy {
    fn key(&self) -> f64;
}

/// Runs this short are left to the closing insertion sort.
const SHORT: usize = 24;
/// Keys that interpolation fails to spread this many times over go to a comparison sort.
const ATTEMPTS: u32 = 4;
const MAX_BINS: usize = 1 << 16;

/// Sorts by key, keeping the order of ties, and reuses its buffers from call to call.
pub struct Sorter<T> {
    copy: Vec<T>,
    bins: Vec<u16>,
    ends: Vec<u32>,
}

impl<T: Keyed> Sorter<T> {
    pub fn new() -> Self {
        Self { copy: vec![], bins: vec![], ends: vec![] }
    }

    pub fn sort(&mut self, records: &mut [T]) {
        if self.spread(records, ATTEMPTS) {
            insertion_sort(records);
        }
    }

    /// Brings each record within `SHORT` places of its own; false if they are known to be sorted.
    fn spread(&mut self, records: &mut [T], attempts: u32) -> bool {
        if records.len() <= SHORT {
            return true;
        }
        if records.is_sorted_by_key(T::key) {
            return false;
        }
        let (low, high) = key_range(records);
        let bin_count = MAX_BINS.min(2 * records.len());
        let scale = (bin_count - 1) as f64 / (high - low);
        if attempts == 0 || !scale.is_finite() {
            records.sort_by(|a, b| a.key().total_cmp(&b.key()));
            return false;
        }

        self.bins.clear();
        // Adding 2^52 leaves the rounded number in the low bits, which vectorises where a cast does not.
        let bin =
            |record: &T| ((record.key() - low) * scale + (1u64 << 52) as f64).to_bits() as u16;
        self.bins.extend(records.iter().map(bin));
        self.ends.clear();
        self.ends.resize(bin_count, 0);
        self.bins.iter().for_each(|&bin| self.ends[usize::from(bin)] += 1);
        let mut crowded = vec![];
        let mut start = 0;
        for slot in &mut self.ends {
            let count = std::mem::replace(slot, start);
            if count as usize > SHORT {
                crowded.push(start as usize..(start + count) as usize);
            }
            start += count;
        }
        self.copy.clear();
        self.copy.extend_from_slice(records);
        for (record, &bin) in self.copy.iter().zip(&self.bins) {
            let end = &mut self.ends[usize::from(bin)];
            records[*end as usize] = *record;
            *end += 1;
        }
        for run in crowded {
            self.spread(&mut records[run], attempts - 1);
        }
        true
    }
}

fn key_range<T: Keyed>(records: &[T]) -> (f64, f64) {
    let widen = |(low, high), record: &T| (lesser(low, record.key()), greater(high, record.key()));
    let mut lanes = [(records[0].key(), records[0].key()); 4];
    let (chunks, rest) = records.as_chunks::<4>();
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| widen(lanes[lane], &chunk[lane]));
    }
    let whole = lanes.into_iter().fold(lanes[0], |a, b| (lesser(a.0, b.0), greater(a.1, b.1)));
    rest.iter().fold(whole, widen)
}

fn insertion_sort<T: Keyed>(records: &mut [T]) {
    for next in 1..records.len() {
        let record = records[next];
        if record.key() < records[next - 1].key() {
            let mut place = next;
            while place > 0 && record.key() < records[place - 1].key() {
                records[place] = records[place - 1];
                place -= 1;
            }
            records[place] = record;
        }
    }
}
