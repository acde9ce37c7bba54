//! `cargo xtask compare bindings`: compares the simulated bindings of a large process with those of the real loader.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol, ObjectSymbolTable, ReadCache, RelocationTarget};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::corpus::Corpus;
use crate::{abilint, process, venv};

const CASE: &str = "healthy-ml-cuda";
const PACKAGES: [&str; 4] = ["numpy", "torch", "pyarrow", "cv2"];
/// `import torch` opens this with RTLD_GLOBAL before its extension.
const GLOBAL: &str = "libtorch_global_deps.so";
const LEAST_REPRODUCED: f64 = 0.9999;

/// Opens each argument without running its `PyInit`, and prints the one other file that it loads.
const DRIVER: &str = "
import _ctypes, posix, sys
print(getattr(_ctypes, '__file__', ''), flush=True)
for request in sys.argv[1:]:
    path = request.removesuffix(':global')
    _ctypes.dlopen(path, posix.RTLD_NOW | (posix.RTLD_LOCAL if path == request else posix.RTLD_GLOBAL))
posix._exit(0)
";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    corpus: Corpus,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Binding {
    object: PathBuf,
    symbol: String,
    provider: PathBuf,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let environment = args.corpus.built_case(CASE)?.target();
    let python = environment.join("bin/python");
    let mut requests = requests(&venv::site_packages(&environment)?)?;

    let mut driver = process::without_loader_variables(&python);
    driver.args(["-I", "-S", "-c", DRIVER]).args(&requests);
    let output = process::capture(driver.env("LD_BIND_NOW", "1").env("LD_DEBUG", "bindings,reloc,files"))?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the real process failed: {:?}", log.lines().rfind(|line| !line.contains('\t')));
    let real = real_bindings(&log)?;

    requests.splice(..0, String::from_utf8(output.stdout)?.lines().filter(|line| !line.is_empty()).map(str::to_owned));
    let simulated = simulated_bindings(abilint, &python, &requests)?;

    let missed: Vec<&Binding> = real.difference(&simulated).collect();
    let extra: Vec<&Binding> = simulated.difference(&real).collect();
    for (kind, bindings) in [("missed", &missed), ("extra", &extra)] {
        for Binding { object, symbol, provider } in bindings.iter().take(20) {
            println!("{kind}: {symbol} of {} binds to {}", object.display(), provider.display());
        }
    }
    let objects = real.iter().map(|binding| &binding.object).collect::<BTreeSet<_>>().len();
    let reproduced = real.len() - missed.len();
    let share = reproduced as f64 / real.len() as f64;
    println!("{} dlopen calls, {objects} objects", requests.len());
    println!("{reproduced} of {} bindings reproduced ({:.4}%), {} extra", real.len(), 100.0 * share, extra.len());
    ensure!(share >= LEAST_REPRODUCED && extra.is_empty(), "the simulation differs from the real loader");
    Ok(())
}

/// The extensions of the packages, as values of `--dlopen`.
fn requests(site_packages: &Path) -> Result<Vec<String>> {
    let mut requests = Vec::new();
    for package in PACKAGES {
        let first = requests.len();
        for entry in WalkDir::new(site_packages.join(package)).sort_by_file_name() {
            let path = entry?.path().to_string_lossy().into_owned();
            if path.ends_with(GLOBAL) {
                requests.insert(first, path + ":global");
            } else if path.ends_with("-linux-gnu.so") || path.ends_with(".abi3.so") {
                requests.push(path);
            }
        }
        ensure!(requests.len() > first, "{package} has no extension");
    }
    Ok(requests)
}

/// The loader logs every lookup. Those of `dlsym` come after an object's relocation has ended, and those that
/// it makes for itself (`malloc`) name no relocation of the object that they are charged to.
fn real_bindings(log: &str) -> Result<BTreeSet<Binding>> {
    let mut bindings = BTreeSet::new();
    let mut paths = RealPaths::default();
    let mut relocating: Option<(&str, BTreeSet<String>)> = None;
    for message in log.lines().filter_map(|line| Some(line.split_once('\t')?.1)) {
        if let Some(object) = message.strip_prefix("relocation processing: ") {
            relocating = Some((object, relocated_symbols(object).with_context(|| format!("cannot read {object}"))?));
        } else if message.starts_with("calling init: ") || message.starts_with("opening file=") {
            relocating = None;
        } else if let Some((object, symbol, provider)) = lookup(message)
            && relocating.as_ref().is_some_and(|(current, symbols)| *current == object && symbols.contains(symbol))
        {
            bindings.insert(paths.binding(object, symbol, provider)?);
        }
    }
    Ok(bindings)
}

/// The object, the symbol and the provider in a line of `LD_DEBUG=bindings`.
fn lookup(message: &str) -> Option<(&str, &str, &str)> {
    let (object, rest) = message.strip_prefix("binding file ")?.split_once(" [0] to ")?;
    let (provider, rest) = rest.split_once(" [0]: ")?;
    Some((object, rest.split_once('`')?.1.split_once('\'')?.0, provider))
}

fn relocated_symbols(path: &str) -> Result<BTreeSet<String>> {
    let data = ReadCache::new(File::open(path)?);
    let file = object::File::parse(&data)?;
    let table = file.dynamic_symbol_table().context("it has no dynamic symbols")?;
    let mut names = BTreeSet::new();
    for (_, relocation) in file.dynamic_relocations().into_iter().flatten() {
        if let RelocationTarget::Symbol(index) = relocation.target() {
            names.insert(table.symbol_by_index(index)?.name()?.to_owned());
        }
    }
    Ok(names)
}

fn simulated_bindings(abilint: &Path, python: &Path, requests: &[String]) -> Result<BTreeSet<Binding>> {
    #[derive(Deserialize)]
    struct Trace {
        steps: Vec<Step>,
    }
    #[derive(Deserialize)]
    struct Step {
        request: String,
        ok: bool,
        bindings: Vec<Traced>,
    }
    #[derive(Deserialize)]
    struct Traced {
        object: String,
        symbol: String,
        provider: Option<String>,
    }
    let mut command = process::without_loader_variables(abilint);
    command.arg("trace").arg(python).arg("--bindings").args(requests.iter().flat_map(|request| ["--dlopen", request]));
    let mut bindings = BTreeSet::new();
    let mut paths = RealPaths::default();
    for step in abilint::json::<Trace>(&mut command)?.steps {
        ensure!(step.ok, "{} fails only in the simulation", step.request);
        // The loader logs nothing for a weak reference that stays undefined.
        for Traced { object, symbol, provider } in &step.bindings {
            bindings.extend(provider.as_ref().map(|provider| paths.binding(object, symbol, provider)).transpose()?);
        }
    }
    Ok(bindings)
}

/// The two sides spell paths differently, and each path comes up thousands of times.
#[derive(Default)]
struct RealPaths(HashMap<String, PathBuf>);

impl RealPaths {
    fn binding(&mut self, object: &str, symbol: &str, provider: &str) -> Result<Binding> {
        Ok(Binding { object: self.of(object)?, symbol: symbol.to_owned(), provider: self.of(provider)? })
    }

    fn of(&mut self, path: &str) -> Result<PathBuf> {
        if !self.0.contains_key(path) {
            self.0.insert(path.to_owned(), std::fs::canonicalize(path).with_context(|| path.to_owned())?);
        }
        Ok(self.0[path].clone())
    }
}
