use std::path::{Path, PathBuf};

use super::Signature::{Hint, Message};
use super::{Cause, Change, Context, Cure, Detector, Edit, Failed, Fault, Harm, Probe, Rule};
use crate::files::Gap;
use crate::knowledge::{self, Role};
use crate::loader::{Candidate, Image, LoadError, ObjectId};
use crate::python::PackageId;
use crate::python::requirement::Requirement;
use crate::scenario::{Fate, Purpose};
use crate::text;

pub const RULE: Rule = Rule {
    name: "missing-library",
    summary: "A needed or dlopened library is not found",
    detects: "A library that a loaded file needs, or opens by name, and that the loader's search does not find. The \
        search is the real one: it starts from the interpreter, after what the package loads first. A plug-in that a \
        program names counts too. The GPU driver's libraries are never reported, because an image build has none.",
    harm: "The import fails with `cannot open shared object file`. For a plug-in that no import reaches this is only \
        a note, and for a guarded import or an optional GPU back end a warning.",
    example: "opencv-python in a slim image: `cv2.abi3.so` needs its bundled Qt, which needs `libGL.so.1` from the \
        system.",
    remedy: "Install the system package that holds the library, or reinstall the wheel that lost it. If it lies in \
        the environment, give the file that needs it a RUNPATH, or put its folder on `LD_LIBRARY_PATH`.",
    signatures: &[
        Hint("cannot open shared object file"),
        Hint("Error loading shared library"),
        // cuDNN says this of a part that is there and does not fit, too.
        Hint("Unable to load any of"),
        Hint("Could not load library"),
        Message("failed to open libnvrtc-builtins"),
    ],
    detectors: &[Detector::Failure(detect)],
};

fn detect(context: &Context, failed: &Failed) -> Vec<Fault> {
    let Some((requester, _)) = failed.missing().next() else { return Vec::new() };
    vec![match (requester, failed.load.purpose) {
        (None, Purpose::Import) if failed.load.subject.is_none() => standard_extension(context, &failed.load.request),
        (None, Purpose::PlugIn) => absent_plug_in(context, failed),
        _ => Missing::of(context, failed, requester).fault(),
    }]
}

/// The libraries that one load has not found.
struct Missing<'a> {
    context: &'a Context<'a>,
    failed: &'a Failed<'a>,
    /// The object that lists the first of them as needed. `None` if that is opened by name.
    requester: Option<ObjectId>,
    /// The requester, or else the object that opens the library on first use. `None` if Python code opens it.
    user: Option<ObjectId>,
    /// The names that Python code has tried for the library, the likeliest first.
    tried: Vec<String>,
    /// The libraries as they were asked for, and their file names.
    names: Vec<String>,
    file_names: Vec<String>,
}

impl<'a> Missing<'a> {
    fn of(context: &'a Context<'a>, failed: &'a Failed<'a>, requester: Option<ObjectId>) -> Self {
        let user = requester.or(failed.load.opener());
        let is_opened_by_python = user.is_none() && failed.load.purpose == Purpose::Library;
        let tried = if is_opened_by_python { tried_names(failed) } else { Vec::new() };
        let names = match tried.first() {
            Some(likeliest) => vec![likeliest.clone()],
            None => text::distinct(failed.missing().map(|(_, name)| name)),
        };
        let file_names = names.iter().map(|name| text::file_name(Path::new(name)).into_owned()).collect();
        Self { context, failed, requester, user, tried, names, file_names }
    }

    fn fault(&self) -> Fault {
        let Self { context, failed, .. } = self;
        let mut fault = Fault::new(&RULE, Harm::Absence, Cause::Library(String::new()), self.message())
            .involving(&failed.failure.process, self.user)
            .naming(&self.names);
        fault.causes = self.file_names.iter().map(|name| Cause::Library(text::unhashed(name))).collect();
        self.add_other_names(&mut fault);
        self.add_owner(&mut fault);
        self.add_deferred(&mut fault);
        let mut folders = Vec::new();
        for name in &self.file_names {
            self.add_cause(&mut fault, name, &mut folders);
        }
        fault.cures.extend(searches_within_tree(context, failed));
        if fault.cures.iter().any(|cure| matches!(cure, Cure::Provide(_))) {
            self.add_later_names(&mut fault);
            fault.cures.extend(self.bundler().map(Cure::Headless));
        }
        self.add_remarks(&mut fault);
        fault.trying((!folders.is_empty()).then(|| Change::AddPath(text::distinct(folders))))
    }

