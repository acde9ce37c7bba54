//! Holds a wheel to the policy of its own platform tag.
//!
//! The files may well load here, and on most systems that users have, so these faults are warnings.

use std::cmp::Reverse;

use object::elf::STB_WEAK;

use super::RULE;
use super::needs::{self, Ceiling};
use crate::checks::{Cause, Context, Edit, Fault, Harm};
use crate::elf::{ElfFile, Name};
use crate::knowledge::{self, Allowed, PolicyFamily, Release};
use crate::python::{Native, Package, PlatformTag};
use crate::text;

/// One file of a wheel, under the tag for its platform.
struct Member<'a> {
    context: &'a Context<'a>,
    package: &'a Package,
    native: &'a Native,
    file: &'a ElfFile,
}

pub(super) fn detect(context: &Context) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut excesses = Vec::new();
    for (native, file) in context.own_files() {
        let member = Member { context, package: context.environment.package(native.package), native, file };
        let tag = member.package.platform_tag(file.platform);
        if tag.is_some() || member.package.stable_abi().is_some() {
            faults.extend(member.libpython());
        }
        let Some(tag) = tag else { continue };
        faults.extend(member.outside_libraries(&tag));
        faults.extend(member.banned_symbols(&tag));
        excesses.extend(member.versions(&tag).into_iter().map(|(met, fault)| (met, fault, native, file, tag.clone())));
    }
    // The file that needs most tells a package's finding.
    excesses.sort_by_key(|(met, ..)| Reverse(met.clone()));
    for (_, fault, native, file, tag) in &excesses {
        let mut fault = fault.clone();
        let wheel = context.environment.package(native.package).wheel.as_ref();
        let most = excesses.iter().find(|(_, _, other, ..)| other.package == native.package);
        if let Some((wheel, (Allowed::From(release), ..))) = wheel.zip(most) {
            let release = knowledge::policies().governing(tag.family, release).unwrap_or(release);
            fault = fault.advice(format!(
                "give the wheel the tag that it meets: `wheel tags --remove --platform-tag manylinux_{}_{}_{} {}`",
                release.major(),
                release.minor(),
                file.platform,
                wheel_word(context, &wheel.path)
            ));
        }
        faults.push(fault.advice(format!("build it in the image for {}, without those symbols", tag.text)));
    }
    faults
}

/// A wheel as a word of a command.
fn wheel_word(context: &Context, wheel: &std::path::Path) -> String {
    let shown = context.short(wheel);
    text::shell_word(if shown.starts_with('-') { format!("./{shown}") } else { shown })
}

