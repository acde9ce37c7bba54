mod needs;
mod options;
mod wheel_tag;

use super::{Detector, Rule};

pub const RULE: Rule = Rule {
    name: "version-above-limit",
    summary: "Your own build needs more than its wheel's tag, --max-glibc or --max-glibcxx allow",
    detects: "In your own wheel, what its manylinux or musllinux policy does not allow: a newer GLIBC, GLIBCXX, CXXABI \
        or other version, a library from outside the wheel, or a link to libpython. The GPU driver and the libraries \
        of its dependencies are allowed. In any build of your own, also a version above `--max-glibc` or \
        `--max-glibcxx`, which is an error. In a target with no files of your own, those two apply to all of them.",
    harm: "pip installs the wheel on every system that its tag names. On the oldest, or on one without the library, \
        the import fails with `version not found` or `cannot open shared object file`.",
    example: "Built on Ubuntu 24.04, a call of `strtol` becomes `__isoc23_strtol@GLIBC_2.38`, and the file no longer \
        loads on Debian 12.",
    remedy: "Build on the oldest system that you support, such as a manylinux image, or avoid the symbols that are \
        listed, or give the wheel the tag that it meets. Bundle outside libraries with `auditwheel repair`.",
    signatures: &[],
    detectors: &[Detector::Files(options::detect), Detector::Files(wheel_tag::detect)],
};