    /// The package whose Python code opens the library.
    fn importer(&self) -> Option<PackageId> {
        self.failed.load.importer.filter(|_| self.user.is_none())
    }

    fn user_image(&self) -> Option<&Image> {
        Some(&self.failed.failure.process[self.user?].image)
    }

    /// The distribution of the object that wants the library.
    fn bundler(&self) -> Option<PackageId> {
        self.context.distribution(&self.user_image()?.location)
    }

    fn message(&self) -> String {
        let Self { context, failed, .. } = self;
        // Where several objects lack something, only the file that brings them all can be said to need it all.
        let has_one_user = failed.missing().all(|(other, _)| other == self.requester);
        let named = if has_one_user { self.user } else { Some(ObjectId::at(failed.failure.first_added)) };
        let subject = match (named, self.importer()) {
            (Some(user), _) => context.object(&failed.failure.process, user),
            (None, Some(package)) => context.label(package),
            (None, None) if failed.load.site.is_some() => "the script".to_owned(),
            (None, None) => "the program".to_owned(),
        };
        let verb = if self.requester.is_some() { "needs" } else { "opens" };
        let is = if self.names.len() == 1 { "is" } else { "are" };
        format!("{subject} {verb} {}, which {is} not found", text::list(&self.file_names, 4))
    }

    fn add_other_names(&self, fault: &mut Fault) {
        let Some((first, others)) = self.tried.split_first() else { return };
        // A search that finds nothing raises nothing, and code that tries several names has caught the loader's words.
        if self.failed.load.searched.is_some() || !others.is_empty() {
            let symptom = format!("{first}: cannot open shared object file, or the package's own words for that");
            fault.symptom = Some(symptom);
        }
        let mut others = others.to_vec();
        others.retain(|name| knowledge::python().is_linux_library(name) && !name.starts_with("liblib"));
        if !others.is_empty() {
            fault.details.push(format!("It also tries {}.", text::list(&others, 6)));
        }
    }

    fn add_owner(&self, fault: &mut Fault) {
        let environment = self.context.environment;
        let owner = match (self.user_image(), self.importer()) {
            (Some(image), _) => Some(self.context.identity(&image.location)),
            (None, importer) => importer.map(|package| environment.package(package).distribution.name.clone()),
        };
        fault.variant_of = owner.map(|owner| (owner, text::family_name(&self.file_names[0])));
        fault.packages.extend(self.importer().filter(|&package| environment.package(package).is_installed));
    }

    /// Adds what `rules/` says of a library that compiled code opens on first use.
    fn add_deferred(&self, fault: &mut Fault) {
        let Purpose::Deferred(deferred, opener) = self.failed.load.purpose else { return };
        // All the parts that one library opens are missing for one reason.
        fault.causes.push(Cause::OpenedBy(text::family_name(&self.failed.failure.process[opener].image.name())));
        fault.cures.extend(deferred.advice.clone().map(Cure::Advice));
        if deferred.role == Role::BackEnd {
            // A framework that cannot do without CUDA loads its libraries when it is imported.
            let builds = self.context.cuda.builds();
            let frameworks = builds.iter().filter(|build| !build.framework.falls_back);
            fault.changes.extend(frameworks.map(|build| Change::ImportFirst(build.top.clone())));
        }
    }

