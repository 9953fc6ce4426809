//! Learns a system from its traces once, and then forecasts any number of changes to it.

use anyhow::Result;
use rayon::prelude::*;

use super::assumptions::Assumption;
use super::cache::{Cache, Sighting};
use super::meter::{Bill, Reading, Used};
use super::replay::replay;
use super::report::{AgentShare, Figures, Forecast, Hazards, Passing, Range, Shift};
use super::roles;
use super::script::{Agent, Call, Script, ScriptWriter};
use super::system::{Planned, System, Traced};
use super::tariff::{Tariff, USUAL_RATIOS};
use super::timing::Timing;
use super::today::Today;
use crate::change::{Change, How};
use crate::config::Price;
use crate::prices::{Billed, Prices, UNNAMED_MODEL};
use crate::recording::Recording;
use crate::trace::Traffic;

/// The error of the method on changes that were measured: 3 points, or a quarter of the change.
const LEAST_ERROR: f64 = 0.03;
const ERROR_OF_CHANGE: f64 = 0.25;
const STANDARD_ERRORS: f64 = 1.96;
/// A smaller share of the bill is not worth a sentence.
const WORTH_SAYING: f64 = 0.01;

/// A sampled conversation, and how many of the traffic's it stands for.
pub struct Weighted<'a> {
    pub recording: &'a Recording,
    pub weight: f64,
}

pub struct Forecaster {
    traced: Traced,
    main: Option<Agent>,
    scripts: Vec<Script>,
    /// By the scripts' models.
    prices: Vec<Price>,
    tariff: Tariff,
    price_caveats: Vec<String>,
    cache: Cache,
    timing: Timing,
    today: Today,
    conversations: u64,
    /// What the sampled conversations were recorded to use, weighted.
    recorded: Used,
    /// The replay of each script with no change.
    unchanged: Vec<Reading>,
}

impl Forecaster {
    /// `seconds` is the mean time of the traffic's `conversations`.
    pub fn new(
        traffic: &Traffic,
        sample: &[Weighted],
        conversations: u64,
        seconds: Option<f64>,
        prices: Prices,
    ) -> Self {
        let mut writer = ScriptWriter::new(&traffic.agents);
        let write = |own: &Weighted| writer.write(own.recording, own.weight);
        let mut scripts: Vec<_> = sample.iter().map(write).collect();
        let main = roles::main_agent(traffic, &scripts);
        let recordings = Vec::from_iter(sample.iter().map(|own| own.recording));
        let traced = roles::traced(traffic, &recordings, &scripts, main);
        for run in scripts
            .iter_mut()
            .flat_map(|script| script.turns.iter_mut().flatten())
        {
            run.logged_caller = traced.host[run.agent].filter(|_| run.calls.is_empty());
        }
        let paid_for = traffic
            .spending
            .iter()
            .filter(|own| own.spent.input + own.spent.output > 0);
        let tariff = Tariff::new(prices, paid_for.clone().map(|own| &*own.model));
        let used = paid_for.map(|own| (&*own.model, own.spent.tokens()));
        let price_of =
            |model: &Option<String>| tariff.price_of(model.as_deref().unwrap_or(UNNAMED_MODEL));
        let prices: Vec<_> = writer.models.iter().map(price_of).collect();
        let unchanged = traced.unchanged();
        let mut sightings = Vec::<Sighting>::new();
        for script in &scripts {
            replay(script, &traced, &unchanged, &mut sightings);
        }
        let mut forecaster = Forecaster {
            today: Today::of(traffic, conversations, seconds, &tariff),
            price_caveats: tariff
                .prices()
                .caveats(used.filter(|_| tariff.is_in_dollars())),
            cache: Cache::seen_in(&sightings, &unchanged),
            timing: Timing::seen_in(&scripts, prices.len()),
            recorded: recorded(sample, &tariff),
            unchanged: Vec::new(),
            traced,
            main,
            scripts,
            prices,
            tariff,
            conversations,
        };
        forecaster.unchanged =
            forecaster.replay_all(&unchanged, &forecaster.cache, &forecaster.prices);
        forecaster
    }

    pub fn today(&self) -> Figures {
        self.today.known(self.today.used)
    }

