//! Random access into a compressed archive member, without unpacking it anywhere.
//!
//! An ELF file's tables lie at both of its ends, and their places are known only once the end has
//! been read. So a member is inflated once, keeping a few snapshots of the inflater, and each later
//! read resumes from the nearest one. Temporary files would cost gigabytes of disk instead.

use std::io;
use std::sync::OnceLock;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush};

/// A snapshot takes 43 kB, so a member keeps at most this many, at least this far apart.
const MOST_SNAPSHOTS: u64 = 32;
const LEAST_SPACING: u64 = 2 << 20;
const CHUNK: usize = 128 << 10;

/// Fills a buffer from an offset of the archive.
pub type ReadAt<'a> = Box<dyn FnMut(u64, &mut [u8]) -> io::Result<()> + Send + 'a>;

pub struct Member {
    pub start: u64,
    pub stored_size: u64,
    pub size: u64,
    pub is_deflated: bool,
    pub checksum: u32,
    pub snapshots: OnceLock<Vec<Position>>,
}

/// A point in the stream from which inflating can go on.
#[derive(Clone)]
pub struct Position {
    state: Box<InflateState>,
    consumed: u64,
    produced: u64,
}

impl Position {
    fn start() -> Self {
        Self { state: InflateState::new_boxed(DataFormat::Raw), consumed: 0, produced: 0 }
    }
}

impl Member {
    pub fn reader<'a>(&'a self, archive: ReadAt<'a>) -> MemberReader<'a> {
        MemberReader { member: self, archive, position: Position::start(), input: Vec::new(), input_start: 0 }
    }

    fn compare(&self, checksum: u32) -> io::Result<()> {
        if checksum == self.checksum { Ok(()) } else { Err(io::Error::other("its checksum is wrong")) }
    }
}

pub struct MemberReader<'a> {
    member: &'a Member,
    archive: ReadAt<'a>,
    position: Position,
    input: Vec<u8>,
    input_start: u64,
}

impl MemberReader<'_> {
    pub fn verify(mut self, progress: &(dyn Fn(u64) + Sync)) -> io::Result<()> {
        let member = self.member;
        let spacing = (member.size / MOST_SNAPSHOTS).max(LEAST_SPACING);
        let mut snapshots = Vec::new();
        let mut buffer = vec![0; CHUNK];
        let mut checksum = crc32fast::Hasher::new();
        for offset in (0..member.size).step_by(CHUNK) {
            if member.is_deflated && offset / spacing > snapshots.len() as u64 {
                snapshots.push(self.position.clone());
            }
            let chunk = &mut buffer[..(member.size - offset).min(CHUNK as u64) as usize];
            self.fill(offset, chunk)?;
            checksum.update(chunk);
            progress(chunk.len() as u64);
        }
        member.compare(checksum.finalize())?;
        member.snapshots.get_or_init(|| snapshots);
        Ok(())
    }

    pub fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if self.member.is_deflated {
            self.seek(offset)?;
            self.produce(buffer)?;
        } else {
            (self.archive)(self.member.start.saturating_add(offset), buffer)?;
        }
        if buffer.len() as u64 == self.member.size { self.member.compare(crc32fast::hash(buffer)) } else { Ok(()) }
    }

    fn seek(&mut self, offset: u64) -> io::Result<()> {
        if self.position.produced > offset {
            self.position = Position::start();
        }
        let nearest = self.member.snapshots.get().and_then(|all| all.iter().rfind(|at| at.produced <= offset));
        if let Some(nearest) = nearest.filter(|nearest| nearest.produced > self.position.produced) {
            self.position = nearest.clone();
        }
        let mut passed = Vec::new();
        while self.position.produced < offset {
            passed.resize((offset - self.position.produced).min(CHUNK as u64) as usize, 0);
            self.produce(&mut passed)?;
        }
        Ok(())
    }

    fn produce(&mut self, mut output: &mut [u8]) -> io::Result<()> {
        let at = &mut self.position;
        while !output.is_empty() {
            if !(self.input_start..self.input_start + self.input.len() as u64).contains(&at.consumed) {
                self.input_start = at.consumed;
                self.input.resize((self.member.stored_size - at.consumed).min(CHUNK as u64 / 4) as usize, 0);
                (self.archive)(self.member.start.saturating_add(at.consumed), &mut self.input)?;
            }
            let input = &self.input[(at.consumed - self.input_start) as usize..];
            let step = inflate(&mut at.state, input, output, MZFlush::None);
            if step.status.is_err_and(|error| error != MZError::Buf) || step.bytes_consumed + step.bytes_written == 0 {
                return Err(io::Error::other("its compressed data is damaged"));
            }
            at.consumed += step.bytes_consumed as u64;
            at.produced += step.bytes_written as u64;
            output = &mut output[step.bytes_written..];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_at_any_offset_give_the_original_bytes() {
        let mut random = fastrand::Rng::with_seed(3);
        let data: Vec<u8> =
            (0..5u32 << 20).map(|n| if n % 64 == 0 { random.u8(..) } else { (n >> 12) as u8 }).collect();
        let packed = miniz_oxide::deflate::compress_to_vec(&data, 1);
        let archive =
            || -> ReadAt { Box::new(|offset, buffer| io::Read::read_exact(&mut &packed[offset as usize..], buffer)) };
        let mut member = Member {
            start: 0,
            stored_size: packed.len() as u64,
            size: data.len() as u64,
            is_deflated: true,
            checksum: crc32fast::hash(&data),
            snapshots: OnceLock::new(),
        };
        member.reader(archive()).verify(&|_| ()).unwrap();
        assert_eq!(member.snapshots.get().unwrap().len(), 2);
        let mut reader = member.reader(archive());
        for _ in 0..20 {
            let offset = random.usize(..data.len() - 5000);
            let mut bytes = vec![0; random.usize(..5000)];
            reader.fill(offset as u64, &mut bytes).unwrap();
            assert_eq!(bytes, data[offset..][..bytes.len()]);
        }
        drop(reader);
        member.checksum ^= 1;
        assert_eq!(member.reader(archive()).verify(&|_| ()).unwrap_err().to_string(), "its checksum is wrong");
    }
}
