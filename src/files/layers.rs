//! The tree that an image's layers leave, applied in order as the OCI image specification says.
//!
//! They are merged once, so that a lookup costs the same under a hundred layers as under one. Each file
//! remembers the layer that brought it, and the one that removed it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use rustix::io::Errno;

use super::allowance::Allowance;
use super::content::Content;
use super::gap::cause;
use super::tarball::{Kind, Member};
use super::tree::{Entry, MOST_LINKS, Node, Tree};
use super::user::Permissions;

const WHITEOUT: &[u8] = b".wh.";
/// After the prefix of a whiteout, this hides all that earlier layers put in its folder.
const OPAQUE: &[u8] = b".wh..opq";
const ROOT: usize = 0;

pub struct Layers {
    /// Everything that any layer brought. Items refer to each other by index, so no depth can exhaust the stack.
    items: Vec<Item>,
    /// By name, the items that are gone, each with the layer that removed it.
    removed: FxHashMap<Arc<OsStr>, Vec<(usize, usize)>>,
    applied: usize,
}

struct Item {
    name: Arc<OsStr>,
    parent: usize,
    layer: usize,
    permissions: Permissions,
    kind: ItemKind,
}

#[derive(Clone)]
enum ItemKind {
    Folder(BTreeMap<Arc<OsStr>, usize>),
    File(Content),
    Link(Arc<Path>),
    Special,
}

/// A file that one layer brought and a later one removed. Layers count from zero.
pub struct Removal {
    pub path: PathBuf,
    pub brought_by: usize,
    pub removed_by: usize,
}

impl Default for Layers {
    fn default() -> Self {
        let permissions = Permissions::OF_IMPLIED_FOLDER;
        let kind = ItemKind::Folder(BTreeMap::new());
        let root = Item { name: OsStr::new("/").into(), parent: ROOT, layer: 0, permissions, kind };
        Self { items: vec![root], removed: FxHashMap::default(), applied: 0 }
    }
}

impl Layers {
    /// Lays one more layer on top. Its whiteouts go first, since they hide nothing of their own layer.
    pub fn apply(&mut self, members: Vec<Member>, allowance: &Allowance) -> io::Result<()> {
        for member in &members {
            let Some((folder, name)) = whiteout(&member.path) else { continue };
            let Ok(folder) = self.find(folder) else { continue };
            let ItemKind::Folder(children) = &mut self.items[folder].kind else { continue };
            let hidden = match name.as_bytes() {
                OPAQUE => std::mem::take(children).into_values().collect(),
                _ => Vec::from_iter(children.remove(name)),
            };
            self.note_removal(hidden);
        }
        for Member { path, kind, permissions } in members.into_iter().filter(|member| whiteout(&member.path).is_none())
        {
            self.add(&path, kind, permissions, allowance).map_err(|error| {
                io::Error::other(format!("its member {} cannot be placed: {}", path.display(), cause(&error)))
            })?;
        }
        self.applied += 1;
        Ok(())
    }

    /// The regular file that a path leads to, through links.
    pub fn file(&self, path: &Path) -> io::Result<Content> {
        match &self.items[self.follow(ROOT, path, &mut 0)?].kind {
            ItemKind::File(content) => Ok(content.clone()),
            _ => Err(io::Error::other("not a regular file")),
        }
    }

    /// The layer that last wrote the entry at a real path.
    pub fn layer_of(&self, path: &Path) -> Option<usize> {
        self.find(path).ok().map(|item| self.items[item].layer)
    }

    /// Whether any layer has brought something of this name.
    pub fn has_ever_held(&self, name: &OsStr) -> bool {
        self.items.iter().any(|item| *item.name == *name)
    }

    pub fn permissions(&self, path: &Path) -> Option<Permissions> {
        self.find(path).ok().map(|item| self.items[item].permissions)
    }

    /// The files of this name that were removed and did not come back, the last first.
    pub fn removals(&self, name: &OsStr) -> impl Iterator<Item = Removal> {
        let removal = |&(item, removed_by): &(usize, usize)| Removal {
            path: self.path_of(item),
            brought_by: self.items[item].layer,
            removed_by,
        };
        let all = self.removed.get(name).into_iter().flatten().rev().map(removal);
        all.filter(|removal| self.follow(ROOT, &removal.path, &mut 0).is_err())
    }

