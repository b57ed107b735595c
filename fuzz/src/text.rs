#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    harmonium_fuzz::read(&["csv", "tsv", "dat", "txt", "svm", "fasta", "a3m", "sto", "aln", "arff"], input)
});
