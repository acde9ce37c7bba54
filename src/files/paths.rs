//! Paths through a tree.
//!
//! They are those of the inspected system, and are resolved here one component at a time, so that a
//! symbolic link never leaves the root, and leads through every tree of a stack.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustix::io::Errno;

use super::as_user::AsUser;
use super::content::Content;
use super::disk::Disk;
use super::gap::{Gap, cause};
use super::image::ContainerImage;
use super::mount::Mount;
use super::selection::Selection;
use super::stack::Stack;
use super::tree::{Entry, LONGEST_PATH, MOST_LINKS, Node, Tree};
use super::user::User;
use crate::memo::Memo;
use crate::text;

/// The largest metadata, notebook or log file that is read whole.
pub const LARGEST_TEXT: u64 = 64 << 20;
/// Parsing TOML takes up to a hundred times its size in memory.
pub const LARGEST_TOML: u64 = 4 << 20;

/// The files of the inspected system.
pub struct Files {
    pub(super) tree: Arc<dyn Tree>,
    root: Option<PathBuf>,
    image: Option<Arc<ContainerImage>>,
    /// The user of the image, if that is not root and the tree is as that user sees it.
    pub(super) user: Option<Arc<User>>,
    working_folder: PathBuf,
    is_stacked: bool,
    has_copies: bool,
    folders: Memo<OsString, Result<Arc<Path>, Errno>>,
}

impl Files {
    /// The files of the machine that abilint runs on.
    pub fn native() -> Self {
        Self::on_disk(None, std::env::current_dir().unwrap_or_else(|_| "/".into()))
    }

    /// The files of the system whose `/` is the folder `root`.
    pub fn under(root: &Path) -> io::Result<Self> {
        let root = fs::canonicalize(root)?;
        fs::read_dir(&root)?;
        Ok(Self::on_disk(Some(root), "/".into()))
    }

    /// The files of a running process that has a `/` of its own. The way through /proc cannot be made shorter.
    pub fn of_process(root: &Path) -> Self {
        Self::on_disk(Some(root.to_owned()), "/".into())
    }

    /// The files of a container that is started from an image, as root sees them.
    pub fn in_image(image: impl Into<Arc<ContainerImage>>) -> Self {
        let image: Arc<ContainerImage> = image.into();
        Self {
            tree: image.layers.clone(),
            root: None,
            working_folder: Path::new("/").join(&image.working_folder).components().collect(),
            image: Some(image),
            user: None,
            is_stacked: false,
            has_copies: false,
            folders: Memo::default(),
        }
    }

    /// The files of the same image, as a user sees them.
    pub fn seen_by(self, user: User) -> Self {
        let Some(image) = self.image.clone().filter(|_| !user.is_root()) else { return self };
        let user = Arc::new(user);
        let tree = Arc::new(AsUser { layers: image.layers.clone(), user: user.clone() });
        Self { tree, user: Some(user), ..Self::in_image(image) }
    }

    /// The files of the same image with nothing kept from view, and without what has been laid over them.
    pub fn as_root(&self) -> Self {
        self.image.clone().map_or_else(|| Self::on_disk(self.root.clone(), self.working_folder.clone()), Self::in_image)
    }

    pub fn user(&self) -> Option<&User> {
        self.user.as_deref()
    }

    /// These files less some real paths, with another tree laid over them.
    pub fn stacked(&self, removed: impl IntoIterator<Item = PathBuf>, above: impl Tree + 'static) -> Self {
        let stack = Stack { below: self.tree.clone(), removed: removed.into_iter().collect(), above: Box::new(above) };
        Self {
            tree: Arc::new(stack),
            root: self.root.clone(),
            image: self.image.clone(),
            user: self.user.clone(),
            working_folder: self.working_folder.clone(),
            is_stacked: true,
            has_copies: self.has_copies,
            folders: Memo::default(),
        }
    }

    /// These files less some real paths, with the whole of `other` laid in the folder `base`.
    pub fn mounted(&self, removed: impl IntoIterator<Item = PathBuf>, base: &Path, other: &Self) -> Self {
        self.stacked(removed, Mount { base: base.to_owned(), tree: other.tree.clone() })
    }

