//! Writes x86-64 shared objects that hold the loader's tables and no code. Linking 5,000 would take minutes.

const HEADERS_SIZE: usize = 64 + 3 * 56;
const BLOOM_SHIFT: u32 = 6;

pub struct Library {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub runpath: String,
    pub undefined: Vec<String>,
    pub defined: Vec<String>,
    pub weak: Vec<String>,
}

/// A name, and its `st_info`.
type Symbol<'a> = (&'a str, u8);

impl Library {
    /// Every symbol gets one relocation. All is in one writable segment, so an offset is also an address.
    pub fn to_bytes(&self) -> Vec<u8> {
        const GLOBAL_FUNCTION: u8 = 0x12;
        const WEAK_FUNCTION: u8 = 0x22;
        const R_X86_64_GLOB_DAT: u64 = 6;
        let defined = self.defined.iter().map(|name| (name.as_str(), GLOBAL_FUNCTION));
        let mut defined: Vec<Symbol> =
            defined.chain(self.weak.iter().map(|name| (name.as_str(), WEAK_FUNCTION))).collect();
        let hash_table = sort_and_hash(&mut defined, 1 + self.undefined.len());

        let mut file = vec![0; HEADERS_SIZE];
        let mut append = |bytes: &[u8]| {
            file.resize(file.len().next_multiple_of(8), 0);
            file.extend(bytes);
            (file.len() - bytes.len()) as u64
        };
        let mut strings = vec![0];
        let mut string = |text: &str| {
            strings.extend(text.bytes().chain([0]));
            (strings.len() - text.len() - 1) as u64
        };
        let slot = append(&[0; 8]);
        let mut symbols = vec![0; 3];
        let mut relocations = Vec::new();
        let undefined = self.undefined.iter().map(|name| ((name.as_str(), GLOBAL_FUNCTION), 0, 0));
        for ((name, info), section, value) in undefined.chain(defined.iter().map(|&symbol| (symbol, 1, slot))) {
            relocations.extend([slot, (symbols.len() as u64 / 3) << 32 | R_X86_64_GLOB_DAT, 0]);
            symbols.extend([string(name) | u64::from(info) << 32 | section << 48, value, 0]);
        }

        let mut tags: Vec<[u64; 2]> = self.needed.iter().map(|name| [tag::NEEDED, string(name)]).collect();
        tags.extend(self.soname.iter().map(|name| [tag::SONAME, string(name)]));
        tags.push([tag::RUNPATH, string(&self.runpath)]);
        tags.extend([
            [tag::GNU_HASH, append(&hash_table)],
            [tag::SYMTAB, append(&words(&symbols))],
            [tag::SYMENT, 24],
            [tag::STRTAB, append(&strings)],
            [tag::STRSZ, strings.len() as u64],
            [tag::RELA, append(&words(&relocations))],
            [tag::RELASZ, 8 * relocations.len() as u64],
            [tag::RELAENT, 24],
            [0, 0],
        ]);
        let dynamic = append(&words(tags.as_flattened()));
        let headers = headers(dynamic, file.len() as u64);
        file[..HEADERS_SIZE].copy_from_slice(&headers);
        file
    }
}

mod tag {
    pub const NEEDED: u64 = 1;
    pub const STRTAB: u64 = 5;
    pub const SYMTAB: u64 = 6;
    pub const RELA: u64 = 7;
    pub const RELASZ: u64 = 8;
    pub const RELAENT: u64 = 9;
    pub const STRSZ: u64 = 10;
    pub const SYMENT: u64 = 11;
    pub const SONAME: u64 = 14;
    pub const RUNPATH: u64 = 29;
    pub const GNU_HASH: u64 = 0x6fff_fef5;
}

/// The file header and the program headers, for a file that ends with its dynamic section.
fn headers(dynamic: u64, end: u64) -> Vec<u8> {
    const ET_DYN: u16 = 3;
    const EM_X86_64: u16 = 62;
    const PT_LOAD: u64 = 1;
    const PT_DYNAMIC: u64 = 2;
    const PT_GNU_STACK: u64 = 0x6474_e551;
    const READ_WRITE: u64 = 6;
    let halves = |values: &[u16]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let segment =
        |kind: u64, start, size, align| words(&[kind | READ_WRITE << 32, start, start, start, size, size, align]);
    [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        halves(&[ET_DYN, EM_X86_64, 1, 0]),
        // The entry point, and the offsets of the program and section headers.
        words(&[0, 64, 0]),
        // The flags, and the sizes and numbers of the headers.
        halves(&[0, 0, 64, 56, 3, 64, 0, 0]),
        segment(PT_LOAD, 0, end, 4096),
        segment(PT_DYNAMIC, dynamic, end - dynamic, 8),
        segment(PT_GNU_STACK, 0, 0, 16),
    ]
    .concat()
}

/// Returns the DT_GNU_HASH table, which needs the symbols in the order of their buckets. `first` is their first index.
fn sort_and_hash(symbols: &mut [Symbol], first: usize) -> Vec<u8> {
    let hash =
        |(name, _): &Symbol| name.bytes().fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
    let bucket_count = symbols.len() / 2 + 1;
    let bloom_size = (symbols.len() / 8).next_power_of_two();
    let bucket = |hash: u32| hash as usize % bucket_count;
    symbols.sort_by_cached_key(|symbol| bucket(hash(symbol)));
    let hashes: Vec<u32> = symbols.iter().map(hash).collect();
    let mut bloom = vec![0; bloom_size];
    let mut buckets = vec![0; bucket_count];
    let mut chains = Vec::new();
    for (index, &hash) in hashes.iter().enumerate() {
        bloom[hash as usize / 64 % bloom_size] |= 1 << (hash % 64) | 1 << ((hash >> BLOOM_SHIFT) % 64);
        if buckets[bucket(hash)] == 0 {
            buckets[bucket(hash)] = (first + index) as u32;
        }
        let ends_chain = hashes.get(index + 1).is_none_or(|&next| bucket(next) != bucket(hash));
        chains.push(hash & !1 | u32::from(ends_chain));
    }
    let bytes = |values: &[u32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let header = [bucket_count as u32, first as u32, bloom_size as u32, BLOOM_SHIFT];
    [bytes(&header), words(&bloom), bytes(&buckets), bytes(&chains)].concat()
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
