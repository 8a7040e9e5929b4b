//! What one run of a program costs.

use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use wait4::Wait4;

pub struct Cost {
    pub status: ExitStatus,
    /// User and system time, of all threads.
    pub cpu: Duration,
    /// The largest resident set. The kernel starts it at the size of this process.
    pub peak_bytes: u64,
}

/// Runs a command to its end. Its output must not go to a pipe, since nothing reads that.
pub fn measure(command: &mut Command) -> Result<Cost> {
    let used = command.spawn().and_then(|child| child.wait4());
    let used = used.with_context(|| format!("cannot run {command:?}"))?;
    let cpu = used.rusage.utime + used.rusage.stime;
    Ok(Cost { status: used.status, cpu, peak_bytes: used.rusage.maxrss })
}
