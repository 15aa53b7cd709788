//! What `savetool inspect` reads.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use hecs::World;
use save_core::summary::Summary;
use save_hecs::file::ReadOptions;
use save_tests::{registry_of, save};

struct Counting<'a>(Cursor<&'a [u8]>, usize);

impl Read for Counting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|len| self.1 += len)
    }
}

impl Seek for Counting<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

#[test]
fn it_reads_little_of_a_large_file() {
    let (mut world, mut rng) = (World::new(), fastrand::Rng::with_seed(1));
    world.spawn_batch((0..100_000).map(|_| (rng.u128(..),))).for_each(drop);
    let file = save(&world, &registry_of::<u128>()).unwrap();
    let mut source = Counting(Cursor::new(&file), 0);
    let summary = Summary::read(&mut source, &ReadOptions::default()).unwrap();
    assert!(source.1 < file.len() / 100, "{} of {} bytes", source.1, file.len());
    let column = &summary.sections[0].columns[0];
    assert_eq!((summary.sections[0].entities, column.values), (100_000, 100_000));
    assert!((1_600_000..1_610_000).contains(&column.bytes), "{}", column.bytes);
    assert_eq!(column.shape.to_string(), "\"u128\"");
}

#[test]
fn no_damage_panics() {
    let file = crate::editing::sample().to_bytes().unwrap();
    let mut refused = 0;
    for (at, mask) in (0..file.len()).flat_map(|at| [(at, 1), (at, 0xff)]) {
        let mut damaged = file.clone();
        damaged[at] ^= mask;
        refused +=
            usize::from(Summary::read(Cursor::new(damaged), &ReadOptions::default()).is_err());
    }
    assert!(refused > 2 * 256, "{refused}");
}
