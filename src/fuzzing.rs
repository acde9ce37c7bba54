//! One entry point for each parser that the project wrote, shared by `fuzz/` and the seeded tests.
//! None of this is in a normal build.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::elf::{Name, Store, fatbin};
use crate::files::{Choice, Content, Files, Saved, Zip};
use crate::imports::Script;
use crate::inquiry::log::Log;
use crate::knowledge::Version;
use crate::launch::Launch;
use crate::loader::ld_cache::LdCache;
use crate::loader::{Hwcaps, Settings};
use crate::machine::Machine;
use crate::python::Environment;
use crate::python::metadata;
use crate::python::requirement::{MarkerValues, Requirement};
use crate::python::wheel::WheelName;
use crate::scenario::{Declared, FileFacts, Runner, Simulator};
use crate::target::{Options, Root, Target};
use crate::text;

/// Reads every table of a file, and says whether it was accepted.
pub fn elf(bytes: &[u8]) -> bool {
    let Ok(file) = Store::default().parse(&Content::from_bytes(bytes)) else { return false };
    let _ = (file.gpu_code(), file.newest_gcc(), file.has_string("needle"), file.symbol_bytes("get", 48));
    crate::capi::read_everything(&file);
    let Ok(symbols) = file.symbols() else { return false };
    for symbol in symbols.all().iter().take(256) {
        let name = Name::new(symbols.name(symbol));
        assert!(symbols.references(name).chain(symbols.export(name)).all(|found| symbols.name(found) == name.bytes));
        let _ = file.versions.at(symbol.version_index());
    }
    let _ = (symbols.imports().count(), symbols.export_digest());
    true
}

/// Says whether the cache has an answer for libc.
pub fn ld_cache(bytes: &[u8]) -> bool {
    LdCache::parse(bytes.to_vec()).find("libc.so.6".as_ref(), 0x303, &Hwcaps::default()).is_some()
}

/// Says whether the bytes are a fat binary with some code.
pub fn fatbin(bytes: &[u8]) -> bool {
    let content = Content::from_bytes(bytes);
    content.open().is_ok_and(|mut reader| fatbin::read(&mut reader, 0..content.size).is_ok_and(|code| !code.is_empty()))
}

/// Reads the bytes as each kind of packaging text, and says whether some line is a requirement.
pub fn metadata(bytes: &[u8]) -> bool {
    let text = text::with_unix_lines(text::decode(bytes));
    metadata::record(&text, |path, _, _| drop(text::family_name(path)));
    let version = metadata::headers(&text, "Version").find_map(Version::parse).or(Version::parse("1.2"));
    let lines = || text.lines().chain(metadata::headers(&text, "Requires-Dist"));
    lines().for_each(|line| {
        drop((
            WheelName::parse(Path::new(line)),
            line.parse::<crate::cuda::GpuChoice>(),
            line.parse::<crate::cuda::DriverChoice>(),
        ))
    });
    let values = MarkerValues { version: (3, 11), is_pypy: false, machine: "x86_64".to_owned(), extras: Vec::new() };
    let verdicts: Vec<_> = lines()
        .filter_map(|line| Requirement::parse(line, &values))
        .map(|wanted| version.as_ref().map(|version| wanted.excludes(version)))
        .collect();
    !verdicts.is_empty()
}

/// Follows the bytes as a script and as a notebook's cell, and says whether the script imports something.
pub fn source(bytes: &[u8]) -> bool {
    static ENVIRONMENT: LazyLock<Option<Environment>> = LazyLock::new(|| {
        let options = Options::default();
        Some(Target::open(&Root::open(&options).ok()?, "/usr/bin/python3".as_ref(), &options).ok()?.read())
    });
    let Some(environment) = ENVIRONMENT.as_ref() else { return false };
    // Parsing the models and the standard library again would be most of the time.
    static FACTS: LazyLock<FileFacts> = LazyLock::new(FileFacts::default);
    let simulator = Simulator::new(environment, &Settings::default(), &FACTS);
    let imports = |path: &str, bytes: &[u8]| {
        let declared =
            Declared { imports: Vec::new(), script: Some(Arc::new(Script::parse(path.as_ref(), bytes).ok()?)) };
        let run = Runner::new(&simulator, &|_, _| None).run(&declared.scenario(environment)).ok()?;
        Some(!run.actions.is_empty())
    };
    let notebook = serde_json::json!({"cells": [{"cell_type": "code", "source": text::decode(bytes)}]}).to_string();
    assert!(imports("a.ipynb", notebook.as_bytes()).is_some());
    imports("a.py", bytes) == Some(true)
}

/// Reads the bytes as a saved image, walks it, and says whether it holds a file that can be read.
///
/// The headers' checksums are made right first, or nearly all damage to them would be refused at once.
pub fn image(bytes: &[u8]) -> bool {
    let mut bytes = bytes.to_vec();
    for block in bytes.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    let saved = Saved::in_file(&Content::from_bytes(&bytes), None);
    let Ok(image) = saved.and_then(|saved| saved.image(Choice::default(), None)) else { return false };
    let files = Files::in_image(image);
    let read = |path: &&std::path::PathBuf| {
        let Ok(file) = files.file(path) else { return false };
        let _ = files.image().map(|image| (image.arrival(path, &file), image.removal("a".as_ref())));
        file.read_all(1 << 20).is_ok()
    };
    files.walk("/".as_ref(), &|_| true, &|_| true).paths.iter().filter(read).count() > 0
}

