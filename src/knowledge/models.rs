//! The Python source in `rules/models`. A file is named after its module, with `_` for the dot.

macro_rules! models {
    ($($module:literal: $file:literal,)*) => {
        /// The model of a module: the name that it has, and its source.
        pub fn model(module: &str) -> Option<(&'static str, &'static str)> {
            match super::python().model_aliases.get(module).map_or(module, String::as_str) {
                $($module => Some(($module, include_str!(concat!("../../rules/models/", $file, ".py")))),)*
                _ => None,
            }
        }

        #[cfg(test)]
        pub const MODELS: &[&str] = &[$($module),*];
    };
}

models! {
    "abc": "abc",
    "builtins": "builtins",
    "cffi": "cffi",
    "contextlib": "contextlib",
    "ctypes": "ctypes",
    "ctypes.util": "ctypes_util",
    "dataclasses": "dataclasses",
    "fnmatch": "fnmatch",
    "functools": "functools",
    "glob": "glob",
    "importlib": "importlib",
    "importlib.machinery": "importlib_machinery",
    "importlib.metadata": "importlib_metadata",
    "importlib.resources": "importlib_resources",
    "importlib.util": "importlib_util",
    "itertools": "itertools",
    "numpy.ctypeslib": "numpy_ctypeslib",
    "os": "os",
    "os.path": "os_path",
    "pathlib": "pathlib",
    "pkgutil": "pkgutil",
    "platform": "platform",
    "shutil": "shutil",
    "site": "site",
    "struct": "struct",
    "sys": "sys",
    "sysconfig": "sysconfig",
    "types": "types",
    "typing": "typing",
    "warnings": "warnings",
}
