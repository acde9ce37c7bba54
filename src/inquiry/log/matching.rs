//! Scores a finding by how much of its own story is in a log.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::{Death, Log, paths};
use crate::checks::{Harm, Rule, Signature};
use crate::text;
use crate::verdict::{Finding, Severity};

pub type Score = u32;

/// A finding explains a log when it has a signature of its rule and a name, or one piece of strong evidence.
const ENOUGH: Score = 4;
/// A symbol that was cut short still counts if this much of it is left.
const TELLING_PREFIX: usize = 24;

/// Beside a finding that has the very symbol, one that only shares a kind of message does not explain the log.
pub fn is_near_best(score: Score, best: Score) -> bool {
    2 * score > best
}

impl Log {
    /// Moves the findings that may explain the log to the front, the best first, and gives their scores. One whose own
    /// message is in the log becomes an error.
    pub fn put_first(&self, findings: &mut Vec<Finding>) -> Vec<Score> {
        let mut scored: Vec<_> = findings.drain(..).map(|finding| (self.enough_score(&finding), finding)).collect();
        scored.sort_by_key(|&(score, _)| Reverse(score));
        let scores: Vec<Score> = scored.iter().filter_map(|(score, _)| *score).collect();
        findings.extend(scored.into_iter().map(|(_, finding)| finding));
        for (finding, &score) in findings.iter_mut().zip(&scores) {
            if is_near_best(score, scores[0]) && self.has_message_of(finding) {
                finding.mark_as_happened();
            }
            if let Some(package) = self.stack.innermost_package()
                && finding.packages.len() > 1
                && has_package(&FxHashSet::from_iter([package.to_owned()]), finding)
            {
                finding.fault.details.push(format!("In the log, it is {package} that fails."));
            }
        }
        scores
    }

    pub(super) fn enough_score(&self, finding: &Finding) -> Option<Score> {
        Some(self.score(finding)).filter(|&score| score >= ENOUGH && !self.rules_out(finding))
    }

    /// The signatures that the log has of a finding's rules.
    fn signatures_of(&self, finding: &Finding) -> impl Iterator<Item = (&'static Rule, Signature)> {
        self.signatures.iter().copied().filter(|(rule, _)| finding.fault.has_rule(rule.name))
    }

    /// Whether the log has what the finding says that one would see, in a line that is no warning.
    fn has_message_of(&self, finding: &Finding) -> bool {
        let only_warns = !self.events.is_empty() && self.events.iter().all(|event| event.is_warning);
        if only_warns && self.death.is_none() {
            return false;
        }
        let warnings = self.events.iter().filter(|event| event.is_warning);
        let warned_of: Vec<&str> = warnings.filter_map(|event| event.failure.lacking()).collect();
        if lacking(finding).any(|name| self.has_lacking(name)) {
            let mut fatal = self.events.iter().filter(|event| !event.is_warning);
            let is_own = |name: &str| lacking(finding).any(|own| own == name);
            return !warned_of.into_iter().any(is_own)
                || fatal.any(|event| event.failure.lacking().is_some_and(is_own));
        }
        let symptom = finding.fault.symptom.as_deref().unwrap_or_default();
        let is_named = self.count_names(finding) > 0;
        self.signatures_of(finding).filter(|(rule, _)| !rule.is_loader_error()).any(|(_, signature)| match signature {
            Signature::Message(_) | Signature::RuntimeCode(_) | Signature::Template(_) => is_named,
            Signature::Hint(phrase) => symptom.contains(phrase) && (is_named || finding.severity > Severity::Note),
            Signature::Common(_) => false,
        })
    }

    /// Whether the log shows that the failure was not this finding's, however alike their messages are.
    fn rules_out(&self, finding: &Finding) -> bool {
        let is_own_file = |file: &str| {
            let is_it = |path: &std::path::PathBuf| text::file_name(path).ends_with(paths::file_name(file));
            let is_in_package = |top: &str| has_package(&FxHashSet::from_iter([top.to_owned()]), finding);
            paths::package(file).is_none_or(is_in_package) && finding.fault.objects.iter().any(is_it)
        };
        // Another file lacks the same symbol.
        let is_own_symbol = |name: &str| finding.fault.lacking.iter().any(|own| own == name);
        let alike = self.events.iter().map(|event| &event.failure).filter(|failure| {
            matches!(failure, super::events::Failure::UndefinedSymbol { .. })
                && failure.lacking().is_some_and(is_own_symbol)
        });
        let files: Vec<&str> = alike.filter_map(|failure| failure.file()).filter(|file| file.contains(".so")).collect();
        if !files.is_empty() {
            return !files.into_iter().any(is_own_file);
        }
        if self.count_names(finding) > 0 || finding.packages.is_empty() || lacking(finding).next().is_some() {
            return false;
        }
        // An exception passes through the package that raises it, and faulthandler lists all that were loaded.
        match finding.fault.harm.raises() {
            true => !self.stack.packages.is_empty(),
            false => !self.stack.imported.is_empty() && !has_package(&self.loaded, finding),
        }
    }

