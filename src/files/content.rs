//! The bytes of one file, wherever they are kept.

use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use super::inflate::{Member, MemberReader};

/// Device and inode: equal for two names of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u64, u64);

/// A regular file. Only a temporary file holds a descriptor, so any number of the others may be kept.
#[derive(Clone)]
pub struct Content {
    pub id: FileId,
    pub size: u64,
    backing: Backing,
}

#[derive(Clone)]
enum Backing {
    Disk(Arc<Path>),
    /// A temporary file, which has no name to open it by.
    Open(Arc<fs::File>),
    /// A member of a tar archive, from this offset.
    Part(Arc<Content>, u64),
    /// A member of a zip archive.
    Member(Arc<Content>, Arc<Member>),
    Bytes(Arc<[u8]>),
    Unreadable(&'static str),
    Denied,
}

/// The user of an image may not read a file. Unlike any other failure to read, this is a fact about the target.
#[derive(Debug, thiserror::Error)]
#[error("permission denied")]
pub struct Denied;

impl Content {
    pub(super) fn on_disk(path: PathBuf, metadata: &fs::Metadata) -> Self {
        Self { id: FileId(metadata.dev(), metadata.ino()), size: metadata.len(), backing: Backing::Disk(path.into()) }
    }

    pub(super) fn in_open_file(file: fs::File, size: u64) -> Self {
        Self::unnamed(size, Backing::Open(Arc::new(file)))
    }

    pub(super) fn in_zip(archive: &Arc<Self>, member: Member) -> Self {
        Self::unnamed(member.size, Backing::Member(archive.clone(), Arc::new(member)))
    }

    /// A range of an archive as a file of its own, if the archive reaches that far.
    pub(super) fn part(archive: &Arc<Self>, start: u64, size: u64) -> Option<Self> {
        (start.checked_add(size)? <= archive.size).then(|| Self::unnamed(size, Backing::Part(archive.clone(), start)))
    }

    /// A file that exists, and cannot be opened for this reason.
    pub(super) fn unreadable(size: u64, reason: &'static str) -> Self {
        Self::unnamed(size, Backing::Unreadable(reason))
    }

    /// The same file, for a user who may not read it.
    pub(super) fn denied(&self) -> Self {
        Self { id: FileId(u64::MAX - 1, self.id.1), size: self.size, backing: Backing::Denied }
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::unnamed(bytes.len() as u64, Backing::Bytes(bytes.into()))
    }

    fn unnamed(size: u64, backing: Backing) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: FileId(u64::MAX, NEXT.fetch_add(1, Ordering::Relaxed)), size, backing }
    }

    pub fn open(&self) -> io::Result<Reader<'_>> {
        let source = match &self.backing {
            // The file may have become a pipe since it was looked at, and opening one would block.
            Backing::Disk(path) => {
                let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
                Source::Disk(fs::File::options().read(true).custom_flags(flags).open(path)?)
            }
            Backing::Open(file) => Source::Open(file),
            Backing::Part(archive, start) => Source::Part(Box::new(archive.open()?), *start),
            Backing::Member(archive, member) => {
                let mut archive = archive.open()?;
                Source::Member(member.reader(Box::new(move |offset, buffer| archive.fill(offset, buffer))))
            }
            Backing::Unreadable(reason) => return Err(io::Error::other(*reason)),
            Backing::Denied => return Err(io::Error::new(io::ErrorKind::PermissionDenied, Denied)),
            Backing::Bytes(bytes) => Source::Bytes(bytes),
        };
        Ok(Reader { size: self.size, source })
    }

    /// When it was last written, if it is a file on disk.
    pub fn modified(&self) -> Option<std::time::SystemTime> {
        let Backing::Disk(path) = &self.backing else { return None };
        path.metadata().ok()?.modified().ok()
    }

    pub fn read_all(&self, limit: u64) -> io::Result<Vec<u8>> {
        if self.size > limit {
            return Err(io::Error::other(format!("larger than the limit of {} MiB", limit >> 20)));
        }
        self.open()?.read(0, self.size as usize)
    }

    /// Inflates an archive member once, checking it and making any part of it quick to reach.
    pub fn verify(&self, progress: &(dyn Fn(u64) + Sync)) -> io::Result<()> {
        match self.open()?.source {
            Source::Member(member) => member.verify(progress),
            _ => Ok(()),
        }
    }
}

/// An open file.
///
/// It reads with `pread`. A memory map would save a few milliseconds, but needs `unsafe`, and kills
/// the process when a file shrinks under it.
pub struct Reader<'a> {
    pub size: u64,
    source: Source<'a>,
}

enum Source<'a> {
    Disk(fs::File),
    Open(&'a fs::File),
    Part(Box<Reader<'a>>, u64),
    Member(MemberReader<'a>),
    Bytes(&'a [u8]),
}

impl Reader<'_> {
    /// The file from its start, for a library that reads and seeks.
    pub fn into_stream(self) -> impl Read + Seek {
        Stream { reader: self, at: 0 }
    }

    pub fn read(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        self.check(offset, length)?;
        let mut bytes = vec![0; length];
        self.fill(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.check(offset, buffer.len())?;
        match &mut self.source {
            Source::Disk(file) => file.read_exact_at(buffer, offset),
            Source::Open(file) => file.read_exact_at(buffer, offset),
            Source::Part(archive, start) => archive.fill(*start + offset, buffer),
            Source::Member(member) => member.fill(offset, buffer),
            Source::Bytes(bytes) => {
                buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]);
                Ok(())
            }
        }
    }

    /// Turns read-ahead off, before many small reads far apart.
    pub fn expect_scattered_reads(&self) {
        if let Source::Disk(file) = &self.source {
            // This is only a hint, so a refusal changes nothing.
            let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::Random);
        }
    }

    fn check(&self, offset: u64, length: usize) -> io::Result<()> {
        match offset.checked_add(length as u64) {
            Some(end) if end <= self.size => Ok(()),
            _ => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "reaches past the end of the file")),
        }
    }
}

struct Stream<'a> {
    reader: Reader<'a>,
    at: u64,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.size.saturating_sub(self.at).min(buffer.len() as u64) as usize;
        if length > 0 {
            self.reader.fill(self.at, &mut buffer[..length])?;
            self.at += length as u64;
        }
        Ok(length)
    }
}

impl Seek for Stream<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
            SeekFrom::End(offset) => self.reader.size.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
