//! The rivals, each with buffers of the right size, and with zstd's contexts kept between runs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use hecs::{ColumnBatchBuilder, ColumnBatchType, Component, World};
use save_benches::check;
use save_benches::peers::{self, Types};
use save_benches::worlds::{Game, Health, Transform, Velocity};
use zstd::bulk::{Compressor, Decompressor};

use crate::contest::{Contestant, Step};
use crate::timing::{once, time};

#[derive(Clone, Copy)]
pub enum Packer {
    Plain,
    Lz4,
    Zstd1,
}

fn zstd_1() -> (Compressor<'static>, Decompressor<'static>) {
    (Compressor::new(1).unwrap(), Decompressor::new().unwrap())
}

/// The faster for these `columns` of hecs's own loader and the one written by hand.
fn fastest_loader<L: Types>(columns: &[u8]) -> fn(&[u8]) -> Option<World> {
    let [by_hand, by_hecs] = [peers::load_columns::<L>, peers::load_columns_by_hecs::<L>];
    let hand_time = time(|| by_hand(columns));
    // Where hecs's is slow it is very slow, and one run tells.
    let may_win = once(|| by_hecs(columns)).0 < 3.0 * hand_time;
    if may_win && time(|| by_hecs(columns)) < hand_time { by_hecs } else { by_hand }
}

/// `hecs::serialize::column` + postcard.
pub fn postcard<L: Types>(world: &World, packer: Packer) -> Contestant<'_> {
    let len = peers::save_columns::<L>(world, 0).len();
    let encode = move || peers::save_columns::<L>(world, len);
    let decode = fastest_loader::<L>(&encode());
    let (mut zstd, mut unzstd) = zstd_1();
    let mut save = move || match packer {
        Packer::Plain => encode(),
        Packer::Lz4 => lz4_flex::block::compress(&encode()),
        Packer::Zstd1 => zstd.compress(&encode()).unwrap(),
    };
    let bytes = save();
    let size = bytes.len();
    let mut load = move || match packer {
        Packer::Plain => decode(&bytes),
        Packer::Lz4 => decode(&lz4_flex::block::decompress(&bytes, len).unwrap()),
        Packer::Zstd1 => decode(&unzstd.decompress(&bytes, len).unwrap()),
    };
    let loads = load().map(|loaded| check::same::<L>(world, loaded)).is_some();
    let time = move |step| match step {
        Step::Capture => time(encode),
        Step::Save => time(&mut save),
        Step::Load if loads => time(&mut load),
        Step::Load => f64::INFINITY,
    };
    let name = match packer {
        Packer::Plain => "postcard",
        Packer::Lz4 => "postcard + lz4",
        Packer::Zstd1 => "postcard + zstd 1",
    };
    Contestant { name, size, time: Box::new(time) }
}

/// [`postcard`] with zstd 1, in a file that a crash leaves whole. It keeps no backup.
pub fn postcard_in_file<'a, L: Types>(world: &'a World, file: &'a Path) -> Contestant<'a> {
    let len = peers::save_columns::<L>(world, 0).len();
    let encode = move || peers::save_columns::<L>(world, len);
    let decode = fastest_loader::<L>(&encode());
    let (mut zstd, mut unzstd) = zstd_1();
    let mut save = move || replace_file(file, &zstd.compress(&encode()).unwrap()).unwrap();
    let mut load = move || {
        let columns = unzstd.decompress(&fs::read(file).unwrap(), len).unwrap();
        decode(&columns).unwrap()
    };
    save();
    check::same::<L>(world, load());
    let size = fs::metadata(file).unwrap().len() as usize;
    let time = move |step| match step {
        Step::Capture => time(encode),
        Step::Save => time(&mut save),
        Step::Load => time(&mut load),
    };
    Contestant { name: "postcard + zstd 1", size, time: Box::new(time) }
}

pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let temporary = path.with_extension("tmp");
    let mut file = File::create(&temporary)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(&temporary, path)?;
    // Windows cannot open a folder as a file.
    if let Some(folder) = path.parent().filter(|_| cfg!(unix)) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

