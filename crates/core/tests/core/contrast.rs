//! The divisive normalisation of patches.

use crate::check::assert_near;
use harmonium_core::models::Contrast;
use harmonium_core::{Key, Matrix};

const SIZE: usize = 24;

/// Rows whose first component is a brightness, and whose others share a scale that varies a hundredfold.
fn patches() -> Matrix {
    Matrix::from_fn(4000, SIZE, |row, k| {
        let key = Key::new(1).with(row as u64);
        let scale = if k == 0 { 1.0 } else { (key.named("scale").normal() - 1.0).exp() };
        (scale * key.with(k as u64).normal()) as f32
    })
}

#[test]
fn only_components_that_follow_the_power_are_divided_by_it() {
    let variances = Contrast::fit(&patches(), SIZE, &[1e-4; SIZE]);
    let share = |k: usize| variances.row(1)[k] / (variances.row(0)[k] + variances.row(1)[k]);
    assert!(share(0) < 0.1 && (1..SIZE).all(|k| share(k) > 0.9), "{variances:?}");
}

#[test]
fn dividing_is_undone_at_every_contrast() {
    let rows = patches();
    for leading in [1, 10, SIZE] {
        let contrast = Contrast::new(&Contrast::fit(&rows, leading, &[1e-4; SIZE]), leading);
        for (row, scale) in [0.0, 1e-6, 1e-2, 1.0, 1e2, 1e4].into_iter().cycle().take(120).enumerate() {
            let given = Vec::from_iter(rows.row(row)[..SIZE].iter().map(|cell| scale * cell));
            let mut found = given.clone();
            contrast.divide(&mut found);
            assert!(contrast.log_jacobian(&given).is_finite());
            contrast.multiply(&mut found);
            for (found, given) in found.into_iter().zip(given) {
                assert_near(found.into(), given.into(), 1e-5 * f64::from(given.abs()), "a component");
            }
        }
    }
}
