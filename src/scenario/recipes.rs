//! The loads that `rules/frameworks.toml` lists for the few packages whose source cannot be followed.
//!
//! Such a list is a *recipe*. One may say: open this library globally; if that fails for want of cuBLAS, preload cuBLAS from
//! its wheel and try again; then import that extension. A recipe is run in place of the loads of the package's own code.

use std::ops::Range;
use std::path::Path;

use super::run::{Fate, Purpose};
use super::session::{Attempt, Session};
use crate::knowledge::{Recipe, RecipeStep};
use crate::loader::{Failure, Mode};
use crate::python::{Kind, Native, NativeId};
use crate::text;

impl Session<'_> {
    /// Runs a recipe that has waited for its package's first load.
    pub(super) fn run_pending_recipe(&mut self, top: &str) -> Result<Range<usize>, usize> {
        self.pending.retain(|pending| pending != top);
        self.run_recipe(top)
    }

    /// Runs a package's recipe, once, and gives its loads. An error gives the load at which the package's import fails.
    pub(super) fn run_recipe(&mut self, top: &str) -> Result<Range<usize>, usize> {
        let environment = self.simulator.environment;
        let first = self.run.loads.len();
        if let Some((_, result)) = self.recipes_run.iter().find(|(package, _)| package == top) {
            return result.clone();
        }
        let Some((recipe, folder)) = environment.recipe(top).zip(environment.package_folder(top)) else {
            return Ok(first..first);
        };
        let variables = recipe.sets.iter().map(|(variable, inner)| (variable.as_str(), folder.join(inner)));
        self.run.variables.extend(variables.filter(|(_, path)| environment.files.is_folder(path)));
        // The recipe is listed before it runs, so that two which import each other come to an end.
        let place = self.recipes_run.len();
        self.recipes_run.push((top.to_owned(), Ok(first..first)));
        let result = self.follow_recipe(recipe, top, &folder).map(|()| first..self.run.loads.len());
        self.recipes_run[place].1 = result.clone();
        result
    }

    fn follow_recipe(&mut self, recipe: &Recipe, top: &str, folder: &Path) -> Result<(), usize> {
        for import in &recipe.imports {
            self.run_recipe(import)?;
        }
        let environment = self.simulator.environment;
        let outer = self.maker.clone();
        self.maker.package = environment.importing(top);
        self.maker.site = None;
        self.maker.is_guess = recipe.is_guess_for(environment.version_of(top));
        let result = recipe.steps.iter().try_for_each(|step| self.take_recipe_step(step, top, folder));
        self.maker = outer;
        result
    }

    fn take_recipe_step(&mut self, step: &RecipeStep, top: &str, folder: &Path) -> Result<(), usize> {
        let environment = self.simulator.environment;
        if step.when_loaded.as_ref().is_none_or(|pattern| self.has_loaded_path(pattern)) {
            self.preload_from_wheels(&step.preload, top);
        }
        let Some(id) = self.file_of(step, top, folder) else { return Ok(()) };
        let native = environment.native(id);
        let has_global_mark = step.global_if.as_ref().is_some_and(|file| environment.files.is_file(&folder.join(file)));
        let mode = Mode { global: step.global || has_global_mark, lazy: step.lazy, deep: false };
        let outcome = self.open_with_rescue(step, top, native, mode);
        let index = self.record(native.path.clone(), mode, Purpose::Recipe, Some(id), outcome);
        if self.run.loads[index].outcome.is_ok() && (self.refuser)(&self.run, index).is_none() {
            return Ok(());
        }
        if !step.optional {
            return Err(index);
        }
        self.load_mut(index).fate = Some(Fate::Swallowed);
        Ok(())
    }

    fn has_loaded_path(&self, pattern: &str) -> bool {
        let process = &self.run.process;
        process.ids().any(|object| text::matches(pattern, &process[object].image.location.to_string_lossy()))
    }

    /// The library or the extension that a step opens, if the installed release has it.
    fn file_of(&self, step: &RecipeStep, top: &str, folder: &Path) -> Option<NativeId> {
        let environment = self.simulator.environment;
        let path = step.open.as_ref().map(|file| environment.files.entry_path(&folder.join(file)));
        let library = path.and_then(|path| environment.native_at(&path));
        library.or_else(|| environment.extension(&format!("{top}.{}", step.module.as_ref()?)))
    }

    fn open_with_rescue(&mut self, step: &RecipeStep, top: &str, native: &Native, mode: Mode) -> Attempt {
        let is_visible = native.kind != Kind::Invisible;
        let mut outcome = if is_visible { self.dlopen(&native.path, mode) } else { self.failure(None) };
        if outcome.as_ref().is_err_and(|failure| calls_for_rescue(failure, step)) {
            self.preload_from_wheels(&step.rescue, top);
            outcome = self.dlopen(&native.path, mode);
        }
        // A release that is newer than its recipe may preload more than the recipe knows.
        if self.maker.is_guess && outcome.is_err() && is_visible {
            outcome = self.open_assuming(native, mode);
        }
        outcome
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
fn calls_for_rescue(failure: &Failure, step: &RecipeStep) -> bool {
    let message = failure.errors.first().map(|error| error.describe(&failure.process)).unwrap_or_default();
    match &step.rescue_if {
        Some(name) => message.contains(name),
        None => step.rescue.iter().any(|name| message.contains(name)),
    }
}
