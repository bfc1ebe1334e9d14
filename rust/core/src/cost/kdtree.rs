//! Ordering points so that a k-d tree over them is implicit in their positions.

use crate::numeric::{greater, lesser};
use crate::{Job, Result};

/// Points in a leaf; also the rows that are searched together.
pub const LEAF: usize = 32;
const PARALLEL_POINTS: usize = 2048;

/// How many of a node's points go to its first child. Aligned runs of 2, 4, ... `LEAF` are subtrees.
pub fn first_child_len(len: usize) -> usize {
    if len > LEAF {
        (len / 2).next_multiple_of(LEAF).min((len - 1) / LEAF * LEAF)
    } else {
        len.next_power_of_two() / 2
    }
}

/// Reorders row-major `points`, and returns where each came from.
pub fn spatial_order(points: &mut [f64], dims: usize, job: &Job) -> Result<Vec<u32>> {
    let mut order: Vec<(f64, u32)> = (0..(points.len() / dims) as u32).map(|i| (0.0, i)).collect();
    split(&mut order, points, dims, job)?;
    let original = points.to_vec();
    for (point, &(_, from)) in points.chunks_exact_mut(dims).zip(&order) {
        point.copy_from_slice(&original[from as usize * dims..][..dims]);
    }
    Ok(order.into_iter().map(|(_, from)| from).collect())
}

fn split(members: &mut [(f64, u32)], points: &[f64], dims: usize, job: &Job) -> Result<()> {
    if members.len() <= super::MERGED {
        return Ok(());
    }
    let coordinate = |member: u32, axis: usize| points[member as usize * dims + axis];
    let probes = members.iter().step_by(members.len().div_ceil(64));
    let spread = |axis: usize| {
        let origin = coordinate(members[0].1, axis);
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for &(_, member) in probes.clone() {
            let offset = coordinate(member, axis) - origin;
            (count, sum, squares) = (count + 1.0, sum + offset, squares + offset * offset);
        }
        squares - sum * sum / count
    };
    let widest = (0..dims).map(|axis| (spread(axis), axis)).max_by(|a, b| a.0.total_cmp(&b.0));
    let axis = widest.map_or(0, |(_, axis)| axis);
    members.iter_mut().for_each(|member| member.0 = coordinate(member.1, axis));
    let (len, first_len) = (members.len(), first_child_len(members.len()));
    members.select_nth_unstable_by(first_len, |a, b| a.0.total_cmp(&b.0));
    let halves: [_; 2] = members.split_at_mut(first_len).into();
    if len < PARALLEL_POINTS {
        return halves.into_iter().try_for_each(|half| split(half, points, dims, job));
    }
    job.try_map(halves, |half| split(half, points, dims, job)).map(drop)
}

/// A subtree: a run of points, and the index of its second child. The first follows it directly.
#[derive(Clone, Copy)]
pub struct Node {
    pub start: usize,
    pub end: usize,
    pub second_child: Option<usize>,
}

/// The nodes over `len` ordered points, down to leaves, each before its descendants.
pub fn nodes(len: usize) -> Vec<Node> {
    fn grow(nodes: &mut Vec<Node>, start: usize, end: usize) {
        let index = nodes.len();
        nodes.push(Node { start, end, second_child: None });
        if end - start > LEAF {
            let middle = start + first_child_len(end - start);
            grow(nodes, start, middle);
            nodes[index].second_child = Some(nodes.len());
            grow(nodes, middle, end);
        }
    }
    let mut nodes = vec![];
    grow(&mut nodes, 0, len);
    nodes
}

/// The middle of a range of values, and a distance from it that reaches all of them.
pub fn extent(values: &[f64]) -> (f32, f32) {
    let (low, high) =
        values.iter().fold((values[0], values[0]), |(l, h), &v| (lesser(l, v), greater(h, v)));
    let middle = ((low + high) / 2.0) as f32;
    (middle, (greater(high - f64::from(middle), f64::from(middle) - low) as f32).next_up())
}
