//! Operations in which all ranks take part. Each takes about log2(ranks) rounds of messages.

use std::collections::BTreeMap;

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_collect_to_vec, pod_read_unaligned};

use super::Comm;

/// Items by the rank that they go to, or came from.
pub(crate) type Parcels<T> = BTreeMap<usize, Vec<T>>;

impl Comm {
    /// Merges each of `values` with its like on the other ranks, by recursive doubling. Lower ranks
    /// come first in every merge, so all end with the same bits.
    pub(crate) fn combine<T: Pod>(self, values: &mut [T], merge: impl Fn(T, T) -> T) {
        if self.is_alone() {
            return;
        }
        let (rank, size) = (self.rank(), self.size());
        let send =
            |to, values: &[T]| self.exchange(vec![(to, cast_slice(values))], vec![], &mut || {});
        let receive = |from, values: &mut [T]| {
            self.exchange(vec![], vec![(from, cast_slice_mut(values))], &mut || {})
        };
        // The first ranks pair up, which leaves a power of two.
        let pairs = size - (1 << size.ilog2());
        if rank < 2 * pairs && rank % 2 == 1 {
            send(rank - 1, values);
            return receive(rank - 1, values);
        }
        let mut theirs = values.to_vec();
        let take_in = |values: &mut [T], theirs: &[T], from: usize| {
            for (own, &other) in values.iter_mut().zip(theirs) {
                *own = if rank < from { merge(*own, other) } else { merge(other, *own) };
            }
        };
        if rank < 2 * pairs {
            receive(rank + 1, &mut theirs);
            take_in(values, &theirs, rank + 1);
        }
        let place = rank - pairs.min(rank / 2);
        for other in (0..size.ilog2()).map(|bit| place ^ 1 << bit) {
            let partner = other + pairs.min(other);
            self.swap(partner, values, partner, &mut theirs);
            take_in(values, &theirs, partner);
        }
        if rank < 2 * pairs {
            send(rank + 1, values);
        }
    }

    /// [`Self::combine`] for one value.
    pub(crate) fn merged<T: Pod>(self, value: T, merge: impl Fn(T, T) -> T) -> T {
        let mut values = [value];
        self.combine(&mut values, merge);
        values[0]
    }

    /// Replaces each of `values` by its sum over the ranks.
    pub(crate) fn add_up<T: Pod + std::ops::Add<Output = T>>(self, values: &mut [T]) {
        self.combine(values, T::add);
    }

    /// The sum of `value` over the ranks.
    pub(crate) fn sum<T: Pod + std::ops::Add<Output = T>>(self, value: T) -> T {
        self.merged(value, T::add)
    }

    /// Whether `holds` on some rank.
    pub(crate) fn any(self, holds: bool) -> bool {
        self.merged(u8::from(holds), u8::max) == 1
    }

    /// Whether `holds` on every rank.
    pub(crate) fn all(self, holds: bool) -> bool {
        !self.any(!holds)
    }

    /// Waits until all ranks have come here.
    pub(crate) fn barrier(self) {
        self.any(false);
    }

    /// The `value` of each rank.
    pub(crate) fn gather<T: Pod>(self, value: T) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.size()];
        values[self.rank()] = value;
        self.combine::<u8>(cast_slice_mut(&mut values), |a, b| a | b);
        values
    }

    /// The `values` of rank `from`.
    pub(crate) fn broadcast<T: Pod>(self, from: usize, mut values: Vec<T>) -> Vec<T> {
        values.truncate(if self.rank() == from { usize::MAX } else { 0 });
        values.resize(self.sum(values.len()), T::zeroed());
        self.combine::<u8>(cast_slice_mut(&mut values), |a, b| a | b);
        values
    }

    /// Hands each of `parcels` to its rank, which need not expect it, and returns those that came.
    ///
    /// In round k a parcel moves on by 2^k ranks if the rest of its way has that bit. So no rank talks
    /// to more than log2(ranks) others, whoever writes to whom.
    pub(crate) fn deliver<T: Pod>(self, parcels: Parcels<T>) -> Parcels<T> {
        let (rank, size) = (self.rank(), self.size());
        let parcels = parcels.into_iter().filter(|(_, items)| !items.is_empty());
        let mut held = Vec::from_iter(parcels.map(|(to, items)| (to, rank, items)));
        for step in (0..size.next_power_of_two().ilog2()).map(|bit| 1 << bit) {
            let mut bag = Vec::<u8>::new();
            let moves_on =
                |parcel: &mut (usize, _, _)| ((parcel.0 + size - rank) % size) & step != 0;
            for (to, from, items) in held.extract_if(.., moves_on) {
                bag.extend_from_slice(cast_slice(&[to, from, size_of_val(&items[..])]));
                bag.extend_from_slice(cast_slice(&items));
            }
            let (next, previous, mut len) =
                ((rank + step) % size, (rank + size - step) % size, [0]);
            self.swap(next, &[bag.len()], previous, &mut len);
            let mut arrived = vec![0; len[0]];
            self.swap(next, &bag, previous, &mut arrived);
            let mut rest = &arrived[..];
            while let Some((label, contents)) = rest.split_at_checked(size_of::<[usize; 3]>()) {
                let [to, from, bytes]: [usize; 3] = pod_read_unaligned(label);
                held.push((to, from, pod_collect_to_vec(&contents[..bytes])));
                rest = &contents[bytes..];
            }
        }
        held.into_iter().map(|(_, from, items)| (from, items)).collect()
    }

    fn swap<T: Pod>(self, to: usize, sent: &[T], from: usize, received: &mut [T]) {
        self.exchange(
            vec![(to, cast_slice(sent))],
            vec![(from, cast_slice_mut(received))],
            &mut || {},
        );
    }
}
