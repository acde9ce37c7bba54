//! The findings that a log supports by itself. Each quotes what was seen, and marks what is only inferred.

use std::collections::BTreeMap;

use super::events::{Event, Failure};
use super::paths::{self, described, file_name};
use super::shown::{Shown, string_abi_of};
use super::stack::Frame;
use super::{Clues, Death, Log, linker};
use crate::checks::{self, Cause, Fault, Harm, RULES, Rule, Signature, of_logs};
use crate::fixes::PackageManager;
use crate::verdict::{Finding, Fix, Reach, Verdict};
use crate::{knowledge, text};

impl Log {
    /// What the log shows and no target's finding has explained, the worst first.
    pub fn own_findings(&self, clues: &Clues) -> Vec<Finding> {
        let mut shown = linker::findings(self, &clues.definitions);
        if !clues.is_explained {
            shown.extend(self.events.iter().filter_map(|event| Some(self.of_event(event)?.seen_in(event))));
            shown.extend(self.of_instruction(clues));
            shown.extend(self.of_frames().or_else(|| self.of_shared_runtime()));
            shown.extend(self.of_memory_map());
        }
        let findings = shown.into_iter().map(|shown| shown.into_finding(self)).collect();
        Verdict::of([Verdict { findings, ..Verdict::default() }]).findings
    }

    /// The file that a line names, or else the package that was running.
    fn subject(&self, event: &Event) -> Option<String> {
        let running = self.stack.innermost_package().filter(|_| !event.is_warning);
        event.failure.file().map(described).or(running.map(str::to_owned))
    }

    fn of_event(&self, event: &Event) -> Option<Shown> {
        let subject = self.subject(event);
        let user = subject.as_deref().unwrap_or("a file");
        let owner =
            event.failure.file().map(|file| paths::package(file).unwrap_or(file_name(file))).unwrap_or_default();
        let mut shown = match &event.failure {
            Failure::MissingLibrary { name, .. } => missing_library(user, name),
            Failure::MissingVersion { version, provider, .. } => missing_version(user, version, provider.as_deref()),
            Failure::UndefinedSymbol { symbol, .. } => undefined_symbol(user, owner, symbol),
            Failure::FunctionOfInterpreter { function } => {
                let message = format!("{user} looks for `{function}` in the interpreter, and not in a library");
                let fault = Fault::new(
                    &of_logs::MISSING_LIBRARY,
                    Harm::Absence,
                    Cause::Library(function.clone()),
                    message,
                )
                .detail("Inferred: its search for the library found nothing, and ctypes then opens the interpreter.");
                Shown::new(fault).advice("install the library that has this function")
            }
            // Such a warning is printed by code that works.
            Failure::Message { .. } if event.line.contains("RuntimeWarning") => return None,
            Failure::Message { rule, .. } => of_rule(rule, subject.as_deref()),
            Failure::UndefinedReference { .. } => return None,
        };
        shown.fault.objects.splice(0..0, event.failure.file().map(Into::into));
        Some(shown)
    }

    fn of_instruction(&self, clues: &Clues) -> Option<Shown> {
        self.death.filter(|&death| death == Death::IllegalInstruction)?;
        let file = self.stack.frames.iter().find_map(|frame| frame.file.as_deref());
        let place = file.map(described).or(self.stack.innermost_package().map(str::to_owned));
        let message = match &place {
            Some(place) => {
                format!("the processor has refused an instruction of {place}, or of a library that it loads")
            }
            None => "the processor has refused an instruction".to_owned(),
        };
        let mut fault = Fault::new(
            &of_logs::WRONG_PLATFORM,
            Harm::Crash,
            Cause::Platform(place.unwrap_or_default()),
            message,
        )
        .naming(file)
        .detail("Seen: the process was killed by SIGILL.")
        .detail(
            "Inferred: the code was built for a newer processor, as with -march=native or AVX. An emulator or a \
                 virtual machine may hide such instructions. Code that stops itself with a trap gives the same signal.",
        );
        for (path, level) in &clues.levels {
            fault =
                fault.detail(format!("{} says that it needs x86-64-v{level}.", text::file_name(path))).naming([path]);
        }
        Some(Shown::new(fault).advice(
            "use a build for an older processor, or a processor with those instructions; `lscpu` lists a machine's",
        ))
    }

