//! A model's header over the tensors of a fixture, so that no change is stopped by a wrong length; or a whole file.

#![no_main]

use harmonium::{ImportOptions, Model, SampleOptions, Sampling};
use safetensors::SafeTensors;
use std::sync::LazyLock;

static FIXTURES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../python/tests/released/1");
    let mut paths = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|own| own == "safetensors"));
    paths.sort();
    paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, rest)) = input.split_first() else { return };
    let bytes = FIXTURES.get(usize::from(choice)).map_or(rest.to_vec(), |fixture| {
        let header = [("harmonium".into(), String::from_utf8_lossy(rest).into())];
        safetensors::serialize(SafeTensors::deserialize(fixture).unwrap().tensors(), Some(header.into())).unwrap()
    });
    let path = harmonium_fuzz::put("model.safetensors", &bytes);
    let Ok(model) = Model::load(&path).or_else(|_| Model::import(&path, &ImportOptions::default(), &())) else {
        return;
    };
    model.info().to_string();
    let mut options = SampleOptions::default();
    (options.sampler, options.sweeps) = (Some(Sampling::Gibbs), Some(1));
    model.sample(1, None, &[], &options, &()).map(|samples| samples.text()).ok();
});
