//! The loops that turn numbers into byte planes and back, written so that they vectorise.

/// How many values past its end [`put_back`] may look at.
pub(super) const SPARE: usize = 8;

/// A value of `N` bytes as a number.
pub(in crate::codec) trait Word<const N: usize>:
    Copy + Eq + Default + Into<u64>
{
    fn load(bytes: [u8; N]) -> Self;
    fn store(self) -> [u8; N];
    fn byte(self, plane: usize) -> u8;
    fn with_byte(self, plane: usize, byte: u8) -> Self;
    /// The difference from `before`, folded so that small ones of either sign are small.
    fn step_from(self, before: Self) -> Self;
    fn take_step(self, step: Self) -> Self;
    fn differing_bits(values: &[[u8; N]]) -> Self;
}

macro_rules! words {
    ($($word:ident $signed:ident $bytes:literal),*) => {$(
        impl Word<$bytes> for $word {
            #[inline(always)]
            fn load(bytes: [u8; $bytes]) -> Self {
                Self::from_le_bytes(bytes)
            }
            #[inline(always)]
            fn store(self) -> [u8; $bytes] {
                self.to_le_bytes()
            }
            #[inline(always)]
            fn byte(self, plane: usize) -> u8 {
                (self >> (8 * plane)) as u8
            }
            #[inline(always)]
            fn with_byte(self, plane: usize, byte: u8) -> Self {
                self | Self::from(byte) << (8 * plane)
            }
            #[inline(always)]
            fn step_from(self, before: Self) -> Self {
                let step = self.wrapping_sub(before) as $signed;
                ((step << 1) ^ (step >> (Self::BITS - 1))) as Self
            }
            #[inline(always)]
            fn take_step(self, step: Self) -> Self {
                self.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg())
            }
            fn differing_bits(values: &[[u8; $bytes]]) -> Self {
                let first = values.first().map_or(0, |first| Self::load(*first));
                values.iter().fold(0, |bits, value| bits | (Self::load(*value) ^ first))
            }
        }
    )*};
}

words!(u16 i16 2, u32 i32 4, u64 i64 8);

/// Byte `plane` of every value.
#[inline(never)]
pub(super) fn split<W: Word<N>, const N: usize>(
    values: &[[u8; N]],
    plane: usize,
    out: &mut Vec<u8>,
) {
    out.clear();
    out.extend(values.iter().map(|value| W::load(*value).byte(plane)));
}

/// The reverse of [`split`] for all planes. It adds to `out`.
#[inline(never)]
pub(super) fn join<W: Word<N>, const N: usize>(planes: [&[u8]; N], out: &mut Vec<[u8; N]>) {
    let len = planes[0].len();
    let planes = planes.map(|plane| &plane[..len]);
    out.extend((0..len).map(move |index| {
        (0..N).fold(W::default(), |word, plane| word.with_byte(plane, planes[plane][index])).store()
    }));
}

pub(super) fn count_ones(bitmap: &[u8]) -> usize {
    let (words, rest) = bitmap.as_chunks();
    let words = words.iter().map(|word| u64::from_le_bytes(*word).count_ones());
    words.chain(rest.iter().map(|byte| byte.count_ones())).sum::<u32>() as usize
}

/// A bitmap of the values that are not `common`, and those values.
pub(super) fn leave_out<W: Word<N>, const N: usize>(
    values: &[[u8; N]],
    common: W,
) -> (Vec<u8>, Vec<[u8; N]>) {
    let mut others = vec![[0; N]; values.len() + 8];
    let mut kept = 0;
    // No branch depends on the data: it would be guessed wrong half of the time.
    let mut eight = |eight: &[[u8; N]]| {
        let room = &mut others[kept..kept + 8];
        let mut bits = 0;
        let mut count = 0;
        for (bit, value) in eight.iter().enumerate() {
            let differs = W::load(*value) != common;
            room[count & 7] = *value;
            count += usize::from(differs);
            bits |= u8::from(differs) << bit;
        }
        kept += count;
        bits
    };
    let (eights, rest) = values.as_chunks::<8>();
    let mut bitmap: Vec<u8> = eights.iter().map(|values| eight(values)).collect();
    bitmap.extend((!rest.is_empty()).then(|| eight(rest)));
    others.truncate(kept);
    (bitmap, others)
}

/// For each byte of a bitmap and each of its bits, how many are set below it; [`SPARE`] if it is not.
static RANKS: [[u8; 8]; 256] = {
    let mut ranks = [[SPARE as u8; 8]; 256];
    let mut at = 0usize;
    while at < 256 * 8 {
        let bits = at / 8;
        let bit = at % 8;
        if bits >> bit & 1 == 1 {
            ranks[bits][bit] = (bits % (1 << bit)).count_ones() as u8;
        }
        at += 1;
    }
    ranks
};

/// The reverse of [`leave_out`], for `len` values.
pub(super) fn put_back<W: Word<N>, const N: usize>(
    bitmap: &[u8],
    mut others: Vec<[u8; N]>,
    common: W,
    len: usize,
) -> Vec<[u8; N]> {
    others.extend([common.store(); SPARE]);
    let mut used = 0;
    let mut choices = [common.store(); 2 * SPARE];
    let eight = |&bits: &u8| {
        choices[..SPARE].copy_from_slice(&others[used..used + SPARE]);
        used += bits.count_ones() as usize;
        RANKS[usize::from(bits)].map(|rank| choices[usize::from(rank) % (2 * SPARE)])
    };
    let mut values = bitmap.iter().map(eight).collect::<Vec<_>>().into_flattened();
    values.truncate(len);
    values
}
