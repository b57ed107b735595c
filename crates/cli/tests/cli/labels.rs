//! Labels as users have them, and recordings.

use crate::folder::{Folder, patterns, uniform};

const NAMES: [&str; 3] = ["ash", "elm", "oak"];

fn lines(form: impl Fn(usize) -> String) -> String {
    (0..30).map(|row| form(row) + "\n").collect()
}

#[test]
fn a_file_of_labels_gives_the_same_result_however_it_was_saved() {
    let folder = Folder::with("data.csv", patterns(0..30, 12));
    let clean = lines(|row| NAMES[row % 3].into());
    folder.write("clean.txt", &clean);
    folder.run("train data.csv -o model --hidden 6");
    folder.run("finetune model data.csv --labels clean.txt -o classifier");
    let confusion = |name: &str, text: &str| {
        folder.write(name, text);
        folder.json(&format!("predict classifier data.csv --labels {name}"))["confusion"].to_string()
    };
    for (name, text) in [
        ("a.csv", format!("label\n{clean}")),
        ("a.csv", format!("species\n{clean}\n\n")),
        ("a.txt", format!("\u{feff}{}", clean.to_uppercase().replace('\n', "\r\n"))),
        ("a.csv", format!("Trees of the wood\n\nLabel\n{}", clean.replace("elm\n", "\" Elm \"\n\n"))),
        ("a.csv", format!(",tree\n{}", lines(|row| format!("{row},{}", NAMES[row % 3])))),
        ("a.csv", format!("id;Class;note\n{}", lines(|row| format!("{row};{};x", NAMES[row % 3])))),
    ] {
        assert_eq!(confusion(name, &text), "[[10,0,0],[0,10,0],[0,0,10]]", "{text}");
    }
    for unknown in ["", "NA", "\"\""] {
        let text = lines(|row| if row == 3 || row == 29 { unknown } else { NAMES[row % 3] }.into());
        for header in ["", "label\n"] {
            assert_eq!(confusion("a.csv", &format!("{header}{text}")), "[[9,0,0],[0,10,0],[0,0,9]]", "{header}{text}");
        }
    }
    assert_eq!(confusion("a.txt", &clean.replacen("ash", "yew", 2)), "[[8,0,0],[0,10,0],[0,0,10],[2,0,0]]");
    folder.write("short.csv", &format!("label\n{}", &clean[4..]));
    folder.refuses("predict classifier data.csv --labels short.csv", 1, "29 labels for 30 rows");
    folder.refuses("predict classifier data.csv --labels absent.csv", 1, "no such file");
    folder.write("one.txt", &"ash\n".repeat(30));
    folder.refuses("finetune model data.csv --labels one.txt -o other", 2, "from 2 to");
}

#[test]
fn a_label_column_is_never_an_input() {
    // The labels are pure noise, so only a classifier that read them could get new rows right.
    let row = |row: usize| {
        format!(
            "{:.3},{},{:.3}",
            uniform(row, 0),
            NAMES[(3.0 * uniform(row * row + 1000, 1)) as usize],
            uniform(row, 2)
        )
    };
    let folder = Folder::with("data.csv", ["x,Tree,y".into()].into_iter().chain((0..150).map(row)));
    folder.write("test.csv", &format!("x,tree,y\n{}", (150..450).map(|k| row(k) + "\n").collect::<String>()));
    folder.write("new.csv", "y,x\n0.5,0.25\n");
    folder.run("train data.csv -o model --hidden 8");
    assert!(folder.notes("finetune model data.csv --labels tree -o classifier").contains("leaves it out"));
    folder.run("train data.csv -o joined --model dbn --hidden 4,4 --labels tree");
    for model in ["classifier", "joined"] {
        let error_rate =
            folder.json(&format!("predict {model} test.csv --labels tree"))["error_rate"].as_f64().unwrap();
        // Each of the 300 guesses is wrong with probability ⅔.
        let standard_error = f64::sqrt(2.0 / 9.0 / 300.0);
        assert!((error_rate - 2.0 / 3.0).abs() < 5.0 * standard_error, "{model}: {error_rate}");
        assert_eq!(folder.json(&format!("predict {model} new.csv -o out.csv"))["rows"], 1);
    }
}

/// A fifth of a second of a tone in noise.
fn tone(hertz: f64, rate: u32, channels: u16, seed: usize) -> Vec<u8> {
    let sample = |k: u32| {
        let wave = (std::f64::consts::TAU * hertz * f64::from(k) / f64::from(rate)).sin();
        ((8000.0 * wave + 500.0 * (uniform(seed, k as usize) - 0.5)) as i16).to_le_bytes().repeat(channels.into())
    };
    let data: Vec<u8> = (0..rate / 5).flat_map(sample).collect();
    let format =
        [1 | u32::from(channels) << 16, rate, 2 * rate * u32::from(channels), (2 * u32::from(channels)) | 16 << 16];
    let sizes = [36 + data.len() as u32, 16, data.len() as u32].map(u32::to_le_bytes);
    [
        b"RIFF",
        &sizes[0][..],
        b"WAVEfmt ",
        &sizes[1],
        format.map(u32::to_le_bytes).as_flattened(),
        b"data",
        &sizes[2],
        &data,
    ]
    .concat()
}

#[test]
fn recordings_are_classified_whole_at_any_sampling_rate() {
    let folder = Folder::with(
        "names.csv",
        ["file,pitch", "./low/0.wav,low", "HIGH\\0.wav,high", "lost.wav,low"].map(String::from),
    );
    for (name, hertz) in [("low", 300.0), ("high", 1500.0)] {
        for (set, count, rate, channels) in [("train", 6, 8000, 1), ("test", 1, 44_100, 2)] {
            let place = folder.path().join(set).join(name);
            std::fs::create_dir_all(&place).unwrap();
            (0..count).for_each(|k| {
                std::fs::write(place.join(format!("{k}.wav")), tone(hertz + k as f64, rate, channels, k)).unwrap()
            });
        }
    }
    let info = folder.json("info train --context 1");
    assert_eq!((&info["rows"], &info["columns"]), (&(12 * 18).into(), &39.into()));
    folder.run("train train -o model --context 1 --model dbn --hidden 8,8");
    folder.run("finetune model train --labels folder -o classifier");
    for labels in ["folder", "names.csv"] {
        let found = folder.json(&format!("predict classifier test --labels {labels} -o out.csv"));
        assert_eq!((&found["rows"], &found["error_rate"]), (&2.into(), &0.0.into()));
    }
    assert_eq!(folder.read("out.csv"), "file,predicted\nhigh/0.wav,high\nlow/0.wav,low\n");
    assert!(folder.notes("predict classifier test --labels names.csv").contains("lost.wav"));
    folder.run("split train -o parts --valid 0.2 --test 0.2");
    assert_eq!(folder.json("info parts/test")["rows"], 2 * 18);
    std::fs::write(folder.path().join("test/cut.wav"), &tone(300.0, 8000, 1, 0)[..900]).unwrap();
    folder.refuses("predict classifier test -o out.csv", 1, "cut.wav");
}
