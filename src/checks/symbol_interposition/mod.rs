//! Private copies that meet. Each way in which they do has a file of its own.

mod allocator;
mod bindings;
mod parts;
mod split;
mod unique;

use super::Signature::{Common, Hint};
use super::{Detector, Rule};

pub const RULE: Rule = Rule {
    name: "symbol-interposition",
    summary: "One package's copy of a library captures part of another's calls, or of its allocator",
    detects: "A library that is split between two copies, because one package loads its copy with `RTLD_GLOBAL`, or \
        exports it ahead of a system library that it is the first to load. A copy of another SONAME major that captures \
        all calls. A `STB_GNU_UNIQUE` variable that two files define with different sizes. An allocator that gets an \
        object's `operator new` and not every `operator delete`. A whole replacement by the same major is not reported. \
        Files do not show whether the split code is ever run, so it is a warning, unless a C++ object is built with one \
        layout and used with another, or an import is sure to free memory in the wrong heap.",
    harm: "One copy's structures reach the other's code. That gives a crash, or wrong results far from the cause: TLS \
        handshakes that fail, or images that do not decode.",
    example: "`import tensorflow, triton` or `import tensorflow, psycopg2` with TensorFlow 2.21. Or `import decord, cv2`, \
        after which OpenCV cannot read a PNG.",
    remedy: "Import the package that captures last. Its maintainers can load it without `RTLD_GLOBAL`, and hide the copy \
        with `-Wl,--exclude-libs,ALL` or `-fvisibility=hidden`.",
    signatures: &[
        Hint("free(): invalid"),
        Hint("munmap_chunk()"),
        Hint("bad parameters to zlib"),
        Hint("ABI version mismatch"),
        Common("SSL error"),
    ],
    detectors: &[
        Detector::Claims(split::claims),
        Detector::Claims(unique::claims),
        Detector::Claims(allocator::claims),
        Detector::Process(split::detect),
        Detector::Process(unique::detect),
        Detector::Process(allocator::detect),
    ],
};
