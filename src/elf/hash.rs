//! A file's own symbol hash table. Using it spares building an index of several hundred thousand names.

use object::elf::{self, GnuHashHeader};
use object::{Endianness, U32, U64};

use super::Defect;
use super::dynamic::Tables;
use super::segments::MappedFile;

const WHAT: &str = "symbol hash table";
/// Linkers keep chains to a few dozen symbols. A long one would make lookups quadratic.
const LONGEST_CHAIN: usize = 4096;

/// A symbol's name, hashed once.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub bytes: &'a [u8],
    pub(super) hash: u32,
}

impl<'a> Name<'a> {
    pub fn new(name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = name.as_ref();
        // Four bytes a step, so that each multiplication need not wait for the one before.
        let (words, rest) = bytes.as_chunks::<4>();
        let hash = words.iter().fold(5381u32, |hash, word| {
            let [a, b, c, d] = word.map(u32::from);
            hash.wrapping_mul(33 * 33 * 33 * 33).wrapping_add(a * 33 * 33 * 33 + b * 33 * 33 + c * 33 + d)
        });
        Self { bytes, hash: rest.iter().fold(hash, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into())) }
    }
}

pub(super) enum HashTable {
    Gnu { bloom: Vec<u64>, word_bits: u32, shift: u32, buckets: Vec<u32>, first: u32, hashes: Vec<u32> },
    SysV { buckets: Vec<u32>, chains: Vec<u32> },
}

impl HashTable {
    pub fn read(mapped: &mut MappedFile, tables: &Tables, is_64_bit: bool) -> Result<Self, Defect> {
        match (tables.get(elf::DT_GNU_HASH), tables.get(elf::DT_HASH)) {
            (Some(address), _) => read_gnu(mapped, address, is_64_bit),
            (None, Some(address)) => read_sysv(mapped, address),
            (None, None) => Ok(Self::SysV { buckets: Vec::new(), chains: Vec::new() }),
        }
    }

    /// One past the last symbol that the table covers.
    pub fn symbol_count(&self) -> u64 {
        match self {
            Self::Gnu { first, hashes, .. } => u64::from(*first) + hashes.len() as u64,
            Self::SysV { chains, .. } => chains.len() as u64,
        }
    }

    /// The hash of a symbol's name without its lowest bit, if the table stores it.
    pub fn stored(&self, index: u32) -> Option<u32> {
        let Self::Gnu { first, hashes, .. } = self else { return None };
        hashes.get(index.checked_sub(*first)? as usize).map(|hash| hash & !1)
    }

    /// Whether a name with such a stored hash may be here. That is told without reading the name.
    pub fn may_hold(&self, stored: u32) -> bool {
        let holds = |hash| self.candidates(Name { bytes: &[], hash }).next().is_some();
        matches!(self, Self::SysV { .. }) || holds(stored) || holds(stored | 1)
    }

    /// The indexes of the symbols that may have this name, in the order in which the loader tries them.
    pub fn candidates(&self, name: Name) -> impl Iterator<Item = u32> {
        let hash = name.hash;
        let mut at = self.chain_start(name).unwrap_or(0);
        std::iter::from_fn(move || {
            while at != 0 {
                let index = at;
                match self {
                    Self::Gnu { first, hashes, .. } => {
                        let entry = *hashes.get(index.checked_sub(*first)? as usize)?;
                        at = if entry & 1 == 0 { index.wrapping_add(1) } else { 0 };
                        if (entry ^ hash) >> 1 == 0 {
                            return Some(index);
                        }
                    }
                    Self::SysV { chains, .. } => {
                        at = *chains.get(index as usize)?;
                        return Some(index);
                    }
                }
            }
            None
        })
    }