    /// Whether the log says that this library, version or symbol was lacking.
    fn has_lacking(&self, name: &str) -> bool {
        let is_cut_symbol = |start: &str| {
            self.has(start)
                && self.words.iter().any(|word| word.len() >= TELLING_PREFIX && name.starts_with(word.as_str()))
        };
        self.words.contains(name)
            || name.get(..TELLING_PREFIX).is_some_and(is_cut_symbol)
            || (name.len() > 8 && (self.has(&format!("{name}:cannot")) || self.has(&format!("symbol:{name}"))))
    }

    /// How many of a finding's files the log names, up to three.
    fn count_files(&self, finding: &Finding) -> Score {
        let names = finding.fault.objects.iter().map(|path| text::file_name(path)).filter(|name| {
            !name.starts_with("libc.so") && (self.words.contains(&**name) || self.words.contains(&text::unhashed(name)))
        });
        names.count().min(3) as Score
    }

    /// Those, and one more if it names a package.
    fn count_names(&self, finding: &Finding) -> Score {
        self.count_files(finding) + Score::from(has_package(&self.words, finding))
    }

    fn score(&self, finding: &Finding) -> Score {
        let fault = &finding.fault;
        let has_signature = self.signatures_of(finding).next().is_some();
        let mut of_other_rules = self.signatures_of(finding).filter(|(rule, _)| !rule.is_loader_error()).peekable();
        let is_of_other_rule = of_other_rules.peek().is_some();
        let has_own_signature = of_other_rules.any(|(_, signature)| !matches!(signature, Signature::Common(_)));
        let has_lacking = lacking(finding).any(|name| self.has_lacking(name));
        let files = self.count_files(finding);
        let named = self.count_names(finding);
        // Of two environments with one fault, the log has the paths of one.
        let is_here = self.environments.iter().any(|folder| fault.objects.iter().any(|path| path.starts_with(folder)));
        let score = match fault.harm {
            _ if has_lacking && (has_signature || self.has("ImportError") || self.has("OSError")) => 8 + named,
            _ if has_own_signature || (named > 0 && is_of_other_rule) => 4 + named,
            // A package may catch the loader's error, and raise one in its own words.
            harm if harm.raises() && finding.severity == Severity::Error && self.is_reworded(finding) => 4 + named,
            // A loader error names what it lacked, so a failed load whose name is not there is another one.
            harm if harm.breaks_file() && lacking(finding).next().is_some() => {
                Score::from(has_signature) + files.min(2) + Score::from(named > files && fault.breaks_requirement)
            }
            _ if has_signature && named > 0 => 2 + 2 * named.min(2),
            _ => self.score_of_death(finding, named),
        };
        score + Score::from(score >= ENOUGH && is_here)
    }

    /// Whether a traceback without the finding's own error passes through the file in which a finding's load fails.
    fn is_reworded(&self, finding: &Finding) -> bool {
        let file = finding.excerpt.as_ref().and_then(|excerpt| Some(excerpt.file.rsplit_once("-packages/")?.1));
        // Where a search finds nothing, ctypes opens the interpreter, which then lacks the library's functions.
        let is_of_interpreter = self.has("AttributeError") && self.has("undefined symbol");
        let is_in_own_words = self.signatures.is_empty() && (self.has("OSError") || self.has("ImportError"));
        // Code that tries several names for a library may end with one for another system.
        let is_of_other_name = finding.fault.harm == Harm::Absence && self.has("cannot open shared object file");
        (is_in_own_words || is_of_interpreter || is_of_other_name)
            && file.is_some_and(|file| self.has(&format!("-packages/{file}")))
    }

    /// For a process that died without a message, only a fault that kills processes counts. One that may never
    /// do harm must be named in the stack. Where there is a stack, the packages must at least have been loaded.
    fn score_of_death(&self, finding: &Finding, named: Score) -> Score {
        let is_loaded = has_package(&self.loaded, finding);
        let is_sure = matches!(finding.fault.harm, Harm::Crash | Harm::Corruption) && finding.severity > Severity::Note;
        match self.death {
            Some(Death::IllegalInstruction) => 0,
            Some(_) if !finding.fault.rule.can_crash() || finding.fault.harm.raises() => 0,
            Some(_) if named > 0 => 4 + 2 * named.min(2) + Score::from(is_sure),
            Some(_) if is_sure && self.signatures.is_empty() && (is_loaded || !self.has_stack) => {
                4 + Score::from(is_loaded)
            }
            _ => 0,
        }
    }
}

/// What the loader says was lacking: a library, a version or a symbol.
fn lacking(finding: &Finding) -> impl Iterator<Item = &str> {
    finding.fault.loader_errors.iter().filter_map(|error| {
        let symbol = || error.split_once("undefined symbol: ")?.1.split(',').next();
        let version = || error.split_once("version `")?.1.split('\'').next();
        let library = || error.split_once(": cannot open")?.0.rsplit('/').next();
        symbol().or_else(version).or_else(library)
    })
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
