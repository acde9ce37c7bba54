//! Checking an image, beside unpacking its layers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::measure::prepared;
use crate::corpus::Case;
use crate::{abilint, process};

/// Packs an interpreter's prefix, and the system's libraries that it and the environment load, as the first layer.
/// The second is the environment.
const LAYERS: &str = r#"
    base=$("$1/bin/python" -c 'import sys; print(sys.base_prefix)')
    library=$("$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    { find "$1" "$library/lib-dynload" -type f -name '*.so*' -exec ldd "$1/bin/python" {} + 2>/dev/null || true; } |
      grep -oE '[[:space:]]/(usr/)?lib(64)?/[^ ]+' | tr -d ' \t' | sort -u >system
    tar -chf base.tar --exclude={site-packages,test} -T system \
      "$base"/bin/python3* "$base"/lib/python3* \
      $(find "$base/lib" -maxdepth 1 -name 'libpython3*') $(find "$base/bin" -maxdepth 1 -name python)
    tar -cf environment.tar "$1""#;

/// Only one form of the image exists at a time, which still takes twice the environment's size in the temporary folder.
pub fn run(abilint: &Path, case: &Case) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    let saved = temporary.path().join("saved");
    fs::create_dir(&saved)?;
    let mut pack = process::without_loader_variables("bash");
    process::run(pack.args(["-euc", LAYERS, "bash"]).arg(case.target()).current_dir(&saved))?;
    let names = ["base.tar", "environment.tar"];
    let variables = [format!("PATH={}/bin", case.target().display())];
    let root = json!({"type": "layers", "diff_ids": []});
    let configuration = json!({"os": "linux", "architecture": "amd64", "rootfs": root, "config": {"Env": variables}});
    fs::write(saved.join("config.json"), configuration.to_string())?;
    fs::write(saved.join("manifest.json"), json!([{"Config": "config.json", "Layers": names}]).to_string())?;

    println!("\n### An image of {}\n", case.name);
    super::heading("Command", "Result");
    let plain = names.map(|name| saved.join(name));
    compare(abilint, "plain", &saved, &plain)?;
    let layout = layout(folder, &plain, &variables)?;
    fs::remove_dir_all(&saved)?;
    compare(abilint, "gzip", &layout, &blobs(&layout)?)
}

fn compare(abilint: &Path, kind: &str, image: &Path, layers: &[PathBuf]) -> Result<()> {
    let unpacked = image.with_file_name("unpacked");
    // Deleting what an earlier run unpacked is no part of the next.
    let clear =
        || process::run(Command::new("bash").args(["-c", r#"rm -rf "$0"; mkdir "$0"; sync -f "$0""#]).arg(&unpacked));
    let mut check = abilint::check(abilint);
    let mut tar = Command::new("bash");
    check.arg(image);
    tar.args(["-ec", r#"for layer; do tar -xf "$layer" -C "$0"; done"#]).arg(&unpacked).args(layers);
    let own = prepared(&check, clear)?;
    let other = prepared(&tar, clear)?;
    clear()?;
    let bytes = layers.iter().map(|layer| Ok(layer.metadata()?.len())).sum::<Result<u64>>()?;
    println!("| abilint, {kind} layers of {:.1} GB | {own} | {} |", bytes as f64 / 1e9, super::summary(&mut check)?);
    println!("| `tar -x` of them | {other} | {:.1} times as long |", other.wall / own.wall);
    Ok(())
}

fn blobs(layout: &Path) -> Result<Vec<PathBuf>> {
    let place = format!("oci:{}:latest", layout.display());
    let manifest: Value =
        serde_json::from_str(&process::read(Command::new("skopeo").args(["inspect", "--raw", &place]))?)?;
    let path = |layer: &Value| Some(layout.join("blobs").join(layer["digest"].as_str()?.replace(':', "/")));
    manifest["layers"]
        .as_array()
        .into_iter()
        .flatten()
        .map(path)
        .collect::<Option<_>>()
        .context("a layer has no digest")
}

/// An OCI layout in a folder, with these archives as its layers, compressed with gzip.
fn layout(folder: &Path, layers: &[PathBuf], variables: &[String]) -> Result<PathBuf> {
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
