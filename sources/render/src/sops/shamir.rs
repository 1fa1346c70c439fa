//! Puts a data key together from the shares of its key groups.
//!
//! The crates for this use another field than SOPS does, or bring elliptic curves along.

use std::collections::BTreeSet;

/// The secret of these shares. Each holds one value for every byte of it, and last its position.
///
/// No two may have the same position. So there are at most 256, which bounds the work.
pub fn combine(shares: &[Vec<u8>]) -> Option<Vec<u8>> {
    let points: Vec<_> = shares
        .iter()
        .map(|it| it.split_last())
        .collect::<Option<_>>()?;
    let mut secret = vec![0; points.first()?.1.len()];
    let mut positions = BTreeSet::new();
    let fits = |(position, values): &(&u8, &[u8])| {
        positions.insert(**position) && values.len() == secret.len()
    };
    if !points.iter().all(fits) {
        return None;
    }
    for (index, (position, values)) in points.iter().enumerate() {
        // Lagrange's weight of this point at zero. In this field, to subtract is to XOR.
        let others = points
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != index);
        let weight = others.fold(1, |weight, (_, (other, _))| {
            product(weight, product(**other, inverse(*other ^ *position)))
        });
        for (byte, value) in secret.iter_mut().zip(*values) {
            *byte ^= product(weight, *value);
        }
    }
    Some(secret)
}

/// In the field of AES, with no branch on the values.
fn product(left: u8, right: u8) -> u8 {
    (0..8).rev().fold(0, |sum: u8, bit| {
        (sum << 1) ^ ((sum >> 7) * 0x1b) ^ ((right >> bit & 1) * left)
    })
}

/// Every element but zero is 1 in its 255th power.
fn inverse(value: u8) -> u8 {
    (0..254).fold(1, |power, _| product(power, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_of_one_secret_have_one_length_and_positions_of_their_own() {
        assert_eq!(combine(&[vec![7, 1], vec![7, 2]]), Some(vec![7]));
        assert_eq!(combine(&[vec![7, 1], vec![7, 7, 2]]), None);
        assert_eq!(combine(&[vec![7, 1], vec![7, 1]]), None);
    }
}
