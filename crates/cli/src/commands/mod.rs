//! One file for each command.

use crate::context::{Context, Outcome};

/// Declares each command's module, whose `Args` has its help and a `run` method.
macro_rules! commands {
    ($($name:ident $module:ident),* $(,)?) => {
        $(mod $module;)*

        #[derive(clap::Subcommand)]
        pub enum Command {
            $($name(Box<$module::Args>),)*
        }

        impl Command {
            pub fn run(self, context: &Context) -> anyhow::Result<Outcome> {
                match self {
                    $(Command::$name(arguments) => arguments.run(context),)*
                }
            }
        }
    };
}

commands! {
    Demo demo,
    Train train,
    Evaluate evaluate,
    Compare compare,
    Sample sample,
    Complete complete,
    Denoise denoise,
    Encode encode,
    Finetune finetune,
    Predict predict,
    Search search,
    Inspect inspect,
    Report report,
    Split split,
    Info info,
    Import import,
    Export export,
    Fetch fetch,
    Completions completions,
}
