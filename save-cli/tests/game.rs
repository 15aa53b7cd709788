//! `savetool` on the save of a real game, with prefabs and scenes in packs.
//!
//! It is apart from `cli`, whose slots must not be judged by this game's registry.

use std::path::Path;
use std::process::Command;

use hecs::{Entity, World};
use save_hecs::InScene;
use save_hecs::prelude::*;
use save_hecs::store::SlotOptions;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("gold")]
struct Gold(u32);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("follows")]
struct Follows(Entity);

save_hecs::prefab!("goblin", |build| {
    build.root((Gold(1),));
    Ok(())
});

save_hecs::scene!("room/*", |build| {
    build.spawn("chest", (Gold(2),));
    Ok(())
});

/// Saves to `a.save` a hero with 10 gold who follows a goblin with 20 in the stored `room/0`. That
/// one follows a goblin with 30 in the stored `room/1`, which follows the hero. `room/2` is live.
fn play(folder: &Path) -> save_hecs::Result<()> {
    let mut world = World::new();
    let hero = world.spawn((Gold(10),));
    let mut leader = hero;
    for (room, gold) in [("room/1", 30), ("room/0", 20)] {
        world.enter_scene(room)?;
        leader = world.spawn_prefab("goblin", (InScene::new(room), Gold(gold), Follows(leader)))?;
    }
    world.insert_one(hero, Follows(leader)).unwrap();
    world.leave_scene("room/0")?;
    world.leave_scene("room/1")?;
    world.enter_scene("room/2")?;
    let options = SlotOptions { pack_above: 0, ..Default::default() };
    Slots::in_dir(folder)?.with_options(options).save("a", &world.snapshot()?).map(drop)
}

#[track_caller]
fn savetool(folder: &Path, line: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_savetool"));
    let output = command.args(line.split_whitespace()).current_dir(folder).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_game_loads_a_part_that_was_edited_and_put_back() -> save_hecs::Result<()> {
    let folder = tempfile::tempdir()?;
    play(folder.path())?;
    let part = savetool(folder.path(), "export a.save --scene room/1 --scene room/2 --only gold");
    let part =
        part.replace(r#""gold": 30"#, r#""gold": 31"#).replace(r#""gold": 2"#, r#""gold": 3"#);
    std::fs::write(folder.path().join("part.json"), part)?;
    savetool(folder.path(), "import part.json --into a.save -o b.save");

    let mut world = World::new();
    world.restore(&Slots::in_dir(&folder)?.load("b")?.snapshot)?;
    world.enter_scene("room/0")?;
    world.enter_scene("room/1")?;
    let gold = |entity| world.get::<&Gold>(entity).unwrap().0;
    assert_eq!(gold(world.find_authored("room/2", "chest").unwrap()), 3);
    let mut followers = world.query::<(&Gold, &Follows)>();
    let mut pairs = Vec::from_iter(followers.iter().map(|(own, leader)| (own.0, gold(leader.0))));
    pairs.sort();
    assert_eq!(pairs, [(10, 20), (20, 31), (31, 10)]);
    Ok(())
}

#[test]
fn the_page_links_references_between_the_world_and_stored_scenes() -> save_hecs::Result<()> {
    let folder = tempfile::tempdir()?;
    play(folder.path())?;
    let page = savetool(folder.path(), "view a.save -o -");
    let data = page.split(r#"application/json">"#).nth(1).unwrap().split("</script>").next();
    let data: Value = serde_json::from_str(data.unwrap()).unwrap();
    let value = |entry: &Value, key: &str| {
        let mut pairs = entry.as_array()?[3..].chunks(2);
        let is_it =
            |pair: &&[Value]| data["save"]["titles"][pair[0].as_u64().unwrap() as usize][0] == key;
        Some(pairs.find(is_it)?[1].clone())
    };
    let mut pairs = Vec::new();
    for entry in data["entities"].as_array().unwrap() {
        if let Some(pieces) = value(entry, "follows") {
            let leader = pieces[1].as_u64().unwrap_or_else(|| panic!("no link: {pieces}"));
            pairs.push([entry, &data["entities"][leader as usize]].map(|it| value(it, "gold")));
        }
    }
    assert_eq!(json!(pairs), json!([["10", "20"], ["20", "30"], ["30", "10"]]));

    let summary = savetool(folder.path(), "inspect a.save");
    assert_eq!(summary.matches("$baseline:scene:").count(), 1, "{summary}");
    Ok(())
}
