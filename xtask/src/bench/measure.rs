//! Times a command. GNU time reports its CPU time and memory, which the standard library cannot.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::process;

const MOST_RUNS: usize = 21;
/// No further run of a command starts after this long.
const PATIENCE: Duration = Duration::from_secs(6);

/// Drops the contents of the files under a folder from the page cache, and nothing else. Folder entries stay cached.
const EVICT: &str = "
import os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for path in (os.path.join(folder, name) for name in names):
        if not os.path.islink(path):
            file = os.open(path, os.O_RDONLY)
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(file)
";

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub peak_mb: f64,
    runs: usize,
}

impl Cost {
    pub const HEADING: &str = "Wall time | CPU time | Peak memory | Runs";
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.3} s | {:.2} s | {:.0} MB | {}", self.wall, self.cpu, self.peak_mb, self.runs)
    }
}

pub fn warm(command: &Command) -> Result<Cost> {
    once(command)?;
    repeat(1..=MOST_RUNS, || once(command))
}

/// The same with three runs, for a table of many commands.
pub fn briefly(command: &Command) -> Result<Cost> {
    once(command)?;
    repeat(3..=3, || once(command))
}

/// Runs commands by turns, three times, so that a slow minute of the machine does not change their ratios.
pub fn by_turns(commands: &[Command]) -> Result<Vec<Cost>> {
    let round = || commands.iter().map(once).collect::<Result<Vec<Cost>>>();
    round()?;
    let rounds = (0..3).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok((0..commands.len()).map(|place| typical(&Vec::from_iter(rounds.iter().map(|round| round[place])))).collect())
}

pub fn cold(command: &Command, folder: &Path) -> Result<Cost> {
    repeat(1..=MOST_RUNS, || {
        process::run(Command::new("python3").args(["-c", EVICT]).arg(folder))?;
        once(command)
    })
}

/// For a command that takes long, and before each run of which something is done that is not timed.
pub fn prepared(command: &Command, prepare: impl Fn() -> Result<()>) -> Result<Cost> {
    let run = || prepare().and_then(|()| once(command));
    run()?;
    repeat(3..=MOST_RUNS, run)
}

fn repeat(runs: RangeInclusive<usize>, run: impl Fn() -> Result<Cost>) -> Result<Cost> {
    let start = Instant::now();
    let mut costs = vec![run()?];
    while costs.len() < *runs.start() || (costs.len() < *runs.end() && start.elapsed() < PATIENCE) {
        costs.push(run()?);
    }
    Ok(typical(&costs))
}

/// The median times and the peak memory of several runs.
fn typical(costs: &[Cost]) -> Cost {
    let median = |field: fn(&Cost) -> f64| {
        let mut values: Vec<f64> = costs.iter().map(field).collect();
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    };
    let peak_mb = costs.iter().map(|cost| cost.peak_mb).fold(0.0, f64::max);
    Cost { wall: median(|cost| cost.wall), cpu: median(|cost| cost.cpu), peak_mb, runs: costs.len() }
}

pub fn once(command: &Command) -> Result<Cost> {
    let report = tempfile::NamedTempFile::new()?;
    let mut timed = Command::new("time");
    timed.args(["--quiet", "--format=%U %S %M", "--output"]).arg(report.path());
    timed.arg(command.get_program()).args(command.get_args()).stdout(Stdio::null()).stderr(Stdio::null());
    timed.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => timed.env(name, value),
            None => timed.env_remove(name),
        };
    }
    let start = Instant::now();
    let status = timed.status().context("cannot start GNU time; is it installed?")?;
    let wall = start.elapsed().as_secs_f64();
    // The tools exit non-zero when they have a complaint. From 126 up, the command did not start or was killed.
    let program = command.get_program().display();
    ensure!(status.code().is_some_and(|code| code < 126), "{program} is not installed, or crashed ({status})");
    let text = std::fs::read_to_string(report.path())?;
    let [user, system, kibibytes] = text.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?[..]
    else {
        bail!("GNU time printed `{text}`");
    };
    Ok(Cost { wall, cpu: user + system, peak_mb: kibibytes * 1024.0 / 1e6, runs: 1 })
}
