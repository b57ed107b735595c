//! Relations between a table's columns, and answers about them against enumeration.

use crate::folder::{Folder, uniform};

fn numbers(folder: &Folder, name: &str) -> Vec<Vec<f64>> {
    folder.cells(name).iter().map(|row| row.iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect()).collect()
}

fn trained(header: &str, rows: usize, line: impl Fn(usize) -> String) -> (Folder, String) {
    let folder = Folder::with("data.csv", [header.into()].into_iter().chain((0..rows).map(line)));
    let relations = folder.json("train data.csv -o model --hidden 8 --epochs 60 --sweeps 2")["relations"].to_string();
    (folder, relations)
}

/// Every row of a small table is scored exactly, and sums over those scores are what the other commands must find.
#[test]
fn scores_predictions_and_samples_agree_with_enumeration() {
    let (folder, relations) = trained("a,b,total,flag", 1000, |row| {
        let flag = u8::from(uniform(row, 0) < 0.4);
        let a = (6.0 * uniform(row, 1)) as u8 + 2 * flag;
        let b = (8.0 * uniform(row, 2)) as u8;
        format!("{a},{b},{},{flag}", a + b + u8::from(uniform(row, 3) < 0.3))
    });
    assert!(relations.contains("total ≈"), "{relations}");
    let all = Vec::from_iter((0..8 * 8 * 16 * 2).map(|k| [k % 8, k / 8 % 8, k / 64 % 16, k / 1024].map(f64::from)));
    folder.write(
        "all.csv",
        &all.iter()
            .fold("a,b,total,flag\n".into(), |text, [a, b, total, flag]| format!("{text}{a},{b},{total},{flag}\n")),
    );
    folder.run("evaluate model all.csv --method exact -o scores.csv");
    let chances = Vec::from_iter(numbers(&folder, "scores.csv").iter().map(|row| row[0].exp()));
    let sum =
        |term: &dyn Fn(&[f64; 4]) -> f64| all.iter().zip(&chances).map(|(row, chance)| chance * term(row)).sum::<f64>();
    // The tails beyond the columns' ranges have the weight of two rows in each column.
    let whole = sum(&|_| 1.0);
    assert!(whole <= 1.0 + 1e-4 && whole > 0.98, "{whole}");

    // Each copy of a row has chains of its own, so the copies give the standard error.
    let assert_mean = |found: Vec<f64>, truth: f64, what: &str| {
        let mean = found.iter().sum::<f64>() / found.len() as f64;
        let variance =
            found.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (found.len() * (found.len() - 1)) as f64;
        assert!((mean - truth).abs() <= 4.0 * variance.sqrt() + (1.0 - whole) * truth, "{what}: {mean} for {truth}");
    };
    folder.write("open.csv", &format!("a,b,total,flag\n{}", ",,11,\n".repeat(60)));
    let given = sum(&|row| f64::from(row[2] == 11.0));
    folder.run("evaluate model open.csv --method exact -o scores.csv");
    assert_mean(numbers(&folder, "scores.csv").iter().map(|row| row[0].exp()).collect(), given, "the total alone");
    folder.run("predict model open.csv --target flag --probabilities flags.csv");
    let flagged = sum(&|row| f64::from(row[2] == 11.0) * row[3]) / given;
    assert_mean(numbers(&folder, "flags.csv").iter().map(|row| row[1]).collect(), flagged, "the flag");

    folder.run("sample model -n 1000 --fix total=11 -o held.csv");
    let held = numbers(&folder, "held.csv");
    assert_mean(
        held.iter().map(|row| row[0]).collect(),
        sum(&|row| f64::from(row[2] == 11.0) * row[0]) / given,
        "a, given the total",
    );
    folder.run("sample model -n 4000 --sweeps 50 -o free.csv");
    let free = numbers(&folder, "free.csv");
    assert_mean(free.iter().map(|row| row[2] * row[3]).collect(), sum(&|row| row[2] * row[3]) / whole, "total × flag");
}

