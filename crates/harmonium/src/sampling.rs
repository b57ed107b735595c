//! New rows that meet the user's demands.

use crate::{Data, Error, ErrorKind, InferOptions, Mixing, Model, Observer, Result, SampleOptions, Samples};
use harmonium_core::infer::{Conditions, Drawn};
use harmonium_core::rows::Rows;
use harmonium_core::{Key, Run};
use harmonium_tables::Condition;

impl Model {
    /// Draws `count` rows, each from a chain of its own. If they may not be in equilibrium, the observer is told.
    ///
    /// Chains start at the rows of `from` if it is given. Each of `fixed` is a demand on every sample: a value such as `colour=red`
    /// or `23=G`, a set such as `colour=red|blue`, or a range such as `age>40`. `label=NAME` holds a label unit at a class.
    ///
    /// Grey pictures are drawn as bits. A PNG file shows their chances instead, and so do the values if most training pixels were
    /// mid-tones.
    pub fn sample(
        &self,
        count: usize,
        from: Option<&Data>,
        fixed: &[String],
        options: &SampleOptions,
        observer: &dyn Observer,
    ) -> Result<Samples> {
        let schema = &self.schema;
        let (label, fixed) = self.held_label(fixed)?;
        let fixed = schema.parse_fixed(&fixed)?;
        schema.far_demands(&fixed).iter().for_each(|warning| observer.note(warning));
        let from = from.map(|data| self.rows_of(data)).transpose()?.map(|rows| self.cells(rows));
        let conditions = Conditions { from: from.as_deref(), fixed: fixed.row.as_ref(), label };
        // A table of bits has no coding only if it had no missing values.
        let is_whole =
            schema.is_coded() && schema.layers().iter().all(|layer| layer.0 == harmonium_core::units::Units::Binary);
        if options.with_missing && self.coded.is_none() && !is_whole {
            return Err(Error::new(
                ErrorKind::Options,
                "--with-missing needs a model of a table with ordered units, which `train` now gives by default",
            ));
        }
        let key = Key::new(options.seed);
        let (mut rows, mixing) = if fixed.conditions.is_empty() {
            self.draw(count, conditions, options, observer)?
        } else {
            let mut mixing = None;
            let batch = |size: usize, number: u64| {
                let mut options = options.clone();
                options.seed = key.with(number).below(usize::MAX) as u64;
                let (rows, own) = self.draw(size, conditions, &options, observer)?;
                mixing = own;
                Result::Ok(schema.frame(&rows))
            };
            (schema.rows_of_frame(&Condition::gather(&fixed.conditions, count, batch)?), mixing)
        };
        if let Some(coded) = self.coded.as_ref().filter(|_| options.with_missing) {
            let mut frame = coded.frame(schema, &rows);
            let held =
                fixed.row.iter().flat_map(|row| schema.frame(row).cells).enumerate().filter(|pair| !pair.1.is_nan());
            let kept = Vec::from_iter(
                held.map(|pair| pair.0)
                    .chain(fixed.conditions.iter().map(|own| own.column))
                    .map(|own| coded.place(own)),
            );
            coded.coding.add_missing(&mut frame, &kept, key.named("missing"));
            rows = coded.rows(schema, &frame);
        }
        schema.omitted_note().iter().for_each(|note| observer.note(note));
        let grey = if options.bits { Vec::new() } else { self.grey_parts() };
        let pictures = self.shaded(&rows, &grey, fixed.row.as_ref(), observer)?;
        if let Some(pictures) = &pictures {
            self.midtone_parts().into_iter().for_each(|part| rows.parts[part] = pictures.parts[part].clone());
        }
        Ok(Samples { mixing, pictures, ids: Some(key.named("ids")), ..Samples::new(schema.clone(), rows) })
    }

    /// `conditions` has the machine's rows to start from, and the user's row of held values.
    fn draw(
        &self,
        count: usize,
        conditions: Conditions,
        options: &SampleOptions,
        observer: &dyn Observer,
    ) -> Result<(Rows, Option<Mixing>)> {
        if let Some(distance) = options.within {
            return Ok((self.designs(count, distance, conditions, options, observer)?, None));
        } else if self.coded.is_none() {
            let Drawn { rows, mixing } = self.for_drawing().sample(count, conditions, options, Run::new(observer)?)?;
            return Ok((rows, mixing));
        }
        let mut inferring = InferOptions::default();
        inferring.seed = options.seed;
        self.ask(&inferring, observer, |engine, coded| {
            let held = conditions.fixed.map(|row| coded.frame(&self.schema, row).cells);
            let (frame, mixing) = engine.sample(count, conditions.from, held.as_deref(), conditions.label, options)?;
            Ok((coded.rows(&self.schema, &frame), mixing))
        })
    }

    /// Splits `fixed` into the class at which the label unit is held, and the cells that are held.
    fn held_label(&self, fixed: &[String]) -> Result<(Option<u16>, Vec<String>)> {
        let mut label = None;
        let mut cells = Vec::new();
        for text in fixed {
            match text
                .split_once('=')
                .filter(|(name, _)| name.trim().eq_ignore_ascii_case("label") && self.fitted.label_units().is_some())
            {
                Some((_, name)) => {
                    let class =
                        self.classes.iter().position(|class| class.to_lowercase() == name.trim().to_lowercase());
                    let message = || format!("--fix {text}: the classes are {}", self.classes.join(", "));
                    label = Some(class.ok_or_else(|| Error::new(ErrorKind::Options, message()))? as u16);
                }
                None => cells.push(text.clone()),
            }
        }
        Ok((label, cells))
    }
}
