//! Opening and replacing files.

use std::fs::{self, File};
use std::io;

use harmonium_data::{check_per_row_output, check_writable, read_file, write_atomically};

use crate::fixtures::{gzip, npy, sheet, xlsx, zip};
use crate::support::*;

#[test]
fn every_compression_is_written_and_read() {
    let scratch = Scratch::new();
    let magics: [(&str, &[u8]); 5] = [
        ("t.csv.gz", b"\x1f\x8b"),
        ("t.csv.zst", b"\x28\xb5\x2f\xfd"),
        ("t.csv.XZ", b"\xfd7zXZ"),
        ("t.csv.bz2", b"BZh"),
        ("t.csv.zip", b"PK"),
    ];
    for (name, magic) in magics {
        write_atomically(&scratch.path(name), |out| out.write_all(b"a,b\n1,0\n")).unwrap();
        assert!(fs::read(scratch.path(name)).unwrap().starts_with(magic));
        assert_eq!(read_file(&scratch.path(name)).unwrap(), b"a,b\n1,0\n");
        assert_eq!(shown(&scratch.read(name, &options!()).unwrap()), ["1|0"]);
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.put("out.csv", "old");
    let failed = write_atomically(&scratch.path("out.csv"), |out| {
        out.write_all(b"new")?;
        Err(io::Error::other("the disk is full"))
    });
    assert_refused(failed, &["out.csv", "the disk is full"]);
    check_writable(&scratch.path("other.csv")).unwrap();
    assert_eq!(fs::read_to_string(scratch.path("out.csv")).unwrap(), "old");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
    assert_refused(check_writable(&scratch.path("absent/out.csv")), &["no folder"]);
    assert_refused(check_per_row_output(&scratch.path("scores.png")), &[".npy, .npz, .csv, .tsv"]);
}

#[test]
fn absent_empty_and_unknown_files_are_refused() {
    let scratch = Scratch::new();
    assert_refused(scratch.read("absent.csv", &options!()), &["absent.csv", "no such file"]);
    assert_refused(scratch.read("", &options!()), &["no pictures, texts, recordings or shards"]);
    assert_refused(read_with("a.npy", "", &options!()), &["a.npy", "empty"]);
    assert_refused(read_with("a.export", "moon rocket\n", &options!()), &["a.export", "--format"]);
    assert_eq!(shown(&read("a.export", "1,0\n")), ["1|0"]);
    assert_eq!(shown(&read_with("a.export", "1,0\n", &options!("format": ".CSV")).unwrap()), ["1|0"]);
}

#[test]
fn text_past_the_limit_is_refused_unread() {
    let scratch = Scratch::new();
    File::create(scratch.path("t.csv")).unwrap().set_len(3 << 30).unwrap();
    assert_refused(scratch.read("t.csv", &options!()), &["limit of 2 GiB"]);
}

#[test]
fn a_zip_archive_gives_its_one_data_file() {
    let table = || b"a,b\n1,0\n".to_vec();
    let one = zip(&[("set/t.csv", table()), ("README.md", table()), ("__MACOSX/set/._t.csv", table())]);
    assert_eq!(shown(&read("download.zip", one)), ["1|0"]);
    assert_refused(
        read_with("a.zip", zip(&[("a.csv", table()), ("b.csv", table())]), &options!()),
        &["`b.csv`", "unpack"],
    );
}

#[test]
fn a_file_under_a_wrong_name_is_read_by_its_content() {
    let book = xlsx(&[("Data", sheet("a,b\n1,0"))]);
    let cases = [("t.csv", book), ("t.xls", "a\tb\n1\t0\n".into()), ("t.csv", gzip("1,0")), ("t.csv.gz", "1,0".into())];
    for (name, bytes) in cases.into_iter().chain([("t.npz", npy("<f4", &[1, 2], &[1.0, 0.0]))]) {
        assert_eq!(shown(&read(name, bytes)), ["1|0"], "{name}");
    }
}

#[test]
fn a_format_that_is_not_read_is_named_with_what_to_convert_it_to() {
    let cases: [(&str, &[u8], [&str; 2]); 6] = [
        ("a.json", b"[1,\n2]", ["JSON", "CSV"]),
        ("a.dat", b"\x89HDF\r\n\x1a\n\0\0", ["HDF5", ".npy"]),
        ("a.npy", b"\x80\x05\x95\x08\0\0", ["pickle", ".npy"]),
        ("a.xls", b"<html><table></table></html>", ["web page", "CSV"]),
        ("a.wav", b"fLaC\0\0\0\x22", ["sound", "WAV"]),
        ("a.jpg", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", ["HEIF", "PNG"]),
    ];
    for (name, bytes, words) in cases {
        let message = read_with(name, bytes, &options!()).unwrap_err().to_string();
        assert!(words.iter().all(|word| message.contains(word)) && !message.contains("damaged"), "{message}");
    }
    let scratch = Scratch::new();
    scratch.put("in/a.mp3", "ID3");
    assert_refused(scratch.read("in", &options!()), &["a.mp3", "WAV"]);
}
