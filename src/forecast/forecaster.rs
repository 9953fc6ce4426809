//! Learns a system from its traces once, and then forecasts any number of changes to it.

use anyhow::Result;
use rayon::prelude::*;

use super::assumptions::Assumption;
use super::cache::{Cache, Sighting};
use super::extrapolation::{Difference, Extrapolation};
use super::meter::{Bill, Reading, Used};
use super::replay::replay;
use super::report::{AgentShare, Figures, Forecast, Hazards, Passing, Range, Shift};
use super::roles;
use super::script::{Agent, Call, Script, ScriptWriter};
use super::system::{Planned, System, Traced};
use super::tariff::{Tariff, USUAL_RATIOS};
use super::timing::Timing;
use super::today::Today;
use crate::config::Price;
use crate::prices::{Billed, Prices, UNNAMED_MODEL};
use crate::recording::Recording;
use crate::trace::Traffic;

/// A smaller share of the bill is not worth a sentence.
const WORTH_SAYING: f64 = 0.01;

/// A sampled conversation, and how many of the traffic's it stands for.
pub struct Weighted<'a> {
    pub recording: &'a Recording,
    pub weight: f64,
}

pub struct Forecaster {
    pub(super) traced: Traced,
    main: Option<Agent>,
    pub(super) scripts: Vec<Script>,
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

    /// Whether the user gave every model's price.
    pub fn has_given_prices(&self) -> bool {
        self.tariff.is_given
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
                for call in run.calls.iter().filter(|call| call.only_passes_work()) {
                    passing += self.as_recorded(call) * script.weight;
                }
                if is_waited_for
                    && let Some((report, earlier)) = run.calls.split_last()
                    && report.actions.is_empty()
                {
                    let findings = earlier.last().map_or(0.0, |call| call.growth);
                    passing += self.without_findings(report, findings) * script.weight;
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

    /// What a report used, apart from reading the last tool results, which any agent would have to read.
    fn without_findings(&self, report: &Call, findings: f64) -> Used {
        let unread = (report.input - report.cache_read).max(0.0);
        let findings = findings.min(unread);
        let billed = Billed {
            input: findings,
            read: 0.0,
            written: findings.min(report.cache_write),
            output: 0.0,
        };
        self.as_recorded(report) - Used::of(0.0, billed, self.prices[report.model])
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

    /// How far `changes` move the figures. It is the quick part of [`Forecaster::forecast`].
    pub fn shift(&self, changes: &[Planned]) -> Result<Shift> {
        let system = self.traced.after(changes)?;
        let readings = self.replay_all(&system, &self.cache, &self.prices);
        Ok(self.extrapolation().shift(&self.differences(&readings)))
    }

    pub fn forecast(&self, changes: &[Planned]) -> Result<Forecast> {
        let system = self.traced.after(changes)?;
        let readings = self.replay_all(&system, &self.cache, &self.prices);
        let differences = self.differences(&readings);
        let extrapolation = self.extrapolation();
        let after = self.today.used + extrapolation.moved(&differences);
        let error = extrapolation.error(&differences);
        let today = extrapolation.known_after(&differences);
        let shift = extrapolation.shift(&differences);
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
            hazards: self.hazards(&system, &differences),
            assumptions: self.assumptions(changes, &system, &readings)?,
        })
    }

    pub(super) fn hazards(&self, system: &System, differences: &[Difference]) -> Hazards {
        let contexts = differences.iter().map(|own| own.after.main_context);
        Hazards {
            serial_share: self.extrapolation().serial_share(differences),
            main_tools: self.main.map_or(0, |main| system.members[main].tools),
            largest_context: contexts.reduce(f64::max).filter(|tokens| *tokens > 0.0),
        }
    }

    pub(super) fn replay(&self, script: &Script, system: &System) -> Reading {
        self.replay_with(script, system, &self.cache, &self.prices)
    }

    fn replay_with(
        &self,
        script: &Script,
        system: &System,
        cache: &Cache,
        prices: &[Price],
    ) -> Reading {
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
    }

    fn replay_all(&self, system: &System, cache: &Cache, prices: &[Price]) -> Vec<Reading> {
        /// Fewer scripts than this are not worth a thread.
        const BATCH: usize = 64;
        self.scripts
            .par_iter()
            .with_min_len(BATCH)
            .map(|script| self.replay_with(script, system, cache, prices))
            .collect()
    }

    pub(super) fn extrapolation(&self) -> Extrapolation<'_> {
        let weights = self.scripts.iter().map(|script| script.weight);
        Extrapolation {
            today: &self.today,
            recorded: self.recorded,
            total_weight: weights.sum::<f64>().max(1.0),
        }
    }

    /// `readings` are the replays of every script.
    fn differences(&self, readings: &[Reading]) -> Vec<Difference> {
        let pairs = readings.iter().zip(&self.unchanged).zip(&self.scripts);
        let differences = pairs.map(|((&after, &before), script)| Difference {
            weight: script.weight,
            before,
            after,
        });
        differences.collect()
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
        let cost = |readings| self.extrapolation().moved(&self.differences(readings)).cost;
        (cost(readings) - cost(&with_cache)) / self.today.used.cost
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
