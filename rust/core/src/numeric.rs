//! Small floating-point tools.

/// A running sum that carries its rounding error along, so that it is right to the last digit.
#[derive(Clone, Copy, Default, Debug)]
pub struct Sum {
    rounded: f64,
    error: f64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        let total = self.rounded + term;
        let kept = total - self.rounded;
        self.error += (self.rounded - (total - kept)) + (term - kept);
        self.rounded = total;
    }

    #[inline]
    pub fn value(self) -> f64 {
        self.rounded + self.error
    }
}

pub fn sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let mut total = Sum::default();
    terms.into_iter().for_each(|term| total.add(term));
    total.value()
}

/// The smaller number. Unlike `f64::min` it ignores the rules for NaN, so it is one instruction.
#[inline(always)]
pub fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// The larger number; see [`lesser`].
#[inline(always)]
pub fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The smallest and largest value, or NaN for both if any value is NaN.
pub fn bounds(values: &[f64]) -> (f64, f64) {
    const LANES: usize = 8;
    let mut low = [f64::INFINITY; LANES];
    let mut high = [f64::NEG_INFINITY; LANES];
    let mut missing = false;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let padded = rest.first().map(|&first| std::array::from_fn(|i| *rest.get(i).unwrap_or(&first)));
    for chunk in chunks.iter().chain(&padded) {
        low = std::array::from_fn(|lane| lesser(low[lane], chunk[lane]));
        high = std::array::from_fn(|lane| greater(high[lane], chunk[lane]));
        missing |= chunk.iter().fold(false, |any, value| any | value.is_nan());
    }
    if missing {
        return (f64::NAN, f64::NAN);
    }
    (low.into_iter().fold(f64::INFINITY, lesser), high.into_iter().fold(f64::NEG_INFINITY, greater))
}
