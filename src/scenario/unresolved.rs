//! Loads whose name could not be worked out, and the files of their package that they may stand for.

use super::limit::{Limit, Unseen};
use super::run::{Assumption, Fate, Purpose};
use super::session::{Maker, Session, Unresolved};
use crate::files::Gap;
use crate::imports::Pattern;
use crate::loader::{Mode, ObjectId};
use crate::python::{NativeId, PackageId};

impl Session<'_> {
    /// The one library of the running package that the known parts of a name lead to.
    pub(super) fn only_match(&self, pattern: &Pattern, package: Option<PackageId>) -> Option<NativeId> {
        if pattern.is_exact() || !pattern.tells_file_name() {
            return None;
        }
        let environment = self.simulator.environment;
        let own = environment.package(package?).natives.iter().copied();
        let matches: Vec<NativeId> = own.filter(|&id| pattern.matches(&environment.native(id).path, None)).collect();
        if let [only] = matches[..] { Some(only) } else { None }
    }

    /// Notes a load that could not be worked out. Its candidates are tried once the import is over.
    pub(super) fn note_unresolved(&mut self, unresolved: Unresolved) {
        let Unresolved { pattern, maker, is_guarded } = &unresolved;
        match pattern {
            Pattern::Module(_) => {
                let deed = "imports a module whose name could not be worked out";
                self.note_limit(maker, None, deed, Unseen::Imports);
                if let Some(site) = maker.site.as_ref().filter(|_| pattern.may_be_any_module()) {
                    self.run.open_imports.push(Gap::new(&site.file, format!("line {} {deed}", site.line)));
                }
            }
            Pattern::Library(_) if !pattern.is_exact() && self.candidates(&unresolved).is_empty() => {
                let unseen = Unseen::Library { pattern: pattern.clone(), is_guarded: *is_guarded };
                self.note_limit(maker, None, "opens a library whose name could not be worked out", unseen);
            }
            Pattern::Library(_) | Pattern::Mention(_) | Pattern::Anything => {}
        }
        self.unresolved.push(unresolved);
    }

    /// Records that the statement of `maker` does something unseen, with the code of `holder` if that is another's.
    pub(super) fn note_limit(&mut self, maker: &Maker, holder: Option<PackageId>, deed: &str, unseen: Unseen) {
        let Some(site) = &maker.site else { return };
        let packages = crate::text::distinct(maker.package.into_iter().chain(holder));
        let is_known = |limit: &Limit| limit.unseen == unseen && limit.packages == packages;
        if !self.run.limits.iter().any(is_known) {
            let reason = format!("line {} {deed}", site.line);
            let position = self.run.loads.len();
            self.run.limits.push(Limit { file: site.file.clone(), reason, packages, position, unseen });
        }
    }

    /// Tries the candidates of each unresolved load that is new.
    pub(super) fn try_unresolved(&mut self) {
        let new = self.unresolved[self.tried_unresolved..].to_vec();
        self.tried_unresolved += new.len();
        for unresolved in &new {
            self.try_candidates(unresolved);
        }
    }

    /// The roots of its package that an unresolved load may stand for.
    fn candidates(&self, Unresolved { pattern, maker, .. }: &Unresolved) -> Vec<NativeId> {
        let environment = self.simulator.environment;
        let mut roots = maker.package.map(|package| environment.package(package).natives.clone()).unwrap_or_default();
        roots.retain(|&id| {
            let native = environment.native(id);
            let is_of_kind = !pattern.is_for_libraries() || !native.is_module() || pattern.is_exact();
            self.simulator.is_root(native) && is_of_kind && pattern.matches(&native.path, native.module.as_deref())
        });
        roots
    }

    /// Where the candidates are variants of one library, one that loads is enough, and it is not known which the
    /// code picks. So none of them is then taken as loaded, and the choice is a limit if another fails.
    fn try_candidates(&mut self, unresolved: &Unresolved) {
        let environment = self.simulator.environment;
        let mut roots = self.candidates(unresolved);
        if roots.len() > 1 && unresolved.pattern != Pattern::Anything {
            let loading = roots.iter().filter(|&&root| self.would_load(root)).count();
            if loading > 0 && loading < roots.len() && matches!(unresolved.pattern, Pattern::Library(_)) {
                let unseen = Unseen::Library { pattern: unresolved.pattern.clone(), is_guarded: unresolved.is_guarded };
                let deed = "opens one of several libraries, of which some cannot load, and it is not known which";
                self.note_limit(&unresolved.maker, None, deed, unseen);
            }
            if loading > 0 {
                return;
            }
        }
        self.maker = unresolved.maker.clone();
        roots.retain(|&root| self.run.own_load(root).is_none());
        for root in roots {
            let index = self.open_native(root, Mode::default(), Purpose::Unresolved);
            if self.run.loads[index].outcome.is_err() || (self.refuser)(&self.run, index).is_some() {
                let fate = if unresolved.is_guarded { Fate::Swallowed } else { Fate::MayEndImport };
                self.load_mut(index).fate = Some(fate);
            } else {
                let reason = "it is taken as loaded, because code that could not be worked out may load it".to_owned();
                self.run.assumptions.push(Assumption { path: environment.native(root).location.clone(), reason });
            }
        }
    }

    /// The first variant of an extension, if none of them loads.
    pub(super) fn failing_variant(&self, module: &str) -> Option<NativeId> {
        let variants = self.simulator.environment.variants(module);
        variants.first().copied().filter(|_| !variants.iter().any(|&variant| self.would_load(variant)))
    }

    fn would_load(&self, root: NativeId) -> bool {
        let path = &self.simulator.environment.native(root).path;
        self.run.process.clone().dlopen(path.as_ref(), Mode::default(), ObjectId::PROGRAM).is_ok()
    }
}
