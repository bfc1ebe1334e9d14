//! Augmenting paths for large matrices, over a short list of each row's cheapest columns.
//!
//! Column potentials only fall, so the last value on a list stays a lower bound for every column
//! left off it. A search that gets that far lengthens the list, and so is exact.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::matching::{FREE, Matching};
use super::{Problem, invalid_cost};
use crate::cost::{Entry, Query, ROWS, Shortlist, Shortlists, cheapest_in_row};
use crate::simd::vectorized;
use crate::{Job, Result};

const FIRST_LEN: usize = 12;

struct List {
    columns: Vec<(usize, f64)>,
    /// A bound on cost less potential for the other columns.
    rest: f64,
}

/// Ordered by distance and then by age, so that ties are searched breadth first.
type Event = Reverse<(u64, u32, Step)>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Settle(u32),
    Lengthen(u32),
}

struct Solver<'a> {
    problem: Problem<'a>,
    matching: Matching,
    lists: Vec<List>,
    distances: Vec<f64>,
    touched: Vec<usize>,
    events: BinaryHeap<Event>,
    /// The nearest free column so far, and its distance.
    goal: (usize, f64),
    /// Pairs looked at; a vector scan counts for an eighth of its length.
    work: usize,
}

/// Returns `None` on finding that another method would be quicker.
pub fn solve(problem: Problem, job: &Job) -> Result<Option<Vec<usize>>> {
    let Problem { matrix, rows, sign } = problem;
    let matching = Matching::new(rows, matrix.columns);
    let query =
        Query { side: ROWS, against: &matching.column_potentials, limits: None, keep: FIRST_LEN };
    let mut found = Shortlists::new(rows, FIRST_LEN)?;
    job.try_map(found.batches(64, query), |batch| {
        let mut rows = (batch.first..).zip(batch.lists());
        let valid =
            rows.all(|(row, mut list)| scan(matrix.row(row), sign, query.against, row, &mut list));
        if valid { Ok(()) } else { Err(invalid_cost()) }
    })?;
    let list = |entries: &[Entry]| List {
        columns: entries.iter().map(|entry| (entry.partner as usize, entry.value)).collect(),
        rest: entries.get(FIRST_LEN - 1).map_or(f64::INFINITY, |last| last.value),
    };
    let mut solver = Solver {
        problem,
        lists: found.iter().map(list).collect(),
        distances: vec![f64::INFINITY; matrix.columns],
        matching,
        touched: vec![],
        events: BinaryHeap::new(),
        goal: (FREE, f64::INFINITY),
        work: 0,
    };

    let waiting = solver.match_greedily();
    if waiting.len() > 64 && (3 * waiting.len() > 2 * rows || matrix.seems_repetitive()) {
        return Ok(None);
    }
    let budget = rows * matrix.columns / 4 + 1000 * rows;
    for (done, &row) in waiting.iter().enumerate() {
        job.check()?;
        job.report("assigning rows", done as f64 / waiting.len() as f64);
        solver.augment_from(row)?;
        // The last searches are the longest, so the first must be well within their share.
        if solver.work > budget / 16 + budget / waiting.len() * done * done / waiting.len() {
            return Ok(None);
        }
    }
    Ok(Some(solver.matching.column_of))
}

fn scan(row: &[f64], sign: f64, against: &[f64], start: usize, list: &mut Shortlist) -> bool {
    vectorized(
        #[inline(always)]
        || cheapest_in_row(row, sign, against, start, list),
    )
}

