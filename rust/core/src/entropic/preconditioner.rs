//! An approximate inverse of the Hessian, which is the Laplacian of the plan's graph.
//!
//! As `reg` shrinks, that graph tends to a tree with weights of every size, first in the clouds'
//! tails, and on that conjugate gradients crawl. Its heaviest forest is solved exactly instead.

use crate::adjacency::Adjacency;
use crate::numeric::greater;

/// With less than this share of the mass off the forest, the forest alone is the better model.
/// Otherwise the other entries stay on the diagonal.
const OFF_FOREST_SHARE: f64 = 0.02;

/// An entry of the plan, with its row and column.
pub type Edge = (f64, usize, usize);

/// Nodes are the columns and then the rows.
pub struct Preconditioner {
    pivots: Vec<f64>,
    /// Each node with its parent and the weight between them, children first.
    edges: Vec<(usize, usize, f64)>,
}

impl Preconditioner {
    /// `diagonal` is the Hessian's for each column, which is at least its sum in `sums`.
    pub fn new(mut entries: Vec<Edge>, row_masses: &[f64], sums: &[f64], diagonal: &[f64]) -> Self {
        let (columns, nodes) = (diagonal.len(), diagonal.len() + row_masses.len());
        entries.iter_mut().for_each(|entry| entry.1 += columns);
        let forest = heaviest_forest(entries, nodes);
        let mut off_forest = [sums, row_masses].concat();
        for &(weight, row, column) in &forest {
            off_forest[row] -= weight;
            off_forest[column] -= weight;
        }
        let mut pivots: Vec<f64> =
            diagonal.iter().zip(sums).map(|(diagonal, sum)| diagonal - sum).collect();
        pivots.resize(nodes, 0.0);
        let nearly_forest = off_forest[..columns].iter().sum::<f64>() < OFF_FOREST_SHARE;
        for ((pivot, off), mass) in
            pivots.iter_mut().zip(off_forest).zip(sums.iter().chain(row_masses))
        {
            let kept = if nearly_forest { 0.01 * off } else { off };
            *pivot = greater(*pivot + greater(kept, 1e-14 * mass), f64::MIN_POSITIVE);
        }
        // Eliminating a leaf passes its pivot to its parent in series; nothing is subtracted.
        let edges = children_first(&forest, nodes);
        for &(child, parent, weight) in &edges {
            pivots[parent] += weight * (pivots[child] / (weight + pivots[child]));
            pivots[child] += weight;
        }
        Self { pivots, edges }
    }

    pub fn solve(&self, residual: &[f64]) -> Vec<f64> {
        let mut values = residual.to_vec();
        values.resize(self.pivots.len(), 0.0);
        for &(child, parent, weight) in &self.edges {
            values[parent] += weight / self.pivots[child] * values[child];
        }
        values.iter_mut().zip(&self.pivots).for_each(|(value, pivot)| *value /= pivot);
        for &(child, parent, weight) in self.edges.iter().rev() {
            values[child] += weight / self.pivots[child] * values[parent];
        }
        values.truncate(residual.len());
        values
    }
}

/// Kruskal's algorithm.
fn heaviest_forest(mut edges: Vec<Edge>, nodes: usize) -> Vec<Edge> {
    edges.sort_unstable_by_key(|edge| std::cmp::Reverse(edge.0.to_bits()));
    let mut leaders: Vec<usize> = (0..nodes).collect();
    edges.retain(|&(_, a, b)| {
        let [a, b] = [a, b].map(|mut node| {
            while leaders[node] != node {
                leaders[node] = leaders[leaders[node]];
                node = leaders[node];
            }
            node
        });
        leaders[a] = b;
        a != b
    });
    edges
}

fn children_first(forest: &[Edge], nodes: usize) -> Vec<(usize, usize, f64)> {
    let neighbours =
        Adjacency::new(nodes, || forest.iter().flat_map(|&(w, a, b)| [(a, (b, w)), (b, (a, w))]));
    let (mut seen, mut edges, mut pending) = (vec![false; nodes], vec![], vec![]);
    for root in 0..nodes {
        pending.extend((!std::mem::replace(&mut seen[root], true)).then_some(root));
        while let Some(parent) = pending.pop() {
            for &(child, weight) in neighbours.get(parent) {
                if !std::mem::replace(&mut seen[child], true) {
                    edges.push((child, parent, weight));
                    pending.push(child);
                }
            }
        }
    }
    edges.reverse();
    edges
}
