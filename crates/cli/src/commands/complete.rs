use crate::Misuse;
use crate::context::{Context, Outcome};
use crate::inputs::paths;
use harmonium::{Captioning, Data, Family, InferOptions, Kind, Model, Purpose, ReadOptions, Search};
use std::path::{Path, PathBuf};

/// Fill missing values, or generate a missing input: tags, captions or a changed picture; observed cells never change
#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    /// Rows with empty cells or NaNs, or a list of ratings; or NAME=DATA for each input that is known
    #[arg(required = true)]
    data: Vec<String>,
    /// Where to write the filled data
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Also fill the cells that are not zero in this file, which has the data's shape or is one row for all
    #[arg(long, value_name = "FILE")]
    mask: Option<String>,
    /// Write here each number's standard deviation, and the chance that each other guess is wrong
    #[arg(long, value_name = "FILE")]
    uncertainty: Option<PathBuf>,
    /// Write this many random completions of the data in place of the best guesses
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    draws: Option<u16>,
    /// Of several inputs, the one to write [default: the one that is missing]
    #[arg(long, value_name = "NAME")]
    input: Option<String>,
    /// How many of the likeliest tags or words a table lists [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// For a gated model: do to each new row what turned that row of X into Y
    #[arg(long, num_args = 2, value_names = ["X", "Y"], action = clap::ArgAction::Set)]
    like: Vec<String>,
    /// For a caption model, the width of the search for the best sentence [default: 3]
    #[arg(long, value_name = "N", conflicts_with_all = ["draws", "nearest"])]
    beam: Option<usize>,
    /// For a caption model: take the nearest sentence among these known pictures and captions
    #[arg(long, num_args = 2, value_names = ["IMAGE", "TEXT"], action = clap::ArgAction::Set, conflicts_with = "draws")]
    nearest: Vec<String>,
    #[command(flatten)]
    options: InferOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Args {
    pub fn run(mut self, context: &Context) -> anyhow::Result<Outcome> {
        self.options.seed = context.seed;
        let others = self.mask.iter().map(Path::new).chain([self.model.as_path()]);
        let inputs = [&self.data, &self.like, &self.nearest].into_iter().flat_map(|each| paths(each)).chain(others);
        context.claim(&self.output, inputs.clone())?;
        if let Some(uncertainty) = &self.uncertainty {
            context.claim(uncertainty, inputs.chain([self.output.as_path()]))?;
        }
        let model = context.load(&self.model)?;
        let family = model.info().model;
        let several = model.info().kind == Kind::Several;
        self.check_flags(family, several)?;
        (!several).then(|| model.check_output(&self.output, None)).transpose()?;
        self.reading.readers = (self.mask.is_none() && self.draws <= Some(1)).into();
        self.reading.purpose = Purpose::Complete;
        let mut data = context.read(Some(&model), &self.data, &self.reading)?;
        self.mask.iter().try_for_each(|mask| data.mask(mask))?;
        match family {
            Family::Gated => self.transform(context, &model, &data),
            Family::Caption => self.caption(context, &model, &data),
            _ => self.fill(context, &model, &data),
        }
    }

    fn check_flags(&self, family: Family, several: bool) -> Result<(), Misuse> {
        let gated = family == Family::Gated;
        let caption = family == Family::Caption;
        let flags = [
            ("--like", !self.like.is_empty(), gated),
            ("--beam", self.beam.is_some(), caption),
            ("--nearest", !self.nearest.is_empty(), caption),
            ("--draws", self.draws.is_some(), !gated),
            ("--uncertainty", self.uncertainty.is_some(), !gated && !caption),
            ("--chains", self.options.chains.is_some(), !gated && !caption),
            ("--sweeps", self.options.sweeps.is_some(), !gated && !caption),
            ("--input", self.input.is_some(), several && !gated && !caption),
            ("--top", self.top.is_some(), several && !gated && !caption),
        ];
        let idle = flags.iter().find(|(_, given, suits)| *given && !suits);
        idle.map_or(Ok(()), |(flag, ..)| {
            Err(Misuse(format!("{flag} does not apply to this {family} model; leave it out")))
        })
    }

    /// Reads two files as the model's inputs of these names. Either argument may already have the form `NAME=DATA`.
    fn read_pair(
        &self,
        context: &Context,
        model: &Model,
        names: [&str; 2],
        files: &[String],
    ) -> anyhow::Result<Option<Data>> {
        let named = |((name, file), path): ((&str, &String), &Path)| {
            if path == file { format!("{name}={file}") } else { file.clone() }
        };
        context.read_any(
            model,
            &Vec::from_iter(names.into_iter().zip(files).zip(paths(files)).map(named)),
            &self.reading,
        )
    }

    fn transform(&self, context: &Context, model: &Model, data: &Data) -> anyhow::Result<Outcome> {
        let made = match self.read_pair(context, model, ["x", "y"], &self.like)? {
            Some(like) => model.transform(data, &like, &context.terminal),
            None => model.next_frames(data, &context.terminal),
        }?;
        made.write(&self.output)?;
        Ok(Outcome::wrote(made.rows(), "rows", &self.output))
    }

    fn caption(&self, context: &Context, model: &Model, data: &Data) -> anyhow::Result<Outcome> {
        Search::check_output(&self.output)?;
        let known = self.read_pair(context, model, ["image", "text"], &self.nearest)?;
        let how = match (&known, self.draws) {
            (Some(known), _) => Captioning::Nearest(known),
            (_, Some(count)) => Captioning::Drawn { count: count.into(), seed: context.seed },
            _ => Captioning::Best { beam: self.beam.unwrap_or(3) },
        };
        let found = model.caption(data, how, &context.terminal)?;
        found.write(&self.output)?;
        Ok(Outcome::wrote(found.captions.len(), "captions", &self.output))
    }

    fn fill(&self, context: &Context, model: &Model, data: &Data) -> anyhow::Result<Outcome> {
        let mut filled = 0;
        context.each_part(data, |part, observer| {
            let completion = model.complete(part, self.draws.unwrap_or(0).into(), &self.options, observer)?;
            let completion = self.input.iter().fold(completion, |all, name| all.input(name));
            let completion = self.top.iter().fold(completion, |all, &top| all.top(top as usize));
            completion.write(&self.output)?;
            filled += part.summary().missing;
            Ok(self.uncertainty.iter().try_for_each(|path| completion.write_uncertainty(path))?)
        })?;
        let mut outcome = Outcome::wrote(data.rows(), &format!("rows, with {filled} cells filled,"), &self.output);
        outcome.json["filled"] = filled.into();
        Ok(outcome)
    }
}
