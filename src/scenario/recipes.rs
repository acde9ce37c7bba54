//! The loads that `rules/frameworks.toml` lists for the few packages whose source cannot be followed.

use std::ops::Range;
use std::path::Path;

use super::run::{Fate, Purpose};
use super::session::Session;
use crate::knowledge::{Recipe, Step};
use crate::loader::{Failure, Mode};
use crate::python::{Kind, Native};
use crate::text;

impl Session<'_> {
    /// Runs a recipe that has waited for its package's first load.
    pub(super) fn enter_pending(&mut self, top: &str) -> Result<Range<usize>, usize> {
        self.pending.retain(|pending| pending != top);
        self.enter(top)
    }

    /// Runs a package's recipe, once, and gives its loads. An error gives the load at which the package's import fails.
    pub(super) fn enter(&mut self, top: &str) -> Result<Range<usize>, usize> {
        let (environment, first) = (self.simulator.environment, self.run.loads.len());
        if let Some((_, result)) = self.entered.iter().find(|(entered, _)| entered == top) {
            return result.clone();
        }
        let Some((recipe, folder)) = environment.recipe(top).zip(environment.package_folder(top)) else {
            return Ok(first..first);
        };
        let sets = recipe.sets.iter().map(|(variable, inner)| (variable.as_str(), folder.join(inner)));
        self.run.variables.extend(sets.filter(|(_, path)| environment.files.is_folder(path)));
        let place = self.entered.len();
        self.entered.push((top.to_owned(), Ok(first..first)));
        let result = recipe.imports.iter().try_for_each(|import| self.enter(import).map(drop)).and_then(|()| {
            let outer = self.maker.clone();
            (self.maker.package, self.maker.site) = (environment.importing(top), None);
            self.maker.is_guess = recipe.is_guess_for(environment.version_of(top));
            let result = self.follow(recipe, top, &folder);
            self.maker = outer;
            result
        });
        self.entered[place].1 = result.map(|()| first..self.run.loads.len());
        self.entered[place].1.clone()
    }

    fn follow(&mut self, recipe: &Recipe, top: &str, folder: &Path) -> Result<(), usize> {
        let environment = self.simulator.environment;
        for step in &recipe.steps {
            let process = &self.run.process;
            let is_loaded = |pattern: &String| {
                process.ids().any(|object| text::matches(pattern, &process[object].image.location.to_string_lossy()))
            };
            if step.when_loaded.as_ref().is_none_or(is_loaded) {
                self.preload_from_wheels(&step.preload, top);
            }
            let by_path = step
                .open
                .as_ref()
                .and_then(|file| environment.native_at(&environment.files.entry_path(&folder.join(file))));
            let Some(id) = by_path.or_else(|| environment.extension(&format!("{top}.{}", step.module.as_ref()?)))
            else {
                continue;
            };
            let native = environment.native(id);
            let global = step.global
                || step.global_if.as_ref().is_some_and(|file| environment.files.is_file(&folder.join(file)));
            let mode = Mode { global, lazy: step.lazy, deep: false };
            let mut outcome =
                if native.kind == Kind::Invisible { self.failure(None) } else { self.dlopen(&native.path, mode) };
            if outcome.as_ref().is_err_and(|failure| calls_for_rescue(failure, step)) {
                self.preload_from_wheels(&step.rescue, top);
                outcome = self.dlopen(&native.path, mode);
            }
            if self.maker.is_guess && outcome.is_err() && native.kind != Kind::Invisible {
                outcome = self.open_assuming(native, mode);
            }
            let index = self.record(native.path.clone(), mode, Purpose::Recipe, Some(id), outcome);
            if self.run.loads[index].outcome.is_err() || (self.refuser)(&self.run, index).is_some() {
                if !step.optional {
                    return Err(index);
                }
                self.load_mut(index).fate = Some(Fate::Swallowed);
            }
        }
        Ok(())
    }

    /// Opens libraries from wheels by their names without `.so`, ignoring errors, as frameworks do.
    fn preload_from_wheels(&mut self, names: &[String], top: &str) {
        if names.is_empty() {
            return;
        }
        let environment = self.simulator.environment;
        let wanted_major = self.simulator.cuda.build(top).map(|build| format!("cu{}", build.cuda.major()));
        let is_for_build = |native: &Native| {
            wanted_major.as_ref().is_some_and(|major| {
                let mut folders = native.path.iter().rev().take_while(|part| **part != *native.top);
                environment.package(native.package).distribution.name.ends_with(major)
                    || folders.any(|part| part == major.as_str())
            })
        };
        let in_wheels: Vec<&Native> = environment
            .natives()
            .map(|(_, native)| native)
            .filter(|native| native.top != top && !environment.package(native.package).distribution.has_code)
            .collect();
        let on_behalf = environment.natives().find(|(_, native)| native.top == top).map(|(id, _)| id);
        for name in names {
            let lead = format!("{name}.so.");
            let copies = in_wheels.iter().copied().filter(|native| native.name().starts_with(&lead));
            if let Some(native) = copies.min_by_key(|native| !is_for_build(native))
                && let outcome @ Ok(_) = self.dlopen(&native.path, Mode::default())
            {
                self.record(native.path.clone(), Mode::default(), Purpose::Preload, on_behalf, outcome);
            }
        }
    }
}

/// The package looks for one of the names in the loader's message.
fn calls_for_rescue(failure: &Failure, step: &Step) -> bool {
    let message = failure.errors.first().map(|error| error.describe(&failure.process)).unwrap_or_default();
    match &step.rescue_if {
        Some(name) => message.contains(name),
        None => step.rescue.iter().any(|name| message.contains(name)),
    }
}
