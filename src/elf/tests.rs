//! Holds the reader against goblin, an independent one, and against damaged files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::*;
use crate::files::Files;

const SOURCE: &str = "__thread int slot; extern int other; int value; int get(void) { return value + other + slot; }";

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; .ci/run lists the packages"));
    assert!(output.status.success(), "{output:?}");
}

fn compile(folder: &Path, name: &str, flags: &[&str]) -> PathBuf {
    std::fs::write(folder.join("a.c"), SOURCE).unwrap();
    std::fs::write(folder.join("versions"), "V1 { global: get; }; V2 { global: value; } V1;").unwrap();
    run(Command::new("cc").current_dir(folder).args(["-shared", "-fPIC", "a.c", "-o", name]).args(flags));
    folder.join(name)
}

fn parse(bytes: &[u8]) -> Result<Arc<ElfFile>, Rejected> {
    Store::default().parse(&Content::from_bytes(bytes))
}

/// Compares what the reader makes of `seen` with what goblin makes of `original`.
fn assert_agrees(seen: &[u8], original: &[u8], label: &str) {
    let file = parse(seen).unwrap();
    let theirs = goblin::elf::Elf::parse(original).unwrap();
    let text = |value: &Option<OsString>| value.as_ref().map(|value| value.to_str().unwrap().to_owned());
    assert_eq!(
        (file.platform.is_64_bit, !file.platform.is_big_endian),
        (theirs.is_64, theirs.little_endian),
        "{label}"
    );
    assert_eq!(file.needed().map(|name| name.to_str().unwrap()).collect::<Vec<_>>(), theirs.libraries, "{label}");
    assert_eq!(text(&file.dynamic.soname).as_deref(), theirs.soname, "{label}");
    assert_eq!(text(&file.dynamic.runpath).as_deref(), theirs.runpaths.first().copied(), "{label}");
    assert_eq!(text(&file.dynamic.rpath).as_deref(), theirs.rpaths.first().copied(), "{label}");
    assert_eq!(file.interpreter.as_deref(), theirs.interpreter.map(Path::new), "{label}");

    let string = |offset| theirs.dynstrtab.get_at(offset).unwrap().to_owned();
    let needs = theirs
        .verneed
        .iter()
        .flatten()
        .flat_map(|library| library.iter().map(|need| string(need.vna_name)).collect::<Vec<_>>());
    assert_eq!(
        file.versions.needed.iter().map(|need| need.name.clone()).collect::<Vec<_>>(),
        needs.collect::<Vec<_>>(),
        "{label}"
    );
    let definitions =
        theirs.verdef.iter().flatten().skip(1).map(|definition| string(definition.iter().next().unwrap().vda_name));
    assert_eq!(
        file.versions.defined.iter().map(|version| version.name.clone()).collect::<Vec<_>>(),
        definitions.collect::<Vec<_>>(),
        "{label}"
    );

    let symbols = file.symbols().unwrap();
    let relocations = theirs.dynrelas.iter().chain(&theirs.dynrels).chain(&theirs.pltrelocs);
    let relocated: BTreeSet<usize> = relocations.map(|relocation| relocation.r_sym).collect();
    assert_eq!(symbols.all().len(), theirs.dynsyms.len(), "{label}");
    for (index, (ours, raw)) in symbols.all().iter().zip(&theirs.dynsyms).enumerate().skip(1) {
        let name = string(raw.st_name);
        let facts = (
            &*symbols.text(ours),
            ours.value,
            ours.is_defined(),
            ours.bind.0,
            ours.kind.0,
            !ours.relocations.is_empty(),
        );
        assert_eq!(
            facts,
            (&*name, raw.st_value, raw.st_shndx != 0, raw.st_bind(), raw.st_type(), relocated.contains(&index)),
            "{label}"
        );
        let version = theirs.versym.as_ref().map_or(1, |table| table.get_at(index).unwrap().version());
        assert_eq!(ours.version_index(), version, "{label}: {name}");
        assert!(
            !ours.is_defined() || ours.is_local() || file.defines(&name),
            "{label}: {name} is not found by its hash"
        );
    }
}

