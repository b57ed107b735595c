//! Opening and replacing files.

use std::fs::{self, File};
use std::io;

use harmonium_data::{check_per_row_output, check_writable, read_file, write_atomically};

use crate::support::*;

#[test]
fn every_compression_is_written_and_read() {
    let scratch = Scratch::new();
    for (name, magic) in [("t.csv.gz", &b"\x1f\x8b"[..]), ("t.csv.zst", b"\x28\xb5\x2f\xfd"), ("t.csv.XZ", b"\xfd7zXZ")]
    {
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
    assert_refused(read_with("a.export", "1,0\n", &options!()), &["a.export", "--format"]);
    assert_eq!(shown(&read_with("a.export", "1,0\n", &options!("format": ".CSV")).unwrap()), ["1|0"]);
}

#[test]
fn text_past_the_limit_is_refused_unread() {
    let scratch = Scratch::new();
    File::create(scratch.path("t.csv")).unwrap().set_len(3 << 30).unwrap();
    assert_refused(scratch.read("t.csv", &options!()), &["limit of 2 GiB"]);
}
