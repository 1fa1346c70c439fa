//! The fetcher against real git servers, registries and directories.

mod buckets;
mod client;
mod directory;
mod front;
mod git;
mod git_access;
mod git_cache;
mod git_old_protocol;
mod git_signatures;
mod git_user_names;
mod helm;
mod images;
mod keyless;
mod oci;
mod oci_access;
mod oci_faults;
mod oci_signatures;
mod polling;
mod self_signed;
mod versions;
mod working_copy;
