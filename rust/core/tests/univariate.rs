//! The kernels on the line, against the plainest possible computations.

use equiport_core::Job;
use equiport_core::labels::encode;
use equiport_core::univariate::{Distributions, MonotoneMaps, Sample};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Values that defeat interpolation: ties, both signs, and every order of magnitude.
fn awkward_values(rows: usize) -> impl Strategy<Value = Vec<f64>> {
    let value = prop_oneof![
        (-3i32..3).prop_map(f64::from),
        (-1.0..1.0, -320i32..150).prop_map(|(digits, power): (f64, _)| digits * 10f64.powi(power)),
        (0i32..500).prop_map(|step| 1e9 + f64::from(step) * 1e-7),
    ];
    prop::collection::vec(value, 1..rows)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn ranks_are_shares_of_rows(mut values in awkward_values(6000)) {
        let sorted = Distributions::new(Sample::ungrouped(&values, None), &Job::default()).unwrap();
        let atoms: Vec<_> = sorted.get(0).atoms.iter().map(|atom| (atom.value, atom.rank)).collect();
        values.sort_by(f64::total_cmp);
        let rank = |value: f64| values.partition_point(|&v| v <= value) as f64 / values.len() as f64;
        let mut expected: Vec<_> = values.iter().map(|&value| (value, rank(value))).collect();
        expected.dedup();
        prop_assert_eq!(atoms, expected);
    }

    #[test]
    fn the_index_finds_each_segment(mut x in awkward_values(300), probes in awkward_values(300)) {
        x.sort_by(f64::total_cmp);
        x.dedup();
        let y: Vec<f64> = (0..x.len()).map(|knot| knot as f64).collect();
        let maps = MonotoneMaps::new(&x, &y, &[0, x.len()], &[1.0, 1.0]).unwrap();
        prop_assert_eq!(maps.apply(&x, None, 0.0, &Job::default()).unwrap(), y);
        let images = maps.apply(&probes, None, 0.0, &Job::default()).unwrap();
        for (probe, image) in probes.into_iter().zip(images) {
            let passed = x.partition_point(|&knot| knot <= probe);
            prop_assert!(passed == 0 || image >= (passed - 1) as f64);
            prop_assert!(passed == x.len() || image <= passed as f64);
        }
    }

    #[test]
    fn labels_share_a_code_only_if_equal(
        labels in prop::collection::vec((0usize..70, 0usize..70), 0..400),
    ) {
        // Labels of every length that differ in one byte, wherever that byte is.
        let labels: Vec<Vec<u8>> =
            labels.iter().map(|&(len, odd)| (0..len).map(|at| u8::from(at == odd)).collect()).collect();
        let encoding = encode(&[labels.len()], |_, row| &labels[row], &Job::default()).unwrap();
        for (label, &code) in labels.iter().zip(&encoding.codes) {
            let first = labels.iter().position(|other| other == label);
            prop_assert_eq!(Some(encoding.first_rows[code as usize]), first);
        }
    }
}
