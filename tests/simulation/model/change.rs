//! The rules of freshness, and what a change does to files and stamps.

use std::collections::BTreeSet;

use fileward::OnStale;

use super::{Done, Model, Refusal, Stamp, Transition};
use crate::call::{Deed, File, Meaning, Part, Section, Version, Who};
use crate::text::{Line, Matched, Splice, Text};

/// What the caller knows of a file after its own change.
#[derive(Clone)]
pub(super) enum Knows {
    NothingNew,
    /// The file as it is now.
    Current {
        whole: bool,
    },
    /// The text that it saw with its own change, which was merged into another.
    View {
        text: Text,
        whole: bool,
    },
}

/// A change that has been worked out.
#[derive(Clone)]
pub(super) struct Plan {
    pub effects: Vec<Effect>,
    /// An index into the history.
    pub undoes: Option<usize>,
}

#[derive(Clone)]
pub(super) struct Effect {
    pub transition: Transition,
    pub knows: Knows,
    pub whole_version: bool,
    /// The text that it was made from, which a dry run's version names.
    pub rests_on: Option<Text>,
    pub rests_on_whole: bool,
}

impl Effect {
    fn version(&self, dry_run: bool) -> Option<Meaning> {
        let text = |side: &Option<(File, Text)>| side.clone().map(|side| side.1);
        if !dry_run {
            return text(&self.transition.after).map(|it| Meaning::new(it, self.whole_version));
        }
        let seen = Meaning::new(self.rests_on.clone().unwrap_or_default(), self.rests_on_whole);
        Some(Meaning { shown_on: Some(text(&self.transition.before)), ..seen })
    }
}

/// What a caller must have seen of a file that exists.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nothing,
    Some,
    All,
}

/// The text that a change is made from.
struct Basis {
    text: Text,
    whole_stamp: bool,
    whole_version: bool,
}

impl Model {
    pub(super) fn plan_change(&mut self, who: Who, parts: &[Part]) -> Result<Plan, Vec<Refusal>> {
        let (mut effects, mut refusals) = (Vec::new(), Vec::new());
        for part in parts {
            let part = &self.with_version_placed(part, &mut refusals);
            match self.effect(who, part) {
                Ok(effect) => effects.push(effect),
                Err(refusal) => refusals.push(refusal),
            }
        }
        if refusals.is_empty() { Ok(Plan { effects, undoes: None }) } else { Err(refusals) }
    }

    /// A version under a move's destination is the source's if nothing is there, or if it fits.
    fn with_version_placed(&self, part: &Part, refusals: &mut Vec<Refusal>) -> Part {
        let file = part.destination().file;
        let fits = |it: &Version| it.meaning.shown_on == Some(self.text(part.path.file).cloned());
        let version = part.version.as_ref().filter(|it| it.is_under_destination && !fits(it));
        let Some((version, now)) = version.zip(self.text(file)) else { return part.clone() };
        let offer = Some((file, Meaning::new(now.clone(), version.meaning.whole).into()));
        refusals.push(Refusal { offer, may_offer_nothing: true, .."stale".into() });
        Part { version: None, ..part.clone() }
    }

