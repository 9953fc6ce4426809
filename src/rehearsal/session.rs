//! One rehearsal from start to end: rebuild, ask, run both sides, and run again what is in doubt.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use anyhow::{Result, bail};

use super::caching::traced_cache;
use super::calls::Matcher;
use super::cases::{Case, Cases};
use super::changed::Changed;
use super::folder::{Folder, Origin};
use super::grade::Graded;
use super::judge::{self, AFTER, BEFORE, Pair};
use super::latest::Latest;
use super::rebuild::{Rebuilt, declared_name};
use super::report::{self, Quote, Report};
use super::schedule::{Job, Limits, Observer, Scheduler, lacking};
use super::side::Side;
use crate::agent::system::{Api, ModelDeclaration};
use crate::audit::Study;
use crate::audit::profile::Profiles;
use crate::config::{BASELINE, Config};
use crate::eval::compare::{Outcome, budget};
use crate::forecast::{Forecaster, Planned};
use crate::prices::{Prices, UNNAMED_MODEL};
use crate::trace::Traffic;

/// Under this, the rebuilt system is too unlike the real one to say anything about it.
const LEAST_FIDELITY: f64 = 0.5;

pub struct Request<'a> {
    pub config: &'a Config,
    /// The server, and the model if the traced ones are not to be used.
    pub model: ModelDeclaration,
    /// The script, where that model is the stand-in.
    pub script: Option<String>,
    pub prices: Prices,
    pub most_cases: usize,
    pub margin: f64,
    pub limits: Limits,
}

/// The rebuilt system and its cases, on which any number of changes can be tried.
pub struct Rehearsal<'a> {
    request: &'a Request<'a>,
    /// The requested model, with the traces' caching unless the request names another.
    model: ModelDeclaration,
    folder: Folder,
    rebuilt: Rebuilt,
    cases: Cases<'a>,
    baseline: Side,
    has_consent: Cell<bool>,
    /// What all its changes have used, as the limit is on them together.
    tokens: AtomicU64,
    latest: RefCell<Latest>,
}

/// A report, and why it is not whole, if it is not. The reason may quote a server, so it stays out of files.
pub struct Ending {
    pub report: Report,
    pub stopped: Option<String>,
}

impl<'a> Rehearsal<'a> {
    pub fn prepare(traffic: &'a Traffic, study: &'a Study, request: &'a Request) -> Result<Self> {
        let sample = study.recordings();
        let recordings = Vec::from_iter(sample.iter().map(|own| own.recording));
        let first_runs = recordings
            .iter()
            .filter_map(|own| own.runs().find_map(|run| run.agent.as_deref()));
        let entries = traffic.entry_agents();
        let mut starts =
            Vec::from_iter(first_runs.filter(|agent| entries.iter().any(|entry| entry == agent)));
        starts.sort_unstable();
        let Some(&[main, ..]) = starts.chunk_by(|a, b| a == b).max_by_key(|same| same.len()) else {
            bail!(
                "these traces have no main agent, as code orders their agents, and a rehearsal cannot rebuild code. \
                 Name a router with --entry, or try the change on the app with `onefold try`"
            );
        };
        let script = request.script.as_deref();
        let rebuilt = Rebuilt::of(&recordings, main, request.model.api, script, request.config)?;
        let cases = Cases::choose(
            &sample,
            main,
            Matcher(rebuilt.system.declaration()),
            request.most_cases,
        );
        if cases.chosen.is_empty() {
            bail!(
                "no turn can be played again. One needs the user's message, the reply, every tool's arguments and \
                 result, and routes that a model chose. Export with content, as docs/traces.md shows, or use `onefold try`"
            );
        }
        if request.model.name.is_none()
            && rebuilt.system.declaration().model.name.as_deref() == Some("")
        {
            bail!("the traces name no model for {main}. Name one with --model");
        }
        // A key that was given in place of its variable's name fails here, before it can reach a file.
        request.model.connect(script)?;
        let mut model = request.model.clone();
        if model.api == Api::Anthropic && model.cache.is_none() {
            model.cache = Some(traced_cache(&recordings));
        }
        let folder = Folder::open(request.config)?;
        let saved = folder.keep(BASELINE, &rebuilt.system.clone().on_model(&model))?;
        let baseline = Side::open(BASELINE, saved, &model, &folder, &cases.chosen)?;
        Ok(Rehearsal {
            latest: RefCell::new(Latest::of(&cases.chosen, &baseline)?),
            tokens: AtomicU64::new(0),
            request,
            model,
            folder,
            rebuilt,
            cases,
            baseline,
            has_consent: Cell::new(false),
        })
    }

