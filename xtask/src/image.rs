//! Images of the corpus's folders, made with umoci and skopeo, and `cargo xtask images`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::corpus::Selection;
use crate::{abilint, process};

/// Holds the findings in the image of each root against those in its folder.
pub fn run(abilint: &Path, selection: &Selection) -> Result<()> {
    let (cases, mut different) = (selection.cases(|case| case.sysroot().is_some())?, 0);
    for case in &cases {
        let Some(root) = case.sysroot() else { continue };
        let temporary = tempfile::tempdir()?;
        let layer = temporary.path().join("layer.tar");
        process::run(Command::new("tar").arg("-C").arg(&root).arg("-cf").arg(&layer).arg("."))?;
        let layout = layout(temporary.path(), &[layer], &[])?;
        let expected = essence(abilint::check(abilint).arg("--root").arg(&root).arg(case.target()))?;
        let mut is_same = true;
        for image in [layout.clone(), docker_archive(&layout)?] {
            is_same &= essence(abilint::check(abilint).arg(image))? == expected;
        }
        println!("{} {}: {} findings", if is_same { "same" } else { "DIFFERENT" }, case.name, expected.0.len());
        different += usize::from(!is_same);
    }
    ensure!(different == 0, "{different} of {} images differ from their folders", cases.len());
    Ok(())
}

/// The findings, less what says where they were found, and the summary.
fn essence(check: &mut Command) -> Result<(Vec<Value>, Value)> {
    let report: Value = abilint::json(check)?;
    let fields =
        ["rule", "also", "severity", "message", "fingerprint", "order", "objects", "symbols", "packages", "symptom"];
    let findings = report["findings"].as_array().into_iter().flatten();
    let findings = findings.map(|finding| fields.iter().map(|field| finding[field].clone()).collect());
    Ok((findings.collect(), report["summary"].clone()))
}

/// An OCI layout in a folder, with these archives as its layers, compressed with gzip.
pub fn layout(folder: &Path, layers: &[PathBuf], variables: &[String]) -> Result<PathBuf> {
    let layout = folder.join("layout");
    let image = format!("--image={}:latest", layout.display());
    process::run(Command::new("umoci").args(["init", "--layout"]).arg(&layout))?;
    process::run(Command::new("umoci").args(["new", &image]))?;
    for layer in layers {
        process::run(Command::new("umoci").args(["raw", "add-layer", &image]).arg(layer))?;
    }
    for variable in variables {
        process::run(Command::new("umoci").args(["config", &image, "--config.env", variable]))?;
    }
    Ok(layout)
}

/// The image of a layout as `docker save` writes it, with plain layers.
fn docker_archive(layout: &Path) -> Result<PathBuf> {
    let archive = layout.with_file_name("image.tar");
    let places = [format!("oci:{}:latest", layout.display()), format!("docker-archive:{}", archive.display())];
    process::run(Command::new("skopeo").args(["--insecure-policy", "copy", "--quiet"]).args(places))?;
    Ok(archive)
}
