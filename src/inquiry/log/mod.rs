//! Matches findings against a crash log: a Python traceback, a glibc abort, faulthandler's output, a gdb backtrace,
//! or only the news that a process has died.
//!
//! Pasted logs have prompts, curly quotes and lines cut anywhere, so no grammar is assumed. The log
//! is reduced to its words and its phrases, and a finding is scored by how much of its own story is there.

mod environments;

use std::cmp::Reverse;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use crate::checks::{self, Harm};
use crate::verdict::{Finding, Severity};
use crate::{knowledge, text};

/// Only the end of a longer log is read, where the crash is.
const LONGEST: usize = 4 << 20;
/// A symbol that was cut short still counts if this much of it is left.
const TELLING_PREFIX: usize = 24;
/// A finding explains a log when it has a sign of its rule and a name, or one piece of strong evidence.
const ENOUGH: u32 = 4;

/// How shells, containers, pools of workers and debuggers say that a signal has killed a process.
const SIGNALS: [&str; 18] = [
    "segmentation fault",
    "segfault",
    "sigsegv",
    "sigabrt",
    "core dumped",
    "fatal python error: aborted",
    "signal 11",
    "signal 6",
    "code 139",
    "code 134",
    "code: 139",
    "code: 134",
    "status 139",
    "status 134",
    "exited (139)",
    "exited (134)",
    "code -11",
    "code: -11",
];
/// How Jupyter, JupyterLab, VS Code, Colab and nbclient say so of a kernel. They hide what it printed.
const DEAD_KERNELS: [&str; 7] = [
    "appears to have died",
    "kernel died",
    "kernel has died",
    "kernel crashed",
    "dead kernel",
    "KernelRestarter: restarting kernel",
    "session crashed for an unknown reason",
];
/// What a log has if it says where the process was: faulthandler's heading, a frame of gdb, and its library.
const STACKS: [&str; 3] = ["most recent call first", "#0 0x", "() from /"];
/// Signs of a rule that many faults outside it print too, so that they count only beside a name.
const COMMON_SIGNS: [&str; 4] = ["No module named", "partially initialized module", "(unknown location)", "SSL error"];
/// faulthandler lists all the loaded extensions after this, whether or not they had a part in the crash.
const LOADED_MODULES: &str = "Extension modules:";

