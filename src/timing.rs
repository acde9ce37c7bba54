//! How long each phase took, for `--timings`.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::memo::lock;

static PHASES: Mutex<Vec<(&'static str, Duration)>> = Mutex::new(Vec::new());

/// Runs a phase and notes its time. The phases that it runs itself count as part of it.
pub fn phase<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let earlier = lock(&PHASES).len();
    let result = work();
    let mut phases = lock(&PHASES);
    phases.truncate(earlier);
    phases.push((name, start.elapsed()));
    result
}

pub fn take() -> Vec<(&'static str, Duration)> {
    std::mem::take(&mut lock(&PHASES))
}
