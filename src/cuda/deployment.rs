//! The machine that the environment will run on: its driver and its GPUs.

use std::str::FromStr;

use super::driver::Driver;
use crate::elf::fatbin::GpuCode;
use crate::knowledge::{self, Version};
use crate::loader::Process;
use crate::machine::Machine;
use crate::text;

/// The value of `--cuda-driver`. `None` inside is "unknown".
#[derive(Clone, Debug)]
pub struct DriverChoice(Option<Version>);

impl FromStr for DriverChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self(None));
        }
        let is_driver = |version: &Version| {
            text.chars().all(|character| character.is_ascii_digit() || character == '.')
                && version.numbers().len() == text.split('.').count()
                && version.numbers().len() <= 3
                && (100..10_000).contains(&version.major())
        };
        match Version::parse(text).filter(is_driver) {
            Some(version) => Ok(Self(Some(version))),
            None => Err("expected a driver version as nvidia-smi prints it (535.104.05, 570.26 or 580, not a CUDA \
                         version), or `none`"
                .to_owned()),
        }
    }
}

/// The value of `--gpu`. `None` inside is "unknown".
#[derive(Clone, Debug)]
pub struct GpuChoice(Option<Gpu>);

impl FromStr for GpuChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        if lower == "none" {
            return Ok(Self(None));
        }
        let numbered = match lower.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse().ok(),
            Some(_) => None,
            None => lower
                .strip_prefix("sm")
                .and_then(|rest| rest.trim_start_matches('_').trim_end_matches(['a', 'f']).parse().ok()),
        };
        let gpu = numbered
            .filter(|capability| (20..300).contains(capability))
            .map(|capability| Gpu { capability, model: None });
        gpu.or_else(|| Gpu::named(text)).map(|gpu| Self(Some(gpu))).ok_or_else(|| {
            "expected a target (sm_90), a compute capability (9.0), a model (H100, A100, RTX 4090), or `none`"
                .to_owned()
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    /// The compute capability times ten.
    pub capability: u32,
    pub(super) model: Option<String>,
}

impl Gpu {
    fn named(model: &str) -> Option<Self> {
        Some(Self { capability: knowledge::cuda().gpu.capability(model)?, model: Some(model.trim().to_owned()) })
    }

    pub fn runs(&self, code: &GpuCode) -> bool {
        let is_same_major = self.capability / 10 == code.capability / 10;
        match code.suffix {
            _ if self.is_target_of(code) => true,
            Some('a') => false,
            None if code.is_ptx => self.capability >= code.capability,
            _ => is_same_major && self.capability >= code.capability,
        }
    }

    /// Whether it runs some machine code only across the line between Jetson's GPUs and others, where NVIDIA makes
    /// no promise.
    pub fn is_unpromised(&self, code: &GpuCode, driver: Option<&Driver>) -> bool {
        let jetson = &knowledge::cuda().jetson;
        let has_joined = driver.is_some_and(|driver| !driver.is_older_than(&jetson.joins_from));
        let is_across = jetson.capabilities.contains(&code.capability)
            || (jetson.capabilities.contains(&self.capability) && !has_joined);
        !code.is_ptx && !self.is_target_of(code) && is_across
    }

    fn is_target_of(&self, code: &GpuCode) -> bool {
        let renamed = knowledge::cuda().jetson.renamed;
        self.capability == code.capability || (renamed.contains(&self.capability) && renamed.contains(&code.capability))
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.model {
            Some(model) => write!(formatter, "{model} (sm_{})", self.capability),
            None => write!(formatter, "sm_{}", self.capability),
        }
    }
}

#[derive(Clone, Default)]
pub struct Deployment {
    stated_driver: Option<DriverChoice>,
    kernel_module: Option<Version>,
    pub gpus: Vec<Gpu>,
    /// Whether the user named the GPUs. This machine's own give only warnings.
    pub are_gpus_stated: bool,
}

impl Deployment {
    pub fn new(machine: &Machine, driver: Option<DriverChoice>, gpus: &[GpuChoice]) -> Self {
        let found = || machine.gpu_models().iter().filter_map(|model| Gpu::named(model)).collect();
        Self {
            kernel_module: machine.driver_module_version().and_then(|text| Version::parse(&text)),
            stated_driver: driver,
            gpus: text::distinct::<Gpu>(if gpus.is_empty() {
                found()
            } else {
                gpus.iter().filter_map(|gpu| gpu.0.clone()).collect::<Vec<_>>()
            }),
            are_gpus_stated: !gpus.is_empty(),
        }
    }

    /// Whether anything says that there is a GPU.
    pub fn has_gpu(&self) -> bool {
        self.installed_driver().is_some() || !self.gpus.is_empty()
    }

    /// The driver that a process would meet. The runtime judges the library, which a compatibility
    /// package can make newer than the kernel module.
    pub fn driver(&self, process: &Process) -> Option<Driver> {
        if self.stated_driver.is_none()
            && let Some(found) = Driver::found(process)
        {
            return Some(found);
        }
        // With a stated driver, any other library is this machine's own, and says nothing of the deployment.
        let installed = self.installed_driver()?;
        let compat = Driver::compat(process, &installed);
        Some(compat.filter(|compat| self.refusal(process, compat, &installed).is_none()).unwrap_or(installed))
    }

    /// The library of a compatibility package that a process would meet, and why that cannot work.
    pub fn refused_compat(&self, process: &Process) -> Option<(Driver, Refusal<'_>)> {
        let installed = self.installed_driver()?;
        let compat = Driver::compat(process, &installed)?;
        self.refusal(process, &compat, &installed).map(|refusal| (compat, refusal))
    }

    /// The kernel module of the deployment, whose version `nvidia-smi` prints.
    pub fn installed_driver(&self) -> Option<Driver> {
        let version = self.stated_driver.as_ref().map_or(&self.kernel_module, |DriverChoice(stated)| stated);
        Some(Driver { version: version.clone()?, library: None })
    }

    fn refusal(&self, process: &Process, compat: &Driver, installed: &Driver) -> Option<Refusal<'_>> {
        if compat.is_older_than(&installed.version) {
            return Some(Refusal::NewerDriver(installed.version.clone()));
        }
        let refuses =
            |gpu: &&Gpu| gpu.model.as_ref().is_some_and(|model| knowledge::cuda().compat.is_refused_by(model));
        let is_upgrade = compat.version.major() > installed.version.major();
        if is_upgrade && !compat.runs_over(process, installed) {
            return Some(Refusal::Branch(installed.version.major()));
        }
        if is_upgrade { self.gpus.iter().find(refuses).map(Refusal::Gpu) } else { None }
    }
}

