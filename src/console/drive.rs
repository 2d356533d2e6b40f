//! The signals that a browser drives. They are forces that last only while it keeps asking.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::Value;

use super::{Source, request::parse, source::DriveLease};
use hardloop_core::input::{Error, Result};

/// How long the forces outlast the browser's last request.
pub(super) const DRIVE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Drive {
    values: BTreeMap<String, f64>,
    /// Whether it believes that it has control already. If it is wrong, it does not get it back.
    #[serde(default)]
    continues: bool,
}

pub(super) struct HeldForces<'a> {
    source: &'a Source,
    driver: Option<DriveLease<'a>>,
    last_request: Instant,
}

impl<'a> HeldForces<'a> {
    pub(super) fn new(source: &'a Source) -> Self {
        Self {
            source,
            driver: None,
            last_request: Instant::now(),
        }
    }

    /// Holds the request's signals at their values, and lets go of all others.
    pub(super) fn drive(&mut self, request: Value) -> Result<()> {
        let Drive { values, continues } = parse(request)?;
        if values.is_empty() {
            self.release();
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
        (self.driver, self.last_request) = (Some(driver), Instant::now());
        Ok(())
    }

    pub(super) fn release_if_timed_out(&mut self) {
        if self.last_request.elapsed() > DRIVE_TIMEOUT {
            self.release();
        }
    }

    fn release(&mut self) {
        if let Some(mut driver) = self.driver.take() {
            // If this fails, the end of its lease does the same.
            _ = driver.drive(BTreeMap::new());
        }
    }
}
