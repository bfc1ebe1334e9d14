//! The few best partners of each row or column.

use bytemuck::Zeroable;

use super::Query;
use crate::Result;
use crate::memory::zeroed;

#[derive(Clone, Copy, Debug, Zeroable)]
pub struct Entry {
    /// The cost less the partner's potential.
    pub value: f64,
    pub partner: u32,
}

/// The least values offered, in increasing order. Among equals, the earliest stay.
pub struct Shortlist<'a> {
    entries: &'a mut [Entry],
    len: &'a mut u32,
    /// What an offer must be below.
    pub limit: f64,
    by_partner: bool,
}

impl<'a> Shortlist<'a> {
    pub fn new(entries: &'a mut [Entry], len: &'a mut u32, limit: f64) -> Self {
        *len = 0;
        Self { entries, len, limit, by_partner: false }
    }

    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    /// Has a list of one keep the lowest partner among equals, in whatever order they are offered.
    pub fn break_ties_by_partner(&mut self) {
        self.by_partner = true;
    }

    #[inline(always)]
    pub fn offer(&mut self, value: f64, partner: usize) {
        if value < self.limit {
            let last = self.entries.len() - 1;
            let mut place = last.min(*self.len as usize);
            *self.len = place as u32 + 1;
            while place > 0 && value < self.entries[place - 1].value {
                self.entries[place] = self.entries[place - 1];
                place -= 1;
            }
            self.entries[place] = Entry { value, partner: partner as u32 };
            if *self.len as usize > last {
                self.limit = self.entries[last].value;
            }
        } else if self.by_partner && *self.len == 1 && value == self.limit {
            self.entries[0].partner = self.entries[0].partner.min(partner as u32);
        }
    }
}

/// The answer to a [`Query`].
pub struct Shortlists {
    keep: usize,
    entries: Vec<Entry>,
    lens: Vec<u32>,
}

/// Consecutive members' shortlists, for one task to fill.
pub struct Batch<'a> {
    pub first: usize,
    entries: &'a mut [Entry],
    lens: &'a mut [u32],
    limits: Option<&'a [f64]>,
}

impl<'a> Batch<'a> {
    pub fn lists(self) -> impl Iterator<Item = Shortlist<'a>> {
        let keep = self.entries.len() / self.lens.len();
        let slots = self.entries.chunks_mut(keep).zip(self.lens);
        (self.first..).zip(slots).map(move |(member, (entries, len))| {
            Shortlist::new(entries, len, self.limits.map_or(f64::INFINITY, |limits| limits[member]))
        })
    }
}

impl Shortlists {
    pub fn new(members: usize, keep: usize) -> Result<Self> {
        Ok(Self { keep, entries: zeroed(members * keep)?, lens: vec![0; members] })
    }

    pub fn batches<'a>(
        &'a mut self,
        size: usize,
        query: Query<'a>,
    ) -> impl Iterator<Item = Batch<'a>> {
        let parts = self.entries.chunks_mut(size * self.keep).zip(self.lens.chunks_mut(size));
        parts.enumerate().map(move |(index, (entries, lens))| Batch {
            first: index * size,
            entries,
            lens,
            limits: query.limits,
        })
    }

    #[inline]
    pub fn get(&self, member: usize) -> &[Entry] {
        &self.entries[member * self.keep..][..self.lens[member] as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Entry]> + Clone {
        (0..self.lens.len()).map(|member| self.get(member))
    }

    /// Each member's least value, or 0 if it has no partner.
    pub fn minima(&self) -> Vec<f64> {
        self.iter().map(|list| list.first().map_or(0.0, |entry| entry.value)).collect()
    }
}
