//! One container image: its files, how an engine starts it, and the instruction behind each layer.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oci_spec::image::{History, Os};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::allowance::Allowance;
use super::catalog::Listed;
use super::content::Content;
use super::gap::cause;
use super::layers::Layers;
use super::progress::{Meter, Progress};
use super::{spill, tarball};

/// Each compressed layer holds a descriptor. Docker stops at 125 layers, and Podman at 500.
const MOST_LAYERS: usize = 500;
const LONGEST_INSTRUCTION: usize = 100;

#[derive(Default)]
pub struct ContainerImage {
    pub(super) layers: Arc<Layers>,
    /// For each layer, what the image's history says that it was made by.
    instructions: Vec<Option<String>>,
    /// What an engine calls it once it is loaded: its name, or else its ID. An exported file system has neither.
    pub reference: Option<String>,
    /// Its platform, if it was saved with others.
    pub platform: Option<String>,
    /// Whether it was taken as the latest of several, none of which was named.
    pub is_latest_of_several: bool,
    pub variables: Vec<(String, String)>,
    /// Its `ENTRYPOINT`, and then its `CMD`.
    pub command: Vec<String>,
    /// As in a Dockerfile's `USER`; empty for root.
    pub user: String,
    pub(super) working_folder: PathBuf,
}

impl ContainerImage {
    pub(super) fn read(listed: &Listed, blobs: &[Content], progress: Option<Progress>) -> io::Result<Self> {
        let configuration = &listed.configuration;
        if *configuration.os() != Os::Linux {
            return Err(io::Error::other(format!("it is an image for {}, not for Linux", configuration.os())));
        }
        let settings = configuration.config().clone().unwrap_or_default();
        let variables = settings.env().iter().flatten().filter_map(|variable| variable.split_once('='));
        let steps = configuration.history().iter().flatten().filter(|step| step.empty_layer() != Some(true));
        let mut instructions: Vec<_> = steps.map(instruction).collect();
        // Some tools add or squash layers and leave the history, which then says nothing sure of any layer.
        if instructions.len() != blobs.len() {
            instructions = vec![None; blobs.len()];
        }
        Ok(Self {
            layers: Arc::new(merge(blobs, configuration.rootfs().diff_ids(), progress)?),
            instructions,
            reference: Some(listed.names.iter().find(|name| is_reference(name)).unwrap_or(&listed.id).clone()),
            platform: None,
            is_latest_of_several: false,
            variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            command: [settings.entrypoint(), settings.cmd()].into_iter().flatten().flatten().cloned().collect(),
            user: settings.user().clone().unwrap_or_default(),
            working_folder: settings.working_dir().clone().unwrap_or_default().into(),
        })
    }

    /// The file system of a container, as `docker export` writes it.
    pub(super) fn exported(layers: Arc<Layers>) -> Self {
        Self { layers, ..Self::default() }
    }

    /// Whether no folder of it has a file of this name, so that no search path can lead to one.
    pub fn lacks(&self, name: &OsStr) -> bool {
        !self.layers.has_ever_held(name)
    }

    /// A sentence on the layer that brought the file at a real path, unless something else now lies over it.
    pub fn arrival(&self, path: &Path, file: &Content) -> Option<String> {
        if self.layers.file(path).ok()?.id != file.id {
            return None;
        }
        Some(format!("{} comes from {}.", path.display(), self.layer(self.layers.layer_of(path)?)?))
    }

    /// A sentence on the layer that removed a file that is gone, named by its path or only by its name.
    pub fn removal(&self, file: &Path) -> Option<String> {
        let mut removals = self.layers.removals(file.file_name().unwrap_or(OsStr::new("")));
        let removal = removals.find(|removal| file.is_relative() || removal.path == file)?;
        let brought = self.layer(removal.brought_by)?;
        let removed = self.layer(removal.removed_by)?;
        Some(format!("{} came from {brought}, and was removed by {removed}.", removal.path.display()))
    }

    fn layer(&self, index: usize) -> Option<String> {
        let instruction = self.instructions.get(index)?.as_ref().map(|text| format!(" ({text})"));
        Some(format!("layer {}{}", index + 1, instruction.unwrap_or_default()))
    }
}