    fn side_for(&self, changes: &[Planned], profiles: &Profiles) -> Result<Side> {
        let Changed {
            name,
            system,
            hosts,
        } = Changed::of(self.baseline.prepared.system(), changes, profiles)?;
        let saved = self.folder.keep(&name, &system)?;
        let mut side = Side::open(&name, saved, &self.model, &self.folder, &self.cases.chosen)?;
        side.hosts = hosts;
        Ok(side)
    }

    /// Writes the changed system's files, which may then be edited, and returns their folder.
    pub fn write_side(&self, changes: &[Planned], profiles: &Profiles) -> Result<PathBuf> {
        let changed = Changed::of(self.baseline.prepared.system(), changes, profiles)?;
        self.folder.keep(&changed.name, &changed.system)?;
        Ok(self.folder.path.join(changed.name))
    }

    pub fn run(
        &self,
        changes: &[Planned],
        profiles: &Profiles,
        forecaster: &Forecaster,
        observer: &dyn Observer,
    ) -> Result<Ending> {
        let changed = self.side_for(changes, profiles)?;
        let sides = [&self.baseline, &changed];
        let cases = &self.cases.chosen;
        let scheduler = Scheduler {
            rebuilt: &self.rebuilt,
            limits: &self.request.limits,
            observer,
            tokens: &self.tokens,
            progress: Default::default(),
        };
        let mut repeats = vec![1; cases.len()];
        let mut wanted = Vec::from_iter(cases.iter().map(|case| (case, 0)));
        let mut allowance = budget::default_allowance(cases.len());
        let pairs = loop {
            let batches = lacking(&wanted, sides);
            if !batches.is_empty() && !self.has_consent.replace(true) {
                observer.consents(&self.quote(&batches.concat(), sides))?;
            }
            scheduler.run(&batches)?;
            let pairs = judge::pairs(cases, &repeats, sides);
            if scheduler.progress.stop.get().is_some() || !is_faithful(&pairs) {
                break pairs;
            }
            let doubtful = judge::judge(&pairs, self.request.margin).rerun;
            let round = budget::affordable(&doubtful, allowance, |round| 2 * round.len());
            if round.is_empty() {
                break pairs;
            }
            allowance -= 2 * round.len();
            wanted.clear();
            for (case, repeats) in cases.iter().zip(&mut repeats) {
                if round.iter().any(|index| pairs[*index].case.id == case.id) {
                    wanted.push((case, *repeats));
                    *repeats += 1;
                }
            }
        };
        self.latest
            .borrow_mut()
            .add_and_save(&changed, &self.folder)?;
        // A run that broke off on one side only may be the very harm that is looked for, so none is passed over.
        let progress = scheduler.progress;
        let stopped = progress.stop.into_inner().or(progress.failure.into_inner());
        let report = self.report(changes, &pairs, &changed, forecaster, stopped.is_some())?;
        Ok(Ending { report, stopped })
    }

    fn quote(&self, jobs: &[Job], sides: [&Side; 2]) -> Quote {
        let runs = jobs
            .iter()
            .flat_map(|job| &job.case.recording.turns[job.case.turn].runs);
        let steps = Vec::from_iter(runs.flat_map(|run| run.model_steps()));
        let named = self.request.model.name.as_deref();
        let dollars = steps.iter().map(|step| {
            let model = named.or(step.model.as_deref()).unwrap_or(UNNAMED_MODEL);
            self.request.prices.dollars(model, &step.tokens)
        });
        let mut conversations = Vec::from_iter(jobs.iter().map(|job| job.case.conversation));
        conversations.sort_unstable();
        conversations.dedup();
        Quote {
            host: self.request.model.host(),
            conversations: conversations.len(),
            runs: jobs.len(),
            tokens: steps
                .iter()
                .map(|step| Some(step.tokens.input()? + step.tokens.output?))
                .sum(),
            dollars: dollars.sum(),
            guessed_writes: self.rebuilt.guessed_writes.clone(),
            stale_folders: self.stale_folders(sides),
        }
    }

