use crate::context::{Context, Outcome};
use crate::practice;
use harmonium::{
    Data, EvaluateOptions, Model, Observer, ReadOptions, Report, SampleOptions, Start, TrainOptions, Training,
};
use harmonium_data::Bundle;
use std::path::{Path, PathBuf};

const CAPTION: &str = "Two models were trained just now, with no options, each on four fifths of its rows. This page tries them on the rest.";
const CREDITS: &str = "The 1,797 digits are from \"Optical Recognition of Handwritten Digits\" by E. Alpaydin and C. Kaynak (UCI \
    Machine Learning Repository, doi:10.24432/C50P49), under the CC BY 4.0 licence. The 344 penguins were measured by K. Gorman at \
    Palmer Station, and published with A. Horst and A. Hill under CC0.";

/// Learn built-in digits and a table of penguins, and write a page about both; it takes a few seconds
#[derive(clap::Args)]
pub struct Args {
    /// The folder for report.html, the digits' model and samples, and data to practise on
    #[arg(short, long, value_name = "DIR", default_value = "harmonium-demo")]
    output: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
        let bundle = Bundle::new(&self.output, "demo")?;
        bundle.check_free(&["report.html", "model.safetensors", "samples.png"].map(String::from))?;
        bundle.write("family.fasta", |path| std::fs::write(path, practice::family()))?;
        bundle.write("news.txt", |path| std::fs::write(path, practice::news()))?;
        let digits = written(&bundle, "digits.npy", |path| Ok(Data::digits().write(path)?))?;
        let write_penguins = |path: &Path| Ok(std::fs::write(path, practice::PENGUINS)?);
        let penguins = written(&bundle, "penguins.csv", write_penguins)?;

        let (model, of_digits) = learn("Digits", &digits, context)?;
        let (_, of_penguins) = learn("Penguins", &penguins, context)?;
        let mut report = of_digits.followed_by(of_penguins);
        report.title = "A first look at harmonium".into();
        report.caption = CAPTION.into();
        report.conclude("The data", CREDITS);

        let mut sampling = SampleOptions::default();
        sampling.seed = context.seed;
        sampling.sweeps = Some(400);
        let samples = model.sample(100, None, &[], &sampling, &context.terminal)?;
        bundle.write("model.safetensors", |path| model.save(path))?;
        bundle.write("samples.png", |path| samples.write(path))?;
        let page = bundle.write("report.html", |path| report.write(path))?;
        bundle.finish(&[], &[])?;
        context.terminal.note("Open report.html in a browser. For your own data, run: harmonium train DATA -o MODEL");
        Ok(super::report::outcome(&report, &page))
    }
}

/// Writes a file of data, and reads it as a user's would be.
fn written(bundle: &Bundle, name: &str, write: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<Data> {
    let mut data = None;
    bundle.write(name, |path| {
        write(path)?;
        data = Some(Data::read(&path.to_string_lossy(), &ReadOptions::default())?);
        anyhow::Ok(())
    })?;
    Ok(data.expect("the file was read"))
}

/// Trains on most of the rows, and reports on the others.
fn learn(title: &str, data: &Data, context: &Context) -> anyhow::Result<(Model, Report)> {
    let [train, _, test] = data.split(0.0, 0.2, context.seed)?;
    let mut training = TrainOptions::default();
    training.seed = context.seed;
    let model = Training::new(&train, &training).run(&context.terminal)?;
    let mut scoring = EvaluateOptions::default();
    scoring.seed = context.seed;
    scoring.steps = Some(1024);
    scoring.start = Some(Start::Groups);
    let mut report = model.highlights(&test, &scoring, &context.terminal)?;
    report.title = title.into();
    Ok((model, report))
}
