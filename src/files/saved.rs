//! Saved container images, recognised by content: the output of `docker save`, an OCI archive, or an OCI layout.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use super::allowance::Allowance;
use super::catalog::{self, Listed};
use super::content::Content;
use super::gap::cause;
use super::image::ContainerImage;
use super::layers::Layers;
use super::paths::Files;
use super::progress::{Meter, Progress};
use super::spill::{self, Packing};
use super::tarball::{self, Listing};
use super::tree::Node;
use crate::text;

/// How many digits of an image's ID are shown, and are needed to choose it.
const SHORT_ID: usize = 12;

/// An archive or a folder that holds one image or more.
pub enum Saved {
    Folder(PathBuf),
    Archive(Arc<Layers>),
}

/// Which image is wanted, where several are saved together.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    /// A name, a tag, or the start of an ID.
    pub name: Option<&'a str>,
    /// Such as `linux/arm64`, or `arm64`.
    pub platform: Option<&'a str>,
    /// Whether the images come through a pipe, which has no path to put a name after.
    pub is_piped: bool,
}

impl Saved {
    /// What is saved at a path of this machine. `None` if it is neither an archive nor a folder of images.
    pub fn at(path: &Path, progress: Option<Progress>) -> io::Result<Option<Self>> {
        match Files::native().resolve(path) {
            Ok((real, Node::Folder)) => {
                let saved = Self::Folder(real);
                Ok(catalog::exists(&|path| saved.blob(path)).then_some(saved))
            }
            Ok((_, Node::File(content))) if Packing::of(&content).is_ok_and(|packing| packing.is_some()) => {
                Self::in_file(&content, progress).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// What comes through a named pipe, such as that of a shell's `<(docker save app)`.
    pub fn in_pipe(path: &Path, progress: Option<Progress>) -> io::Result<Self> {
        // A plain open would wait for ever if nothing writes to it.
        let pipe = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
        rustix::fs::fcntl_setfl(&pipe, OFlags::empty())?;
        let saved = Self::in_stream(File::from(pipe), progress);
        saved.map_err(|error| {
            io::Error::other(format!("it is a pipe, and no image comes through it: {}", cause(&error)))
        })
    }

    pub fn in_file(content: &Content, progress: Option<Progress>) -> io::Result<Self> {
        Self::listed(&spill::plain(content, &Allowance::default(), &Meter::new(progress, Some(content.size)))?)
    }

    pub fn in_stream(stream: impl Read, progress: Option<Progress>) -> io::Result<Self> {
        match spill::copy(stream, &Allowance::default(), &Meter::new(progress, None))? {
            content if content.size == 0 => Err(io::Error::other("it is empty")),
            content => Self::listed(&content),
        }
    }

    /// The files of a tar archive that lists no images: an install tree, or what `docker export` writes.
    pub fn plain(&self) -> Option<Files> {
        let Self::Archive(layers) = self else { return None };
        (!catalog::exists(&|path| self.blob(path))).then(|| Files::in_image(ContainerImage::exported(layers.clone())))
    }

    /// Reads the one image that fits the choice.
    pub fn image(&self, choice: Choice, progress: Option<Progress>) -> io::Result<ContainerImage> {
        let blobs = |path: &Path| self.blob(path);
        let all = catalog::images(&blobs)?;
        let chosen = choose(&all, choice).map_err(io::Error::other)?;
        let mut image = ContainerImage::read(chosen, &chosen.layers(&blobs)?, progress)?;
        image.platform = all.iter().any(|other| other.platform() != chosen.platform()).then(|| chosen.platform());
        image.is_latest_of_several = choice.name.is_none() && all.iter().any(|other| other.names != chosen.names);
        Ok(image)
    }

    fn listed(archive: &Content) -> io::Result<Self> {
        let mut layers = Layers::default();
        let allowance = Allowance::default();
        let Listing { members, is_closed } = tarball::list(archive, &allowance)?;
        layers.apply(members, &allowance)?;
        let saved = Self::Archive(Arc::new(layers));
        // A list of images says itself which of its files are missing.
        if !is_closed && saved.plain().is_some() {
            return Err(io::Error::other("it is cut short: the blocks that close a tar archive are missing"));
        }
        Ok(saved)
    }

    fn blob(&self, path: &Path) -> io::Result<Content> {
        match self {
            Self::Folder(folder) => Files::native().file(&folder.join(path)),
            Self::Archive(layers) => layers.file(path),
        }
    }
}

fn choose<'a>(all: &'a [Listed], choice: Choice) -> Result<&'a Listed, String> {
    let labels = |images: &[&Listed]| text::distinct(images.iter().map(|image| label(image).to_owned()));
    let platforms = |images: &[&Listed]| text::distinct(images.iter().map(|image| image.platform()));
    let mut images: Vec<&Listed> = all.iter().collect();
    if images.is_empty() {
        return Err("it lists no image whose files it holds".to_owned());
    }
    if let Some(name) = choice.name {
        let others = text::list(&labels(&images), 10);
        images.retain(|image| is_named(image, name));
        if images.is_empty() {
            return Err(format!("it holds no image named {name}, only {others}"));
        }
    }
    if let Some(platform) = choice.platform {
        let others = text::list(&platforms(&images), 10);
        images.retain(|image| is_for(image, platform));
        if images.is_empty() {
            return Err(format!("it holds no image for {platform}, only for {others}"));
        }
    }
    // `docker save api` writes every tag of that repository, and `docker run api` starts the latest.
    let repositories = images.iter().map(|image| label(image).rsplit_once(':').map(|(repository, _)| repository));
    let is_latest = |image: &&Listed| image.names.iter().any(|name| name.ends_with(":latest"));
    if matches!(text::distinct(repositories)[..], [Some(_)]) && images.iter().any(is_latest) {
        images.retain(is_latest);
    }
    match (&images[..], platforms(&images)) {
        ([only], _) => Ok(only),
        (_, platforms) if platforms.len() == images.len() => {
            Err(format!("it holds images for {}; choose one with --platform", text::list(&platforms, 10)))
        }
        (_, platforms) => {
            let mut names = labels(&images);
            if names.len() == 1 && platforms.len() == 1 {
                names = images.iter().map(|image| image.id[..SHORT_ID].to_owned()).collect();
            }
            let how = match choice.is_piped {
                true => format!("save only one, as in: docker save {}", text::shell_word(&names[0])),
                false => "choose one as PATH:NAME".to_owned(),
            };
            Err(format!("it holds the images {}; {how}", text::list(&names, 10)))
        }
    }
}

fn label(image: &Listed) -> &str {
    image.names.first().map_or(&image.id[..SHORT_ID], String::as_str)
}

/// Engines take `app` for `docker.io/library/app:latest`, and Podman for `localhost/app:latest` too.
fn is_named(image: &Listed, wanted: &str) -> bool {
    fn short(name: &str) -> &str {
        let leads = ["docker.io/library/", "docker.io/", "localhost/"];
        let name = leads.iter().find_map(|lead| name.strip_prefix(lead)).unwrap_or(name);
        name.strip_suffix(":latest").unwrap_or(name)
    }
    let id = wanted.trim_start_matches("sha256:");
    image.names.iter().any(|name| short(name) == short(wanted)) || (id.len() >= SHORT_ID && image.id.starts_with(id))
}

fn is_for(image: &Listed, wanted: &str) -> bool {
    let plain = |platform: &str| {
        let platform = platform.trim_start_matches("linux/").replace("x86_64", "amd64").replace("aarch64", "arm64");
        platform.replace("arm64/v8", "arm64")
    };
    let own = plain(&image.platform());
    let wanted = plain(wanted);
    own == wanted || own.split('/').next() == Some(&wanted)
}