    /// Says why one library is missing, and what cures that. `folders` gathers the folders that hold an unsearched copy.
    fn add_cause(&self, fault: &mut Fault, name: &str, folders: &mut Vec<PathBuf>) {
        let Self { context, failed, user, .. } = *self;
        if let Some((package, path)) = recorded_but_absent(context, name) {
            fault.packages.push(package);
            fault.details.push(format!(
                "{} lists {}, but the file is gone. Uninstalling a distribution that shared the path removes it for both.",
                context.label(package),
                context.short(&path)
            ));
            fault.cures.push(Cure::Reinstall(package));
        } else if let Some((wanted, installed)) = user.and_then(|user| wrong_release(context, failed, user, name)) {
            let Requirement { name, specifier, .. } = wanted;
            let cure = Cure::Pin(installed, specifier.clone());
            if !fault.cures.contains(&cure) {
                let label = context.label(installed);
                fault.packages.push(installed);
                fault.details.push(format!("Its package requires {name}{specifier}, but {label} is installed."));
                fault.cures.push(cure);
            }
        } else if let Some((specifier, installed)) =
            user.and_then(|user| other_conda_release(context, failed, user, name))
        {
            let label = context.label(installed);
            fault.packages.push(installed);
            fault.details.push(format!("Its package depends on {label}, which has that library under another SONAME."));
            fault.cures.extend((!specifier.is_empty()).then(|| Cure::Pin(installed, specifier)));
            fault.cures.extend(self.bundler().map(Cure::Upgrade));
        } else if let Some(copy) = unsearched_copy(context, failed, name) {
            if folders.is_empty() {
                fault.details.push(format!("There is a copy at {}, where nothing searches.", context.short(&copy)));
                fault.cures.extend(self.search_path_to(name, &copy));
            }
            folders.extend(copy.parent().map(Path::to_owned));
        } else if let Some(package) = self.bundler().filter(|_| text::unhashed(name) != name) {
            // Only the wheel that gave a library a hashed name has it.
            fault.cures.push(Cure::Reinstall(package));
        } else {
            fault.cures.push(Cure::Provide(name.to_owned()));
            // A library that no package is known to have may be one of the machine that built the wheel.
            if self.requester.is_some() && !is_known(name) {
                fault.cures.extend(self.bundler().map(Cure::Upgrade));
            }
        }
    }

    /// How the requester would have to be built to find a copy. `searches_within_tree` has this for the files of a tree.
    fn search_path_to(&self, name: &str, copy: &Path) -> Option<Cure> {
        let needer = &self.failed.failure.process[self.requester?].image;
        if self.context.environment.is_self_built(&needer.location) {
            return None;
        }
        let location = needer.location.clone();
        Some(match self.context.origin_path(&location, copy) {
            Some(path) => Cure::Build(location, Edit::SearchPath(path)),
            None => Cure::Rebuild(location, format!("link {} with a RUNPATH that leads to {name}", needer.name())),
        })
    }

    /// A wrapper stops at its first missing library, and would stop at the next one after that is installed.
    fn add_later_names(&self, fault: &mut Fault) {
        if self.tried.is_empty() {
            return;
        }
        let later = named_later(self.context, self.failed, &self.tried);
        if !later.is_empty() {
            fault.details.push(format!("The same file goes on to name {}, also not found.", text::list(&later, 6)));
            fault.cures.extend(later.into_iter().map(Cure::Provide));
        }
    }

    fn add_remarks(&self, fault: &mut Fault) {
        for error in &self.failed.failure.errors {
            if let LoadError::MissingLibrary { foreign, .. } = error
                && let Some((path, platform)) = foreign.first()
            {
                fault
                    .details
                    .push(format!("The search passed over {}, which is built for {platform}.", path.display()));
            }
        }
        if let Some(package) = absent_holder(self.context, &self.file_names) {
            fault
                .details
                .push(format!("{package} is not installed, so an import may stop earlier, with ModuleNotFoundError."));
            fault.probe = Probe::File;
        }
        if let Some(entry) = self.user_image().and_then(|image| stale_entry(self.context, &image.file)) {
            fault.details.push(format!("Its search path names {entry}, which does not exist."));
        }
    }
}

