//! The signals that a browser drives. They are forces that last only while it keeps asking.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Source,
    source::{Driver, parse},
};
use hardloop_core::input::{Error, Result};

/// How long the forces outlast the browser's last word.
pub(super) const GRIP: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Drive {
    values: BTreeMap<String, f64>,
    /// Whether it believes that it has control already. If it is wrong, it does not get it back.
    #[serde(default)]
    continues: bool,
}

pub(super) struct HeldForces<'a> {
    source: &'a Source,
    driver: Option<Driver<'a>>,
    heard: Instant,
}

impl<'a> HeldForces<'a> {
    pub(super) fn new(source: &'a Source) -> Self {
        Self {
            source,
            driver: None,
            heard: Instant::now(),
        }
    }

    /// Holds the request's signals at their values, and lets go of all others.
    pub(super) fn drive(&mut self, request: Value) -> Result<()> {
        let Drive { values, continues } = parse(request)?;
        if values.is_empty() {
            self.let_go();
            return Ok(());
        }
        let mut driver = match self.driver.take() {
            Some(driver) => driver,
            None if continues => {
                let cause = "the controls were released when this page was silent for 1 s";
                return Err(Error::new(cause));
            }
            None => self.source.driver()?,
        };
        driver.drive(values)?;
        (self.driver, self.heard) = (Some(driver), Instant::now());
        Ok(())
    }

    pub(super) fn let_go_if_abandoned(&mut self) {
        if self.heard.elapsed() > GRIP {
            self.let_go();
        }
    }

    fn let_go(&mut self) {
        if let Some(mut driver) = self.driver.take() {
            // If this fails, the end of its lease does the same.
            _ = driver.drive(BTreeMap::new());
        }
    }
}
