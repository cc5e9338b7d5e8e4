//! Sums and exchanges between the ranks of a job. With one rank they cost nothing.
//!
//! Every rank runs the same program, and so reaches the same operations in the same order. No
//! operation returns an error: a rank that waits for one that has failed unwinds to [`World::run`].

mod collective;
#[cfg(feature = "mpi")]
mod mpi;
mod route;
#[cfg(test)]
mod tests;
mod threads;
mod world;

use std::fmt;
use std::panic::resume_unwind;

pub use world::World;

pub(crate) use collective::Parcels;
pub(crate) use route::Route;

/// How many lower ranks share this process's host, which decides its card.
#[cfg(feature = "cuda")]
pub(crate) static RANK_ON_HOST: std::sync::atomic::AtomicUsize =
    std::sync::atomic::AtomicUsize::new(0);

/// One rank's handle on all the ranks of a job. The default is the only rank of its job.
#[derive(Clone, Copy, Default)]
pub struct Comm(Option<&'static Member>);

/// One of several ranks.
struct Member {
    rank: usize,
    size: usize,
    /// The ranks that share its host's memory, itself included.
    ranks_on_host: usize,
    /// Those of them that may run on the same cores.
    ranks_on_cores: usize,
    transport: &'static dyn Transport,
}

impl Member {
    /// A job has few of them, so they live for ever and their handles can be copied.
    fn into_comm(self) -> Comm {
        Comm(Some(Box::leak(Box::new(self))))
    }
}

/// Carries bytes from rank to rank. All else is built on it, so that a failure can interrupt anything.
trait Transport: Sync {
    /// Starts the messages, calls `meanwhile`, and waits for them. Those between two ranks keep their
    /// order, and none is empty.
    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), Interrupted>;

    /// Ends this rank's work, and if it `has_failed`, interrupts the work of the others. Later
    /// exchanges are with ranks that have ended theirs, and nothing interrupts them.
    fn conclude(&self, has_failed: bool);
}

/// Another rank has failed.
struct Interrupted;

impl Comm {
    /// This rank's number, counted from 0.
    pub fn rank(self) -> usize {
        self.0.map_or(0, |member| member.rank)
    }

    /// The number of ranks.
    pub fn size(self) -> usize {
        self.0.map_or(1, |member| member.size)
    }

    /// Whether there are no other ranks.
    pub fn is_alone(self) -> bool {
        self.size() == 1
    }

    /// The threads that this rank can run without taking a core from another.
    pub fn fair_threads(self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        (cores / self.0.map_or(1, |member| member.ranks_on_cores)).max(1)
    }

    /// The ranks that share this one's memory, itself included.
    pub(crate) fn ranks_on_host(self) -> usize {
        self.0.map_or(1, |member| member.ranks_on_host)
    }

    /// As [`Transport::exchange`], for messages of any length.
    fn exchange(
        self,
        mut sends: Vec<(usize, &[u8])>,
        mut receives: Vec<(usize, &mut [u8])>,
        meanwhile: &mut dyn FnMut(),
    ) {
        sends.retain(|(_, bytes)| !bytes.is_empty());
        receives.retain(|(_, bytes)| !bytes.is_empty());
        if sends.is_empty() && receives.is_empty() {
            return meanwhile();
        }
        let member = self.0.expect("a lone rank has no one to talk to");
        if let Err(interrupted) = member.transport.exchange(&sends, &mut receives, meanwhile) {
            resume_unwind(Box::new(interrupted));
        }
    }
}

impl PartialEq for Comm {
    fn eq(&self, other: &Self) -> bool {
        self.0.map(std::ptr::from_ref) == other.0.map(std::ptr::from_ref)
    }
}

impl Eq for Comm {}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.size())
    }
}