    fn chain_start(&self, name: Name) -> Option<u32> {
        let (buckets, hash) = match self {
            Self::Gnu { bloom, word_bits, shift, buckets, .. } => {
                let word =
                    bloom.get((name.hash >> word_bits.trailing_zeros()) as usize & bloom.len().wrapping_sub(1))?;
                let bit = |hash: u32| word >> (hash & (word_bits - 1)) & 1;
                if bit(name.hash) & bit(name.hash.wrapping_shr(*shift)) == 0 {
                    return None;
                }
                (buckets, name.hash)
            }
            Self::SysV { buckets, .. } => (buckets, elf::hash(name.bytes)),
        };
        buckets.get(hash.checked_rem(buckets.len() as u32)? as usize).copied()
    }
}

fn words(mapped: &mut MappedFile, address: u64, count: u64) -> Result<Vec<u32>, Defect> {
    let endian = mapped.layout.endian;
    let mut words = Vec::new();
    mapped.records(WHAT, address, count, |batch: &[U32<Endianness>]| {
        words.extend(batch.iter().map(|word| word.get(endian)))
    })?;
    mapped.reserve(WHAT, 4 * count).map(|()| words)
}

fn read_gnu(mapped: &mut MappedFile, address: u64, is_64_bit: bool) -> Result<HashTable, Defect> {
    let endian = mapped.layout.endian;
    let header: GnuHashHeader<Endianness> = mapped.record(WHAT, address)?;
    let first = header.symbol_base.get(endian);
    let bloom_count = u64::from(header.bloom_count.get(endian));
    let word_bits = if is_64_bit { 64 } else { 32 };
    let mut bloom = Vec::new();
    let mut at = address.saturating_add(size_of_val(&header) as u64);
    if is_64_bit {
        mapped.records(WHAT, at, bloom_count, |batch: &[U64<Endianness>]| {
            bloom.extend(batch.iter().map(|word| word.get(endian)))
        })?;
        mapped.reserve(WHAT, 8 * bloom_count)?;
    } else {
        bloom.extend(words(mapped, at, bloom_count)?.into_iter().map(u64::from));
    }
    at = at.saturating_add(bloom_count * u64::from(word_bits / 8));
    let buckets = words(mapped, at, header.bucket_count.get(endian).into())?;
    at = at.saturating_add(4 * buckets.len() as u64);

    // The table does not state its length: it ends with the chain that starts last.
    let mut hashes = Vec::new();
    if let Some(last) = buckets.iter().max().filter(|&&last| last != 0) {
        let before = last.checked_sub(first).ok_or(Defect::Malformed(WHAT))? as usize;
        let available = mapped.locate(WHAT, at)?.1 / 4;
        for reach in [64, LONGEST_CHAIN] {
            hashes = words(mapped, at, available.min((before + reach) as u64))?;
            if let Some(end) = hashes.iter().skip(before).position(|hash| hash & 1 == 1) {
                hashes.truncate(before + end + 1);
                break;
            }
        }
        if hashes.split(|hash| hash & 1 == 1).any(|chain| chain.len() >= LONGEST_CHAIN) {
            return Err(Defect::TooLarge(WHAT));
        }
    }
    Ok(HashTable::Gnu { bloom, word_bits, shift: header.bloom_shift.get(endian), buckets, first, hashes })
}

fn read_sysv(mapped: &mut MappedFile, address: u64) -> Result<HashTable, Defect> {
    let endian = mapped.layout.endian;
    let header: elf::HashHeader<Endianness> = mapped.record(WHAT, address)?;
    let at = address.saturating_add(size_of_val(&header) as u64);
    let buckets = words(mapped, at, header.bucket_count.get(endian).into())?;
    let chains = words(mapped, at.saturating_add(4 * buckets.len() as u64), header.chain_count.get(endian).into())?;
    // Each symbol is in one chain at most, so more steps than symbols means a cycle.
    let mut steps = 0;
    for &start in &buckets {
        let chain = std::iter::successors(Some(start), |&index| chains.get(index as usize).copied());
        let length = chain.take_while(|&index| index != 0).take(LONGEST_CHAIN).count();
        steps += length;
        if steps > chains.len() {
            return Err(Defect::Malformed(WHAT));
        }
        if length == LONGEST_CHAIN {
            return Err(Defect::TooLarge(WHAT));
        }
    }
    Ok(HashTable::SysV { buckets, chains })
}
