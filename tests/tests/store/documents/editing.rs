//! Files that people have edited.

use super::*;

#[test]
fn unknown_keys_and_edits_made_meanwhile_stay() {
    let output = |volume: f32| json!({"volume": volume, "muted": false, "note": volume});
    let edited = json!({"mod": {"x": 1}, "audio": {"bass": 3}, "keys": {"duck": "c"}, "outputs": [output(1.0), output(2.0)]});
    let (storage, documents) = holding(edited.to_string());
    let mut settings = open(&documents).unwrap();
    assert_eq!(settings.unknown_keys(), ["audio.bass", "mod", "outputs.0.note", "outputs.1.note"]);
    assert_eq!((settings.audio.volume, settings.frame_rate, settings.keys.len()), (0.8, 60, 1));

    edit(&storage, "settings.json", |text| drop(text.splice(1..1, *br#""frame_rate": 144,"#)));
    settings.update(|it| (it.audio.muted = true, it.keys.clear(), it.outputs.remove(0))).unwrap();
    settings.flush().unwrap();
    settings.set("outputs.0.muted", true).unwrap();
    settings.flush().unwrap();
    let outputs = json!([{"volume": 2.0, "muted": true, "note": 2.0}]);
    let expected = json!({"mod": {"x": 1}, "audio": {"bass": 3, "muted": true}, "frame_rate": 144, "keys": {}, "outputs": outputs});
    assert_eq!(file(&storage, "settings.json"), expected);
}

#[test]
fn a_renamed_key_is_not_written_twice() {
    let (storage, documents) = holding(r#"{"fps": 30, "mod": 1}"#);
    open(&documents).unwrap().update(|settings| settings.frame_rate += 1).unwrap();
    assert_eq!(open(&documents).unwrap().frame_rate, 31);
    assert_eq!(file(&storage, "settings.json")["mod"], 1);
}

#[test]
fn a_file_reads_as_editors_leave_it() {
    let text = "\u{feff}{\r\n\t\"frame_rate\": 120.0,\r\n\t\"audio\": {\"volume\": 1}\r\n}";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let (storage, documents) = holding(bytes);
        let settings = open(&documents).unwrap();
        assert_eq!((settings.frame_rate, settings.audio.volume), (120, 1.0));
        assert_eq!(storage.contents()["settings.json"], bytes, "opening alone rewrites nothing");
    }
}

#[test]
fn a_typo_gives_its_line_and_leaves_the_file() {
    use ErrorKind::*;
    for (typo, expected) in [
        (&b"\"frame_rate\": 6o"[..], Syntax),
        (b"\"keys\": {}", Syntax),
        (b"\"name\": \"Ren\xe9\"", Syntax),
        (b"\"frame_rate\": 59.5", Mismatch),
        (b"\"audio\": {\"muted\": \"no\"}", Mismatch),
        (b"\"outputs\": [{\"muted\": true}]", Mismatch),
        (b"\"$version\": 0", Mismatch),
    ] {
        let text = [b"{\n\"keys\": {},\n", typo, b",\n\"x\": 1\n}"].concat();
        let (storage, documents) = holding(text.clone());
        let error = open(&documents).unwrap_err();
        assert_eq!(error.kind(), expected, "{error}");
        assert!(
            error.message().starts_with("settings.json") && error.message().contains("line 3"),
            "{error}"
        );
        assert_eq!(storage.contents().into_values().collect::<Vec<_>>(), [text]);
    }
}

#[test]
fn a_change_waits_until_a_typo_made_meanwhile_is_mended() {
    let (storage, documents) = holding("{}");
    let mut settings = open(&documents).unwrap();
    put(&storage, "settings.json", "{oops");
    settings.set("frame_rate", 30).unwrap();
    assert_eq!(kind(settings.flush()), ErrorKind::Syntax);
    assert!(settings.events().any(|event| matches!(event, DocumentEvent::SaveFailed(_))));
    assert_eq!(storage.contents()["settings.json"], "{oops");
    put(&storage, "settings.json", r#"{"mod": 1}"#);
    settings.flush().unwrap();
    assert_eq!(file(&storage, "settings.json"), json!({"frame_rate": 30, "mod": 1}));
}

#[test]
fn a_write_keeps_comments_order_and_layout() {
    let before = r#"// My settings
{
    "frame_rate": 60.0, // as the screen
    /* "keys": {"jump": "w"}, */
    "audio": { "volume": 0.5 /* at night */, "muted": false, },
    "outputs": [
        // speakers
        {"volume": 1, "muted": false},
        {"volume": 2, "muted": false},
        // headphones
        {"volume": 3, "muted": false},
    ],
}
"#;
    for line_end in ["\n", "\r\n"] {
        let (storage, documents) = holding(before.replace('\n', line_end));
        let mut settings = open(&documents).unwrap();
        settings.update(|it| (it.audio.volume = 0.25, it.outputs.remove(1))).unwrap();
        settings.flush().unwrap();
        let after = before
            .replace("0.5", "0.25")
            .replace("        {\"volume\": 2, \"muted\": false},\n", "");
        assert_eq!(text(&storage, "settings.json"), after.replace('\n', line_end));
    }
}

fn random_json(rng: &mut fastrand::Rng, depth: u32) -> Json {
    let words = ["a", "b", "", "\"\\", "//", "/*", "é\u{0}\n\u{1f}\u{2028}😀"];
    let len = rng.usize(..4);
    match rng.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => Json::Null,
        1 => rng.bool().into(),
        2 => rng.u64(..).into(),
        3 => (rng.f64() * 10f64.powi(rng.i32(-30..30))).into(),
        4 => words[rng.usize(..words.len())].into(),
        5 | 6 => (0..len).map(|_| random_json(rng, depth - 1)).collect(),
        _ => (0..len)
            .map(|_| (words[rng.usize(..words.len())], random_json(rng, depth - 1)))
            .collect(),
    }
}

#[test]
fn any_change_to_a_file_full_of_comments_reads_back() {
    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let comment =
            [" // note\n", " /* note */\n", "\n// note\n", " /* note */ "][seed as usize % 4];
        let pretty = format!("{:#}\n", json!({"kept": 1, "value": random_json(rng, 3)}));
        let (storage, documents) = holding(pretty.replace('\n', comment));
        for _ in 0..4 {
            let value = random_json(rng, 3);
            let mut document = documents.open::<Json>("settings").unwrap();
            document.set("value", &value).unwrap();
            document.flush().unwrap();
            let text = text(&storage, "settings.json");
            let reopened = documents.open::<Json>("settings").expect(&text);
            assert_eq!(*reopened, json!({"kept": 1, "value": value}), "seed {seed}: {text}");
            assert!(text.contains(&format!("\"kept\": 1,{comment}")), "seed {seed}: {text}");
        }
    }
}

#[test]
fn a_syntax_error_points_at_the_character() {
    for (typo, shown) in [
        ("\"frame_rate\": “60”", "at `“` (U+201C) in `\"frame_rate\": >>“60”,`"),
        ("\"frame_rate\": 59,9", "in `\"frame_rate\": 59,>>9,`"),
        ("\"frame_rate\": \u{200b}60", "at U+200B in `\"frame_rate\": >><U+200B>60,`"),
        ("\"frame_rate\": 1e999", "in `\"frame_rate\": >>1e999,`"),
        ("\"name\": \"Ada", "at the end of the line in `\"name\": \"Ada,>>`"),
        ("```", "in `>>```,`"),
    ] {
        let error = open(&holding(format!("{{\n  {typo},\n  \"x\": 1\n}}")).1).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Syntax);
        assert!(error.message().starts_with("settings.json: line 2 "), "{error}");
        assert!(error.message().contains(shown), "{error}");
    }
    for depth in [200, 100_000] {
        let error = open(&holding("[".repeat(depth) + &"]".repeat(depth)).1).unwrap_err();
        assert!(error.kind() == ErrorKind::Syntax && error.message().len() < 200, "{error}");
    }
}

#[test]
fn a_missing_option_gets_its_default_and_a_cleared_one_stays_so() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Bindings {
        pan: Option<u8>,
        #[serde(alias = "magnify")]
        zoom: Option<u8>,
        extra: BTreeMap<String, Option<u8>>,
    }
    impl Default for Bindings {
        fn default() -> Self {
            Self { pan: Some(1), zoom: Some(2), extra: [("map".into(), Some(3))].into() }
        }
    }
    let (_, documents) = holding(r#"{"magnify": null, "extra": {}}"#);
    let mut bindings = documents.open::<Bindings>("settings").unwrap();
    assert_eq!(*bindings, Bindings { pan: Some(1), zoom: None, extra: BTreeMap::new() });
    bindings.update(|it| it.pan = None).unwrap();
    drop(bindings);
    assert_eq!(documents.open::<Bindings>("settings").unwrap().pan, None);
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_a_link_through_a_change_and_a_repair() {
    let [folder, dotfiles] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (link, target) = (folder.path().join("settings.json"), dotfiles.path().join("game.json"));
    std::fs::write(&target, r#"{"frame_rate": -1}"#).unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    let documents = Documents::in_dir(folder.path()).unwrap();
    let mut settings = documents.open_with::<Settings>("settings", recovering()).unwrap();
    settings.set("frame_rate", 144).unwrap();
    settings.flush().unwrap();
    assert!(link.is_symlink());
    assert_eq!(std::fs::read_to_string(target).unwrap(), r#"{"frame_rate": 144}"#);
}
