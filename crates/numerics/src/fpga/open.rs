//! Opens the first core that passes its self-test.

use super::{Core, OpenError, Options, self_test, uio};

impl Core {
    /// Finds and maps a core, checks its identity, and tests it on a small system.
    pub fn open(options: &Options) -> Result<Self, OpenError> {
        let mut first_error = None;
        for location in uio::locate(options)? {
            match Self::open_at(location, options).and_then(Self::tested) {
                Ok(core) => return Ok(core),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.unwrap_or(OpenError::Absent))
    }

    fn tested(mut self) -> Result<Self, OpenError> {
        self_test::smoke_test(&mut self).map_err(|cause| {
            let path = self.path().display();
            OpenError::Unusable(format!("`{path}` failed its first test: {cause}"))
        })?;
        Ok(self)
    }
}
