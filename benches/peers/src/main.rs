//! Measures Countersign beside its peers and the disk's own limit. `docs/performance.md` gives the method.

mod bench;
mod child;
mod measures;
mod peers;
mod timing;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::bench::Bench;
use crate::measures::MEASURES;

/// Measures Countersign beside its peers and the disk's own limit.
///
/// Files go to a folder under TMPDIR, so point that at the disk that you want measured.
#[derive(Parser)]
struct Arguments {
    /// Print one line of JSON for each measure
    #[arg(long)]
    json: bool,
    /// Take only these measures
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(MEASURES.iter().map(|measure| measure.name)))]
    only: Vec<String>,
    /// A PostgreSQL server to measure. Without one, that measure is left out
    #[arg(long, value_name = "URL", env = "COUNTERSIGN_TEST_POSTGRES", hide_env_values = true)]
    postgres: Option<String>,
    #[command(subcommand)]
    job: Option<child::Job>,
}

fn main() -> Result<()> {
    // duroxide would otherwise install a logger, which costs both sides time and prints to our output.
    tracing::subscriber::set_global_default(tracing::subscriber::NoSubscriber::new())?;
    let Arguments { json, only, postgres, job } = Arguments::parse();
    if let Some(job) = job {
        return job.run();
    }
    let mut bench = Bench::new(postgres.filter(|url| !url.is_empty()))?;
    if !json {
        println!("{:<23} {:>8} {:>7} {:<6}  from", "measure", "value", "target", "");
    }
    for measure in MEASURES {
        let name = measure.name;
        if !only.is_empty() && !only.iter().any(|wanted| wanted == name) {
            continue;
        }
        let Some(reading) = (measure.take)(&mut bench)? else { continue };
        let (value, target) = (reading.value, measure.target);
        if json {
            println!("{}", serde_json::json!({ "name": name, "value": value }));
        } else {
            let verdict = if target.is_met_by(value) { "met" } else { "MISSED" };
            println!("{name:<23} {value:>8.2} {target:>7} {verdict:<6}  {}", reading.from);
        }
    }
    Ok(())
}
