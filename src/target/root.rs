//! The system that targets are in: this one, a folder that stands for `/`, or a container image.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, Options};
use crate::files::{self, Choice, Files, Saved};
use crate::machine::Machine;
use crate::timing;

/// Any root but this machine's own is another machine, with none of this one's variables or hardware.
#[derive(Clone)]
pub struct Root {
    pub files: Arc<Files>,
    pub machine: Arc<Machine>,
}

/// What a target holds, if it is an archive or a whole system.
pub(super) enum Packed {
    Root(Root),
    /// The files of a tar archive that is no system of its own.
    Archive(Files),
}

impl Root {
    /// The root that the options name, or else this machine's.
    pub fn open(options: &Options) -> Result<Self, Error> {
        let Some(path) = &options.root else { return Ok(Self::new(Files::native(), Machine::native())) };
        match Self::saved(path, options)? {
            Some(Packed::Root(root)) => Ok(root),
            Some(Packed::Archive(files)) if files.is_folder("/usr".as_ref()) => Ok(Self::of_image(files)),
            Some(Packed::Archive(_)) => Err(Error::about(
                path,
                "it is a tar archive, but no container image: it has no manifest.json and no oci-layout",
            )),
            None => Self::folder(path),
        }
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

    pub(super) fn of_target(given: &Path, options: &Options) -> Result<Option<Packed>, Error> {
        let is_unpacked =
            || Files::under(given).is_ok_and(|files| files.root() != Some(Path::new("/")) && is_system(&files));
        match Self::saved(given, options)? {
            None if is_unpacked() => Ok(Some(Packed::Root(Self::folder(given)?))),
            saved => Ok(saved),
        }
    }

    fn new(files: Files, machine: Machine) -> Self {
        Self { files: Arc::new(files), machine: Arc::new(machine) }
    }

    fn folder(path: &Path) -> Result<Self, Error> {
        let refused = |error| Error::about(path, format!("it cannot be the root: {}", files::cause(&error)));
        Ok(Self::new(Files::under(path).map_err(refused)?, Machine::default()))
    }

    fn saved(given: &Path, options: &Options) -> Result<Option<Packed>, Error> {
        let read = timing::phase("looking for an image", || read_saved(given, options));
        read.map_err(|error| Error::about(given, files::cause(&error)))
    }

    fn of_image(files: Files) -> Self {
        let image = files.image();
        let user = image.map(|image| image.user.as_str()).unwrap_or_default();
        // An engine sets HOME unless the image does, and `pip install --user` depends on it.
        let mut variables = vec![("HOME".to_owned(), home(&files, user))];
        variables.extend(image.into_iter().flat_map(|image| image.variables.clone()));
        Self::new(files, Machine::with_variables(variables.into_iter()))
    }
}

fn read_saved(given: &Path, options: &Options) -> io::Result<Option<Packed>> {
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
    let Some(saved) = saved else { return Ok(None) };
    let choice = Choice { name, platform: options.platform.as_deref() };
    Ok(Some(match saved.plain() {
        Some(files) if is_system(&files) => Packed::Root(Root::of_image(files)),
        Some(files) => Packed::Archive(files),
        None => Packed::Root(Root::of_image(Files::in_image(saved.image(choice, options.progress)?))),
    }))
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

/// Files with a loader of their own would be misjudged against the libraries of this machine.
fn is_system(files: &Files) -> bool {
    let has_loader = |folder: &str| {
        let names = files.list(folder.as_ref()).unwrap_or_default();
        names.iter().any(|name| [&b"ld-linux"[..], b"ld-musl"].iter().any(|lead| name.as_bytes().starts_with(lead)))
    };
    ["/etc", "/usr"].iter().all(|folder| files.is_folder(folder.as_ref()))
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
