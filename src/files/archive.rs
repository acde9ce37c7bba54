//! Zip archives, listed and checked but never unpacked.

use std::io::{self, BufReader};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use zip::{CompressionMethod, ZipArchive};

use super::Content;
use super::inflate::Member;
use super::tree::LONGEST_PATH;

/// The largest CUDA wheels unpack to about 5 GiB, with members of under 2 GiB.
const LARGEST_MEMBER: u64 = 8 << 30;
const LARGEST_ARCHIVE: u64 = 32 << 30;
const MOST_MEMBERS: usize = 500_000;
/// Every folder above a member is kept under its whole path.
const MOST_FOLDERS: usize = 64;

/// The files of an archive, by their relative paths.
pub fn members(file: &Content) -> io::Result<Vec<(PathBuf, Content)>> {
    let damaged = |error| io::Error::other(format!("not a readable zip archive: {error}"));
    let file = Arc::new(file.clone());
    let mut archive = ZipArchive::new(BufReader::with_capacity(512, file.open()?.into_stream())).map_err(damaged)?;
    if archive.len() > MOST_MEMBERS {
        return Err(io::Error::other(format!("has more than the limit of {MOST_MEMBERS} members")));
    }
    let mut members = Vec::new();
    let mut total = 0;
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let refuse = |why: &str| Err(io::Error::other(format!("its member {name} {why}")));
        if Path::new(&name).components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
            return refuse("lies outside the archive's root");
        }
        if name.len() > LONGEST_PATH || name.matches('/').count() > MOST_FOLDERS {
            let limit = format!("{LONGEST_PATH} bytes or {MOST_FOLDERS} folders");
            return Err(io::Error::other(format!("has a path past the limit of {limit}")));
        }
        if entry.size() > LARGEST_MEMBER {
            return refuse(&format!("is larger than the limit of {} GiB", LARGEST_MEMBER >> 30));
        }
        total += entry.size();
        if total > LARGEST_ARCHIVE {
            return Err(io::Error::other(format!("unpacks to more than the limit of {} GiB", LARGEST_ARCHIVE >> 30)));
        }
        if entry.is_dir() {
            continue;
        }
        let is_deflated = entry.compression() == CompressionMethod::DEFLATE;
        if entry.encrypted() || !(is_deflated || entry.compression() == CompressionMethod::STORE) {
            return refuse("is encrypted, or compressed by a method other than deflate");
        }
        let Some(start) = entry.data_start() else { return refuse("has no data") };
        let content = Content::in_zip(
            &file,
            Member {
                start,
                stored_size: entry.compressed_size(),
                size: entry.size(),
                is_deflated,
                checksum: entry.crc32(),
                snapshots: OnceLock::new(),
            },
        );
        let relative = Path::new(&name).components().filter(|part| *part != Component::CurDir).collect();
        members.push((relative, content));
    }
    Ok(members)
}
