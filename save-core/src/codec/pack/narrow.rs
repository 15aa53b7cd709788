//! Bytes that need only 1, 2 or 4 bits, as tags and flags do. The first lies in the lowest bits.

/// The base-2 logarithm of the bits in a byte.
pub(super) const WHOLE_BYTE: u8 = 3;

/// The base-2 logarithm of the bits that every byte fits in, if that is below eight.
pub(super) fn log_bits(bytes: &[u8]) -> Option<u8> {
    let used = |bytes: &[u8]| bytes.iter().fold(0, |used, byte| used | byte);
    // Most planes show at once that they are wide.
    if bytes.len() < 16 || used(&bytes[..16]) >= 16 {
        return None;
    }
    let used = used(bytes);
    (0..WHOLE_BYTE).find(|log_bits| used >> (1 << log_bits) == 0)
}

pub(super) fn packed_len(len: usize, log_bits: u8) -> usize {
    len.div_ceil(8 >> log_bits)
}

pub(super) fn pack(bytes: &[u8], log_bits: u8) -> Vec<u8> {
    let pair_up = |bytes: &[u8], bits: u8| {
        let (pairs, odd) = bytes.as_chunks::<2>();
        let mut packed = Vec::with_capacity(pairs.len() + 1);
        packed.extend(
            pairs
                .iter()
                .map(|pair| u16::from_le_bytes(*pair))
                .map(|pair| (pair | pair >> (8 - bits)) as u8),
        );
        packed.extend_from_slice(odd);
        packed
    };
    (log_bits + 1..WHOLE_BYTE)
        .fold(pair_up(bytes, 1 << log_bits), |bytes, log_bits| pair_up(&bytes, 1 << log_bits))
}

/// The `EACH` values in every byte that there is.
const fn spread_bytes<const EACH: usize>() -> [[u8; EACH]; 256] {
    let bits = 8 / EACH;
    let mut table = [[0; EACH]; 256];
    let mut at = 0;
    while at < 256 * EACH {
        let (byte, place) = (at / EACH, at % EACH);
        table[byte][place] = (byte >> (place * bits) & ((1 << bits) - 1)) as u8;
        at += 1;
    }
    table
}

pub(super) fn unpack(packed: &[u8], log_bits: u8, len: usize) -> Vec<u8> {
    fn spread<const EACH: usize>(packed: &[u8]) -> Vec<u8> {
        let table = const { &spread_bytes::<EACH>() };
        packed.iter().map(|&byte| table[usize::from(byte)]).collect::<Vec<_>>().into_flattened()
    }
    let mut bytes = match log_bits {
        0 => spread::<8>(packed),
        1 => spread::<4>(packed),
        _ => spread::<2>(packed),
    };
    bytes.truncate(len);
    bytes
}
