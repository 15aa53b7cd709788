//! Files whose front is overwritten, or whose bytes are no longer in their places.

use super::*;

#[test]
fn a_save_without_its_magic_is_called_damaged_and_is_rescued() {
    let saved = Saved::plain(4);
    let damages: [Damage; 3] = [
        |bytes| bytes[..512].fill(0xFF),
        |bytes| drop(bytes.splice(..0, *b"\r\r\r")),
        |bytes| drop(bytes.drain(..2)),
    ];
    for damage in damages {
        saved.check(&saved.rescue(damage).unwrap());
        saved.folder.fails("inspect saves/a.save", "header is damaged");
        let meta = file::read_meta(&saved.folder.read("saves/a.save"));
        assert_eq!(meta.unwrap_err().kind(), ErrorKind::Corrupt);
        let loaded = Snapshot::from_bytes(&saved.folder.read("saves/a.save"));
        assert_eq!(loaded.unwrap_err().kind(), ErrorKind::Corrupt);
    }
    saved.check(&saved.rescue(|bytes| bytes[..512].fill(b'x')).unwrap());
}

#[test]
fn text_whose_pluses_became_spaces_is_mended() {
    let saved = Saved::plain(4);
    let text = format!("Try this: {}", file::to_text(&saved.bytes).replace('+', " "));
    let report = saved.rescue(|bytes| *bytes = text.into()).unwrap();
    assert!(report["complete"] == true && report["mended"] == true);
    saved.check(&report);
}

#[test]
fn a_byte_that_was_added_or_lost_costs_only_its_piece() {
    let saved = Saved::plain(4);
    let scenes = saved.judge.original.body(Threads::ONE).unwrap().stored.view();
    let scene = scenes.get("room/002").unwrap().unwrap().bytes().unwrap();
    let in_scene = saved.bytes.windows(scene.len()).position(|it| it == scene).unwrap() + 20;
    for at in [in_scene, saved.bytes.len() / 2] {
        let expected = saved.rescue(|bytes| garble(bytes, at)).unwrap();
        for replacement in [&[][..], &[1, 2, 3]] {
            let damage = |bytes: &mut Vec<u8>| drop(bytes.splice(at..=at, replacement.to_vec()));
            let report = saved.rescue(damage).unwrap();
            assert_eq!(lost(&report), lost(&expected));
            saved.check(&report);
        }
    }
}
