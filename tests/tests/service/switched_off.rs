use save_hecs::prelude::*;
use save_hecs::service::{Refusal, ServiceOptions};

use crate::rig::{Rig, saw};

/// The one test here that also holds under `SAVE_HECS_NO_SAVING=1`.
#[test]
fn the_build_can_switch_saving_off() {
    let mut rig = Rig::playing();
    rig.save("a", 1);
    rig.game.scoring(2);
    rig.play(300);
    let is_off = option_env!("SAVE_HECS_NO_SAVING") == Some("1");
    assert_eq!((rig.game.captures, rig.writes()), if is_off { (0, 0) } else { (2, 2) });
}

#[test]
fn switched_off_nothing_is_captured_read_or_written() {
    let mut earlier = Rig::playing();
    earlier.autosave(1).unwrap();
    let (contents, starts) = (earlier.storage.memory.contents(), earlier.storage.script().starts);

    let options = ServiceOptions { enabled: false, ..ServiceOptions::default() };
    let mut kiosk = Rig::launch(&earlier.storage, options);
    kiosk.saves.load_newest();
    kiosk.play(0);
    assert!(saw!(kiosk, SaveEvent::Hydrated { .. }));
    assert!(saw!(kiosk, SaveEvent::NotFound { action: Action::LoadNewest, .. }));
    kiosk.saves.new_game();
    for request in [kiosk.save("a", 2), kiosk.saves.quicksave(&mut kiosk.game)] {
        assert_eq!(kiosk.refusal(request), Refusal::Disabled);
    }
    let list = kiosk.saves.list();
    assert!(kiosk.finish(list).unwrap().is_empty());
    kiosk.play(400);
    kiosk.saves.flush().unwrap();
    assert_eq!((kiosk.game.captures, kiosk.storage.script().starts), (0, starts));
    assert_eq!(kiosk.storage.memory.contents(), contents);

    kiosk.saves.options_mut().enabled = true;
    kiosk.play(0);
    assert_eq!(kiosk.stored("auto-"), [2, 1]);
}
