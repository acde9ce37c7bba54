//! For each framework: what it was built for, and which copy of each CUDA library it will really load.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::sdk::{self, Sdk};
use crate::checks::Context;
use crate::cuda::Build;
use crate::knowledge::{self, Version};
use crate::loader::{Image, LoadError};
use crate::scenario::{Load, Run};
use crate::text;

#[derive(Serialize)]
pub struct Table {
    pub driver: Option<String>,
    pub gpus: Vec<String>,
    pub frameworks: Vec<Framework>,
    /// The development kits that a target without Python loads.
    pub sdks: Vec<Sdk>,
}

#[derive(Serialize)]
pub struct Framework {
    pub name: String,
    pub version: Option<String>,
    pub cuda: Option<String>,
    pub cudnn: Option<String>,
    pub least_driver: Option<String>,
    /// The targets of its machine code and its PTX.
    pub gpu_code: Vec<String>,
    /// How many pieces of code there are for each of those.
    pub gpu_code_counts: BTreeMap<String, usize>,
    /// The deployment's GPUs for which it has no code.
    pub unsupported_gpus: Vec<String>,
    pub libraries: Vec<Library>,
}

#[derive(Serialize)]
pub struct Library {
    pub family: String,
    pub name: String,
    pub version: Option<String>,
    /// `None` if it is not found.
    pub path: Option<String>,
    pub origin: Option<String>,
    pub found_through: Option<String>,
}

pub fn table(context: &Context, runs: &[Arc<Run>]) -> Table {
    let environment = context.environment;
    let is_for = |run: &Run, build: &Build| {
        let is_own = |load: &Arc<Load>| load.subject.is_some_and(|id| environment.native(id).package == build.package);
        if runs.len() == 1 { run.loads.iter().any(is_own) } else { run.imports(&build.top) }
    };
    let of_build = |build: &Build| {
        let own: Vec<&Arc<Run>> = runs.iter().filter(|run| is_for(run, build)).collect();
        (!own.is_empty()).then(|| framework(context, Some(build), &own))
    };
    let mut frameworks: Vec<Framework> = context.cuda.builds().iter().filter_map(of_build).collect();
    if frameworks.is_empty() {
        frameworks.extend(
            Some(framework(context, None, &runs.iter().collect::<Vec<_>>()))
                .filter(|all| !all.libraries.is_empty() || !all.gpu_code.is_empty()),
        );
    }
    let driver = runs.iter().find_map(|run| context.deployment.driver(&run.process));
    Table {
        driver: driver.map(|driver| driver.version.to_string()),
        gpus: context.deployment.gpus.iter().map(ToString::to_string).collect(),
        frameworks,
        sdks: if environment.interpreter.is_none() { sdk::of_libraries(context, loaded(runs)) } else { Vec::new() },
    }
}

fn loaded(runs: &[Arc<Run>]) -> impl Iterator<Item = &Path> {
    let processes = runs.iter().flat_map(|run| super::processes(run));
    processes.flat_map(|(process, ..)| process.ids().map(move |object| &*process[object].image.location))
}

/// Without a build, it is the target as a whole, such as a libtorch tree.
fn framework(context: &Context, build: Option<&Build>, runs: &[&Arc<Run>]) -> Framework {
    let environment = context.environment;
    let (mut libraries, mut images, mut runtime): (Vec<Library>, Vec<&Image>, Option<Version>) = Default::default();
    for (run, (process, first, failing)) in
        runs.iter().flat_map(|run| super::processes(run).map(move |found| (run, found)))
    {
        for object in process.ids().skip(first).map(|object| &process[object]) {
            let image = &*object.image;
            let Some(family) = context.simulator.traits(image).cuda_family else {
                let is_own = build.is_none_or(|build| {
                    environment
                        .native_at(&image.location)
                        .is_none_or(|id| environment.native(id).package == build.package)
                });
                images.extend(is_own.then_some(image));
                continue;
            };
            // The first scenario is the import's own, and decides the copy that the process keeps.
            let name = image
                .file
                .dynamic
                .soname
                .as_ref()
                .map_or_else(|| image.name(), |soname| soname.to_string_lossy().into_owned());
            let version = context.cuda.version(image);
            if runtime.is_none() && family.is_runtime() {
                runtime.clone_from(&version);
            }
            libraries.push(Library {
                family: family.title.clone(),
                name,
                version: version.filter(|version| version.numbers().len() > 1).map(|version| version.to_string()),
                path: Some(image.location.to_string_lossy().into_owned()),
                origin: Some(context.origin(&image.location)),
                found_through: object.found.describe(process),
            });
        }
        for error in
            failing.and_then(|index| run.loads[index].failure()).into_iter().flat_map(|failure| &failure.errors)
        {
            if let LoadError::MissingLibrary { name, .. } = error
                && let Some(family) = knowledge::cuda().family(&name.to_string_lossy())
            {
                libraries.push(Library {
                    family: family.title.clone(),
                    name: name.to_string_lossy().into_owned(),
                    version: None,
                    path: None,
                    origin: None,
                    found_through: None,
                });
            }
        }
    }
    libraries.sort_by(|a, b| (&a.name, a.path.is_none()).cmp(&(&b.name, b.path.is_none())));
    libraries.dedup_by(|a, b| a.name == b.name);
    let code =
        context.cuda.gpu_code(build.map(|build| build.package), &images).map(|(_, code)| code).unwrap_or_default();
    let distribution = build.map(|build| &environment.package(build.package).distribution);
    let cuda = build
        .map(|build| build.cuda.clone())
        .or(runtime)
        .or_else(|| images.iter().find_map(|image| context.cuda.static_runtime(image)));
    let mut gpu_code_counts = BTreeMap::new();
    code.iter().for_each(|(code, count)| *gpu_code_counts.entry(code.to_string()).or_default() += count);
    let unsupported =
        context.deployment.gpus.iter().filter(|gpu| !code.is_empty() && !code.keys().any(|code| gpu.runs(code)));
    Framework {
        name: distribution.map_or_else(|| "the target".to_owned(), |distribution| distribution.name.clone()),
        version: distribution.and_then(|distribution| distribution.version.as_ref()).map(ToString::to_string),
        cudnn: build.and_then(|build| build.cudnn(environment)).map(|version| version.to_string()),
        least_driver: cuda
            .as_ref()
            .and_then(|cuda| knowledge::cuda().toolkit.least_driver(cuda))
            .map(ToString::to_string),
        cuda: cuda.map(|version| version.to_string()),
        gpu_code: text::distinct(code.keys().map(ToString::to_string)),
        gpu_code_counts,
        unsupported_gpus: unsupported.map(ToString::to_string).collect(),
        libraries,
    }
}
