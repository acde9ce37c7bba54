//! The images that a saved archive or a layout folder lists.
//!
//! `docker save` lists them in `manifest.json`, an OCI layout in `index.json`, and Docker 25 and later write both.
//! Podman's `docker-dir` holds one image, whose manifest is `manifest.json`.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use oci_spec::image::{Descriptor, ImageConfiguration, ImageIndex, ImageManifest, MediaType, Os};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::content::Content;
use super::gap::cause;

const LARGEST_DOCUMENT: u64 = 16 << 20;
const MOST_DOCUMENTS: usize = 4096;
const MOST_BYTES: u64 = 64 << 20;
const DOCKER_LIST: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
const DOCKER_CONFIG: &str = "application/vnd.docker.container.image.v1+json";
/// The whole name comes first. The second may be only a tag.
const NAME_ANNOTATIONS: [&str; 2] = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];

/// Gives the file at a relative path of the archive or folder.
pub type Blobs<'a> = &'a dyn Fn(&Path) -> io::Result<Content>;

/// One image, for one platform.
pub struct Listed {
    /// The digest of its configuration in hexadecimal, which engines show as its ID.
    pub id: String,
    pub names: Vec<String>,
    pub configuration: Arc<ImageConfiguration>,
    /// The path of each layer, with the size that the manifest promises.
    layers: Vec<(PathBuf, u64)>,
}

impl Listed {
    /// Such as `linux/arm64/v8`.
    pub fn platform(&self) -> String {
        let variant = self.configuration.variant().iter().filter(|variant| !variant.is_empty());
        let variant: String = variant.map(|variant| format!("/{variant}")).collect();
        format!("{}/{}{variant}", self.configuration.os(), self.configuration.architecture())
    }

    pub fn layers(&self, blobs: Blobs) -> io::Result<Vec<Content>> {
        let open = |(path, size): &(PathBuf, u64)| match blob(blobs, path)? {
            content if content.size < *size => Err(about(path, "is cut short")),
            content => Ok(content),
        };
        self.layers.iter().map(open).collect()
    }
}

/// An entry of Docker's `manifest.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: PathBuf,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<PathBuf>>,
}

/// Whether there is a list of images. `manifest.json` is a common name, so its content decides.
pub fn exists(blobs: Blobs) -> bool {
    blobs("oci-layout".as_ref()).is_ok()
        || is_directory_transport(blobs)
        || Catalog::new(blobs).document::<Vec<Saved>>("manifest.json".as_ref()).is_ok_and(|saved| !saved.is_empty())
}

fn is_directory_transport(blobs: Blobs) -> bool {
    let version = blobs("version".as_ref()).and_then(|content| content.read_all(LARGEST_DOCUMENT));
    version.is_ok_and(|text| text.starts_with(b"Directory Transport Version"))
}

/// Each image once, with all its names.
pub fn images(blobs: Blobs) -> io::Result<Vec<Listed>> {
    let mut catalog = Catalog::new(blobs);
    let has_layout = blobs("oci-layout".as_ref()).is_ok();
    if is_directory_transport(blobs) {
        let manifest: ImageManifest = catalog.document("manifest.json".as_ref())?;
        let path = |descriptor: &Descriptor| PathBuf::from(descriptor.digest().digest());
        let layers = manifest.layers().iter().map(|layer| (path(layer), layer.size())).collect();
        catalog.add(&path(manifest.config()), Vec::new(), layers)?;
    } else if blobs("manifest.json".as_ref()).is_ok() {
        // Where both list an image, this one counts, as it does for `docker load`.
        for saved in catalog.document::<Option<Vec<Saved>>>("manifest.json".as_ref())?.unwrap_or_default() {
            // containerd lists its own platform here, even if only another has been pulled.
            if has_layout && blob(blobs, &saved.config).is_err() {
                continue;
            }
            let layers = saved.layers.into_iter().flatten().map(|path| (path, 0)).collect();
            catalog.add(&saved.config, saved.repo_tags.unwrap_or_default(), layers)?;
        }
    }
    if has_layout {
        let outcome = catalog.read_index();
        if catalog.images.is_empty() {
            outcome?;
        }
    }
    // An engine keeps the manifests of platforms whose layers it never pulled.
    let (mut whole, mut partial): (Vec<_>, Vec<_>) =
        catalog.images.into_iter().partition(|image| image.layers.iter().all(|(path, _)| blob(blobs, path).is_ok()));
    partial.retain(|image| {
        !whole.iter().any(|other| other.names.last() == image.names.last() && other.platform() != image.platform())
    });
    whole.append(&mut partial);
    Ok(whole)
}

