//! Hashes that are stored, and so must be the same in every release and on every machine.

use twox_hash::XxHash64;

/// XXH64 of `text`.
#[inline]
pub fn of_text(seed: u64, text: &str) -> u64 {
    XxHash64::oneshot(seed, text.as_bytes())
}

/// XXH64 of the bytes of `number`, the lowest first.
#[inline]
pub fn of_number(seed: u64, number: u64) -> u64 {
    XxHash64::oneshot(seed, &number.to_le_bytes())
}
