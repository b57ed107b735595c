//! What the targets share. An input's first byte chooses among the files that the rest could be.

use harmonium::{Data, ReadOptions};
use std::path::PathBuf;
use std::sync::LazyLock;

/// Writes a file in this process's own folder.
pub fn put(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
        harmonium_data::hush_decoders();
        tempfile::tempdir().unwrap()
    });
    let path = FOLDER.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Whatever is read must be read again as later files are, a window at a time, and be written back.
pub fn read(extensions: &[&str], input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let path = put(&format!("input.{}", extensions[usize::from(choice) % extensions.len()]), bytes);
    let (name, mut options) = (path.to_str().unwrap(), ReadOptions::default());
    let Ok(data) = Data::read(name, &options) else { return };
    assert!(data.summary().rows > 0);
    data.read_like(name, &options).ok();
    data.write(path.with_file_name("output").with_extension(data.extension())).ok();
    options.window = Some(2);
    Data::read(name, &options).iter().for_each(|data| data.parts().take(9).for_each(drop));
}