    fn add(&mut self, path: &Path, kind: Kind, permissions: Permissions, allowance: &Allowance) -> io::Result<()> {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Ok(()) };
        let folder = self.make_folder(folder, allowance)?;
        if let (Kind::Folder, Ok(old)) = (&kind, self.child(folder, name))
            && self.is_folder(old)
        {
            self.items[old].permissions = permissions;
            return Ok(());
        }
        let kind = match kind {
            Kind::Folder => ItemKind::Folder(BTreeMap::new()),
            Kind::File(content) => ItemKind::File(content),
            Kind::Link(target) => ItemKind::Link(target.into()),
            Kind::Special => ItemKind::Special,
            Kind::HardLink(other) => {
                let folder = self.follow(ROOT, other.parent().unwrap_or(&other), &mut 0);
                match folder.and_then(|folder| self.child(folder, other.file_name().unwrap_or_default())) {
                    Ok(item) if !self.is_folder(item) => self.items[item].kind.clone(),
                    _ => return Err(io::Error::other(format!("it links to {}, which is no file", other.display()))),
                }
            }
        };
        self.insert(folder, name, permissions, kind);
        Ok(())
    }

    /// The folder at a path. An archive need not list the folders of its members, and may name them through links.
    fn make_folder(&mut self, path: &Path, allowance: &Allowance) -> io::Result<usize> {
        let mut at = ROOT;
        let mut links = 0;
        for name in path {
            at = match self.follow(at, name.as_ref(), &mut links) {
                Ok(item) if self.is_folder(item) => item,
                Err(Errno::LOOP) => return Err(Errno::LOOP.into()),
                _ => {
                    allowance.take_entry(name.len())?;
                    self.insert(at, name, Permissions::OF_IMPLIED_FOLDER, ItemKind::Folder(BTreeMap::new()))
                }
            };
        }
        Ok(at)
    }

    fn insert(&mut self, parent: usize, name: &OsStr, permissions: Permissions, kind: ItemKind) -> usize {
        let item = self.items.len();
        let name = Arc::<OsStr>::from(name);
        self.items.push(Item { name: name.clone(), parent, layer: self.applied, permissions, kind });
        if let ItemKind::Folder(children) = &mut self.items[parent].kind
            && let Some(old) = children.insert(name, item)
            && self.is_folder(old)
        {
            self.note_removal(vec![old]);
        }
        item
    }

    fn note_removal(&mut self, mut items: Vec<usize>) {
        while let Some(item) = items.pop() {
            match &self.items[item] {
                Item { kind: ItemKind::Folder(children), .. } => items.extend(children.values()),
                Item { name, .. } => self.removed.entry(name.clone()).or_default().push((item, self.applied)),
            }
        }
    }

    /// The item at a path, without following links.
    fn find(&self, path: &Path) -> Result<usize, Errno> {
        path.strip_prefix("/").unwrap_or(path).iter().try_fold(ROOT, |folder, name| self.child(folder, name))
    }

    fn follow(&self, from: usize, path: &Path, links: &mut u32) -> Result<usize, Errno> {
        path.components().try_fold(from, |at, part| match part {
            Component::Normal(name) => {
                let item = self.child(at, name)?;
                let ItemKind::Link(target) = &self.items[item].kind else { return Ok(item) };
                *links += 1;
                if *links > MOST_LINKS { Err(Errno::LOOP) } else { self.follow(at, target, links) }
            }
            Component::ParentDir => Ok(self.items[at].parent),
            Component::CurDir => Ok(at),
            Component::RootDir | Component::Prefix(_) => Ok(ROOT),
        })
    }

    fn child(&self, folder: usize, name: &OsStr) -> Result<usize, Errno> {
        match &self.items[folder].kind {
            ItemKind::Folder(children) => children.get(name).copied().ok_or(Errno::NOENT),
            _ => Err(Errno::NOTDIR),
        }
    }

    fn is_folder(&self, item: usize) -> bool {
        matches!(self.items[item].kind, ItemKind::Folder(_))
    }

    fn path_of(&self, item: usize) -> PathBuf {
        let upwards = std::iter::successors(Some(item), |&item| (item != ROOT).then(|| self.items[item].parent));
        let names: Vec<&OsStr> = upwards.map(|item| &*self.items[item].name).collect();
        names.into_iter().rev().collect()
    }
}

impl Tree for Layers {
    fn entry(&self, path: &Path) -> Result<Entry, Errno> {
        Ok(match &self.items[self.find(path)?].kind {
            ItemKind::Folder(_) => Entry::Node(Node::Folder),
            ItemKind::File(content) => Entry::Node(Node::File(content.clone())),
            ItemKind::Link(target) => Entry::Link(target.to_path_buf()),
            ItemKind::Special => Entry::Node(Node::Special),
        })
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        match &self.items[self.find(folder)?].kind {
            ItemKind::Folder(children) => Ok(children.keys().map(|name| name.to_os_string()).collect()),
            _ => Err(Errno::NOTDIR.into()),
        }
    }
}

/// The folder of a whiteout, and its name after the prefix.
fn whiteout(path: &Path) -> Option<(&Path, &OsStr)> {
    Some((path.parent()?, OsStr::from_bytes(path.file_name()?.as_bytes().strip_prefix(WHITEOUT)?)))
}
