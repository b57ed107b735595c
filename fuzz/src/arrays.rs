#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| harmonium_fuzz::read(&["npy", "idx", "npz", "wav"], input));
