//! Tar archives, listed but never unpacked. Only headers are read.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use tar::{Archive, EntryType};

use super::allowance::Allowance;
use super::content::Content;
use super::gap::cause;
use super::tree::LONGEST_PATH;
use super::user::Permissions;

/// The headers of one member, with its long names and attributes. Docker has this limit too.
const LARGEST_HEADERS: usize = 1 << 20;

pub struct Member {
    /// Relative, and without `.` or `..`.
    pub path: PathBuf,
    pub kind: Kind,
    pub permissions: Permissions,
}

pub struct Listing {
    /// In the order of the archive.
    pub members: Vec<Member>,
    /// Whether the empty block that closes an archive is there.
    pub is_closed: bool,
}

pub enum Kind {
    Folder,
    File(Content),
    Link(PathBuf),
    /// Another name for the member with this path.
    HardLink(PathBuf),
    Special,
}

/// Lists a plain archive.
pub fn list(content: &Content, allowance: &Allowance) -> io::Result<Listing> {
    let damaged = |error| io::Error::other(format!("it is not a readable tar archive: {}", cause(&error)));
    let header_bytes = Cell::new(0);
    let has_run_out = Cell::new(false);
    let stream = content.open()?.into_stream();
    let mut archive = Archive::new(Headers { stream, bytes: &header_bytes, has_run_out: &has_run_out });
    let whole = Arc::new(content.clone());
    let mut members = Vec::new();
    for entry in archive.entries_with_seek().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        header_bytes.set(0);
        let kind = entry.header().entry_type();
        if kind == EntryType::XGlobalHeader {
            allowance.take_entry(0)?;
            continue;
        }
        let sparse_name = sparse_name(&mut entry).map_err(damaged)?;
        let is_sparse = sparse_name.is_some() || kind == EntryType::GNUSparse;
        let name = sparse_name.unwrap_or_else(|| entry.path_bytes().into_owned());
        let target = entry.link_name_bytes().unwrap_or_default();
        if name.len().max(target.len()) > LONGEST_PATH {
            return Err(io::Error::other(format!("it has a path longer than the limit of {LONGEST_PATH} bytes")));
        }
        allowance.take_entry(name.len() + target.len())?;
        let kind = match kind {
            _ if is_sparse => Kind::File(Content::unreadable(entry.size(), "stored as a sparse file")),
            EntryType::Directory => Kind::Folder,
            EntryType::Regular if name.ends_with(b"/") => Kind::Folder,
            EntryType::Regular | EntryType::Continuous => {
                let part = Content::part(&whole, entry.raw_file_position(), entry.size());
                Kind::File(part.ok_or_else(|| about(&name, "is cut short"))?)
            }
            EntryType::Symlink => Kind::Link(OsStr::from_bytes(&target).into()),
            EntryType::Link => Kind::HardLink(relative(&target)?),
            _ => Kind::Special,
        };
        // A field that is left blank forbids nothing.
        let header = entry.header();
        let permissions = Permissions {
            owner: header.uid().unwrap_or(0),
            group: header.gid().unwrap_or(0),
            mode: header.mode().unwrap_or(0o755),
        };
        members.push(Member { path: relative(&name)?, kind, permissions });
    }
    Ok(Listing { members, is_closed: !has_run_out.get() })
}

/// The real name of a member that is stored sparsely in the PAX format.
fn sparse_name(entry: &mut tar::Entry<impl Read>) -> io::Result<Option<Vec<u8>>> {
    let mut records = entry.pax_extensions()?.into_iter().flatten().flatten();
    Ok(records.find(|record| record.key_bytes() == b"GNU.sparse.name").map(|record| record.value_bytes().to_vec()))
}

fn relative(name: &[u8]) -> io::Result<PathBuf> {
    let mut path = PathBuf::with_capacity(name.len());
    for part in Path::new(OsStr::from_bytes(name)).components() {
        match part {
            Component::Normal(part) => path.push(part),
            Component::ParentDir if !path.pop() => return Err(about(name, "lies outside the archive's root")),
            _ => {}
        }
    }
    Ok(path)
}

fn about(name: &[u8], fault: &str) -> io::Error {
    io::Error::other(format!("its member {} {fault}", String::from_utf8_lossy(name)))
}

/// The `tar` crate reads a long name into memory whatever its size, so what it may read is counted here.
struct Headers<'a, R> {
    stream: R,
    bytes: &'a Cell<usize>,
    has_run_out: &'a Cell<bool>,
}

impl<R: Read> Read for Headers<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.get() > LARGEST_HEADERS {
            return Err(io::Error::other(format!(
                "a header is larger than the limit of {} MiB",
                LARGEST_HEADERS >> 20
            )));
        }
        let bytes = self.stream.read(buffer)?;
        self.bytes.set(self.bytes.get() + bytes);
        self.has_run_out.set(bytes == 0 && !buffer.is_empty());
        Ok(bytes)
    }
}

impl<R: Seek> Seek for Headers<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.stream.seek(to)
    }
}
