//! The system that targets are in: this one, a folder that stands for `/`, or a container image.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, Options};
use crate::files::{self, Choice, Files, Image, Saved};
use crate::machine::Machine;
use crate::timing;

/// Any root but this machine's own is another machine, with none of this one's variables or hardware.
#[derive(Clone)]
pub struct Root {
    pub files: Arc<Files>,
    pub machine: Arc<Machine>,
}

impl Root {
    /// The root that the options name, or else this machine's.
    pub fn open(options: &Options) -> Result<Self, Error> {
        let Some(path) = &options.root else { return Ok(Self::new(Files::native(), Machine::native())) };
        Self::image(path, options)?.map_or_else(|| Self::folder(path), Ok)
    }

    /// Whether a path that the user has spelled leads somewhere, in the root or beside it.
    pub fn has(&self, path: &Path) -> bool {
        let (files, path) = locate(&self.files, path);
        files.resolve(&path).is_ok()
    }

    /// The names in a folder that the user has spelled.
    pub fn list(&self, folder: &Path) -> Vec<OsString> {
        let (files, folder) = locate(&self.files, folder);
        files.list(&folder).unwrap_or_default()
    }

    /// The root that a target is, if it is an image or a whole unpacked system.
    pub(super) fn of_target(given: &Path, options: &Options) -> Result<Option<Self>, Error> {
        match Self::image(given, options)? {
            None if is_unpacked_system(given) => Self::folder(given).map(Some),
            image => Ok(image),
        }
    }

    fn new(files: Files, machine: Machine) -> Self {
        Self { files: Arc::new(files), machine: Arc::new(machine) }
    }

    fn folder(path: &Path) -> Result<Self, Error> {
        let refused = |error| Error::about(path, format!("it cannot be the root: {}", files::cause(&error)));
        Ok(Self::new(Files::under(path).map_err(refused)?, Machine::default()))
    }

    fn image(given: &Path, options: &Options) -> Result<Option<Self>, Error> {
        let read = timing::phase("looking for an image", || read_image(given, options));
        let Some(image) = read.map_err(|error| Error::about(given, files::cause(&error)))? else { return Ok(None) };
        let (user, variables) = (image.user.clone(), image.variables.clone());
        let files = Files::in_image(image);
        // An engine sets HOME unless the image does, and `pip install --user` depends on it.
        let variables = [("HOME".to_owned(), home(&files, &user))].into_iter().chain(variables);
        Ok(Some(Self::new(files, Machine::with_variables(variables))))
    }
}

fn read_image(given: &Path, options: &Options) -> io::Result<Option<Image>> {
    let (path, name) = split_name(given);
    let saved = match given == Path::new("-") {
        true if io::stdin().is_terminal() => {
            return Err(io::Error::other(
                "standard input is a terminal; pipe an image in: docker save IMAGE | abilint -",
            ));
        }
        true => Some(Saved::in_stream(io::stdin().lock(), options.progress)?),
        false => Saved::at(path, options.progress)?,
    };
    let choice = Choice { name, platform: options.platform.as_deref() };
    saved.map(|saved| saved.image(choice, options.progress)).transpose()
}

/// Splits `PATH:NAME`, as skopeo spells one image of several. Both parts may hold colons.
fn split_name(given: &Path) -> (&Path, Option<&str>) {
    let bytes = given.as_os_str().as_bytes();
    let split = |colon: usize| {
        let path = Path::new(OsStr::from_bytes(&bytes[..colon]));
        path.exists().then(|| (path, str::from_utf8(&bytes[colon + 1..]).ok()))
    };
    if given.exists() {
        (given, None)
    } else {
        memchr::memrchr_iter(b':', bytes).find_map(split).unwrap_or((given, None))
    }
}

/// The home folder of a `USER`, which is a name or a number, with or without a group.
fn home(files: &Files, user: &str) -> String {
    let user = user.split(':').next().filter(|user| !user.is_empty()).unwrap_or("0");
    let accounts = files.read_text("/etc/passwd".as_ref()).unwrap_or_default();
    let listed = accounts.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [name, _, number, _, _, home, ..] if name == user || number == user => Some(home),
        _ => None,
    });
    listed.unwrap_or("/").to_owned()
}

/// A folder with a loader of its own would be misjudged against the libraries of this machine.
fn is_unpacked_system(folder: &Path) -> bool {
    let Ok(files) = Files::under(folder) else { return false };
    let has_loader = |folder: &str| {
        let names = files.list(folder.as_ref()).unwrap_or_default();
        names.iter().any(|name| [&b"ld-linux"[..], b"ld-musl"].iter().any(|lead| name.as_bytes().starts_with(lead)))
    };
    files.root() != Some(Path::new("/"))
        && ["/etc", "/usr"].iter().all(|folder| files.is_folder(folder.as_ref()))
        && ["/lib", "/lib64"].into_iter().any(has_loader)
}

/// A path of the inspected system. Under a root it may be spelled from outside or from inside.
pub fn inside(files: &Files, path: &Path) -> PathBuf {
    through_root(files, path).unwrap_or_else(|| files.absolute(path))
}

/// The files that hold a script, an archive or a folder of wheels, and its path in them. These may also lie beside a
/// root, so a relative path is tried on this machine first, and an absolute one in the root.
pub(super) fn locate(files: &Arc<Files>, path: &Path) -> (Arc<Files>, PathBuf) {
    let outer = Arc::new(Files::native());
    let is_in = |files: &Files| files.resolve(path).is_ok();
    match through_root(files, path) {
        Some(inner) => (files.clone(), inner),
        None if is_in(files) && (path.is_absolute() || !is_in(&outer)) => (files.clone(), path.to_owned()),
        None => (outer, path.to_owned()),
    }
}

/// What a path of this machine is called inside the root, if it leads through that.
fn through_root(files: &Files, path: &Path) -> Option<PathBuf> {
    let (root, outer) = (files.root()?, Files::native());
    let spelled = outer.absolute(path);
    let top = spelled.ancestors().filter(|folder| outer.real_path(folder).as_deref() == Some(root)).last()?;
    Some(Path::new("/").join(spelled.strip_prefix(top).ok()?))
}
