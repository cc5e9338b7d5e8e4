//! Writes files so that Ctrl-C leaves no part of one behind.
//!
//! A signal normally ends the process at once. While a temporary file exists, it fails the next
//! write instead, so that the file is removed, and ends the process after that.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use fem_solve::{Result, output};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// The most bytes that are written between two looks for a signal.
const STRIDE: usize = 4 << 20;

struct Signals {
    end_at_once: Arc<AtomicBool>,
    /// The signal that is being held back, or zero.
    pending: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { end_at_once: Arc::new(true.into()), pending: Arc::default() };
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, signals.end_at_once.clone())
            .and_then(|_| flag::register_usize(signal, signals.pending.clone(), signal as usize))
            .expect("these signals may be caught");
    }
    // Past a limit on file size, the write is to fail like that to a full disk.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).expect("it may be caught");
    signals
});

/// Lets `work` finish before a signal ends the process.
pub fn holding_signals<T>(work: impl FnOnce() -> T) -> T {
    SIGNALS.end_at_once.store(false, SeqCst);
    let outcome = work();
    SIGNALS.end_at_once.store(true, SeqCst);
    if let signal @ 1.. = SIGNALS.pending.load(SeqCst) {
        let _ = low_level::emulate_default_handler(signal as i32);
    }
    outcome
}

/// [`output::check_destination`], safe from signals.
pub fn check_destination(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    holding_signals(|| output::check_destination(path, inputs))
}

/// [`output::save`], safe from signals.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    holding_signals(|| output::save(path, |out| write(&mut Interruptible(out))))
}

struct Interruptible<'a>(&'a mut dyn Write);

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match SIGNALS.pending.load(SeqCst) {
            0 => self.0.write(&bytes[..bytes.len().min(STRIDE)]),
            _ => Err(io::Error::other("interrupted")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
