//! How much more host memory this process may have.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::comm::Comm;

/// The bytes that this process can still allocate.
pub(crate) fn available_memory() -> usize {
    host_memory(Comm::default())
}

/// The bytes that the ranks on this host can still allocate together.
pub(crate) fn host_memory(comm: Comm) -> usize {
    let Ok(mut system) = System::new() else { return usize::MAX };
    system.refresh_memory();
    // Each rank has an address space of its own.
    let address_spaces =
        address_space_left().map(|own| own.saturating_mul(comm.ranks_on_host() as u64));
    let limits = [control_group_left(&mut system), address_spaces];
    limits.into_iter().flatten().fold(system.available_memory(), u64::min) as usize
}

/// The bytes that all ranks can still allocate, in equal shares.
pub(crate) fn pooled_memory(comm: Comm) -> usize {
    comm.merged(host_memory(comm) / comm.ranks_on_host(), usize::min).saturating_mul(comm.size())
}

/// What this process's control group still allows. Under Slurm or systemd that is not the root one.
fn control_group_left(system: &mut System) -> Option<u64> {
    let own = sysinfo::get_current_pid().ok()?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    let limits = system.process(own)?.cgroup_limits()?;
    // The group's own figure for free memory counts its page cache as used.
    Some(limits.total_memory.saturating_sub(limits.rss))
}

/// What `ulimit -v` still allows.
#[cfg(target_os = "linux")]
fn address_space_left() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the first call fills in `limit`, and the second only reads a setting.
    let (status, page) = unsafe {
        (libc::getrlimit(libc::RLIMIT_AS, &mut limit), libc::sysconf(libc::_SC_PAGESIZE))
    };
    let pages: u64 =
        std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').next()?.parse().ok()?;
    (status == 0).then(|| limit.rlim_cur.saturating_sub(pages * page as u64))
}

#[cfg(not(target_os = "linux"))]
fn address_space_left() -> Option<u64> {
    None
}
