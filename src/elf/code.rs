//! Finds places in x86-64 code by their bytes, and decodes single instructions.
//!
//! Decoding a whole `.text` would take far too long. A search by bytes may hit the middle of an
//! instruction, so its results are only places at which to start reading.

use std::ops::{ControlFlow, Range};

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::{InstDecoder, Instruction};

use super::{Memory, Region};

const CHUNK: u64 = 32 << 10;
const LARGEST_SEARCH: u64 = 16 << 20;
const PAGE: u64 = 4096;
const LONGEST_INSTRUCTION: u64 = 15;
/// How many instructions are decoded in one file, for all questions together.
const MOST_INSTRUCTIONS: u32 = 100_000;

/// The `.text` of an open file.
pub struct Code<'a> {
    pub memory: Memory<'a>,
    pub range: Range<u64>,
    page: Option<Region>,
    budget: u32,
}

/// An instruction that takes an address: `lea target(%rip), %reg`.
#[derive(Clone, Copy)]
pub struct Reference {
    pub at: u64,
    pub target: u64,
}

impl<'a> Code<'a> {
    pub fn new(memory: Memory<'a>) -> Option<Self> {
        Some(Self { range: memory.file.addresses(".text")?, memory, page: None, budget: MOST_INSTRUCTIONS })
    }

    /// Hands `each` the references to these addresses, a chunk of code at a time, until it breaks.
    /// The answer is `None` if some code that it wanted could not be searched.
    pub fn references(
        &mut self,
        targets: &[u64],
        mut each: impl FnMut(&mut Self, &[Reference]) -> ControlFlow<()>,
    ) -> Option<()> {
        let mut targets = targets.to_vec();
        targets.sort_unstable();
        self.chunks(self.range.clone(), |code, chunk, length| {
            let is_wanted = |reference: &Reference| targets.binary_search(&reference.target).is_ok();
            let found: Vec<Reference> = references_in(chunk, length).filter(is_wanted).collect();
            each(code, &found)
        })
    }

    /// Hands `each` the address of every `call *offset(%reg)` in a range, until it breaks. The offset is
    /// one that needs four bytes.
    pub fn table_calls(
        &mut self,
        range: Range<u64>,
        offset: u32,
        mut each: impl FnMut(&mut Self, u64) -> ControlFlow<()>,
    ) {
        let offset = offset.to_le_bytes();
        let finder = memchr::memmem::Finder::new(&offset);
        self.chunks(range.start.max(self.range.start)..range.end.min(self.range.end), |code, chunk, length| {
            let starts = finder.find_iter(&chunk.bytes).filter_map(|at| at.checked_sub(2));
            starts
                .filter(|&at| at < length && matches!(chunk.bytes[at..], [0xff, 0x90..=0x97, ..]))
                .try_for_each(|at| each(code, chunk.address + at as u64))
        });
    }

    /// Hands over a range in chunks. From the given length on, a chunk overlaps the next.
    fn chunks(
        &mut self,
        range: Range<u64>,
        mut each: impl FnMut(&mut Self, &Region, usize) -> ControlFlow<()>,
    ) -> Option<()> {
        for start in range.clone().step_by(CHUNK as usize) {
            if start - range.start >= LARGEST_SEARCH || self.budget == 0 {
                return None;
            }
            let chunk = self.memory.at(start, CHUNK + LONGEST_INSTRUCTION)?;
            if each(self, &chunk, (range.end - start).min(CHUNK) as usize).is_break() {
                break;
            }
        }
        (self.budget > 0).then_some(())
    }

    /// The instruction at an address, and the address of the next.
    pub(super) fn decode(&mut self, address: u64) -> Option<(Instruction, u64)> {
        self.budget = self.budget.checked_sub(1)?;
        let start = Some(address).filter(|address| self.range.contains(address))? / PAGE * PAGE;
        let start = start.max(self.range.start);
        if self.page.as_ref().is_none_or(|page| page.address != start) {
            self.page = self.memory.at(start, PAGE + LONGEST_INSTRUCTION);
        }
        let instruction = InstDecoder::default().decode_slice(self.page.as_ref()?.tail(address)?).ok()?;
        Some((instruction, address.checked_add(instruction.len().to_const())?))
    }
}

/// The references that start within the first `length` bytes.
pub(super) fn references_in(region: &Region, length: usize) -> impl Iterator<Item = Reference> {
    const LEA: u8 = 0x8d;
    let starts = memchr::memchr_iter(LEA, &region.bytes).filter_map(|at| at.checked_sub(1));
    starts.take_while(move |&start| start < length).filter_map(|start| {
        let &[0x48 | 0x4c, _, operands, a, b, c, d, ..] = &region.bytes[start..] else { return None };
        let at = region.address + start as u64;
        let target = (at + 7).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        (operands & 0xc7 == 5).then_some(Reference { at, target })
    })
}