impl Solver<'_> {
    /// Gives rows a free column at their least cost, and returns those that find none.
    fn match_greedily(&mut self) -> Vec<usize> {
        let Problem { matrix, rows, sign } = self.problem;
        let matching = &mut self.matching;
        for (row, list) in self.lists.iter().enumerate() {
            let least = list.columns.first().map_or(0.0, |first| first.1);
            matching.row_potentials[row] = least;
            let mut tight = list.columns.iter().take_while(|entry| entry.1 == least);
            if let Some(&(column, _)) = tight.find(|entry| matching.row_of[entry.0] == FREE) {
                matching.pair(row, column);
            }
        }
        let mut free: Vec<usize> =
            (0..matrix.columns).filter(|&j| matching.row_of[j] == FREE).collect();
        let mut waiting: Vec<usize> =
            (0..rows).filter(|&row| matching.column_of[row] == FREE).collect();
        waiting.retain(|&row| {
            let least = matching.row_potentials[row];
            let more_ties = self.lists[row].rest == least;
            let tie =
                more_ties.then(|| free.iter().position(|&j| sign * matrix.row(row)[j] == least));
            tie.flatten().map(|at| matching.pair(row, free.swap_remove(at))).is_none()
        });
        waiting
    }

    fn augment_from(&mut self, start: usize) -> Result<()> {
        self.goal = (FREE, f64::INFINITY);
        self.relax(start, 0.0);
        while let Some(Reverse((bits, _, step))) = self.events.pop() {
            let distance = f64::from_bits(bits);
            if distance >= self.goal.1 {
                break;
            }
            match step {
                Step::Settle(column) if distance == self.distances[column as usize] => {
                    self.matching.settled.push((column as usize, distance));
                    self.relax(self.matching.row_of[column as usize], distance);
                }
                Step::Settle(_) => {}
                Step::Lengthen(row) => {
                    let own = self.matching.column_of[row as usize];
                    self.lengthen(row as usize);
                    self.relax(row as usize, if own == FREE { 0.0 } else { self.distances[own] });
                }
            }
        }
        if self.goal.0 == FREE {
            return Err(self.matching.infeasible(start));
        }
        self.matching.augment(start, self.goal.0, self.goal.1);
        self.events.clear();
        self.touched.drain(..).for_each(|column| self.distances[column] = f64::INFINITY);
        Ok(())
    }

    fn relax(&mut self, row: usize, distance: f64) {
        let (list, potential) = (&self.lists[row], self.matching.row_potentials[row]);
        // Rounding must not lead back to a column that is already settled.
        let floor = self.matching.settled.last().map_or(0.0, |last| last.1);
        let reach = |value: f64| crate::numeric::greater(distance + (value - potential), floor);
        self.work += list.columns.len();
        for &(column, cost) in &list.columns {
            let through = reach(cost - self.matching.column_potentials[column]);
            if through < self.goal.1 && through < self.distances[column] {
                self.matching.reached_from[column] = row;
                if self.matching.row_of[column] == FREE {
                    self.goal = (column, through);
                } else {
                    self.distances[column] = through;
                    self.touched.push(column);
                    let age = self.touched.len() as u32;
                    self.events.push(Reverse((
                        through.to_bits(),
                        age,
                        Step::Settle(column as u32),
                    )));
                }
            }
        }
        if reach(list.rest) < self.goal.1 {
            let age = self.touched.len() as u32 + 64;
            self.events.push(Reverse((
                reach(list.rest).to_bits(),
                age,
                Step::Lengthen(row as u32),
            )));
        }
    }

    fn lengthen(&mut self, row: usize) {
        let Problem { matrix, sign, .. } = self.problem;
        let wanted = 2 * self.lists[row].columns.len();
        let (mut entries, mut len) = (vec![Entry { value: 0.0, partner: 0 }; wanted], 0);
        let mut list = Shortlist::new(&mut entries, &mut len, f64::INFINITY);
        let start = (row + wanted * 7919) % matrix.columns;
        scan(matrix.row(row), sign, &self.matching.column_potentials, start, &mut list);
        let entries = &entries[..len as usize];
        let priced = |entry: &Entry| {
            (entry.partner as usize, sign * matrix.row(row)[entry.partner as usize])
        };
        self.lists[row] = List {
            columns: entries.iter().map(priced).collect(),
            rest: entries.get(wanted - 1).map_or(f64::INFINITY, |last| last.value),
        };
        self.work += matrix.columns / 8 + wanted * wanted / 4;
    }
}
