//! The libraries that loaded objects open by name on first use: cuDNN's parts, the driver, a plug-in.

use std::path::PathBuf;
use std::sync::Arc;

use super::run::{Load, Purpose, is_absent};
use super::session::Session;
use crate::elf::ElfFile;
use crate::knowledge::{self, Deferred, Role};
use crate::loader::{Failure, Mode, ObjectId};
use crate::text;

impl Session<'_> {
    /// Runs the deferred loads of every object, those of the objects that they bring included.
    pub(super) fn open_deferred(&mut self) {
        let mut position = self.done_deferring;
        let mut holders = Vec::new();
        while position < self.run.process.ids().len() {
            let opener = ObjectId::at(position);
            let traits = self.simulator.traits(&self.run.process[opener].image);
            holders.extend(traits.may_hold_cuda_runtime.then_some(opener));
            if let Some(rule) = traits.deferred
                && self.applies(rule, opener)
                && !self.open_by_variable(rule, opener)
            {
                rule.opens
                    .iter()
                    .for_each(|library| self.open_by_name(rule, opener, self.spellings(rule, opener, library)));
            }
            position += 1;
        }
        self.open_driver_for_static_runtime(holders);
    }

    /// The search comes before the costly test, since most machines have no driver to find.
    fn open_driver_for_static_runtime(&mut self, holders: Vec<ObjectId>) {
        let simulator = self.simulator;
        let process = &self.run.process;
        let soname = &knowledge::cuda().driver.soname;
        let opens_it = |&object: &ObjectId| {
            process.copies(object, soname.as_ref()).next().is_some()
                && simulator.holds_cuda_runtime(&process[object].image)
        };
        if process.named(soname).is_none()
            && let Some(opener) = holders.into_iter().find(opens_it)
            && let Some(rule) = knowledge::frameworks().deferred.iter().find(|rule| rule.role == Role::Driver)
        {
            self.open_by_name(rule, opener, vec![soname.clone()]);
        }
    }

    fn applies(&self, rule: &Deferred, opener: ObjectId) -> bool {
        let environment = self.simulator.environment;
        let native =
            || environment.native_at(&self.run.process[opener].image.location).map(|id| environment.native(id));
        let is_set_otherwise = |(variable, value): &(String, String)| {
            environment
                .machine
                .variable(variable)
                .is_some_and(|set| !set.is_empty() && !set.to_string_lossy().starts_with(value))
        };
        let release = || environment.package(native()?.package).distribution.version.as_ref();
        let major = || self.simulator.cuda.version(&self.run.process[opener].image).map(|version| version.major());
        rule.package.as_ref().is_none_or(|top| native().is_some_and(|native| native.top == *top))
            && rule.versions.as_ref().is_none_or(|range| release().is_some_and(|release| release.is_in(range)))
            && (rule.majors.is_empty() || major().is_some_and(|major| rule.majors.contains(&major)))
            && !rule.unless.as_ref().is_some_and(is_set_otherwise)
    }

    /// Opens the plug-in that a variable leads to, if that is built for a library of the opener's kind.
    fn open_by_variable(&mut self, rule: &'static Deferred, opener: ObjectId) -> bool {
        let (environment, Some((variable, file))) = (self.simulator.environment, &rule.variable) else { return false };
        let set = self.run.variables.iter().rfind(|(name, _)| name == variable).map(|(_, folder)| folder.clone());
        let Some(path) =
            set.or_else(|| environment.machine.variable(variable).map(PathBuf::from)).map(|folder| folder.join(file))
        else {
            return false;
        };
        let family = text::family_name(&self.run.process[opener].image.name());
        let is_of_kind =
            |file: Arc<ElfFile>| file.needed().any(|name| text::family_name(&name.to_string_lossy()) == family);
        let fits = environment.store.open(&environment.files, &path).is_ok_and(is_of_kind);
        if fits {
            self.open_by_name(rule, opener, vec![path.to_string_lossy().into_owned()]);
        }
        fits
    }

    fn open_by_name(&mut self, rule: &'static Deferred, opener: ObjectId, spellings: Vec<String>) {
        let Some(origin) = self.run.load_of(opener).map(|index| self.run.loads[index].clone()) else { return };
        let mode = Mode { global: rule.global, lazy: rule.lazy, deep: false };
        let mut attempts = Vec::new();
        for name in spellings {
            let outcome = self.run.process.dlopen(name.as_ref(), mode, opener);
            let is_done = outcome.is_ok();
            attempts.push((PathBuf::from(name), outcome));
            if is_done {
                break;
            }
        }
        // Success counts first, then a file that is there and fails, then the name that a SONAME would have.
        let telling = attempts.into_iter().min_by_key(|(name, outcome)| match outcome {
            Ok(_) => (0, 0),
            Err(failure) => {
                (1 + usize::from(is_absent(failure)), name.to_string_lossy().matches('.').count().abs_diff(2))
            }
        });
        let is_worth_recording = |(_, outcome): &(PathBuf, Result<_, Box<Failure>>)| {
            rule.role == Role::Part || !outcome.as_ref().is_err_and(|failure| is_absent(failure))
        };
        if let Some((request, outcome)) = telling.filter(is_worth_recording) {
            let load = Load::new(request, Purpose::Deferred(rule, opener), outcome);
            self.run.loads.push(Arc::new(Load {
                action: origin.action,
                mode,
                subject: origin.subject,
                importer: origin.importer,
                is_sure: origin.is_sure,
                is_on_use: origin.is_on_use,
                is_guess: origin.is_guess,
                ..load
            }));
        }
    }

    /// The names that the opener tries. One that needs a number that is not known is left out.
    fn spellings(&self, rule: &Deferred, opener: ObjectId, library: &str) -> Vec<String> {
        if rule.suffixes.is_empty() {
            return vec![library.to_owned()];
        }
        let environment = self.simulator.environment;
        let cuda = &self.simulator.cuda;
        let image = &self.run.process[opener].image;
        let version = cuda.version(image);
        let soname = || {
            let package = environment.native(environment.native_at(&image.location)?).package;
            let build = cuda.builds().iter().find(|build| build.package == package)?;
            let family = knowledge::cuda().family(library)?;
            match family.soname_suffix(build.cuda.major()) {
                Some(suffix) => Some(suffix.to_owned()),
                None if family.parts_must_match => Some(build.cudnn(environment)?.major().to_string()),
                None => None,
            }
        };
        let spell = |suffix: &String| {
            let own = image.name();
            let mut name = format!("{library}{suffix}").replace("{extension}", &own[text::stem(&own).len()..]);
            for (token, number) in
                ["{major}", "{minor}", "{patch}"].into_iter().zip(version.iter().flat_map(|version| version.numbers()))
            {
                name = name.replace(token, &number.to_string());
            }
            if name.contains("{soname}") {
                name = name.replace("{soname}", &soname()?);
            }
            (!name.contains('{')).then_some(name)
        };
        rule.suffixes.iter().filter_map(spell).collect()
    }
}