    /// The models that need a price before the bill can be given in dollars.
    pub fn unpriced_models(&self) -> Vec<String> {
        self.tariff.unpriced.iter().cloned().collect()
    }

    /// What keeps the dollars from being exact.
    pub fn price_caveats(&self) -> &[String] {
        &self.price_caveats
    }

    /// `None` is for the calls that no agent owns.
    pub fn share_of(&self, agent: Option<&str>) -> Option<AgentShare> {
        let number = agent.map(|name| self.traced.names.iter().position(|own| own == name));
        let total = self
            .today
            .by_agent
            .get(&number.map_or(Some(None), |own| own.map(Some))?)?;
        let cost = total.cost / self.conversations as f64;
        (self.today.has_tokens && self.today.used.cost > 0.0).then(|| AgentShare {
            bill_share: cost / self.today.used.cost,
            dollars: self.today.has_dollars.then_some(cost),
        })
    }

    pub fn passing(&self) -> Passing {
        let mut passing = Used::default();
        for script in &self.scripts {
            for (run, is_waited_for) in script.runs() {
                let report = run
                    .calls
                    .last()
                    .filter(|last| is_waited_for && last.actions.is_empty());
                let routing = run.calls.iter().filter(|call| call.only_passes_work());
                for call in routing.chain(report) {
                    passing += self.as_recorded(call) * script.weight;
                }
            }
        }
        let share = |is_known: bool, part: f64, whole: f64| {
            (is_known && whole > 0.0).then(|| (part / whole).min(1.0))
        };
        let Today {
            has_calls,
            has_tokens,
            has_seconds,
            ..
        } = self.today;
        Passing {
            calls_share: share(has_calls, passing.calls, self.recorded.calls),
            time_share: share(
                has_calls && has_seconds,
                passing.seconds,
                self.recorded.seconds,
            ),
            bill_share: share(has_tokens, passing.cost, self.recorded.cost),
        }
    }

    fn as_recorded(&self, call: &Call) -> Used {
        let billed = Billed {
            input: call.input,
            read: call.cache_read,
            written: call.cache_write,
            output: call.output,
        };
        Used {
            seconds: call.seconds.unwrap_or(0.0),
            ..Used::of(1.0, billed, self.prices[call.model])
        }
    }

    /// The way to make `change`, on top of `earlier`, that gains most in bill and time together. `how` overrules it.
    pub fn plan(&self, earlier: &[Planned], change: &Change, how: Option<How>) -> Result<Planned> {
        let planned = |how| Planned {
            change: change.clone(),
            how,
        };
        if !matches!(change, Change::Fold(_)) {
            return self.traced.agents_in(change).map(|_| planned(None));
        }
        let loss = |how| -> Result<f64> {
            let shift = self.shift(&[earlier, &[planned(Some(how))]].concat())?;
            Ok(shift.bill_share.unwrap_or(0.0) + shift.time_share.unwrap_or(0.0))
        };
        let how = match how {
            Some(how) => self.traced.agents_in(change).map(|_| how)?,
            None if loss(How::Skill)? < loss(How::Inline)? => How::Skill,
            None => How::Inline,
        };
        Ok(planned(Some(how)))
    }

    /// How far `changes` move the figures. It is the quick part of [`Forecaster::forecast`].
    pub fn shift(&self, changes: &[Planned]) -> Result<Shift> {
        let system = self.traced.after(changes)?;
        Ok(self.shift_of(&self.replay_all(&system, &self.cache, &self.prices)))
    }

    pub fn forecast(&self, changes: &[Planned]) -> Result<Forecast> {
        let system = self.traced.after(changes)?;
        let readings = self.replay_all(&system, &self.cache, &self.prices);
        let moved = self.moved(&readings);
        let after = self.today.used + moved;
        let error = self.error(&readings, moved);
        let today = self.known_after(&readings);
        let shift = self.shift_of(&readings);
        let contexts = readings.iter().map(|own| own.main_context);
        Ok(Forecast {
            changes: changes.to_vec(),
            today: self.today(),
            after: today.known(after),
            range: Range {
                low: today.known(after - error),
                high: today.known(after + error),
                bill_share_error: shift.bill_share.map(|_| error.cost / today.used.cost),
            },
            shift,
            hazards: Hazards {
                serial_share: self.mean(|index| f64::from(readings[index].has_serial_runs)),
                main_tools: self.main.map_or(0, |main| system.members[main].tools),
                largest_context: contexts.reduce(f64::max).filter(|tokens| *tokens > 0.0),
            },
            assumptions: self.assumptions(changes, &system, &readings)?,
        })
    }

