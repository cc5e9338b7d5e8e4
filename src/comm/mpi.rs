//! Ranks as the processes of an MPI job. No other module names the `mpi` crate.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, PoisonError};

use mpi::environment::Threading;
pub(super) use mpi::environment::Universe;
use mpi::request::{self, LocalScope, Request};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, MatchedReceiveVec, Source};
use mpi::{Rank, Tag};

use super::{Comm, Interrupted, Member, Transport};
use crate::{Error, Result};

/// The tags of messages between working ranks, of the news of a failure, and between concluded ranks.
const WORK: Tag = 0;
const ALARM: Tag = 1;
const VERDICT: Tag = 2;

/// MPI counts with 32 bits, so longer messages go in parts.
const MOST_BYTES: usize = 1 << 30;

/// After this many looks at its messages, a waiting rank offers its core to any that shares it.
const EAGER_LOOKS: usize = 32;

/// Starts MPI, which runs until the [`Universe`] is dropped.
pub(super) fn start() -> Result<(Universe, Comm)> {
    let refusal = |cause: &str| Error::Ranks(format!("cannot start MPI: {cause}"));
    // The work runs on one of rayon's threads, not on the one that starts MPI.
    let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
        .ok_or_else(|| refusal("this process has started it before"))?;
    if threading < Threading::Serialized {
        return Err(refusal("this one lacks MPI_THREAD_SERIALIZED"));
    }
    let (rank, size) = (universe.world().rank() as usize, universe.world().size() as usize);
    let comm = |ranks_on_host, ranks_on_cores| {
        Member { rank, size, ranks_on_host, ranks_on_cores, transport: &NETWORK }.into_comm()
    };

    // A launcher binds ranks to cores or to sockets, so two ranks' cores are the same or apart.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap_or_default();
    let host = mpi::environment::processor_name().unwrap_or_default();
    let own = [&host, cores].map(|name| BuildHasherDefault::<DefaultHasher>::new().hash_one(name));
    let all = comm(1, 1).gather(own);
    let on_host = |ranks: &[[u64; 2]]| ranks.iter().filter(|other| other[0] == own[0]).count();
    #[cfg(feature = "cuda")]
    super::RANK_ON_HOST.store(on_host(&all[..rank]), std::sync::atomic::Ordering::Relaxed);
    Ok((universe, comm(on_host(&all), all.iter().filter(|&&other| other == own).count())))
}

/// Holds the tag of this rank's exchanges. Its lock lets one thread at a time into MPI.
struct Network(Mutex<Tag>);

static NETWORK: Network = Network(Mutex::new(WORK));

type Requests<'a, 's> = Vec<Request<'a, [u8], &'s LocalScope<'a>>>;

impl Transport for Network {
    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), Interrupted> {
        let tag = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let world = SimpleCommunicator::world();
        let peer = |rank: usize| world.process_at_rank(rank as Rank);
        request::scope(|scope| {
            let (mut incoming, mut outgoing) = (Vec::new(), Vec::new());
            for (from, bytes) in receives {
                let receive = |part| peer(*from).immediate_receive_into_with_tag(scope, part, *tag);
                incoming.extend(bytes.chunks_mut(MOST_BYTES).map(receive));
            }
            for &(to, bytes) in sends {
                let send = |part| peer(to).immediate_send_with_tag(scope, part, *tag);
                outgoing.extend(bytes.chunks(MOST_BYTES).map(send));
            }
            meanwhile();
            if *tag == VERDICT {
                incoming.append(&mut outgoing);
                wait_and_discard(incoming);
                return Ok(());
            }
            for looks in 0.. {
                if test(&mut incoming) & test(&mut outgoing) {
                    return Ok(());
                }
                if looks >= EAGER_LOOKS {
                    if world.any_process().immediate_probe_with_tag(ALARM).is_some() {
                        break;
                    }
                    std::thread::yield_now();
                }
            }
            // A send cannot be taken back. It ends once its receiver has concluded, and discards it.
            incoming.iter().for_each(Request::cancel);
            incoming.append(&mut outgoing);
            wait_and_discard(incoming);
            Err(Interrupted)
        })
    }

    fn conclude(&self, has_failed: bool) {
        let mut tag = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *tag = VERDICT;
        let world = SimpleCommunicator::world();
        let others = (0..world.size()).filter(|&rank| has_failed && rank != world.rank());
        request::scope(|scope| {
            let alarm = |rank| {
                let peer = world.process_at_rank(rank);
                peer.immediate_synchronous_send_with_tag(scope, &[1u8][..], ALARM)
            };
            wait_and_discard(others.map(alarm).collect());
        });
    }
}

/// Drops those of `requests` that are complete, and returns whether all were.
fn test(requests: &mut Requests) -> bool {
    while let Some(request) = requests.pop() {
        if let Err(request) = request.test() {
            requests.push(request);
            return false;
        }
    }
    true
}

/// Waits for `requests` on a rank whose work is over, so that what others still send it is of no use.
fn wait_and_discard(mut requests: Requests) {
    let world = SimpleCommunicator::world();
    while !test(&mut requests) {
        for tag in [WORK, ALARM] {
            if let Some(message) = world.any_process().immediate_matched_probe_with_tag(tag) {
                message.matched_receive_vec::<u8>();
            }
        }
        std::thread::yield_now();
    }
}
