//! The last lines about a log: whether it is explained, and how to learn more.

use std::path::Path;

use super::{Clues, Death, Log};
use crate::text::shell_word;

impl Log {
    /// `explaining` counts the targets' findings that explain the log, and `own` those of the log alone.
    pub fn conclusion(&self, clues: &Clues, explaining: usize, own: usize) -> String {
        let is_mute = self.death.is_some() && !self.has_stack && self.signatures.is_empty() && own == 0;
        let verdict = match explaining {
            _ if !clues.definitions.is_empty() => "The target's libraries explain the linker's error.".to_owned(),
            0 if clues.is_explained => "Only a finding that is held back explains the log.".to_owned(),
            0 => self.without_explanation(clues, is_mute, own).to_owned(),
            1 if is_mute => {
                "The log shows a crash and not where it happened. The first finding can cause one.".to_owned()
            }
            many if is_mute => {
                format!("The log shows a crash and not where it happened. The first {many} findings can cause one.")
            }
            1 => "The first finding explains the log.".to_owned(),
            many => format!("The first {many} findings explain the log, the likeliest first."),
        };
        let hint = match self.death {
            _ if self.has_stack || (explaining > 0 && !is_mute) => "",
            Some(Death::Signal | Death::IllegalInstruction) => {
                " To see where, run the program with `python -X faulthandler`, and pass what it prints."
            }
            Some(Death::Kernel) => {
                " Jupyter hides what the kernel printed: run the notebook's imports in a terminal with \
                 `python -X faulthandler`, or judge them with --script NOTEBOOK.ipynb."
            }
            None => "",
        };
        verdict + hint
    }

    fn without_explanation(&self, clues: &Clues, is_mute: bool, own: usize) -> &'static str {
        if !self.shows_native_failure() {
            "No finding explains the log: it shows no loader error or crash that abilint knows."
        } else if is_mute {
            "No finding explains the log, which shows a crash and not where it happened."
        } else if self.death == Some(Death::IllegalInstruction) {
            "The log points at the processor, and not at the libraries that are loaded."
        } else if !clues.has_targets && own > 0 {
            "This is what the log shows by itself."
        } else if !clues.has_targets {
            "No finding explains the log, which shows a failure in compiled code and not its cause."
        } else if clues.has_files {
            "No finding explains the log, although the target has what it names. Those files may have changed since, \
             the process may have had other variables, or the fault is not one of loading."
        } else {
            "No finding explains the log. Check that this is the environment that crashed, with its LD_LIBRARY_PATH, \
             and name its imports with --import."
        }
    }

    /// The command that judges the log with its files, for the machine that crashed. `None` if a target has served.
    pub fn command(&self, clues: &Clues, file: &Path) -> Option<String> {
        if clues.has_targets || !self.shows_native_failure() {
            return None;
        }
        // A user's site folder has no interpreter in its prefix.
        let environment = self.environments.iter().find(|path| !path.ends_with(".local"));
        let loaded = self.events.iter().find_map(|event| event.failure.file()).map(Path::new);
        let target = match environment.map(|path| path.as_path()).or(loaded) {
            Some(path) => match path.strip_prefix("~") {
                Ok(inner) => format!("~/{}", shell_word(inner)),
                Err(_) if path.is_absolute() => shell_word(path),
                Err(_) => shell_word(Path::new(".").join(path.strip_prefix(".").unwrap_or(path))),
            },
            None if self.events.iter().any(super::events::Event::is_of_linker) => ".".to_owned(),
            None => "--python python3".to_owned(),
        };
        let name = if file == Path::new("-") { "crash.txt".into() } else { crate::text::file_name(file) };
        Some(format!("abilint {target} --log {}", shell_word(name.trim_start_matches('-'))))
    }
}