#[test]
fn system_files_agree_with_goblin() {
    let library = |name| {
        let output = Command::new("c++").arg(format!("-print-file-name={name}")).output().unwrap();
        PathBuf::from(String::from_utf8(output.stdout).unwrap().trim())
    };
    for path in [library("libc.so.6"), library("libm.so.6"), library("libstdc++.so.6"), "/bin/sh".into()] {
        let bytes = std::fs::read(&path).unwrap();
        assert_agrees(&bytes, &bytes, &path.to_string_lossy());
    }
}

#[test]
fn every_layout_agrees_with_goblin_even_without_section_headers() {
    let folder = tempfile::tempdir().unwrap();
    for flags in [
        "-Wl,--hash-style=sysv,--disable-new-dtags,-rpath,/a",
        "-Wl,--hash-style=gnu,--version-script=versions",
        "-m32",
    ] {
        let path = compile(folder.path(), "a.so", &[flags, "-nostdlib", "-Wl,-soname,liba.so.1"]);
        for is_patched in [false, true] {
            if is_patched {
                run(Command::new("patchelf")
                    .args(["--add-needed", &"n".repeat(300), "--set-soname", "libb.so"])
                    .arg(&path));
            }
            let original = std::fs::read(&path).unwrap();
            let mut bare = original.clone();
            let (offset, count) = if flags == "-m32" { (32..36, 48..52) } else { (40..48, 60..64) };
            bare[offset].fill(0);
            bare[count].fill(0);
            assert_agrees(&bare, &original, flags);
        }
    }
}

#[test]
fn both_classes_and_byte_orders_agree_with_goblin() {
    let folder = tempfile::tempdir().unwrap();
    for (order, abi, emulation, word) in [
        ("-EL", "lp64", "aarch64linux", "xword"),
        ("-EB", "lp64", "aarch64linuxb", "xword"),
        ("-EB", "ilp32", "aarch64linux32b", "word"),
    ] {
        std::fs::write(
            folder.path().join("a.s"),
            format!(".globl get, value\nget: b other\n.data\nvalue: .{word} value\n"),
        )
        .unwrap();
        run(Command::new("aarch64-linux-gnu-as").current_dir(&folder).args([
            order,
            &format!("-mabi={abi}"),
            "a.s",
            "-o",
            "a.o",
        ]));
        run(Command::new("aarch64-linux-gnu-ld")
            .current_dir(&folder)
            .args([order, "-m", emulation, "-shared", "a.o", "-o", "a.so"]));
        let bytes = std::fs::read(folder.path().join("a.so")).unwrap();
        assert_agrees(&bytes, &bytes, emulation);
        assert!(parse(&bytes).unwrap().imports("other"));
    }
}

#[test]
fn a_damaged_file_is_refused_or_read_and_most_damage_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(4);
    for style in ["sysv", "gnu"] {
        let flags = format!("-Wl,--hash-style={style},--version-script=versions,-z,noseparate-code");
        let original = std::fs::read(compile(folder.path(), "a.so", &[&flags])).unwrap();
        let mut refused = 0;
        for _ in 0..3000 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..24) {
                let at = random.usize(..4096);
                let length = random.usize(1..9);
                bytes[at..at + length].fill([0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)]);
            }
            refused += usize::from(!crate::fuzzing::elf(&bytes));
        }
        assert!((500..3000).contains(&refused), "{refused}");
    }
}

#[test]
fn every_cut_inside_a_segment_is_reported_as_a_cut() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = std::fs::read(compile(folder.path(), "a.so", &[])).unwrap();
    let headers = goblin::elf::Elf::parse(&bytes).unwrap().program_headers;
    let end = headers.iter().map(|header| header.file_range().end).max().unwrap();
    for size in (4..end).step_by(37) {
        assert!(matches!(parse(&bytes[..size]).err().unwrap().defect, Defect::CutShort { .. }), "{size}");
    }
    assert!(parse(&bytes[..end]).is_ok());
}

