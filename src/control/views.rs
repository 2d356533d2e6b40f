//! The requests that show a whole rig at once, as a console does.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{RequestHandler, json::merged};
use crate::runtime::{Catalogue, Moment};
use hardloop_core::input::{Error, Result};

const MAX_TERRAIN_POINTS: usize = 1 << 14;

fn links(catalogue: &Catalogue) -> impl Iterator<Item = &str> {
    let blocks = catalogue.blocks.iter();
    (blocks.filter(|block| block.kind == "link")).map(|block| block.name.as_str())
}

/// To a millionth, which is finer than any screen and half the text.
fn rounded(value: f64) -> Value {
    json!((value * 1e6).round() / 1e6)
}

impl RequestHandler {
    /// What stays the same until a parameter changes.
    pub(super) fn describe(&self) -> Result<Value> {
        let revision = self.revision();
        let listed = self.list()?;
        let tuning = self.tuning();
        let blocks = tuning.catalogue.blocks.iter();
        let plants = blocks.filter_map(|block| {
            let scene = json!(**block.scene.as_ref()?);
            Some(merged(json!({ "name": block.name }), scene))
        });
        let about = json!({
            "revision": revision,
            "column_order": Vec::from_iter(tuning.catalogue.columns.iter().map(|it| &it.0)),
            "description": tuning.description,
            "layout": tuning.layout,
            "plants": plants.collect::<Value>(),
            "links": links(&tuning.catalogue).collect::<Value>(),
            "has_unjudged_checks": tuning.has_unjudged_checks,
        });
        Ok(merged(merged(self.status(), listed), about))
    }

    /// What changes: the status, the timing, the buses, the links, the forces and the checks.
    pub(super) fn survey(&self) -> Result<Value> {
        let surveyed = self.run().telemetry(self.period())?;
        let about = json!({
            "revision": self.revision(),
            "is_driven": self.owners.is_driven(),
            "checks": self.verdicts(&["check"])?.1,
            "links": self.link_states()?,
        });
        Ok(merged(merged(self.status(), surveyed), about))
    }

    /// The last survey, pose and values of a run that has been finished, and why it ended.
    pub(crate) fn final_view(&self) -> Option<Value> {
        let ended = self.after_the_end()?;
        let signals = ended.run().catalogue().signals.iter();
        let names = Vec::from_iter(signals.map(|signal| signal.name.clone()));
        Some(json!({
            "survey": ended.survey().ok()?,
            "pose": ended.pose().ok()?,
            "values": ended.get(&names).ok()?["values"].take(),
        }))
    }

    fn link_states(&self) -> Result<Value> {
        let state = |link: &str| {
            let names = ["timed_out", "age", "count", "gaps"].map(|it| format!("{link}.{it}"));
            let (_, values) = self.run().get(&names.each_ref().map(String::as_str))?;
            Ok(json!({
                "name": link,
                "is_up": values[0] == 0.0,
                "age_s": values[1],
                "samples": values[2],
                "gaps": values[3],
            }))
        };
        links(self.run().catalogue()).map(state).collect()
    }

    pub(super) fn checks(&self) -> Result<Value> {
        let (moment, checks) = self.verdicts(&["check", "diagnose"])?;
        Ok(merged(json!(moment), json!({ "checks": checks })))
    }

    /// The verdicts of the blocks of these kinds, all at one moment.
    fn verdicts(&self, kinds: &[&str]) -> Result<(Moment, Value)> {
        // A change of parameters changes what a check demands.
        let catalogue = Arc::clone(&self.tuning().catalogue);
        let blocks = catalogue.blocks.iter().enumerate();
        let blocks = blocks.filter(|(_, block)| kinds.contains(&&*block.kind));
        let checks: Vec<_> = blocks
            .map(|(id, _)| (id, catalogue.outputs_of(id)))
            .collect();
        let slots = checks.iter().flat_map(|(_, slots)| slots);
        let names: Vec<&str> = slots.map(|&slot| &*catalogue.signals[slot].name).collect();
        let (moment, values) = self.run().get(&names)?;
        let mut values = values.into_iter();
        let verdicts = checks.iter().map(|(id, slots)| {
            let own: Vec<f64> = values.by_ref().take(slots.len()).collect();
            let reading = catalogue.reading(*id, &own);
            json!({
                "name": catalogue.blocks[*id].name,
                "demand": reading.requirement,
                "verdict": reading.verdict(),
                "words": reading.description(),
                "failed_at": reading.failed_at,
                "judged": reading.judged,
                "triggers": reading.triggers,
                "measure": reading.measured.map(|(what, _)| what),
                "measured": reading.measured.map(|(_, value)| value),
            })
        });
        Ok((moment, verdicts.collect()))
    }

    pub(super) fn pose(&self) -> Result<Value> {
        let (moment, poses) = self.run().poses()?;
        Ok(self.describe_poses(moment, poses))
    }

    pub(crate) fn describe_poses(&self, moment: Moment, poses: Vec<(usize, Vec<f64>)>) -> Value {
        let blocks = &self.run().catalogue().blocks;
        let poses = poses.into_iter().map(|(id, pose)| {
            let numbers = pose.into_iter().map(rounded);
            (blocks[id].name.clone(), numbers.collect::<Value>())
        });
        let poses = json!({ "poses": poses.collect::<Map<_, _>>() });
        merged(json!(moment), poses)
    }

    pub(super) fn terrain(&self, plant: &str, x: &[f64], y: &[f64]) -> Result<Value> {
        if x.len().saturating_mul(y.len()) > MAX_TERRAIN_POINTS {
            return Err(Error::new(format!(
                "a grid can have at most {MAX_TERRAIN_POINTS} points"
            )));
        }
        let tuning = self.tuning();
        let mut blocks = tuning.catalogue.blocks.iter();
        let block = blocks.find(|block| block.name == plant);
        let terrain = block.and_then(|block| block.scene.as_ref()?.terrain());
        let terrain = terrain.ok_or_else(|| Error::new(format!("`{plant}` has no road")))?;
        let points = x
            .iter()
            .flat_map(|&x| y.iter().map(move |&y| terrain(x, y)));
        let (heights, frictions): (Vec<_>, Vec<_>) = points
            .map(|[height, friction]| (rounded(height), rounded(friction)))
            .unzip();
        Ok(json!({ "heights": heights, "frictions": frictions }))
    }
}
