//! Migrations, and going back to a build from before one.

use super::*;

#[test]
fn migrations_run_once_and_keep_the_original() {
    #[derive(Serialize, Deserialize)]
    struct V1 {
        percent: u8,
    }
    let options = DocumentOptions::default()
        .step(|old: V1| json!({"audio": {"volume": f64::from(old.percent) / 100.0}}))
        .json_step(|json| {
            json["frame_rate"] = 30.into();
            Ok(())
        });
    let original = r#"{"percent": 50, "mod": 1}"#;
    let (storage, documents) = holding(original);
    for _ in 0..2 {
        let settings = documents.open_with::<Settings>("settings", options.clone()).unwrap();
        assert_eq!((settings.audio.volume, settings.frame_rate), (0.5, 30));
        let expected = json!({"$version": 3, "audio": {"volume": 0.5}, "frame_rate": 30, "mod": 1});
        assert_eq!(file(&storage, "settings.json"), expected);
    }
    let before = storage.contents();
    assert!(before.iter().any(|(key, bytes)| key.starts_with("kept/") && bytes == original));

    let failing = options.json_step(|_| panic!("a bug"));
    assert_eq!(kind(documents.open_with::<Settings>("settings", failing)), ErrorKind::Migration);
    assert_eq!(storage.contents(), before);
}

/// Opens the settings as a build with `steps` migrations does. Each adds 1 to the frame rate.
fn build(
    documents: &Documents,
    steps: usize,
    mut options: DocumentOptions,
) -> Result<Document<Settings>> {
    for _ in 0..steps {
        options = options.json_step(|json| {
            json["frame_rate"] = (json["frame_rate"].as_u64().unwrap() + 1).into();
            Ok(())
        });
    }
    documents.open_with("settings", options)
}

#[test]
fn a_stable_build_and_a_beta_each_keep_their_settings() {
    for options in [DocumentOptions::default(), recovering()] {
        let (storage, documents) = holding("{\n  \"frame_rate\": 30 // to save power\n}");
        let stable = || build(&documents, 0, options.clone()).unwrap();
        let beta = || build(&documents, 2, options.clone()).unwrap();
        let mut left_running = stable();
        assert_eq!(beta().frame_rate, 32);
        beta().set("frame_rate", 144).unwrap();
        left_running.set("audio.muted", true).unwrap();
        left_running.flush().unwrap();

        assert_eq!((stable().frame_rate, stable().audio.muted), (30, true));
        stable().set("frame_rate", 50).unwrap();
        assert_eq!((beta().frame_rate, beta().audio.muted), (144, false));
        assert_eq!(stable().frame_rate, 50);
        // The stable build is patched, and is still behind the beta.
        assert_eq!(build(&documents, 1, options.clone()).unwrap().frame_rate, 51);
        assert_eq!((stable().frame_rate, beta().frame_rate), (50, 144));
        for key in ["settings.json", "settings.v1.json", "settings.v2.json"] {
            assert!(text(&storage, key).contains("// to save power"), "{key}");
        }
    }
}

#[test]
fn a_player_who_began_with_the_beta_has_no_older_settings() {
    let documents = Documents::new(MemoryStorage::new());
    build(&documents, 1, recovering()).unwrap().set("frame_rate", 144).unwrap();
    assert_eq!(kind(open(&documents)), ErrorKind::NewerGame);
    let mut stable = build(&documents, 0, recovering()).unwrap();
    assert_eq!((stable.frame_rate, damage(&mut stable).len()), (60, 1));
    assert!(damage(&mut build(&documents, 0, recovering()).unwrap()).is_empty());
    assert_eq!(build(&documents, 1, recovering()).unwrap().frame_rate, 144);
}

#[test]
fn a_typo_in_the_version_never_runs_a_step_twice() {
    for typo in ["\"$version\": 2;", "\"$version\": \"two\"", "$version: 2"] {
        let (storage, documents) = holding("{\n\"frame_rate\": 30\n}");
        build(&documents, 1, recovering()).unwrap().set("audio.muted", true).unwrap();
        let bad = text(&storage, "settings.json").replace("\"$version\": 2", typo);
        put(&storage, "settings.json", bad);
        let mut settings = build(&documents, 1, recovering()).unwrap();
        assert_eq!((settings.frame_rate, damage(&mut settings).len()), (31, 1), "{typo}");
    }
}
