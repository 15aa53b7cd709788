//! With `recover()`, a mistake costs as little as it can.

use super::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Video {
    distance: f32,
    mode: Mode,
    recent: Vec<Audio>,
    size: (u32, u32),
    title: String,
    #[serde(flatten)]
    more: More,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Mode {
    Window,
    Full { screen: u8 },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct More {
    gamma: u8,
    shadows: u8,
}

impl Default for Video {
    fn default() -> Self {
        let (title, more) = ("Game".into(), More::default());
        Self { distance: 1.0, mode: Mode::Window, recent: vec![], size: (640, 480), title, more }
    }
}

const FILE: &str = r#"{
  // Mine.
  "distance": 9.5,
  "mode": {"Full": {"screen": 2}},
  "recent": [{"volume": 1, "muted": true}, {"volume": 2, "muted": false}],
  "size": [3440, 1440],
  "title": "Mine",
  "gamma": 22,
  "shadows": 3
}"#;

fn open_video(documents: &Documents) -> Document<Video> {
    documents.open_with("settings", recovering()).unwrap()
}

#[test]
fn one_bad_value_costs_that_value_alone() {
    /// What is replaced, by what, a part of the message, and what it costs.
    type Case = (&'static str, &'static [u8], &'static str, fn(&mut Video));
    let cases: &[Case] = &[
        ("9.5", b"\"far\"", "distance", |it| it.distance = 1.0),
        ("9.5", b"1e40", "distance", |it| it.distance = 1.0),
        ("9.5", b"9,5", "9,>>5", |it| it.distance = 1.0),
        ("9.5", b"far", ">>far", |it| it.distance = 1.0),
        ("9.5,", b"9.5", "comma", |_| {}),
        ("Full", b"Ful", "Ful", |it| it.mode = Mode::Window),
        ("2}}", b"300}}", "screen", |it| it.mode = Mode::Window),
        ("true", b"7", "recent[0].muted", |it| it.recent = it.recent.split_off(1)),
        ("1440", b"-1", "size[1]", |it| it.size.1 = 480),
        (", 1440", b"", "size", |it| it.size = (640, 480)),
        ("\"Mine\"", "“Mine”".as_bytes(), "U+201C", |it| it.title = "Game".into()),
        ("\"Mine\"", b"\"Mine", "line 7", |it| it.title = "Game".into()),
        ("\"Mine\"", b"\"Ren\xe9\"", "UTF-8", |it| it.title = "Game".into()),
        ("22", b"2200", "2200", |it| it.more.gamma = 0),
        ("22,", b"22,\n\"gamma\": 5,", "second time", |_| {}),
    ];
    let good = open_video(&holding(FILE).1).clone();
    for &(from, to, named, cost) in cases {
        let (before, after) = FILE.split_once(from).unwrap();
        let bad = [before.as_bytes(), to, after.as_bytes()].concat();
        let (storage, documents) = holding(bad.clone());
        let mut expected = good.clone();
        cost(&mut expected);

        let mut video = open_video(&documents);
        assert_eq!(*video, expected, "{named}");
        let told = damage(&mut video);
        assert!(told.first().is_some_and(|first| first.contains(named)), "{named}: {told:?}");
        assert!(is_kept(&storage, &bad) && text(&storage, "settings.json").contains("// Mine."));
        assert_eq!(*documents.open::<Video>("settings").unwrap(), expected, "{named}: repaired");
    }
}

#[test]
fn each_of_several_bad_values_is_told() {
    let bad = FILE.replace("9.5", "9,5").replace("3440", "true").replace("\"Mine\"", "7");
    let mut video = open_video(&holding(bad).1);
    assert_eq!((video.distance, video.size, &*video.title), (1.0, (640, 1440), "Game"));
    assert_eq!((video.more.gamma, damage(&mut video).len()), (22, 3));
}

#[test]
fn a_file_beyond_repair_comes_back_from_its_backup() {
    for ruin in ["", "\0\0\0", "[]", &FILE[..FILE.len() / 2], &FILE.replace("2}}", "2}")] {
        let (storage, documents) = holding(FILE);
        open_video(&documents).set("gamma", 23).unwrap();
        put(&storage, "settings.json", ruin);
        let mut video = open_video(&documents);
        assert_eq!((video.more.gamma, video.size, damage(&mut video).len()), (22, (3440, 1440), 1));
        assert_eq!(text(&storage, "settings.json"), FILE);
        assert!(is_kept(&storage, ruin.as_bytes()));
    }
}

#[test]
fn a_typo_made_while_the_game_runs_is_repaired_by_the_next_write() {
    let (storage, documents) = holding(FILE);
    let mut video = open_video(&documents);
    put(&storage, "settings.json", FILE.replace("9.5", "9,5").replace("3440", "1920"));
    video.set("gamma", 23).unwrap();
    video.flush().unwrap();
    assert_eq!(damage(&mut video).len(), 1);
    let reopened = open_video(&documents);
    assert_eq!((reopened.more.gamma, reopened.size.0), (23, 1920));
}

#[test]
fn no_slip_of_one_key_stops_the_game_or_leaves_a_bad_file() {
    for at in 0..FILE.len() {
        for typed in ["", "\"", "}", "[", ",", "x", "/*", "\n"] {
            let (_, documents) = holding([&FILE[..at], typed, &FILE[at + 1..]].concat());
            let video = open_video(&documents);
            video.flush().unwrap();
            assert_eq!(*documents.open::<Video>("settings").unwrap(), *video, "{typed} at {at}");
        }
    }
}