    fn effect(&mut self, who: Who, part: &Part) -> Result<Effect, Refusal> {
        let (file, destination, deed) = (part.path.file, part.destination().file, &part.deed);
        [file, destination].into_iter().try_for_each(|file| self.require_held(file))?;
        let now = self.text(file).cloned();
        let meaning = part.version.as_ref().map(|it| &it.meaning);
        if now.is_some() && meaning.is_some_and(Meaning::is_missing) {
            return Err("stale".into());
        }
        if now.is_some() && matches!(deed, Deed::Section(Section::Add(_))) {
            return Err("exists".into());
        }

        let need = need(deed);
        let basis = self.basis(who, part, need);
        if now.is_some() {
            require_read(who, part, need, basis.as_ref())?;
        }
        let content = if let Deed::Write(content) = deed { Some(content) } else { None };
        let is_as_shown = meaning.and_then(|it| it.shown_on.as_ref()).map(|text| *text == now);
        let out_of_date = |code| {
            let whole = basis.as_ref().is_some_and(|basis| basis.whole_version);
            let offer = now
                .clone()
                .map(|text| Meaning { refused: content.cloned(), ..Meaning::new(text, whole) });
            let [seen, now] = [basis.as_ref().map(|it| &it.text), now.as_ref()]
                .map(|text| BTreeSet::from_iter(text.into_iter().flatten().copied()));
            let unseen = seen.symmetric_difference(&now).copied().filter(|_| code == "conflict");
            Refusal {
                code,
                offer: offer.map(|offer| (file, offer.into())),
                unseen: unseen.collect(),
                may_offer_nothing: is_as_shown == Some(false),
            }
        };
        let refused = meaning.and_then(|it| it.refused.as_ref());
        let repeats_refused = content.is_some() && content == refused && content != now.as_ref();
        let old_view = basis.as_ref().map(|it| &it.text).filter(|seen| now.as_ref() != Some(seen));
        let merges = is_as_shown.unwrap_or(self.setup.on_stale == OnStale::Merge)
            && need != Need::Nothing
            && now.is_some()
            && !matches!(deed, Deed::Section(Section::Delete));
        if is_as_shown == Some(false) || repeats_refused || old_view.is_some() && !merges {
            return Err(out_of_date("stale"));
        }

        let (new, view) = match old_view.zip(now.as_ref()) {
            None => (outcome(deed, now.as_ref())?, None),
            Some((seen, now)) => match self.rebase(deed, seen, now) {
                Ok((merged, view)) => (Some(merged), Some(view)),
                Err(code @ ("stale" | "conflict")) => return Err(out_of_date(code)),
                Err(code) => return Err(code.into()),
            },
        };
        if destination != file && self.text(destination).is_some() {
            return Err("exists".into());
        }
        let wrote_all = content.is_some() || now.is_none() && need != Need::Nothing;
        let (knows, whole_version) = match (&basis, view) {
            (Some(basis), Some(text)) => (Knows::View { text, whole: basis.whole_stamp }, false),
            _ if wrote_all => (Knows::Current { whole: true }, true),
            (Some(basis), _) => (Knows::Current { whole: basis.whole_stamp }, basis.whole_version),
            (None, _) => (Knows::NothingNew, false),
        };
        let rests_on = old_view.or(now.as_ref()).cloned();
        let rests_on_whole = basis.is_some_and(|basis| basis.whole_version);
        let transition = Transition {
            before: now.map(|text| (file, text)),
            after: new.map(|text| (destination, text)),
            named: splices(deed)
                .iter()
                .flat_map(|it| it.new.iter().chain([&it.old]))
                .copied()
                .collect(),
        };
        Ok(Effect { transition, knows, whole_version, rests_on, rests_on_whole })
    }

