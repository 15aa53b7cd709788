//! Saves that come as text.

use save_core::file::to_text;

use crate::*;

#[test]
fn every_command_takes_a_save_as_text() {
    let folder = Folder::new();
    let text = to_text(&folder.read("a.save"));
    folder.write("a.txt", format!("Here it is:\r\n{}\r\n{}\r\n", &text[..70], &text[70..]));
    assert!(folder.ok("inspect --json a.txt").contains("Before the boss"));
    assert!(folder.ok("verify a.txt").contains("entities: 3"));
    assert_eq!(folder.ok("export a.txt"), folder.ok("export a.save"));
    folder.ok("diff a.txt a.save");
    folder.ok("import a.txt -o b.save");
    assert_eq!(folder.read("b.save"), folder.read("a.save"));
    assert_eq!(folder.ok("import a.save --text -o -"), format!("{text}\n"));
    assert_eq!(folder.pipe("inspect -", text.as_bytes()).status, 0);

    folder.write("cut.txt", &text[..200]);
    for command in ["inspect cut.txt", "export cut.txt", "diff a.save cut.txt"] {
        folder.fails(command, "cut short");
    }
}
