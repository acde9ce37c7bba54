//! Makes a tar archive that is compressed, or comes through a pipe, readable at any offset.
//!
//! It is copied whole to a temporary file that has no name, so nothing is left behind however the process
//! ends. Snapshots of the inflater, as for wheels, would need no disk. But a layer is one stream of many
//! thousand small files, each of which would cost inflating from the last snapshot, and zstd has none.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use flate2::bufread::GzDecoder;

use super::allowance::Allowance;
use super::content::Content;
use super::gap::cause;
use super::progress::Meter;

const BLOCK: usize = 512;
const CHUNK: usize = 256 << 10;
/// The most that `zstd --long` allows. A window takes memory only as far as it is filled.
const LONGEST_WINDOW_LOG: u32 = 31;

/// What the first bytes of a stream say that it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Tar,
    Gzip,
    Zstd,
    /// A compression that images do not use, by the name of its program.
    Other(&'static str),
}

impl Packing {
    pub fn of(content: &Content) -> io::Result<Option<Self>> {
        Ok(Self::from_start(&content.open()?.read(0, content.size.min(BLOCK as u64) as usize)?))
    }

    fn from_start(start: &[u8]) -> Option<Self> {
        match start {
            _ if start.get(257..262) == Some(b"ustar") => Some(Self::Tar),
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Other("xz")),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Some(Self::Other("bzip2")),
            _ => None,
        }
    }
}

/// The plain tar archive in a file. One that is plain already is read where it lies.
pub fn plain(content: &Content, allowance: &Allowance, meter: &Meter) -> io::Result<Content> {
    if matches!(Packing::of(content)?, None | Some(Packing::Tar)) {
        meter.advance(content.size);
        return Ok(content.clone());
    }
    copy(content.open()?.into_stream(), allowance, meter)
}

/// The plain tar archive in a stream.
pub fn copy(stream: impl Read, allowance: &Allowance, meter: &Meter) -> io::Result<Content> {
    let mut stream = Metered { stream, meter };
    let mut start = Vec::new();
    stream.by_ref().take(BLOCK as u64).read_to_end(&mut start)?;
    let mut input = BufReader::with_capacity(CHUNK, start.chain(stream));
    let mut spill = Spill { file: tempfile::tempfile().map_err(unwritable)?, size: 0, chunk: Vec::new(), allowance };
    match Packing::from_start(&start) {
        // Members may follow each other, as in eStargz, and padding may follow the last.
        Some(Packing::Gzip) => {
            while input.fill_buf()?.first() == Some(&0x1f) {
                spill.append(GzDecoder::new(&mut input))?;
            }
        }
        Some(Packing::Zstd) => {
            let mut decoder = zstd::Decoder::with_buffer(input)?;
            decoder.window_log_max(LONGEST_WINDOW_LOG)?;
            spill.append(decoder)?;
        }
        Some(Packing::Other(program)) => {
            return Err(io::Error::other(format!("it is compressed with {program}; only gzip and zstd are read")));
        }
        Some(Packing::Tar) | None => spill.append(input)?,
    }
    spill.flush()?;
    spill.file.set_len(spill.size).map_err(unwritable)?;
    Ok(Content::in_open_file(spill.file, spill.size))
}

struct Spill<'a> {
    file: File,
    size: u64,
    chunk: Vec<u8>,
    allowance: &'a Allowance,
}

impl Spill<'_> {
    fn append(&mut self, mut stream: impl Read) -> io::Result<()> {
        loop {
            let room = CHUNK - self.chunk.len();
            self.chunk.reserve_exact(room);
            let read = stream.by_ref().take(room as u64).read_to_end(&mut self.chunk);
            if read.map_err(|error| io::Error::other(format!("it is cut short or damaged: {}", cause(&error))))? < room
            {
                return Ok(());
            }
            self.flush()?;
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.allowance.take_bytes(self.chunk.len())?;
        // Zeros are left as a hole. An empty archive is nothing else.
        if self.chunk.iter().any(|&byte| byte != 0) {
            if self.size == 0 && Packing::from_start(&self.chunk) != Some(Packing::Tar) {
                return Err(io::Error::other("it is not a tar archive"));
            }
            self.file.write_all_at(&self.chunk, self.size).map_err(unwritable)?;
        }
        self.size += self.chunk.len() as u64;
        self.chunk.clear();
        Ok(())
    }
}

fn unwritable(error: io::Error) -> io::Error {
    let folder = tempfile::env::temp_dir();
    io::Error::other(format!(
        "it cannot be copied to a temporary file in {}: {}; set TMPDIR to a folder with room for it",
        folder.display(),
        cause(&error)
    ))
}

struct Metered<'a, R> {
    stream: R,
    meter: &'a Meter,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&bytes| self.meter.advance(bytes as u64))
    }
}
