//! The system that targets are in: this one, a folder that stands for `/`, a container image, or that of a process.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, Options};
use crate::files::{self, Choice, Files, Saved};
use crate::knowledge::Release;
use crate::launch::Launch;
use crate::machine::{Machine, Running};
use crate::timing;

/// Any root but this machine's own is another machine, with none of this one's variables or hardware.
#[derive(Clone)]
pub struct Root {
    pub files: Arc<Files>,
    /// It has the variables of `launch`.
    pub machine: Arc<Machine>,
    pub launch: Arc<Launch>,
    pub destination: Option<Arc<Destination>>,
}

/// The system of `--on`.
pub struct Destination {
    /// As it was given.
    pub name: String,
    /// If it is only named, the files are this machine's.
    pub(super) release: Option<Release>,
    /// The prefixes of the virtual environments for which it has no Python.
    pub(super) stand_ins: Vec<PathBuf>,
}

/// What a target holds, if it is an archive or a whole system.
pub(super) enum Packed {
    Root(Root),
    /// The files of a tar archive that is no system of its own.
    Archive(Box<Files>),
}

impl Root {
    /// The root that the options name, or else this machine's.
    pub fn open(options: &Options) -> Result<Self, Error> {
        if let Some(pid) = options.pid {
            return Self::of_process(pid);
        }
        let Some(path) = &options.root else { return Ok(Self::new(Files::native(), Machine::native())) };
        match Self::saved(path, options)? {
            Some(Packed::Root(root)) => Ok(root),
            Some(Packed::Archive(files)) if files.is_folder("/usr".as_ref()) => Ok(Self::of_image(*files)),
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

    /// The names in a folder of the root, spelled from inside or outside it.
    pub fn list_inside(&self, folder: &Path) -> Vec<OsString> {
        self.files.list(&inside(&self.files, folder)).unwrap_or_default()
    }

    /// The names in a folder that the user has spelled, in the root or beside it.
    pub fn list(&self, folder: &Path) -> Vec<OsString> {
        let (files, folder) = locate(&self.files, folder);
        files.list(&folder).unwrap_or_default()
    }

    /// Whether a path of this machine exists, with or without the name of an image after it.
    pub(super) fn names_a_file(given: &Path) -> bool {
        split_name(given).0.exists()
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
        let launch = Arc::new(Launch::inherited(&files, &machine));
        Self { files: Arc::new(files), machine: Arc::new(machine), launch, destination: None }
    }

    /// The same system, for a process that is started in another way.
    pub(super) fn launched(&self, launch: Launch) -> Self {
        let machine = Arc::new(launch.machine(&self.files, &self.machine));
        Self { machine, launch: Arc::new(launch), ..self.clone() }
    }

    /// The same system, with no file kept from view by its mode.
    pub(super) fn privileged(&self) -> Self {
        match self.files.user() {
            Some(_) => Self { files: Arc::new(self.files.as_root()), ..self.clone() },
            None => self.clone(),
        }
    }

    fn of_process(pid: u32) -> Result<Self, Error> {
        let process = Running::read(pid).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error(format!("--pid: no process {pid} is running")),
            _ => {
                Error(format!("--pid: process {pid} cannot be read: {}; run abilint as its user", files::cause(&error)))
            }
        })?;
        let root = Self::new(process.root.as_deref().map_or_else(Files::native, Files::of_process), Machine::native());
        Ok(root.launched(Launch::of_process(&root.files, &root.machine, pid, &process)))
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
        let user = files.account(files.image().map(|image| image.user.as_str()).unwrap_or_default());
        // An engine sets HOME unless the image does, and `pip install --user` depends on it.
        let mut variables = vec![("HOME".to_owned(), user.as_ref().map_or("/", |user| &user.home).to_owned())];
        variables.extend(files.image().into_iter().flat_map(|image| image.variables.clone()));
        let files = match user {
            Some(user) => files.seen_by(user),
            None => files,
        };
        let root = Self::new(files, Machine::with_variables(variables.into_iter()));
        root.launched(Launch::of_image(&root.files, &root.machine))
    }
}

fn read_saved(given: &Path, options: &Options) -> io::Result<Option<Packed>> {
    let (path, name) = split_name(given);
    let is_named_pipe = path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
    let saved = match given == Path::new("-") {
        true if io::stdin().is_terminal() => {
            return Err(io::Error::other(
                "standard input is a terminal; pipe an image in: docker save IMAGE | abilint -",
            ));
        }
        true => Some(Saved::in_stream(io::stdin().lock(), options.progress)?),
        false if is_named_pipe => Some(Saved::in_pipe(path, options.progress)?),
        false => Saved::at(path, options.progress)?,
    };
    let Some(saved) = saved else { return Ok(None) };
    let choice =
        Choice { name, platform: options.platform.as_deref(), is_piped: is_named_pipe || given == Path::new("-") };
    Ok(Some(match saved.plain() {
        Some(files) if is_system(&files) => Packed::Root(Root::of_image(files)),
        Some(files) => Packed::Archive(Box::new(files)),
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
    let root = files.root()?;
    let outer = Files::native();
    let spelled = outer.absolute(path);
    let top = spelled.ancestors().filter(|folder| outer.real_path(folder).as_deref() == Some(root)).last()?;
    Some(Path::new("/").join(spelled.strip_prefix(top).ok()?))
}
