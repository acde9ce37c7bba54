//! What is not a file of the target: variables, the CPU, the driver and the GPUs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const NVIDIA: &str = "/proc/driver/nvidia";

/// The default is a machine of which nothing is known, as that of a root is.
#[derive(Clone, Default)]
pub struct Machine {
    is_native: bool,
    variables: BTreeMap<OsString, OsString>,
    changes: BTreeMap<String, VariableOrigin>,
}

/// How a variable came to differ from what the shell or the container engine sets.
#[derive(Clone)]
pub struct VariableOrigin {
    /// The file that sets it: a launcher, an activation script, a kernel's description.
    pub setter: PathBuf,
    /// If not, the variable holds only the part of its value that is known.
    pub is_known: bool,
    inherited: Option<OsString>,
}

impl VariableOrigin {
    /// Whether it stands in a file that its user can edit.
    pub fn is_in_file(&self) -> bool {
        self.setter.is_absolute() && !self.setter.starts_with("/proc")
    }
}

/// What /proc shows of a process. Reading it does not stop the process.
pub struct Running {
    pub executable: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub folder: PathBuf,
    /// The text of its `maps`.
    pub maps: String,
    /// The way to its `/`, if that is not this process's.
    pub root: Option<PathBuf>,
}

impl Running {
    pub fn read(pid: u32) -> io::Result<Self> {
        let folder = PathBuf::from(format!("/proc/{pid}"));
        let text = |name: &str| fs::read(folder.join(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let identity = |path: &Path| fs::metadata(path).map(|found| (found.dev(), found.ino()));
        let variables = text("environ")?;
        let variables = variables.split_terminator('\0').filter_map(|variable| variable.split_once('='));
        let root = folder.join("root");
        Ok(Self {
            executable: fs::read_link(folder.join("exe"))?,
            arguments: text("cmdline")?.split_terminator('\0').map(str::to_owned).collect(),
            variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            folder: fs::read_link(folder.join("cwd"))?,
            maps: text("maps")?,
            root: (identity(&root)? != identity("/".as_ref())?).then_some(root),
        })
    }
}

impl Machine {
    /// The machine that abilint runs on.
    pub fn native() -> Self {
        Self { is_native: true, variables: std::env::vars_os().collect(), ..Self::default() }
    }

    /// A machine of which only the variables are known, as an image states them. The last of a name counts.
    pub fn with_variables(variables: impl Iterator<Item = (String, String)>) -> Self {
        Self { variables: variables.map(|(name, value)| (name.into(), value.into())).collect(), ..Self::default() }
    }

    /// A variable that is set and not empty.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.variables().get(OsStr::new(name)).filter(|value| !value.is_empty()).cloned()
    }

    /// Every variable that is set, even to nothing.
    pub fn variables(&self) -> &BTreeMap<OsString, OsString> {
        &self.variables
    }

    /// Sets or removes a variable, on behalf of a file.
    pub fn change(&mut self, name: &str, value: Option<&str>, setter: &Path, is_known: bool) {
        let inherited = self.inherited(name);
        self.changes.insert(name.to_owned(), VariableOrigin { setter: setter.to_owned(), is_known, inherited });
        match value {
            Some(value) => self.variables.insert(name.into(), value.into()),
            None => self.variables.remove(OsStr::new(name)),
        };
    }

    pub fn changes(&self) -> &BTreeMap<String, VariableOrigin> {
        &self.changes
    }

    /// A variable as it was before any change, and so as a command that is printed would find it.
    pub fn inherited(&self, name: &str) -> Option<OsString> {
        self.changes.get(name).map_or_else(|| self.variable(name), |change| change.inherited.clone())
    }

    /// The x86-64 microarchitecture level of the CPU, from 1 to 4.
    pub fn cpu_level(&self) -> Option<u32> {
        self.is_native.then(cpu_level).flatten()
    }

    /// The version of the loaded NVIDIA kernel module.
    pub fn driver_module_version(&self) -> Option<String> {
        module_version(&self.read_proc(&Path::new(NVIDIA).join("version"))?).map(str::to_owned)
    }

    /// The model names of the NVIDIA GPUs.
    pub fn gpu_models(&self) -> Vec<String> {
        let entries = self.is_native.then(|| fs::read_dir(Path::new(NVIDIA).join("gpus")).ok()).flatten();
        let mut gpus: Vec<PathBuf> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        gpus.sort();
        let model = |text: String| Some(text.lines().find_map(|line| line.strip_prefix("Model:"))?.trim().to_owned());
        gpus.iter().filter_map(|gpu| model(self.read_proc(&gpu.join("information"))?)).collect()
    }

    /// Files under `/proc` report a size of zero, so they are read to their end.
    fn read_proc(&self, path: &Path) -> Option<String> {
        let mut text = String::new();
        let file = self.is_native.then(|| fs::File::open(path).ok()).flatten()?;
        file.take(1 << 16).read_to_string(&mut text).ok().map(|_| text)
    }
}

/// The words around the version differ between the open and the closed module.
fn module_version(text: &str) -> Option<&str> {
    let line = text.lines().find(|line| line.starts_with("NVRM version:"))?;
    line.split_whitespace().find(|word| word.contains('.') && word.split('.').all(|part| part.parse::<u32>().is_ok()))
}

#[cfg(target_arch = "x86_64")]
fn cpu_level() -> Option<u32> {
    macro_rules! has {
        ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let levels = [
        has!("cmpxchg16b", "popcnt", "sse3", "sse4.1", "sse4.2", "ssse3"),
        has!("avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe"),
        has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
    ];
    Some(1 + levels.iter().take_while(|&&supported| supported).count() as u32)
}

#[cfg(not(target_arch = "x86_64"))]
fn cpu_level() -> Option<u32> {
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_kernel_modules_give_their_version() {
        let closed = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19\nGCC version:  gcc 12.2.0";
        let open = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.26  Release Build";
        assert_eq!(super::module_version(closed), Some("535.104.05"));
        assert_eq!(super::module_version(open), Some("570.26"));
        assert_eq!(super::module_version("GCC version: 12.2.0"), None);
    }
}