    /// These files after some of `other` have been copied to the same paths, seen from the working folder of that.
    pub fn with_copies(&self, other: &Self, mut paths: Vec<PathBuf>) -> Self {
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        // A link or a file of this system must not stand in their way.
        let folders = paths.iter().chain([&other.working_folder]).flat_map(|path| path.ancestors());
        let is_in_way =
            |path: &&Path| self.tree.entry(path).is_ok_and(|entry| !matches!(entry, Entry::Node(Node::Folder)));
        let removed: Vec<PathBuf> = folders.filter(is_in_way).map(Path::to_owned).chain(paths.clone()).collect();
        let working_folder = other.working_folder.clone();
        let copies = Selection { tree: other.tree.clone(), paths, working_folder: working_folder.clone() };
        Self { working_folder, has_copies: true, ..self.stacked(removed, copies) }
    }

    /// Whether the target is this machine's, and only taken to be copied here.
    pub fn has_copies(&self) -> bool {
        self.has_copies
    }

    fn on_disk(root: Option<PathBuf>, working_folder: PathBuf) -> Self {
        let tree = Arc::new(Disk { root: root.clone() });
        Self {
            tree,
            root,
            image: None,
            user: None,
            working_folder,
            is_stacked: false,
            has_copies: false,
            folders: Memo::default(),
        }
    }

    pub fn image(&self) -> Option<&ContainerImage> {
        self.image.as_deref()
    }

    /// Whether `/` is that of the machine that abilint runs on.
    pub fn is_native(&self) -> bool {
        self.root.is_none() && self.image.is_none()
    }

    /// The folder that stands for `/`.
    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// Whether some files exist, or are gone, only in the simulation, so that no command can reach them.
    pub fn is_stacked(&self) -> bool {
        self.is_stacked
    }

    pub fn working_folder(&self) -> &Path {
        &self.working_folder
    }

