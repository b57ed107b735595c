//! The recipes must keep up with the flags.

use crate::folder::{Folder, patterns};

#[test]
fn every_recipe_trains() {
    let folder = Folder::with("data.csv", patterns(0..30, 12));
    let recipes = Vec::from_iter(std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../recipes")).unwrap());
    assert!(recipes.len() > 10);
    for recipe in recipes {
        let text = std::fs::read_to_string(recipe.unwrap().path()).unwrap();
        folder.write("recipe.toml", &text);
        let pretraining = if text.contains("\npretraining-epochs") { "--pretraining-epochs 1" } else { "" };
        let info = folder.json(&format!("train data.csv -o model --config recipe.toml --epochs 1 {pretraining}"));
        assert!(info["training"]["finished"] == true && text.contains("\n#> "), "{text}");
    }
}