    fn replay_all(&self, system: &System, cache: &Cache, prices: &[Price]) -> Vec<Reading> {
        /// Fewer scripts than this are not worth a thread.
        const BATCH: usize = 64;
        let replay_one = |script| {
            let mut bill = Bill {
                system,
                cache,
                timing: &self.timing,
                prices,
                main: self.main,
                reading: Reading::default(),
            };
            bill.reading.used.seconds = replay(script, &self.traced, system, &mut bill);
            bill.reading
        };
        self.scripts
            .par_iter()
            .with_min_len(BATCH)
            .map(replay_one)
            .collect()
    }

    fn total_weight(&self) -> f64 {
        self.scripts
            .iter()
            .map(|script| script.weight)
            .sum::<f64>()
            .max(1.0)
    }

    fn mean(&self, of_script: impl Fn(usize) -> f64) -> f64 {
        let scripts = self.scripts.iter().enumerate();
        scripts
            .map(|(index, script)| script.weight * of_script(index))
            .sum::<f64>()
            / self.total_weight()
    }

    /// What turns a weighted sum over the sample into a mean for the traffic. Scaling the sample's own recorded sum to
    /// the true mean takes out much of its luck.
    fn scale(&self) -> Used {
        let by_weight = 1.0 / self.total_weight();
        let scale = |today: f64, recorded: f64| {
            if today > 0.0 && recorded > 0.0 {
                today / recorded
            } else {
                by_weight
            }
        };
        self.today.used.zip(self.recorded, scale)
    }

    fn differences(&self, readings: &[Reading]) -> impl Iterator<Item = (f64, Used)> {
        let pairs = readings.iter().zip(&self.unchanged).zip(&self.scripts);
        pairs.map(|((after, before), script)| (script.weight, after.used - before.used))
    }

    fn moved(&self, readings: &[Reading]) -> Used {
        let mut sum = Used::default();
        for (weight, difference) in self.differences(readings) {
            sum += difference * weight;
        }
        sum.zip(self.scale(), |sum, scale| sum * scale)
    }

    /// Today's figures, of which tokens are no longer known once calls go that were never recorded.
    fn known_after(&self, readings: &[Reading]) -> Today {
        let are_recorded = !readings.iter().any(|own| own.lost_unrecorded_calls);
        Today {
            has_tokens: self.today.has_tokens && are_recorded,
            has_dollars: self.today.has_dollars && are_recorded,
            by_agent: Default::default(),
            ..self.today
        }
    }

    fn shift_of(&self, readings: &[Reading]) -> Shift {
        let moved = self.moved(readings);
        let today = self.known_after(readings);
        let has_seconds = today.has_seconds && today.used.seconds > 0.0;
        let context =
            self.mean(|index| readings[index].main_context - self.unchanged[index].main_context);
        Shift {
            model_calls: moved.calls,
            seconds: has_seconds.then_some(moved.seconds),
            dollars: today.has_dollars.then_some(moved.cost),
            bill_share: (today.has_tokens && today.used.cost > 0.0)
                .then(|| moved.cost / today.used.cost),
            time_share: has_seconds.then(|| moved.seconds / today.used.seconds),
            main_context_tokens: today.has_tokens.then_some(context),
        }
    }

    /// The error of the method, and that of the sample.
    fn error(&self, readings: &[Reading], moved: Used) -> Used {
        let mut variance = Used::default();
        let mut mean = Used::default();
        for (weight, difference) in self.differences(readings) {
            mean += difference * (weight / self.total_weight());
        }
        for (weight, difference) in self.differences(readings) {
            variance +=
                difference.zip(mean, |own, mean| (own - mean).powi(2)) * (weight * (weight - 1.0));
        }
        let mut error = variance.zip(self.scale(), |variance, scale| {
            STANDARD_ERRORS * variance.max(0.0).sqrt() * scale
        });
        error += moved.zip(self.today.used, |moved, today| {
            if moved == 0.0 {
                0.0
            } else {
                (LEAST_ERROR * today).max(ERROR_OF_CHANGE * moved.abs())
            }
        });
        error
    }

