//! The data in the page of `view`. `tests/browser/view.test.js` has the page at work.

use serde_json::{Value, json};

use crate::{Folder, SAMPLE, json};

pub fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    json(rest.split_once("</script>").unwrap().0)
}

#[test]
fn a_page_has_the_same_entities_from_every_form_of_a_save() {
    let folder = Folder::new();
    let text = save_core::file::to_text(&folder.read("a.save"));
    folder.write("a.txt", text);
    for line in ["view a.save -o -", "view a.json -o -", "view a.txt -o -"] {
        let expected = json!([
            [0, null, null, 2, "4"],
            [0, "0v1", "hero", 1, "{current: 7, max: 10}"],
            [0, "1v1", null, 0, ["", 1, ""]],
            [1, "#0", null, 0, ["", ["no entity"], ""]],
        ]);
        let page = data(&folder.ok(line));
        let titles =
            Vec::from_iter(page["save"]["titles"].as_array().unwrap().iter().map(|it| &it[0]));
        assert_eq!(json!(titles), json!(["follows", "health", "day"]));
        assert_eq!(page["entities"], expected, "{line}");
    }
    assert!(folder.pipe("view - -o -", SAMPLE.as_bytes()).out.contains("Before the boss"));
    folder.fails("view a.save -o a.json", "--force");
}

#[test]
fn a_page_says_what_it_leaves_out() {
    let folder = Folder::new();
    assert_eq!(data(&folder.ok("view a.save -o -"))["save"]["notes"], json!([]));

    let run = folder.run("view a.save --limit 2 -o -");
    let note = "The page lists 2 of the save's 3 entities, as many as fit";
    assert!(run.errors.contains(note) && run.out.contains(note), "{}", run.errors);

    let page = data(&folder.ok("view a.save --entity 1v1 -o -"));
    assert!(page["save"]["notes"][0].as_str().unwrap().contains("1 of the save's 3 entities"));
    assert_eq!(page["entities"][0][4][1], json!(["hero (not on this page)"]));

    folder.write("long.json", SAMPLE.replace(": 4}", &format!(": \"{}\"}}", "é".repeat(50_000))));
    let page = folder.ok("view long.json -o -");
    assert!(page.contains("Long values are shortened") && page.matches('é').count() < 20_000);
}