/// A library that a program names, and that its search does not find.
fn absent_plug_in(context: &Context, failed: &Failed) -> Fault {
    let environment = context.environment;
    let program = &failed.failure.process[ObjectId::PROGRAM].image;
    let request = &failed.load.request;
    let name = text::file_name(request).into_owned();
    let is_called =
        context.simulator.dlopen_calls(program).iter().flat_map(|call| &call.name).any(|own| request == own);
    let verb = if is_called { "opens" } else { "names" };
    let message = format!("{} {verb} {}, which is not found", program.name(), request.display());
    let fault = Fault::new(&RULE, Harm::Absence, Cause::Library(text::unhashed(&name)), message)
        .naming([request, &program.location])
        .probe(Probe::None);
    if !is_called && !environment.is_tree {
        let reason =
            format!("it may open {name} from a folder that it works out; name the whole tree to have that checked");
        let gap = environment.is_self_built(&program.location).then(|| Gap::new(&program.location, reason));
        return Fault { harm: Harm::Unknown, gap, ..fault };
    }
    match unsearched_copy(context, failed, &name) {
        Some(copy) if request.is_absolute() => fault
            .detail(format!("There is a copy at {}.", context.short(&copy)))
            .advice("install the tree where the program expects it, or have the program open the copy"),
        Some(copy) => fault
            .detail(format!("There is a copy at {}, where nothing searches.", context.short(&copy)))
            .trying(copy.parent().map(|folder| Change::AddPath(vec![folder.to_owned()])))
            .cures(context.search_within_tree(program, &[copy], &[])),
        None if knowledge::system().holding(&name).is_some() => fault.cures([Cure::Provide(name)]),
        None => fault.advice(format!("install {name} with the program, unless that can do without it")),
    }
}

/// For each file of a tree that lacks libraries which lie in the tree, the search path that leads to them.
fn searches_within_tree(context: &Context, failed: &Failed) -> Vec<Cure> {
    let process = &failed.failure.process;
    let mut cures = Vec::new();
    for needer in text::distinct(failed.missing().filter_map(|(needer, _)| needer)) {
        let image = &process[needer].image;
        if context.environment.is_self_built(&image.location) {
            let names = failed.missing().filter(|(other, _)| *other == Some(needer));
            let copies: Vec<PathBuf> = names.filter_map(|(_, name)| unsearched_copy(context, failed, &name)).collect();
            cures.extend(context.search_within_tree(image, &copies, &[]));
        }
    }
    cures
}

/// An extension of the standard library that is neither a file nor compiled into the interpreter.
fn standard_extension(context: &Context, file: &Path) -> Fault {
    let name = text::file_name(file);
    let module = text::stem(&name);
    let python = context.environment.interpreter.as_ref().map(ToString::to_string).unwrap_or_default();
    let message = format!("this {python} has no {module}, an extension of its standard library");
    Fault::new(&RULE, Harm::Absence, Cause::Library(module.to_owned()), message)
        .naming([file])
        .symptom(format!("ModuleNotFoundError: No module named '{module}'"))
        .advice("reinstall this Python; if it is built from source, first install the headers that the module needs")
}

/// The names under which code looks for one library, the most telling first: a SONAME, then a name for the linker.
fn tried_names(failed: &Failed) -> Vec<String> {
    let loads = failed.run.alternatives(failed.index).failed.into_iter().map(|index| &failed.run.loads[index]);
    let mut loads: Vec<_> = loads.filter(|load| load.is_absent()).collect();
    let is_known = |name: &str| knowledge::system().holding(name).is_some();
    loads.sort_by_cached_key(|load| {
        let name = text::file_name(&load.request);
        // A search for the name of a file never finds one, so it says least about what is wanted.
        let is_futile = load.searched.as_deref() == Some(&*name);
        (!load.names_linux_library(), is_futile, name.ends_with(".so"), !is_known(&name), name.starts_with("liblib"))
    });
    text::distinct(loads.into_iter().map(|load| load.request.to_string_lossy().into_owned()))
}

/// The other system libraries that the source spells out and that are not found. The import ends at the first, so
/// without these its user would learn of them one at a time.
fn named_later(context: &Context, failed: &Failed, tried: &[String]) -> Vec<String> {
    if failed.load.fate != Some(Fate::EndsImport) {
        return Vec::new();
    }
    let Some(site) = failed.load.site.as_ref() else {
        return Vec::new();
    };
    let source = context.environment.files.read_text(&site.file).unwrap_or_default();
    let is_absent = |name: &&str| {
        name.contains(".so.")
            && knowledge::system().holding(name).is_some()
            && !tried.iter().any(|own| text::family_name(own) == text::family_name(name))
            && failed.failure.process.copies(ObjectId::PROGRAM, name.as_ref()).next().is_none()
    };
    let literals = source.split(['"', '\'']).filter(|literal| literal.starts_with("lib"));
    text::distinct(literals).into_iter().filter(is_absent).map(str::to_owned).collect()
}

