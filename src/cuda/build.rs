//! What a framework was built for.

use std::path::{Path, PathBuf};

use super::identity;
use crate::files::Gap;
use crate::knowledge::{self, Framework, Stated, Version};
use crate::python::{Environment, PackageId};
use crate::text;

pub struct Build {
    pub framework: &'static Framework,
    /// Its top-level import name.
    pub top: String,
    pub package: PackageId,
    /// It has no minor if the framework states only the major.
    pub cuda: Version,
}

impl Build {
    pub fn cudnn(&self, environment: &Environment) -> Option<Version> {
        let reader = Reader::new(environment, &self.top, self.package, "cudnn")?;
        // One that states none has it in `rules/`, as the least that it accepts.
        let release = environment.package(self.package).distribution.version.as_ref();
        let demanded = || knowledge::frameworks().demand(&self.top, reader.family, release?)?.least.clone();
        self.framework.cudnn.iter().find_map(|stated| reader.read(stated)).or_else(demanded)
    }
}

/// The builds, and the files that would state their versions and cannot be read.
pub(super) fn find(environment: &Environment) -> (Vec<Build>, Vec<Gap>) {
    let mut tops: Vec<(&str, PackageId)> =
        environment.natives().map(|(_, native)| (native.top.as_str(), native.package)).collect();
    tops.sort();
    tops.dedup_by_key(|(top, _)| *top);
    let mut gaps = Vec::new();
    let build = |(top, package): (&str, PackageId)| {
        let framework =
            knowledge::frameworks().frameworks.iter().find(|framework| text::matches(&framework.package, top))?;
        let reader = Reader::new(environment, top, package, &knowledge::cuda().runtime.family)?;
        gaps.extend(framework.cuda.iter().chain(&framework.cudnn).filter_map(|stated| reader.gap(stated)));
        let cuda = framework.cuda.iter().find_map(|stated| reader.read(stated))?;
        Some(Build { framework, top: top.to_owned(), package, cuda })
    };
    (tops.into_iter().filter_map(build).collect(), gaps)
}

/// The first version that the files around a folder state. A SONAME counts if it is that of the CUDA runtime.
pub fn stated_version(environment: &Environment, folder: &Path, places: &[Stated]) -> Option<Version> {
    let reader =
        Reader { environment, folder: folder.to_owned(), package: None, family: &knowledge::cuda().runtime.family };
    places.iter().find_map(|stated| reader.read(stated))
}

/// Reads the version of one library family from one package, or from a folder outside any.
struct Reader<'a> {
    environment: &'a Environment,
    folder: PathBuf,
    package: Option<PackageId>,
    family: &'a str,
}

impl<'a> Reader<'a> {
    fn new(environment: &'a Environment, top: &str, package: PackageId, family: &'a str) -> Option<Self> {
        Some(Self { environment, folder: environment.package_folder(top)?, package: Some(package), family })
    }

    fn gap(&self, stated: &Stated) -> Option<Gap> {
        let (Stated::Text { file, .. } | Stated::Local(file)) = stated else { return None };
        self.environment.files.optional_text(&self.folder.join(file)).err()
    }

    fn read(&self, stated: &Stated) -> Option<Version> {
        let Environment { files, store, .. } = self.environment;
        let distribution = self.package.map(|package| &self.environment.package(package).distribution);
        let elf = |file: &str| store.open(files, &self.folder.join(file)).ok();
        let after = |file: &str, key: &str| {
            first_number(
                format!("\n{}", files.optional_text(&self.folder.join(file)).ok()??)
                    .split_once(key)?
                    .1
                    .lines()
                    .next()?,
            )
        };
        match stated {
            Stated::Text { file, key } => after(file, key),
            Stated::Local(file) => {
                after(file, "+cu").and_then(|digits| Version::from_numbers(&[digits.major() / 10, digits.major() % 10]))
            }
            Stated::Returned { file, function } => {
                identity::toolkit_release(identity::returned(&*elf(file)?, function)?)
            }
            Stated::Rodata { file, key } => elf(file)?.search(".rodata", format!("{key}\0").as_bytes(), |rest| {
                Version::parse(str::from_utf8(rest.split(|&byte| byte == 0).next()?).ok()?)
            }),
            Stated::Needed(file) => elf(file)?.needed().map(|name| name.to_string_lossy()).find_map(|name| {
                if knowledge::cuda().family(&name).is_none_or(|family| family.name != self.family) {
                    return None;
                }
                let version = identity::version_in_name(&name)?;
                // Only the runtimes before CUDA 11 have a minor in their SONAME that means anything.
                if version.major() < 11 { Some(version) } else { Version::from_numbers(&[version.major()]) }
            }),
            Stated::Requirement(pattern) => distribution?
                .requirements
                .iter()
                .filter(|wanted| text::matches(pattern, &wanted.name))
                .find_map(|wanted| wanted.pin()),
            Stated::Name => {
                first_number(distribution?.name.split_once("cuda")?.1).filter(|version| version.major() < 100)
            }
        }
    }
}

fn first_number(text: &str) -> Option<Version> {
    let start = &text[text.find(|character: char| character.is_ascii_digit())?..];
    Version::from_numbers(Version::parse(start)?.numbers())
}
