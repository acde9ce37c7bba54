//! What NVIDIA's container toolkit makes of an image's variables when it starts a container with a GPU.

use std::cmp::Ordering;

use super::deployment::{Deployment, Gpu};
use crate::knowledge::{self, Version};
use crate::machine::Machine;

pub const CAPABILITIES: &str = "NVIDIA_DRIVER_CAPABILITIES";
pub const DISABLE_REQUIRE: &str = "NVIDIA_DISABLE_REQUIRE";

/// A requirement of an image that the deployment surely does not meet.
pub struct Unmet {
    pub variable: String,
    /// Its first alternative, which is the one that the toolkit prints.
    pub condition: String,
}

/// A variable as the image sets it. The toolkit runs before the entrypoint does.
fn variable(machine: &Machine, name: &str) -> Option<String> {
    machine.inherited(name).map(|value| value.to_string_lossy().into_owned())
}

/// The CUDA release of an image from before there were requirements. It requires that, and gets every capability.
fn legacy_release(machine: &Machine) -> Option<(u64, u64)> {
    let release = Version::parse(&variable(machine, "CUDA_VERSION")?)?.release();
    variable(machine, "NVIDIA_REQUIRE_CUDA").is_none().then_some(release)
}

/// The capabilities that an image asks for, if they lack this one.
pub fn capabilities_without(machine: &Machine, wanted: &str) -> Option<String> {
    let asked = match variable(machine, CAPABILITIES) {
        Some(asked) => asked,
        None if legacy_release(machine).is_some() => return None,
        None => knowledge::cuda().container.default_capabilities.join(","),
    };
    (!asked.split(',').any(|one| [wanted, "all"].contains(&one.trim()))).then_some(asked)
}

/// The words of a requirement are alternatives, and commas join the conditions of one.
pub fn unmet_requirement(machine: &Machine, deployment: &Deployment) -> Option<Unmet> {
    if variable(machine, DISABLE_REQUIRE).is_some_and(|value| ["1", "t", "true"].contains(&&*value.to_lowercase())) {
        return None;
    }
    let driver = deployment.installed_driver().map(|driver| driver.version);
    let gpus: Vec<Option<&Gpu>> =
        if deployment.gpus.is_empty() { vec![None] } else { deployment.gpus.iter().map(Some).collect() };
    let fails_on = |requirement: &str, gpu: Option<&Gpu>| {
        let fails = |condition: &str| holds(condition, driver.as_ref(), gpu) == Some(false);
        requirement.split_whitespace().all(|alternative| alternative.split(',').any(fails))
    };
    let names = machine.variables().keys().filter_map(|name| name.to_str());
    let names = names.filter(|name| name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK"));
    let legacy = legacy_release(machine).map(|(major, minor)| ("CUDA_VERSION", format!("cuda>={major}.{minor}")));
    let mut requirements = names.filter_map(|name| Some((name, variable(machine, name)?))).chain(legacy);
    let (name, requirement) =
        requirements.find(|(_, requirement)| gpus.iter().any(|&gpu| fails_on(requirement, gpu)))?;
    Some(Unmet { variable: name.to_owned(), condition: requirement.split_whitespace().next()?.to_owned() })
}

/// Whether a condition such as `driver>=535` holds. `None` if that is not known.
fn holds(condition: &str, driver: Option<&Version>, gpu: Option<&Gpu>) -> Option<bool> {
    let facts = knowledge::cuda();
    let is_operator = |character: char| "<>=!".contains(character);
    let (name, rest) = condition.split_at(condition.find(is_operator)?);
    let (operator, wanted) = rest.split_at(rest.find(|character| !is_operator(character))?);
    let own = match name {
        "cuda" => facts.toolkit.release_of(driver?)?.clone(),
        "driver" => driver?.clone(),
        "arch" => Version::from_numbers(&[gpu?.capability / 10, gpu?.capability % 10].map(u64::from))?,
        // A model tells only whether its brand is one of those for consumers.
        "brand" if operator == "=" => {
            let is_wanted =
                facts.container.consumer_brands.iter().any(|brand| wanted.to_lowercase().starts_with(brand));
            return (facts.compat.is_refused_by(gpu?.model.as_ref()?) != is_wanted).then_some(false);
        }
        _ => return None,
    };
    let wanted = Version::parse(wanted)?;
    // A branch that is given alone does not say which release of it.
    if own.numbers().len() == 1 && wanted.numbers().len() > 1 && own.major() == wanted.major() {
        return None;
    }
    Some(match own.cmp(&wanted) {
        Ordering::Less => ["<", "<=", "!="].contains(&operator),
        Ordering::Equal => ["=", "<=", ">="].contains(&operator),
        Ordering::Greater => [">", ">=", "!="].contains(&operator),
    })
}
