//! `cargo xtask compare fatbin`: compares the GPU code that abilint finds in a library with NVIDIA's own listing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::corpus::Corpus;
use crate::{abilint, process, venv};

/// Each is a case of the corpus, and a file in its site-packages.
const CUOBJDUMP: (&str, &str) = ("healthy-torch-cuda13", "triton/backends/nvidia/bin/cuobjdump");
const LIBRARIES: [(&str, &str); 5] = [
    ("healthy-ml-cuda", "torch/lib/libtorch_cuda.so"),
    ("healthy-ml-cuda", "torchvision/_C.so"),
    ("healthy-ml-cuda", "torchaudio/lib/libtorchaudio.so"),
    ("healthy-torch-cuda13", "torch/lib/libtorch_cuda.so"),
    ("cuda-onnxruntime-built-for-cuda11", "onnxruntime/capi/libonnxruntime_providers_cuda.so"),
];

/// The number of entries for each target, such as `sm_90` or `compute_90`.
type Counts = BTreeMap<String, usize>;

#[derive(clap::Args)]
pub struct Args {
    /// Libraries with GPU code [default: five from the corpus]
    libraries: Vec<PathBuf>,
    /// NVIDIA's tool [default: the one in the corpus's triton wheel]
    #[arg(long, value_name = "PATH")]
    cuobjdump: Option<PathBuf>,
    #[command(flatten)]
    corpus: Corpus,
}

pub fn run(abilint: &Path, args: &Args) -> Result<()> {
    let in_corpus = |(case, file)| Ok(venv::site_packages(&args.corpus.built_case(case)?.target())?.join(file));
    let cuobjdump = args.cuobjdump.clone().map_or_else(|| in_corpus(CUOBJDUMP), Ok)?;
    let libraries = match &args.libraries[..] {
        [] => LIBRARIES.into_iter().map(in_corpus).collect::<Result<_>>()?,
        given => given.to_vec(),
    };
    let mut agreeing = 0;
    for library in &libraries {
        let expected = listed(&cuobjdump, library)?;
        let found = found_alone(abilint, library)?;
        ensure!(!expected.is_empty(), "cuobjdump lists no GPU code in {}", library.display());
        if found.gpu_code_counts == expected && BTreeSet::from_iter(&found.gpu_code) == expected.keys().collect() {
            let entries: usize = expected.values().sum();
            println!("agree   {}: {entries} entries for {}", library.display(), found.gpu_code.join(" "));
            agreeing += 1;
        } else {
            println!("DIFFER  {}\n  cuobjdump: {expected:?}\n  abilint:   {found:?}", library.display());
        }
    }
    println!("{agreeing} of {} libraries agree", libraries.len());
    ensure!(agreeing == libraries.len(), "the fatbin reader differs from cuobjdump");
    Ok(())
}

/// A dump heads each entry with `Fatbin elf code:` or `Fatbin ptx code:`, and then `arch = sm_90a`.
/// The shorter `--list-elf` will not do, as it leaves the `f` off `sm_103f`.
fn listed(cuobjdump: &Path, library: &Path) -> Result<Counts> {
    let mut counts = Counts::new();
    let mut kind = None;
    // The dump can be a gigabyte of PTX.
    let mut dump = tempfile::tempfile()?;
    process::run(Command::new(cuobjdump).arg("--dump-ptx").arg(library).stdout(dump.try_clone()?))?;
    dump.rewind()?;
    let headings = process::capture(Command::new("grep").args(["-aE", "^(Fatbin|arch) "]).stdin(dump))?.stdout;
    for line in String::from_utf8(headings)?.lines() {
        match (line, line.strip_prefix("arch = sm_")) {
            ("Fatbin elf code:", _) => kind = Some("sm"),
            ("Fatbin ptx code:", _) => kind = Some("compute"),
            (_, Some(target)) if let Some(kind) = kind.take() => {
                *counts.entry(format!("{kind}_{target}")).or_default() += 1
            }
            _ => {}
        }
    }
    Ok(counts)
}

#[derive(Debug, Default, Deserialize)]
struct Framework {
    gpu_code: Vec<String>,
    gpu_code_counts: Counts,
}

/// In its environment, the code of a library would be added to that of the others in its package.
fn found_alone(abilint: &Path, library: &Path) -> Result<Framework> {
    #[derive(Deserialize)]
    struct Table {
        frameworks: Vec<Framework>,
    }
    let folder = tempfile::tempdir()?;
    let original = library.canonicalize()?;
    let alone = folder.path().join(library.file_name().context("no file")?);
    std::fs::hard_link(&original, &alone).or_else(|_| std::fs::copy(&original, &alone).map(drop))?;
    let table: Table = abilint::json(process::without_loader_variables(abilint).arg("cuda").arg(&alone))?;
    Ok(table.frameworks.into_iter().next().unwrap_or_default())
}