/// `digests` are those of the layers as plain archives, which an engine checks too.
fn merge(blobs: &[Content], digests: &[String], progress: Option<Progress>) -> io::Result<Layers> {
    if blobs.len() > MOST_LAYERS {
        return Err(io::Error::other(format!("it has more than the limit of {MOST_LAYERS} layers")));
    }
    let in_layer = |index: usize, error| io::Error::other(format!("layer {}: {}", index + 1, cause(&error)));
    let allowance = Allowance::default();
    let meter = Meter::new(progress, Some(blobs.iter().map(|blob| blob.size).sum()));
    let list = |(index, blob): (usize, &Content)| {
        let archive = spill::plain(blob, &allowance, &meter)?;
        let members = tarball::list(&archive, &allowance)?.members;
        match digests.get(index).and_then(|digest| digest.strip_prefix("sha256:")) {
            Some(stated) if stated != digest(&archive)? => Err(io::Error::other("it does not match its digest")),
            _ => Ok(members),
        }
    };
    let listings: Vec<_> = blobs.par_iter().with_max_len(1).enumerate().map(list).collect();
    let mut layers = Layers::default();
    for (index, members) in listings.into_iter().enumerate() {
        members.and_then(|members| layers.apply(members, &allowance)).map_err(|error| in_layer(index, error))?;
    }
    Ok(layers)
}

fn digest(content: &Content) -> io::Result<String> {
    let mut stream = content.open()?.into_stream();
    let mut hasher = Sha256::new();
    let mut chunk = vec![0; 256 << 10];
    loop {
        match stream.read(&mut chunk)? {
            0 => return Ok(crate::text::hexadecimal(&hasher.finalize())),
            length => hasher.update(&chunk[..length]),
        }
    }
}

/// A bare word in an OCI layout is only a tag, by which no engine knows the image.
fn is_reference(name: &str) -> bool {
    name.contains([':', '/']) && name.starts_with(|first: char| first.is_ascii_alphanumeric())
}

/// A step of the history as its Dockerfile spelled it, on one short line.
fn instruction(step: &History) -> Option<String> {
    let text = step.created_by().as_ref()?.trim_end_matches("# buildkit");
    let mut words: Vec<&str> = text.split_whitespace().collect();
    let mut is_run = words.first() == Some(&"RUN");
    words.drain(..usize::from(is_run));
    // Build arguments come first, after their number: `|2 A=1 B=2`. They may be secret, and values may hold spaces.
    if let Some(count) = words.first().and_then(|word| word.strip_prefix('|')?.parse::<usize>().ok()) {
        let shell = words.windows(2).position(|pair| pair[0].ends_with("sh") && pair[1].starts_with('-'));
        words.drain(..shell.unwrap_or(count.saturating_add(1).min(words.len())));
        is_run = true;
    }
    if words.starts_with(&["/bin/sh", "-c"]) {
        is_run = words.get(2) != Some(&"#(nop)");
        words.drain(..if is_run { 2 } else { 3 });
    }
    let line = format!("{}{}", if is_run { "RUN " } else { "" }, words.join(" "));
    match line.char_indices().nth(LONGEST_INSTRUCTION) {
        Some((end, _)) => Some(format!("{}...", &line[..end])),
        None => (!line.is_empty()).then_some(line),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_builders_history_reads_as_the_dockerfile() {
        let steps = [
            ("RUN /bin/sh -c apt-get purge -y \t libgomp1 # buildkit", "RUN apt-get purge -y libgomp1"),
            ("RUN |2 TOKEN=a b X=1 /bin/sh -c pip install kit # buildkit", "RUN pip install kit"),
            ("RUN |1 TOKEN=a pip install kit # buildkit", "RUN pip install kit"),
            ("COPY /opt/venv /opt/venv # buildkit", "COPY /opt/venv /opt/venv"),
            ("/bin/sh -c #(nop) ADD file:1234 in / ", "ADD file:1234 in /"),
            ("|1 TOKEN=a /bin/sh -c rm /a", "RUN rm /a"),
            ("umoci repack", "umoci repack"),
        ];
        for (stored, shown) in steps {
            let step = serde_json::from_value(serde_json::json!({"created_by": stored})).unwrap();
            assert_eq!(super::instruction(&step).unwrap(), shown);
        }
    }
}
