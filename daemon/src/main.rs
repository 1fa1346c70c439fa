//! The `lockstep` binary.

/// With glibc's allocator, a third of a large fleet's memory is holes in the heap.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// One arena, small caches for threads, no huge pages, and free pages given back soon: the daemon's
/// memory should follow its work, and not the size of its node. They are here because
/// `cargo install --git` would not read them from `.cargo/config.toml`.
#[cfg(target_os = "linux")]
#[expect(
    unsafe_code,
    reason = "jemalloc takes a pointer to a C string from this symbol"
)]
#[unsafe(export_name = "malloc_conf")]
#[used]
static ALLOCATOR_SETTINGS: &u8 =
    &c"narenas:1,tcache_max:4096,dirty_decay_ms:1000,thp:never".to_bytes_with_nul()[0];

fn main() -> std::process::ExitCode {
    lockstep::cli::main()
}
