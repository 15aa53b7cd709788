//! The player's changes stay apart from the builder's through missing mods and steps that round.

use save_hecs::Registration;
use save_hecs::migrate::Migration;

use super::*;

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
struct Mana {
    now: u32,
    most: u32,
}

/// A game whose wizards have `mana` at `version`, or that lacks the mod for it.
fn game(mana: Option<(u32, u32)>, version: u32) -> Game {
    let wizard = move |build: &mut Builder| {
        let wizard = build.root((name("Wizard"),));
        if let Some((now, most)) = mana {
            build.insert(wizard, (Mana { now, most },));
        }
    };
    let mut game = Game::new()
        .prefab("wizard", wizard)
        .scene("tower", |build| _ = build.prefab("owner", "wizard", ()).unwrap());
    if mana.is_some() {
        game.0.register(Registration::of::<Mana>("mana").version(version)).unwrap();
    }
    if version == 2 {
        let step = |old: Mana| Ok(Mana { now: old.now / 10, most: old.most / 10 });
        game.0.add_migration(Migration::component("mana", 2, "Mana counts in tens", step)).unwrap();
    }
    game
}

/// The mana of a spawned wizard and of an authored one, who have spent down to 11 of 15, once each of
/// `games` has loaded and saved them.
fn after(games: &[Game], is_stored: bool) -> Vec<Mana> {
    let (first, mut world) = (game(Some((15, 20)), 1), World::new());
    first.spawn(&mut world, "wizard", "guest");
    first.enter(&mut world, "tower");
    for mana in world.query_mut::<&mut Mana>() {
        mana.now = 11;
    }
    let mut playing = &first;
    for next in games {
        if is_stored {
            playing.leave(&mut world, "tower");
        }
        let restored;
        (world, restored) = next.load(&playing.save(&world)).unwrap();
        assert!(restored.unknown().iter().all(|key| key == "mana"));
        if is_stored {
            next.enter(&mut world, "tower");
        }
        playing = next;
    }
    world.query::<&Mana>().iter().copied().collect()
}

#[test]
fn a_mod_that_was_away_still_patches_the_fields_that_were_left_alone() {
    for is_stored in [false, true] {
        let games = [game(None, 1), game(None, 1), game(Some((16, 30)), 1)];
        assert_eq!(after(&games, is_stored), [Mana { now: 11, most: 30 }; 2]);
    }
}

#[test]
fn a_step_that_rounds_a_change_away_leaves_it_the_players() {
    let patched = || game(Some((9, 9)), 2);
    for is_stored in [false, true] {
        for games in [
            vec![patched()],
            vec![game(Some((1, 2)), 2), patched()],
            vec![game(None, 1), patched()],
            vec![game(Some((1, 2)), 2), game(None, 1), patched()],
        ] {
            assert_eq!(after(&games, is_stored), [Mana { now: 1, most: 9 }; 2]);
        }
    }
}

/// A game whose step counts mana in tens, under `key`. It may run on the stored tower at once.
fn in_tens(key: &'static str, edits_scene: bool) -> Game {
    let mut game = Game::new()
        .prefab("wizard", |build| _ = build.root((name("Wizard"), Mana { now: 9, most: 9 })))
        .scene("tower", |build| _ = build.prefab("owner", "wizard", ()).unwrap());
    game.0.register(Registration::of::<Mana>(key)).unwrap();
    let step = Migration::save(1, "Mana counts in tens", move |save| {
        save.rename(("mana", 1), (key, 1))?;
        save.edit((key, 1), |mana| {
            for field in ["now", "most"] {
                mana.set(field, mana.get::<u32>(field)? / 10)?;
            }
            Ok(())
        })?;
        if edits_scene && let Some(mut save) = save.whole() {
            save.edit_scene("tower", |_| Ok(()))?;
        }
        Ok(())
    });
    game.0.add_migration(step).unwrap();
    game
}

#[test]
fn it_stays_the_players_if_the_step_renames_the_key_or_runs_early_on_a_stored_scene() {
    for key in ["mana", "magic"] {
        for (is_stored, edits_scene) in [(false, false), (true, false), (true, true)] {
            let mana = after(&[in_tens(key, edits_scene)], is_stored);
            assert_eq!(mana, [Mana { now: 1, most: 9 }; 2], "{key} {is_stored} {edits_scene}");
        }
    }
}