    /// The share of today's bill that `cache` would save on `system`, whose replay is `readings`.
    fn saved_by(
        &self,
        cache: &Cache,
        prices: &[Price],
        system: &System,
        readings: &[Reading],
    ) -> f64 {
        let with_cache = self.replay_all(system, cache, prices);
        (self.moved(readings).cost - self.moved(&with_cache).cost) / self.today.used.cost
    }

    fn assumptions(
        &self,
        changes: &[Planned],
        system: &System,
        readings: &[Reading],
    ) -> Result<Vec<String>> {
        let today = &self.today;
        let mut assumptions = Vec::new();
        if !changes.is_empty() {
            assumptions.push(Assumption::SameBehaviour);
            if (self.scripts.len() as u64) < self.conversations {
                assumptions.push(Assumption::Sampled {
                    read: self.scripts.len(),
                    of: self.conversations,
                });
            }
        }
        if !today.has_calls {
            assumptions.push(Assumption::NoModelCalls);
        } else if !today.has_tokens {
            assumptions.push(Assumption::NoTokens);
        } else {
            assumptions.extend(self.about_caching(system, readings));
            assumptions.extend(self.about_content(changes)?);
            if today.uncounted_calls > 0 {
                assumptions.push(Assumption::UncountedCalls(today.uncounted_calls));
            }
            if !self.tariff.is_in_dollars() {
                assumptions.push(Assumption::NoPrices(self.unpriced_models()));
            }
        }
        if !today.has_seconds {
            assumptions.push(Assumption::NoClock);
        }
        let sentences = assumptions.iter().map(Assumption::sentence);
        Ok(sentences
            .chain(self.price_caveats.iter().cloned())
            .collect())
    }

    fn about_caching(&self, system: &System, readings: &[Reading]) -> Vec<Assumption> {
        let Some(hit_rate) = self.cache.hit_rate() else {
            let with_cached_price = |price: &Price| Price {
                cached: price
                    .cached
                    .or(USUAL_RATIOS.cached.map(|ratio| ratio * price.input)),
                ..*price
            };
            let prices = Vec::from_iter(self.prices.iter().map(with_cached_price));
            let saves = self.saved_by(&Cache::usual(), &prices, system, readings);
            return Vec::from_iter(
                (saves >= WORTH_SAYING).then_some(Assumption::NoCaching { saves }),
            );
        };
        let mut assumptions = vec![Assumption::Caching {
            hit_rate,
            minimum: self.cache.minimum(),
        }];
        let mut reordered = self.cache.clone();
        reordered.varying_lines_last = true;
        let saves = self.saved_by(&reordered, &self.prices, system, readings);
        if saves >= WORTH_SAYING {
            assumptions.push(Assumption::VaryingLines { saves });
        }
        assumptions
    }

    fn about_content(&self, changes: &[Planned]) -> Result<Option<Assumption>> {
        let mut lacking = Vec::new();
        for planned in changes {
            for agent in self.traced.agents_in(&planned.change)? {
                let name = &self.traced.names[agent];
                if !self.traced.equipment[agent].has_content && !lacking.contains(name) {
                    lacking.push(name.clone());
                }
            }
        }
        Ok((!lacking.is_empty()).then_some(Assumption::NoContent(lacking)))
    }
}

/// The weighted sum of what the sampled conversations used, counted as [`Today`] counts all of them.
fn recorded(sample: &[Weighted], tariff: &Tariff) -> Used {
    let mut sum = Used::default();
    for Weighted { recording, weight } in sample {
        for step in recording.runs().flat_map(|run| run.model_steps()) {
            let billed = Billed::of(&step.tokens);
            let price = tariff.price_of(step.model.as_deref().unwrap_or(UNNAMED_MODEL));
            sum += Used::of(step.calls as f64, billed, price) * *weight;
        }
        for turn in &recording.turns {
            let times = || turn.runs.iter().filter_map(|run| run.times);
            let start = times().map(|times| times.start).min();
            let length = times()
                .map(|times| times.end)
                .max()
                .zip(start)
                .map(|(end, start)| end - start);
            sum.seconds += length.unwrap_or(0) as f64 / 1e9 * weight;
        }
    }
    sum
}
