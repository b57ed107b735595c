//! The recipes must keep up with the flags.

use crate::folder::{Folder, patterns};

#[test]
fn every_recipe_trains() {
    let folder = Folder::with("data.csv", patterns(0..30, 12));
    folder.write("captions.csv", "row,caption\n0,a dog runs\n1,a cat sits\n2,a dog sits\n");
    let recipes = Vec::from_iter(std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../recipes")).unwrap());
    assert!(recipes.len() > 10);
    for recipe in recipes {
        let text = std::fs::read_to_string(recipe.unwrap().path()).unwrap();
        folder.write("recipe.toml", &text);
        let pretraining = if text.contains("\npretraining-epochs") { "--pretraining-epochs 1" } else { "" };
        let data = match () {
            _ if text.contains("\"caption\"") => "image=data.csv text=captions.csv",
            _ if text.contains("\"gated\"") => "x=data.csv y=data.csv",
            _ if text.contains(" image=") => "image=data.csv tags=data.csv",
            _ if text.contains("\"covariance\"") => "data.csv --visible-units gaussian",
            _ => "data.csv",
        };
        let info = folder.json(&format!("train {data} -o model --config recipe.toml --epochs 1 {pretraining}"));
        assert!(info["training"]["finished"] == true && text.contains("\n#> "), "{text}");
    }
}
