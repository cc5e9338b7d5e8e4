//! The start and the end of a job's ranks.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::{env, thread};

use serde::{Deserialize, Serialize};

use super::threads::{Mailbox, Office};
use super::{Comm, Interrupted, Member};
use crate::{Error, Result};

/// Where Open MPI, MPICH and its kin, and `srun` tell a process how many they have started.
const LAUNCHED_RANKS: [&str; 4] =
    ["OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// How the names start of the variables through which launchers reach an MPI.
#[cfg(feature = "mpi")]
const LAUNCHER_PREFIXES: [&str; 7] =
    ["PMI_", "PMIX_RANK", "OMPI_COMM_WORLD", "MV2_COMM_WORLD", "SLURM_STEP", "PALS_", "ALPS_"];

/// The ranks that a launcher such as `mpirun` has started, as one of them sees them.
///
/// ```
/// use fem_solve::comm::World;
/// use fem_solve::{Mesh, Problem, Settings, solve};
///
/// let mut world = World::join()?;
/// let report = world.run(|comm| {
///     let rod = Mesh::lattice(&[64], 1, |point| point)?;
///     let problem = Problem::on(rod).source(8).dirichlet("all", 0).build()?;
///     Ok(solve(&problem, &Settings { comm, ..Settings::default() }, &mut ())?.report)
/// })?;
/// if world.rank() == 0 {
///     println!("the peak is {}", report.max);
/// }
/// # Ok::<(), fem_solve::Error>(())
/// ```
pub struct World {
    comm: Comm,
    has_run: bool,
    /// Dropping it waits for the other ranks.
    #[cfg(feature = "mpi")]
    _universe: Option<super::mpi::Universe>,
}

impl World {
    /// Joins the other ranks, once in the life of a process. Without the feature `mpi` there are none.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if a launcher has started others that this build cannot reach. They would all
    /// do the whole job, and overwrite each other's result.
    pub fn join() -> Result<Self> {
        #[cfg(feature = "mpi")]
        let (world, remedy) = {
            let is_launched = env::vars_os().any(|(name, _)| {
                LAUNCHER_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
            });
            // Starting MPI for a lone process would take longer than a small job does.
            let (universe, comm) = is_launched.then(super::mpi::start).transpose()?.unzip();
            let world = Self { _universe: universe, ..Self::of(comm.unwrap_or_default()) };
            (world, "its MPI finds no others: use the launcher of the MPI that it was built with")
        };
        #[cfg(not(feature = "mpi"))]
        let (world, remedy) =
            (Self::of(Comm::default()), "this build has no MPI: build it with `--features mpi`");

        let launched =
            LAUNCHED_RANKS.into_iter().find_map(|name| Some((name, env::var(name).ok()?)));
        match launched {
            Some((name, count))
                if world.comm.is_alone() && count.parse().is_ok_and(|n: u64| n > 1) =>
            {
                let cause = format!(
                    "this process is one of {count} ranks, but {remedy}. If they are separate jobs, \
                     unset {name}"
                );
                Err(Error::input("the launcher", cause))
            }
            _ => Ok(world),
        }
    }

    /// Does [`Self::run`] on `ranks` threads of this process, and returns the outcome of each. That
    /// gains no speed, but tests a program on several ranks with no MPI.
    pub fn run_on_threads<T: Send>(
        ranks: usize,
        work: impl Fn(Comm) -> Result<T> + Sync,
    ) -> Vec<Result<T>> {
        let office: &Office = Box::leak(Box::default());
        let run = |rank| {
            let transport = Box::leak(Box::new(Mailbox::new(office, rank)));
            let member = Member {
                rank,
                size: ranks,
                ranks_on_host: ranks,
                ranks_on_cores: ranks,
                transport,
            };
            Self::of(member.into_comm()).run(&work)
        };
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..ranks).map(|rank| scope.spawn(move || run(rank))));
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    }

    fn of(comm: Comm) -> Self {
        Self {
            comm,
            has_run: false,
            #[cfg(feature = "mpi")]
            _universe: None,
        }
    }

    /// This rank's number, counted from 0.
    pub fn rank(&self) -> usize {
        self.comm.rank()
    }

    /// Does `work`, as every rank must. If it fails on any, it is cut short on the others, and all return
    /// the same error. The [`Comm`] is of no use afterwards.
    ///
    /// # Panics
    ///
    /// If it is called twice.
    pub fn run<T>(&mut self, work: impl FnOnce(Comm) -> Result<T>) -> Result<T> {
        assert!(!std::mem::replace(&mut self.has_run, true), "a world runs once");
        let comm = self.comm;
        let Some(member) = comm.0.filter(|_| !comm.is_alone()) else { return work(comm) };
        let outcome = catch_unwind(AssertUnwindSafe(|| work(comm)));
        let failure = match &outcome {
            Ok(outcome) => outcome.as_ref().err().map(Failure::of),
            Err(panic) if panic.is::<Interrupted>() => None,
            Err(_) => Some(Failure::Other(format!("rank {} panicked", comm.rank()))),
        };
        member.transport.conclude(failure.is_some());
        let first =
            comm.merged(if failure.is_some() { comm.rank() } else { usize::MAX }, usize::min);
        let verdict = (first != usize::MAX).then(|| {
            let own = toml::to_string(&Verdict { failure }).expect("any failure is a table");
            let verdict: Verdict = toml::from_slice(&comm.broadcast(first, own.into_bytes()))
                .expect("all ranks run one program");
            verdict.failure
        });
        match (outcome, verdict.flatten()) {
            (Err(panic), _) if !panic.is::<Interrupted>() => resume_unwind(panic),
            (Ok(Err(error)), _) if comm.rank() == first => Err(error),
            (_, Some(failure)) => Err(failure.into_error()),
            (outcome, None) => {
                outcome.unwrap_or_else(|_| unreachable!("only a failure interrupts"))
            }
        }
    }
}

/// An [`Error`] on its way to the other ranks, in TOML, which can spell a residual that is not finite.
#[derive(Serialize, Deserialize)]
struct Verdict {
    failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
enum Failure {
    Input { place: String, cause: String },
    TooLarge(String),
    NotConverged { iterations: usize, residual: f64, cause: String },
    NotPositive(usize),
    Other(String),
}

impl Failure {
    fn of(error: &Error) -> Self {
        match *error {
            Error::Input { ref place, ref cause } => {
                Self::Input { place: place.clone(), cause: cause.clone() }
            }
            Error::TooLarge(ref cause) => Self::TooLarge(cause.clone()),
            Error::NotConverged { iterations, residual, ref cause } => {
                Self::NotConverged { iterations, residual, cause: cause.clone() }
            }
            Error::NotPositive { iteration } => Self::NotPositive(iteration),
            _ => Self::Other(error.to_string()),
        }
    }

    fn into_error(self) -> Error {
        match self {
            Self::Input { place, cause } => Error::Input { place, cause },
            Self::TooLarge(cause) => Error::TooLarge(cause),
            Self::NotConverged { iterations, residual, cause } => {
                Error::NotConverged { iterations, residual, cause }
            }
            Self::NotPositive(iteration) => Error::NotPositive { iteration },
            Self::Other(cause) => Error::Ranks(cause),
        }
    }
}
