//! A program that was built against one copy of a library, and runs with another.

use std::path::{Path, PathBuf};

use super::{Cause, Change, Context, Failed, Fault};
use crate::loader::{Candidate, ObjectId, Process};
use crate::{knowledge, text};

pub(super) struct OtherBuild {
    pub user: ObjectId,
    pub loaded: ObjectId,
    /// A copy that has what the loaded one lacks, later in the user's search or elsewhere in the tree.
    pub intended: Option<PathBuf>,
}

impl OtherBuild {
    /// Why `user` lacks these symbols, if a library of its own is another build. In Python, distributions tell that.
    pub fn find(context: &Context, failed: &Failed, user: ObjectId, symbols: &[String]) -> Option<Self> {
        if context.environment.interpreter.is_some() {
            return None;
        }
        let process = &failed.failure.process;
        for (name, loaded) in process.dependencies(user) {
            let searched = process.copies(user, name).map(|(_, image)| image);
            let in_tree = context.installed_copies(&name.to_string_lossy()).into_iter();
            let in_tree = in_tree.filter_map(|path| match process.system.candidate(&path) {
                Candidate::Usable(image) => Some(image),
                _ => None,
            });
            if let Some(copy) = searched.chain(in_tree).find(|copy| failed.is_cured_by(loaded, &copy.file)) {
                return Some(Self { user, loaded, intended: Some(copy.location.clone()) });
            }
        }
        let should_define = |library: &ObjectId| {
            let sdk = knowledge::programs().sdk_of(&process[*library].image.name());
            sdk.is_some_and(|sdk| symbols.iter().any(|symbol| sdk.declares(symbol)))
        };
        let loaded = process.dependencies(user).map(|(_, library)| library).find(should_define)?;
        Some(Self { user, loaded, intended: None })
    }

    pub fn message(&self, context: &Context, process: &Process) -> String {
        let user = context.object(process, self.user);
        let loaded = &process[self.loaded].image.location;
        let running = named(context, loaded);
        match &self.intended {
            Some(intended) => format!("{user} was built against {}, but runs with {running}", named(context, intended)),
            None => {
                let name = context.sdk_build(loaded).map_or("library", |build| &build.sdk.name);
                format!("{user} was built against another {name} than it runs with, which is {running}")
            }
        }
    }

    /// Adds the two copies to a fault, and the ways to run with the intended one.
    pub fn complete(&self, context: &Context, process: &Process, fault: Fault) -> Fault {
        let user = process[self.user].image.name();
        let loaded = &process[self.loaded].image.location;
        let mut fault = fault.involving(process, [self.loaded]).naming(&self.intended);
        let name = text::file_name(loaded);
        let kit = knowledge::programs().sdk_of(&name).map(|sdk| sdk.name.clone());
        fault.causes.push(Cause::OtherBuild(kit.unwrap_or_else(|| text::family_name(&name))));
        let advice = format!(
            "rebuild {user} against {}, or run it with the one that it was built against",
            named(context, loaded)
        );
        let folder = self.intended.as_ref().and_then(|path| path.parent());
        let changes = context.path_entry(process, self.loaded).map(Change::DropPath).into_iter();
        fault.advice(advice).trying(changes.chain(folder.map(|folder| Change::AddPath(vec![folder.to_owned()]))))
    }
}

/// "libtorch 2.0.1 in sdk/lib", or "the libkit.so in app/lib".
fn named(context: &Context, library: &Path) -> String {
    let folder = context.short(library.parent().unwrap_or(library));
    match context.sdk_build(library) {
        Some(build) if build.release.is_some() => format!("{} in {folder}", build.label()),
        Some(build) => format!("the {} in {folder}", build.label()),
        None => format!("the {} in {folder}", text::file_name(library)),
    }
}
