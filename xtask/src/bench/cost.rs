//! What a command costs.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// The cost of a process and the descendants that it waited for.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// User and system time.
    pub cpu: Duration,
    pub wall: Duration,
    pub peak_kib: u64,
}

impl Cost {
    /// Runs `command` and returns its cost. Fails unless it exits with `code`.
    #[expect(unsafe_code, reason = "std does not tell what a child used")]
    pub fn measure(command: &mut Command, code: i32) -> Result<Self> {
        forget_own_peak();
        let start = Instant::now();
        let child = start_silently(command)?.id().cast_signed();
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers are valid for the call.
        let (waited, usage) = unsafe {
            let mut usage = std::mem::zeroed::<libc::rusage>();
            let waited = libc::wait4(child, &raw mut status, 0, &raw mut usage);
            (waited, usage)
        };
        ensure!(
            waited == child && status == code << 8,
            "{command:?} did not exit with {code}"
        );

        let duration =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
        Ok(Self {
            cpu,
            wall: start.elapsed(),
            peak_kib: usage.ru_maxrss as u64,
        })
    }

    /// The cost of this work followed by `next`.
    pub fn then(self, next: Self) -> Self {
        Self {
            cpu: self.cpu + next.cpu,
            wall: self.wall + next.wall,
            peak_kib: self.peak_kib.max(next.peak_kib),
        }
    }

    fn median(costs: &[Self]) -> Self {
        fn middle<T: Ord>(all: impl Iterator<Item = T>) -> T {
            let mut all: Vec<_> = all.collect();
            all.sort();
            all.swap_remove(all.len() / 2)
        }
        Self {
            cpu: middle(costs.iter().map(|cost| cost.cpu)),
            wall: middle(costs.iter().map(|cost| cost.wall)),
            peak_kib: middle(costs.iter().map(|cost| cost.peak_kib)),
        }
    }

    /// The medians of each side, which run in turns, after one turn that warms the caches.
    pub fn in_turns<const N: usize>(
        rounds: usize,
        sides: [&dyn Fn() -> Result<Self>; N],
    ) -> Result<[Self; N]> {
        let mut costs = [const { Vec::new() }; N];
        for _ in 0..=rounds {
            for (all, side) in costs.iter_mut().zip(sides) {
                all.push(side()?);
            }
        }
        Ok(costs.map(|all| Self::median(&all[1..])))
    }

    /// This CPU time, as a multiple of `other`'s.
    pub fn times(self, other: Self) -> f64 {
        self.cpu.div_duration_f64(other.cpu)
    }

    /// The factor by which CPU time or memory has grown from `other`, whichever is greater.
    pub fn growth_from(self, other: Self) -> f64 {
        self.times(other)
            .max(self.peak_kib as f64 / other.peak_kib as f64)
    }

    pub fn print(self, work: &str) {
        let cpu = self.cpu.as_millis();
        let wall = self.wall.as_millis();
        println!(
            "| {work} | {cpu} ms | {wall} ms | {} MiB |",
            self.peak_kib >> 10
        );
    }
}

/// The peak memory of the process alone, in MiB. The kernel forgets that at its end, so it is read all along.
pub fn own_peak(command: &mut Command) -> Result<f64> {
    let mut child = start_silently(command)?;
    let mut peak_kib = 0.0;
    while child.try_wait()?.is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        if let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak_kib = line.trim_end_matches("kB").trim().parse()?;
        }
    }
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok(peak_kib / 1024.0)
}

fn start_silently(command: &mut Command) -> Result<Child> {
    Ok(command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?)
}

/// Linux starts a child's peak memory at its parent's, and this process makes some large inputs.
#[cfg_attr(
    target_env = "gnu",
    expect(unsafe_code, reason = "std cannot give freed memory back")
)]
fn forget_own_peak() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call only releases memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
    let _ = std::fs::write("/proc/self/clear_refs", "5");
}