/// What keeps a compatibility package from working.
pub enum Refusal<'a> {
    NewerDriver(Version),
    /// It does not list the driver's branch.
    Branch(u64),
    Gpu(&'a Gpu),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_read_in_every_accepted_form() {
        for (text, capability) in [
            ("sm_90", 90),
            ("SM90a", 90),
            ("9.0", 90),
            ("12.0", 120),
            ("h100", 90),
            ("NVIDIA A100-SXM4-80GB", 80),
            ("rtx4090", 89),
            ("A10G", 86),
            ("RTX 6000 Ada Generation", 89),
            ("Quadro RTX 6000", 75),
            ("NVIDIA RTX A3000", 86),
            ("NVIDIA T1000 8GB", 75),
            ("Jetson T5000", 110),
            ("Jetson Nano", 53),
            ("Jetson Orin Nano", 87),
            ("Orin (nvgpu)", 87),
            ("NVIDIA TITAN X (Pascal)", 61),
            ("GeForce GTX TITAN X", 52),
            ("GeForce GTX TITAN Black", 35),
        ] {
            assert_eq!(text.parse::<GpuChoice>().unwrap().0.unwrap().capability, capability, "{text}");
        }
        for text in ["", "90", "sm_", "9.10", "sm_9", "banana"] {
            assert!(text.parse::<GpuChoice>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_cuda_version_is_no_driver() {
        for text in ["12.4", "535.", "535.x", "", "v535", "535.1.2.3"] {
            assert!(text.parse::<DriverChoice>().is_err(), "{text}");
        }
        assert_eq!("535.104.05".parse::<DriverChoice>().unwrap().0.unwrap().to_string(), "535.104.05");
    }

    #[test]
    fn code_runs_as_the_compatibility_rules_say() {
        let runs_on = |is_ptx, capability, suffix| {
            let code = GpuCode { is_ptx, capability, suffix, ptx_version: (0, 0), is_zstd: false };
            [86, 90, 100, 103, 110, 120]
                .into_iter()
                .filter(|&capability| Gpu { capability, model: None }.runs(&code))
                .collect::<Vec<_>>()
        };
        assert_eq!(runs_on(false, 80, None), [86]);
        assert_eq!(runs_on(true, 90, None), [90, 100, 103, 110, 120]);
        assert_eq!(runs_on(true, 100, Some('a')), [100]);
        assert_eq!(runs_on(true, 100, Some('f')), [100, 103]);
        assert_eq!(runs_on(false, 101, Some('a')), [110]);
    }
}
