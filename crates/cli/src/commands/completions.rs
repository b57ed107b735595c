use crate::Cli;
use crate::context::{Context, Outcome};
use clap::CommandFactory;
use clap_complete::Shell;

/// Print a script with which a shell completes commands and flags, as in: source <(harmonium completions bash)
#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn run(self, _: &Context) -> anyhow::Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "harmonium", &mut script);
        let text = String::from_utf8(script)?;
        Ok(Outcome { json: serde_json::json!({"script": text}), text, finished: true })
    }
}
