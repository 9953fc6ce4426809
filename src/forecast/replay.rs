//! Takes a script's steps as a changed system would have taken them.

use smallvec::SmallVec;

use super::script::{Action, ActionKind, Agent, Call, Model, Script, ScriptRun};
use super::system::{System, Traced};

/// The tokens that a model writes to load a skill.
const LOAD_SKILL: f64 = 15.0;
/// The tokens of a brief that was not recorded.
const BRIEF: f64 = 60.0;

/// Where the start of a call's input was sent before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reuse {
    SameTurn,
    /// The user has written since, so a cache may have expired.
    EarlierTurn,
    OtherConversations,
}

/// One model call of the replay.
pub struct Played<'a> {
    pub agent: Agent,
    pub model: Model,
    pub input: f64,
    pub output: f64,
    pub reuse: Reuse,
    /// How much of the input that is, where it was this conversation.
    pub reused: f64,
    /// The recorded call that it stands for, or is like.
    pub like: &'a Call,
}

/// Counts the calls of a replay.
pub trait Meter {
    /// Returns the seconds that the call takes.
    fn call(&mut self, call: &Played) -> f64;
    /// Counts calls that were not recorded and that the change does away with. A wait may show their time.
    fn unrecorded_calls_go(&mut self, calls: f64, are_timed: bool);
    /// Counts runs that overlapped, and no longer do.
    fn runs_become_serial(&mut self) {}
}

/// One history of messages in the changed system.
#[derive(Default)]
struct History {
    /// The tokens that it holds beyond what the recorded call's history did.
    extra: f64,
    /// Its size at the next call, where a call that goes has settled that.
    next: Option<f64>,
    /// Its size after the latest call's reply and results.
    end: f64,
    /// Output that the next answer has to carry, since a report before it was not written.
    owed: f64,
    /// For each agent, the input of its latest call and that call's turn.
    sent: SmallVec<Sent, 4>,
    skills: SmallVec<Agent, 4>,
    /// Each lookup, with the recorded history that it was made in.
    lookups: Vec<(u64, u32)>,
}

#[derive(Clone, Copy)]
struct Sent {
    agent: Agent,
    input: f64,
    turn: usize,
}

/// Where a run is played.
#[derive(Clone, Copy)]
struct Setting {
    /// Numbers the history that it had in the recording.
    recorded_history: u32,
    /// Whoever works next is now the same agent, so a last call that only reports or hands over is not made.
    works_on: bool,
}

struct Player<'a, M> {
    traced: &'a Traced,
    system: &'a System,
    meter: &'a mut M,
    turn: usize,
    histories: u32,
    /// The agents that have made a call in this conversation, whose whole prompt is then cached.
    warm: SmallVec<Agent, 8>,
}

/// Returns the seconds of the conversation's model calls and tools. Only the difference of two replays means anything.
pub fn replay(script: &Script, traced: &Traced, system: &System, meter: &mut impl Meter) -> f64 {
    let mut player = Player {
        traced,
        system,
        meter,
        turn: 0,
        histories: 0,
        warm: SmallVec::new(),
    };
    let mut history = History::default();
    let mut seconds = 0.0;
    for (turn, runs) in script.turns.iter().enumerate() {
        player.turn = turn;
        history.next = None;
        let setting = Setting {
            recorded_history: 0,
            works_on: false,
        };
        seconds += player.sequence(runs, &mut history, setting);
    }
    seconds
}

