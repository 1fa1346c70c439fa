//! The shares of a SOPS data key give the same in any order, and equal ones give their own values.
//!
//! Each line of the input is a share.

use lockstep_render::fuzzing::combine;

use crate::Target;

pub(super) const TARGET: Target = Target {
    name: "shares",
    check,
    seed_files: &[include_str!("../../seeds/shares.txt")],
    words: &["", "\0", "\n", "é"],
};

fn check(input: &[u8]) {
    let lines = input.trim_ascii_end().split(|it| *it == b'\n');
    let mut shares: Vec<_> = lines.map(<[u8]>::to_vec).collect();
    let secret = combine(&shares);
    shares.reverse();
    assert_eq!(combine(&shares), secret);
    if let Some(secret) = secret {
        for share in &mut shares {
            share[..secret.len()].copy_from_slice(&secret);
        }
        assert_eq!(combine(&shares), Some(secret));
    }
}
