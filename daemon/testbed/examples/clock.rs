//! A library to preload, which puts a program's time of day ahead by as many seconds as the link
//! `CLOCK_OFFSET_LINK` names. `Clock` compiles it. libfaketime would do, but it allocates in a call
//! that jemalloc makes while it starts, and hangs.
#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "it stands in for a function of the C library")]

use std::{env, ffi::c_int, fs};

const CLOCK_REALTIME: c_int = 0;

unsafe extern "C" {
    /// glibc's other name for the real one.
    safe fn __clock_gettime(clock: c_int, time: &mut [i64; 2]) -> c_int;
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: c_int, time: &mut [i64; 2]) -> c_int {
    let result = __clock_gettime(clock, time);
    if clock == CLOCK_REALTIME {
        time[0] += offset().unwrap_or_default();
    }
    result
}

fn offset() -> Option<i64> {
    let seconds = fs::read_link(env::var_os("CLOCK_OFFSET_LINK")?).ok()?;
    seconds.to_str()?.parse().ok()
}