pub struct Log {
    /// In lower case, without white space or quotes, so that wrapped lines join up.
    squeezed: String,
    words: FxHashSet<String>,
    /// Names that are only known to have been imported.
    loaded: FxHashSet<String>,
    death: Option<Death>,
    has_stack: bool,
    /// The rules of which it shows a sign, each with whether only that rule's faults print the sign.
    signs: Vec<(&'static checks::Rule, bool)>,
    /// The prefixes and the site folders in its paths, the likeliest to have crashed first.
    pub environments: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Death {
    Signal,
    Kernel,
}

fn squeezed(text: &str) -> String {
    text.chars().filter(|&c| !c.is_whitespace() && !"'\"`‘’“”>│".contains(c)).flat_map(char::to_lowercase).collect()
}

/// Each word, also without its hash, and up to its first dot as a module's package is.
fn words(text: &str) -> FxHashSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_.+-".contains(c)).map(|word| word.trim_matches('.'));
    let distinct: FxHashSet<&str> = words.filter(|word| word.len() > 1).collect();
    distinct.into_iter().flat_map(|word| [word.to_owned(), text::unhashed(word), text::stem(word).to_owned()]).collect()
}

impl Log {
    pub fn parse(text: &str) -> Self {
        let text = without_colors(&text[text.floor_char_boundary(text.len().saturating_sub(LONGEST))..]);
        let (lists, rest): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.contains(LOADED_MODULES));
        let mut log = Self {
            squeezed: squeezed(&text),
            words: words(&rest.join("\n")),
            loaded: words(&lists.join("\n")),
            death: None,
            has_stack: false,
            signs: Vec::new(),
            environments: environments::named_in(&text),
        };
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| log.has(phrase));
        let is_aborted = text.lines().any(|line| line.trim() == "Aborted");
        let signal = (is_aborted || has_any(&SIGNALS)).then_some(Death::Signal);
        (log.death, log.has_stack) = (has_any(&DEAD_KERNELS).then_some(Death::Kernel).or(signal), has_any(&STACKS));
        if log.death == Some(Death::Kernel) {
            log.loaded.extend(knowledge::python().notebook.kernel_imports.iter().cloned());
        }
        for &rule in checks::RULES {
            let shown: Vec<&&str> = rule.signs.iter().filter(|sign| log.has(sign)).collect();
            if !shown.is_empty() {
                log.signs
                    .push((rule, !rule.is_loader_error() && shown.iter().any(|sign| !COMMON_SIGNS.contains(sign))));
            }
        }
        log
    }

    /// Moves the findings that may explain the log to the front, the best first, and gives their scores.
    pub fn put_first(&self, findings: &mut Vec<Finding>) -> Vec<u32> {
        let score = |finding: &Finding| Some(self.score(finding)).filter(|&score| score >= ENOUGH);
        let mut scored: Vec<_> = findings.drain(..).map(|finding| (score(&finding), finding)).collect();
        scored.sort_by_key(|&(score, _)| Reverse(score));
        let scores = scored.iter().filter_map(|(score, _)| *score).collect();
        findings.extend(scored.into_iter().map(|(_, finding)| finding));
        scores
    }

    /// Whether a score explains the log. Beside a finding that has the very symbol, one that only shares a kind of
    /// message does not.
    pub fn is_explained_by(score: u32, best: u32) -> bool {
        2 * score > best
    }

    /// What the findings say of the log, and how to get a log that says more.
    pub fn conclusion(&self, explaining: usize) -> String {
        let is_mute = self.death.is_some() && !self.has_stack && self.signs.is_empty();
        let verdict = match (explaining, is_mute) {
            (0, _) if !self.signs.is_empty() || (self.death.is_some() && !is_mute) => {
                "No finding explains the log. Check that this is the environment that crashed, with its \
                 LD_LIBRARY_PATH, and name its imports with --import."
                    .to_owned()
            }
            (0, true) => "No finding explains the log, which shows a crash and not where it happened.".to_owned(),
            (0, false) => {
                "No finding explains the log: it shows no loader error or crash that abilint knows.".to_owned()
            }
            (1, true) => "The log shows a crash and not where it happened. The first finding can cause one.".to_owned(),
            (many, true) => {
                format!("The log shows a crash and not where it happened. The first {many} findings can cause one.")
            }
            (1, false) => "The first finding explains the log.".to_owned(),
            (many, false) => format!("The first {many} findings explain the log, the likeliest first."),
        };
        let hint = match self.death {
            _ if self.has_stack || (explaining > 0 && !is_mute) => "",
            Some(Death::Signal) => {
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

    fn has(&self, phrase: &str) -> bool {
        self.squeezed.contains(&squeezed(phrase))
    }

    fn has_symbol(&self, symbol: &str) -> bool {
        self.words.contains(symbol)
            || symbol.get(..TELLING_PREFIX).is_some_and(|start| {
                self.has(start)
                    && self.words.iter().any(|word| word.len() >= TELLING_PREFIX && symbol.starts_with(word.as_str()))
            })
    }

    fn score(&self, finding: &Finding) -> u32 {
        let fault = &finding.fault;
        let signs = || self.signs.iter().filter(|(rule, _)| fault.has_rule(rule.name));
        let (has_sign, has_own_sign) = (signs().next().is_some(), signs().any(|(_, is_own)| *is_own));
        // What the loader says was lacking: a library, a version or a symbol.
        let lacking = fault.loader_errors.iter().filter_map(|error| {
            let version = || error.split_once("version `")?.1.split('\'').next();
            let library = || error.split_once(": cannot open")?.0.rsplit('/').next();
            error.split_once("undefined symbol: ").map(|(_, symbol)| symbol).or_else(version).or_else(library)
        });
        let has_lacking = lacking.clone().any(|name| {
            self.has_symbol(name)
                || (name.len() > 8 && (self.has(&format!("{name}:cannot")) || self.has(&format!("symbol:{name}"))))
        });
        let names = fault.objects.iter().map(|path| text::file_name(path)).filter(|name| {
            !name.starts_with("libc.so") && (self.words.contains(&**name) || self.words.contains(&text::unhashed(name)))
        });
        let (names, packages) = (names.count().min(3) as u32, u32::from(has_package(&self.words, finding)));
        // Of two environments with one fault, the log has the paths of one.
        let is_here = self.environments.iter().any(|folder| fault.objects.iter().any(|path| path.starts_with(folder)));
        let named = names + packages;
        let score = match fault.harm {
            _ if has_lacking && (has_sign || self.has("ImportError") || self.has("OSError")) => 8 + named,
            _ if has_own_sign => 4 + named,
            _ if named > 0 && signs().any(|(rule, _)| !rule.is_loader_error()) => 4 + named,
            // A package may catch the loader's error, and raise one in its own words.
            harm if harm.raises() && finding.severity == Severity::Error && self.is_reworded(finding) => 4 + named,
            // A loader error names what it lacked, so a failed load whose name is not there is another one.
            harm if harm.breaks_file() && lacking.clone().next().is_some() => {
                u32::from(has_sign) + names.min(2) + packages.min(u32::from(fault.breaks_requirement))
            }
            _ if has_sign && named > 0 => 2 + 2 * named.min(2),
            _ => self.score_of_death(finding, named),
        };
        score + u32::from(score >= ENOUGH && is_here)
    }

    /// Whether a traceback without a loader's error passes through the file in which a finding's load fails.
    fn is_reworded(&self, finding: &Finding) -> bool {
        let file = finding.excerpt.as_ref().and_then(|excerpt| Some(excerpt.file.rsplit_once("-packages/")?.1));
        // Where a search finds nothing, ctypes opens the interpreter, which then lacks the library's functions.
        let is_of_interpreter = self.has("AttributeError") && self.has("undefined symbol");
        ((self.signs.is_empty() && (self.has("OSError") || self.has("ImportError"))) || is_of_interpreter)
            && file.is_some_and(|file| self.has(&format!("-packages/{file}")))
    }

    /// For a process that died without a message, only a fault that kills processes counts. One that may never
    /// do harm must be named in the stack. Where there is a stack, the packages must at least have been loaded.
    fn score_of_death(&self, finding: &Finding, named: u32) -> u32 {
        let is_loaded = has_package(&self.loaded, finding);
        let is_sure = matches!(finding.fault.harm, Harm::Crash | Harm::Corruption) && finding.severity > Severity::Note;
        match self.death {
            Some(_) if !finding.fault.rule.can_crash() || finding.fault.harm.raises() => 0,
            Some(_) if named > 0 => 4 + 2 * named.min(2) + u32::from(is_sure),
            Some(_) if is_sure && self.signs.is_empty() && (is_loaded || !self.has_stack) => 4 + u32::from(is_loaded),
            _ => 0,
        }
    }
}

fn has_package(words: &FxHashSet<String>, finding: &Finding) -> bool {
    let mut names =
        finding.packages.iter().map(String::as_str).chain(finding.order.iter().map(|name| text::stem(name)));
    // What is imported may have another name than its distribution.
    let mut folders = finding
        .fault
        .objects
        .iter()
        .filter_map(|path| path.to_str()?.rsplit_once("-packages/")?.1.split_once('/').map(|(top, _)| top));
    folders.any(|top| words.contains(top))
        || names.any(|name| words.contains(name) || words.contains(&name.replace('-', "_")))
}

fn without_colors(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(parts.map(|part| {
            part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m').unwrap_or(part)
        }))
        .collect()
}