/// A usable copy in the environment, or beside a file of the failed load. A common system library is
/// better installed than borrowed from another package.
fn unsearched_copy(context: &Context, failed: &Failed, name: &str) -> Option<PathBuf> {
    let process = &failed.failure.process;
    let beside = process
        .ids()
        .skip(failed.failure.first_added)
        .map(|object| process[object].image.location.with_file_name(name));
    let mut copies = context.installed_copies(name).into_iter().chain(beside);
    let is_borrowed = |path: &Path| {
        let owner = context.environment.owner(path).map(|id| context.environment.package(id));
        knowledge::system().holding(name).is_some() && owner.is_none_or(|owner| owner.distribution.has_code)
    };
    copies.find(|path| matches!(process.system.candidate(path), Candidate::Usable(_)) && !is_borrowed(path))
}

/// A requirement of `user`'s package that is violated by a distribution with another release of the library.
fn wrong_release<'a>(
    context: &'a Context,
    failed: &Failed,
    user: ObjectId,
    name: &str,
) -> Option<(&'a Requirement, PackageId)> {
    let environment = context.environment;
    let family = text::family_name(name);
    let is_other_release = |name_there: String| name_there != name && text::family_name(&name_there) == family;
    let user = context.distribution(&failed.failure.process[user].image.location)?;
    environment.violations(user).find(|&(_, installed)| {
        environment.package(installed).natives.iter().any(|&id| is_other_release(environment.native(id).name()))
    })
}

/// A conda package that the user's depends on, and that has another release of the library. The specifier is that of the
/// dependency, unless the installed release meets it.
fn other_conda_release(context: &Context, failed: &Failed, user: ObjectId, name: &str) -> Option<(String, PackageId)> {
    let environment = context.environment;
    let family = text::family_name(name);
    let owners = environment.owners(&failed.failure.process[user].image.location);
    let mut depends = owners.flat_map(|owner| &environment.package(owner).distribution.depends);
    depends.find_map(|line| {
        let mut words = line.split_whitespace();
        let wanted = words.next()?;
        let specifier = words.next().unwrap_or_default();
        let (installed, package) = environment
            .packages()
            .find(|(_, package)| package.distribution.is_conda_record() && package.distribution.name == wanted)?;
        let names: Vec<_> = package.distribution.files.iter().map(|file| text::file_name(&file.path)).collect();
        let has_other = names.iter().any(|own| text::family_name(own) == family) && names.iter().all(|own| own != name);
        let is_violated = Requirement::new(wanted, specifier).excludes(package.distribution.version.as_ref()?);
        has_other.then(|| (if is_violated { specifier } else { "" }.to_owned(), installed))
    })
}

fn is_known(library: &str) -> bool {
    knowledge::system().holding(library).is_some()
        || knowledge::cuda().family(library).is_some()
        || knowledge::python().holders.iter().any(|holder| holder.holds(library))
}

fn absent_holder(context: &Context, names: &[String]) -> Option<&'static str> {
    let environment = context.environment;
    let holder = knowledge::python().holders.iter().find(|holder| names.iter().any(|name| holder.holds(name)))?;
    (environment.interpreter.is_some() && !environment.has_module(&holder.package)).then_some(&holder.package)
}

fn recorded_but_absent(context: &Context, name: &str) -> Option<(PackageId, PathBuf)> {
    let environment = context.environment;
    environment.recorded_as(name).iter().find(|(_, path)| !environment.files.is_file(path)).cloned()
}

fn stale_entry(context: &Context, file: &crate::elf::ElfFile) -> Option<String> {
    let list = file.dynamic.search_list()?.to_string_lossy();
    list.split(':')
        .find(|entry| entry.starts_with('/') && !context.environment.files.is_folder(entry.as_ref()))
        .map(str::to_owned)
}
