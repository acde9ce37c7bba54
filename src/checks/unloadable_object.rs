use super::Signature::{Hint, Message};
use super::{Cause, Context, Cure, Detector, Failed, Fault, Harm, Rule};
use crate::elf::Defect;
use crate::files::Gap;
use crate::loader::LoadError;
use crate::scenario::Fate;
use crate::text;

pub const RULE: Rule = Rule {
    name: "unloadable-object",
    summary: "A file is cut short, a Git LFS pointer, or otherwise refused",
    detects: "A file that the loader's search lands on and cannot use: cut short, text, a folder, an executable, or \
        damaged. Such a file ends the search even if a good copy lies further on. One that no search reaches is not \
        reported.",
    harm: "The import fails with `invalid ELF header` or `file too short`. A file that is cut short inside a segment \
        kills the process with SIGBUS and no message.",
    example: "An environment that was committed to Git LFS and checked out without it, or a copy that ran out of \
        disk space.",
    remedy: "Reinstall the distribution that owns the file, or fetch the real file.",
    signatures: &[
        Message("invalid ELF header"),
        Message("file too short"),
        Message("ELF load command"),
        Message("cannot dynamically load"),
        Message("unsupported relocation type"),
        Hint("Bus error"),
        Hint("SIGBUS"),
    ],
    detectors: &[Detector::Failure(detect)],
};

/// A file that is cut short past its first page is mapped, and the read beyond its end kills the process.
const PAGE: u64 = 4096;

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    if failed.load.is_absent() && failed.load.fate != Some(Fate::EndsImport) {
        return Vec::new();
    }
    let process = &failed.failure.process;
    let fault = |error: &LoadError| {
        let LoadError::Unloadable { requester, path, defect } = error else { return None };
        if *defect == Defect::Denied {
            return None;
        }
        let cause = Cause::File(text::unhashed(&text::file_name(path)));
        let harm = match defect {
            // What abilint could not read may well load.
            _ if defect.is_inconclusive() => Harm::Unknown,
            Defect::CutShort { size, .. } if *size > PAGE => Harm::Crash,
            _ => Harm::Mismatch,
        };
        let gap = defect.is_inconclusive().then(|| Gap::new(path, format!("it {defect}")));
        let fault = Fault::new(&RULE, harm, cause, format!("{} {defect}", context.describe(path)))
            .naming([path])
            .involving(process, *requester);
        let fault = Fault { gap, ..fault };
        let fault = match defect {
            _ if harm == Harm::Crash => fault.symptom("Bus error (SIGBUS), with no other message"),
            Defect::LfsPointer => fault.symptom(format!("{}: invalid ELF header", text::file_name(path))),
            Defect::Folder => fault.symptom(format!("{}: cannot read file data", text::file_name(path))),
            Defect::NotElf(_) | Defect::CutShort { .. } => {
                fault.symptom(format!("{}: invalid ELF header, or file too short", text::file_name(path)))
            }
            _ => fault,
        };
        let fetch =
            Cure::Run("fetch the real file, in the checkout that holds it".to_owned(), "git lfs pull".to_owned());
        let fault = fault.cures(context.reinstall(path)).cures(matches!(defect, Defect::LfsPointer).then_some(fetch));
        let environment = context.environment;
        let is_standard = environment.owner(path).is_some_and(|id| environment.package(id).is_standard_library);
        Some(if is_standard {
            fault.advice("reinstall this Python, whose standard library the file is part of")
        } else if fault.cures.is_empty() {
            fault.advice(format!("replace or remove {}", context.short(path)))
        } else {
            fault
        })
    };
    failed.failure.errors.iter().filter_map(fault).collect()
}