    /// The innermost frame that marks a private C++ runtime or a captured template.
    fn of_frames(&self) -> Option<Shown> {
        let frames = &self.stack.frames;
        let signatures = || RULES.iter().flat_map(|&rule| rule.signatures.iter().map(move |&one| (rule, one)));
        let (position, file, rule, signature) = frames.iter().enumerate().find_map(|(position, frame)| {
            let file = frame.file.as_deref().filter(|file| !is_cxx_runtime(file))?;
            let mut marks =
                signatures().filter(|(_, one)| matches!(one, Signature::RuntimeCode(_) | Signature::Template(_)));
            let (rule, signature) = marks.find(|(_, signature)| frame.text.contains(signature.phrase()))?;
            Some((position, file, rule, signature))
        })?;
        let holder = described(file);
        let cause =
            Cause::Copy(signature.phrase().to_owned(), paths::package(file).unwrap_or(file_name(file)).to_owned());
        let fault = if let Signature::Template(_) = signature {
            let caller = outside_caller(&frames[position..], file)?;
            let caller_name = caller.file.as_deref().map_or("the program".to_owned(), described);
            Fault::new(rule, Harm::Crash, cause, format!("{holder} runs the std::regex code of {caller_name}"))
                .naming([file].into_iter().chain(caller.file.as_deref()))
                .detail(
                    "Inferred: it exports these templates, and its copy was built with another GCC or std::string ABI.",
                )
        } else {
            let shared: Vec<&String> = self.stack.mapped.iter().filter(|path| is_cxx_runtime(path)).collect();
            let mut fault =
                Fault::new(rule, Harm::Corruption, cause, format!("{holder} sets up a libstdc++ of its own"))
                    .naming([file])
                    .naming(&shared);
            fault.details.extend(shared.iter().map(|path| format!("Seen: the memory map has {path} too.")));
            fault.detail(
                "Inferred: another libstdc++ was loaded first, and the two share facet ids but not their tables.",
            )
        };
        Some(with_remedy(fault).quoting(&frames[position].text))
    }

    /// The shared libstdc++ that dies while it sets up its locale has met facet ids that another copy has numbered.
    fn of_shared_runtime(&self) -> Option<Shown> {
        let rule = &of_logs::DUPLICATE_LIBSTDCXX;
        let is_set_up = |frame: &&Frame| {
            let mut marks = rule.signatures.iter().filter(|one| matches!(one, Signature::RuntimeCode(_)));
            marks.any(|signature| frame.text.contains(signature.phrase()))
        };
        let frame = self.stack.frames.iter().find(is_set_up).filter(|_| self.has("invalid pointer"))?;
        let message = "libstdc++ aborts while it sets up its locale".to_owned();
        let fault = Fault::new(rule, Harm::Corruption, Cause::Copy("libstdc++".to_owned(), String::new()), message)
            .naming(&frame.file)
            .detail("Inferred: a file that was loaded before it exports a libstdc++ of its own. The log does not say which.");
        Some(with_remedy(fault).quoting(&frame.text))
    }

    /// Two copies of the C++ runtime, or of a library that is in the stack. Wheels bring harmless copies of many others.
    fn of_memory_map(&self) -> Vec<Shown> {
        let family = |path: &str| text::family_name(file_name(path));
        let mut copies: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for path in self.stack.mapped.iter().filter(|path| file_name(path).starts_with("lib")) {
            copies.entry(family(path)).or_default().push(path);
        }
        let in_stack: rustc_hash::FxHashSet<String> =
            self.stack.frames.iter().filter_map(|frame| frame.file.as_deref()).map(family).collect();
        let mut shown = Vec::new();
        for (name, paths) in copies.into_iter().filter(|(_, paths)| paths.len() > 1) {
            let rule = if is_cxx_runtime(paths[0]) { &of_logs::DUPLICATE_LIBSTDCXX } else { &of_logs::SONAME_CLASH };
            if *rule == of_logs::SONAME_CLASH && !in_stack.contains(&name) {
                continue;
            }
            let message = format!("the process has {} copies of {name}", paths.len());
            let fault = Fault::new(rule, Harm::Corruption, Cause::Contest(name, Vec::new()), message)
                .naming(&paths)
                .detail(format!("Seen: the memory map has {}.", text::list(&paths, 4)))
                .detail("Inferred: what one copy has made is handed to the other.");
            let has_signature = self.signatures.iter().any(|(signed, _)| *signed == rule);
            shown.push(Shown {
                reach: if has_signature { Reach::Logged } else { Reach::Mentioned },
                ..with_remedy(fault)
            });
        }
        shown
    }
}

fn is_cxx_runtime(path: &str) -> bool {
    text::family_name(file_name(path)) == text::family_name(&knowledge::cxx().runtime.soname)
}