/// Says whether the bytes are a C++ symbol that can be spelled out.
pub fn symbol(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|symbol| text::demangled(symbol) != symbol)
}

/// Follows the bytes as a launcher, and says whether it sets the library path.
pub fn shell(bytes: &[u8]) -> bool {
    let mut script = Zip::default();
    script.add("/fuzzed/run".into(), Content::from_bytes(&[b"#!/bin/bash\n", bytes].concat()));
    let files = Files::native().stacked([], script);
    let machine = Machine::default();
    let launch = Launch::inherited(&files, &machine).of_script(&files, "/fuzzed/run".as_ref());
    launch.machine(&files, &machine).variable("LD_LIBRARY_PATH").is_some()
}

/// Says whether the log supports a finding by itself.
pub fn log(bytes: &[u8]) -> bool {
    !Log::parse(&text::with_unix_lines(text::decode(bytes))).own_findings(&Default::default()).is_empty()
}

#[cfg(test)]
mod tests {
    use tar::EntryType;

    fn archive(members: &[(&str, EntryType, &[u8])]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for &(path, kind, data) in members {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_size(if kind.is_file() { data.len() as u64 } else { 0 });
            match kind.is_file() {
                true => builder.append_data(&mut header, path, data).unwrap(),
                false => builder.append_link(&mut header, path, str::from_utf8(data).unwrap()).unwrap(),
            }
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn the_image_reader_survives_damage() {
        let file = EntryType::Regular;
        let first = archive(&[
            ("usr/lib/a", file, b"text"),
            ("lib", EntryType::Symlink, b"usr/lib"),
            ("lib/b", EntryType::Link, b"usr/lib/a"),
            (&"long/".repeat(30)[..149], file, b""),
        ]);
        let second = archive(&[("usr/lib/.wh.a", file, b""), ("long/.wh..wh..opq", file, b"")]);
        let configuration = r#"{"os": "linux", "architecture": "amd64", "rootfs": {"type": "layers", "diff_ids": []},
            "config": {"Env": ["A=b"]}, "history": [{"created_by": "|1 A=b /bin/sh -c é"}, {}]}"#;
        let sample = archive(&[
            ("manifest.json", file, br#"[{"Config": "c", "RepoTags": ["a:1"], "Layers": ["1", "2"]}]"#),
            ("c", file, configuration.as_bytes()),
            ("1", file, &first),
            ("2", file, &zstd::encode_all(&second[..], 1).unwrap()),
        ]);
        assert!(super::image(&sample));
        let used: Vec<usize> = (0..sample.len()).filter(|&at| sample[at] != 0).collect();
        let mut random = fastrand::Rng::with_seed(7);
        let damaged = |_: &usize| {
            let mut bytes = sample.clone();
            for _ in 0..random.usize(1..4) {
                bytes[used[random.usize(..used.len())]] = [0, 0xff, b'.', b'/', b'1', random.u8(..)][random.usize(..6)];
            }
            super::image(&bytes)
        };
        assert!((100..900).contains(&(0..1000).filter(damaged).count()));
    }

    /// Each parser accepts its sample, and survives seeded damage to it, of which some is noticed.
    #[test]
    fn every_parser_survives_damage() {
        let cache = std::fs::read("/etc/ld.so.cache").unwrap();
        let fields: [u64; 10] = [0x0010_0001_ba55_ed50, 64, 0x40_0000_0002, 0, 0, 90 << 32, 0, 0, 0, 0];
        let fatbin = fields.map(u64::to_le_bytes).concat();
        type Parser = fn(&[u8]) -> bool;
        let samples: [(Parser, &[u8]); 7] = [
            (
                super::shell,
                b"f() { export LD_LIBRARY_PATH=${1:-/a}$(dirname \"$0\"); }; [[ -d / ]] && f; exec /bin/true",
            ),
            (super::symbol, b"_ZN1a1bISsEEvRKT_"),
            (super::ld_cache, &cache),
            (super::fatbin, &fatbin),
            (super::metadata, "a[é]~=1.4.*,<2; sys_platform == 'linux'".as_bytes()),
            (super::source, "try:\n  from ..a import b\n  import_module('.é')\nfinally:\n  import os\n".as_bytes()),
            (super::log, "\x1b[31mImportError: “x.so”: undefined symbol: f".as_bytes()),
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for (index, (parse, sample)) in samples.into_iter().enumerate() {
            assert!(parse(sample), "{index}");
            let mut damaged = |_| {
                let mut bytes =
                    sample[..random.usize(..=sample.len()).max(if random.bool() { sample.len() } else { 0 })].to_vec();
                for _ in 0..random.usize(..4).min(bytes.len()) {
                    let at = random.usize(..bytes.len().min(200));
                    bytes[at] = [0, 0xff, b'.', random.u8(..)][random.usize(..4)];
                }
                parse(&bytes)
            };
            assert!((0..1000).filter(|round| !damaged(*round)).count() > 0, "{index}");
        }
    }
}
