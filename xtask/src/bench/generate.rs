//! A healthy environment of any size, in which every package contests something with every other.
//!
//! Each package has six extensions, a chain of three private libraries, and its own build of `libshared.so.1`.
//! All of them need libstdc++ and define the same weak template instances, and all packages import the first.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::elf::Library;
use crate::venv;

/// In each package.
pub const FILES: usize = 500;
const EXTENSIONS: usize = 6;
const PRIVATE_LIBRARIES: usize = 3;
const MODULES: usize = 20;

/// In each object.
const FUNCTIONS: usize = 300;
const TEMPLATES: usize = 40;

const SHARED: &str = "libshared.so.1";
const SYSTEM_LIBRARIES: [&str; 2] = ["libstdc++.so.6", "libc.so.6"];
const SYSTEM_SYMBOLS: [&str; 8] =
    ["malloc", "free", "_Znwm", "_ZdlPv", "__cxa_throw", "_ZSt4cout", "_ZNSt6localeC1Ev", "_ZNSt5ctypeIcE2idE"];

pub fn environment(folder: &Path, packages: usize) -> Result<()> {
    let site_packages = venv::create(folder)?;
    for index in 0..packages {
        let name = format!("package{index}");
        let files = package(&name);
        for (path, content) in &files {
            let path = site_packages.join(path);
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, content)?;
        }
        venv::record(&site_packages, &name, &files.into_iter().map(|(path, _)| path).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn package(name: &str) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    let mut shared = object("shared", None, "$ORIGIN");
    shared.soname = Some(SHARED.to_owned());
    shared.defined.push(format!("built_for_{name}"));
    files.push((format!("{name}.libs/{SHARED}"), shared.to_bytes()));

    let mut namespace = "shared".to_owned();
    let mut soname = SHARED.to_owned();
    for index in 0..PRIVATE_LIBRARIES {
        let own = format!("{name}_core{index}");
        let mut library = object(&own, Some((&namespace, &soname)), "$ORIGIN");
        soname = format!("lib{own}.so.1");
        namespace = own;
        library.soname = Some(soname.clone());
        files.push((format!("{name}.libs/{soname}"), library.to_bytes()));
    }

    let mut init = String::from("import package0\n");
    for index in 0..EXTENSIONS {
        let runpath = format!("$ORIGIN/../{name}.libs");
        let mut extension = object(&format!("{name}_ext{index}"), Some((&namespace, &soname)), &runpath);
        extension.defined.push(format!("PyInit__ext{index}"));
        extension.undefined.push("PyModule_Create2".to_owned());
        files.push((format!("{name}/_ext{index}.abi3.so"), extension.to_bytes()));
    }
    for index in 0..MODULES {
        let functions: String =
            (0..40).map(|n| format!("\n\ndef function{n}(value):\n    return value + {n}\n")).collect();
        let source = format!("import os\nfrom . import _ext{}\n{functions}", index % EXTENSIONS);
        files.push((format!("{name}/module{index}.py"), source.into_bytes()));
        init += &format!("from . import module{index}\n");
    }
    files.push((format!("{name}/__init__.py"), init.into_bytes()));
    // The rest only have to be walked past.
    files.extend((files.len()..FILES).map(|index| (format!("{name}/data{}/file{index}.txt", index % 30), Vec::new())));
    files
}

/// An object that defines the functions of a namespace, and calls half of those of the library that it needs.
fn object(namespace: &str, dependency: Option<(&str, &str)>, runpath: &str) -> Library {
    let function = |namespace: &str, n| format!("_ZN{}{namespace}6detail12function{n:04}EPKcm", namespace.len());
    let called = dependency.iter().flat_map(|(namespace, _)| (0..FUNCTIONS).step_by(2).map(|n| function(namespace, n)));
    Library {
        soname: None,
        needed: dependency.map(|(_, soname)| soname).into_iter().chain(SYSTEM_LIBRARIES).map(str::to_owned).collect(),
        runpath: runpath.to_owned(),
        undefined: called.chain(SYSTEM_SYMBOLS.map(str::to_owned)).collect(),
        defined: (0..FUNCTIONS).map(|n| function(namespace, n)).collect(),
        weak: (0..TEMPLATES).map(|n| format!("_ZNSt6vectorI6Item{n:02}SaIS0_EE7reserveEm")).collect(),
    }
}

#[cfg(all(test, target_arch = "x86_64", target_env = "gnu"))]
mod tests {
    use std::process::Command;

    use crate::{process, venv};

    #[test]
    fn the_real_loader_opens_generated_packages_together() -> anyhow::Result<()> {
        let folder = tempfile::tempdir()?;
        super::environment(folder.path(), 2)?;
        let code = "import ctypes; [ctypes.CDLL(f'./package{n}/_ext5.abi3.so').PyInit__ext5 for n in (0, 1)]";
        let mut python = Command::new(folder.path().join("bin/python"));
        process::run(python.args(["-c", code]).current_dir(venv::site_packages(folder.path())?))
    }
}
