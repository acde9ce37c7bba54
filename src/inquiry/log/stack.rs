//! Where the process was when it failed, and what it had loaded.

use super::paths::{self, libraries, words};
use crate::text;

/// faulthandler lists all the loaded extensions after this, whether or not they had a part in the crash.
pub(super) const LOADED_MODULES: &str = "Extension modules:";

#[derive(Default)]
pub(super) struct Stack {
    /// The packages in Python's frames, the outermost first.
    pub packages: Vec<String>,
    /// The packages of the extensions that faulthandler lists, in the order of their import.
    pub imported: Vec<String>,
    /// The frames of compiled code, the innermost first.
    pub frames: Vec<Frame>,
    /// The libraries of a memory map.
    pub mapped: Vec<String>,
}

pub(super) struct Frame {
    /// A debugger names none where it has the source.
    pub file: Option<String>,
    /// The line, with its symbols demangled.
    pub text: String,
}

impl Stack {
    pub fn read(log: &str) -> Self {
        let mut stack = Self::default();
        for line in log.lines() {
            if let Some((_, modules)) = line.split_once(LOADED_MODULES) {
                stack.imported.extend(words(modules).map(|module| text::stem(module).to_owned()));
            } else if is_mapping(line) {
                stack.mapped.extend(libraries(line).map(str::to_owned));
            } else if is_frame(line) {
                stack.frames.push(Frame::read(line));
            }
        }
        stack.packages = packages(log);
        stack.imported = text::distinct(stack.imported);
        stack.mapped = text::distinct(stack.mapped);
        stack
    }

    /// The package that was running. Where the stack has compiled code of a package, that says more than Python's frames.
    pub fn innermost_package(&self) -> Option<&str> {
        let of_frames = self.frames.iter().find_map(|frame| paths::package(frame.file.as_ref()?));
        of_frames.or(self.packages.last().map(String::as_str))
    }
}

impl Frame {
    fn read(line: &str) -> Self {
        let symbols = words(line).filter(|word| word.starts_with("_Z")).filter_map(|word| word.split('+').next());
        let demangled: Vec<String> = symbols.map(text::demangled).collect();
        Self { file: libraries(line).next_back().map(str::to_owned), text: format!("{line} {}", demangled.join(" ")) }
    }
}

/// A line of /proc/PID/maps, which starts with a range of addresses.
fn is_mapping(line: &str) -> bool {
    let is_address = |word: &str| word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    words(line).take(2).filter_map(|word| word.split_once('-')).any(|(start, end)| is_address(start) && is_address(end))
}

/// Debuggers and sanitizers number their frames, and glibc's `backtrace` ends each with its address.
fn is_frame(line: &str) -> bool {
    let is_number = |word: &str| word.strip_prefix('#').is_some_and(|digits| digits.parse::<u32>().is_ok());
    words(line).take(3).any(is_number) || line.contains("[0x")
}

/// A traceback ends with the innermost frame. faulthandler starts with it, and prints the other threads too.
fn packages(log: &str) -> Vec<String> {
    let of_line = |line: &str| {
        let source = words(line).find(|word| word.contains("-packages/") && word.contains(".py"))?;
        paths::package(source).filter(|_| !line.contains("Warning:")).map(str::to_owned)
    };
    let Some((_, of_thread)) = log.split_once("Current thread") else {
        return log.lines().filter_map(of_line).collect();
    };
    let frames = of_thread.lines().take_while(|line| !line.contains("Thread 0x"));
    frames.filter_map(of_line).collect::<Vec<_>>().into_iter().rev().collect()
}
