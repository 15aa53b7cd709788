//! On the desktop: `probe write FILE` saves the village and `probe read FILE` loads a save.
//! Both print the state hash. In a page it offers `page::Probe` and `game::Game`.

#[cfg(all(target_family = "wasm", feature = "page"))]
mod game;
#[cfg(all(target_family = "wasm", feature = "page"))]
mod page;
#[cfg(all(target_family = "wasm", feature = "page"))]
mod values;

#[cfg(target_family = "wasm")]
fn main() {}

#[cfg(not(target_family = "wasm"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use save_hecs::prelude::*;

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut world = hecs::World::new();
    match &arguments[..] {
        [verb, file] if verb == "write" => {
            world = save_benches::worlds::village();
            std::fs::write(file, world.snapshot()?.to_bytes()?)?;
        }
        [verb, file] if verb == "read" => {
            world.restore(&Snapshot::from_bytes(&std::fs::read(file)?)?)?;
        }
        _ => return Err("usage: probe write|read FILE".into()),
    }
    println!("{}", world.state_hash()?);
    Ok(())
}
