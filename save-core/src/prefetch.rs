//! Asks the processor for memory that will soon be read.
//!
//! A column's strings and lists lie all over the heap, and waiting for each in turn is much of
//! the time that a frame spends on them.
#![allow(unsafe_code)]

/// How many values ahead to ask: enough for memory to answer in time.
const AHEAD: usize = 8;
/// Only a value's first words are looked at.
const MOST_WORDS: usize = 8;
/// How many bytes ahead to ask. The processor follows longer stretches by itself.
const BYTES_AHEAD: usize = 8 << 10;
const CACHE_LINE: usize = 64;

/// Asks for what a later one of the `values` that are left may point to.
#[inline]
pub(crate) fn ahead<T>(values: &[T]) {
    if values.len() > AHEAD {
        let words = const { size_of::<T>() / size_of::<usize>() };
        // SAFETY: the slice has a value there, which is at least that many words long.
        unsafe { pointees(values.as_ptr().wrapping_add(AHEAD).cast(), words) }
    }
}

/// Asks for the memory that the next trees take, if they were allocated after that of `node`.
///
/// Their own pointers cannot be known in time, as each is found only through its parent.
#[inline]
pub(crate) fn beyond<T: ?Sized>(node: &T) {
    at(std::ptr::from_ref(node).addr().wrapping_add(BYTES_AHEAD));
}

/// Asks for the first of `bytes`.
#[inline]
pub(crate) fn start_of(bytes: &[u8]) {
    for line in bytes.chunks(CACHE_LINE).take(BYTES_AHEAD / CACHE_LINE) {
        at(line.as_ptr().addr());
    }
}

#[inline]
fn at(address: usize) {
    // SAFETY: it is one word.
    unsafe { pointees(&address, 1) }
}

/// # Safety
///
/// `words` words at `value` must lie within one allocation.
#[inline]
unsafe fn pointees(value: *const usize, words: usize) {
    for word in (0..words.min(MOST_WORDS)).map(|at| value.wrapping_add(at)) {
        // Miri cannot run assembly, and a prefetch changes no result.
        #[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
        // SAFETY: the word can be read. It may be padding or change meanwhile, which is why Rust
        // never sees it, and a prefetch has no effect and cannot fault, whatever the address.
        unsafe {
            std::arch::asm!(
                "mov {address}, [{word}]",
                // A small number is a length, and asking for it would search the page tables.
                "cmp {address}, 0xffff",
                "cmovb {address}, {word}",
                "prefetcht0 [{address}]",
                "prefetcht0 [{address} + 64]",
                word = in(reg) word,
                address = out(reg) _,
                options(nostack, readonly),
            );
        }
        let _ = word;
    }
}
