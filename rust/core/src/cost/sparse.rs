//! A cost given for some pairs only; the others are forbidden.

use super::{COLUMNS, Cost, Query, ROWS, Shortlists, Sides};
use crate::adjacency::Adjacency;
use crate::{Job, Result};

pub struct Sparse {
    /// Each member's partners and costs, in order of partner.
    sides: Sides<Adjacency<(u32, f64)>>,
}

impl Sparse {
    /// From compressed rows, each with increasing columns.
    pub fn new(starts: &[i64], columns: &[i64], costs: &[f64], column_count: usize) -> Self {
        let row_count = starts.len() - 1;
        let entries = || {
            let rows = starts.windows(2).enumerate();
            rows.flat_map(|(row, span)| {
                (span[0] as usize..span[1] as usize)
                    .map(move |at| (row, columns[at] as usize, costs[at]))
            })
        };
        let rows = Adjacency::new(row_count, || entries().map(|(i, j, c)| (i, (j as u32, c))));
        let columns =
            Adjacency::new(column_count, || entries().map(|(i, j, c)| (j, (i as u32, c))));
        Self { sides: [rows, columns] }
    }
}

impl Cost for Sparse {
    fn shape(&self) -> Sides<usize> {
        [self.sides[ROWS].len(), self.sides[COLUMNS].len()]
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        let entries = self.sides[ROWS].get(row);
        let found = entries.binary_search_by_key(&(column as u32), |entry| entry.0);
        found.map_or(f64::INFINITY, |at| entries[at].1)
    }

    fn search(&self, query: Query, job: &Job) -> Result<Shortlists> {
        let members = &self.sides[query.side];
        let mut found = Shortlists::new(members.len(), query.keep)?;
        job.map(found.batches(256, query), |batch| {
            for (member, mut list) in (batch.first..).zip(batch.lists()) {
                // Starting in different places keeps members from all choosing the same ties.
                let entries = members.get(member);
                let (head, tail) = entries.split_at(member % entries.len().max(1));
                for &(partner, cost) in tail.iter().chain(head) {
                    list.offer(cost - query.against[partner as usize], partner as usize);
                }
            }
        })?;
        Ok(found)
    }

    fn fill(&self, side: usize, member: usize, first: usize, costs: &mut [f64]) {
        costs.fill(f64::INFINITY);
        let entries = self.sides[side].get(member);
        for &(partner, cost) in
            &entries[entries.partition_point(|entry| (entry.0 as usize) < first)..]
        {
            let Some(place) = costs.get_mut(partner as usize - first) else { break };
            *place = cost;
        }
    }

    fn for_each_allowed(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        let entries = self.sides[ROWS].get(row).iter();
        entries.filter(|entry| entry.1.is_finite()).for_each(|entry| visit(entry.0 as usize));
    }
}
