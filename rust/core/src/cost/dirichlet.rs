//! Searching under the Dirichlet cost, which less a potential is the logarithm of an inner product.

use super::{Cloud, Entry, Metric, Query, ROWS, Shortlist, Shortlists, cheapest_in_row};
use crate::simd::vectorized;
use crate::{Job, Result};

/// Points are centred log-ratios.
pub fn search(members: &Cloud, partners: &Cloud, query: Query, job: &Job) -> Result<Shortlists> {
    let (dims, count) = (members.dims, partners.count());
    let sign = if query.side == ROWS { 1.0 } else { -1.0 };
    let shift = query.against.iter().copied().fold(f64::MIN, f64::max);
    let factors: Vec<f64> = (0..dims * count)
        .map(|at| {
            (sign * partners.point(at % count)[at / count] + (shift - query.against[at % count]))
                .exp()
        })
        .collect();
    let zeros = vec![0.0; count];
    let mut found = Shortlists::new(members.count(), query.keep)?;
    job.map(found.batches(64, query), |batch| {
        let mut products = vec![0.0; count];
        let (mut entries, mut len) = (vec![Entry { value: 0.0, partner: 0 }; query.keep], 0);
        for (member, mut list) in (batch.first..).zip(batch.lists()) {
            let point = members.point(member);
            let limit = dims as f64 * (list.limit + shift).exp() * (1.0 + 1e-12);
            let mut screened = Shortlist::new(&mut entries, &mut len, limit);
            vectorized(
                #[inline(always)]
                || {
                    products.fill(0.0);
                    for (x, factors) in point.iter().zip(factors.chunks_exact(count)) {
                        let own = (-sign * x).exp();
                        products
                            .iter_mut()
                            .zip(factors)
                            .for_each(|(sum, factor)| *sum += own * factor);
                    }
                    cheapest_in_row(
                        &products,
                        1.0,
                        &zeros,
                        member * count / members.count(),
                        &mut screened,
                    );
                },
            );
            for partner in entries[..len as usize].iter().map(|entry| entry.partner as usize) {
                let pair = [point, partners.point(partner)];
                let cost = Metric::Dirichlet.between(pair[query.side], pair[1 - query.side]);
                list.offer(cost - query.against[partner], partner);
            }
        }
    })?;
    Ok(found)
}