/// The frame of another file that has called the standard library's code in this one. `None` if the file's own code has.
fn outside_caller<'a>(frames: &'a [Frame], file: &str) -> Option<&'a Frame> {
    let is_here = |frame: &Frame| frame.file.as_deref() == Some(file);
    let is_of_standard_library = |frame: &Frame| {
        let before_parameters = frame.text.split(['<', '(']).next().unwrap_or_default();
        before_parameters.contains("std::") || before_parameters.contains("??") || frame.text.contains("(_ZNSt")
    };
    frames.iter().find(|frame| !is_here(frame) || !is_of_standard_library(frame)).filter(|frame| !is_here(frame))
}

fn with_remedy(fault: Fault) -> Shown {
    let remedy = fault.rule.remedy;
    Shown::new(fault).advice(remedy)
}

fn of_rule(rule: &'static Rule, subject: Option<&str>) -> Shown {
    let message = match subject {
        Some(subject) => format!("{}, in {subject}", rule.summary),
        None => rule.summary.to_owned(),
    };
    with_remedy(Fault::new(rule, Harm::Mismatch, Cause::File(rule.name.to_owned()), message))
}

fn missing_library(user: &str, path: &str) -> Shown {
    let name = file_name(path);
    let message = format!("{user} needs {name}, which was not found");
    let fault = Fault::new(&of_logs::MISSING_LIBRARY, Harm::Absence, Cause::Library(name.to_owned()), message);
    let mut shown = Shown::new(fault.naming([path]));
    if let Some(row) = knowledge::system().holding(name) {
        let install = PackageManager::apt().install(vec![row.debian.clone()]);
        let others = [("Fedora", &row.fedora), ("Alpine", &row.alpine), ("conda-forge", &row.conda)];
        let others: Vec<String> =
            others.iter().filter_map(|(system, package)| Some(format!("{} of {system}", package.as_ref()?))).collect();
        shown.fixes.push(Fix::cure("install it on that machine; on Debian 12", Some(install)));
        shown.fixes.extend((!others.is_empty()).then(|| Fix::cure(format!("install {}", others.join(", or ")), None)));
        shown
    } else if let Some(holder) = knowledge::python().holders.iter().find(|holder| holder.holds(name)) {
        shown.advice(format!("install the build of {} that it was built for, and import that first", holder.package))
    } else if name == knowledge::cuda().driver.soname {
        shown.advice("install NVIDIA's driver, or give the container a GPU")
    } else if knowledge::cuda().family(name).is_some() {
        shown.advice(format!("install the release of CUDA that has {name}, or a build for the one that is installed"))
    } else {
        shown.advice(format!("install the software that has {name}, or put its folder on LD_LIBRARY_PATH"))
    }
}

fn missing_version(user: &str, version: &str, provider: Option<&str>) -> Shown {
    let library = provider.unwrap_or("the library that was loaded");
    let message = format!("{user} needs {}, which {library} does not define", checks::version_in_words(version));
    let cause = Cause::Provider(text::family_name(file_name(library)), String::new());
    let shown = Shown::new(Fault::new(&of_logs::MISSING_VERSION, Harm::Mismatch, cause, message).naming(provider));
    match (version.strip_prefix("GLIBC_"), knowledge::cxx().gcc.releases.get(version)) {
        (Some(release), _) => {
            shown.advice(format!("use a system with glibc {release} or later, or a build for an older one"))
        }
        (_, Some(gcc)) => shown
            .advice(format!("replace {library} with that of GCC {gcc} or later, or have a newer copy loaded first")),
        _ => shown.advice(format!("use the release of {} that it was built against", file_name(library))),
    }
}

fn undefined_symbol(user: &str, owner: &str, symbol: &str) -> Shown {
    let message =
        format!("{user} needs {}, which nothing in its scope defines", checks::symbols_in_words(&[symbol.to_owned()]));
    let mut fault = Fault::new(&of_logs::UNDEFINED_SYMBOL, Harm::Mismatch, Cause::Symbols(owner.to_owned()), message)
        .symbols([symbol]);
    fault.details.extend(string_abi_of(&text::demangled(symbol)));
    if text::is_python_api(symbol.as_bytes()) {
        let fault = fault.detail(
            "Inferred: it was built for another release of Python, or Python's library was not loaded globally.",
        );
        return Shown::new(fault).advice("reinstall it with the interpreter that runs it");
    }
    let fault =
        fault.detail("Inferred: the library that should define it is of another release or build, or is not loaded.");
    Shown::new(fault).advice("install the release of that library which it was built against, or rebuild it")
}
