//! FASTA, A2M, A3M and Stockholm; weights; numbering.

use harmonium_core::units::Units;
use harmonium_data::{Alphabet, Dataset};

use crate::support::*;

pub const STOCKHOLM: &str = "# STOCKHOLM 1.0\n#=GS a DE first\n#=GS b DE second\na AC.DE\nb ACKD-\n#=GC RF xx.xx\n\n\
                             a FG\nb FW\n#=GC RF xx\n//\n";

fn letters(data: &Dataset) -> Vec<String> {
    shown(data).iter().map(|row| row.replace('|', "")).collect()
}

#[test]
fn fasta_reads_alike_however_it_is_wrapped() {
    for text in [
        ">a\nACDE\n>b\nAC-F\n",
        ">a x\r\nAC\r\nDE\r\n\r\n>b\r\nA\r\nC-F",
        "\u{feff}>a\nacde\n>b\nac-f\n",
        ">a\nACDE*\n>b\nAC.F*",
    ] {
        let data = read("a.fasta", text);
        assert_eq!(letters(&data), ["ACDE", "AC-F"], "{text}");
        assert_eq!(data.row_names(), ["a", "b"]);
    }
}

#[test]
fn a3m_drops_its_first_line_annotation_and_insertions() {
    for first in ["#A3M#", "#4\t1"] {
        let text =
            format!("{first}\n>ss_pred\nCCHH\n>ss_conf\n9871\n>ss_dssp\nCCHH\n>a\nACDE\n>b\nAcC-E\n>c\nA-DEgg\n");
        let data = read("a.a3m", text);
        assert_eq!(letters(&data), ["ACDE", "AC-E", "A-DE"]);
        assert_noted(&data, "Insertions are left out of 2 sequences");
    }
    assert_eq!(letters(&read("a.a2m", ">a\nA.CDE\n>b\nAcC-E\n")), ["ACDE", "AC-E"]);
}

#[test]
fn case_is_ignored_where_only_that_aligns() {
    let data = read("a.fasta", ">a\nACDE\n>b\nacdF\n");
    assert_eq!(letters(&data), ["ACDE", "ACDF"]);
    assert_noted(&data, "case is ignored");
}

#[test]
fn stockholm_joins_blocks_and_keeps_the_marked_columns() {
    assert_eq!(letters(&read("a.sto", format!("{STOCKHOLM}c ACDEFGH\n"))), ["ACDEFG", "ACD-FW"]);
    assert_eq!(letters(&read("a.sto", "# STOCKHOLM 1.0\na AC.DE\nb ACkD-\n//\n")), ["ACDE", "ACD-"]);
    assert_refused(read_with("a.sto", STOCKHOLM.replace("//", ""), &options!()), &["cut short", "//"]);
}

#[test]
fn the_first_record_of_another_length_is_named() {
    let unaligned = read_with("a.fasta", ">a\nACDE\n>b\nACD\n>c\nAC\n", &options!());
    assert_refused(unaligned, &["sequence 2", "`b`", "3 columns", "has 4", "align"]);
    assert_refused(read_as(&read("a.fasta", ">a\nACDE\n"), "b.fasta", ">b\nACD\n"), &["1 × 3", "4 sites"]);
    assert_refused(read_with("a.fasta", "ACDE\n", &options!()), &["line 1", ">name"]);
}

#[test]
fn unknown_residues_are_gaps_and_are_counted() {
    let data = read("a.fasta", ">a\nAXDE\n>b\nBZ*E\n>c\nAC-E\n");
    assert_eq!(letters(&data), ["AXDE", "XXXE", "AC-E"]);
    assert_eq!(data.rows.missing_cells(), 4);
    assert_noted(&data, "2 sequences had some");
}

#[test]
fn the_alphabet_is_whole_whatever_letters_occur() {
    let data = read("a.fasta", ">a\nACDE\n");
    assert_eq!(data.schema.layers(), [(Units::Categorical(21), 4)]);
    assert_eq!(cells(&read_as(&data, "b.fasta", ">b\n-AWY\n").unwrap()), [0.0, 1.0, 19.0, 20.0]);
    assert_eq!(read("a.fa", ">a\nACGTN\n").schema.alphabet(), Some(Alphabet::Dna));
    assert_eq!(read("a.fa", ">a\nACGU\n").schema.alphabet(), Some(Alphabet::Rna));
    let forced = read_with("a.fa", ">a\nACGT\n", &options!("alphabet": "protein")).unwrap();
    assert_eq!(forced.schema.alphabet(), Some(Alphabet::Protein));
}

