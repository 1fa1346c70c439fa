//! The `lockstep` binary.

/// With glibc's allocator, a third of a large fleet's memory is holes in the heap.
/// `.cargo/config.toml` has the settings.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    lockstep::cli::main()
}
