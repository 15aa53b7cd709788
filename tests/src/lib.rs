//! What the tests share, and the manual's code samples.

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}

mod json;
mod waiting;
mod worlds;

pub use json::*;
pub use waiting::*;
pub use worlds::*;
