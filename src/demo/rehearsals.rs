//! The demo's rehearsals: each change of the worklist alone, and then all together.

use anyhow::{Context, Result};

use super::{example, fault};
use crate::agent::system::System;
use crate::audit::Study;
use crate::audit::profile::Profiles;
use crate::config::Config;
use crate::eval::compare::{DEFAULT_MARGIN, Outcome};
use crate::forecast::{Forecaster, Planned};
use crate::plan::Project;
use crate::prices::Prices;
use crate::rehearsal::{self, Limits, Quote, Rehearsal, Report, Request};
use crate::runner::{Observer, Options, Stop};
use crate::trace::Traffic;
use crate::words::list;
use crate::{files, process};

/// Few enough to be quick, and enough for a verdict.
const CASES: usize = 30;

/// What the rehearsals found.
#[derive(Default)]
pub struct Rehearsals {
    /// The rehearsal of the fold with the planted fault.
    pub faulty: Option<Report>,
    /// Why they did not finish.
    pub stop: Option<Stop>,
}

impl Rehearsals {
    pub fn caught_the_fault(&self) -> bool {
        let verdict = self.faulty.as_ref().and_then(|report| report.verdict);
        verdict == Some(Outcome::Worse)
    }
}

/// The demo asks once, before any step, and its recorded customers are invented.
struct Unasked;

impl rehearsal::Observer for Unasked {
    fn consents(&self, _: &Quote) -> Result<()> {
        Ok(())
    }

    fn starts(&self, _: usize) {}

    fn advances(&self) {}
}

struct Stage<'a> {
    rehearsal: Rehearsal<'a>,
    forecaster: Forecaster,
    profiles: &'a Profiles,
    observer: &'a dyn Observer,
    found: Rehearsals,
}

/// Rehearses the worklist, and puts each result on the project's record.
pub fn rehearse(
    project: &mut Project,
    traffic: &Traffic,
    study: &Study,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Rehearsals> {
    let config = project.config;
    let audit = project.require_audit()?.clone();
    let worklist = Vec::from_iter(audit.worklist.iter().map(|item| Planned {
        change: item.change.clone(),
        how: item.how,
    }));
    let request = request(config, options)?;
    let mut stage = Stage {
        rehearsal: Rehearsal::prepare(traffic, study, &request)?,
        forecaster: study.forecaster(request.prices.clone()),
        profiles: &audit.profiles,
        observer,
        found: Rehearsals::default(),
    };
    for changes in worklist.chunks(1).chain([&worklist[..]]) {
        let report = stage.rehearse(changes)?;
        if let Some(result) = report.for_plan() {
            project.record.add_rehearsal(config, result)?;
        }
        if stage.found.stop.is_some() {
            break;
        }
    }
    Ok(stage.found)
}

/// Asks for the model that the example's system runs on.
fn request<'a>(config: &'a Config, options: &Options) -> Result<Request<'a>> {
    let system = System::load(&config.root.join(example::SYSTEM))?;
    let model = system.declaration().model.clone();
    let script = model.script.as_ref().map(|file| config.root.join(file));
    Ok(Request {
        config,
        model,
        script: script.as_deref().map(files::read_text).transpose()?,
        prices: Prices::of(config),
        most_cases: CASES,
        margin: DEFAULT_MARGIN,
        limits: Limits::of(options),
    })
}

impl Stage<'_> {
    /// The fold that gets the fault is rehearsed with it, and again without it if that is worse.
    fn rehearse(&mut self, changes: &[Planned]) -> Result<Report> {
        let [planned] = changes else {
            return self.play(changes, "");
        };
        if planned.change != fault::change() {
            return self.play(changes, "");
        }
        let folder = self.rehearsal.write_side(changes, self.profiles)?;
        fault::plant(&folder, planned.how)?;
        let report = self.play(changes, " with a planted fault")?;
        self.found.faulty = Some(report.clone());
        if !self.found.caught_the_fault() || self.found.stop.is_some() {
            return Ok(report);
        }
        std::fs::remove_dir_all(&folder)
            .with_context(|| format!("cannot delete {}", folder.display()))?;
        self.play(changes, " without the fault")
    }

    fn play(&mut self, changes: &[Planned], remark: &str) -> Result<Report> {
        let ending = self
            .rehearsal
            .run(changes, self.profiles, &self.forecaster, &Unasked)?;
        let names = Vec::from_iter(changes.iter().map(|own| own.change.to_string()));
        let verdict = ending.report.verdict;
        self.observer.note(&format!(
            "Rehearsed {}{remark}: {}.",
            list(&names, 10),
            verdict.map_or("no verdict".into(), |verdict| verdict.to_string())
        ));
        self.found.stop = match ending.stopped {
            Some(_) if process::is_interrupted() => Some(Stop::Interrupted),
            stopped => stopped.map(Stop::Halted),
        };
        Ok(ending.report)
    }
}