#[test]
fn exact_relations_hold_in_samples_and_fills_and_a_row_that_breaks_one_scores_low() {
    let (folder, relations) = trained("net,tax,gross,low,high,red,green,blue,code,band", 500, |row| {
        let cents = |column: usize, most: f64| (most * uniform(row, column)).round() / 100.0;
        let [net, tax, x, y] = [cents(0, 90_000.0), cents(1, 20_000.0), cents(2, 1000.0), cents(3, 1000.0)];
        let colour = ["1,0,0", "0,1,0", "0,0,1"][(3.0 * uniform(row, 4)) as usize];
        let code = (9.0 * uniform(row, 5)) as usize;
        format!("{net},{tax},{:.2},{},{},{colour},k{code},{}", net + tax, x.min(y), x.max(y), 10 * (code % 4))
    });
    assert!(
        ["low ≤ high", "band is fixed by code", "at most one of red … blue"]
            .iter()
            .all(|line| relations.contains(line)),
        "{relations}"
    );
    let holds =
        |row: &Vec<f64>| (row[0] + row[1] - row[2]).abs() < 1e-6 && row[3] <= row[4] && row[5] + row[6] + row[7] == 1.0;
    folder.run("sample model -n 500 --sweeps 50 -o samples.csv");
    assert!(numbers(&folder, "samples.csv").iter().all(holds));

    let header = "net,tax,gross,low,high,red,green,blue,code,band";
    folder.write("gaps.csv", &format!("{header}\n,50.25,400.5,9.5,,,0,0,k6,\n100,,,,0.4,0,,,,30\n"));
    folder.run("complete model gaps.csv -o filled.csv");
    let filled = numbers(&folder, "filled.csv");
    assert!(filled.iter().all(holds) && filled[0][9] == 20.0, "{filled:?}");
    assert!(["k3", "k7"].contains(&&*folder.cells("filled.csv")[1][8]));

    let broken = [
        "100,50,150,2,6,1,0,0,k1,10",
        "100,50,170,2,6,1,0,0,k1,10",
        "100,50,150,6,2,1,0,0,k1,10",
        "100,50,150,2,6,1,1,0,k1,10",
    ];
    folder.write("broken.csv", &format!("{header}\n{}\n", broken.join("\n")));
    folder.run("evaluate model broken.csv -o scores.csv");
    let scores = numbers(&folder, "scores.csv");
    assert!(scores[1..].iter().all(|row| row[0].is_finite() && row[0] < scores[0][0] - 4.0), "{scores:?}");
    folder.run("complete model broken.csv -o same.csv");
    assert_eq!(folder.read("same.csv"), folder.read("broken.csv"));
}

#[test]
fn independent_columns_have_no_relations_and_tight_ones_have_narrow_intervals() {
    let noise =
        |row: usize| Vec::from_iter((0..8).map(|column| format!("{:.0}", 4.0 * uniform(row, column)))).join(",");
    assert_eq!(trained("a,b,c,d,e,f,g,h", 40, noise).1, "null");

    let line = |row: usize| format!("{:.3},{:.3}", 10.0 * uniform(row, 0), 20.0 * uniform(row, 0) + uniform(row, 1));
    let (folder, _) = trained("a,b", 600, line);
    folder.write("new.csv", &(600..1100).fold("a,b\n".into(), |text, row| format!("{text}{}\n", line(row))));
    for (target, width) in [("a", 0.5), ("b", 1.0)] {
        let found =
            folder.json(&format!("predict model new.csv --target {target} --quantiles 0.05,0.95 -o answers.csv"));
        // The training rows and the new ones each leave a standard error of about 0.013.
        assert!((found["coverage"].as_f64().unwrap() - 0.9).abs() < 4.0 * 0.018, "{found}");
        assert!(numbers(&folder, "answers.csv").iter().all(|row| row[2] - row[1] < 1.1 * width));
    }
}
