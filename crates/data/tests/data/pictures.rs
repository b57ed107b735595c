//! Folders of pictures, patches and whitening.

use harmonium_core::units::Units;
use harmonium_data::{Dataset, Purpose};
use image::{GrayImage, ImageFormat, RgbaImage};

use crate::fixtures::{encoded, grey_png, ramp_png};
use crate::support::*;

#[test]
fn a_folder_is_read_in_order_of_name_whatever_the_formats() {
    let scratch = Scratch::new();
    for (name, level) in [("10.bmp", 3), ("2.PNG", 1), ("3.tif", 2), ("a/1.pgm", 4)] {
        let picture = GrayImage::from_pixel(3, 2, [level].into());
        scratch.put(&format!("in/{name}"), encoded(picture, ImageFormat::from_path(name).unwrap()));
    }
    let data = scratch.read("in", &options!()).unwrap();
    assert_eq!(data.schema.picture_shape(), Some((2, 3, 1)));
    assert_eq!((0..4).map(|row| data.schema.to_pixels(&data.rows, row)[5]).collect::<Vec<_>>(), [1, 2, 3, 4]);

    scratch.put("in/broken.png", "not a picture");
    assert_refused(scratch.read("in", &options!()), &["broken.png", "not a picture"]);
}

#[test]
fn colour_is_kept_and_transparency_is_white() {
    let picture = RgbaImage::from_vec(2, 1, vec![10, 20, 30, 255, 10, 20, 30, 0]).unwrap();
    let data = read("a.png", encoded(picture, ImageFormat::Png));
    assert_eq!(data.schema.to_pixels(&data.rows, 0), [10, 20, 30, 255, 255, 255]);
}

#[test]
fn pictures_of_different_sizes_are_scaled() {
    let scratch = Scratch::new();
    scratch.put("in/a.png", grey_png(40, 50, 9));
    scratch.put("in/b.png", grey_png(20, 20, 9));
    let data = scratch.read("in", &options!()).unwrap();
    assert_eq!(data.schema.picture_shape(), Some((32, 32, 1)));
    assert_noted(&data, "--image-size");

    let small = scratch.read("in", &options!("image-size": 4)).unwrap();
    let later = read_as(&small, "c.png", ramp_png(9, 7)).unwrap();
    assert_eq!(cells(&later).len(), 16);
    assert_noted(&later, "turned to grey");
    assert_refused(read_as(&read("a.png", grey_png(3, 2, 9)), "b.png", grey_png(2, 3, 9)), &["3 × 2", "2 × 3"]);
}

#[test]
fn patches_are_seeded_windows_of_the_picture() {
    let cut = |seed: u64| {
        read_with("a.png", ramp_png(30, 20), &options!("patch": 2, "patches": 40, "whiten": false, "seed": seed))
            .unwrap()
    };
    let data = cut(1);
    assert_eq!((data.rows.len(), data.schema.layers()), (40, vec![(Units::Gaussian, 12)]));
    for row in 0..40 {
        let pixels = data.schema.to_pixels(&data.rows, row);
        let x = pixels[0];
        let y = pixels[1];
        assert_eq!(pixels, [x, y, 200, x + 1, y, 200, x, y + 1, 200, x + 1, y + 1, 200]);
    }
    assert_eq!(data.rows, cut(1).rows);
    assert_ne!(data.rows, cut(2).rows);
    assert_eq!(read_as(&data, "b.png", ramp_png(9, 9)).unwrap().rows.len(), 5000);
    assert_refused(read_with("a.png", ramp_png(9, 3), &options!("patch": 4)), &["3 × 9", "--patch"]);
    assert_refused(read_with("a.png", ramp_png(9, 9), &options!("patch": 4, "patches": 1u64 << 40)), &["limit"]);
}

#[test]
fn a_model_is_trained_further_on_the_patches_of_a_new_one_and_scored_on_others() {
    let scratch = Scratch::new();
    let name = scratch.put("a.png", ramp_png(30, 20));
    let data = Dataset::read(&name, &options!("patch": 2, "whiten": false)).unwrap();
    let read = |purpose, patches| {
        let mut options = options!();
        (options.purpose, options.patches) = (purpose, patches);
        Dataset::read_as(&name, &data.schema, &options).unwrap().rows
    };
    assert!(read(Purpose::Train, None) == data.rows);
    assert!(read(Purpose::Any, Some(data.rows.len())) != data.rows);
}

#[test]
fn whitening_removes_correlation_and_is_undone_on_output() {
    // Unit variances and a correlation of 0.6, so the eigenvalues are 1.6 and 0.4.
    let a = 1.6f64.sqrt();
    let b = 0.4f64.sqrt();
    let values = [a, a, -a, -a, b, -b, -b, b];
    let data = Dataset::from_array(&values, &[4, 2], None, &options!("whiten": true)).unwrap();
    let [along, across] = [1.6f64, 0.4].map(|eigenvalue| (eigenvalue / (eigenvalue + 0.01)).sqrt());
    for (cell, expected) in cells(&data).into_iter().zip([along, along, -along, -along, across, -across]) {
        assert_close(cell.into(), expected, 1e-5);
    }
    assert_close(data.schema.log_jacobian(&data.rows, 0, 0), -0.5 * (1.61f64 * 0.41).ln(), 1e-5);
    assert_close(data.schema.row_values(&data.rows, 2)[1], -b, 1e-5);
    let gap = Dataset::from_array(&[1.0, f64::NAN], &[1, 2], Some(&data.schema), &options!());
    assert_refused(gap, &["--whiten false"]);
}
