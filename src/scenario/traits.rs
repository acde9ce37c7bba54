//! What makes a file able to conflict with others. Most traits cost a few hash lookups.

use crate::cuda;
use crate::knowledge::{self, Deferred, Family};
use crate::loader::Image;
use crate::sharing::{self, LEAST_SHARED, Sharing};
use crate::text;

#[derive(Clone, Copy)]
pub struct Traits {
    /// The file exports a whole C++ runtime.
    pub is_runtime: bool,
    /// The file is the C++ runtime under its usual SONAME.
    pub is_shared_runtime: bool,
    /// The file calls into a C++ runtime in a way that makes that set up its locale.
    pub starts_runtime: bool,
    /// The file exports the templates of `std::regex`.
    pub has_regex: bool,
    /// The file takes a stateful family, such as `std::call_once`, from elsewhere.
    pub uses_family: bool,
    /// The file is an OpenMP runtime of the kind that tolerates no other.
    pub is_openmp: bool,
    pub cuda_family: Option<&'static Family>,
    /// The file links a shared CUDA runtime, and is not one of NVIDIA's libraries.
    pub calls_cuda: bool,
    /// The file imports what a static CUDA runtime does. `Simulator::holds_cuda_runtime` settles it.
    pub may_hold_cuda_runtime: bool,
    pub deferred: Option<&'static Deferred>,
    /// The file uses a registry, such as pybind11's table of types.
    pub registers: bool,
    /// The file exports enough to be a copy of a library, and is no runtime that has a rule of its own.
    pub exports_library: bool,
    /// The file has `STB_GNU_UNIQUE` variables besides those of the standard library.
    pub has_unique: bool,
    /// The file's `operator new` has a heap of its own.
    pub is_allocator: bool,
    pub calls_new: bool,
}

impl Traits {
    pub(super) fn of(image: &Image, sharing: &Sharing) -> Self {
        let file = &image.file;
        let cxx = knowledge::cxx();
        let is_runtime = file.defines(&cxx.runtime.marker);
        let cuda_family = cuda::family_of(&image.location, file);
        let names =
            [Some(image.name()), file.dynamic.soname.as_ref().map(|soname| soname.to_string_lossy().into_owned())]
                .map(|name| name.map(|name| text::unhashed(&name)));
        let is_shared_runtime = file.dynamic.soname.as_ref().is_some_and(|soname| *soname == *cxx.runtime.soname);
        let symbols = file.symbols().ok();
        let copies = knowledge::copies();
        let is_library = symbols.is_some_and(|symbols| symbols.strong_count >= LEAST_SHARED);
        let allocator = &copies.allocator;
        Self {
            registers: !sharing.memberships(image).is_empty(),
            exports_library: is_library && cuda_family.is_none() && !copies.tolerated.has_file(&image.name()),
            has_unique: symbols.is_some_and(|symbols| sharing::unique_variables(symbols).next().is_some()),
            is_allocator: file.defines(&allocator.new)
                && !file.defines(&allocator.runtime)
                && !file.imports(&allocator.malloc),
            calls_new: allocator.operators.keys().any(|new| file.imports(new)),
            is_runtime: is_runtime || is_shared_runtime && file.defines(&cxx.runtime.private_id),
            is_shared_runtime,
            starts_runtime: cxx.runtime.starters.iter().any(|name| file.imports(name)),
            has_regex: cxx.regex.scanner.iter().any(|name| file.defines(name)),
            uses_family: cxx.families.iter().any(|family| family.used.iter().all(|name| file.imports(name))),
            is_openmp: file.defines(&cxx.openmp.marker),
            calls_cuda: cuda_family.is_none() && cuda::links_runtime(file),
            may_hold_cuda_runtime: file.imports(&knowledge::cuda().runtime.static_import),
            cuda_family,
            deferred: knowledge::frameworks()
                .deferred
                .iter()
                .find(|rule| names.iter().flatten().any(|name| text::matches(&rule.opener, name))),
        }
    }
}