#[test]
fn an_unknown_residue_is_like_a_gap_wherever_the_alphabet_has_that_and_like_no_letter() {
    let groups = |text: &str, alphabet: &str| {
        read_with("a.fasta", text, &options!("alphabet": alphabet)).unwrap().rows.groups.unwrap()
    };
    assert_eq!(groups(">a\nAAABB\n>b\nXXABB\n", "AB"), [0, 1]);
    assert_eq!(groups(">a\nAAABB\n>b\nXXABB\n>c\n--ABB\n", "AB-"), [0, 1, 1]);
}

#[test]
fn relatives_share_their_weight_and_their_group() {
    // Each of the first three agrees with the next in exactly 80% of the sites.
    let text = ">a\nACDEF\n>b\nACDE-\n>c\nACDK-\n>d\nWWWWW\n>e\nWWWWW\n";
    let data = read("a.fasta", text);
    assert_eq!(data.rows.weights, Some(vec![0.5, 1.0 / 3.0, 0.5, 0.5, 0.5]));
    assert_eq!(data.rows.groups, Some(vec![0, 0, 0, 3, 3]));
    assert_noted(&data, "5 sequences at 80% identity (4 of 5 sites): M_eff = 2.33");

    let plain = read_with("a.fasta", text, &options!("weights": "none")).unwrap();
    assert_eq!((&plain.rows.weights, &plain.rows.groups), (&None, &data.rows.groups));
    assert_noted(&plain, "No reweighting");
    assert_refused(read_with("a.fasta", text, &options!("identity": 80)), &["0.8"]);
}

#[test]
fn weights_match_a_count_of_all_pairs() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in [1, 7, 8, 9, 20, 33] {
        let mut letter = || if random.u8(..6) == 0 { random.choice(['Y', '-', 'A']).unwrap() } else { 'E' };
        let rows: Vec<String> = (0..60).map(|_| (0..length).map(|_| letter()).collect()).collect();
        let related = |a: &str, b: &str| 5 * a.bytes().zip(b.bytes()).filter(|(a, b)| a == b).count() >= 4 * length;
        let expected = rows.iter().map(|a| 1.0 / rows.iter().filter(|b| related(a, b)).count() as f32);
        let data = read("a.fasta", rows.iter().map(|row| format!(">s\n{row}\n")).collect::<String>());
        assert_eq!(data.rows.weights, Some(expected.collect()), "{length} sites");
    }
}

#[test]
fn sites_are_numbered_by_the_first_sequence() {
    let schema = read("a.a3m", ">ref\nmkACD\n>b\nAEF\n").schema;
    assert_eq!((schema.site_numbers(), schema.numbering()), (vec![3, 4, 5], "residue numbers of ref".into()));
    assert_eq!(read("a.a3m", ">KUN/23-26\nACkE\n").schema.site_numbers(), [23, 24, 26]);
    let gapped = read("a.fasta", ">ref\nA-E\n").schema;
    assert_eq!(gapped.site_numbers(), [1, 2, 3]);
    assert!(gapped.numbering().contains("alignment columns"));
}

#[test]
fn variants_must_match_the_wild_type_at_a_modelled_site() {
    let schema = read("a.a3m", ">ref\nmkACD\n>b\nAEF\n").schema;
    let parse = |text| schema.parse_variant(text, &schema.reference().unwrap());
    assert_eq!(parse("A3G:d5r").unwrap(), [(0, 6), (2, 15)]);
    assert_eq!(parse("WT").unwrap(), []);
    assert_refused(parse("C3G"), &["has A at 3", "residue numbers of ref"]);
    assert_refused(parse("K2R"), &["site 2 is not modelled", "3 to 5"]);
    assert_refused(parse("A3G:A3C"), &["twice"]);
    assert_refused(parse("A3"), &["A23G:K40R"]);
}

pub const CLUSTAL: &str =
    "CLUSTAL W (1.83) multiple sequence alignment\n\na  AC 2\nb  A- 1\n   *\n\na  DE 4\nb  DE 3\n   **\n";

#[test]
fn clustal_bare_lines_and_nul_bytes_read_as_fasta_does() {
    let expected = shown(&read("a.fasta", ">a\nACDE\n>b\nA-DE\n"));
    for (name, text) in
        [("a.aln", CLUSTAL), ("a.txt", CLUSTAL), ("a.aln", "ACDE\nA-DE\n"), ("a.a3m", ">a\nACDE\n\0>b\nA-DE\n\0")]
    {
        assert_eq!(shown(&read(name, text)), expected, "{text}");
    }
}