#[test]
fn a_table_that_is_a_hole_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let path = compile(folder.path(), "a.so", &["-nostdlib"]);
    let mut bytes = std::fs::read(&path).unwrap();
    let elf = goblin::elf::Elf::parse(&bytes).unwrap();
    let dynamic = elf
        .program_headers
        .iter()
        .find(|header| header.p_type == goblin::elf::program_header::PT_DYNAMIC)
        .unwrap()
        .p_offset as usize;
    let size_entry =
        elf.dynamic.unwrap().dyns.iter().position(|entry| entry.d_tag == goblin::elf::dynamic::DT_STRSZ).unwrap();
    // The first segment and the string table both claim to reach far into the hole.
    bytes[64 + 32..][..8].copy_from_slice(&(1u64 << 36).to_le_bytes());
    for claimed in [200u64 << 20, 1 << 35] {
        bytes[dynamic + 16 * size_entry + 8..][..8].copy_from_slice(&claimed.to_le_bytes());
        std::fs::write(&path, &bytes).unwrap();
        std::fs::File::options().write(true).open(&path).unwrap().set_len(1 << 36).unwrap();
        assert_eq!(
            Store::default().open(&Files::native(), &path).err().unwrap().defect,
            Defect::TooLarge("string table")
        );
    }
}

#[test]
fn a_file_that_shrinks_or_vanishes_during_the_scan_is_unreadable() {
    let folder = tempfile::tempdir().unwrap();
    for damage in [|path: &Path| std::fs::write(path, "").unwrap(), |path: &Path| std::fs::remove_file(path).unwrap()] {
        let path = compile(folder.path(), "a.so", &[]);
        let file = Store::default().open(&Files::native(), &path).unwrap();
        damage(&path);
        assert!(file.symbols().err().unwrap().is_inconclusive());
    }
}

#[test]
fn a_string_is_found_across_the_chunks_of_a_search() {
    let folder = tempfile::tempdir().unwrap();
    for padding in [(128 << 10) - 131, (128 << 10) - 3, 128 << 10] {
        std::fs::write(
            folder.path().join("a.s"),
            format!(".section .rodata\n.fill {padding}, 1, 1\n.asciz \"needle\"\n"),
        )
        .unwrap();
        run(Command::new("cc").current_dir(&folder).args(["-shared", "-nostdlib", "a.s", "-o", "a.so"]));
        let file = parse(&std::fs::read(folder.path().join("a.so")).unwrap()).unwrap();
        assert!(file.has_string("needle") && !file.has_string("needles"), "{padding}");
        assert_eq!(file.any_string(&["needles", "needle", "thread"]), Some("needle"), "{padding}");
    }
}

#[test]
fn a_strong_name_is_found_in_a_smaller_or_larger_file_as_any_definition() {
    let folder = tempfile::tempdir().unwrap();
    let build = |code: &str, style: &str| {
        std::fs::write(folder.path().join("a.c"), code).unwrap();
        run(Command::new("cc").current_dir(&folder).args(["-shared", "-fPIC", "a.c", "-o", "a.so", style]));
        parse(&std::fs::read(folder.path().join("a.so")).unwrap()).unwrap()
    };
    let own = build("int shared = 1, own = 1; __attribute__((weak)) int merged = 1;", "-Wl,--hash-style=gnu");
    for more in ["", "int a = 1, b = 1, c = 1, d = 1;"] {
        for (code, style, expected) in [
            ("int shared = 1;", "-Wl,--hash-style=sysv", true),
            ("__attribute__((weak)) int shared = 1;", "-Wl,--hash-style=gnu", true),
            ("int merged = 1;", "-Wl,--hash-style=gnu", false),
            ("extern int shared; int *use = &shared;", "-Wl,--hash-style=gnu", false),
        ] {
            let other = build(&[code, more].concat(), style);
            assert_eq!(own.symbols().unwrap().has_strong_in(other.symbols().unwrap()), expected, "{code} {more}");
        }
    }
}
