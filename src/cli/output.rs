//! Standard output and standard error.

use std::io::{self, IsTerminal, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};

use super::Stop;
use crate::files::Reading;
use crate::text;

/// A closed pipe is not an error: the reader has seen enough, and the exit status still tells the verdict.
pub fn print(text: &str) -> Result<(), Stop> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Stop::Plain(format!("the report cannot be written: {}", crate::files::cause(&error))))
        }
        _ => Ok(()),
    }
}

/// One line on standard error. If that is closed too, there is no one left to tell.
pub fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", text::printable(line));
}

/// Puts a question on standard error, and reads one line. It is empty if none can be read.
pub fn ask(question: &str) -> String {
    let _ = write!(io::stderr(), "{question}");
    io::stdin().lines().next().and_then(Result::ok).unwrap_or_default()
}

/// Keeps one line of a terminal up to date while archives are read, and clears it at the end.
pub fn progress(reading: Reading) {
    let mut stderr = io::stderr();
    let _ = match reading {
        _ if !stderr.is_terminal() => Ok(()),
        Reading::Underway { done, total } => {
            let total = total.map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
            write!(stderr, "\rReading archives: {}{total} MiB", done >> 20)
        }
        Reading::Finished => write!(stderr, "\r\x1b[K"),
    };
}

/// anstream makes the choice for a terminal. It does not know `FORCE_COLOR`, and takes a value of 0 as forcing.
pub fn has_color(stream: &impl RawStream) -> bool {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if ["FORCE_COLOR", "CLICOLOR_FORCE"].into_iter().filter_map(variable).any(|value| value != "0") {
        return variable("NO_COLOR").is_none();
    }
    stream.is_terminal() && AutoStream::choice(stream) != ColorChoice::Never
}
