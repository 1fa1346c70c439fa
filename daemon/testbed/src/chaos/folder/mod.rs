//! A daemon that reads a folder, under faults of its requests, its sources and its disk.

mod disk;
mod evidence;
mod history;
mod inject;
mod trial;
mod witness;

pub(super) use trial::Trial;