    /// Carries a deed over from the text that was `seen`. Gives the file and the caller's view.
    fn rebase(
        &mut self,
        deed: &Deed,
        seen: &Text,
        now: &Text,
    ) -> Result<(Text, Text), &'static str> {
        let mut rest = splices(deed);
        if rest.is_empty() {
            let view = outcome(deed, Some(seen))?.unwrap_or_default();
            let merged = self.merge(seen, &view, now, Matched::These(&[])).ok_or("conflict")?;
            return Ok((merged, view));
        }
        let (mut view, mut file, mut collided) = (seen.clone(), now.clone(), false);
        while let [first, later @ ..] = rest {
            // Old text that the caller has from a notice applies to the file as it is.
            let is_for_file = |it: &Splice| !view.contains(&it.old) && it.apply(&file).is_ok();
            if is_for_file(first) {
                (file, rest) = (first.apply(&file)?, later);
                continue;
            }
            let group;
            (group, rest) = rest.split_at(rest.iter().take_while(|it| !is_for_file(it)).count());
            let ours = match group.iter().try_fold(view.clone(), |text, it| it.apply(&text)) {
                Err("no_match") if outcome(deed, Some(now)).is_ok() => return Err("stale"),
                Err(code) => return Err(if collided { "conflict" } else { code }),
                Ok(ours) => ours,
            };
            let matched: Vec<Line> = group.iter().map(|it| it.old).collect();
            match self.merge(&view, &ours, &file, Matched::These(&matched)) {
                Some(merged) => file = merged,
                None => collided = true,
            }
            view = ours;
        }
        if collided { Err("conflict") } else { Ok((file, view)) }
    }

    fn basis(&self, who: Who, part: &Part, need: Need) -> Option<Basis> {
        let file = part.path.file;
        if part.version.as_ref().is_some_and(|it| it.meaning.is_missing()) {
            return None;
        }
        let stamp = match need {
            Need::Nothing => self.fresh_stamp(who, file),
            _ => self.stamp(who, file),
        };
        let Some(Meaning { text, whole, .. }) = part.version.as_ref().map(|it| &it.meaning) else {
            return stamp.map(|Stamp { text, whole, .. }| Basis {
                text,
                whole_stamp: whole,
                whole_version: whole && who.is_named(),
            });
        };
        let whole_stamp = *whole || stamp.is_some_and(|stamp| stamp.whole && stamp.text == *text);
        Some(Basis { text: text.clone(), whole_stamp, whole_version: *whole })
    }

    /// Makes all effects happen, and records them as one change.
    pub(super) fn land(&mut self, who: Who, Plan { effects, undoes }: Plan, dry_run: bool) -> Done {
        let describe = |effect: &Effect| (effect.transition.clone(), effect.version(dry_run));
        let done = Done::Changed(effects.iter().map(describe).collect());
        if dry_run {
            return done;
        }
        for Effect { transition: Transition { before, after, .. }, knows, .. } in &effects {
            let place = |side: &Option<(File, Text)>| side.as_ref().map(|side| side.0);
            if let Some(left) = place(before).filter(|from| Some(*from) != place(after)) {
                self.put(left, None, who.label());
                self.set_stamp(who, left, None);
            }
            let Some((file, text)) = after else { continue };
            self.put(file, Some(text.clone()), who.label());
            let stamp = match knows {
                Knows::NothingNew => continue,
                Knows::Current { whole } => self.new_stamp(file, *whole),
                Knows::View { text, whole } => {
                    Stamp { text: text.clone(), age: None, ..self.new_stamp(file, *whole) }
                }
            };
            self.set_stamp(who, file, Some(stamp));
        }
        if self.turn.is_none() {
            self.record(who, effects.into_iter().map(|it| it.transition).collect(), undoes);
        }
        done
    }
}

fn splices(deed: &Deed) -> &[Splice] {
    match deed {
        Deed::Edit(splices) => splices,
        Deed::Section(Section::Update { hunk, .. }) => hunk.as_slice(),
        _ => &[],
    }
}

fn need(deed: &Deed) -> Need {
    match deed {
        Deed::Append(_) | Deed::Update(_) | Deed::Panic => Need::Nothing,
        Deed::Section(Section::Update { hunk: None, .. }) => Need::Nothing,
        Deed::Write(_) => Need::All,
        // Enough for a deletion too, since the history keeps the bytes.
        _ => Need::Some,
    }
}

fn require_read(who: Who, part: &Part, need: Need, basis: Option<&Basis>) -> Result<(), Refusal> {
    match (need, basis) {
        (Need::Nothing, _) => Ok(()),
        (Need::Some, None) if who == Who::Anonymous => Ok(()),
        (_, None) => Err("not_read".into()),
        (Need::All, _) if part.version.is_none() && !who.is_named() => Err("not_read".into()),
        (Need::All, Some(basis)) if !basis.whole_version => Err("partial_read".into()),
        _ => Ok(()),
    }
}

/// What a deed makes of a text. `None` is a missing file.
fn outcome(deed: &Deed, old: Option<&Text>) -> Result<Option<Text>, &'static str> {
    let lines = old.map_or(&[][..], Vec::as_slice);
    let existing = || old.cloned().ok_or("not_found");
    Ok(Some(match deed {
        Deed::Edit(splices) => splices.iter().try_fold(existing()?, |text, it| it.apply(&text))?,
        Deed::Fill(_) if !lines.is_empty() => return Err("invalid_request"),
        Deed::Fill(text) | Deed::Write(text) | Deed::Section(Section::Add(text)) => text.clone(),
        Deed::Append(line) => [lines, &[*line]].concat(),
        Deed::Update(line) => [&[*line], lines].concat(),
        Deed::Panic => return Err("io"),
        Deed::Section(Section::Delete) => return existing().map(|_| None),
        Deed::Section(Section::Update { hunk: None, .. }) => existing()?,
        Deed::Section(Section::Update { hunk: Some(hunk), .. }) => hunk.apply(&existing()?)?,
    }))
}
