//! What is at the root of a fault. Faults that share a cause are one finding.

/// No part of it is a path, a hash or a release. An *owner* is a distribution, or a file that has none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cause {
    /// A library that is not found, and the library that opens some by name.
    Library(String),
    OpenedBy(String),
    /// A library that lacks versions, with its owner.
    Provider(String, String),
    /// The owner of a file that needs newer versions of the C library or of the compiler's runtimes.
    NewerSystem(String),
    /// A library or a development kit that is not the build which its users were built against.
    OtherBuild(String),
    /// The owner of a file with undefined symbols.
    Symbols(String),
    /// The name of a file that the loader refuses.
    File(String),
    /// The owner of a file that is built for another platform, or asks for an executable stack.
    Platform(String),
    Stack(String),
    /// A library whose thread-local block does not fit.
    StaticTls(String),
    /// A top-level module that is not installed.
    Module(String),
    /// A library or a part of one, and the owner of a file that exports a private copy of it.
    Copy(String, String),
    /// What some owners contest, such as "OpenMP", and those owners in order.
    Contest(String, Vec<String>),
    /// The owner of a file that is built for NumPy 1, and the major that refuses all such files.
    NumpyAbi(String),
    NumpyMajor,
    /// A package whose C API is refused, and the owner of a file that refuses it.
    CApi(String, String),
    /// A package whose C API has too low a number.
    ApiVersion(String),
    /// A distribution whose files are gone.
    Removed(String),
    /// A distribution whose modules are shadowed by extensions that nothing lists.
    Stale(String),
    /// A family of CUDA libraries whose loaded release does not fit.
    Release(String),
    /// A package that is built for another CUDA, or that exports forwarders.
    CudaBuild(String),
    Forwarders(String),
    /// The CUDA major for which the driver is too old.
    Driver(u64),
    StubDriver,
    /// A compute capability, and the owner that has no code for it.
    Gpu(u64, String),
    /// The owner of a file that searches a build folder.
    SearchPath(String),
    /// A series of symbol versions, and the owner of a file that needs too new a one.
    Limit(String, String),
    /// The owner of a file that uses more of Python than the stable ABI of its tag.
    StableAbi(String),
    /// A file that holds an embedded Python, whose C API is not in the global scope.
    PythonApi(String),
    /// A library that registers something, and that no program loads.
    Unlinked(String),
    /// The name of a file or a folder that an image's user may not read.
    Denied(String),
    /// A variable of an image.
    Variable(String),
}

impl Cause {
    pub fn contest(subject: &str, owners: impl IntoIterator<Item = String>) -> Self {
        let mut owners = Vec::from_iter(owners);
        owners.sort();
        Self::Contest(subject.to_owned(), owners)
    }
}
