//! The GPU code in a file's `.nv_fatbin` section. NVIDIA does not document the layout; `docs/cuda.md`
//! records it. Only headers are read, and those are never compressed.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use super::{Defect, ElfFile};
use crate::files::Reader;

const WHAT: &str = "CUDA fat binary";
const MAGIC: u64 = 0xba55_ed50;
const ZSTD_FLAG: u64 = 0x8000;
const MOST_HEADERS: usize = 1 << 20;

/// What one piece of GPU code was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuCode {
    /// PTX is compiled by the driver; otherwise it is machine code (SASS).
    pub is_ptx: bool,
    /// The compute capability times ten.
    pub capability: u32,
    /// `a` for exactly this GPU, `f` for its family.
    pub suffix: Option<char>,
    /// For PTX, the version of its instruction set.
    pub ptx_version: (u16, u16),
    /// Whether it is compressed with zstd, which older drivers cannot read.
    pub is_zstd: bool,
}

impl fmt::Display for GpuCode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_ptx { "compute" } else { "sm" };
        write!(formatter, "{kind}_{}{}", self.capability, self.suffix.map(String::from).unwrap_or_default())
    }
}

impl ElfFile {
    /// How many pieces of code the file holds for each target.
    pub fn gpu_code(&self) -> Result<BTreeMap<GpuCode, usize>, Defect> {
        match self.section(".nv_fatbin") {
            Some(section) => read(&mut self.content.open()?, section),
            None => Ok(BTreeMap::new()),
        }
    }
}

pub fn read(reader: &mut Reader, section: Range<u64>) -> Result<BTreeMap<GpuCode, usize>, Defect> {
    reader.expect_scattered_reads();
    let mut found = BTreeMap::new();
    let mut at = section.start;
    let mut container_end = section.start;
    let mut buffer = [0; 48];
    for _ in 0..MOST_HEADERS {
        let is_entry = at < container_end;
        let (length, limit) = if is_entry { (48, container_end) } else { (16, section.end) };
        if limit - at < length {
            return if is_entry { Err(Defect::Malformed(WHAT)) } else { Ok(found) };
        }
        reader.fill(at, &mut buffer[..length as usize])?;
        let field = |offset: usize, size: usize| {
            buffer[offset..][..size].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let end = |header: u64| {
            let end = at.saturating_add(header).saturating_add(field(8, 8));
            if header >= length && end <= limit { Ok(end) } else { Err(Defect::Malformed(WHAT)) }
        };
        if is_entry {
            let kind = field(0, 2);
            let flags = field(40, 8);
            if let 1 | 2 = kind {
                let suffix = [(0x10_0000, 'a'), (0x20_0000, 'f')]
                    .into_iter()
                    .find(|(bit, _)| flags & bit != 0)
                    .map(|(_, letter)| letter);
                let ptx_version = if kind == 1 { (field(26, 2) as u16, field(24, 2) as u16) } else { (0, 0) };
                let is_ptx = kind == 1;
                let capability = field(28, 4) as u32;
                let is_zstd = flags & ZSTD_FLAG != 0;
                *found.entry(GpuCode { is_ptx, capability, suffix, ptx_version, is_zstd }).or_default() += 1;
            }
            at = end(field(4, 4))?;
        } else if field(0, 4) == MAGIC {
            container_end = end(field(6, 2))?;
            at += field(6, 2);
        } else if buffer[0] == 0 {
            // The linker pads between the containers of different object files.
            at += buffer[..16].iter().take_while(|&&byte| byte == 0).count() as u64;
        } else {
            return Err(Defect::Malformed(WHAT));
        }
    }
    Err(Defect::TooLarge(WHAT))
}
