//! The Python strings and bytes of a module, which Cython 3.2 and later join and compress.
//!
//! The default is zlib in 3.2, and in 3.3 an LZSS format of Cython's own. A table in bzip2 or Zstandard is unknown.

use std::borrow::Cow;
use std::ops::ControlFlow;

use memchr::memmem;

use crate::elf::{Code, ElfFile, Region};

const LARGEST_TABLE: usize = 8 << 20;
/// How many places are tried as the start of a stream.
const MOST_ATTEMPTS: usize = 16;
/// Every module has this string.
const WITNESS: &[u8] = b"__main__";

/// The table is empty for a release of Cython that has none. Where nothing is compressed, its start is not
/// known, and what is given runs from the witness to the end of the constants.
pub fn read<'a>(file: &ElfFile, constants: &'a Region) -> Option<Cow<'a, [u8]>> {
    if constants.holds("LZSS string data") {
        lzss_table(file, constants).map(Cow::Owned)
    } else if constants.holds("String compression was configured") {
        zlib_table(constants).map(Cow::Owned)
    } else {
        // Outside a table, a NUL or other words follow the witness.
        let bytes = &constants.bytes;
        let runs_on = |at: &usize| bytes.get(at + WITNESS.len()).is_some_and(|&byte| super::is_name_byte(byte));
        Some(memmem::find_iter(bytes, WITNESS).find(runs_on).map_or(&[][..], |start| &bytes[start..]).into())
    }
}

fn is_table(bytes: &[u8]) -> bool {
    memmem::find(bytes, WITNESS).is_some()
}

fn zlib_table(constants: &Region) -> Option<Vec<u8>> {
    const BEST_COMPRESSION: &[u8] = b"\x78\xda";
    let inflate =
        |at: usize| miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&constants.bytes[at..], LARGEST_TABLE);
    let starts = memmem::find_iter(&constants.bytes, BEST_COMPRESSION).take(MOST_ATTEMPTS);
    starts.filter_map(|at| inflate(at).ok()).find(|bytes| is_table(bytes))
}

/// The stream has no header and no end mark. It starts at an address that the code takes.
fn lzss_table(file: &ElfFile, constants: &Region) -> Option<Vec<u8>> {
    const TRIAL: usize = 48;
    const MOST_STARTS: usize = 4096;
    let bytes = &constants.bytes;
    // The first three items are plain bytes, and the stream is an aligned array or follows another string.
    let may_start = |&at: &usize| bytes[at] & 7 == 7 && (at % 16 == 0 || bytes[at - 1] == 0);
    let is_plausible = |&at: &usize| lzss(&bytes[at..], |_, length| length >= TRIAL).is_some();
    let starts = (0..bytes.len()).filter(may_start).filter(is_plausible).take(MOST_STARTS);
    let starts: Vec<u64> = starts.map(|at| constants.address + at as u64).collect();
    let mut table = None;
    let mut attempts = 0;
    Code::new(file.memory()?)?.references(&starts, |code, references| {
        references.iter().try_for_each(|reference| {
            table = constants.tail(reference.target).and_then(|stream| whole_stream(code, reference.at, stream));
            attempts += 1;
            if table.is_some() || attempts == MOST_ATTEMPTS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    });
    table
}

/// Both lengths of a stream are numbers in the code that takes its address: arguments of a call just before
/// that place, or the limits of an inlined loop after it. A limit may be the length less one.
fn whole_stream(code: &mut Code, reference: u64, stream: &[u8]) -> Option<Vec<u8>> {
    const BYTES_BEFORE: u64 = 16;
    const INSTRUCTIONS_AFTER: usize = 160;
    /// Cython leaves a table as it is unless compression saves this much.
    const LEAST_SAVING: usize = 200;
    let before = code.memory.region(reference.checked_sub(BYTES_BEFORE)?..reference)?;
    let mut numbers = code.immediates(reference, INSTRUCTIONS_AFTER);
    numbers.extend(before.bytes.array_windows().map(|&word| i64::from(i32::from_le_bytes(word))));
    let is_named = |number: usize| numbers.contains(&(number as i64));
    let is_end = |read: usize, length: usize| {
        stream.get(read) == Some(&0)
            && length >= read + LEAST_SAVING
            && is_named(read)
            && (is_named(length) || is_named(length - 1))
    };
    lzss(stream, is_end).filter(|bytes| is_table(bytes))
}

/// Expands a stream until `is_end` accepts how many bytes have been read and written.
///
/// One byte of flags, lowest bit first, says which of the next eight items are plain bytes. Any other
/// item repeats earlier output. It gives the gap from the end of that run, and the run's length less three.
fn lzss(stream: &[u8], is_end: impl Fn(usize, usize) -> bool) -> Option<Vec<u8>> {
    let mut input = stream.iter();
    let mut output = Vec::new();
    while output.len() < LARGEST_TABLE {
        let flags = *input.next()?;
        for bit in 0..8 {
            let mut byte = || input.next().map(|&byte| usize::from(byte));
            if flags >> bit & 1 == 1 {
                output.push(byte()? as u8);
            } else {
                let (gap, length) = match (byte()?, byte()?) {
                    (near @ ..0x80, length) => (near, length),
                    (low, packed @ ..0x80) => (low + (packed >> 5 << 7), packed & 0x1f),
                    (low, high) => (low + ((high - 0x80) << 7), byte()?),
                };
                let end = output.len().checked_sub(gap)?;
                output.extend_from_within(end.checked_sub(length + 3)?..end);
            }
            if is_end(stream.len() - input.len(), output.len()) {
                return Some(output);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::lzss;

    #[test]
    fn lzss_repeats_earlier_output() {
        assert_eq!(lzss(b"\x2fabcd\x01\x00e", |read, _| read == 8).unwrap(), b"abcdabce");
        assert_eq!(lzss(b"\x03ab\x00\x00", |read, _| read == 5), None);
    }
}