    fn folder_of(&self, side: &Side) -> String {
        let path = self.folder.path.join(&side.name);
        self.request.config.relative(&path).display().to_string()
    }

    fn stale_folders(&self, sides: [&Side; 2]) -> Vec<String> {
        let stale = sides
            .into_iter()
            .filter(|side| side.origin == Origin::Stale);
        stale.map(|side| self.folder_of(side)).collect()
    }

    /// The agents that the changes touch, and that worked in none of the turns that were played.
    fn unplayed_agents(&self, changes: &[Planned], pairs: &[Pair]) -> Vec<String> {
        let traced = &self.rebuilt.system.declaration().agents;
        let runs = pairs
            .iter()
            .flat_map(|pair| &pair.case.recording.turns[pair.case.turn].runs);
        let played = BTreeSet::from_iter(
            runs.filter_map(|run| run.agent.as_deref())
                .map(declared_name),
        );
        let mut touched = BTreeSet::from_iter(changes.iter().flat_map(|own| own.change.agents()));
        touched.retain(|agent| {
            let name = declared_name(agent);
            traced.contains_key(&name) && !played.contains(&name)
        });
        touched.into_iter().cloned().collect()
    }

    fn report(
        &self,
        changes: &[Planned],
        pairs: &[Pair],
        changed: &Side,
        forecaster: &Forecaster,
        is_cut_short: bool,
    ) -> Result<Report> {
        let cases: &[Case] = &self.cases.chosen;
        let judgement = judge::judge(pairs, self.request.margin);
        let unplayed_agents = self.unplayed_agents(changes, pairs);
        let verdict = match judgement.outcome {
            Outcome::Worse if is_faithful(pairs) => Some(Outcome::Worse),
            _ if is_cut_short => Some(Outcome::Incomplete),
            _ if !is_faithful(pairs) => None,
            Outcome::Holds if !unplayed_agents.is_empty() => Some(Outcome::Unclear),
            Outcome::Holds if (pairs.len() as f64) < least_cases(self.request.margin) => {
                Some(Outcome::Unclear)
            }
            outcome => Some(outcome),
        };
        let mut agents = judgement.worse_groups;
        agents.extend(
            judgement
                .broken
                .iter()
                .map(|index| pairs[*index].case.agent),
        );
        agents.extend(judgement.doubtful_groups);
        let side = |index, side: &Side| report::Side {
            figures: judge::figures(pairs, side, cases, &self.request.prices),
            actions: judge::mean_grade(pairs, index, |own| Some(f64::from(own.actions))),
            facts: judge::mean_grade(pairs, index, |own| own.facts),
            folder: self.folder_of(side),
            is_edited: side.origin != Origin::Rebuilt,
        };
        let forecast = forecaster.forecast(changes)?;
        Ok(Report {
            changes: changes.to_vec(),
            verdict,
            fidelity: fidelity(pairs),
            cases: pairs.len(),
            planned_cases: cases.len(),
            misses: pairs
                .iter()
                .flat_map(|pair| &pair.graded)
                .map(|runs| runs[0].misses)
                .sum(),
            margin: self.request.margin,
            before: side(BEFORE, &self.baseline),
            after: side(AFTER, changed),
            forecast: report::Forecast {
                today: forecast.today,
                after: forecast.after,
            },
            agents: agents.into_iter().map(String::from).collect(),
            differences: judge::findings(pairs, if verdict.is_some() { AFTER } else { BEFORE }),
            unplayed_agents,
            stale_folders: self.stale_folders([&self.baseline, changed]),
            model: self.request.model.name.clone(),
            unplayable_share: self.cases.unplayable_share,
            derived_schemas: Vec::from_iter(self.rebuilt.derived_schemas.iter().cloned()),
            guessed_writes: self.rebuilt.guessed_writes.clone(),
            alone: Vec::new(),
        })
    }
}

fn fidelity(pairs: &[Pair]) -> Option<f64> {
    judge::mean_grade(pairs, BEFORE, |own| Some(Graded::agreement(own)))
}

/// Repeats of a few cases say nothing of the other turns. With fewer than this, a drop of `margin` may touch none.
fn least_cases(margin: f64) -> f64 {
    (2.0 / margin).round()
}

fn is_faithful(pairs: &[Pair]) -> bool {
    fidelity(pairs).is_some_and(|fidelity| fidelity >= LEAST_FIDELITY)
}
