//! `fetch` against a server of the test's own, and shell completions.

use crate::folder::Folder;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

const DIGITS: &[u8] = include_bytes!("../../../data/assets/digits.csv.gz");

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Right,
    IgnoringRange,
    CutShort,
    Altered,
    Absent,
}

/// A command that fetches from a server with these answers, and the first byte that each request asks for.
fn serve(answers: &'static [Answer]) -> (String, Receiver<usize>) {
    let (listener, (sender, asked)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let command = format!("fetch digits -o cache --mirror http://{}/data/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (answer, mut stream) in answers.iter().zip(listener.incoming().flatten()) {
            let lines =
                Vec::from_iter(BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
            assert!(lines[0].starts_with("GET /data/digits.csv.gz "));
            let range = lines
                .iter()
                .find_map(|line| line.to_lowercase().strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
            sender.send(range.unwrap()).unwrap();
            let (status, mut body) = match answer {
                Answer::Absent => (404, Vec::new()),
                Answer::IgnoringRange => (200, DIGITS.to_vec()),
                _ if range >= Some(DIGITS.len()) => (416, b"no more".to_vec()),
                _ => (206, DIGITS[range.unwrap()..].to_vec()),
            };
            write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())
                .unwrap();
            match answer {
                Answer::CutShort => body.truncate(1000),
                Answer::Altered => body[5] ^= 1,
                _ => {}
            }
            stream.write_all(&body).unwrap();
        }
    });
    (command, asked)
}

#[test]
fn a_broken_download_goes_on_and_is_then_cached() {
    for answers in [&[Answer::CutShort, Answer::Right], &[Answer::CutShort, Answer::IgnoringRange]] {
        let (folder, (command, asked)) = (Folder::with("empty", []), serve(answers));
        folder.refuses(&command, 1, "run the command again");
        assert!(!folder.has("cache/digits.csv.gz"));
        assert_eq!(folder.json(&command)["downloaded"], 1);
        assert_eq!(folder.json(&command)["downloaded"], 0);
        assert_eq!(Vec::from_iter(asked), [0, 1000]);
        assert!(folder.bytes("cache/digits.csv.gz") == DIGITS && !folder.has("cache/digits.csv.gz.part"));
        assert_eq!(folder.json(&format!("info {}", folder.run(&command).trim()))["rows"], 1797);
    }
}

#[test]
fn wrong_bytes_are_never_kept_and_other_files_never_replaced() {
    let (folder, (command, _asked)) =
        (Folder::with("empty", []), serve(&[Answer::Absent, Answer::Altered, Answer::Right]));
    folder.refuses(&command, 1, "404");
    folder.refuses(&command, 1, "checksum is wrong");
    assert!(!folder.has("cache/digits.csv.gz") && !folder.has("cache/digits.csv.gz.part"));
    std::fs::write(folder.path().join("cache/digits.csv.gz.part"), DIGITS).unwrap();
    folder.run(&command);
    folder.write("cache/digits.csv.gz", "mine");
    folder.refuses(&command, 1, "another checksum");
    assert_eq!(folder.read("cache/digits.csv.gz"), "mine");
}

#[test]
fn the_cache_is_where_the_environment_says() {
    let (folder, (command, _asked)) = (Folder::with("empty", []), serve(&[Answer::Right]));
    assert!(
        folder
            .command(&command.replace("-o cache", ""))
            .env("HARMONIUM_CACHE", "own")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(folder.bytes("own/digits/digits.csv.gz"), DIGITS);
}

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Folder::with("empty", []).run(&format!("completions {shell}"));
        assert!(script.contains("finetune") && script.contains("learning-rate"), "{shell}");
    }
}