impl<M: Meter> Player<'_, M> {
    fn becomes(&self, agent: Agent) -> Agent {
        self.system.members[agent].becomes
    }

    /// Whether two agents of the recording are now one.
    fn are_joined(&self, a: Agent, b: Agent) -> bool {
        a != b && self.becomes(a) == self.becomes(b)
    }

    fn recorded_history(&self, run: &ScriptRun, call: &Call) -> f64 {
        call.input - self.traced.equipment[run.agent].tokens()
    }

    fn new_setting(&mut self, works_on: bool) -> Setting {
        self.histories += 1;
        Setting {
            recorded_history: self.histories,
            works_on,
        }
    }

    /// Runs that follow one another in one history.
    fn sequence(&mut self, runs: &[ScriptRun], history: &mut History, setting: Setting) -> f64 {
        let mut seconds = 0.0;
        for (index, run) in runs.iter().enumerate() {
            let before = index.checked_sub(1).map(|before| &runs[before]);
            if run.calls.is_empty() {
                seconds += self.logged_run(run, before);
                continue;
            }
            if !run.continues && history.next.is_none() {
                *history = History {
                    owed: history.owed,
                    ..History::default()
                };
            }
            let next = runs.get(index + 1);
            let faces_user = setting.recorded_history == 0;
            if faces_user && self.system.members[self.becomes(run.agent)].is_tool {
                seconds += self.as_tool(run, before.is_some(), next.is_some(), history);
                continue;
            }
            let works_on = next.map_or(setting.works_on, |next| {
                self.are_joined(run.agent, next.agent)
            });
            seconds += self.load_skill(run, history);
            seconds += self.run(
                run,
                history,
                Setting {
                    works_on,
                    ..setting
                },
            );
        }
        seconds
    }

    /// A run of which only the call is known cost a brief, a report, and the wait before it.
    fn logged_run(&mut self, run: &ScriptRun, before: Option<&ScriptRun>) -> f64 {
        let mut others = run
            .logged_caller
            .into_iter()
            .chain(before.map(|before| before.agent));
        let wait = run.wait.unwrap_or(0.0);
        if !others.any(|other| self.are_joined(run.agent, other)) {
            return wait;
        }
        let skill_of = |run: &ScriptRun| self.system.members[run.agent].skill;
        let loads_skill = skill_of(run).is_some() && skill_of(run) != before.and_then(skill_of);
        let calls = if loads_skill { 1.0 } else { 2.0 };
        self.meter.unrecorded_calls_go(calls, run.wait.is_some());
        if loads_skill { wait } else { 0.0 }
    }

    fn load_skill(&mut self, run: &ScriptRun, history: &mut History) -> f64 {
        let Some(skill) = self.system.members[run.agent].skill else {
            return 0.0;
        };
        if history.skills.contains(&skill.of) {
            return 0.0;
        }
        history.skills.push(skill.of);
        let size = self.size_at(run, &run.calls[0], history);
        history.next = Some(size + LOAD_SKILL + skill.tokens);
        self.play(run.agent, &run.calls[0], size, LOAD_SKILL, history)
    }

    /// The size of the history at a call.
    fn size_at(&self, run: &ScriptRun, call: &Call, history: &mut History) -> f64 {
        let recorded = self.recorded_history(run, call);
        if let Some(settled) = history.next.take() {
            history.extra = settled - recorded;
        }
        recorded + history.extra
    }

    fn run(&mut self, run: &ScriptRun, history: &mut History, setting: Setting) -> f64 {
        let mut seconds = 0.0;
        // The history of a merged agent that goes straight on to the next delegation's work.
        let mut merged = None;
        for (index, call) in run.calls.iter().enumerate() {
            let next_call = run.calls.get(index + 1);
            let size = self.size_at(run, call, history);
            let ends_early = next_call.is_none() && setting.works_on;
            let (gone, kept): (SmallVec<_, 4>, SmallVec<_, 4>) = call
                .actions
                .iter()
                .partition(|action| self.is_needless(action, run, history, setting, ends_early));
            let is_made = if call.actions.is_empty() {
                !ends_early
            } else {
                !kept.is_empty()
            };
            let kept_share = match (gone.is_empty(), is_made) {
                (true, true) => 1.0,
                _ => kept.iter().map(|action| action.share).sum(),
            };
            let mut end = size + call.growth * kept_share;
            if merged.is_some() {
                end -= call.output;
            } else if is_made {
                let mut output =
                    call.output * (kept.len().max(1) as f64 / call.actions.len().max(1) as f64);
                if call.actions.is_empty() {
                    output += std::mem::take(&mut history.owed);
                }
                seconds += self.play(run.agent, call, size, output, history);
            }
            let is_changed = !gone.is_empty() || !is_made || merged.is_some();
            let goes_on = next_call.is_some_and(|next| self.is_one_job(call, next, run));
            seconds += self.take_actions(&kept, &mut merged, goes_on, history, setting);

            let mut folded = 0;
            for action in gone {
                if let ActionKind::Delegation(runs) = &action.kind {
                    history.next = Some(end);
                    let inner = self.new_setting(next_call.is_some() || setting.works_on);
                    seconds += self.sequence(runs, history, inner);
                    end = history.next.unwrap_or(history.end);
                    folded += 1;
                }
            }
            if folded > 0 && folded + kept.len() > 1 {
                self.meter.runs_become_serial();
            }
            history.end = end;
            history.next = is_changed.then_some(end);
        }
        seconds
    }

    /// Whether the changed agent has no need to make this tool call.
    fn is_needless(
        &self,
        action: &Action,
        run: &ScriptRun,
        history: &History,
        setting: Setting,
        ends_early: bool,
    ) -> bool {
        match &action.kind {
            ActionKind::Handoff => ends_early,
            ActionKind::Delegation(runs) => runs.first().is_some_and(|called| {
                !called.calls.is_empty() && self.are_joined(run.agent, called.agent)
            }),
            // A lookup that an agent repeated with the answer before its eyes is one that it must repeat.
            ActionKind::Tool(lookup) => {
                let mut earlier = history
                    .lookups
                    .iter()
                    .filter(|(own, _)| Some(*own) == *lookup);
                let first = earlier.next();
                first.is_some()
                    && first
                        .into_iter()
                        .chain(earlier)
                        .all(|(_, made_in)| *made_in != setting.recorded_history)
            }
        }
    }

    /// Whether two calls in a row each only send for an agent, and a merge has made those two one.
    fn is_one_job(&self, call: &Call, next: &Call, caller: &ScriptRun) -> bool {
        let sole_callee = |call: &Call| match &call.actions[..] {
            [
                Action {
                    kind: ActionKind::Delegation(runs),
                    ..
                },
            ] => runs
                .first()
                .filter(|run| !run.calls.is_empty())
                .map(|run| run.agent),
            _ => None,
        };
        let callees = sole_callee(call).zip(sole_callee(next));
        callees.is_some_and(|(a, b)| self.are_joined(a, b) && !self.are_joined(a, caller.agent))
    }

    /// The tool calls of one reply run at the same time.
    fn take_actions(
        &mut self,
        actions: &[&Action],
        merged: &mut Option<History>,
        goes_on: bool,
        history: &mut History,
        setting: Setting,
    ) -> f64 {
        let mut slowest: f64 = 0.0;
        for action in actions {
            let seconds = match &action.kind {
                ActionKind::Delegation(runs) => {
                    let mut own = merged.take().unwrap_or_default();
                    let inner = self.new_setting(goes_on);
                    let seconds = self.sequence(runs, &mut own, inner);
                    if goes_on {
                        let report = runs.last().and_then(|run| run.calls.last());
                        own.owed += report.map_or(0.0, |call| call.output);
                        *merged = Some(own);
                    }
                    seconds
                }
                ActionKind::Tool(lookup) => {
                    history
                        .lookups
                        .extend(lookup.map(|own| (own, setting.recorded_history)));
                    action.seconds
                }
                ActionKind::Handoff => 0.0,
            };
            slowest = slowest.max(seconds);
        }
        slowest
    }

    /// A run that faced the user is now called by the main agent, which then gives the answer.
    fn as_tool(
        &mut self,
        run: &ScriptRun,
        was_sent_for: bool,
        hands_on: bool,
        history: &mut History,
    ) -> f64 {
        let first = &run.calls[0];
        let last = &run.calls[run.calls.len() - 1];
        let main = self.traced.host[run.agent].unwrap_or(run.agent);
        let size = self.size_at(run, first, history);
        let mut seconds = 0.0;
        if !was_sent_for {
            seconds += self.play(main, first, size, BRIEF, history);
        }
        let mut own = History {
            next: Some(BRIEF),
            ..History::default()
        };
        let inner = self.new_setting(false);
        seconds += self.run(run, &mut own, inner);
        let mut end = size + BRIEF + last.output;
        if !hands_on {
            seconds += self.play(main, last, end, last.output, history);
            end += last.output;
        }
        history.extra = end - (self.recorded_history(run, last) + last.growth);
        seconds
    }

    /// One call by whoever now does `agent`'s work, on a history of `size` tokens.
    fn play(
        &mut self,
        agent: Agent,
        like: &Call,
        size: f64,
        output: f64,
        history: &mut History,
    ) -> f64 {
        let now = self.becomes(agent);
        let member = &self.system.members[now];
        let is_own_call = self.traced.equipment[now].model == Some(like.model) || now == agent;
        // A call whose tokens are unknown stays so.
        let input = if like.input > 0.0 {
            (member.carries + size).max(0.0)
        } else {
            0.0
        };
        let latest = history.sent.iter().position(|sent| sent.agent == now);
        let (reuse, reused) = match latest.map(|index| history.sent.swap_remove(index)) {
            Some(sent) if sent.turn == self.turn => (Reuse::SameTurn, sent.input),
            Some(sent) => (Reuse::EarlierTurn, sent.input),
            None if self.warm.contains(&now) => (Reuse::EarlierTurn, member.carries),
            None => (Reuse::OtherConversations, 0.0),
        };
        history.sent.push(Sent {
            agent: now,
            input,
            turn: self.turn,
        });
        if !self.warm.contains(&now) {
            self.warm.push(now);
        }
        self.meter.call(&Played {
            agent: now,
            model: member.model.filter(|_| !is_own_call).unwrap_or(like.model),
            input,
            output,
            reuse,
            reused: reused.min(input),
            like,
        })
    }
}
