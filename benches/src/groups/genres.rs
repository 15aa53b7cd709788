//! Five more worlds through each interface, beside hecs column + postcard + zstd 1.

use std::path::Path;
use std::time::Duration;

use hecs::World;
use save_benches::check;
use save_benches::peers::Types;
use save_hecs::prelude::*;
use save_hecs::{Registry, Threads};

use crate::contest::{self, Contestant, Step, cell, size_cell};
use crate::genres::{self, Genres};
use crate::rivals::{self, Packer};
use crate::timing::{head, row, time};

pub fn run() {
    head(&["world", "through", "the game's thread", "save", "load", "our size"]);
    let cases = [
        ("factory", genres::factory as fn() -> World),
        ("empires", genres::empires),
        ("roads", genres::roads),
        ("chronicle", genres::chronicle),
        ("crowd", genres::crowd),
    ];
    let registry = &Genres::registry();
    for (name, build) in cases.into_iter().filter(|(name, _)| crate::is_wanted(name)) {
        let (world, folder) = (&build(), tempfile::tempdir().unwrap());
        let mut ours = contest::ours::<Genres>(world, registry, Threads::All);
        let mut rival = rivals::postcard::<Genres>(world, Packer::Zstd1);
        let [capture, save, load] = [Step::Capture, Step::Save, Step::Load]
            .map(|step| cell(ours.against(&mut rival, step)));
        row(&[&name, &"`snapshot`", &capture, &save, &load, &size_cell(&ours, &rival)]);

        let file = folder.path().join("rival");
        let mut rival = rivals::postcard_in_file::<Genres>(world, &file);
        let interfaces = [through_slots, through_saves];
        for (interface, own_folder) in interfaces.into_iter().zip(["slots", "saves"]) {
            let mut ours = interface(world, registry, &folder.path().join(own_folder));
            let [save, load] =
                [Step::Save, Step::Load].map(|step| cell(ours.against(&mut rival, step)));
            row(&[&"", &ours.name, &"", &save, &load, &""]);
        }
    }
}

fn through_slots<'a>(world: &'a World, registry: &'a Registry, folder: &Path) -> Contestant<'a> {
    let slots = Slots::in_dir(folder).unwrap();
    let save = move |slots: &Slots| {
        slots.save("slot", &contest::snapshot(world, registry, Threads::All)).unwrap()
    };
    let load = move |slots: &Slots| {
        contest::restore(&slots.load("slot").unwrap().snapshot, registry, Threads::All)
    };
    let size = save(&slots).size as usize;
    check::same::<Genres>(world, load(&slots));
    let time = move |step| match step {
        Step::Load => time(|| load(&slots)),
        _ => time(|| save(&slots)),
    };
    Contestant { name: "`Slots`", size, time: Box::new(time) }
}

/// Saves one world, and loads into another.
struct Game<'a> {
    saved: &'a World,
    loaded: World,
    registry: &'a Registry,
}

impl SaveGame for Game<'_> {
    fn world(&mut self) -> &mut World {
        &mut self.loaded
    }

    fn capture(&mut self) -> save_hecs::Result<Snapshot> {
        Ok(contest::snapshot(self.saved, self.registry, Threads::All))
    }

    fn restore_options(&mut self) -> RestoreOptions {
        RestoreOptions::new().registry(self.registry)
    }
}

impl Game<'_> {
    fn save(&mut self, saves: &mut Saves) -> usize {
        saves.save("slot", self);
        saves.flush().unwrap();
        for event in saves.update(Duration::ZERO, self) {
            if let SaveEvent::Saved { info, .. } = event {
                return info.size as usize;
            }
        }
        panic!("nothing was saved");
    }

    fn load(&mut self, saves: &mut Saves) -> World {
        saves.load("slot");
        while saves.is_loading() {
            // It waits for the worker's turn to end. A game would draw frames meanwhile.
            saves.flush().unwrap();
            for event in saves.update(Duration::ZERO, self) {
                assert!(!matches!(event, SaveEvent::Failed { .. }), "{event:?}");
            }
        }
        std::mem::take(&mut self.loaded)
    }
}

fn through_saves<'a>(world: &'a World, registry: &'a Registry, folder: &Path) -> Contestant<'a> {
    let mut saves = Saves::new(Slots::in_dir(folder).unwrap());
    let mut game = Game { saved: world, loaded: World::new(), registry };
    saves.new_game();
    let size = game.save(&mut saves);
    check::same::<Genres>(world, game.load(&mut saves));
    let time = move |step| match step {
        Step::Load => time(|| game.load(&mut saves)),
        _ => time(|| game.save(&mut saves)),
    };
    Contestant { name: "`Saves`", size, time: Box::new(time) }
}
