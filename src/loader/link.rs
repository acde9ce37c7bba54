//! The phases of a load that follow mapping: version needs, then relocation.

use std::sync::Arc;

use super::{LoadError, Mode, ObjectId, Process};
use crate::elf::{Defect, GnuRelocation};

type Errors = Result<(), Vec<LoadError>>;

fn verdict(errors: Vec<LoadError>) -> Errors {
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

impl Process {
    /// Links the objects from position `first_added` on. `closure` is the search order of `root`.
    pub(super) fn link(&mut self, root: ObjectId, closure: &[ObjectId], first_added: usize, mode: Mode) -> Errors {
        let added = self.ids().skip(first_added);
        let is_glibc = !self.system.is_musl();
        if is_glibc {
            verdict(
                added
                    .clone()
                    .filter(|&object| self.is_stack_refused(object))
                    .map(|object| LoadError::ExecutableStack { object })
                    .collect(),
            )?;
            verdict(added.clone().flat_map(|object| self.version_errors(object)).collect())?;
        }
        let deep = mode.deep && is_glibc;
        let (first, second) = if deep { (closure, &self.global[..]) } else { (&self.global[..], closure) };
        let mut seen = vec![false; self.objects.len()];
        let scope: Arc<[ObjectId]> = first
            .iter()
            .chain(second)
            .copied()
            .filter(|object| !std::mem::replace(&mut seen[object.position()], true))
            .collect();
        let order: Vec<ObjectId> = self
            .dependencies_first(root, closure)
            .into_iter()
            .filter(|object| object.position() >= first_added)
            .collect();
        for &id in &order {
            let object = self.object_mut(id);
            object.scope = Some(scope.clone());
            object.looks_in_itself_first = is_glibc && !deep && object.image.file.dynamic.is_symbolic;
        }
        self.relocation_order.extend(&order);
        let lazy = mode.lazy && !self.system.settings.bind_now;
        verdict(self.relocate(&order, &scope, lazy))?;
        if !is_glibc {
            verdict(order.iter().filter_map(|&object| self.musl_relocation_error(object)).collect())?;
        }
        verdict(self.place_tls(&order).into_iter().collect())
    }

    /// Whether an object that start-up loaded has made the stack executable.
    pub fn has_executable_stack(&self) -> bool {
        self.system.settings.tunable("glibc.rtld.execstack") == Some(2)
            || self.objects[..self.start_up_count].iter().any(|object| object.image.file.wants_executable_stack)
    }

    fn is_stack_refused(&self, object: ObjectId) -> bool {
        let is_dlopen = self.start_up_count > 0;
        is_dlopen
            && self[object].image.file.wants_executable_stack
            && self.system.libc.is_glibc_from(41)
            && !self.has_executable_stack()
    }

    fn musl_relocation_error(&self, object: ObjectId) -> Option<LoadError> {
        let why = match self[object].image.file.symbols().ok()?.gnu_relocation? {
            GnuRelocation::Indirect => "has indirect functions (ifunc), which musl's loader cannot relocate",
            GnuRelocation::Other => "has a type of relocation that musl's loader does not know",
        };
        Some(self.refused(object, why))
    }

    fn refused(&self, object: ObjectId, why: &'static str) -> LoadError {
        let path = self[object].image.location.clone();
        LoadError::Unloadable { requester: self[object].parent, path, defect: Defect::Refused(why) }
    }

    fn version_errors(&self, object: ObjectId) -> Vec<LoadError> {
        let image = &self[object].image;
        if image.is_stand_in {
            return Vec::new();
        }
        let needed = &image.file.versions.needed;
        let refusal = |why| self.refused(object, why);
        let mut errors = Vec::new();
        for needs in needed.chunk_by(|a, b| a.file == b.file) {
            let Some(file) = &needs[0].file else { continue };
            let direct = self.dependencies(object).find(|(name, _)| *name == file).map(|(_, provider)| provider);
            let Some(provider) = direct.or_else(|| self.named(file)) else {
                if !self[object].assumes_driver && !self[object].assumes_library {
                    errors.push(refusal(
                        "needs symbol versions from a library that it does not depend on, which aborts the loader",
                    ));
                }
                continue;
            };
            let offered = &self[provider].image.file.versions;
            let lacks = |version: &str| match &self.system.settings.supply {
                Some(supply) if self[provider].image.is_stand_in => supply.lacks(self.system.platform, version),
                _ => offered.has_definitions && !offered.defines(version),
            };
            let missing = needs.iter().filter(|need| !need.is_weak && lacks(&need.name));
            errors.extend(missing.map(|need| LoadError::MissingVersion {
                object,
                provider,
                version: need.name.clone(),
            }));
        }
        if image.file.dynamic.has_packed_relocations
            && self.system.libc.is_glibc_from(36)
            && !needed.is_empty()
            && image.file.needed().any(|name| name.as_encoded_bytes().starts_with(b"libc.so."))
            && !needed.iter().any(|need| need.name == "GLIBC_ABI_DT_RELR")
        {
            errors.push(refusal("uses DT_RELR without needing GLIBC_ABI_DT_RELR"));
        }
        errors
    }

    /// The order of relocation and of constructors: depth first from the end of the search order,
    /// each object on the way out, and the root last.
    fn dependencies_first(&self, root: ObjectId, closure: &[ObjectId]) -> Vec<ObjectId> {
        let mut visited = vec![false; self.objects.len()];
        visited[root.position()] = true;
        let mut order = Vec::with_capacity(closure.len());
        let mut stack = Vec::new();
        for &start in closure.iter().rev() {
            let mut next = Some(start);
            loop {
                if let Some(object) = next.filter(|object| !std::mem::replace(&mut visited[object.position()], true)) {
                    stack.push((object, self[object].needs.iter().flatten()));
                }
                let Some((object, needs)) = stack.last_mut() else { break };
                next = needs.next().copied();
                if next.is_none() {
                    order.push(*object);
                    stack.pop();
                }
            }
        }
        order.push(root);
        order
    }
}
