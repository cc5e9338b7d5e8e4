//! Ranks as threads of one process, which need no MPI.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Interrupted, Transport};

/// What all ranks share.
#[derive(Default)]
pub(super) struct Office {
    mail: Mutex<Mail>,
    news: Condvar,
}

#[derive(Default)]
struct Mail {
    /// By sender, receiver, and whether they have concluded.
    queues: HashMap<(usize, usize, bool), VecDeque<Vec<u8>>>,
    has_failure: bool,
}

pub(super) struct Mailbox {
    office: &'static Office,
    rank: usize,
    has_concluded: AtomicBool,
}

impl Mailbox {
    pub fn new(office: &'static Office, rank: usize) -> Self {
        Self { office, rank, has_concluded: false.into() }
    }

    fn open(&self) -> MutexGuard<'_, Mail> {
        self.office.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Transport for Mailbox {
    fn exchange(
        &self,
        sends: &[(usize, &[u8])],
        receives: &mut [(usize, &mut [u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), Interrupted> {
        let has_concluded = self.has_concluded.load(Relaxed);
        for &(to, bytes) in sends {
            let address = (self.rank, to, has_concluded);
            self.open().queues.entry(address).or_default().push_back(bytes.to_vec());
        }
        self.office.news.notify_all();
        meanwhile();
        for (from, bytes) in receives {
            let (mut mail, address) = (self.open(), (*from, self.rank, has_concluded));
            let message = loop {
                match mail.queues.get_mut(&address).and_then(VecDeque::pop_front) {
                    Some(message) => break message,
                    None if mail.has_failure && !has_concluded => return Err(Interrupted),
                    None => {
                        mail = self.office.news.wait(mail).unwrap_or_else(PoisonError::into_inner)
                    }
                }
            };
            bytes.copy_from_slice(&message);
        }
        Ok(())
    }

    fn conclude(&self, has_failed: bool) {
        self.has_concluded.store(true, Relaxed);
        self.open().has_failure |= has_failed;
        self.office.news.notify_all();
    }
}