impl Member<'_> {
    /// A fault for each series of versions, with the tag that would allow it.
    fn versions(&self, tag: &PlatformTag) -> Vec<(Allowed, Fault)> {
        let policies = knowledge::policies();
        let architecture = self.file.platform.to_string();
        let oldest = Release::manylinux(tag.release.clone());
        let above = |name: &str| match knowledge::glibc().release(name) {
            // A file for glibc in a musllinux wheel is reported for its libraries.
            _ if tag.family != PolicyFamily::Manylinux || !oldest.lacks(&architecture, name) => None,
            Some(release) => Some(Allowed::From(release)),
            None => policies.version(tag.family, &architecture, name),
        };
        let is_systems =
            |library: &str| !self.is_bundled(library) && (is_loader(library) || self.is_ever_allowed(tag, library));
        let needs = self.file.versions.needed.iter().filter(|need| {
            !need.is_weak && need.file.as_ref().is_some_and(|library| is_systems(&library.to_string_lossy()))
        });
        let number = |name: &str| knowledge::Version::parse(&name[needs::series(name).len()..]);
        let excess = needs::ranked(needs.map(|need| need.name.as_str()), |name| Some((above(name)?, number(name))));
        let fault = |series: &str| {
            let excess: Vec<&str> = excess.iter().copied().filter(|name| needs::series(name) == series).collect();
            let limit = Ceiling { words: format!("what its tag {} allows", tag.text), harm: Harm::Unportable };
            Some((above(excess.first()?)?, needs::fault(self.context, self.native, self.file, &excess, limit)?))
        };
        text::distinct(excess.iter().map(|name| needs::series(name))).into_iter().filter_map(fault).collect()
    }

    fn outside_libraries(&self, tag: &PlatformTag) -> Option<Fault> {
        let policies = knowledge::policies();
        let release = policies.governing(tag.family, &tag.release).unwrap_or(&tag.release);
        let is_outside = |name: &String| {
            let is_own_libc = is_loader(name) && name.contains("musl") == (tag.family == PolicyFamily::Musllinux);
            !is_own_libc
                && policies.library(tag.family, name) > Allowed::From(release.clone())
                && !self.is_bundled(name)
                && !is_libpython(name)
                && !knowledge::cuda().driver.provides_library(name.as_ref())
                && !self.may_come_from_dependency(name)
        };
        let names: Vec<String> = self.needed().filter(is_outside).collect();
        let user = self.context.describe(&self.native.location);
        let cause = Cause::Library(text::unhashed(names.first()?));
        let list = text::list(&names, 4);
        let tag = &tag.text;
        let message = format!("{user} needs {list}, which the wheel does not hold and its tag {tag} does not promise");
        let mut fault =
            Fault::new(&RULE, Harm::Unportable, cause, message).naming([&self.native.location]).naming(&names);
        fault.causes = names.iter().map(|name| Cause::Library(text::unhashed(name))).collect();
        let wheel =
            self.package.wheel.as_ref().map_or("WHEEL".to_owned(), |wheel| wheel_word(self.context, &wheel.path));
        Some(
            fault
                .advice(format!("bundle what it needs, and ship the result in its place: `auditwheel repair {wheel}`")),
        )
    }

    fn banned_symbols(&self, tag: &PlatformTag) -> Option<Fault> {
        let policies = knowledge::policies();
        let symbols = self.file.symbols().ok()?;
        let release = policies.governing(tag.family, &tag.release)?;
        // One with a version is reported for that, if the policy lacks it.
        let is_used = |name: &&str| {
            symbols.imports_named(Name::new(name)).any(|symbol| symbol.bind != STB_WEAK && symbol.version_index() < 2)
        };
        let used = |library: String| {
            let names: Vec<&str> = policies.banned(tag.family, release, &library).into_iter().filter(is_used).collect();
            (!names.is_empty() && !self.is_bundled(&library)).then_some((library, names))
        };
        let (library, mut names) = self.needed().find_map(used)?;
        names.sort_unstable();
        let location = &self.native.location;
        let list = text::list(&names, 4);
        let user = self.context.describe(location);
        let message = format!("{user} takes {list} from {library}, which its tag {} does not promise", tag.text);
        let cause = Cause::Limit(format!("{library} "), self.context.identity(location));
        let fault = Fault::new(&RULE, Harm::Unportable, cause, message).naming([location]).symbols(names);
        Some(fault.advice(format!("do without those symbols, or link a private copy of {library}")))
    }

    /// A wheel may bundle one for a program of its own, which is no extension.
    fn libpython(&self) -> Option<Fault> {
        let name =
            self.needed().find(|name| is_libpython(name) && (self.native.is_module() || !self.is_bundled(name)))?;
        let location = &self.native.location;
        let message =
            format!("{} links to {name}, which its wheel's tag does not promise", self.context.describe(location));
        let fault = Fault::new(&RULE, Harm::Unportable, Cause::Library(text::unhashed(&name)), message)
            .naming([location])
            .naming([&name])
            .detail("Many interpreters are linked statically. There it is missing, or is loaded as a second Python.");
        Some(fault.edits(location, [Edit::UnlinkPython]))
    }

    fn needed(&self) -> impl Iterator<Item = String> {
        let needed = self.file.dynamic.dependencies.iter().filter(|dependency| !dependency.is_optional);
        needed.map(|dependency| text::file_name(dependency.name.as_ref()).into_owned())
    }

    fn is_ever_allowed(&self, tag: &PlatformTag, library: &str) -> bool {
        knowledge::policies().library(tag.family, library) != Allowed::Never
    }

    fn is_bundled(&self, library: &str) -> bool {
        self.context.environment.natives_named(library).iter().any(|id| self.package.natives.contains(id))
    }

    /// A dependency that is not installed may bring any library that is not commonly the system's.
    fn may_come_from_dependency(&self, library: &str) -> bool {
        let environment = self.context.environment;
        let dependencies = environment.with_dependencies(self.native.package);
        let mut holders = environment.natives_named(library).iter().map(|&id| environment.native(id).package);
        let mut requirements = self.package.distribution.requirements.iter();
        let is_absent = requirements.any(|wanted| environment.installed(&wanted.name).is_none());
        holders.any(|holder| dependencies.contains(&holder))
            || (is_absent && knowledge::system().holding(library).is_none() && !knowledge::system().is_base(library))
    }
}

/// The loader of either C library, or musl under the name that Alpine gives it.
fn is_loader(name: &str) -> bool {
    ["ld-linux", "ld64.so.", "ld-musl-", "libc.musl-"].iter().any(|lead| name.starts_with(lead))
}

fn is_libpython(name: &str) -> bool {
    name.strip_prefix("libpython").is_some_and(|rest| rest.starts_with(['2', '3']))
}