/// The one column of `world` through bitcode's derive and zstd 1. It loads as a bare list: no
/// handles, no checksum, no shape and no world.
pub fn bitcode_list<T>(world: &World) -> Contestant<'static>
where
    T: Component + Clone + PartialEq + bitcode::Encode + bitcode::DecodeOwned,
{
    let list = Vec::from_iter(world.query::<&T>().iter().cloned());
    let (mut zstd, mut unzstd) = zstd_1();
    let mut buffer = bitcode::Buffer::new();
    let len = buffer.encode(&list).len();
    let bytes = zstd.compress(buffer.encode(&list)).unwrap();
    let size = bytes.len();
    let mut load = move |buffer: &mut bitcode::Buffer| {
        buffer.decode::<Vec<T>>(&unzstd.decompress(&bytes, len).unwrap()).unwrap()
    };
    assert!(load(&mut buffer) == list);
    let time = move |step| match step {
        Step::Capture => time(|| buffer.encode(&list).len()),
        Step::Save => time(|| zstd.compress(buffer.encode(&list)).unwrap()),
        Step::Load => time(|| load(&mut buffer)),
    };
    Contestant { name: "bitcode + zstd 1", size, time: Box::new(time) }
}

/// The swarm's three columns, with no handles.
#[derive(bitcode::Encode, bitcode::Decode)]
pub struct SwarmDump {
    transforms: Vec<([f32; 3], f32, f32)>,
    velocities: Vec<[f32; 3]>,
    healths: Vec<(u32, u32)>,
}

impl SwarmDump {
    pub fn of(world: &World) -> Self {
        fn column<T: Component, U>(world: &World, convert: impl Fn(&T) -> U) -> Vec<U> {
            let column = world.archetypes().find_map(|archetype| archetype.get::<&T>());
            column.unwrap().iter().map(convert).collect()
        }
        Self {
            transforms: column(world, |it: &Transform| (it.position, it.yaw, it.scale)),
            velocities: column(world, |it: &Velocity| it.0),
            healths: column(world, |it: &Health| (it.current, it.max)),
        }
    }

    fn spawn(self) -> World {
        fn fill<T: Component, U>(
            batch: &ColumnBatchBuilder,
            from: Vec<U>,
            convert: impl Fn(U) -> T,
        ) {
            let mut writer = batch.writer().unwrap();
            for value in from {
                assert!(writer.push(convert(value)).is_ok());
            }
        }
        let mut types = ColumnBatchType::new();
        types.add::<Transform>().add::<Velocity>().add::<Health>();
        let batch = types.into_batch(self.transforms.len() as u32);
        fill(&batch, self.transforms, |(position, yaw, scale)| Transform { position, yaw, scale });
        fill(&batch, self.velocities, Velocity);
        fill(&batch, self.healths, |(current, max)| Health { current, max });
        let mut world = World::new();
        world.spawn_column_batch(batch.build().unwrap());
        world
    }
}

/// A [`SwarmDump`] through bitcode's derive and zstd 1.
pub fn bitcode_swarm(world: &World) -> Contestant<'_> {
    let (mut zstd, mut unzstd) = zstd_1();
    let mut buffer = bitcode::Buffer::new();
    let len = buffer.encode(&SwarmDump::of(world)).len();
    let mut save = move || zstd.compress(buffer.encode(&SwarmDump::of(world))).unwrap();
    let bytes = save();
    let size = bytes.len();
    let mut load = move || {
        bitcode::decode::<SwarmDump>(&unzstd.decompress(&bytes, len).unwrap()).unwrap().spawn()
    };
    check::same::<Game>(world, load());
    let time = move |step| match step {
        Step::Capture => time(|| SwarmDump::of(world)),
        Step::Save => time(&mut save),
        Step::Load => time(&mut load),
    };
    Contestant { name: "bitcode + zstd 1", size, time: Box::new(time) }
}
