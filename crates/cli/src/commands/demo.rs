use crate::context::{Context, Outcome};
use harmonium::{Data, EvaluateOptions, Method, Observer, Optimizer, SampleOptions, TrainOptions, Training};
use harmonium_data::Bundle;
use std::path::PathBuf;

const CREDIT: &str = "Trained on four fifths of 1,797 handwritten digits, and scored on the rest. The digits are from \
                      \"Optical Recognition of Handwritten Digits\" by E. Alpaydin and C. Kaynak (UCI Machine Learning \
                      Repository, doi:10.24432/C50P49), under the CC BY 4.0 licence.";

/// Train, evaluate and sample on built-in digits, and write a report; it takes a few seconds
#[derive(clap::Args)]
pub struct Args {
    /// The folder for report.html, model.safetensors and samples.png
    #[arg(short, long, value_name = "DIR", default_value = "harmonium-demo")]
    output: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
        let terminal = &context.terminal;
        let seed = context.seed;
        let bundle = Bundle::new(&self.output, "demo")?;
        let [train, _, test] = Data::digits().split(0.0, 0.2, seed)?;

        // Few enough hidden units for an exact sum, which the two estimates can then be seen to find.
        let mut training = TrainOptions::default();
        training.hidden = Some(vec![20]);
        training.epochs = Some(800);
        training.seed = seed;
        training.optimizer = Some(Optimizer::Adam);
        training.learning_rate = Some(0.02);
        training.weight_decay = Some(1e-4);
        training.sparsity = Some(0.15);
        training.sparsity_cost = Some(0.1);
        let model = Training::new(&train, &training).run(terminal)?;

        let mut scoring = EvaluateOptions::default();
        (scoring.methods, scoring.steps, scoring.seed) =
            (vec![Method::Exact, Method::Ais, Method::Raise], Some(1024), seed);
        let mut report = model.report(&test, Some(&train), &scoring, terminal)?;
        report.caption = CREDIT.into();

        let mut sampling = SampleOptions::default();
        sampling.seed = seed;
        let samples = model.sample(100, None, &[], &sampling, terminal)?;
        let model_file = bundle.write("model.safetensors", |path| model.save(path))?;
        let samples_file = bundle.write("samples.png", |path| samples.write(path))?;
        let report_file = bundle.write("report.html", |path| report.write(path))?;
        bundle.finish(&[], &[])?;
        let mut outcome = super::report::outcome(&report, &report_file);
        outcome.text += &format!(", with {} and {}", model_file.display(), samples_file.display());
        terminal.note("Open the report in a browser. For your own data, run: harmonium train DATA -o MODEL");
        Ok(outcome)
    }
}
