//! Black-box tests of the `abilint` binary, on x86-64 Linux with glibc.
//!
//! Each test builds tiny real libraries in a folder of its own, with the shell functions of
//! `testdata/fixtures/lib.sh`. `ABILINT_FIXTURE=text` runs only the fixtures whose name holds the text,
//! and `ABILINT_BLESS=1` rewrites their snapshots.

mod advice;
mod bad_input;
mod baselines;
mod by_name;
mod certainty;
mod config;
mod cuda;
mod discovery;
mod editable;
mod fix;
mod fixtures;
mod formats;
mod frameworks;
mod gaps;
mod hostile_names;
mod images;
mod imports;
mod inquiries;
mod interpreters;
mod launch;
mod launch_images;
mod layouts;
mod limits;
mod loader;
mod logs;
mod numpy;
mod overwrites;
mod preloads;
mod programs;
mod project;
mod replay;
mod requirements;
mod roots;
mod rules;
mod sandbox;
mod sharing;
mod since;
mod snapshot;
mod systems;
mod tags;
mod targets;
mod trials;
mod unseen;
mod versions;
mod wheels;