struct Catalog<'a> {
    blobs: Blobs<'a>,
    images: Vec<Listed>,
    configurations: FxHashMap<PathBuf, (String, Arc<ImageConfiguration>)>,
    documents: usize,
    bytes: u64,
}

impl<'a> Catalog<'a> {
    fn new(blobs: Blobs<'a>) -> Self {
        Self { blobs, images: Vec::new(), configurations: FxHashMap::default(), documents: 0, bytes: 0 }
    }

    fn read_index(&mut self) -> io::Result<()> {
        let index: ImageIndex = self.document("index.json".as_ref())?;
        for top in index.manifests() {
            let name = NAME_ANNOTATIONS.iter().find_map(|key| top.annotations().as_ref()?.get(*key));
            let mut pending = vec![top.clone()];
            while let Some(descriptor) = pending.pop() {
                let path = path_of(&descriptor);
                if descriptor.platform().is_some() && blob(self.blobs, &path).is_err() {
                    continue;
                }
                if is_kind(&descriptor, MediaType::ImageIndex, DOCKER_LIST) {
                    pending.extend(self.document::<ImageIndex>(&path)?.manifests().iter().rev().cloned());
                } else if is_kind(&descriptor, MediaType::ImageManifest, DOCKER_MANIFEST) {
                    let manifest: ImageManifest = self.document(&path)?;
                    let configuration = path_of(manifest.config());
                    let is_absent = descriptor.platform().is_some() && blob(self.blobs, &configuration).is_err();
                    if is_image(&manifest) && !is_absent {
                        let layers = manifest.layers().iter().map(|layer| (path_of(layer), layer.size())).collect();
                        self.add(&configuration, Vec::from_iter(name.cloned()), layers)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, names: Vec<String>, layers: Vec<(PathBuf, u64)>) -> io::Result<()> {
        let (id, configuration) = match self.configurations.get(path) {
            Some(known) => known.clone(),
            None => {
                let bytes = self.read(path)?;
                let id = crate::text::hexadecimal(&Sha256::digest(&bytes));
                let read = (id, Arc::new(parse::<ImageConfiguration>(path, &bytes)?));
                self.configurations.entry(path.to_owned()).or_insert(read).clone()
            }
        };
        // BuildKit stores an attestation as an image for the platform unknown/unknown.
        if matches!(configuration.os(), Os::Other(os) if os == "unknown") {
            return Ok(());
        }
        match self.images.iter_mut().find(|image| image.id == id) {
            Some(image) => image.names.extend(names),
            None => self.images.push(Listed { id, names, configuration, layers }),
        }
        Ok(())
    }

    fn document<T: DeserializeOwned>(&mut self, path: &Path) -> io::Result<T> {
        parse(path, &self.read(path)?)
    }

    /// Indexes may list each other in a circle, so what is read is counted.
    fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let content = blob(self.blobs, path)?;
        self.documents += 1;
        self.bytes = self.bytes.saturating_add(content.size);
        if self.documents > MOST_DOCUMENTS || self.bytes > MOST_BYTES {
            let limit = format!("{MOST_DOCUMENTS} files or {} MiB", MOST_BYTES >> 20);
            return Err(io::Error::other(format!("its manifests pass the limit of {limit}")));
        }
        content.read_all(LARGEST_DOCUMENT).map_err(|error| about(path, &format!("cannot be read: {}", cause(&error))))
    }
}

/// Signatures, charts and bills of materials are stored under manifests too.
fn is_image(manifest: &ImageManifest) -> bool {
    is_kind(manifest.config(), MediaType::ImageConfig, DOCKER_CONFIG)
        && manifest.layers().iter().all(|layer| layer.media_type().to_string().contains("tar"))
}

fn is_kind(descriptor: &Descriptor, oci: MediaType, docker: &str) -> bool {
    *descriptor.media_type() == oci || descriptor.media_type().to_string() == docker
}

fn path_of(descriptor: &Descriptor) -> PathBuf {
    ["blobs", descriptor.digest().algorithm().as_ref(), descriptor.digest().digest()].iter().collect()
}

fn blob(blobs: Blobs, path: &Path) -> io::Result<Content> {
    if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(about(path, "lies outside the image"));
    }
    blobs(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => about(path, "is missing"),
        _ => about(path, &format!("cannot be read: {}", cause(&error))),
    })
}

fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> io::Result<T> {
    serde_json::from_slice(bytes).map_err(|error| about(path, &format!("is malformed: {error}")))
}

fn about(path: &Path, fault: &str) -> io::Error {
    io::Error::other(format!("its file {} {fault}", path.display()))
}