    /// A path as seen from the working folder, if it lies under that and that is the user's own, and not `/`.
    pub fn relative<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        if self.working_folder.parent().is_none() || (self.image.is_some() && !self.has_copies) {
            return None;
        }
        path.strip_prefix(&self.working_folder).ok()
    }

    /// Makes a path absolute without looking at the disk. `..` is kept, since links come first.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.working_folder.join(path).components().collect()
    }

    /// Follows a path as the kernel would, and gives the real path and what is there.
    pub fn resolve(&self, path: &Path) -> Result<(PathBuf, Node), Errno> {
        if path.as_os_str().is_empty() {
            return Err(Errno::NOENT);
        }
        self.follow(self.working_folder.join(path).as_os_str(), &mut 0)
    }

    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.resolve(path).ok().map(|(real, _)| real)
    }

    /// The real path of the folder, and then the last component even if it is a link.
    pub fn entry_path(&self, path: &Path) -> PathBuf {
        let folder =
            path.parent().and_then(|parent| self.folder(self.working_folder.join(parent).as_os_str(), &mut 0).ok());
        folder.zip(path.file_name()).map_or_else(|| self.absolute(path), |(folder, name)| folder.join(name))
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.folder(self.working_folder.join(path).as_os_str(), &mut 0).is_ok()
    }

    pub fn is_conda_prefix(&self, folder: &Path) -> bool {
        self.is_folder(&folder.join("conda-meta"))
    }

    /// Whether a folder is a virtual environment or a conda prefix.
    pub fn is_environment(&self, folder: &Path) -> bool {
        self.is_file(&folder.join("pyvenv.cfg")) || self.is_conda_prefix(folder)
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.file(path).is_ok()
    }

    /// The regular file at a path.
    pub fn file(&self, path: &Path) -> io::Result<Content> {
        match self.resolve(path)?.1 {
            Node::File(content) => Ok(content),
            Node::Folder => Err(Errno::ISDIR.into()),
            Node::Special => Err(io::Error::other("not a regular file")),
        }
    }

    /// The text of a file, with every line ending made `\n`.
    pub fn read_text(&self, path: &Path) -> io::Result<String> {
        self.read_text_within(path, LARGEST_TEXT)
    }

    pub fn read_text_within(&self, path: &Path, limit: u64) -> io::Result<String> {
        Ok(text::with_unix_lines(text::decode(&self.file(path)?.read_all(limit)?)))
    }

    /// Reads a file that need not exist.
    pub fn optional_text(&self, path: &Path) -> Result<Option<String>, Gap> {
        self.read_text(path).map(Some).or_else(|error| Gap::unless_absent(path, &error).map_or(Ok(None), Err))
    }

    /// Like [`Self::resolve`], with `None` for a path that would lead nowhere whoever followed it.
    pub fn optional_node(&self, path: &Path) -> Result<Option<(PathBuf, Node)>, Gap> {
        match self.resolve(path) {
            Ok(found) => Ok(Some(found)),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG | Errno::INVAL) => Ok(None),
            Err(error) => Err(Gap::new(path, cause(&error.into()))),
        }
    }

    /// The real path of a folder that need not exist.
    pub fn optional_folder(&self, path: &Path) -> Result<Option<PathBuf>, Gap> {
        Ok(self.optional_node(path)?.and_then(|(real, node)| matches!(node, Node::Folder).then_some(real)))
    }

    /// The names in a folder, sorted. One that does not exist has none.
    pub fn list(&self, path: &Path) -> Result<Vec<OsString>, Gap> {
        let mut names = self.list_as_stored(path)?;
        names.sort();
        Ok(names)
    }

    /// The same in the order that `readdir` gives, in which code that lists a folder opens its files.
    pub fn list_as_stored(&self, path: &Path) -> Result<Vec<OsString>, Gap> {
        let Some(real) = self.optional_folder(path)? else { return Ok(Vec::new()) };
        self.tree.names(&real).or_else(|error| Gap::unless_absent(path, &error).map_or(Ok(Vec::new()), Err))
    }

    fn follow(&self, path: &OsStr, links: &mut u32) -> Result<(PathBuf, Node), Errno> {
        let bytes = path.as_bytes();
        if bytes.len() > LONGEST_PATH {
            return Err(Errno::NAMETOOLONG);
        }
        let Some(slash) = memchr::memrchr(b'/', bytes) else { return Ok(("/".into(), Node::Folder)) };
        let folder = self.folder(OsStr::from_bytes(&bytes[..slash]), links)?;
        let real = match &bytes[slash + 1..] {
            b"" | b"." => return Ok((folder.to_path_buf(), Node::Folder)),
            b".." => return Ok((folder.parent().unwrap_or(&folder).to_owned(), Node::Folder)),
            name => folder.join(OsStr::from_bytes(name)),
        };
        let node = match self.tree.entry(&real)? {
            Entry::Link(target) => {
                *links += 1;
                if *links > MOST_LINKS {
                    return Err(Errno::LOOP);
                }
                return self.follow(folder.join(target).as_os_str(), links);
            }
            Entry::Node(node) => node,
        };
        Ok((real, node))
    }

    fn folder(&self, path: &OsStr, links: &mut u32) -> Result<Arc<Path>, Errno> {
        if let Some(known) = self.folders.get(path) {
            return known;
        }
        let folder = self.follow(path, links).and_then(|(real, node)| match node {
            Node::Folder => Ok(real.into()),
            _ => Err(Errno::NOTDIR),
        });
        // Running out of links depends on how the lookup got here, so it is not remembered.
        if folder != Err(Errno::LOOP) {
            self.folders.set(path.to_owned(), folder.clone());
        }
        folder
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn links_never_leave_the_root() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("root");
        fs::create_dir_all(root.join("etc")).unwrap();
        fs::write(outer.path().join("secret"), "outside").unwrap();
        fs::write(root.join("secret"), "inside").unwrap();
        symlink("../../secret", root.join("etc/up")).unwrap();
        symlink("/secret", root.join("etc/absolute")).unwrap();
        symlink(outer.path().join("secret"), root.join("etc/host")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let files = Files::under(&root).unwrap();
        for path in ["/etc/up", "/etc/absolute", "/../secret", "etc/../../secret"] {
            assert_eq!(files.read_text(path.as_ref()).unwrap(), "inside", "{path}");
        }
        assert_eq!(files.resolve("/etc/host".as_ref()).err(), Some(Errno::NOENT));
        assert_eq!(files.resolve("/loop/x".as_ref()).err(), Some(Errno::LOOP));
    }

    #[test]
    fn random_paths_resolve_as_the_kernel_resolves_them() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path();
        fs::create_dir_all(base.join("a/b")).unwrap();
        fs::write(base.join("a/f"), "").unwrap();
        for (target, link) in [("a/b", "l"), ("../f", "a/b/l"), ("l", "a/l"), ("..", "a/b/a")] {
            symlink(target, base.join(link)).unwrap();
        }
        let files = Files::native();
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let parts: Vec<&str> =
                (0..random.usize(1..6)).map(|_| ["a", "b", "f", "l", "..", "."][random.usize(..6)]).collect();
            let path = base.join(parts.join("/"));
            let expected = fs::metadata(&path).and_then(|_| fs::canonicalize(&path)).ok();
            assert_eq!(files.real_path(&path), expected, "{parts:?}");
        }
    }
}
