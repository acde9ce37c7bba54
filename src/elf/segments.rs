//! Reads tables by address, through the PT_LOAD segments, within limits that no real file reaches.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use object::{Endianness, Pod};

use super::Defect;
use crate::files::{Content, Reader};

const LARGEST_TABLE: u64 = 256 << 20;
const ALL_TABLES: u64 = 2 << 30;
const CHUNK: usize = 1 << 20;

/// The bytes of tables that all files together keep in memory.
#[derive(Default)]
pub struct Budget(AtomicU64);

#[derive(Clone, Copy)]
pub struct Segment {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
}

/// Where a file's addresses lie in it.
pub struct Layout {
    pub endian: Endianness,
    pub loads: Vec<Segment>,
    pub budget: Arc<Budget>,
}

impl Layout {
    pub fn open<'a>(&'a self, content: &'a Content) -> Result<MappedFile<'a>, Defect> {
        Ok(MappedFile { layout: self, reader: content.open()? })
    }
}

/// An open file, seen as the loader maps it. `what` names a structure in errors.
pub struct MappedFile<'a> {
    pub layout: &'a Layout,
    pub reader: Reader<'a>,
}

impl MappedFile<'_> {
    /// The file offset of an address, and how many bytes of its segment follow.
    pub fn locate(&self, what: &'static str, address: u64) -> Result<(u64, u64), Defect> {
        let inside = |load: &Segment| {
            let skipped = address.checked_sub(load.address).filter(|&skipped| skipped < load.size)?;
            Some((load.offset + skipped, load.size - skipped))
        };
        self.layout.loads.iter().rev().find_map(inside).ok_or(Defect::Malformed(what))
    }

    fn range(&self, what: &'static str, address: u64, length: u64) -> Result<u64, Defect> {
        match self.locate(what, address) {
            _ if length == 0 => Ok(0),
            Ok((_, room)) if length > room => Err(Defect::Malformed(what)),
            Ok(_) if length > LARGEST_TABLE => Err(Defect::TooLarge(what)),
            found => found.map(|(offset, _)| offset),
        }
    }

    /// Counts a table that will stay in memory.
    pub fn reserve(&self, what: &'static str, length: u64) -> Result<(), Defect> {
        let spend = |spent: u64| Some(spent.saturating_add(length)).filter(|&total| total <= ALL_TABLES);
        self.layout
            .budget
            .0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .map(drop)
            .map_err(|_| Defect::TooLarge(what))
    }

    pub fn bytes(&mut self, what: &'static str, address: u64, length: u64) -> Result<Vec<u8>, Defect> {
        let offset = self.range(what, address, length)?;
        let mut bytes = vec![0; length as usize];
        for (index, chunk) in bytes.chunks_mut(CHUNK).enumerate() {
            self.reader.fill(offset + (index * CHUNK) as u64, chunk)?;
            refuse_hole(what, chunk)?;
        }
        Ok(bytes)
    }

    pub fn record<T: Pod>(&mut self, what: &'static str, address: u64) -> Result<T, Defect> {
        let bytes = self.bytes(what, address, size_of::<T>() as u64)?;
        object::from_bytes(&bytes).map(|(record, _)| *record).map_err(|()| Defect::Malformed(what))
    }

    /// Hands `count` records to `each`, a batch at a time, without holding them all.
    pub fn records<T: Pod>(
        &mut self,
        what: &'static str,
        address: u64,
        count: u64,
        mut each: impl FnMut(&[T]),
    ) -> Result<(), Defect> {
        const BATCH: usize = 2048;
        let length = count.saturating_mul(size_of::<T>() as u64);
        let offset = self.range(what, address, length)?;
        let mut buffer = vec![0; length.min((BATCH * size_of::<T>()) as u64) as usize];
        let mut zeros = 0;
        for done in (0..length).step_by(buffer.len().max(1)) {
            buffer.truncate((length - done) as usize);
            self.reader.fill(offset + done, &mut buffer)?;
            zeros = if is_zero(&buffer) { zeros + buffer.len() } else { 0 };
            if zeros >= CHUNK {
                return Err(Defect::TooLarge(what));
            }
            each(object::slice_from_all_bytes(&buffer).map_err(|()| Defect::Malformed(what))?);
        }
        Ok(())
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// No table holds a mebibyte of zeros. A sparse file could otherwise fill memory at no cost in disk.
fn refuse_hole(what: &'static str, chunk: &[u8]) -> Result<(), Defect> {
    if chunk.len() == CHUNK && is_zero(chunk) { Err(Defect::TooLarge(what)) } else { Ok(()) }
}
