//! Costs between points.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    SquaredEuclidean,
    Euclidean,
    CityBlock,
    /// `ln mean(y / x) - mean ln(y / x)` between compositions, given as centred log-ratios.
    Dirichlet,
}

impl Metric {
    /// Works on differences, so that points far from the origin lose no digits.
    #[inline(always)]
    pub fn between(self, x: &[f64], y: &[f64]) -> f64 {
        let gaps = x.iter().zip(y).map(|(x, y)| x - y);
        match self {
            Self::SquaredEuclidean => gaps.map(|gap| gap * gap).sum(),
            Self::Euclidean => gaps.map(|gap| gap * gap).sum::<f64>().sqrt(),
            Self::Dirichlet => {
                (gaps.map(|gap| (-gap).exp_m1() + gap).sum::<f64>() / x.len() as f64).ln_1p()
            }
            Self::CityBlock => gaps.map(f64::abs).sum(),
        }
    }

    /// The factor by which costs grow when points are multiplied by `scale`.
    pub fn scaling(self, scale: f64) -> f64 {
        if self == Self::SquaredEuclidean { scale * scale } else { scale }
    }
}
