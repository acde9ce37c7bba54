//! The `abilint` command.

/// Following an import makes millions of small allocations, which glibc's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    abilint::run(std::env::args_os())
}
